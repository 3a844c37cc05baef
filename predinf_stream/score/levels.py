"""The levels that a number has visited, so that one between them is noticed too."""

import numpy as np

from predinf_stream.kernel import Record, subkernel
from predinf_stream.score.envelope import BLOCK
from predinf_stream.state.records import layout

MAX_LEVELS = 64
GAP = 0.07  # A reading this share of its scale from every level is at a new one.
LATELY = 4000  # readings

LEVELS = layout(
    n="i8",
    centre="f8",
    variance="f8",
    count="i8",
    low=f"{MAX_LEVELS}f8",  # Each level is a short stretch of values.
    high=f"{MAX_LEVELS}f8",
    first=f"{MAX_LEVELS}i8",  # The readings at which it was first and last visited.
    last=f"{MAX_LEVELS}i8",
)


@subkernel
def _swap(levels: Record, a: int, b: int) -> None:
    levels.low[a], levels.low[b] = levels.low[b], levels.low[a]
    levels.high[a], levels.high[b] = levels.high[b], levels.high[a]
    levels.first[a], levels.first[b] = levels.first[b], levels.first[a]
    levels.last[a], levels.last[b] = levels.last[b], levels.last[a]


@subkernel
def visit(levels: Record, value: float, kept: float, slack: float) -> float:
    """Learn a reading. Return its distance, in GAPs, from the levels that are known.

    Only `kept`, the value with wild readings limited, goes into the scale.
    """
    levels.n += 1
    now, count = levels.n, min(levels.count, MAX_LEVELS)
    unit = GAP * (4 * np.sqrt(levels.variance) + abs(value - levels.centre)) + 1e-100
    rate, offset = 1 / min(now, LATELY), kept - levels.centre
    levels.centre += rate * offset
    levels.variance += rate * (offset * (kept - levels.centre) - levels.variance)

    nearest = np.inf
    joined, oldest = -1, 0
    for i in range(count):
        low, high = min(levels.low[i], value), max(levels.high[i], value)
        distance = max(levels.low[i] - low, high - levels.high[i])
        # A level seen once is forgotten, and one that has come back is not. As in an envelope,
        # the newest do not count yet, so that a ramp cannot hide.
        known = now - levels.last[i] < LATELY or levels.last[i] - levels.first[i] > LATELY
        if known and now - levels.first[i] > BLOCK:
            nearest = min(nearest, distance)
        if high - low < unit or distance == 0:
            joined = i
            if nearest < unit / 2:
                break
        if levels.last[i] < levels.last[oldest]:
            oldest = i
    if joined < 0:
        joined = count if 0 <= count < MAX_LEVELS else oldest
        levels.count = count + 1
        levels.low[joined] = levels.high[joined] = value
        levels.first[joined] = now
    levels.low[joined] = min(levels.low[joined], value)
    levels.high[joined] = max(levels.high[joined], value)
    levels.last[joined] = now
    _swap(levels, joined, max(joined - 1, 0))  # Common levels drift to the front of the search.
    return float((nearest - slack) / unit) if now > 100 else 0.0
