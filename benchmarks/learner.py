"""How little data the learner needs, beside emic's CSSR, and how well it predicts."""

import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from emic.inference import CSSR, CSSRConfig

from benchmarks.compressors import best_bits
from benchmarks.report import Row
from predinf_stream import EpsilonMachine, Stream, processes

FIRST_SEED = 1000  # of machines that played no part in choosing any constant


def run(shared: Path, quick: bool) -> Iterator[Row]:
    suites = [processes.suite(FIRST_SEED + 2 * k) for k in range(1 if quick else 8)]
    runs = [(machine, seed) for seed, suite in enumerate(suites) for machine in suite.values()]
    learned(processes.nemo().sample(3000, 0)).refit()
    yield from recovery(runs)
    yield from large_machines(1 if quick else 5)
    yield from scheduled_only(1 if quick else 5)
    yield independent(20 if quick else 300)
    yield changes(runs)
    yield noise(runs[: len(runs) // 2])
    yield from real_files(shared / "data" / "symbols")


def learned(symbols) -> Stream:
    stream = Stream()
    stream.extend(symbols)
    return stream


def exact(stream: Stream, machine: EpsilonMachine) -> bool:
    return machine.match(stream.machine) is not None


def seconds(action, *arguments) -> float:
    start = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - start


def cssr_is_exact(symbols: list[str], machine: EpsilonMachine) -> bool:
    """With the best history length in hindsight. Its tables grow as symbols^length."""
    for length in range(2, 6 if len(machine.symbols) == 2 else 4):
        with warnings.catch_warnings(action="ignore"):
            found = CSSR(CSSRConfig(max_history=length, significance=0.001)).infer(symbols).machine
        edges = [
            (state.id, edge.symbol, edge.probability, edge.target)
            for state in found.states
            for edge in state.transitions
        ]
        try:
            if machine.match(EpsilonMachine(edges)) is not None:
                return True
        except ValueError:  # not a unifilar machine
            continue
    return False


def recovery(runs) -> Iterator[Row]:
    for n, target in (300, 0.68), (1000, 0.8), (10_000, 0.97):
        scheduled, refitted, peer, excess, full, warm = [], [], [], [], [], []
        for machine, seed in runs:
            symbols, stream = machine.sample(n + 100, seed), Stream()
            bits = stream.extend(symbols[:n]).surprise_bits.mean()
            excess.append((bits, best_bits(symbols[:n])) - np.float64(machine.score(symbols[:n])))
            scheduled.append(exact(stream, machine))
            full.append(seconds(stream.refit))
            refitted.append(exact(stream, machine))
            peer.append(cssr_is_exact(symbols[:n], machine))
            stream.extend(symbols[n:])
            warm.append(seconds(stream.refit, False))
        share, beside = np.mean(refitted), f"CSSR {np.mean(peer):.0%}"
        work = f"Exact recovery after `refit()` at {n:,} symbols, {len(runs)} runs"
        yield Row(work, f"{share:.0%}", beside, f"{target:.0%}", share >= target)
    share, (ours, theirs) = np.mean(scheduled), np.mean(excess, axis=0)
    yield Row("The same with only the scheduled refits", f"{share:.0%}", "", "90%", share >= 0.9)
    work = "Bits per symbol above the true machine, first 10,000"
    yield Row(work, f"{ours:.4f}", f"CTW, PPM {theirs:.4f}", "0.011", ours <= 0.011)
    for work, times, target in (
        ("`refit()` at 10,000 symbols", full, 100),
        ("Warm refit", warm, 1.5),
    ):
        ms = 1000 * np.median(times)
        yield Row(f"{work}, median", f"{ms:.2f} ms", "", f"{target} ms", ms <= target)


def large_machines(count: int) -> Iterator[Row]:
    for states in 32, 64:
        found, times = 0, []
        for seed in range(FIRST_SEED, FIRST_SEED + count):
            machine = processes.large_machine(states, 4, seed)
            stream = learned(machine.sample(20_000, seed))
            times.append(seconds(stream.refit))
            found += exact(stream, machine)
        work = f"{states} states over 4 symbols, at 20,000 symbols"
        measured = f"{found} of {count}, slowest {max(times):.1f} s"
        yield Row(work, measured, "", "80%, 5 s", found >= 0.8 * count and max(times) <= 5)


def independent(count: int) -> Row:
    random, single = np.random.default_rng(FIRST_SEED), 0
    for _ in range(count):
        size, n = random.integers(2, 21), random.choice([300, 1000, 10_000])
        chances = random.dirichlet(np.full(size, random.choice([0.3, 1, 100])))
        stream = learned(random.choice(size, n, p=chances).astype(str))
        stream.refit()
        single += len(stream.machine.states) == 1
    work = "Independent symbols give one state"
    return Row(work, f"{single} of {count}", "", "99%", single >= 0.99 * count)


def symbols_needed(stream: Stream, machine: EpsilonMachine, symbols: list[str]) -> int:
    for end in range(50, len(symbols), 50):
        stream.extend(symbols[end - 50 : end])
        if exact(stream, machine):
            return end
    return 10 * len(symbols)


def changes(runs) -> Row:
    random, in_time = np.random.default_rng(FIRST_SEED), 0
    for machine, seed in runs:
        before, symbols = runs[random.integers(len(runs))][0], machine.sample(8000, seed)
        fresh = symbols_needed(Stream(), machine, symbols)
        after = symbols_needed(learned(before.sample(10_000, seed + 1)), machine, symbols)
        in_time += after <= min(2 * fresh + 500, len(symbols))
    work = "After a change, the new machine within 2 × a fresh start + 500 symbols"
    return Row(work, f"{in_time} of {len(runs)}")


def with_faults(machine: EpsilonMachine, n: int, seed: int) -> list[str]:
    """One symbol in 1,000 is lost, repeated or corrupt."""
    random, symbols = np.random.default_rng([FIRST_SEED, seed]), []
    for symbol in machine.sample(n, seed):
        faults = [[], [symbol] * 2, [min(set(machine.symbols) - {symbol})]]
        symbols += faults[random.integers(3)] if random.random() < 0.001 else [symbol]
    return symbols


def noise(runs) -> Row:
    unharmed = sum(
        len(learned(with_faults(machine, 10_000, k)).machine.states) <= len(machine.states)
        for k, (machine, _) in enumerate(runs)
    )
    return Row("One fault in 1,000 symbols adds no state", f"{unharmed} of {len(runs)}")


def dead_time() -> EpsilonMachine:
    """Silent for 20 steps after each spike, and then firing with 0.02."""
    waiting = [(step, "0", 1.0, step + 1) for step in range(20)]
    return EpsilonMachine([*waiting, (20, "0", 0.98, 20), (20, "1", 0.02, 0)])


def scheduled_only(count: int) -> Iterator[Row]:
    seeds, nemo = range(FIRST_SEED, FIRST_SEED + count), processes.nemo()
    large = [processes.large_machine(64, 4, seed) for seed in seeds]
    trials = [np.reshape(nemo.sample(20_000, seed), (-1, 16))[:, :8].tolist() for seed in seeds]
    cases = {
        "64 states, at 200,000 symbols": [(m, m.sample(200_000, 0)) for m in large],
        "A dead time, at 300,000": [(dead_time(), dead_time().sample(300_000, s)) for s in seeds],
        "1,250 Nemo trials of 8": [(nemo, [s for t in ts for s in [*t, None]]) for ts in trials],
    }
    for work, samples in cases.items():
        found = sum(exact(learned(symbols), machine) for machine, symbols in samples)
        yield Row(
            f"{work}, scheduled refits", f"{found} of {count}", "", "80%", found >= 0.8 * count
        )


def real_files(folder: Path) -> Iterator[Row]:
    gains = []
    for file in sorted(folder.glob("*.txt")):
        symbols = file.read_text("utf-8").split()
        ours, theirs = Stream().extend(symbols).surprise_bits.mean(), best_bits(symbols)
        gains.append(gain := 1 - ours / theirs)
        measured, beside = f"{ours:.4f} bits, {-gain:+.1%}", f"CTW, PPM {theirs:.4f}"
        yield Row(file.stem, measured, beside, "at most 1% more", gain >= -0.01)
    mean = np.mean(gains)
    yield Row("Mean of the real files", f"{mean:.1%} fewer bits", "", "1.5%", mean >= 0.015)
