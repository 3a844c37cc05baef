"""The last two weeks in slots of ten minutes, and what they say is usual for the time of day."""

import numpy as np

from predinf_stream.kernel import Floats, Record, subkernel
from predinf_stream.phrases import DAY, HOUR
from predinf_stream.state.records import layout

SLOT = 600.0  # seconds
SLOTS_A_DAY, SLOTS_AN_HOUR = int(DAY / SLOT), int(HOUR / SLOT)
SLOTS = 15 * SLOTS_A_DAY
EMPTY, NORMAL, ABNORMAL = range(3)
_STRAYS = 8  # Readings in a row that are far from the last slot's time, before they are believed.

CYCLE = layout(
    means=f"{SLOTS}f4",
    marks=f"{SLOTS}u1",
    slot="i8",  # Counted from 1970, on the wall clock.
    readings="i8",
    strays="i8",
    known="i8",  # Whether the next three describe this slot.
    usual="3f8",  # an hour earlier, now, and an hour later: clocks change
    low="f8",
    high="f8",
    daily_miss="f8",  # How far slots have lately been from the days before,
    weekly_miss="f8",  # and from the same day of the weeks before.
    compared="i8",
    scratch="7f8",
)


@subkernel
def _median_of_days(cycle: Record, slot: int, every: int) -> float:
    """Over the last seven days, or with `every` at 7 the last two weeks. NaN for too few."""
    found, count = cycle.scratch, 0
    for back in range(every, 15 if every > 1 else 8, every):
        place = (slot - back * SLOTS_A_DAY) % SLOTS
        if cycle.marks[place] == NORMAL:
            at = count
            while at and found[at - 1] > cycle.means[place]:
                found[at] = found[at - 1]
                at -= 1
            found[at] = cycle.means[place]
            count += 1
    if count < (1 if every > 1 else 2):
        return np.nan
    return float((found[(count - 1) // 2] + found[count // 2]) / 2)


@subkernel
def is_weekly(cycle: Record) -> bool:
    return bool(
        cycle["compared"] > 5 * SLOTS_A_DAY and cycle["weekly_miss"] < 0.7 * cycle["daily_miss"]
    )


@subkernel
def usual_at(cycle: Record, clock: float) -> float:
    return _median_of_days(cycle, int(clock // SLOT), 7 if is_weekly(cycle) else 1)


@subkernel
def _describe_slot(cycle: Record) -> None:
    every = 7 if is_weekly(cycle) else 1
    now = _median_of_days(cycle, cycle.slot, every)
    cycle.known = not np.isnan(now)
    if not cycle.known:
        return
    for shift in range(3):
        usual = _median_of_days(cycle, cycle.slot + (shift - 1) * SLOTS_AN_HOUR, every)
        cycle.usual[shift] = now if np.isnan(usual) else usual
    low = high = now
    for back in range(every, 15 if every > 1 else 8, every):
        for near in range(-SLOTS_AN_HOUR, SLOTS_AN_HOUR + 1):
            place = (cycle.slot - back * SLOTS_A_DAY + near) % SLOTS
            if cycle.marks[place] == NORMAL:
                low, high = min(low, cycle.means[place]), max(high, cycle.means[place])
    cycle.low, cycle.high = low, high


@subkernel
def _compare(cycle: Record, slot: int) -> None:
    mean = cycle.means[slot % SLOTS]
    daily, weekly = _median_of_days(cycle, slot, 1), _median_of_days(cycle, slot, 7)
    if not np.isnan(daily + weekly):
        cycle.compared += 1
        count = min(cycle.compared, SLOTS)
        cycle.daily_miss += (abs(mean - daily) - cycle.daily_miss) / count + 1e-200
        cycle.weekly_miss += (abs(mean - weekly) - cycle.weekly_miss) / count + 1e-200


@subkernel
def add_to_cycle(cycle: Record, clock: float, value: float, follows: bool) -> bool:
    """Returns whether the reading has a place. If it `follows`, skipped slots are filled."""
    slot, last = int(clock // SLOT), cycle.slot
    if cycle.readings and abs(slot - last) > 2 * SLOTS_A_DAY and cycle.strays < _STRAYS:
        cycle.strays += 1
        return False
    cycle.strays = 0
    if slot > last or slot < last - 2 * SLOTS_A_DAY or not cycle.readings:
        steps = slot - last if cycle.readings and 0 < slot - last < SLOTS else SLOTS
        mark = cycle.marks[last % SLOTS] if follows and steps <= SLOTS_A_DAY else EMPTY
        start = cycle.means[last % SLOTS]
        for step in range(steps):
            if cycle.marks[(last + step) % SLOTS] != EMPTY and steps < SLOTS:
                _compare(cycle, last + step)
            place, share = (last + step + 1) % SLOTS, (step + 1) / steps
            cycle.marks[place] = mark
            cycle.means[place] = start + share * (value - start) if mark else 0.0
        cycle.slot, cycle.readings, cycle.marks[slot % SLOTS] = slot, 0, NORMAL
        _describe_slot(cycle)
    place = cycle.slot % SLOTS
    cycle.readings = max(cycle.readings, 0) + 1
    cycle.means[place] += (value - cycle.means[place]) / cycle.readings
    return True


def history(cycle: Record) -> Floats:
    """The slots' means from the first that has one to the present, with NaN for the empty."""
    means = np.where(cycle["marks"] == EMPTY, np.nan, cycle["means"].astype(np.float64))
    means = np.roll(means, -1 - int(cycle["slot"]) % SLOTS)
    return means[np.append(~np.isnan(means), True).argmax() :]
