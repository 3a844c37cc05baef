"""What arrival times say: which readings are repeats, and where the history breaks.

Readings that arrive close together form a burst, and the cadence is the usual time from the
start of one burst to the next. Repeats, backlogs and files sent at full speed all make bursts,
so none of them disturbs the cadence.
"""

import numpy as np
from numpy.typing import NDArray

from predinf_stream.kernel import Floats, Record, Records, step_kernel, subkernel
from predinf_stream.state.records import layout

FOLLOWS, REPEAT, AFTER_GAP = range(3)

SHORTEST_BURST, LONGEST_BURST = 0.005, 2.0  # seconds
MAX_REPEATS = 12  # A larger burst is a backlog or a file, not a radio.
MIN_CADENCE = 0.1  # In a faster stream, timing shows the network and not the sensor.
MIN_PATIENCE = 15.0
DAY = 86_400.0
MEMORY = 32  # bursts
PAUSE_MEMORY = 60 * DAY

RHYTHM = layout(
    started="i8",
    interrupted="i8",
    burst_at="f8",
    heard_at="f8",  # The wait for the next reading starts here.
    changed_at="f8",
    age="f8",
    bursts="i8",
    burst_size="i8",
    burst_changes="i8",
    owed="f8",  # Beats missed just before this burst, which may yet arrive within it.
    tidy="i8",  # Bursts in a row that held one reading and perhaps its repeats.
    cadence="f8",
    beat="f8",  # The cadence, held still so that its wobble stays out of rates.
    off_beat="f8",  # This and the next two are shares of recent bursts.
    repeating="f8",
    changing="f8",
    longest_pause="f8",
    second_pause="f8",
)


def new_rhythm() -> Records:
    rhythm = np.zeros(1, RHYTHM)
    rhythm["beat"] = 1.0
    return rhythm


@subkernel
def _burst_length(state: Record) -> float:
    return float(min(max(state.cadence / 5, SHORTEST_BURST), LONGEST_BURST))


@subkernel
def _regular(state: Record) -> bool:
    return bool(state.bursts >= 3 and state.off_beat < 0.3)


@subkernel
def _paced(state: Record) -> bool:
    return bool(state.tidy > 0 and state.cadence >= MIN_CADENCE)


@subkernel
def _reports_on_change(state: Record) -> bool:
    return bool(state.changing > 0.9 and _paced(state) and not _regular(state))


@subkernel
def _patience(state: Record) -> float:
    """How long a pause must be to count as silence."""
    if state.off_beat < 0.3:  # One outage is not a habit, but two are.
        return float(max(MIN_PATIENCE, 5 * state.cadence, 1.5 * state.second_pause))
    # What people set off by day may rest all night.
    rests = state.cadence >= 10 and state.second_pause > 3 * state.cadence
    return float(max(DAY if rests else MIN_PATIENCE, 5 * state.cadence, 4 * state.second_pause))


@subkernel
def _verdict(state: Record, time: float, same: bool, merge: bool) -> int:
    pause = time - state.burst_at
    if not state.started:
        return FOLLOWS
    if abs(pause) < _burst_length(state):
        habit = state.repeating >= 0.5
        spare = habit or (_regular(state) and state.burst_size > state.owed)
        radio = state.tidy >= 2 and _paced(state) and state.owed < MAX_REPEATS
        return REPEAT if merge and same and spare and radio else FOLLOWS
    if pause < -LONGEST_BURST:
        return AFTER_GAP
    if state.bursts < 3:
        return FOLLOWS
    if _regular(state) and _paced(state):
        limit = max(2.5 * state.cadence, LONGEST_BURST)
    elif _reports_on_change(state):
        limit = max(_patience(state), 30 * state.cadence)
    else:
        limit = max(MIN_PATIENCE, 15 * state.cadence)
    return AFTER_GAP if pause > limit else FOLLOWS


