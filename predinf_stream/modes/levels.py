"""Which levels a stream dwells at, judged from its recent runs. Noise and smooth series have none.

Runs are grouped by value. A group is a level if it recurs, lasts, and is entered by a jump.
"""

import math
from collections import Counter, defaultdict
from itertools import chain, pairwise
from statistics import median
from typing import NamedTuple

import msgspec
import numpy as np

from predinf_stream.kernel import Floats, Ints
from predinf_stream.modes.clusters import cluster
from predinf_stream.modes.runs import (
    COUNT,
    COUNTER,
    HIGHEST,
    LAST_PAUSE,
    LONGEST_PAUSE,
    LOWEST,
    MEAN,
    NUMBER,
    SQUARES,
    START,
    STEPS,
)
from predinf_stream.phrases import DAY, MINUTE

MAX_LEVELS = 12
MIN_VISITS = 3
MIN_READINGS = 2.5  # a visit, at the median
MIN_BITS = 16.0  # of evidence that the readings dwell. Less keeps modes that are in force.
MIN_COVERAGE = 0.8  # The share of the time, and of the variance, that levels must account for.
LONGEST_ABSENCE = 8 * DAY  # What usually comes less often than weekly is no habit.
SHORTEST_DWELL = 2.0  # seconds. In a faster stream, timing shows the network and not the sensor.
JITTER = 0.05  # Pauses this close, for their size, keep to one beat.
GLIDE = 0.03  # A switch is slow if it spends this share of a stay in the middle third of its way.
STEADY = 0.35  # Lengths that vary less, for their size, are not those of chance.
PRECISION = 0.01  # Values this close, for their size, are taken to be equal.


class Level(msgspec.Struct):
    value: float  # For symbols, the code.
    spread: float
    memory: float  # The correlation of successive readings.
    duration: float  # The median stay.
    readings: float  # in a stay, on average
    pause: float  # The longest pause that a stay usually holds.
    resting: bool = False  # It held the most time when the levels were first found.
    name: str = ""

    @property
    def reports_on_change(self) -> bool:
        """Whether a stay may pass with hardly a reading, so that silence is no gap."""
        return self.pause >= self.duration / 2


class Visit(NamedTuple):
    """Successive runs of one group."""

    group: int
    start: float
    duration: float
    readings: float
    pause: float
    last_pause: float


