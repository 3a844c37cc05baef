"""One reading's way through the model, the evidence and the episode."""

import numpy as np

from predinf_stream.detect import episodes as e
from predinf_stream.detect import numbers as views
from predinf_stream.detect.calibration import note_alarm, note_size
from predinf_stream.detect.episodes import ALARM, HABIT, NORMAL, NOTHING, NOTICE, WARM_UP, WEEK
from predinf_stream.detect.numbers import LENGTHS, SHORT, VIEWS
from predinf_stream.detect.symbols import CHANGE as CHANGE_OF_PATTERN
from predinf_stream.detect.symbols import (
    in_doubt,
    remember,
    symbols_dwell,
    weigh_symbols,
)
from predinf_stream.forecast.smooth import SmoothModel, compare, grade_level, learn
from predinf_stream.kernel import Codes, Floats, Record, Records, step_kernel, subkernel
from predinf_stream.phrases import DAY

FIRST_DAYS = 2 * DAY  # in which a gradual move may be the daily cycle
RECORD_SECONDS, RECORD_READINGS = 1e7, 1e5  # Records fade over the longer of these.

# The rows of a batch's table, in the order of `take_number`'s arguments. A time may be NaN.
TIME, CLOCK, SURPRISE, CHANGE, VALUE, SIGNAL, SPAN, LEVEL, GIVEN, SCORE = range(10)
ROWS = 10


@subkernel
def _fade(tick: float) -> float:
    return min(tick / RECORD_SECONDS, 1 / RECORD_READINGS)


@subkernel
def _enter(episode: Record, state: int, sizes: Record, lead: int) -> int:
    if state <= episode.state:
        return NOTHING
    e.begin(episode, state, sizes)
    episode.lead = lead
    return e.STARTED if state >= NOTICE else NOTHING


@subkernel
def _leave(episode: Record, event: int) -> int:
    reported, episode.state = episode.state >= NOTICE, NORMAL
    return event if reported else NOTHING


@subkernel
def _judge_symbols(episode: Record, symbols: Record, level: float, fade: float) -> int:
    n, event = episode.n, NOTHING
    size, lead = weigh_symbols(symbols, n, fade)
    strength = size**2  # Bits span a narrower range than votes do.
    if n <= WARM_UP:
        return NOTHING
    abnormal = strength >= episode.threshold
    if abnormal and episode.state < ALARM:
        if e.is_echo(episode, strength / 1.5) or e.is_habit(episode, lead, size, False):
            state = HABIT
        else:
            modes_know_better = lead != CHANGE_OF_PATTERN and not np.isnan(level)
            first = e.is_timed(episode) and episode.clock < WEEK and symbols_dwell(symbols, n)
            state = NOTICE if modes_know_better or first else ALARM
        event = _enter(episode, state, symbols.sizes, lead)
    if abnormal and episode.state == ALARM:
        symbols.alarmed_at = n
        symbols.relearning &= not event or symbols.change >= 1
    e.score(episode, strength * e.NOTEWORTHY, True, episode.state == ALARM and event != NOTHING)
    if episode.state and not (
        e.goes_on(episode, symbols.sizes, strength, abnormal) or in_doubt(symbols, n)
    ):
        event = _leave(episode, e.RECOVERED)
    return event


@subkernel
def _severity(
    episode: Record, numbers: Record, tails: Records, strength: float, lead: int, record: bool
) -> int:
    sudden = views.is_sudden(numbers, tails)
    if e.is_echo(episode, strength):
        return HABIT
    upgraded = episode.clock < numbers.trusted_from
    if record and not upgraded and not e.is_habit(episode, lead, numbers.sizes[lead], False):
        return ALARM
    if not sudden and strength < e.restlessness(episode) * episode.threshold:
        return HABIT
    if e.is_habit(episode, lead, numbers.sizes[lead], True):
        return HABIT
    highest, lowest = numbers.extremes[0, 0], -numbers.extremes[0, 1]
    if upgraded and lowest <= numbers.value <= highest:
        return NOTICE
    if episode.clock < FIRST_DAYS and not sudden:
        return NOTICE
    if e.is_timed(episode) and views.rests_at_bound(numbers, lead):
        return NOTICE
    if e.is_timed(episode) and views.dwells(numbers):
        switch = views.is_switch(numbers)
        if switch and e.has_come_before(episode, lead, numbers.sizes[lead]):
            return HABIT
        # A load that is used once a week has had no second turn before two weeks are up.
        first = switch and episode.clock < (2 * WEEK if views.is_mostly_off(numbers) else WEEK)
        if first or strength < views.DWELLING_FACTOR * episode.threshold:
            return NOTICE
    return ALARM