@subkernel
def _learn_pause(state: Record, pause: float, changed: bool) -> None:
    young = state.bursts < MAX_REPEATS and state.age < LONGEST_BURST
    if young and state.changing == 0 and pause > 5 * state.cadence and state.tidy >= 0:
        state.burst_size += state.bursts  # All that came so far was the first burst.
        state.bursts = state.tidy = 0
    state.bursts += 1
    state.tidy += 1
    rate = 1 / min(state.bursts, MEMORY)
    off_beat = state.bursts > 1 and abs(pause - state.cadence) > state.cadence / 4
    # A regular stream's missed readings are not its cadence, unless it keeps missing them.
    reach = 1.25 if _regular(state) else 8.0
    usual = pause if state.bursts <= 3 else min(pause, reach * state.cadence)
    state.cadence += rate * (usual - state.cadence)
    state.off_beat += rate * (off_beat - state.off_beat)
    state.repeating += rate * ((state.burst_size > 1) - state.repeating)
    state.changing += rate * (changed - state.changing)
    if _paced(state) and (state.bursts <= 8 or abs(state.beat / state.cadence - 1) > 0.2):
        state.beat = state.cadence
    fade = 1 - min(pause / PAUSE_MEMORY, 0.01)
    state.second_pause = max(fade * state.second_pause, min(pause, fade * state.longest_pause))
    state.longest_pause = max(fade * state.longest_pause, pause)
    state.age += pause


@subkernel
def _advance(state: Record, time: float, same: bool) -> tuple[float, float]:
    pause, span, held = time - state.burst_at, state.beat, 0.0
    if state.started and -LONGEST_BURST <= pause < _burst_length(state):
        state.burst_size += 1
        state.burst_changes += not same
        if state.burst_size > MAX_REPEATS or state.burst_changes > 1:
            # Not a radio. A backlog passes, but a sender that bunches readings does so again.
            state.tidy = min(state.tidy, -8 if state.owed >= 1 else -2 * MEMORY)
    else:
        state.owed = MAX_REPEATS if state.interrupted else 0
        if state.started and pause > 0 and not state.interrupted:
            if _regular(state):
                state.owed = min(np.rint(pause / state.cadence) - 1, MAX_REPEATS)
            if _reports_on_change(state) and not same:
                held = time - state.changed_at
            _learn_pause(state, pause, not same)
            if _paced(state):
                beats = max(np.rint(pause / state.beat), 1.0)
                span = beats * state.beat if _regular(state) else pause
        state.burst_at, state.burst_size = time, 1
        state.burst_changes = state.started * (not same)
    if not same or state.interrupted:
        state.changed_at = time
    state.started, state.interrupted, state.heard_at = 1, 0, time
    return span, held


@step_kernel
def arrive(rhythm: Records, time: float, same: bool, merge: bool) -> tuple[int, float, float]:
    """Take one reading, which is the `same` as the last or not.

    Returns the verdict, the seconds that the reading stands for, and, if the stream reports on
    change, how long the last value held (else 0).
    """
    verdict = _verdict(rhythm[0], time, same, merge)
    span, held = _advance(rhythm[0], time, same)
    return verdict, span, held


@step_kernel
def arrive_many(
    rhythm: Records, times: Floats, same: NDArray[np.bool_], merge: bool, out: Floats
) -> int:
    """Take readings for as long as each simply follows, and return how many that was.

    The two rows of `out` receive what `arrive` returns after its verdict.
    """
    for i in range(len(times)):
        if np.isnan(times[i]) or _verdict(rhythm[0], times[i], same[i], merge) != FOLLOWS:
            return i
        out[0, i], out[1, i] = _advance(rhythm[0], times[i], same[i])
    return len(times)


@step_kernel
def waiting(rhythm: Records) -> tuple[float, float]:
    """When the stream will count as silent, and since when an on-change value has held.

    Each is infinite where it does not apply, or the rhythm is not yet known.
    """
    state = rhythm[0]
    needed = 8 if _regular(state) else MEMORY
    if state.bursts < needed or state.age < MIN_PATIENCE / 3:
        return np.inf, np.inf
    on_change = _reports_on_change(state) and not state.interrupted
    return state.heard_at + _patience(state), state.changed_at if on_change else np.inf
