"""How unusual a number is, seen through several views of it.

Each view is a moving average with an envelope. The strongest record among them counts, and the
kind of noise that the stream has shown decides how clear that record must be.
"""

import numpy as np

from predinf_stream.kernel import subkernel
from predinf_stream.record import Record, Records, layout
from predinf_stream.score.cycle import learn_cycle
from predinf_stream.score.envelope import MARGIN, VIEW, doubling, novelty, observe
from predinf_stream.score.forecast import learn_forecast, track_median
from predinf_stream.score.levels import GAP, visit
from predinf_stream.symbolise.quantiser import CATEGORIES
from predinf_stream.symbolise.rhythm import DAY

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
BETWEEN = -1  # No view, but a reading between the known levels.

# Standard deviations from the mean that a record must reach. Normal noise sets records for
# ever, but its tail is known. Of other noise we know only the records.
NORMAL_DEVIATIONS, SURE_DEVIATIONS, OTHER_DEVIATIONS = 5.5, 5.7, 4.0
NORMAL_KURTOSIS, LIGHT_KURTOSIS = 3.7, 5.0
REAL_CYCLE = 0.8  # A cycle counts if it leaves less than this share of the error without it.
STEP_GAPS = 2.0
SETTLED = 500  # readings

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
    patterned="i8",  # Steady and free of jumps, so that its symbols should keep one pattern.
    side="f8",  # The last reading's side of the median, and sums for its autocorrelation.
    side_sum="f8",
    side_squares="f8",
    side_products="f8",
    outside="i8",  # Readings in a row beyond the envelope.
    strongest="i8",  # These four describe the strongest view of the last reading.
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
def _remembered(gauge: Record, view: Record, value: float, normal: bool) -> float:
    """The value, limited so that one wild reading cannot blind the envelopes for months."""
    if view.low <= value <= view.high or not view.trust or view.high == view.low:
        gauge.outside = 0
        return value
    reach = (view.high - view.low) * (0.05 if normal else 2.0) * (1 << min(gauge.outside, 60))
    gauge.outside += 1
    return float(min(max(value, view.low - reach), view.high + reach))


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
def _independent(gauge: Record, n: int) -> bool:
    """Whether successive readings look unrelated."""
    bias = gauge.side_sum**2 / n
    return bool(
        gauge.side_products - bias < (0.01 + 2.5 / np.sqrt(n)) * (gauge.side_squares - bias)
    )


@subkernel
def steady(views: Records) -> bool:
    """Whether the level is known not to wander, which would keep changing its symbols' pattern."""
    return bool(
        views[READING].n > SETTLED and views[SLOWEST].variance < 0.1 * views[READING].variance
    )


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
def _certainty(gauge: Record, view: Record, seen: float, kurtosis: float, noise: bool) -> float:
    """1 or more if chance is no good explanation of this record."""
    if view.source == SURPRISE:
        return min(doubling(view, seen), (seen - view.high) / 0.5)
    if noise and (kurtosis > NORMAL_KURTOSIS or view.n < SETTLED):
        return doubling(view, seen)
    # The spread is itself uncertain until many unrelated stretches have been seen.
    stretch = view.window if noise or view.source in (ERROR, ACTIVITY) else max(view.window, 64)
    needed = (SURE_DEVIATIONS if kurtosis < LIGHT_KURTOSIS else 3.2) * (1 + 2 * stretch / view.n)
    if view.source == ERROR:  # Sizes are skewed, so that the same rarity lies further out.
        needed *= 1.4
    rounding = gauge.resolution / 2 if view.window == 1 else 0.0
    far = (abs(seen - view.mean) - rounding) / (needed * np.sqrt(view.variance) + 1e-100)
    if kurtosis < NORMAL_KURTOSIS:
        return float(far)
    # Noise on top of a habitual jump sets small records too.
    jitter = (0.3 if view.source > ERROR else 2.5 * gauge.usual_step) / np.sqrt(view.window)
    return float(min(far, max(seen - view.high, view.low - seen) / (jitter + 1e-100)))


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
    kurtosis = forecast.n * gauge.fourths / (gauge.squares**2 + 1e-200)
    light = kurtosis < LIGHT_KURTOSIS
    gauge.patterned = light and steady(views)
    kept = _remembered(gauge, views[READING], value, kurtosis < NORMAL_KURTOSIS)
    step = abs(value - forecast.last) if forecast.n else 0.0
    activity = _squash(step - gauge.usual_step, gauge.step_spread)
    _learn_noise(gauge, step, _squash(value - forecast.median, forecast.spread), forecast.n + 1)
    day, week = _follow_cycles(gauge, cycles, time, kept, forecast.median)
    gauge.expected = learn_forecast(forecast, value, day if np.isnan(week) else week)

    error = abs(kept - gauge.expected)
    inputs = (kept, kept - day, kept - week, error, activity, surprise)
    size = abs(views[READING].mean)
    slack = max(min(1.01 * gauge.resolution, 0.02 * size), 1e-6 * size)
    deviations = NORMAL_DEVIATIONS if kurtosis < LIGHT_KURTOSIS else OTHER_DEVIATIONS
    novel, sure, noise = 0.0, 0.0, _independent(gauge, forecast.n)
    for i in range(1 if gauge.coding == CATEGORIES else len(views)):
        view = views[i]
        source = view.source % len(inputs)
        if np.isnan(inputs[source]):
            continue
        observe(view, inputs[source], fade)
        if (source == OFF_DAY and not gauge.daily) or (source == SURPRISE and not steady(views)):
            continue
        seen = view.value
        if view.window == 1:
            seen = abs(value - gauge.expected) if source == ERROR else seen + value - kept
        needed = deviations - 1.5 * (view.window == 1 and source != ERROR)
        strength = novelty(view, seen, slack if source <= ERROR else 0.01, needed)
        novel = max(novel, strength)
        if strength > max(sure, 0.3):
            strength = min(strength, _certainty(gauge, view, seen, kurtosis, noise))
            if strength > sure:
                sure, gauge.strongest, gauge.seen = strength, i, seen
                gauge.usual = kept - inputs[source]

    gaps = visit(levels[0], value, kept, slack)
    step_gaps = visit(
        levels[1], step, min(step, 2 * (views[READING].high - views[READING].low)), slack
    )
    if gauge.coding == CATEGORIES:
        return novel, sure
    novel = max(novel, _gap_strength(gaps), _gap_strength(step_gaps / STEP_GAPS))
    if forecast.n > SETTLED and not (noise and kurtosis > NORMAL_KURTOSIS):
        strength = _gap_strength(
            gaps / (2.5 if noise else 1.3 + 600 / forecast.n if light else 1.0)
        )
        if strength > sure:
            sure, gauge.strongest = strength, BETWEEN
    return novel, sure


@subkernel
def _gap_strength(gaps: float) -> float:
    return min(gaps, 1 + (min(gaps, 1 / GAP) - 1) * MARGIN)
