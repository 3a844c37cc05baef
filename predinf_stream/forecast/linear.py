"""A small linear forecast of a number's next change, by least squares that outliers barely move."""

from predinf_stream.kernel import Record, subkernel
from predinf_stream.state.records import layout

LAGS = 8
GIVEN = LAGS  # The last term is the caller's input.
TERMS = LAGS + 1
MEMORY = 2000  # readings
_SOLVED_EACH_READING = 200  # After so many readings, a fraction of the work keeps up.

LINEAR = layout(
    n="i8",
    last="f8",
    terms=f"{TERMS}f8",  # The latest changes, newest first.
    weights=f"{TERMS}f8",
    products=f"({TERMS},{TERMS})f8",
    targets=f"{TERMS}f8",
    usual_error="f8",
    usual_change="f8",
    inputs="i8",  # Readings since the first that had one.
    usual_given="f8",
)


@subkernel
def linear_forecast(linear: Record, given: float) -> float:
    # An input that has only just begun has a wild weight, so it counts as far as it is familiar.
    term, seen = given - linear.usual_given, linear.products[GIVEN, GIVEN]
    change = linear.weights[GIVEN] * term * seen / (seen + 8 * term * term + 1e-200)
    for lag in range(LAGS):
        change += linear.weights[lag] * linear.terms[lag]
    return float(linear.last + change)


@subkernel
def robust_mean(mean: float, size: float, floor: float, count: float) -> float:
    """One step of a mean of sizes, which one wild size cannot move far."""
    moved = mean + (min(size, 20 * (mean + floor) if count > 16 else size) - mean) / count
    return moved if moved > 1e-100 else 0.0  # Decaying further would reach slow denormals.


@subkernel
def fit_linear(linear: Record, value: float, given: float, resolution: float) -> None:
    """Learn from a reading, before `shift_linear` makes it the last."""
    if not linear.n:
        return
    change, error = value - linear.last, abs(value - linear_forecast(linear, given))
    count = min(linear.n, MEMORY / 2)
    linear.usual_error = robust_mean(linear.usual_error, error, resolution, count)
    linear.usual_change = robust_mean(linear.usual_change, abs(change), resolution, count)
    terms, largest = linear.terms, 0.0
    for lag in range(LAGS):
        largest = max(largest, abs(terms[lag]))
    linear.inputs += linear.inputs > 0 or given != 0
    linear.usual_given += (given - linear.usual_given) / min(max(linear.inputs, 1), MEMORY)
    terms[GIVEN] = given - linear.usual_given
    wildness = error / (4 * linear.usual_error + 1e-90)
    leverage = largest / (40 * linear.usual_change + 1e-90)
    weight = 1 / (1 + wildness**2 + leverage**2)
    for k in range(TERMS):
        term = weight * terms[k]
        linear.targets[k] = linear.targets[k] * (1 - 1 / MEMORY) + term * change + 1e-200
        for m in range(TERMS):
            kept = linear.products[k, m] * (1 - 1 / MEMORY)
            linear.products[k, m] = kept + term * terms[m] + 1e-200
    if linear.n > 3 * TERMS and (linear.n < _SOLVED_EACH_READING or linear.n % 4 == 0):
        _sweep(linear)


@subkernel
def _sweep(linear: Record) -> None:
    """One Gauss-Seidel pass over the normal equations."""
    for k in range(TERMS):
        rest = linear.targets[k]
        linear.weights[k] = 0.0
        for m in range(TERMS):
            rest -= linear.products[k, m] * linear.weights[m]
        if linear.products[k, k] > 1e-150:
            linear.weights[k] = min(max(rest / (1.0001 * linear.products[k, k]), -1e30), 1e30)


@subkernel
def shift_linear(linear: Record, value: float, follows: bool) -> None:
    """Across a gap, the change from the last reading is not one of the sensor's steps."""
    for lag in range(LAGS - 1, 0, -1):
        linear.terms[lag] = linear.terms[lag - 1]
    linear.terms[0] = value - linear.last if linear.n and follows else 0.0
    linear.last = value
    linear.n += 1
