"""How unusual a number is, seen through several views of it.

Each view is a moving average with an envelope, and the strongest record among them is the
reading's novelty. Noise sets records for ever, so an alarm also needs the record to be out of
reach of the kind of noise that the stream has shown.
"""

import numpy as np

from predinf_stream.kernel import Record, Records, subkernel
from predinf_stream.phrases import DAY
from predinf_stream.score.cycle import learn_cycle
from predinf_stream.score.envelope import MARGIN, VIEW, doubling, novelty, observe
from predinf_stream.score.forecast import learn_forecast, track_median
from predinf_stream.score.levels import GAP, LATELY, visit
from predinf_stream.state.records import layout
from predinf_stream.symbolise.quantiser import CATEGORIES

LEVEL, OFF_DAY, OFF_WEEK, ERROR, ACTIVITY, SURPRISE = range(6)
VIEWS = (  # What is averaged, and over how many readings.
    (LEVEL, 1),
    (LEVEL, 16),
    (LEVEL, 64),
    (OFF_DAY, 1),
    (OFF_DAY, 16),
    (OFF_WEEK, 16),
    (ERROR, 1),
    (ERROR, 16),
    (ACTIVITY, 16),
    (SURPRISE, 16),
)
READING, SLOWEST = 0, 2  # Places in VIEWS.
NEW_LEVEL, NEW_STEP = -1, -2  # No view, but a reading or a change unlike the known ones.

# The kurtosis of the changes is 3 for normal noise. Above the second value, they include jumps.
NORMAL_KURTOSIS, JUMPY_KURTOSIS = 3.7, 5.0
# Standard deviations from the mean that a record must reach, without and with jumps.
SMOOTH_DEVIATIONS, JUMPY_DEVIATIONS = 5.5, 4.0
REAL_CYCLE = 0.8  # A cycle counts if it leaves less than this share of the error without it.
# A fast sensor is often caught between two levels, so each such alarm raises the bar for the next.
HABIT, HABIT_FADE = 0.25, 300  # By this share, which fades this much faster than records do.
SETTLED = 500  # Readings before the kind of noise is known.

GAUGE = layout(
    coding="i8",  # How the quantiser now makes symbols.
    ticks="i8",  # Readings and gaps: the clock of a stream that has no times.
    period="i8",  # Ticks that stand in for a day, or 0 to follow the times.
    daily="i8",  # The day has proved to be a cycle.
    resolution="f8",  # The smallest change seen.
    usual_step="f8",
    step_spread="f8",
    squares="f8",  # Sums over the changes, for their kurtosis.
    fourths="f8",
    side="f8",  # The last reading's side of the median, and sums for its autocorrelation.
    side_sum="f8",
    side_squares="f8",
    side_products="f8",
    normal="i8",  # What those sums say.
    jumpy="i8",
    independent="i8",
    steady="i8",  # The level neither wanders nor cycles.
    outside="i8",  # Readings in a row beyond the envelope.
    strays="f8",  # Recent readings that were far enough from the known levels for an alarm.
    strongest="i8",  # The rest describe the surest evidence about the last reading.
    seen="f8",
    expected="f8",
    usual="f8",
)


def new_views() -> Records:
    views = np.zeros(len(VIEWS), VIEW)
    views["source"], views["window"] = np.transpose(VIEWS)
    return views


@subkernel
def cycle_clock(gauge: Record, time: float, ahead: int) -> float:
    return (gauge.ticks + ahead) * DAY / gauge.period if gauge.period else time


@subkernel
def weekly(cycles: Records) -> bool:
    day, week = cycles[0], cycles[1]
    return bool(week.compared > 100 and week.misfit < REAL_CYCLE * min(day.misfit, week.spread))


@subkernel
def _squash(offset: float, scale: float) -> float:
    """Like a rank, from -1 to 1: no single reading can dominate an average of these."""
    return offset / (abs(offset) + scale + 1e-100)


