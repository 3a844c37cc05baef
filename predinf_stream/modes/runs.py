"""The work done for every reading: note it in a run of like readings, and see if more is needed.

Runs compress the recent past, however fast the sensor reports, and levels are found in them.
"""

import math

import numpy as np

from predinf_stream.kernel import Floats, step_kernel, subkernel

# The columns of a run. SQUARES sums squared deviations, and STEPS squared changes.
START, COUNT, MEAN, SQUARES, STEPS, LOWEST, HIGHEST, LONGEST_PAUSE, LAST_PAUSE = range(9)
COLUMNS = 9

(
    KIND,
    READINGS,
    TIME,
    VALUE,
    PREVIOUS_TIME,
    TOTAL,  # A counter's last reading.
    LATE,  # Readings in a row that came with an earlier time than the last.
    USED,  # runs
    RUN_LOW,  # The band that the open run lies in.
    RUN_HIGH,
    SMALLEST,
    LARGEST,
    RESUME_AT,  # No runs are kept until this many readings.
    REVIEW_AT,
    # The caller is needed when a value, a time or a pause passes one of these.
    LOW,
    HIGH,
    WAKE_AT,
    PAUSE_LIMIT,
) = range(18)
FIELDS = 18

NUMBER, SYMBOL, COUNTER = range(3)
MAX_LATE = 8  # So many late readings show that the clock was wrong before, or has been set back.
DEADBAND = 0.1


def new_state(kind: int) -> Floats:
    state = np.zeros(FIELDS)
    state[KIND] = kind
    state[[TIME, LOW, LARGEST, RUN_HIGH]] = -np.inf
    state[[TOTAL, HIGH, SMALLEST, RUN_LOW, WAKE_AT, PAUSE_LIMIT, REVIEW_AT]] = np.inf
    return state


@subkernel
def _joins(state: Floats, mean: float, value: float) -> bool:
    if value == mean or state[RUN_LOW] <= value <= state[RUN_HIGH]:
        return True
    if state[KIND] != NUMBER or state[RUN_LOW] <= state[RUN_HIGH]:
        return False
    return bool(abs(value - mean) <= DEADBAND * min(abs(mean), state[LARGEST] - state[SMALLEST]))


@subkernel
def _record(state: Floats, runs: Floats, bands: Floats, value: float, time: float) -> None:
    last = int(state[USED]) - 1
    if last >= 0:
        runs[last, LAST_PAUSE] = time - state[TIME]
        runs[last, LONGEST_PAUSE] = max(runs[last, LONGEST_PAUSE], runs[last, LAST_PAUSE])
        if _joins(state, runs[last, MEAN], value):
            deviation = value - runs[last, MEAN]
            runs[last, COUNT] += 1
            runs[last, MEAN] += deviation / runs[last, COUNT]
            runs[last, SQUARES] += deviation * (value - runs[last, MEAN])
            runs[last, STEPS] += (value - state[VALUE]) * (value - state[VALUE])
            runs[last, LOWEST] = min(runs[last, LOWEST], value)
            runs[last, HIGHEST] = max(runs[last, HIGHEST], value)
            return
    last += 1
    state[USED] += 1
    runs[last, START], runs[last, COUNT] = time, 1.0
    runs[last, MEAN] = runs[last, LOWEST] = runs[last, HIGHEST] = value
    state[RUN_LOW], state[RUN_HIGH] = math.inf, -math.inf
    for band in range(len(bands)):
        if bands[band, 0] <= value <= bands[band, 1]:
            state[RUN_LOW], state[RUN_HIGH] = bands[band, 0], bands[band, 1]


@step_kernel
def advance(state: Floats, runs: Floats, bands: Floats, value: float, time: float) -> bool:
    """Take one reading, and say whether the caller must attend to it. `runs` must have room."""
    if not (math.isfinite(value) and math.isfinite(time)):
        return False
    if time < state[TIME]:
        state[LATE] += 1
        return bool(state[LATE] >= MAX_LATE)
    if state[KIND] == COUNTER:
        value, state[TOTAL] = 1.0 if value > state[TOTAL] else 0.0, value
    state[READINGS] += 1
    state[SMALLEST], state[LARGEST] = min(state[SMALLEST], value), max(state[LARGEST], value)
    if state[READINGS] > state[RESUME_AT]:
        _record(state, runs, bands, value, time)
    state[PREVIOUS_TIME], state[TIME], state[VALUE], state[LATE] = state[TIME], time, value, 0.0
    return bool(
        not state[LOW] <= value <= state[HIGH]
        or time >= state[WAKE_AT]
        or time - state[PREVIOUS_TIME] > state[PAUSE_LIMIT]
        or state[USED] == len(runs)
        or state[READINGS] >= state[REVIEW_AT]
    )


@step_kernel
def advance_many(
    state: Floats, runs: Floats, bands: Floats, values: Floats, times: Floats, start: int
) -> int:
    """Take readings from `start`. Returns the place of the first that needs attention, if any."""
    for i in range(start, len(values)):
        if advance(state, runs, bands, values[i], times[i]):
            return i
    return len(values)
