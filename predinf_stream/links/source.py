"""A stream as a source: its values at a target's readings, and the terms made from them."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from predinf_stream.kernel import Floats, Ints
from predinf_stream.links.model import MAX_LAG, Term
from predinf_stream.links.screen import correlations, signals
from predinf_stream.links.series import TimedSeries
from predinf_stream.links.target import MIN_ROWS, Target


class AlignedSource:
    """A source's values at the target's readings, for each lag."""

    def __init__(self, name: str, series: TimedSeries, target: Target) -> None:
        self.name, self.series, self._target = name, series, target
        self._latest, self._earlier = (series.held(t, target.step) for t in target.sampling_times)
        surprises = np.zeros((len(target.surprises), len(target.times)))
        surprises[:, target.rows] = target.surprises
        scores = np.array(list(correlations(surprises, signals(series, self._earlier))))
        # The best lag of each signal that comes near the best signal.
        peaks = scores.max(axis=(0, 1))
        best = scores.max(axis=1).argmax(axis=0)[peaks >= peaks.max() / 2] + 1
        self._peaks = sorted(set(np.minimum(best, MAX_LAG).tolist()))
        near = {lag + shift for lag in self._peaks for shift in (-1, 0, 1, 2, 4)}
        self.lags = sorted(lag for lag in {0, 1, 2} | near if lag <= MAX_LAG)
        if np.array_equal(self._latest, self._earlier, equal_nan=True):
            self.lags.remove(0)

    def at(self, lag: int, rows: Ints) -> Floats:
        if not lag:
            return self._latest[rows]
        return np.where(rows >= lag, self._earlier[np.maximum(rows - lag + 1, 0)], np.nan)

    def _at_lags(self, rows: Ints) -> dict[int, Floats]:
        return {lag: self.at(lag, rows) for lag in {*self.lags, *(lag + 1 for lag in self.lags)}}

    def known(self, rows: Ints) -> Ints:
        return np.flatnonzero(np.isfinite(sum(self._at_lags(rows).values())))

    @cached_property
    def terms(self) -> list[Term]:
        name, symbols = self.name, self.series.symbols
        if symbols:
            symbols = symbols[: 1 if len(symbols) == 2 else None]
            return [Term(name, lag, "equal", symbol) for lag in self.lags for symbol in symbols]
        knots = self.series.knots
        found = [Term(name, lag, "level", knot) for lag in self.lags for knot in knots[:1]]
        found += [Term(name, lag, "change") for lag in self.lags]
        for lag in sorted({self.lags[0], *self._peaks}):
            found += [Term(name, lag, "distance", knot) for knot in knots]
            found += [Term(name, lag, "above", knot) for knot in knots]
        return found

    def columns(self, rows: Ints) -> list[Floats]:
        values = self._at_lags(rows)
        return [term.of(values[term.lag], values[term.lag + 1]) for term in self.terms]

    def foreseen(self, term: Term, rows: Ints) -> Floats:
        """A term's column, from what was known at the target's previous reading."""
        known = self.series.values[self.series.latest(self._target.times[rows - 1])]
        lags = (term.lag, term.lag + 1)
        return np.asarray(term.of(*(self.at(lag, rows) if lag > 1 else known for lag in lags)))

    def seconds(self, lag: int, rows: Ints) -> float:
        """How old the value is at that lag. One that is held counts from the target's reading."""
        times, (latest, earlier) = self._target.times, self._target.sampling_times
        read_at = earlier[rows - lag + 1] if lag else latest[rows]
        reported = self.series.times[self.series.latest(read_at)]
        since = times[rows - max(lag, 1)]
        # Where a source is mostly held, its changes tell the lag.
        fresh = (reported >= since) & (self.at(lag, rows) != self.at(lag + 1, rows))
        ages = times[rows] - (np.maximum(reported, since) if lag else reported)
        return float(np.median(ages[fresh] if fresh.any() else ages))


def overlapping(
    target: Target, shortlist: Mapping[str, TimedSeries]
) -> tuple[dict[str, AlignedSource], Ints]:
    """The sources that are known for much of the time that the better ones are, and those rows."""
    sources: dict[str, AlignedSource] = {}
    kept, least = np.arange(len(target.rows)), MIN_ROWS
    for name, series in [*shortlist.items(), (target.name, target.series)] if shortlist else ():
        source = AlignedSource(name, series, target)
        if len(shared := kept[source.known(target.rows[kept])]) >= least:
            if not sources:
                least = max(least, len(shared) * 2 // 3)
            sources[name], kept = source, shared
    return sources, kept
