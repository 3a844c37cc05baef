"""What the modes foretell: when the present one ends, and the level at any time ahead."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import msgspec
import numpy as np

from predinf_stream.kernel import Floats, Ints
from predinf_stream.modes.endings import Ending, best_ending, by_length
from predinf_stream.modes.model import ModeModel
from predinf_stream.modes.stays import ModeId
from predinf_stream.symbolise.local_time import local_times

PATHS, MAX_SWITCHES = 512, 256
_QUANTILES = (0.05, 0.5, 0.95)
_HAZARDS = -np.log1p(-np.array(_QUANTILES))


class Wait(NamedTuple):
    expected: float  # The median, in seconds.
    interval: tuple[float, float]  # 90%


class Now(msgspec.Struct, frozen=True, gc=False):
    mode: ModeId
    age: float
    clock: float


class Forecaster:
    """Follows from the stays so far, and is worked out only as far as it is asked."""

    def __init__(self, model: ModeModel, zone: str | None) -> None:
        self.model, self._zone = model, zone
        self._endings: dict[ModeId, Ending] = {}

    @cached_property
    def successors(self) -> dict[ModeId, dict[ModeId, float]]:
        """For each mode that is known, in order, the chance of each that may follow it."""
        stays = self.model.stays
        modes = list(zip(stays.levels, stays.variants, strict=True))
        known = {mode for mode, usual in zip(modes[:-1], stays.usual, strict=False) if usual}
        counts = Counter(pairwise(modes))
        successors = {}
        for mode in sorted(known):
            others = [other for other in sorted(known) if other[0] != mode[0]]
            seen = {other: counts[mode, other] for other in others if counts[mode, other]}
            seen = seen or dict.fromkeys(others, 1)
            if total := sum(seen.values()):
                successors[mode] = {other: count / total for other, count in seen.items()}
        return successors

    @cached_property
    def shares(self) -> dict[ModeId, float]:
        """Of the time."""
        stays, lengths = self.model.stays, self.model.stays.lengths()
        times = {m: float(lengths[stays.ended(m, usual_only=False)].sum()) for m in self.successors}
        total = sum(times.values())
        return {mode: time / total for mode, time in times.items()}

    @cached_property
    def mean_pause(self) -> float:
        """Between readings."""
        levels = self.model.levels
        return sum(level.duration for level in levels) / sum(level.readings for level in levels)

    def lengths(self, mode: ModeId) -> Floats:
        return self.model.stays.lengths()[self.model.stays.ended(mode)]

    def length(self, mode: ModeId) -> Wait:
        return _wait(by_length(self.lengths(mode)).remaining(0.0, 0.0, _HAZARDS))

    def ending(self, mode: ModeId) -> Ending:
        if mode not in self._endings:
            stays = self.model.stays
            starts = local_times(self._zone, np.array(stays.starts)[stays.ended(mode)])
            self._endings[mode] = best_ending(starts, self.lengths(mode))
        return self._endings[mode]

    def time_left(self, now: Now) -> Wait:
        return _wait(self.ending(now.mode).remaining(now.age, now.clock, _HAZARDS))

    def time_until(self, now: Now, levels: set[int]) -> Wait | None:
        """Until a stay at one of these levels next begins."""
        if all(level in levels for level, _ in self.successors[now.mode]):
            return self.time_left(now)
        wanted = np.array([level in levels for level, _ in self.successors])
        if not wanted.any():
            return None
        waits = np.full(PATHS, np.inf)
        for times, modes in self._paths(now):
            waits = np.where(wanted[modes], np.minimum(waits, times), waits)
            if np.isfinite(waits).mean() > 0.96:
                return _wait(np.quantile(waits, _QUANTILES, method="nearest"))
        return None

    def next_weights(self, now: Now) -> list[float]:
        """Each level's chance at the next reading."""
        level = self.model.levels[now.mode[0]]
        if level.readings < 1.5:
            return self._after_one_switch(now, 1 - 1 / level.readings)
        pause = min(level.pause, 2 * level.duration / level.readings)
        # Lengths are whole numbers of pauses, give or take, so look between them.
        lasts = self.ending(now.mode).survival(now.age, now.clock, pause / 2, 1.5 * pause)
        return self._after_one_switch(now, lasts)

    def _after_one_switch(self, now: Now, lasts: float) -> list[float]:
        weights = [0.0] * len(self.model.levels)
        weights[now.mode[0]] = lasts
        for (level, _), chance in self.successors[now.mode].items():
            weights[level] += chance * (1 - lasts)
        return weights

    def weights(self, now: Now, after: float) -> list[float]:
        """Each level's chance so many seconds ahead."""
        if after <= self.model.shortest / 4:
            lasts = self.ending(now.mode).survival(now.age, now.clock, 0.0, after)
            return self._after_one_switch(now, lasts)
        levels, count = np.array([level for level, _ in self.successors]), len(self.model.levels)
        reached, times = np.full(PATHS, now.mode[0]), np.zeros(PATHS)
        for times, modes in self._paths(now):
            reached = np.where(times <= after, levels[modes], reached)
            if times.min() > after:
                break
        done = times > after
        usual = np.bincount(levels, list(self.shares.values()), count)
        weights = np.bincount(reached[done], minlength=count) / PATHS + usual * (1 - done.mean())
        return weights.tolist()  # type: ignore[no-any-return]

    def _paths(self, now: Now) -> Iterator[tuple[Floats, Ints]]:
        """Possible futures, a switch at a time: when each comes, and the mode that it begins."""
        known = list(self.successors)
        chances = [[row.get(mode, 0.0) for mode in known] for row in self.successors.values()]
        thresholds = np.cumsum(chances, axis=1)[:, :-1]
        random, evenly = np.random.default_rng(0), (np.arange(PATHS) + 0.5) / PATHS
        modes, times, age = np.full(PATHS, known.index(now.mode)), np.zeros(PATHS), now.age
        for _ in range(MAX_SWITCHES):
            hazards, times = -np.log(random.permutation(evenly)), times.copy()
            for place in np.flatnonzero(np.bincount(modes)).tolist():
                here, ending = modes == place, self.ending(known[place])
                times[here] += ending.remaining(age, now.clock + times[here], hazards[here])
            modes, age = (random.permutation(evenly)[:, None] > thresholds[modes]).sum(axis=1), 0.0
            yield times, modes


def _wait(points: Floats) -> Wait:
    low, expected, high = points.tolist()
    return Wait(expected, (low, high))