@subkernel
def _judge_views(episode: Record, numbers: Record, tails: Records, fade: float) -> int:
    strength, short, near, lead = views.weigh(numbers, tails, numbers.reach)
    side = views.HIGH if numbers.value > numbers.centre else views.LOW
    record = episode.clock > FIRST_DAYS and views.is_record(numbers, tails, side)
    novel = views.note_records(numbers, fade) > views.NOVEL
    if min(episode.n, numbers.n) <= WARM_UP and not episode.state:
        return NOTHING
    if record and strength < 1:
        strength, lead = 1.0, side
    threshold, event = episode.threshold, NOTHING
    if strength >= threshold and episode.state < ALARM:
        before = episode.state
        event = _enter(
            episode, _severity(episode, numbers, tails, strength, lead, record), numbers.sizes, lead
        )
        if episode.state != before:
            numbers.reach, near = max(LENGTHS[lead], SHORT), strength
    e.score(
        episode,
        strength,
        novel,
        episode.state == ALARM and event != NOTHING,
    )
    if not episode.state:
        return NOTHING
    if short >= threshold:  # What shows at once will also show at once that it is over.
        numbers.reach = SHORT
    peaks = episode.peaks[episode.present % e.PRECEDENTS]
    if not e.goes_on(episode, numbers.sizes, strength, near >= e.LASTING * threshold):
        if episode.state == ALARM:
            for view in range(VIEWS):
                if e.is_much_of_life(episode):
                    note_size(tails[view], peaks[view])
                else:
                    note_alarm(tails[view], peaks[view], views.LEAST_STEPS[view] * numbers.step)
        return _leave(episode, e.RECOVERED)
    if episode.calm_left == e.CALM // 2:
        views.leave_behind(numbers)
    if episode.state == ALARM:
        tolerance = max(tails[views.HIGH_DRIFT].bar, tails[views.LOW_DRIFT].bar)
        if e.has_settled(episode, numbers.value - numbers.centre, tolerance):
            views.accept_level(numbers, tails, numbers.centre + episode.period_mean, peaks)
            episode.echo_until += max(LENGTHS)  # Until every view has seen the new normal.
            return _leave(episode, e.ACCEPTED)
    return event


@step_kernel
def take_symbol(
    episodes: Records,
    symbols: Records,
    code: int,
    time: float,
    surprise: float,
    change: float,
    level: float,
) -> tuple[float, int]:
    """The reading's anomaly score, and what it did to the episode."""
    episode = episodes[0]
    fade = _fade(e.pass_time(episode, time))
    remember(symbols[0], episode.n, code, surprise, change)
    event = _judge_symbols(episode, symbols[0], level, fade)
    return episode.score, event


@step_kernel
def take_number(
    episodes: Records,
    symbols: Records,
    number_records: Records,
    tails: Records,
    choice: Records,
    linear: Records,
    cycle: Records,
    analogs: Records,
    labels: bool,
    code: int,
    time: float,
    clock: float,
    surprise: float,
    change: float,
    value: float,
    signal: float,
    span: float,
    level: float,
    given: float,
) -> tuple[float, int]:
    """As `take_symbol`. `signal` is the `value` or, for a counter, its rate over `span`.

    `clock` is the time on the wall clock, and `level` that of the reading's mode, or NaN.
    Numbers that are `labels`, rather than amounts, are judged as symbols.
    """
    episode, numbers = episodes[0], number_records[0]
    model = SmoothModel(choice, linear, cycle, analogs)
    fade = _fade(e.pass_time(episode, time))
    remember(symbols[0], episode.n, code, surprise, change)
    step = views.resolution(numbers, value)
    if numbers.counter:  # One step of a meter in a short span is no high rate.
        usual_span = max(episode.tick if e.is_timed(episode) else span, span)
        slack, offset = step / span - step / usual_span, signal - numbers.centre
        step, signal = step / usual_span, signal - min(max(offset, -slack), slack)
    step += 1e-6 * abs(signal - choice[0].origin) + 1e-30  # Memories hold no finer.
    follows, numbers.after_gap = not numbers.after_gap, 0
    if not episode.state:
        for view in range(VIEWS):
            numbers.means_before[view] = numbers.means[view]
    views.measure(numbers, signal, compare(model, signal, clock, given, follows), step, follows)
    event = NOTHING
    if labels:
        event = _judge_symbols(episode, symbols[0], level, fade)
    else:
        event = _judge_views(episode, numbers, tails, fade)
    grade_level(choice[0], signal, numbers.expected, level)
    normal = episode.state != ALARM
    learn(model, signal, given, step, follows, normal)
    if normal:
        views.learn_normal(numbers, tails, step, not np.isnan(level), fade, episode.clock / DAY)
    return episode.score, event


@step_kernel
def take_symbols(
    episodes: Records, symbols: Records, codes: Codes, table: Floats, start: int, stop: int
) -> tuple[int, int]:
    """Fill the table's scores from `start` until an event. Return where to go on, and the event."""
    for i in range(start, stop):
        code, row = int(np.int64(codes[i])), table[:, i]
        row[SCORE], event = take_symbol(
            episodes, symbols, code, row[TIME], row[SURPRISE], row[CHANGE], row[LEVEL]
        )
        if event != NOTHING:
            return i + 1, event
    return stop, NOTHING


@step_kernel
def take_numbers(
    episodes: Records,
    symbols: Records,
    numbers: Records,
    tails: Records,
    choice: Records,
    linear: Records,
    cycle: Records,
    analogs: Records,
    labels: bool,
    codes: Codes,
    table: Floats,
    start: int,
    stop: int,
) -> tuple[int, int]:
    """As `take_symbols`."""
    records = episodes, symbols, numbers, tails, choice, linear, cycle, analogs
    for i in range(start, stop):
        code, row = int(np.int64(codes[i])), table[:, i]
        times = row[TIME], row[CLOCK], row[SURPRISE], row[CHANGE]
        values = row[VALUE], row[SIGNAL], row[SPAN], row[LEVEL], row[GIVEN]
        row[SCORE], event = take_number(*records + (labels, code) + times + values)  # noqa: RUF005
        if event != NOTHING:
            return i + 1, event
    return stop, NOTHING
