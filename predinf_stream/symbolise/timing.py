"""What arrival times say: which readings are repeats, and where the history breaks.

Readings that arrive close together form a burst, and the cadence is the usual time from the
start of one burst to the next. Repeats, backlogs and files sent at full speed all make bursts,
so none of them disturbs the cadence.
"""

from typing import Self

import numpy as np
from numpy.typing import NDArray

from predinf_stream.kernel import Direct, Floats, Record, Records, step_kernel, subkernel
from predinf_stream.phrases import DAY
from predinf_stream.state.records import Fields, layout, pack_fields, unpack_fields

FOLLOWS, REPEAT, AFTER_GAP = range(3)

SHORTEST_BURST, LONGEST_BURST = 0.005, 2.0  # seconds
MAX_REPEATS = 12  # A larger burst is a backlog or a file, not a radio.
MIN_CADENCE = 0.1  # In a faster stream, timing shows the network and not the sensor.
MIN_SILENCE = 15.0
MEMORY = 32  # bursts
PAUSE_MEMORY = 60 * DAY

TIMING = layout(
    started="i8",
    interrupted="i8",
    burst_at="f8",
    heard_at="f8",  # The wait for the next reading starts here.
    age="f8",
    bursts="i8",
    burst_size="i8",
    burst_changes="i8",
    missed="f8",  # Readings missed just before this burst, which may yet arrive within it.
    simple_bursts="i8",  # Bursts in a row that held one reading and perhaps its repeats.
    cadence="f8",
    period="f8",  # The cadence, held still so that its wobble stays out of rates.
    irregular="f8",  # This and the next two are shares of recent bursts.
    repeating="f8",
    changing="f8",
    longest_pause="f8",
    second_pause="f8",
    jump="f8",  # The last step of the clock that may have been a wrong stamp,
    before_jump="3f8",  # and the cadence and the two pauses as they were before it.
)


@subkernel
def _burst_length(state: Record) -> float:
    return float(min(max(state.cadence / 5, SHORTEST_BURST), LONGEST_BURST))


@subkernel
def _regular(state: Record) -> bool:
    return bool(state["bursts"] >= 3 and state["irregular"] < 0.3)


@subkernel
def _shows_sensor(state: Record) -> bool:
    """Whether arrival times are the sensor's, and not the network's."""
    return bool(state.simple_bursts > 0 and state.cadence >= MIN_CADENCE)


@subkernel
def _reports_on_change(state: Record) -> bool:
    return bool(state.changing > 0.9 and _shows_sensor(state) and not _regular(state))


@subkernel
def _silence_timeout(state: Record) -> float:
    """How long a pause must be to count as silence."""
    if state.irregular < 0.3:  # One outage is not a habit, but two are.
        return float(max(MIN_SILENCE, 5 * state.cadence, 1.5 * state.second_pause))
    # What people set off by day may rest all night.
    rests = state.cadence >= 10 and state.second_pause > 3 * state.cadence
    return float(max(DAY if rests else MIN_SILENCE, 5 * state.cadence, 4 * state.second_pause))


@subkernel
def _verdict(state: Record, time: float, same: bool, merge: bool) -> int:
    pause = time - state.burst_at
    if not state.started:
        return FOLLOWS
    if abs(pause) < _burst_length(state):
        habit = state.repeating >= 0.5
        spare = habit or (_regular(state) and state.burst_size > state.missed)
        radio = state.simple_bursts >= 2 and _shows_sensor(state) and state.missed < MAX_REPEATS
        return REPEAT if merge and same and spare and radio else FOLLOWS
    if pause < -LONGEST_BURST:
        return AFTER_GAP
    if state.bursts < 3:
        return FOLLOWS
    if _regular(state) and _shows_sensor(state):
        limit = max(2.5 * state.cadence, LONGEST_BURST)
    elif _reports_on_change(state):
        limit = max(_silence_timeout(state), 30 * state.cadence)
    else:
        limit = max(MIN_SILENCE, 15 * state.cadence)
    return AFTER_GAP if pause > limit else FOLLOWS


@subkernel
def _learn_pause(state: Record, pause: float, changed: bool) -> None:
    young = state.bursts < MAX_REPEATS and state.age < LONGEST_BURST
    if young and state.changing == 0 and pause > 5 * state.cadence and state.simple_bursts >= 0:
        state.burst_size += state.bursts  # All that came so far was the first burst.
        state.bursts = state.simple_bursts = 0
    state.bursts += 1
    state.simple_bursts += 1
    rate = 1 / min(state.bursts, MEMORY)
    irregular = state.bursts > 1 and abs(pause - state.cadence) > state.cadence / 4
    # A regular stream's missed readings are not its cadence, unless it keeps missing them.
    reach = 1.25 if _regular(state) else 8.0
    usual = pause if state.bursts <= 3 else min(pause, reach * state.cadence)
    state.cadence += rate * (usual - state.cadence)
    state.irregular += rate * (irregular - state.irregular)
    state.repeating += rate * ((state.burst_size > 1) - state.repeating)
    state.changing += rate * (changed - state.changing)
    if _shows_sensor(state) and (state.bursts <= 8 or abs(state.period / state.cadence - 1) > 0.2):
        state.period = state.cadence
    fade = 1 - min(pause / PAUSE_MEMORY, 0.01)
    state.second_pause = max(fade * state.second_pause, min(pause, fade * state.longest_pause))
    state.longest_pause = max(fade * state.longest_pause, pause)
    state.age += pause


