"""The kernels for each symbol: mix the machine's and the tree's predictions, then count."""

import math

import numpy as np

from predinf_stream.kernel import Codes, Floats, Record, Records, signed, step_kernel, subkernel
from predinf_stream.machine.limits import BREAK
from predinf_stream.predict import change, tracker, tree

TALLY = np.dtype(
    [
        ("n", "i8"),
        ("symbols", "i8"),
        ("last_new", "i8"),  # n when the newest symbol first came
        ("filled", "i8"),  # of the window
        ("position", "i8"),  # symbols and breaks so far
        ("age", "i8"),  # symbols since the pattern last changed
        ("bits", "f8"),  # paid since then
        ("pause_at", "i8"),  # the n at which the learner has work to do
        ("leaky", "i8"),  # 1 while the machine is known to miss something
        ("frequency_total", "f8"),
        ("machine_weight", "f8"),
        ("settled_weight", "f8"),  # its slow average
        # Recent bits for each symbol.
        ("memoryless_rate", "f8"),
        ("machine_rate", "f8"),
        ("mixture_rate", "f8"),
    ]
)
REGISTERS = np.dtype(
    [
        ("tally", TALLY),
        ("cursor", tree.CURSOR),
        ("belief", tracker.BELIEF),
        ("challenger", change.CHALLENGER),
    ]
)

_SETTLING_AGE = 128  # for each state
_LONG_SETTLING_AGE = 2048
_QUIET_BITS = 0.3
_NOVELTY = 0.5
_LEAST_NOVELTY = 0.005
_SWITCH_RATE = 0.5
_RATE_MEMORY = 8192
_WEIGHT_MEMORY = 512


@subkernel
def _novelty(tally: Record) -> float:
    """The chance of a new symbol. It falls faster the longer that none has come."""
    if tally["n"] == 0:
        return 1.0
    lull = (tally["last_new"] + 1) / (tally["n"] + 1)
    return float(tally["symbols"] * (_LEAST_NOVELTY + _NOVELTY * lull * lull) / (tally["n"] + 1))


@subkernel
def _settling(tally: Record, states: int) -> bool:
    """So young that a poor prediction means an unlearned pattern, not a changed one.

    That lasts longer while the machine leaks, or the stream has shown little but one symbol.
    """
    slow = tally["leaky"] or tally["memoryless_rate"] < _QUIET_BITS
    needed = _LONG_SETTLING_AGE if slow else min(_SETTLING_AGE * states, _LONG_SETTLING_AGE)
    return bool(tally["age"] < needed)


@subkernel
def _frequency(tally: Record, frequencies: Floats, symbol: int) -> float:
    return float(frequencies[symbol] / tally["frequency_total"])


@subkernel
def _score(tally: Record, base: float, by_machine: float, mixed: float) -> None:
    """Update the mixture's weight and the running code lengths."""
    posterior = tally["machine_weight"] * by_machine / mixed
    switch = _SWITCH_RATE / (min(tally["age"], 4096) + 100)
    tally["machine_weight"] = posterior + switch * (0.5 - posterior)
    fresh = 4 / (tally["age"] + 4)
    tally["settled_weight"] += max(fresh, 1 / _WEIGHT_MEMORY) * (
        posterior - tally["settled_weight"]
    )
    rate = max(fresh, 1 / _RATE_MEMORY)
    tally["memoryless_rate"] -= rate * (math.log2(base) + tally["memoryless_rate"])
    tally["machine_rate"] -= rate * (math.log2(by_machine) + tally["machine_rate"])
    tally["mixture_rate"] -= rate * (math.log2(mixed) + tally["mixture_rate"])


