"""One fixed model of all the data, for when the source is known not to change."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from predinf_stream import information
from predinf_stream.information import Analysis, EntropyCurve, Hierarchy, Information, SmallMachine
from predinf_stream.information.conditions import Difference, permutation_test
from predinf_stream.kernel import Codes, Ints
from predinf_stream.learn.learner import Learner
from predinf_stream.machine.epsilon import EpsilonMachine
from predinf_stream.machine.hidden import HiddenMarkov
from predinf_stream.machine.limits import BREAK, MAX_SYMBOLS
from predinf_stream.machine.snapshot import Snapshot
from predinf_stream.machine.symbols import as_items, as_trials, encode
from predinf_stream.symbolise.alphabet import OTHER

_NORMAL_95 = 1.96
# Past this many kinds of symbol, with this share seen once, they are hardly symbols.
_MANY_KINDS, _MOST_UNIQUE = 100, 0.8


class FittedModel:
    """What `fit` gives. Nothing that it is asked changes it."""

    def __init__(self, data: Iterable[Any], end: str | None = None) -> None:
        self.end = end
        if end is not None:
            data = [symbol for trial in as_trials(data) for symbol in (*trial, end)]
        codes, symbols = _limited(*encode(data))
        self.symbols = tuple(symbols)
        self._learner = Learner.fit(codes)
        self._analysis = Analysis(
            replace(self._learner.snapshot(symbols), recent=codes, window=codes, changes=0)
        )

    @property
    def n(self) -> int:
        """Symbols fitted."""
        return self._analysis.sample.n

    @property
    def machine(self) -> EpsilonMachine:
        return self._analysis.machine

    @cached_property
    def edge_intervals(self) -> dict[tuple[str, str], tuple[float, float]]:
        """By state and symbol, the 95% interval of each edge's probability, given the graph."""
        visits = self._analysis.visits
        return {
            (state, symbol): _wilson(probability, visits[state])
            for state, symbol, probability, _ in self.machine.edges
        }

    def score(self, data: Iterable[Any]) -> float:
        """Bits a symbol for a sequence or trials, by the machine and the context tree together."""
        trials = as_trials(data)
        codes = self._encode(trials)
        counted = codes != BREAK
        if self.end is not None:  # The end before each trial is given; the one after it is not.
            counted[self._starts(trials) - 1] = False
        return float(self._learner.score(codes)[counted].sum()) / max(int(counted.sum()), 1)

    def surprise(self, data: Iterable[Any]) -> Any:
        """The bits for each symbol, and 0 at a gap: an array, or for trials a list of them."""
        return self._each(data, self._learner.score)

    def states(self, data: Iterable[Any]) -> Any:
        """The likeliest state after each symbol: a list, or for trials a list of them.

        It is None at a gap, and at a symbol that the machine does not know.
        """
        names = np.array([*self.machine.states, None], object)
        return self._each(data, lambda codes: names[self._likeliest(codes)].tolist())

    def information(self) -> Information:
        return self._analysis.information()

    def entropy_curve(self) -> EntropyCurve:
        return self._analysis.entropy_curve()

    def hierarchy(self, past: int | None = None, future: int | None = None) -> Hierarchy:
        return information.hierarchy(self.snapshot(), past, future)

    def small_machine(self) -> SmallMachine:
        return information.small_machine(self.snapshot())

    def snapshot(self) -> Snapshot:
        return self._analysis.snapshot

    def __repr__(self) -> str:
        return f"<FittedModel: {self.n:,} symbols, {len(self.machine.states)} states>"

    def _repr_svg_(self) -> str:
        return self.machine.to_svg()

    def _each(self, data: Iterable[Any], measure: Callable[[Codes], Any]) -> Any:
        """A result for each symbol, in the shape of the data."""
        items = as_items(data)
        trials = as_trials(items)
        results, starts = measure(self._encode(trials)), self._starts(trials)
        parts = [results[at : at + len(trial)] for at, trial in zip(starts, trials, strict=True)]
        return parts[0] if trials[0] is items else parts

    def _starts(self, trials: list[list[Any]]) -> Ints:
        """Where each trial's own symbols begin among the codes."""
        ends = int(self.end is not None)
        return np.cumsum([ends, *(len(trial) + 1 + 2 * ends for trial in trials[:-1])])

    def _encode(self, trials: list[list[Any]]) -> Codes:
        if self.end is not None:
            trials = [[self.end, *trial, self.end] for trial in trials]
        codes, size = encode(trials, self.symbols)[0], len(self.symbols)
        unknown = (
            self.symbols.index(OTHER) if size == MAX_SYMBOLS and OTHER in self.symbols else size
        )
        return np.where((codes >= size) & (codes != BREAK), np.uint16(unknown), codes)

    def _likeliest(self, codes: Codes) -> Ints:
        """Indexes into the machine's states, with −1 for none."""
        own = np.full(BREAK + 1, BREAK, np.uint16)
        own[[*map(self.symbols.index, self.machine.symbols)]] = range(len(self.machine.symbols))
        return HiddenMarkov.from_tables(*self.machine.tables).filter(own[codes]).likeliest


def fit(data: Iterable[Any], end: str | None = None) -> FittedModel:
    """One stationary model of a sequence, a list of trials, or the rows of an array.

    Every value is a symbol, and None and NaN are gaps. A string is a sequence of characters.
    Trials are taken for excerpts. For whole ones, such as songs, name an `end`: that symbol is put
    after each, so that the machine also learns how trials start and stop.

    >>> model = fit([list("abcabc"), list("bcabca")] * 50)
    >>> len(model.machine.states)
    3
    """
    return FittedModel(data, end)


def compare(first: Iterable[Any], second: Iterable[Any], end: str | None = None) -> Difference:
    """Test whether two conditions, each a sequence or trials, come from the same process."""
    conditions = as_trials(first), as_trials(second)
    pooled = fit([*conditions[0], *conditions[1]], end)
    codes = [pooled._encode(trials) for trials in conditions]
    paths = [pooled._likeliest(each) for each in codes]
    return permutation_test(codes, paths, pooled.machine.pasts, pooled.symbols)


def _limited(codes: Codes, symbols: list[str]) -> tuple[Codes, list[str]]:
    """With the rarest symbols as one, if there are too many. Codes stay in order of appearance."""
    counts = np.bincount(codes[codes != BREAK])
    if not symbols:
        raise ValueError("there are no symbols to fit")
    if len(symbols) > _MANY_KINDS and np.count_nonzero(counts == 1) > _MOST_UNIQUE * counts.sum():
        raise ValueError(
            f"nearly every symbol is different, as is {symbols[0]!r}: put measurements into bins"
            " first, and give each trial as a list of its symbols"
        )
    if len(symbols) <= MAX_SYMBOLS:
        return codes, symbols
    names = np.full(BREAK + 1, None, object)
    names[: len(symbols)] = OTHER
    for code in np.argsort(-counts, kind="stable")[: MAX_SYMBOLS - 1]:
        names[code] = symbols[code]
    return encode(names[codes])


def _wilson(probability: float, visits: float) -> tuple[float, float]:
    extra = _NORMAL_95**2
    centre = (probability * visits + extra / 2) / (visits + extra)
    margin = _NORMAL_95 * math.sqrt(probability * (1 - probability) * visits + extra / 4)
    margin /= visits + extra
    return max(0.0, centre - margin), max(probability, min(1.0, centre + margin))