@subkernel
def _remembered(gauge: Record, view: Record, value: float) -> float:
    """The value, limited so that one wild reading cannot blind the envelopes for months."""
    if view.low <= value <= view.high or not view.trust or view.high == view.low:
        gauge.outside = 0
        return value
    reach = (view.high - view.low) * (0.05 if gauge.normal else 2.0) * (1 << min(gauge.outside, 60))
    gauge.outside += 1
    return float(min(max(value, view.low - reach), view.high + reach))


@subkernel
def _judge_noise(gauge: Record, views: Records, n: int) -> None:
    kurtosis = n * gauge.fourths / (gauge.squares**2 + 1e-200)
    gauge.normal, gauge.jumpy = kurtosis < NORMAL_KURTOSIS, kurtosis >= JUMPY_KURTOSIS
    bias, chance = gauge.side_sum**2 / n, 0.01 + 2.5 / np.sqrt(n)
    gauge.independent = gauge.side_products - bias < chance * (gauge.side_squares - bias)
    gauge.steady = n > SETTLED and views[SLOWEST].variance < 0.1 * views[READING].variance


@subkernel
def _learn_noise(gauge: Record, step: float, side: float, n: int) -> None:
    if step > 0:
        gauge.resolution = min(gauge.resolution or step, step)
    gauge.usual_step, gauge.step_spread = track_median(gauge.usual_step, gauge.step_spread, step, n)
    # One wild reading must not make normal noise pass for another kind.
    square = min(step**2, 20 * gauge.squares / n) if n > 100 and gauge.squares else step**2
    gauge.squares += square
    gauge.fourths += square**2
    gauge.side_sum += side
    gauge.side_squares += side**2
    gauge.side_products += side * gauge.side
    gauge.side = side


@subkernel
def _follow_cycles(
    gauge: Record, cycles: Records, time: float, value: float, median: float
) -> tuple[float, float]:
    """Learn a reading, and return what is usual now by the day and by the week, or NaN."""
    gauge.ticks += 1
    clock = cycle_clock(gauge, time, 0)
    if np.isnan(clock):
        return np.nan, np.nan
    day = learn_cycle(cycles[0], clock, value, median)
    week = learn_cycle(cycles[1], clock, value, median)
    turned = abs(clock - cycles[0].first_clock) >= 2 * DAY
    gauge.daily = turned and cycles[0].misfit < REAL_CYCLE * cycles[0].spread
    return day, week if weekly(cycles) else np.nan


@subkernel
def _certainty(gauge: Record, view: Record, seen: float) -> float:
    """1 or more if the stream's noise is no good explanation of this record."""
    if view.source == SURPRISE:
        return float(min(doubling(view, seen), (seen - view.high) / 0.5))
    if view.source >= ERROR and view.window > 1 and view.n < SETTLED:
        return 0.0  # The forecast and the usual change are still settling.
    if OFF_DAY <= view.source <= OFF_WEEK and gauge.period % 24:
        # No day, so perhaps a thermostat's cycle. A short one can hold its phase and then slip.
        return doubling(view, seen) if gauge.period >= 50 else 0.0
    if gauge.independent and (not gauge.normal or view.n < SETTLED):
        redundant = view.window == 1 and view.source != LEVEL
        return 0.0 if redundant else doubling(view, seen)
    certainty = np.inf
    if not gauge.jumpy:
        # The spread is itself uncertain until many unrelated stretches have been seen.
        brief = gauge.independent or view.source >= ERROR
        needed = SMOOTH_DEVIATIONS * (1.04 + 2 * (view.window if brief else 64) / view.n)
        if view.source == ERROR:  # Sizes are skewed, so that the same rarity lies further out.
            needed *= 1.4
        distance = abs(seen - view.centre) - (gauge.resolution / 2 if view.window == 1 else 0.0)
        certainty = distance / (needed * np.sqrt(view.variance) + 1e-100)
    if not gauge.normal:  # Noise on top of a habitual jump sets small records too.
        jitter = (0.3 if view.source > ERROR else 2 * gauge.usual_step) / np.sqrt(view.window)
        if view.window == 1 and gauge.daily:  # A cycle gives the noise a chance at every turn.
            jitter *= max(view.trust, 1.0)
        certainty = min(certainty, max(seen - view.high, view.low - seen) / (jitter + 1e-100))
    return float(certainty)


