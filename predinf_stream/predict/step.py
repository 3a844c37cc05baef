"""The kernels for each symbol: mix the machine's and the tree's predictions, then count."""

import math

import numpy as np

from predinf_stream.kernel import (
    Codes,
    Floats,
    Ints,
    Record,
    Records,
    signed,
    step_kernel,
    subkernel,
)
from predinf_stream.machine.limits import BREAK
from predinf_stream.predict import change, tracker, tree

STATS = np.dtype(
    [
        ("n", "i8"),
        ("symbols", "i8"),
        ("last_new", "i8"),  # n when the newest symbol first came
        ("filled", "i8"),  # of the window
        ("position", "i8"),  # symbols and breaks so far
        ("age", "i8"),  # symbols since the pattern last changed
        ("bits", "f8"),  # paid since then
        ("pause_at", "i8"),  # the n at which the learner has work to do
        ("underfit", "i8"),  # 1 while the machine is known to miss something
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
        ("stats", STATS),
        ("cursor", tree.CURSOR),
        ("belief", tracker.BELIEF),
        ("cusum", change.CUSUM),
    ]
)

_SETTLING_AGE = 128  # for each state
_LONG_SETTLING_AGE = 2048
_QUIET_BITS = 0.3
_NO_GAIN = 0.001  # bits for each symbol
_NOVELTY = 0.5
_LEAST_NOVELTY = 0.005
_SWITCH_RATE = 0.5
_RATE_MEMORY = 8192
_WEIGHT_MEMORY = 512


@subkernel
def _list_siblings(stats: Record, inputs: Ints, given: int) -> int:
    """List the known codes of an input in row 1, and count them. Row 0 has each code's input.

    Without inputs there are no columns, and running totals stand in for sums over siblings.
    """
    found = 0
    for code in range(min(stats["symbols"], inputs.shape[1])):
        if inputs[0, code] == given:
            inputs[1, found] = code
            found += 1
    return found


@subkernel
def _total(stats: Record, frequencies: Floats, siblings: Ints) -> float:
    total = 0.0 if len(siblings) else stats["frequency_total"]
    for sibling in siblings:
        total += frequencies[sibling]
    return float(total)


@subkernel
def _novelty(stats: Record, frequencies: Floats, inputs: Ints, siblings: Ints) -> float:
    """The chance of a new symbol. It falls faster the longer that none has come."""
    if inputs.shape[1]:
        seen = _total(stats, frequencies, siblings)
        return _NOVELTY * len(siblings) / (seen + 1) if len(siblings) else 1.0
    if stats["n"] == 0:
        return 1.0
    lull = (stats["last_new"] + 1) / (stats["n"] + 1)
    return float(stats["symbols"] * (_LEAST_NOVELTY + _NOVELTY * lull * lull) / (stats["n"] + 1))


@subkernel
def _settling(stats: Record, states: int, siblings: int) -> bool:
    """So young that a poor prediction means an unlearned pattern, not a changed one.

    That lasts longer while the machine underfits, or the stream has shown little but one symbol.
    """
    slow = stats["underfit"] or stats["memoryless_rate"] < _QUIET_BITS
    needed = _LONG_SETTLING_AGE if slow else min(_SETTLING_AGE * states, _LONG_SETTLING_AGE)
    share = siblings / stats["symbols"] if siblings else 1.0  # Each input is learned apart.
    return bool(stats["age"] * share < needed)


@subkernel
def _explained(stats: Record) -> bool:
    """Whether the machine has long left nothing for the tree, which then need not look back."""
    gain = stats["machine_rate"] - stats["mixture_rate"]
    return bool(stats["age"] > 2 * _RATE_MEMORY and gain < _NO_GAIN and not stats["underfit"])


