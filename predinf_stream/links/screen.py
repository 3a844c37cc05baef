"""Picks the few sources that are worth a proof, by correlation with each target's surprises."""

import math
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from predinf_stream.kernel import Floats, Ints, Singles
from predinf_stream.links.model import MAX_LAG
from predinf_stream.links.series import TimedSeries
from predinf_stream.links.target import Target

SHORTLIST = 8
# Reading a source at a target's times is the larger cost, and targets in step can share it.
_SOURCES_PER_TARGET, _SOURCES_IN_ALL = 64, 1_024


def _normalised(rows: Singles) -> Singles:
    """Zero where unknown, and otherwise of mean 0 and variance 1."""
    unknown = np.isnan(rows)
    counts = np.maximum(rows.shape[1] - unknown.sum(axis=1, keepdims=True), 1).astype(np.float32)
    rows[unknown] = 0
    rows -= rows.sum(axis=1, keepdims=True) / counts
    rows[unknown] = 0
    rows /= np.sqrt(np.einsum("ij,ij->i", rows, rows)[:, None] / counts) + 1e-30
    return rows


def signals(source: TimedSeries, held: Floats) -> Singles:
    """A source's level and size, or each of its symbols; and the changes of the first of these."""
    if source.symbols:
        rows = [np.where(np.isnan(held), np.nan, held == symbol) for symbol in source.symbols]
        rows = rows[: 1 if len(rows) == 2 else None]
    else:
        level = (held - source.values.mean()) / (np.ptp(source.values) or 1.0)
        rows = [level, np.abs(level)]
    return _normalised(np.array([*rows, np.diff(rows[0], prepend=np.nan)], np.float32))


def correlations(surprises: Floats, of_sources: Singles) -> Iterator[Singles]:
    """For each lag from 0, the squared z-score of each row of surprises with each signal."""
    length = surprises.shape[1]
    sizes = np.sqrt(np.einsum("ij,ij->i", surprises, surprises))[:, None] + 1e-300
    scaled = (surprises / sizes).astype(np.float32)
    for lag in range(MAX_LAG + 1):
        yield (scaled[:, lag:] @ of_sources[:, : length - lag].T) ** 2


def screen(
    targets: Sequence[Target], sources: Mapping[str, TimedSeries]
) -> dict[Target, list[str]]:
    """Each target's most promising sources, best first."""
    names = sorted(name for name, series in sources.items() if series.varies)
    found: dict[Target, list[str]] = {}
    groups = list(_in_step(targets))
    for clock, members in groups:
        count = max(_SOURCES_PER_TARGET * len(members), _SOURCES_IN_ALL // len(groups))
        near = _nearest(names, [member.name for member in members])[:count]
        surprises = np.array(
            [
                np.bincount(_cells(clock, member), row, len(clock.times))
                for member in members
                for row in member.surprises
            ],
            np.float64,
        )
        # Members' readings fall anywhere between the clock's, so sources are read at the later.
        times = np.nextafter(clock.times, -np.inf)
        each = [signals(sources[name], sources[name].held(times, clock.step)) for name in near]
        stacked = np.concatenate(each)
        best = np.zeros((len(surprises), len(stacked)), np.float32)
        for scores in correlations(surprises, stacked):
            np.maximum(best, scores, out=best)
        best = np.maximum.reduceat(best, _starts([len(rows) for rows in each]), axis=1)
        best = np.maximum.reduceat(best, _starts([len(m.surprises) for m in members]), axis=0)
        few = len(names) <= SHORTLIST
        by_chance = 0.0 if few else 2 * math.log(len(stacked) * (MAX_LAG + 1)) + 4
        for member, row in zip(members, best, strict=True):
            ranked = (near[at] for at in np.argsort(-row, kind="stable") if row[at] > by_chance)
            found[member] = [name for name in ranked if name != member.name][:SHORTLIST]
    return found


def _starts(sizes: list[int]) -> list[int]:
    return [0, *np.cumsum(sizes[:-1], dtype=int).tolist()]


def _cells(clock: Target, member: Target) -> Ints:
    cells = np.searchsorted(clock.times, member.times[member.rows])
    return np.minimum(cells, len(clock.times) - 1)


def _in_step(targets: Sequence[Target]) -> Iterator[tuple[Target, list[Target]]]:
    """Groups of targets that mostly have one reading between two of the first one's."""
    left = sorted(targets, key=lambda target: -len(target.times))
    while left:
        clock = left[0]
        members = [clock] + [
            target
            for target in left[1:]
            if 0.8 < target.step / clock.step < 1.25
            and np.count_nonzero(np.diff(_cells(clock, target))) > 0.8 * len(target.rows)
        ]
        left = [target for target in left if target not in members]
        yield clock, members


def _nearest(names: list[str], members: list[str]) -> list[str]:
    places = np.array([bisect_left(names, member) for member in members])
    distances = np.abs(np.arange(len(names))[:, None] - places).min(axis=1)
    order = np.argsort(distances, kind="stable")
    return [names[at] for at in order]
