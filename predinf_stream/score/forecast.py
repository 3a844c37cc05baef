"""The next value of a number and its 90% interval.

Several simple forecasts run side by side. Repeating the last value leads unless another has
been clearly better, both lately and for long.
"""

import numpy as np

from predinf_stream.kernel import Record, subkernel
from predinf_stream.state.records import layout

LAST, SMOOTH, MEDIAN, REGRESSION, CYCLE_LAST, CYCLE_SMOOTH = range(6)
METHODS = 6
LAGS = 8
TAIL = 0.05  # The share of readings allowed beyond each end of the interval.
HANDICAP = 1.05  # on every method but LAST
WORST_LOSS = 10.0  # times the last value's usual one
LOSS_MEMORY, LONG_MEMORY = 500, 10_000

FORECAST = layout(
    n="i8",
    last="f8",
    smooth="f8",
    median="f8",
    spread="f8",  # The median distance from the median.
    steps=f"{LAGS}f8",  # The latest changes, newest first, and the regression's weights on them.
    weights=f"{LAGS}f8",
    next_step="f8",
    step_power="f8",
    off_cycle="f8",
    smooth_off_cycle="f8",
    losses=f"{METHODS}f8",
    long_losses=f"{METHODS}f8",
    leader="i8",
    error="f8",  # The recent mean absolute error: the unit of the interval's two reaches.
    log_below="f8",
    log_above="f8",
)


@subkernel
def _guess(state: Record, method: int, usual: float) -> float:
    if method == SMOOTH:
        return float(state.smooth)
    if method == MEDIAN:
        return float(state.median)
    if method == REGRESSION:
        return float(state.last + state.next_step)
    if method == LAST or np.isnan(usual):
        return float(state.last)
    return float(usual + (state.off_cycle if method == CYCLE_LAST else state.smooth_off_cycle))


@subkernel
def expect(state: Record, usual: float) -> tuple[float, float, float]:
    """The expected value and the interval's ends, given what is `usual` then (or NaN)."""
    expected = _guess(state, state.leader, usual)
    unit = 2 * state.error
    return (
        expected,
        expected - unit * np.exp(state.log_below),
        expected + unit * np.exp(state.log_above),
    )


@subkernel
def _stretch(log_reach: float, missed: bool, either_missed: bool, rate: float) -> float:
    """Widen after a miss and narrow after a hit, which balances when TAIL are missed.

    Where one end cannot be missed, as at a floor of zero, the other takes on most of its share.
    """
    pull = 0.3 * (missed - TAIL) + 0.5 * (either_missed - 2 * TAIL)
    return min(max(log_reach + rate * pull, -4.0), 4.0)


@subkernel
def _learn_regression(state: Record, step: float) -> None:
    """Normalised least mean squares on the latest changes."""
    power = step * step
    for lag in range(LAGS):
        power += state.steps[lag] ** 2
    state.step_power += (power - state.step_power) / min(state.n, 64)
    gain = 0.1 * (step - state.next_step) / (power + state.step_power + 1e-300)
    state.next_step = 0.0
    for lag in range(LAGS):
        state.weights[lag] += gain * state.steps[lag]
        state.steps[lag], step = step, state.steps[lag]
        state.next_step += state.weights[lag] * state.steps[lag]


@subkernel
def track_median(median: float, spread: float, value: float, n: int) -> tuple[float, float]:
    """One step towards the median, and towards the median distance from it."""
    distance, rate = abs(value - median), min(3 / min(n, 2000), 0.3)
    if distance == 0:
        return median, spread
    spread = (spread or distance) * (1 + rate if distance > spread else 1 - rate)
    return median + np.sign(value - median) * min(rate * spread, distance), spread


@subkernel
def learn_forecast(state: Record, value: float, usual: float) -> float:
    """Learn a reading, and return what had been expected."""
    if not state.n:
        state.last = state.smooth = state.median = value
    state.n += 1
    expected, low, high = expect(state, usual)
    rate = 0.05 + 20 / (state.n + 40)
    missed = value < low or value > high
    if state.error > 0:
        state.log_below = _stretch(state.log_below, value < low, missed, rate)
        state.log_above = _stretch(state.log_above, value > high, missed, rate)
    # One spike must not decide the lead, as it would by costing the last value twice.
    worst = WORST_LOSS * state.long_losses[LAST] * LONG_MEMORY / min(state.n, LONG_MEMORY)
    worst = max(worst, 1e-100) if state.n > 20 else np.inf
    state.error += (abs(value - expected) - state.error) / min(state.n, 24) + 1e-200

    least = np.inf
    for method in range(METHODS):
        loss = abs(value - _guess(state, method, usual))
        recent = state.losses[method]
        state.losses[method] += (min(loss, worst) - recent) * (1 / LOSS_MEMORY) + 1e-200
        state.long_losses[method] += (loss - state.long_losses[method]) * (1 / LONG_MEMORY) + 1e-200
        standing = state.losses[method] * (HANDICAP if method != LAST else 1.0)
        proven = state.n > 20 and HANDICAP * state.long_losses[method] < state.long_losses[LAST]
        if standing < least and (method == LAST or proven):
            least, state.leader = standing, method

    _learn_regression(state, value - state.last)
    state.median, state.spread = track_median(state.median, state.spread, value, state.n)
    state.smooth += (value - state.smooth) / 6
    if not np.isnan(usual):
        state.off_cycle = value - usual
        state.smooth_off_cycle += (state.off_cycle - state.smooth_off_cycle) / 8
    state.last = value
    return expected
