"""Loads or compiles the kernels, so that no reading, refit or forecast waits for the compiler."""

import math

from predinf_stream import Stream, information, processes

from .summary import estimate


def warm_up() -> None:
    for process in (processes.switching(0.05), processes.noisy_periodic()):
        information.entropy_curve(process.sample(1_200))  # It tries the machine's rivals.
    information.small_machine("aab" * 40)
    symbols = processes.random_machine(6, 2, 0).sample(3_000, seed=0)
    numbers = [math.sin(step / 3) + step % 7 / 50 for step in range(300)]
    brief = Stream(auto_refit=False)
    brief.extend([*symbols[:25], *["a loop"] * 15])
    brief.refit()  # A full search tries every method, so it is kept small.
    driven = Stream(auto_refit=False)
    driven.update("hot", given="heat")
    driven.suggest(["heat"])
    for values in (symbols, numbers):
        stream = Stream(auto_refit=False)
        stream.extend(values, times=range(len(values)))
        stream.refit(full=False)
        stream.update(values[0], time=float(len(values)), merge_repeats=True)
        _ = stream.predict(), stream.state
        stream.check_silence(stream.silent_at or 0.0)
        stream.refit(full=False)
        estimate(stream.snapshot(), stream.n)
        Stream.from_bytes(stream.to_bytes())