@subkernel
def _is_clock_error(state: Record, pause: float) -> bool:
    """Whether this step is no pause. One that undoes the last jump also undoes its lesson."""
    if -LONGEST_BURST <= pause <= _silence_timeout(state):
        return False
    saved = state.before_jump
    if abs(pause + state.jump) < abs(state.jump) / 2:
        state.cadence = saved[0] or state.cadence
        state.longest_pause, state.second_pause = saved[1], saved[2]
        state.jump = 0.0
        return True
    saved[0], saved[1], saved[2] = state.cadence, state.longest_pause, state.second_pause
    state.jump = pause
    return not 0 < pause < PAUSE_MEMORY


@subkernel
def _advance(state: Record, time: float, same: bool) -> float:
    pause, span = time - state.burst_at, state.period
    if state.started and -LONGEST_BURST <= pause < _burst_length(state):
        state.burst_size += 1
        state.burst_changes += not same
        if state.burst_size > MAX_REPEATS or state.burst_changes > 1:
            # Not a radio. A backlog passes, but a sender that bunches readings does so again.
            state.simple_bursts = min(state.simple_bursts, -8 if state.missed >= 1 else -2 * MEMORY)
    else:
        state.missed = MAX_REPEATS if state.interrupted else 0
        if state.started and not _is_clock_error(state, pause) and not state.interrupted:
            if _regular(state):
                state.missed = min(np.rint(pause / state.cadence) - 1, MAX_REPEATS)
            _learn_pause(state, pause, not same)
            if _shows_sensor(state):
                periods = max(np.rint(pause / state.period), 1.0)
                span = periods * state.period if _regular(state) else pause
        state.burst_at, state.burst_size = time, 1
        state.burst_changes = state.started * (not same)
    state.started, state.interrupted, state.heard_at = 1, 0, time
    return float(span)


@step_kernel
def _arrive(timing: Records, time: float, same: bool, merge: bool) -> tuple[int, float]:
    """Take one reading, which is the `same` as the last or not.

    Returns the verdict, and the seconds that the reading stands for.
    """
    verdict = _verdict(timing[0], time, same, merge)
    return verdict, _advance(timing[0], time, same)


@step_kernel
def _arrive_many(
    timing: Records, times: Floats, same: NDArray[np.bool_], merge: bool, out: Floats
) -> int:
    """Take readings for as long as each simply follows, and return how many that was.

    `out` receives the seconds that each stands for.
    """
    for i in range(len(times)):
        if np.isnan(times[i]) or _verdict(timing[0], times[i], same[i], merge) != FOLLOWS:
            return i
        out[i] = _advance(timing[0], times[i], same[i])
    return len(times)


@step_kernel
def _silent_at(timing: Records) -> float:
    state = timing[0]
    needed = 8 if _regular(state) else MEMORY
    if state.bursts < needed or state.age < MIN_SILENCE / 3:
        return np.inf
    return float(state.heard_at + _silence_timeout(state))


_ARRIVE, _SILENT_AT = Direct(_arrive), Direct(_silent_at)


class Timing:
    __slots__ = ("_period", "_records")

    def __init__(self) -> None:
        self._records = np.zeros(1, TIMING)
        self._period = self._records["period"]  # A view is far quicker to read.
        self._period[0] = 1.0

    def arrive(self, time: float, same: bool, merge: bool) -> tuple[int, float]:
        return _ARRIVE.call(self._records, time, same, merge)

    def arrive_many(self, times: Floats, same: NDArray[np.bool_], merge: bool, out: Floats) -> int:
        return _arrive_many(self._records, times, same, merge, out)

    def peek(self, times: Floats, same: NDArray[np.bool_], merge: bool, out: Floats) -> int:
        """What `arrive_many` would give."""
        return _arrive_many(self._records.copy(), times, same, merge, out)

    def expect_longest_pause(self) -> None:
        self._records["second_pause"] = self._records["longest_pause"]

    def interrupt(self, until: float | None) -> None:
        """Learn nothing from this pause, and wait for the next reading from `until`."""
        self._records["interrupted"] = 1
        if until is not None:
            self._records["heard_at"] = until

    @property
    def silent_at(self) -> float:
        """When the stream will count as silent; infinity until its timing is known."""
        return _SILENT_AT.call(self._records)

    @property
    def cadence(self) -> float:
        return float(self._records["cadence"][0])

    @property
    def is_regular(self) -> bool:
        return _regular(self._records[0])

    @property
    def heard_at(self) -> float:
        """When the wait for the next reading began."""
        return float(self._records["heard_at"][0])

    @property
    def period(self) -> float:
        """The seconds that the next reading is expected to stand for."""
        return float(self._period.item())

    def save(self) -> Fields:
        return pack_fields(self._records)

    @classmethod
    def load(cls, saved: Fields) -> Self:
        self = cls()
        unpack_fields(saved, self._records)
        return self
