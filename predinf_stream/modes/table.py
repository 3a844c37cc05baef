"""Pasts against futures, counted as stays arrive, and the bottleneck that makes modes of pasts.

A stay's past is its level, and the levels and lengths of the three before it. Its future is its
own length and the next two levels. Lengths count by class, where a level's fall clearly apart.
"""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from itertools import combinations
from typing import Self

import msgspec
import numpy as np

from predinf_stream.kernel import Floats, Ints
from predinf_stream.machine.bottleneck import blahut_arimoto
from predinf_stream.modes.clusters import cluster
from predinf_stream.modes.stays import GAP, MAX_VARIANTS, Stays
from predinf_stream.state.arrays import require, within

PAST, FUTURE = 3, 2  # stays
MIN_STAYS = 3  # in a mode, or in a class of lengths
LENGTH_PRECISION = 0.08
PRIOR = 0.25  # counts for each future
TEMPERATURE = 0.1
_UNUSUAL = 255  # In place of a class of lengths.

# Bytes, to be small. A past is the level, then each earlier level and class, the latest first.
Past = bytes
Future = bytes  # The class of its length, then the next levels.


class SavedTable(msgspec.Struct):
    edges: list[list[float]]
    pasts: list[tuple[list[int], int]]


class StayTable:
    __slots__ = ("_counts", "_edges", "_variants")

    def __init__(self, levels: int) -> None:
        self._edges: list[list[float]] = [[] for _ in range(levels)]  # between classes of lengths
        self._counts: Counter[bytes] = Counter()  # by past and future, joined
        self._variants: dict[Past, int] = {}

    def _length_class(self, stays: Stays, place: int, end: float) -> int:
        if (level := stays.levels[place]) < 0 or not (edges := self._edges[level]):
            return 0
        return bisect_left(edges, end - stays.starts[place]) if stays.usual[place] else _UNUSUAL

    def _past(self, stays: Stays, place: int, level: int, start: float) -> Past:
        past = [level - GAP]
        for earlier in range(place - 1, max(place - PAST, 0) - 1, -1):
            past += stays.levels[earlier] - GAP, self._length_class(stays, earlier, start)
            start = stays.starts[earlier]
        return bytes(past).ljust(1 + 2 * PAST, b"\0")

    def count(self, stays: Stays, place: int, change: int = 1) -> None:
        """Add or take away one stay, if it and its future are known."""
        following = stays.levels[place + 1 : place + 1 + FUTURE]
        if place < 0 or len(following) < FUTURE or min(following) < 0 or not stays.usual[place]:
            return
        length = self._length_class(stays, place, stays.starts[place + 1])
        past = self._past(stays, place, stays.levels[place], stays.starts[place])
        key = past + bytes([length, *following])
        self._counts[key] += change
        if self._counts[key] <= 0:
            del self._counts[key]

    def drop_oldest(self, stays: Stays, many: int) -> None:
        """Remove stays. Those that now come first stay counted, with shorter pasts."""
        for place in range(many + PAST):
            self.count(stays, place, -1)
        stays.remove(slice(many))
        for place in range(PAST):
            self.count(stays, place)

    def recount(self, stays: Stays) -> None:
        self._counts.clear()
        for place in range(len(stays)):
            self.count(stays, place)

    def variant(self, stays: Stays, level: int, start: float) -> int:
        """Which of its level's modes a stay is in, that would follow all of `stays`."""
        if not self._variants:
            return 0
        return self._variant_of(self._past(stays, len(stays), level, start))

    def _variant_of(self, past: Past) -> int:
        if past in self._variants:
            return self._variants[past]

        def likeness(known: Past) -> list[bool]:
            return [known[i] == past[i] for i in (*range(1, len(past), 2), *range(2, len(past), 2))]

        alike = [known for known in sorted(self._variants) if known[0] == past[0]]
        return self._variants[max(alike, key=likeness)] if alike else 0

    def refit(self, stays: Stays) -> None:
        """Cluster each level's pasts, starting from the modes so far, and relabel the stays."""
        levels, lengths = np.array(stays.levels[:-1]), stays.lengths()
        usual = np.array(stays.usual[:-1], bool)
        stale = False
        for level, old in enumerate(self._edges):
            seen = lengths[usual & (levels == level)]
            new = _class_edges(seen)
            if (
                len(new) != len(old)
                or (np.searchsorted(new, seen) != np.searchsorted(old, seen)).any()
            ):
                self._edges[level], stale = new, True
        if stale:
            self.recount(stays)
        tables: dict[int, dict[Past, dict[Future, int]]] = {}
        for key, count in sorted(self._counts.items()):
            rows = tables.setdefault(key[0], {})
            rows.setdefault(key[: 1 + 2 * PAST], {})[key[1 + 2 * PAST :]] = count
        found = [(list(rows), self._partition(rows)) for rows in tables.values()]
        found = [(pasts, groups) for pasts, groups in found if groups.any()]
        if not found and not self._variants:
            return
        pasts = [
            self._past(stays, place, stays.levels[place], stays.starts[place])
            for place in range(len(stays))
        ]
        # Number a programme's steps in the order in which they come after a rest.
        rest = int(np.argmax(lengths * usual))
        in_order = pasts[rest:] + pasts[:rest]
        variants: dict[Past, int] = {}
        for rows_pasts, groups in found:
            variants |= self._numbered(
                dict(zip(rows_pasts, groups.tolist(), strict=True)), in_order
            )
        self._variants = variants
        by_past = {past: self._variant_of(past) for past in set(pasts)}
        for place, past in enumerate(pasts):
            stays.variants[place] = by_past[past]

    def _partition(self, rows: dict[Past, dict[Future, int]]) -> Ints:
        futures = sorted({future for row in rows.values() for future in row})
        if len(rows) < 2 or len(futures) < 2:
            return np.zeros(len(rows), np.int64)
        joint = np.array([[row.get(future, 0) for future in futures] for row in rows.values()])
        return best_partition(joint.astype(np.float64), np.array([*map(self._variant_of, rows)]))

    def _numbered(self, groups: dict[Past, int], in_order: list[Past]) -> dict[Past, int]:
        """Each group keeps the number that most of its stays had, unless that is taken."""
        votes: dict[int, Counter[int]] = {}
        former = {past: self._variant_of(past) for past in groups}
        for past in in_order:
            if past in groups:
                votes.setdefault(groups[past], Counter())[former[past]] += 1
        numbers: dict[int, int] = {}
        for group, vote in votes.items():
            if (wanted := vote.most_common(1)[0][0]) not in numbers.values():
                numbers[group] = wanted
        for group in votes:
            numbers.setdefault(group, min(set(range(MAX_VARIANTS + 1)) - set(numbers.values())))
        return {past: numbers[group] for past, group in groups.items()}

    def save(self) -> SavedTable:
        pasts = [(list(past), variant) for past, variant in sorted(self._variants.items())]
        return SavedTable([list(edges) for edges in self._edges], pasts)

    @classmethod
    def load(cls, saved: SavedTable, stays: Stays, levels: int) -> Self:
        require(
            len(saved.edges) == levels
            and all(len(edges) < _UNUSUAL for edges in saved.edges)
            and all(len(past) == 1 + 2 * PAST for past, _ in saved.pasts)
            and within([variant for _, variant in saved.pasts], 0, MAX_VARIANTS - 1),
            "table of stays",
        )
        self = cls(levels)
        self._edges = [list(edges) for edges in saved.edges]
        self._variants = {bytes(past): variant for past, variant in saved.pasts}
        self.recount(stays)
        return self


