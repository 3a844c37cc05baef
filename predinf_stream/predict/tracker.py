"""Follows the machine's state, and keeps its edge counts and its history/future table current.

The belief is a short list of states, plus some doubt that stands for "any state". A symbol that the
list cannot explain moves the belief into the doubt, from which the list is drawn afresh.
"""

import numpy as np

from predinf_stream.kernel import Floats, Ints, Record, Records, subkernel
from predinf_stream.machine.limits import NO_STATE

STATE = np.dtype(
    [
        ("id", "i8"),
        ("visits", "f8"),
        ("arriving", "f8"),  # scratch, 0 between symbols
        # Entry i of the belief, whatever state that is.
        ("believed", "u4"),
        ("reached", "u4"),  # scratch
        ("weight", "f8"),
    ]
)
EDGE = np.dtype([("count", "f8"), ("target", "u1"), ("row", "i2")])  # indexed [symbol, state]
BELIEF = np.dtype(
    [
        ("entries", "i8"),
        ("doubt", "f8"),
        # A future is the next `span` symbols, as digits in base `radix`.
        ("radix", "u4"),
        ("span", "u4"),
        ("future", "u4"),
        ("recent_rows", "u8"),  # a byte for each edge just taken: its row plus 1, or 0 if unsure
    ]
)

_LEAST_DOUBT = 1e-4
_DOUBT_TO_REDRAW = 0.05
_LEAST_WEIGHT = 2e-4
_SURE = 0.9
SMOOTHING = 0.1  # pseudo-counts in each state, spread by the symbols' frequencies


@subkernel
def _emits(
    states: Records, edges: Records, siblings: Ints, state: int, symbol: int, base: float
) -> float:
    """`siblings` are the codes of the symbol's input, or none if the stream has no inputs."""
    visits = 0.0 if len(siblings) else states[state]["visits"]
    for sibling in siblings:
        visits += edges[sibling, state]["count"]
    return float((edges[symbol, state]["count"] + SMOOTHING * base) / (visits + SMOOTHING))


@subkernel
def chance(
    belief: Record, states: Records, edges: Records, siblings: Ints, symbol: int, base: float
) -> float:
    """The probability of a symbol, given its probability `base` in no particular state."""
    total = belief["doubt"] * base
    for i in range(belief["entries"]):
        total += states[i]["weight"] * _emits(
            states, edges, siblings, states[i]["believed"], symbol, base
        )
    return float(total)


@subkernel
def _send(states: Records, target: int, weight: float, reached: int) -> int:
    if states[target]["arriving"] == 0:
        states[reached]["reached"] = target
        reached += 1
    states[target]["arriving"] += weight
    return reached


@subkernel
def advance(
    belief: Record,
    states: Records,
    edges: Records,
    siblings: Ints,
    symbol: int,
    base: float,
    p: float,
    learn: bool,
) -> int:
    """Take in a symbol that had the probability `p`. Returns the row of the edge taken, or -1."""
    doubt = unplaced = belief["doubt"] * base / p
    reached, row = 0, -1
    for i in range(belief["entries"]):
        state = states[i]["believed"]
        edge = edges[symbol, state]
        weight = states[i]["weight"] * _emits(states, edges, siblings, state, symbol, base) / p
        if learn:
            edge["count"] += weight
            states[state]["visits"] += weight
        if edge["target"] == NO_STATE or weight < _LEAST_WEIGHT:
            doubt += weight
        else:
            reached = _send(states, edge["target"], weight, reached)
            row = edge["row"] if weight > _SURE else row
    if doubt > _DOUBT_TO_REDRAW:
        seen = 0.0
        for state in range(len(states)):
            if edges[symbol, state]["target"] != NO_STATE:
                seen += edges[symbol, state]["count"] + _LEAST_WEIGHT
        for state in range(len(states)):
            edge = edges[symbol, state]
            if edge["target"] != NO_STATE:
                share = (edge["count"] + _LEAST_WEIGHT) / seen
                reached = _send(states, edge["target"], doubt * share, reached)
                if learn:
                    edge["count"] += unplaced * share
                    states[state]["visits"] += unplaced * share
        doubt = 0.0 if seen else doubt
    for i in range(reached):
        state = states[i]["reached"]
        states[i]["believed"] = state
        states[i]["weight"] = states[state]["arriving"] * (1 - _LEAST_DOUBT)
        states[state]["arriving"] = 0
    belief["entries"], belief["doubt"] = reached, doubt + (1 - doubt) * _LEAST_DOUBT
    return row


@subkernel
def count_future(belief: Record, futures: Floats, symbol: int, row: int) -> None:
    """Count the future that this symbol completes, against the edge that came before it."""
    radix = belief["radix"]
    future = belief["future"] * radix + min(np.uint32(symbol), np.uint32(radix - 1))
    belief["future"] = np.uint32(future) % np.uint32(futures.shape[1])
    belief["recent_rows"] = (belief["recent_rows"] << np.uint64(8)) | np.uint64(row + 1)
    earlier = (belief["recent_rows"] >> np.uint64(8 * belief["span"])) & np.uint64(255)
    if earlier:
        futures[np.int64(earlier) - 1, belief["future"]] += 1


@subkernel
def likeliest(belief: Record, states: Records) -> int:
    """The id of the likeliest state, or -1 if none is believed."""
    best = 0
    for i in range(1, belief["entries"]):
        best = i if states[i]["weight"] > states[best]["weight"] else best
    return int(states[states[best]["believed"]]["id"]) if belief["entries"] else -1


@subkernel
def lose_track(belief: Record) -> None:
    belief["entries"], belief["doubt"], belief["recent_rows"] = 0, 1.0, 0