@subkernel
def _chances(
    registers: Records,
    frequencies: Floats,
    nodes: Records,
    index: tree.Index,
    states: Records,
    edges: Records,
    siblings: Ints,
    symbol: int,
) -> tuple[float, float, float]:
    """The chance of a known symbol by its frequency, by the tree and by the machine."""
    stats, cursor, belief = registers[0]["stats"], registers[0]["cursor"], registers[0]["belief"]
    base = frequencies[symbol] / _total(stats, frequencies, siblings)
    # The tree predicts the input too, which is divided out.
    of_input = 0.0 if len(siblings) else 1.0
    for sibling in siblings:
        of_input += tree.chance(cursor, nodes, index, sibling, 1 / stats["symbols"])
    by_tree = tree.chance(cursor, nodes, index, symbol, 1 / stats["symbols"]) / of_input
    return base, by_tree, tracker.chance(belief, states, edges, siblings, symbol, base)


@subkernel
def _score(stats: Record, base: float, by_machine: float, mixed: float) -> None:
    """Update the mixture's weight and the running code lengths."""
    posterior = stats["machine_weight"] * by_machine / mixed
    switch = _SWITCH_RATE / (min(stats["age"], 4096) + 100)
    stats["machine_weight"] = posterior + switch * (0.5 - posterior)
    fresh = 4 / (stats["age"] + 4)
    stats["settled_weight"] += max(fresh, 1 / _WEIGHT_MEMORY) * (
        posterior - stats["settled_weight"]
    )
    rate = max(fresh, 1 / _RATE_MEMORY)
    stats["memoryless_rate"] -= rate * (math.log2(base) + stats["memoryless_rate"])
    stats["machine_rate"] -= rate * (math.log2(by_machine) + stats["machine_rate"])
    stats["mixture_rate"] -= rate * (math.log2(mixed) + stats["mixture_rate"])


@step_kernel
def learn(
    codes: Codes,
    surprises: Floats,
    changes: Floats,
    visited: Ints,
    start: int,
    registers: Records,
    window: Codes,
    frequencies: Floats,
    nodes: Records,
    index: tree.Index,
    states: Records,
    edges: Records,
    inputs: Ints,
    futures: Floats,
) -> tuple[int, bool]:
    """Learn codes from `start` on. Returns where it stopped, and whether the learner has work.

    `visited`, unless it is empty, gets the id of the likeliest state after each symbol.
    """
    stats, cursor = registers[0]["stats"], registers[0]["cursor"]
    belief, cusum = registers[0]["belief"], registers[0]["cusum"]
    for t in range(start, len(codes)):
        symbol = signed(codes[t])
        if symbol == BREAK:
            surprises[t] = changes[t] = 0.0
            if stats["filled"] == 0 or window[stats["filled"] - 1] == BREAK:
                continue
            cursor["depth"] = 1
            tracker.lose_track(belief)
        elif symbol > stats["symbols"] or symbol == len(frequencies):
            return t, True
        else:
            given = inputs[0, symbol] if inputs.shape[1] else 0
            siblings = inputs[1][: _list_siblings(stats, inputs, given)]
            novelty = _novelty(stats, frequencies, inputs, siblings)
            known = symbol < stats["symbols"]
            if not known:
                stats["symbols"], stats["last_new"] = symbol + 1, stats["n"] + 1
                frequencies[symbol] += 1
                stats["frequency_total"] += 1
                siblings = inputs[1][: _list_siblings(stats, inputs, given)]
            base, by_tree, by_machine = _chances(
                registers, frequencies, nodes, index, states, edges, siblings, symbol
            )
            mixed = by_tree + stats["machine_weight"] * (by_machine - by_tree)
            # The tree adapts too fast to show a change, so a fair machine answers alone.
            established = by_tree + min(1.0, 3 * stats["settled_weight"]) * (by_machine - by_tree)
            surprises[t] = 0.0 - math.log2(mixed * (1 - novelty) if known else novelty)
            changes[t] = change.update(cusum, symbol, given, stats["symbols"], base, established)
            if _settling(stats, len(states), len(siblings)):
                changes[t] = 0
                change.reset(cusum)
            if known:
                _score(stats, base, by_machine, mixed)
                frequencies[symbol] += 1
                stats["frequency_total"] += 1
            tree.count(cursor, nodes, index, symbol)
            if _explained(stats):
                cursor["depth"] = 1
            row = tracker.advance(belief, states, edges, siblings, symbol, base, by_machine, t >= 0)
            tracker.count_future(belief, futures, symbol, row)
            if len(visited):
                visited[t] = tracker.likeliest(belief, states)
            stats["n"] += 1
            stats["age"] += 1
            stats["bits"] += surprises[t]
        window[stats["filled"]] = symbol
        stats["filled"] += 1
        stats["position"] += 1
        if (
            stats["n"] >= stats["pause_at"]
            or changes[t] >= 1
            or stats["filled"] == len(window)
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
    inputs: Ints,
) -> None:
    """Bring a new machine's belief up to the present, counting the codes that it has not seen."""
    stats, belief = registers[0]["stats"], registers[0]["belief"]
    tracker.lose_track(belief)
    for t in range(len(codes)):
        symbol = signed(codes[t])
        if symbol == BREAK:
            tracker.lose_track(belief)
        else:
            siblings = inputs[1][
                : _list_siblings(stats, inputs, inputs[0, symbol] if inputs.shape[1] else 0)
            ]
            base = frequencies[symbol] / _total(stats, frequencies, siblings)
            p = tracker.chance(belief, states, edges, siblings, symbol, base)
            tracker.advance(belief, states, edges, siblings, symbol, base, p, t >= counted_from)


