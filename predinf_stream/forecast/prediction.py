"""What a stream expects next."""

from bisect import bisect_right
from collections.abc import Iterator
from statistics import NormalDist
from typing import Any, NamedTuple

from predinf_stream.symbolise.readings import as_symbol

TAIL = 0.05  # The share of readings allowed beyond each end of an interval.
_NORMAL = NormalDist()
_END = _NORMAL.inv_cdf(1 - TAIL)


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

    def quantile(self, share: float) -> float:
        return self.low if share < 0.5 else self.high if share > 0.5 else self.expected

    def chances(self, edges: list[float]) -> Iterator[tuple[int, float]]:
        """The bins that these edges make, by place, with their chances."""
        expected, low, high = self
        first = bisect_right(edges, expected - 2.5 * (expected - low))
        last, given = bisect_right(edges, expected + 2.5 * (high - expected)), 0.0
        for place in range(first, last):
            offset = edges[place] - expected
            reach = (high - expected if offset > 0 else expected - low) or 1.0
            below = _NORMAL.cdf(_END * offset / reach)
            yield place, below - given
            given = below
        yield last, 1 - given