@step_kernel
def learn(
    codes: Codes,
    surprises: Floats,
    changes: Floats,
    start: int,
    registers: Records,
    window: Codes,
    frequencies: Floats,
    nodes: Records,
    index: tree.Index,
    states: Records,
    edges: Records,
    futures: Floats,
) -> tuple[int, bool]:
    """Learn codes from `start` on. Returns where it stopped, and whether the learner has work."""
    tally, cursor = registers[0]["tally"], registers[0]["cursor"]
    belief, challenger = registers[0]["belief"], registers[0]["challenger"]
    for t in range(start, len(codes)):
        symbol = signed(codes[t])
        if symbol == BREAK:
            surprises[t] = changes[t] = 0.0
            if tally["filled"] == 0 or window[tally["filled"] - 1] == BREAK:
                continue
            cursor["depth"] = 1
            tracker.lose_track(belief)
        elif symbol > tally["symbols"] or symbol == len(frequencies):
            return t, True
        else:
            novelty, known = _novelty(tally), symbol < tally["symbols"]
            if not known:
                tally["symbols"], tally["last_new"] = symbol + 1, tally["n"] + 1
                frequencies[symbol] += 1
                tally["frequency_total"] += 1
            base = _frequency(tally, frequencies, symbol)
            by_tree = tree.chance(cursor, nodes, index, symbol, 1 / tally["symbols"])
            by_machine = tracker.chance(belief, states, edges, symbol, base)
            mixed = by_tree + tally["machine_weight"] * (by_machine - by_tree)
            # The tree adapts too fast to show a change, so a fair machine answers alone.
            established = by_tree + min(1.0, 3 * tally["settled_weight"]) * (by_machine - by_tree)
            surprises[t] = 0.0 - math.log2(mixed * (1 - novelty) if known else novelty)
            changes[t] = change.challenge(challenger, symbol, tally["symbols"], base, established)
            if _settling(tally, len(states)):
                changes[t] = 0
                change.reset(challenger)
            if known:
                _score(tally, base, by_machine, mixed)
                frequencies[symbol] += 1
                tally["frequency_total"] += 1
            tree.count(cursor, nodes, index, symbol)
            row = tracker.advance(belief, states, edges, symbol, base, by_machine, t >= 0)
            tracker.tally(belief, futures, symbol, row)
            tally["n"] += 1
            tally["age"] += 1
            tally["bits"] += surprises[t]
        window[tally["filled"]] = symbol
        tally["filled"] += 1
        tally["position"] += 1
        if (
            tally["n"] >= tally["pause_at"]
            or changes[t] >= 1
            or tally["filled"] == len(window)
            or cursor["nodes"] + tree.DEPTH + 1 > len(nodes)
        ):
            return t + 1, True
    return len(codes), False


@step_kernel
def catch_up(
    codes: Codes,
    counted_from: int,
    registers: Records,
    frequencies: Floats,
    states: Records,
    edges: Records,
) -> None:
    """Bring a new machine's belief up to the present, counting the codes that it has not seen."""
    tally, belief = registers[0]["tally"], registers[0]["belief"]
    tracker.lose_track(belief)
    for t in range(len(codes)):
        symbol = signed(codes[t])
        if symbol == BREAK:
            tracker.lose_track(belief)
        else:
            base = _frequency(tally, frequencies, symbol)
            p = tracker.chance(belief, states, edges, symbol, base)
            tracker.advance(belief, states, edges, symbol, base, p, t >= counted_from)


@step_kernel
def distribution(
    out: Floats,
    registers: Records,
    frequencies: Floats,
    nodes: Records,
    index: tree.Index,
    states: Records,
    edges: Records,
) -> None:
    """The probability of each known symbol, and last that of a new one."""
    tally, cursor, belief = registers[0]["tally"], registers[0]["cursor"], registers[0]["belief"]
    out[-1] = _novelty(tally)
    for symbol in range(tally["symbols"]):
        base = _frequency(tally, frequencies, symbol)
        by_tree = tree.chance(cursor, nodes, index, symbol, 1 / tally["symbols"])
        by_machine = tracker.chance(belief, states, edges, symbol, base)
        out[symbol] = (by_tree + tally["machine_weight"] * (by_machine - by_tree)) * (1 - out[-1])