@step_kernel
def likeliest_state(registers: Records, states: Records) -> int:
    return tracker.likeliest(registers[0]["belief"], states)


@step_kernel
def distribution(
    out: Floats,
    given: int,
    registers: Records,
    frequencies: Floats,
    nodes: Records,
    index: tree.Index,
    states: Records,
    edges: Records,
    inputs: Ints,
) -> None:
    """The probability of each known code under the input `given`, and last that of a new one."""
    stats = registers[0]["stats"]
    siblings = inputs[1][: _list_siblings(stats, inputs, given)]
    out[-1] = _novelty(stats, frequencies, inputs, siblings)
    for symbol in range(stats["symbols"]):
        out[symbol] = 0
        if inputs.shape[1] == 0 or inputs[0, symbol] == given:
            _, by_tree, by_machine = _chances(
                registers, frequencies, nodes, index, states, edges, siblings, symbol
            )
            mixed = by_tree + stats["machine_weight"] * (by_machine - by_tree)
            out[symbol] = mixed * (1 - out[-1])


@step_kernel
def score(
    codes: Codes,
    surprises: Floats,
    registers: Records,
    frequencies: Floats,
    nodes: Records,
    index: tree.Index,
    states: Records,
    edges: Records,
    inputs: Ints,
) -> None:
    """Predict codes without inputs and count nothing. It changes only `registers` and `states`."""
    stats, cursor, belief = registers[0]["stats"], registers[0]["cursor"], registers[0]["belief"]
    none = inputs[1][: _list_siblings(stats, inputs, 0)]
    novelty = _novelty(stats, frequencies, inputs, none)
    for t in range(len(codes)):
        symbol = signed(codes[t])
        if symbol >= stats["symbols"]:
            surprises[t] = 0.0 if symbol == BREAK else -math.log2(novelty)
            cursor["depth"] = 1
            tracker.lose_track(belief)
            continue
        base, by_tree, by_machine = _chances(
            registers, frequencies, nodes, index, states, edges, none, symbol
        )
        mixed = by_tree + stats["machine_weight"] * (by_machine - by_tree)
        surprises[t] = 0.0 - math.log2(mixed * (1 - novelty))
        _score(stats, base, by_machine, mixed)
        tree.advance(cursor, nodes)
        tracker.advance(belief, states, edges, none, symbol, base, by_machine, t < 0)
