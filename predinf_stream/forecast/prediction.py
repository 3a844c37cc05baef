"""What a stream expects next."""

import math
from typing import Any, NamedTuple

import numpy as np

from predinf_stream.kernel import Floats
from predinf_stream.score.cycle import find_period
from predinf_stream.score.forecast import TAIL
from predinf_stream.symbolise.readings import as_symbol, parsed

Forecast = tuple[float, ...]  # The expected value, and the interval's two ends.


class Probabilities(dict[str, float]):
    """Keyed by symbol. A number finds its own symbol, so `p[1]` is `p["1"]`."""

    def __missing__(self, key: object) -> float:
        if isinstance(key, str) or key not in self:
            raise KeyError(key)
        return self[str(as_symbol(key))]

    def __contains__(self, key: object) -> bool:
        return super().__contains__(as_symbol(key))

    def get(self, key: object, default: Any = None, /) -> Any:
        return self[key] if key in self else default  # type: ignore[index]  # noqa: SIM401


class Prediction(NamedTuple):
    probabilities: Probabilities
    new_symbol: float  # The chance of a symbol not seen before.
    expected: float | None = None  # For numbers, in the sensor's units.
    interval: tuple[float, float] | None = None  # 90%


def forecast_from_chances(values: list[float], probabilities: Probabilities) -> Forecast:
    """The median and the 5% and 95% points, where each value is its own symbol."""
    chances = [(value, probabilities.get(value, 0.0)) for value in sorted(values)]
    total, below = sum(chance for _, chance in chances), 0.0
    points: list[float] = []
    for value, chance in chances:
        below += chance
        points += [
            value for share in (TAIL, 0.5, 1 - TAIL)[len(points) :] if below >= share * total
        ]
    return points[1], points[0], points[2]


def near_certain(probabilities: Probabilities, values: list[float], otherwise: float) -> float:
    """The one of `values` that the learner all but knows to come next, if there is one."""
    name = max(probabilities, key=probabilities.__getitem__)
    value = parsed(name) if probabilities[name] > 0.9 else None
    return value if isinstance(value, float) and value in values else otherwise


def forecast_ahead(values: Floats, horizon: int) -> Forecast:
    """Extrapolate recent values by whichever rule has done best over this horizon.

    The rules: their median; the last value plus the usual change; the same point of a cycle.
    """
    values = values[~np.isnan(values)]
    candidates = [values]
    if lag := min(horizon, len(values) // 2):
        changes = values[lag:] - values[:-lag]
        drift, stretch = np.median(changes), horizon / lag
        candidates.append(values[-1] + drift * stretch + (changes - drift) * math.sqrt(stretch))
    if period := find_period(values):
        candidates.append(values[-1 - -horizon % period] + values[period:] - values[:-period])
    best = min(candidates, key=lambda outcomes: np.abs(outcomes - np.median(outcomes)).mean())
    expected, low, high = np.quantile(best, (0.5, TAIL, 1 - TAIL)).tolist()
    return expected, low, high
