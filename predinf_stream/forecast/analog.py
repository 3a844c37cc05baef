"""The likest earlier stretch: how near the latest readings come to any that the stream has shown.

Each of three memories holds means of so many readings. A search reads the memory alone, so
nothing else needs saving, and its loop is one that the compiler turns into vector instructions.
"""

import numpy as np

from predinf_stream.kernel import Record, subkernel
from predinf_stream.state.records import layout

POINTS = 2048  # in each memory; a power of two, so that a place fits in a distance's low bits
STRETCH = 16  # points
SHORT_STRETCH = 4
READINGS_PER_POINT = (1, 4, 16)
HOLE = 1e36  # Stands for a point that nothing may match.
UNKNOWN = -1.0  # in place of a distance

ANALOG = layout(
    total="f8",  # of the readings towards the next point
    readings="i8",
    abnormal="i8",
    latest=f"{STRETCH}f4",  # Oldest first. They join the memory only on leaving here,
    kept=f"{STRETCH}f4",  # as these, so that a stretch cannot match itself.
    seen="i8",
    distance="f8",  # The last search's.
    points=f"{POINTS + STRETCH}f4",  # A ring, with its start repeated at its end.
)


@subkernel
def add_reading(analog: Record, value: float, size: int) -> bool:
    """Returns whether the reading completes a point."""
    analog.total += value
    analog.readings += 1
    if analog.readings < size:
        return False
    if analog.seen >= STRETCH:
        _write(analog, analog.seen - STRETCH, analog.kept[0])
        _write(analog, analog.seen - STRETCH + 1, HOLE)
    for k in range(STRETCH - 1):
        analog.latest[k], analog.kept[k] = analog.latest[k + 1], analog.kept[k + 1]
    analog.latest[-1] = analog.total / size
    analog.kept[-1] = HOLE if analog.abnormal else analog.latest[-1]
    analog.total, analog.readings, analog.abnormal = 0.0, 0, 0
    analog.seen += 1
    return True


@subkernel
def _write(analog: Record, position: int, point: float) -> None:
    place = position % POINTS
    analog.points[place] = point
    if place < STRETCH:
        analog.points[POINTS + place] = point


@subkernel
def set_aside(analog: Record) -> None:
    """The last reading was abnormal, so nothing later may match it."""
    if analog.readings:
        analog.abnormal = 1
    else:
        analog.kept[-1] = HOLE


@subkernel
def _places(analog: Record, length: int) -> int:
    stored = analog.seen - STRETCH
    return int(POINTS if stored >= POINTS else max(stored - length + 1, 0))


@subkernel
def _mean_distance(bits: int, length: int) -> float:
    total = np.int32(bits).view(np.float32)
    return float(total / length) if total < HOLE / 2 else UNKNOWN


# Positive floats are ordered as their bits are, and only a minimum of integers is vectorised.
@subkernel
def nearest_stretch(analog: Record) -> float:
    """The mean distance of the latest points from the likest earlier ones."""
    least, points, latest = np.float32(HOLE).view(np.int32), analog.points, analog.latest
    for place in range(_places(analog, STRETCH)):
        total = np.float32(0)
        for k in range(STRETCH):
            total += abs(points[place + k] - latest[k])
        least = min(least, np.float32(total).view(np.int32))
    return _mean_distance(int(least), STRETCH)


@subkernel
def nearest_readings(analog: Record) -> tuple[float, float, float]:
    """The distances for the last point and the last few, and the point that followed the latter."""
    single = short = np.float32(HOLE).view(np.int32)
    points, latest = analog.points, analog.latest
    for place in range(_places(analog, SHORT_STRETCH)):
        total = gap = np.float32(0)
        for k in range(SHORT_STRETCH):
            gap = abs(points[place + k] - latest[STRETCH - SHORT_STRETCH + k])
            total += gap
        single = min(single, np.float32(gap).view(np.int32))
        short = min(short, np.int32(np.float32(total).view(np.int32) & -POINTS | place))
    following = points[short % POINTS + SHORT_STRETCH]
    distance = _mean_distance(int(short & -POINTS), SHORT_STRETCH)
    return _mean_distance(int(single), 1), distance, float(following) if distance >= 0 else HOLE
