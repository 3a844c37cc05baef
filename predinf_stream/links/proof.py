"""Tests a target's shortlisted sources on stretches of the data that they were not fitted to."""

import math
from collections.abc import Collection, Mapping

import numpy as np

from predinf_stream.kernel import Floats, Ints
from predinf_stream.links.fitting import fit_model
from predinf_stream.links.model import STRONG_BITS, Found, Link
from predinf_stream.links.regression import (
    BLOCKS,
    CandidateGains,
    Regression,
    block_bounds,
    standardised,
)
from predinf_stream.links.series import TimedSeries
from predinf_stream.links.source import AlignedSource, overlapping
from predinf_stream.links.target import Target

_MOST_TERMS = 20
_LEAST_BITS = 0.01  # for each reading
_LEAST_NATS = 16.0  # in all
_LEAST_T = 3.0  # Student's t of the gain, over the blocks.
_LEAST_Z = 3.0  # For what a source does otherwise than on other days.
_WATCHED_NATS = 100.0  # A link on less evidence than this may well be a passing one.


class _Candidates:
    """A target's `rows`, and every term of the sources that might explain them."""

    def __init__(self, target: Target, kept: Ints, sources: Mapping[str, AlignedSource]) -> None:
        self.target, self.rows = target, target.rows[kept]
        self.alone = [(outcome.part(kept), guess[kept]) for outcome, guess in target.alone]
        self.terms = [term for source in sources.values() for term in source.terms]
        self.columns = np.array(
            [c for source in sources.values() for c in source.columns(self.rows)]
        )
        self._owners = np.array([term.source for term in self.terms])
        self._baseline = target.regressors(target.baseline, self.rows)
        fixed, candidates = standardised(self._baseline)[0], standardised(self.columns)[0][1:]
        self._selections = [CandidateGains(fixed, candidates, *each) for each in self.alone]
        # The least gain that is worth a link. Symbols that seldom change have little to give.
        worth = _LEAST_BITS * math.log(2) * len(kept)
        if target.series.symbols:
            worth = min(worth, sum(each.loss(guess).sum() for each, guess in self.alone) / 10)
        self._least_nats = max(_LEAST_NATS, worth)

    def choose(self, sources: Collection[str]) -> list[int]:
        """The places of the best terms, in the order of their choice; none if no source has one.

        The target's own terms go first, so that a source gains nothing by resembling it.
        """
        own, others = self._owners == self.target.name, np.isin(self._owners, list(sources))
        most = max(2, _MOST_TERMS // len(self._selections))
        picked = [at for each in self._selections for at in each.forward(own, others, most=most)]
        return list(dict.fromkeys(picked)) if others[picked].any() else []

    def test(self, chosen: list[int]) -> tuple[dict[str, float], list[str]]:
        """The nats that each source saves, given the others; and the sources that are unproved."""
        own, owners, columns = len(self._baseline), self._owners[chosen], self.columns[chosen]
        starts = block_bounds(len(self.rows))[:-1]
        gains = {str(source): np.zeros(BLOCKS) for source in owners if source != self.target.name}
        nats, beyond_day = dict.fromkeys(gains, 0.0), dict.fromkeys(gains, 0.0)
        for (outcome, guess), selection in zip(self.alone, self._selections, strict=True):
            whole = Regression(np.concatenate([self._baseline, columns]), outcome, guess)
            linked, weights = whole.held_out(), np.array(whole.weights[1 + own :])
            for source, gain in gains.items():
                its = np.flatnonzero(owners == source)
                unlinked = whole.held_out(own + its)
                loss = outcome.loss(unlinked)
                nats[source] += float((loss - outcome.loss(linked)).sum())
                # On one scale, or what is gained in one episode would show in every block.
                gain += np.add.reduceat(
                    loss - outcome.loss(linked, outcome.scale(unlinked)), starts
                )
                effect = weights[None, its] @ columns[its]
                unusual = effect - self.target.daily_means(effect, self.rows)
                beyond_day[source] = max(beyond_day[source], selection.z_score(unusual[0]))
        unproved = [
            source
            for source, gain in gains.items()
            if nats[source] < self._least_nats or beyond_day[source] < _LEAST_Z or not _steady(gain)
        ]
        return nats, unproved


def _steady(gain: Floats) -> bool:
    usual = np.clip(gain, *np.sort(gain)[[1, -2]])  # No one block decides.
    return bool(usual.mean() * math.sqrt(BLOCKS) >= _LEAST_T * usual.std(ddof=1))


def prove(target: Target, shortlist: Mapping[str, TimedSeries]) -> Found:
    sources, kept = overlapping(target, shortlist)
    if not (allowed := sources.keys() - {target.name}):
        return Found([])
    trial = _Candidates(target, kept, sources)
    while chosen := trial.choose(allowed):
        nats, unproved = trial.test(chosen)
        if not unproved:
            break
        # Two sources that say the same both fail, so the best of those that failed stays.
        unproved.sort(key=nats.__getitem__)
        allowed -= set(unproved[:-1] or unproved)
        if len(unproved) < len(nats):
            allowed &= nats.keys()
    else:
        return Found([])
    links = []
    for name, saved in nats.items():
        lag = next(trial.terms[at].lag for at in chosen if trial.terms[at].source == name)
        seconds = sources[name].seconds(lag, trial.rows)
        links.append(Link(name, target.name, seconds, saved / len(kept) / math.log(2)))
    if target.filled or max(link.bits for link in links) < STRONG_BITS:
        return Found(links)
    sure = [k.source for k in links if k.bits >= STRONG_BITS and nats[k.source] >= _WATCHED_NATS]
    terms = [trial.terms[at] for at in chosen]
    return Found(links, fit_model(target, kept, terms, trial.columns[chosen], sure, sources))