@subkernel
def _weigh_views(
    gauge: Record,
    views: Records,
    inputs: tuple[float, ...],
    value: float,
    slack: float,
    fade: float,
) -> tuple[float, float]:
    novel = sure = 0.0
    for i in range(1 if gauge.coding == CATEGORIES else len(views)):
        view = views[i]
        source = view.source % len(inputs)
        if np.isnan(inputs[source]):
            continue
        observe(view, inputs[source], fade)
        if (source == OFF_DAY and not gauge.daily) or (source == SURPRISE and not gauge.steady):
            continue
        seen, needed = view.value, JUMPY_DEVIATIONS if gauge.jumpy else SMOOTH_DEVIATIONS
        if view.window == 1 and source == ERROR:
            seen = abs(value - gauge.expected)
        elif view.window == 1:
            seen, needed = seen + value - inputs[LEVEL], needed - 1.5
        if source == ACTIVITY and view.high == view.low:  # A first change is for others to judge.
            continue
        strength = novelty(view, seen, slack if source <= ERROR else 0.01, needed)
        novel = max(novel, strength)
        if strength > max(sure, 0.3):
            strength = min(strength, _certainty(gauge, view, seen))
            if strength > sure:
                sure, gauge.strongest, gauge.seen = strength, i, seen
                gauge.usual = inputs[LEVEL] - inputs[source]
    return novel, sure


@subkernel
def _gap_strength(gaps: float) -> float:
    return min(gaps, 1 + (min(gaps, 15.0) - 1) * MARGIN)


@subkernel
def _gaps_needed(gauge: Record, n: int) -> float:
    """How far from the known levels a reading must be for an alarm."""
    if gauge.independent and gauge.normal:
        return 2.5
    if gauge.independent:
        # Once rare levels are being forgotten, a heavy tail finds new ones at a steady rate.
        return 3.0 if n < LATELY else 0.5 / GAP
    return 1.0 if gauge.jumpy else 1.3 + SETTLED / n


@subkernel
def measure(
    gauge: Record,
    forecast: Record,
    levels: Records,
    views: Records,
    cycles: Records,
    value: float,
    time: float,
    surprise: float,
    fade: float,
) -> tuple[float, float]:
    """Learn a reading. Return how novel it is, and how much of that is sure enough for an alarm."""
    n, readings = forecast.n + 1, views[READING]
    if n % 16 == 0:
        _judge_noise(gauge, views, n)
    kept = _remembered(gauge, readings, value)
    step = abs(value - forecast.last) if n > 1 else 0.0
    activity = _squash(step - gauge.usual_step, gauge.step_spread)
    _learn_noise(gauge, step, _squash(value - forecast.median, forecast.spread), n)
    day, week = _follow_cycles(gauge, cycles, time, kept, forecast.median)
    gauge.expected = learn_forecast(forecast, value, day if np.isnan(week) else week)

    # A fine sensor's next step up or down is no news.
    slack = max(
        min(1.01 * gauge.resolution, 0.02 * abs(readings.centre)), 1e-6 * abs(readings.centre)
    )
    inputs = (kept, kept - day, kept - week, abs(kept - gauge.expected), activity, surprise)
    novel, sure = _weigh_views(gauge, views, inputs, value, slack, fade)
    if gauge.coding == CATEGORIES:
        return novel, sure
    level_gaps = visit(levels[0], value, kept, slack)
    step_gaps = visit(levels[1], step, min(step, 2 * (readings.high - readings.low)), slack) / 2
    gaps = max(level_gaps, step_gaps)
    strength = _gap_strength(gaps / _gaps_needed(gauge, n) / (1 + HABIT * gauge.strays))
    strayed = n > SETTLED and strength >= 1
    gauge.strays = gauge.strays * (1 - HABIT_FADE * fade) + strayed + 1e-200  # never denormal
    if n > SETTLED and strength > sure:
        sure, gauge.strongest = strength, NEW_LEVEL if level_gaps == gaps else NEW_STEP
    return max(novel, _gap_strength(gaps)), sure