class LevelSurvey:
    """`groups` has each run's group, and `levels` those groups that are levels, from the lowest."""

    def __init__(self, runs: Floats, now: float, kind: int, in_force: bool) -> None:
        self._runs, self._kind, self._in_force = runs, kind, in_force
        self._durations = np.concatenate((runs[1:, START], [now])) - runs[:, START]
        # Time counts, not readings, so that the reporting rate does not matter. But one outage,
        # or one stay that went wrong, must not outweigh all the rest.
        capped = np.minimum(self._durations, 2 * np.sort(self._durations)[-MIN_VISITS:][0])
        self._weights = capped + (1e-3 * capped.mean() or 1.0)
        if kind == NUMBER:
            self._set_groups(cluster(runs[:, MEAN], self._weights, self._variances()))
            while pair := self._same_level():
                self._join(*pair)
        else:
            self._set_groups(np.unique(runs[:, MEAN], return_inverse=True)[1])
        chosen = self._choose()
        self.smooth = kind == NUMBER and bool(chosen) and (self._climbs() or self._glides(chosen))
        if self.smooth:
            self._join(chosen[0], chosen[-1])
        self.levels = {} if self.smooth else {group: self._describe(group) for group in chosen}
        if self.levels and not self._explained():
            self.levels = {}
        if self.levels:
            self.levels[max(self.levels, key=self._time)].resting = True

    def _variances(self) -> Floats:
        means, exact = self._runs[:, MEAN], self._runs[:, SQUARES] == 0
        # A value that never wavers shows a coarse meter, whose next step is no new level.
        size = np.where(exact, abs(means), np.minimum(abs(means), np.ptp(means)))
        return np.maximum(self._runs[:, SQUARES] / self._runs[:, COUNT], (PRECISION * size) ** 2)

    def _set_groups(self, groups: Ints) -> None:
        self.groups, runs = groups, self._runs
        changes = (groups[1:] != groups[:-1]).nonzero()[0]
        firsts = np.concatenate(([0], changes + 1))
        columns = (
            groups[firsts],
            runs[firsts, START],
            np.add.reduceat(self._durations, firsts),
            np.add.reduceat(runs[:, COUNT], firsts),
            np.maximum.reduceat(runs[:, LONGEST_PAUSE], firsts),
            runs[np.concatenate((changes, [-1])), LAST_PAUSE],
        )
        self._visits = list(map(Visit._make, zip(*(c.tolist() for c in columns), strict=True)))
        self._ended: dict[int, list[Visit]] = {}
        for visit in self._visits[:-1]:
            self._ended.setdefault(visit.group, []).append(visit)

    def _join(self, one: int, other: int) -> None:
        low, high = sorted((one, other))
        self._set_groups(np.where((self.groups > low) & (self.groups <= high), low, self.groups))

    def centre(self, group: int) -> float:
        """The median over time."""
        members = self.groups == group
        means = self._runs[members, MEAN]
        order = np.argsort(means)
        below = np.cumsum(self._weights[members][order])
        return float(means[order[np.searchsorted(below, below[-1] / 2)]])

    def has_judged(self, low: float, high: float) -> bool:
        """Whether values in this range came often enough to have been a level of their own."""
        means = self._runs[:, MEAN]
        groups = set(self.groups[(low <= means) & (means <= high)].tolist())
        return any(g in self.levels or len(self._ended.get(g, ())) >= MIN_VISITS for g in groups)

    def _duration(self, group: int) -> float:
        return median(visit.duration for visit in self._ended[group])

    def _readings(self, group: int) -> float:
        return median(visit.readings for visit in self._ended[group])

    def _same_level(self) -> tuple[int, int] | None:
        """Two neighbouring groups of which one is noise on the other, or a slight variation."""
        groups = [group for group in sorted(self._ended) if len(self._ended[group]) > 1]
        order = [visit.group for visit in self._visits]
        contexts: dict[int, Counter[tuple[int, int]]] = defaultdict(Counter)
        for before, group, after in zip(order, order[1:], order[2:], strict=False):
            contexts[group][before, after] += 1
        for pair in pairwise(groups):
            guest, host = sorted(pair, key=self._duration)
            visits = [self._ended[guest], self._ended[host]]
            interrupts = contexts[guest][host, host] >= max(2, len(visits[0]) / 2)
            if (
                interrupts
                and len(visits[0]) >= 2 * MIN_VISITS
                and _brief(visits)
                and _on_beat(visits)
            ):
                return pair
            usual = [[context for context, _ in contexts[group].most_common(1)] for group in pair]
            if (interrupts or usual[0] == usual[1]) and self._slight(pair, self._duration(host)):
                return pair
        return None

    def _slight(self, pair: tuple[int, int], duration: float) -> bool:
        """Whether two groups are close, beside any other that has been held for long."""
        times = np.bincount(self.groups, self._durations)
        held = [
            group for group in np.flatnonzero(times > 3 * duration).tolist() if group not in pair
        ]
        low, high = map(self.centre, pair)
        nearest = [group for group in held if group < pair[0]][-1:] + [
            group for group in held if group > pair[1]
        ][:1]
        distances = [
            min(abs(centre - low), abs(centre - high)) for centre in map(self.centre, nearest)
        ]
        return high - low < min(distances, default=0.0) / 3

    def _time(self, group: int) -> float:
        return float(self._weights[self.groups == group].sum())

    def _choose(self) -> list[int]:
        chosen = [group for group in sorted(self._ended) if self._recurs(group)]
        if len(chosen) > 2 and self._kind == NUMBER:
            chosen = self._without_transients(chosen)
        if not 2 <= len(chosen) <= MAX_LEVELS:
            return []
        visits = [self._ended[group] for group in chosen]
        elsewhere = sum(visit.readings for visit in self._visits if visit.group not in chosen)
        dwells = self._kind == COUNTER or _dwells(
            visits, elsewhere, MIN_BITS / (4 if self._in_force else 1)
        )
        lasts = max(map(self._duration, chosen)) >= SHORTEST_DWELL
        return chosen if dwells and lasts and self._coverage(chosen) >= MIN_COVERAGE else []

    def _coverage(self, chosen: list[int]) -> float:
        """The share of the time that is spent at or near these levels."""
        centres = np.array([self.centre(group) for group in chosen])
        distances = abs(self._runs[:, MEAN, None] - centres).min(axis=1)
        reach = np.diff(centres).min() / 3 if self._kind == NUMBER else 0.0
        times = np.bincount(self.groups, self._weights)
        near = (distances <= reach) & (times[self.groups] < times[chosen].min())
        elsewhere = self._weights[~(near | np.isin(self.groups, chosen))].sum()
        # A long rest must not hide that most of a programme's steps are still to be found.
        total = times.sum() - (0 if self._in_force else times[chosen].max())
        return float(1 - elsewhere / total)

    def _recurs(self, group: int) -> bool:
        starts = [visit.start for visit in self._visits if visit.group == group]
        return len(starts) >= MIN_VISITS and (
            median(after - before for before, after in pairwise(starts)) <= LONGEST_ABSENCE
        )

    def _without_transients(self, groups: list[int]) -> list[int]:
        """Leave out start-up spikes, and readings taken halfway through a switch."""
        solid = sorted(groups, key=self._time)[-2:]
        sampled = min(map(self._readings, solid)) >= MIN_READINGS
        solid += [
            group
            for group in groups
            if self._duration(group) > MINUTE and (self._readings(group) > 2 or not sampled)
        ]
        shortest = min(map(self._duration, solid))
        rarest = min(len(self._ended[group]) for group in solid)
        return [
            group
            for group in groups
            if group in solid
            or (self._duration(group) >= shortest / 5 and len(self._ended[group]) >= rarest / 2)
        ]

    def _explained(self) -> bool:
        shares = np.array([self._time(group) for group in self.levels])
        values, spreads = np.array([(x.value, x.spread) for x in self.levels.values()]).T
        between = shares @ (values - shares @ values / shares.sum()) ** 2
        return bool(between >= MIN_COVERAGE * (between + shares @ spreads**2))

    def _climbs(self) -> bool:
        """Whether the readings only move up and down the steps of a coarse meter."""
        means = self._runs[:, MEAN]
        step = np.median(moves := abs(np.diff(means)))
        even = abs(moves - step) < PRECISION * step
        rungs = np.append(means[:-1][even], means[1:][even])
        if even.mean() < MIN_COVERAGE:
            return False
        # Off, half and full power are levels.
        return bool(np.ptp(rungs) > (2.5 if rungs.min() == 0 else 1.5) * step)

    def _glides(self, chosen: list[int]) -> bool:
        """Whether the readings usually take their time from one level to the next."""
        centres = {group: self.centre(group) for group in chosen}
        usual = {group: self._duration(group) for group in chosen}
        runs, groups = self._runs.tolist(), self.groups.tolist()
        reach = min(high - low for low, high in pairwise(centres.values())) / 3
        near = [
            i
            for i, g in enumerate(groups)
            if abs(runs[i][MEAN] - centres.get(g, math.inf)) <= reach
        ]
        glides = []
        for left, reached in pairwise(near):
            lower, upper = sorted((left, reached), key=groups.__getitem__)
            if groups[lower] != groups[upper]:
                low, high = centres[groups[lower]], centres[groups[upper]]
                low, high = low + (high - low) / 3, high - (high - low) / 3
                midway = [i for i in range(left + 1, reached) if low < runs[i][MEAN] < high]
                spent = sum(runs[i + 1][START] - runs[i][START] for i in midway)
                slow = spent > GLIDE * min(usual[groups[lower]], usual[groups[upper]])
                hidden = runs[lower][HIGHEST] > low or runs[upper][LOWEST] < high
                glides.append(hidden or (slow and sum(runs[i][COUNT] for i in midway) > 1))
        return sum(glides) >= len(glides) / 2

    def _describe(self, group: int) -> Level:
        centre, members = self.centre(group), self.groups == group
        runs, weights = self._runs[members], self._weights[members]
        variances = (runs[:, MEAN] - centre) ** 2 + runs[:, SQUARES] / runs[:, COUNT]
        order = np.argsort(variances)
        core = order[: np.searchsorted(np.cumsum(weights[order]), 0.95 * weights.sum()) + 1]
        variance = float(np.average(variances[core], weights=weights[core]))
        changes = runs[core, COUNT].sum() - len(core)
        step = float(runs[core, STEPS].sum() / changes) if changes else math.inf
        visits = self._ended[group]
        return Level(
            value=centre,
            spread=math.sqrt(variance),
            memory=max(1 - step / (2 * variance), 0.0) if variance else 0.0,
            duration=self._duration(group),
            readings=sum(visit.readings for visit in visits) / len(visits),
            pause=sorted(visit.pause for visit in visits)[(3 * len(visits) - 1) // 4],
        )


def _brief(levels: list[list[Visit]]) -> bool:
    """Whether the levels, but for the one with the most readings, have few in a visit."""
    others = sorted(levels, key=lambda visits: median(x.readings for x in visits))[:-1]
    return median(visit.readings for visits in others for visit in visits) < MIN_READINGS


def _on_beat(levels: list[list[Visit]]) -> bool:
    """Whether switches come when a reading is due anyway, or when a sensor is next polled."""
    pauses = [[math.log(visit.last_pause + 1e-3) for visit in visits] for visits in levels]
    overall, usual = sorted(chain(*pauses)), list(map(median, pauses))
    short, middle = overall[len(overall) // 10], overall[len(overall) // 2]
    if median(abs(log - middle) for log in overall) < JITTER and max(usual) - min(usual) < JITTER:
        return True
    polled = min(sum(abs(log - short) < JITTER for log in logs) / len(logs) for logs in pauses)
    return bool(polled >= 0.1 and np.std(overall) > STEADY)


def _dwells(levels: list[list[Visit]], elsewhere: float, bits: float) -> bool:
    """Whether readings repeat more than chance has them, or else their times tell of the level.

    `elsewhere` counts the readings at none of these levels.
    """
    counts = [sum(visit.readings for visit in visits) for visits in levels]
    memory, needed = 0.0, bits + 2 * len(levels)
    for count, ends in zip(counts, map(len, levels), strict=True):
        share = count / (sum(counts) + elsewhere)
        for seen, chance in ((count - ends, share), (ends, 1 - share)):
            memory += seen * math.log2(seen / count / chance) if seen else 0.0
    if not _brief(levels):
        return memory >= needed
    if _on_beat(levels):
        return False
    # It reports on change, if it seldom repeats itself, or pauses or lengths depend on the level.
    within, overall = _variances([[visit.last_pause for visit in visits] for visits in levels])
    freedom = sum(map(len, levels)) - len(levels)
    steady = _variances([[visit.duration for visit in visits] for visits in levels])[0] < STEADY**2
    return (
        memory >= needed
        or freedom / 2 * math.log2(overall / within) >= needed
        or (steady and freedom >= MIN_BITS)
    )


def _variances(levels: list[list[float]]) -> tuple[float, float]:
    """Of the logarithms of these seconds: within each level, and overall."""
    logs = [np.log(np.add(seconds, 1e-3)) for seconds in levels]
    overall = np.concatenate(logs)
    within = sum(len(each) * each.var() for each in logs) / len(overall)
    return float(within) + JITTER**2, float(overall.var()) + JITTER**2
