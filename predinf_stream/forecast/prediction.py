"""What a stream expects next."""

import math
from bisect import bisect_right
from statistics import NormalDist
from typing import Any, NamedTuple

from predinf_stream.symbolise.readings import as_symbol

TAIL = 0.05  # The share of readings allowed beyond each end of an interval.
_END = NormalDist().inv_cdf(TAIL) / math.sqrt(2)  # As erfc takes it.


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


class Band(NamedTuple):
    """A median and its 90% interval. As a distribution, it is half a normal on each side."""

    expected: float
    low: float
    high: float

    def around(self, expected: float) -> "Band":
        return Band(expected, min(self.low, expected), max(self.high, expected))

    def beside(self, symbols: Prediction) -> Prediction:
        return Prediction(*symbols[:2], self.expected, (self.low, self.high))

    def chances(self, edges: list[float], names: list[str]) -> list[tuple[str, float]]:
        """The bins that these edges make, by name, with their chances."""
        expected, low, high = self
        first = bisect_right(edges, expected - 2.5 * (expected - low))
        last = bisect_right(edges, expected + 2.5 * (high - expected))
        found, given = [], 0.0
        for place in range(first, last):
            offset = edges[place] - expected
            reach = (high - expected if offset > 0 else expected - low) or 1.0
            below = math.erfc(_END * offset / reach) / 2
            found.append((names[place], below - given))
            given = below
        found.append((names[last], 1 - given))
        return found
