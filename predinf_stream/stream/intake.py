"""A reading's way through a stream's stages.

`take` handles every case. `_take_batch` runs the same stages over many readings, but only as far
as nothing out of the ordinary happens.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from predinf_stream.detect import episodes, kernels
from predinf_stream.detect.episodes import WARM_UP
from predinf_stream.detect.incidents import Origin
from predinf_stream.forecast.smooth import SmoothModel
from predinf_stream.kernel import Codes, Floats
from predinf_stream.machine.limits import BREAK
from predinf_stream.stream import alarms
from predinf_stream.stream.stages import Stages
from predinf_stream.stream.steps import IGNORED, Step, Steps
from predinf_stream.symbolise import readings
from predinf_stream.symbolise.local_time import local_time, local_times
from predinf_stream.symbolise.quantiser import CATEGORIES, Quantiser
from predinf_stream.symbolise.readings import Reading, as_term
from predinf_stream.symbolise.timing import AFTER_GAP, MIN_CADENCE, REPEAT

MAX_FILL = 4096  # Steps for which a value is held. A longer pause is a gap.
_SMALLEST_BATCH, _LARGEST_BATCH = 24, 16_384


def take_many(
    stages: Stages,
    items: Floats | list[Any],
    seconds: Floats | None,
    inputs: Floats | list[Any] | None,
    merge: bool,
    report_silence: bool,
) -> Steps:
    count = len(items)
    out = Steps.blank(count)
    at, reach = 0, 1024
    while at < count:
        taken = 0
        if count - at >= _SMALLEST_BATCH:
            part = slice(at, at + reach)
            clock = None if seconds is None else seconds[part]
            sources = None if inputs is None else inputs[part]
            taken = _take_batch(stages, items[part], clock, sources, merge, out, at)
        at += taken
        # Where batches are cut short, looking far ahead would be wasted.
        singly = 0 if taken == reach else 1 if taken >= _SMALLEST_BATCH else _SMALLEST_BATCH
        reach = min(4 * taken + 256, _LARGEST_BATCH)
        for i in range(at, min(at + singly, count)):
            time = None if seconds is None or math.isnan(seconds[i]) else float(seconds[i])
            if report_silence and time is not None:
                alarms.report_pause(stages, time)
            source = None if inputs is None else readings.as_reading(inputs[i])
            step = take(stages, readings.as_reading(items[i]), time, source, merge)
            out.surprise_bits[i], out.anomaly_score[i] = step.surprise_bits, step.anomaly_score
            out.alarm[i], out.learned[i] = step.alarm, step.learned
            out.state_ids[i] = stages.symbols.state_id
        at += singly
    return out


def take(stages: Stages, value: Reading, time: float | None, given: Reading, merge: bool) -> Step:
    state, alarm = stages.state, False
    if type(value) is str:
        value = stages.symbols.read_word(value)
    if value is None:
        break_history(stages)
        stages.modes.interrupt()
        return Step(0.0, 1.0, True, False) if alarms.note_unusable(stages, None, time) else IGNORED
    if type(value) is str and stages.symbols.kind == "number":
        alarm = alarms.note_unusable(stages, value, time)
    elif state.unusable.length or stages.incidents.causes:
        alarms.note_usable(stages, time)
    if time is None:
        step = _learn(stages, value, math.nan, 1.0, given)
    else:
        verdict, span = stages.timing.arrive(time, value == state.last_value, merge)
        state.time = time
        if stages.settings.step:
            step = _take_on_grid(stages, value, time, given, stages.settings.step)
        elif verdict == REPEAT:
            step = IGNORED
        else:
            if verdict == AFTER_GAP:
                break_history(stages)
            step = _learn(stages, value, time, span, given)
    return Step(step.surprise_bits, 1.0, True, step.learned) if alarm else step


def _take_on_grid(
    stages: Stages, value: str | float, time: float, given: Reading, step: float
) -> Step:
    """Learn one reading a step: the first to arrive in it, or else the last before it."""
    state, tick = stages.state, math.floor(time / step)
    last_tick, last_value, state.tick = state.tick, state.last_value, tick
    filled = []
    if last_tick is not None and last_value is not None and not state.broken:
        if tick == last_tick:
            state.last_value = value
            return IGNORED
        if last_tick < tick <= last_tick + MAX_FILL:
            ticks = range(last_tick + 1, tick)
            filled = [_learn(stages, last_value, t * step, step, given) for t in ticks]
        else:
            break_history(stages)
    steps = [*filled, _learn(stages, value, time, step, given)]
    score, alarm = max(s.anomaly_score for s in steps), any(s.alarm for s in steps)
    return Step(steps[-1].surprise_bits, score, alarm, True)


def break_history(stages: Stages) -> None:
    if not stages.state.broken:
        stages.state.broken = True
        stages.symbols.break_history()
        stages.detector.note_gap()


def _learn(stages: Stages, value: str | float, time: float, span: float, given: Reading) -> Step:
    """This runs for every reading, so each rare case is ruled out before its function is called."""
    state, symbols, detector = stages.state, stages.symbols, stages.detector
    # A dead sensor's one word, over and over, does not make it a stream of symbols.
    if type(value) is not symbols.settled_type and (value != state.last_value or state.n < WARM_UP):
        symbols.settle_kind(value, state.n)
        stages.match_modes()
    state.last_value, state.broken = value, False
    state.n = n = state.n + 1
    signal, code, surprise, change = symbols.take(value, span, given)
    if symbols.renumbered:
        _renumber_symbols(stages, unscored=1)
    modes, causes = stages.modes, stages.incidents.causes
    level = time if time != time else modes.take(value, time)
    quantiser, score, event, alarm = symbols.quantiser, 0.0, episodes.NOTHING, False
    if symbols.kind != "number":
        score, event = detector.take_symbol(code, time, surprise, change, level)
    elif quantiser and type(value) is float:
        if not (stages.smooth and detector.has_numbers) or n == WARM_UP:
            stages.smooth = _start_numbers(stages, quantiser, time - span, before_last=True)
        zone, labels = stages.settings.timezone, quantiser.state.coding == CATEGORIES
        clock, term = local_time(zone, time) if zone else time, as_term(given) if given else 0.0
        reading = labels, code, time, clock, surprise, change, value, signal, span, level, term
        score, event = detector.take_number(stages.smooth, reading)
        if stages.limits or causes:
            alarm = alarms.check_limits(stages, value, time)
    if event or modes.findings or (causes and Origin.MOMENT in causes):
        alarm |= alarms.report(stages, event, modes.take_findings(), time, n)
    if quantiser and quantiser.state.n >= quantiser.state.review_at:
        _review(stages, quantiser, time)
    return Step(surprise, detector.score_alarm() if alarm else score, alarm, True)


def _start_numbers(
    stages: Stages, quantiser: Quantiser, time: float, before_last: bool
) -> SmoothModel:
    """A new model of the kept readings, of which the last to count came at `time`."""
    clock = local_time(stages.settings.timezone, time)
    return stages.detector.start_numbers(quantiser, clock, before_last)


def _review(stages: Stages, quantiser: Quantiser, time: float) -> None:
    """Let the symbols catch up with the readings."""
    cadence = 0.0 if math.isnan(time) else stages.settings.step or stages.timing.cadence
    was_counter = quantiser.state.counter
    if stages.symbols.review(cadence >= MIN_CADENCE, stages.modes.in_force):
        _renumber_symbols(stages, unscored=0)
    if quantiser.state.counter != was_counter:
        stages.smooth = _start_numbers(stages, quantiser, time, before_last=False)
        stages.match_modes()


def _renumber_symbols(stages: Stages, unscored: int) -> None:
    codes, stages.symbols.renumbered = stages.symbols.snapshot().recent, False
    stages.detector.forget_symbols(codes[codes != BREAK][: -unscored or None])


def _batch_limit(stages: Stages, numbers: bool) -> float:
    """How many readings a batch may take before one must go singly."""
    state = stages.state
    if state.broken or state.unusable.length or stages.settings.step:
        return 0
    if not stages.incidents.causes.keys().isdisjoint((Origin.OVERDUE, Origin.LIMITS)):
        return 0
    if numbers and not (stages.smooth and stages.detector.has_numbers):
        return 0
    warming = WARM_UP - 1 - state.n if numbers and state.n < WARM_UP else math.inf
    return min(stages.symbols.batch_limit(numbers), warming)


def _take_batch(
    stages: Stages,
    values: Floats | list[Any],
    times: Floats | None,
    given: Floats | list[Any] | None,
    merge: bool,
    out: Steps,
    at: int,
) -> int:
    """Take readings until one needs `take`, fill `out` from `at`, and say how many."""
    state, symbols, numbers = stages.state, stages.symbols, isinstance(values, np.ndarray)
    plain = math.inf if given is None else symbols.until_input(given)
    values = values[: int(min(_batch_limit(stages, numbers), plain, len(values)))]
    if isinstance(values, np.ndarray) and stages.limits:
        low, high = stages.limits
        values = values[: np.append((low <= values) & (values <= high), False).argmin()]
    if not (count := len(values)):
        return 0
    table = np.zeros((kernels.ROWS, count))
    table[[kernels.TIME, kernels.CLOCK, kernels.LEVEL]], table[kernels.SPAN] = math.nan, 1.0
    if times is not None:  # On trial, since a counter's codes depend on its times.
        table[kernels.TIME] = times[:count]
        items = np.asarray(values, None if numbers else object)
        same = np.append(values[0] == state.last_value, items[1:] == items[:-1])
        count = stages.timing.peek(table[kernels.TIME], same, merge, table[kernels.SPAN])
    table[kernels.SIGNAL], codes = symbols.peek(values, table[kernels.SPAN])
    if not (count := len(codes := codes[:count])):
        return 0
    values, rows = values[:count], table[:, :count]
    if times is not None:
        times, state.time = rows[kernels.TIME], float(times[count - 1])
        stages.timing.arrive_many(times, same, merge, rows[kernels.SPAN])
        rows[kernels.LEVEL] = stages.modes.take_many(values, times)
    if numbers:
        rows[kernels.VALUE] = values
        if times is not None:
            rows[kernels.CLOCK] = local_times(stages.settings.timezone, times)
        if given is not None:
            rows[kernels.GIVEN] = [as_term(readings.as_reading(x)) for x in given[:count]]
    rows[kernels.SURPRISE], rows[kernels.CHANGE] = symbols.take_many(
        values, rows[kernels.SPAN], rows[kernels.SIGNAL], codes, out.state_ids[at : at + count]
    )
    _score_batch(stages, codes, table, out.alarm[at:])
    out.surprise_bits[at : at + count] = rows[kernels.SURPRISE]
    out.anomaly_score[at : at + count] = rows[kernels.SCORE]
    state.n += count
    state.last_value = float(values[-1]) if numbers else values[-1]
    return count


def _score_batch(stages: Stages, codes: Codes, table: Floats, started: NDArray[np.bool_]) -> None:
    """Run the detector over a batch, stopping wherever there is something to report."""
    model = stages.smooth if stages.symbols.quantiser else None
    waiting, done = stages.modes.take_findings(), 0
    while done < len(codes):
        stop = waiting[0].index + 1 if waiting else len(codes)
        stop = done + 1 if Origin.MOMENT in stages.incidents.causes else stop
        done, event = stages.detector.take_many(model, stages.labels, codes, table, done, stop)
        findings = [finding for finding in waiting if finding.index < done]
        del waiting[: len(findings)]
        if alarms.report(
            stages, event, findings, table[kernels.TIME, done - 1], stages.state.n + done
        ):
            started[done - 1] = True
            table[kernels.SCORE, done - 1] = stages.detector.score_alarm()