def _class_edges(lengths: Floats) -> list[float]:
    if len(lengths) < 2 * MIN_STAYS:
        return []
    ordered, ones = np.sort(lengths), np.ones(len(lengths))
    sizes = np.bincount(groups := cluster(np.log(ordered), ones, LENGTH_PRECISION**2 * ones))
    common = sizes[groups] >= MIN_STAYS
    ordered, cuts = ordered[common], np.flatnonzero(np.diff(groups[common]))
    return np.sqrt(ordered[cuts] * ordered[cuts + 1]).tolist()  # type: ignore[no-any-return]


def best_partition(joint: Floats, start: Ints) -> Ints:
    """Each past's group. Blahut–Arimoto refines `start`, and the same with one mode more or less.

    The evidence picks among the results, until none is better.
    """
    best = _refined(joint, start)
    most = evidence(joint, best)
    while True:
        refined = (_refined(joint, groups) for groups in _neighbours(joint, best))
        scored = ((evidence(joint, groups), groups) for groups in refined)
        score, groups = max(scored, key=lambda pair: pair[0], default=(most, best))
        if score <= most + 1e-9:
            return best if most > -math.inf else np.zeros_like(best)
        best, most = groups, score


def _refined(joint: Floats, groups: Ints) -> Ints:
    if not groups.any():
        return groups
    assignment = np.eye(groups.max() + 1)[groups]
    blahut_arimoto(joint, assignment, TEMPERATURE, 20, 1e-3, PRIOR)
    return np.unique(assignment.argmax(axis=1), return_inverse=True)[1]


def _neighbours(joint: Floats, groups: Ints) -> Iterator[Ints]:
    count, masses = int(groups.max()) + 1, joint.sum(axis=1)
    for one, other in combinations(range(count), 2):
        yield np.where(groups == other, one, groups)
    if count < MAX_VARIANTS:
        pooled = (np.eye(count)[groups].T @ joint)[groups]
        expected = pooled / pooled.sum(axis=1, keepdims=True) * masses[:, None]
        misfits = (joint * np.log((joint + 1e-12) / (expected + 1e-12))).sum(axis=1)
        if misfits.max() > 1:
            yield np.where(np.arange(len(groups)) == misfits.argmax(), count, groups)


def evidence(joint: Floats, groups: Ints) -> float:
    """The log-probability of the futures, less the cost of saying which past is in which mode."""
    count = int(groups.max()) + 1
    pooled = (np.eye(count)[groups].T @ joint).tolist()
    if count > 1 and min(map(sum, pooled)) < MIN_STAYS:
        return -math.inf
    total, spread = (
        math.lgamma(count + 1) - len(groups) * math.log(count) - count,
        PRIOR * joint.shape[1],
    )
    for row in pooled:
        total += math.lgamma(spread) - math.lgamma(spread + sum(row))
        total += sum(math.lgamma(PRIOR + n) - math.lgamma(PRIOR) for n in row if n)
    return total
