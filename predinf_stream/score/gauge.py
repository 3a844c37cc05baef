"""How unusual a number is, seen through several views of it.

Each view is a moving average with an envelope. The strongest record among them counts, and the
kind of noise that the stream has shown decides how clear that record must be.
"""

import numpy as np

from predinf_stream.kernel import subkernel
from predinf_stream.record import Record, Records, layout
from predinf_stream.score.cycle import learn_cycle
from predinf_stream.score.envelope import VIEW, doubling, novelty, observe
from predinf_stream.score.forecast import learn_forecast, track_median
from predinf_stream.symbolise.rhythm import DAY

LEVEL, OFF_DAY, OFF_WEEK, ERROR, ACTIVITY, SURPRISE = range(6)
VIEWS = (
    (LEVEL, 1),
    (LEVEL, 4),
    (LEVEL, 16),
    (LEVEL, 64),
    (OFF_DAY, 4),
    (OFF_DAY, 16),
    (OFF_WEEK, 16),
    (ERROR, 1),
    (ACTIVITY, 16),
    (ACTIVITY, 64),
    (SURPRISE, 16),
)
READING, SLOWEST = 0, 3  # Places in VIEWS.

# Standard deviations from the mean that a record must reach. Normal noise sets records for
# ever, but its tail is known. Of other noise we know only the records.
NORMAL_DEVIATIONS, OTHER_DEVIATIONS = 5.5, 3.0
NORMAL_KURTOSIS = 5.0

GAUGE = layout(
    coding="i8",  # How the quantiser now makes symbols.
    ticks="i8",  # Readings and gaps: the clock of a stream that has no times.
    period="i8",  # Ticks that stand in for a day, or 0 to follow the times.
    resolution="f8",  # The smallest change seen.
    usual_step="f8",
    step_spread="f8",
    squares="f8",  # Sums over the changes, for their kurtosis.
    fourths="f8",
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
    return bool(cycles[1].compared > 100 and cycles[1].misfit < 0.8 * cycles[0].misfit)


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
    reach = (view.high - view.low) * (0.05 if normal else 1.0) * (1 << min(gauge.outside, 60))
    gauge.outside += 1
    return float(min(max(value, view.low - reach), view.high + reach))


@subkernel
def _learn_noise(gauge: Record, step: float, side: float, n: int) -> None:
    if step > 0:
        gauge.resolution = min(gauge.resolution or step, step)
    gauge.usual_step, gauge.step_spread = track_median(gauge.usual_step, gauge.step_spread, step, n)
    # One wild reading must not make normal noise pass for another kind.
    square = min(step**2, 30 * gauge.squares / n) if n > 100 and gauge.squares else step**2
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
    return bool(gauge.side_products - bias < (0.03 + 3 / np.sqrt(n)) * (gauge.side_squares - bias))


@subkernel
def drifts(views: Records) -> bool:
    """Whether the level wanders or cycles, which changes the pattern of its bins all the time."""
    return bool(views[SLOWEST].variance > 0.1 * views[READING].variance)


@subkernel
def measure(
    gauge: Record,
    forecast: Record,
    views: Records,
    cycles: Records,
    value: float,
    time: float,
    surprise: float,
    fade: float,
    watched: int,
) -> tuple[float, float]:
    """Learn a reading. Return its novelty in the first `watched` views, and how sure that is."""
    normal = forecast.n * gauge.fourths < NORMAL_KURTOSIS * gauge.squares**2
    kept = _remembered(gauge, views[READING], value, normal)
    step = abs(value - forecast.last) if forecast.n else 0.0
    activity = _squash(step - gauge.usual_step, gauge.step_spread)
    _learn_noise(gauge, step, _squash(value - forecast.median, forecast.spread), forecast.n + 1)

    gauge.ticks += 1
    clock, day, week = cycle_clock(gauge, time, 0), np.nan, np.nan
    if not np.isnan(clock):
        day, week = learn_cycle(cycles[0], clock, kept), learn_cycle(cycles[1], clock, kept)
    if not weekly(cycles):
        week = np.nan
    gauge.expected = learn_forecast(forecast, value, day if np.isnan(week) else week)

    inputs = (kept, kept - day, kept - week, kept - gauge.expected, activity, surprise)
    size = abs(views[READING].mean)
    slack = max(min(1.01 * gauge.resolution, 0.02 * size), 1e-6 * size)
    deviations = NORMAL_DEVIATIONS if normal else OTHER_DEVIATIONS
    strongest = 0.0
    for i in range(len(views)):
        view = views[i]
        source = view.source % len(inputs)
        if np.isnan(inputs[source]):
            continue
        observe(view, inputs[source], fade)
        if i >= watched:
            continue
        if source == OFF_DAY and abs(clock - cycles[0].first_clock) < 2 * DAY:
            continue
        seen = view.value
        if view.window == 1 and source <= ERROR:
            seen += value - kept
        strength = novelty(view, seen, slack if source <= ERROR else 0.01, deviations)
        if strength > strongest:
            strongest, gauge.strongest, gauge.seen = strength, i, seen
    if strongest < 0.5:
        return strongest, strongest
    view = views[gauge.strongest % len(views)]
    usual = day if view.source == OFF_DAY else week
    gauge.usual = 0.0 if np.isnan(usual) else usual
    if normal or not _independent(gauge, forecast.n):
        return strongest, strongest
    return strongest, min(strongest, doubling(view, gauge.seen))
