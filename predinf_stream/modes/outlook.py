"""The modes as their user asks about them: by name, by value and in seconds."""

import math
from bisect import bisect_right
from collections.abc import Iterator
from statistics import NormalDist
from typing import NamedTuple

import msgspec

from predinf_stream.modes.forecast import Forecaster, Now, Wait
from predinf_stream.modes.names import mode_name

_NORMAL = NormalDist()
_REACH = 4.0  # spreads


class Mode(NamedTuple):
    name: str
    level: float | str  # In the sensor's unit, or the symbol.
    share: float  # of the time
    duration: float  # The median, in seconds.
    duration_interval: tuple[float, float]  # 90%
    next: dict[str, float]


def describe_modes(forecaster: Forecaster, symbols: bool) -> list[Mode]:
    """From the resting one on, each followed by its likeliest successor where that is new."""
    levels, left, modes = forecaster.model.levels, list(forecaster.successors), []
    following = {(forecaster.model.rest, 0): 1.0}
    while left:
        left.remove(mode := max(left, key=lambda mode: following.get(mode, 0.0)))
        following, level = forecaster.successors[mode], levels[mode[0]]
        modes.append(
            Mode(
                mode_name(level, mode[1]),
                level.name if symbols else level.value,
                forecaster.shares[mode],
                *forecaster.length(mode),
                {mode_name(levels[i], variant): p for (i, variant), p in following.items()},
            )
        )
    return modes


class Mixture(msgspec.Struct, gc=False):
    """A normal distribution for each level, from the lowest. They hardly overlap."""

    parts: list[tuple[float, float, float]]  # weight, mean and spread
    lowest: float  # of the readings, so that no forecast is of negative watts
    highest: float

    def quantile(self, share: float) -> float:
        for weight, mean, spread in self.parts:
            if share < weight:
                deviation = spread * _NORMAL.inv_cdf(min(max(share / weight, 0.001), 0.999))
                return min(max(mean + deviation, min(self.lowest, mean)), max(self.highest, mean))
            share -= weight
        return self.parts[-1][1]

    def chances(self, edges: list[float], names: list[str]) -> Iterator[tuple[str, float]]:
        """Each level's chance of each bin that it reaches. An edge is in the bin above it."""
        for weight, mean, spread in self.parts:
            first = bisect_right(edges, max(mean - _REACH * spread, min(self.lowest, mean)))
            last = bisect_right(edges, min(mean + _REACH * spread, max(self.highest, mean)))
            given = 0.0
            for place in range(first, last):
                below = weight * _NORMAL.cdf((edges[place] - mean) / spread)
                yield names[place], below - given
                given = below
            yield names[last], weight - given


class Outlook(msgspec.Struct, gc=False):
    """The future as seen from one moment, in a known mode."""

    forecaster: Forecaster
    now: Now
    value: float  # The last reading.
    limits: list[float]
    _next_weights: list[float] | None = None

    @property
    def mode(self) -> str:
        return mode_name(self.forecaster.model.levels[self.now.mode[0]], self.now.mode[1])

    def time_left(self) -> Wait:
        return self.forecaster.time_left(self.now)

    def time_until(self, target: float | str) -> Wait | None:
        """Until a level across this number, or of this symbol, next begins."""
        levels, here = self.forecaster.model.levels, self.now.mode[0]
        if isinstance(target, str):
            wanted = {i for i, level in enumerate(levels) if level.name == target}
        else:
            side = levels[here].value - target
            wanted = {i for i, x in enumerate(levels) if (x.value - target) * side <= 0} - {here}
        return self.forecaster.time_until(self.now, wanted)

    def _weights(self, horizon: int, after: float | None) -> list[float]:
        """Each level's chance, so many readings ahead or else seconds."""
        if after is None and horizon == 1:
            self._next_weights = self._next_weights or self.forecaster.next_weights(self.now)
            return self._next_weights
        after = horizon * self.forecaster.mean_pause if after is None else after
        return self.forecaster.weights(self.now, after)

    def stay_chance(self) -> float:
        """That the next reading is at the present level."""
        return self._weights(1, None)[self.now.mode[0]]

    def symbols(self, horizon: int, after: float | None) -> dict[str, float]:
        levels = self.forecaster.model.levels
        return {x.name: p for x, p in zip(levels, self._weights(horizon, after), strict=True)}

    def numbers(self, horizon: int, after: float | None) -> Mixture | None:
        """None if no switch is expected and the level wanders, which a smooth forecast follows."""
        model, weights, parts = self.forecaster.model, self._weights(horizon, after), []
        if model.wanders and weights[self.now.mode[0]] > 0.5:
            return None
        for place, weight in enumerate(weights):
            level, kept = model.levels[place], 0.0
            if level.memory and place == model.locate(self.value):
                steps = horizon if after is None else after / self.forecaster.mean_pause
                kept = level.memory**steps
            if weight:
                mean = level.value + kept * (self.value - level.value)
                parts.append((weight, mean, level.spread * math.sqrt(1 - kept * kept)))
        return Mixture(parts, *self.limits)
