"""The usual value at each time of the day and of the week."""

import numpy as np

from predinf_stream.kernel import Floats, Record, Records, subkernel
from predinf_stream.phrases import DAY
from predinf_stream.state.records import layout

MAX_SLOTS = 168
MEMORY = 7  # visits to a slot

CYCLE = layout(
    length="f8",
    slots="i8",
    usual=f"{MAX_SLOTS}f8",
    visits=f"{MAX_SLOTS}u1",
    slot="i8",  # The slot being visited, and the sum and count of this visit's readings.
    total="f8",
    count="i8",
    first_clock="f8",
    misfit="f8",  # The recent mean of |reading - usual|.
    spread="f8",  # And of |reading - median|, which a real cycle beats.
    compared="i8",
)


def new_cycles() -> Records:
    """A day in half hours and a week in hours."""
    cycles = np.zeros(2, CYCLE)
    cycles["length"], cycles["slots"] = (DAY, 7 * DAY), (48, MAX_SLOTS)
    return cycles


@subkernel
def _position(cycle: Record, clock: float) -> float:
    turns = clock / cycle.length
    return float((turns - np.floor(turns)) * cycle.slots)


@subkernel
def usual_at(cycle: Record, clock: float) -> float:
    """The usual value, drawn straight between the slots' middles; NaN until a turn is known."""
    position = _position(cycle, clock)
    slot = int(position) % MAX_SLOTS
    if not cycle.visits[slot] or abs(clock - cycle.first_clock) < cycle.length:
        return np.nan
    offset = position - slot - 0.5
    beside = slot + 1 if offset > 0 else slot - 1
    beside = (0 if beside == cycle.slots else cycle.slots - 1 if beside < 0 else beside) % MAX_SLOTS
    weight = abs(offset) if cycle.visits[beside] else 0.0
    return float(cycle.usual[slot] + weight * (cycle.usual[beside] - cycle.usual[slot]))


@subkernel
def learn_cycle(cycle: Record, clock: float, value: float, median: float) -> float:
    """Learn a reading, and return what was usual for its time."""
    slot, last = int(_position(cycle, clock)), cycle.slot % MAX_SLOTS
    if not cycle.count:
        cycle.first_clock = clock
    elif slot != last:
        cycle.visits[last] = min(cycle.visits[last] + 1, MEMORY)
        cycle.usual[last] += (cycle.total / cycle.count - cycle.usual[last]) / cycle.visits[last]
        cycle.total, cycle.count = 0.0, 0
    cycle.slot = slot
    cycle.total += value
    cycle.count += 1
    usual = usual_at(cycle, clock)
    if not np.isnan(usual):
        cycle.compared += 1
        rate = 1 / min(cycle.compared, 2000)
        cycle.misfit += rate * (abs(value - usual) - cycle.misfit) + 1e-200
        cycle.spread += rate * (abs(value - median) - cycle.spread) + 1e-200
    return usual


def find_period(values: Floats) -> int:
    """The length in readings of a clear cycle in `values`, or 0. It stands in for the day."""
    if (count := len(values)) < 100:
        return 0
    centred = np.clip(values, *np.sort(values)[[count // 50, -1 - count // 50]])
    centred -= centred.mean()
    lags = np.arange(count * 2 // 5)
    power = np.abs(np.fft.rfft(centred, 2 * count)) ** 2
    energy = np.cumsum(centred**2)
    overlap = (energy[count - 1 - lags] + energy[-1] - energy[lags]) / 2
    likeness = np.fft.irfft(power)[lags] / np.maximum(overlap, 1e-300)
    # A cycle first grows unlike itself, and then like itself again.
    likeness[(np.minimum.accumulate(likeness) > 0) | (lags < 12)] = 0
    best = int(likeness.argmax())
    if likeness[best] < 0.4 or best == lags[-1]:
        return 0
    # Noise blurs the peak, and an error would add up turn by turn: prefer a round period.
    near = lags[likeness > likeness[best] - 0.1 * (1 - likeness[best])]
    rounds = near[(DAY % near == 0) | (near % 50 == 0)]
    return int(rounds[np.abs(rounds - best).argmin()]) if len(rounds) else best
