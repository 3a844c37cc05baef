"""A finite model that has been fitted to a sample, in the form in which models are compared."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np

from predinf_stream.information.posterior import Measured
from predinf_stream.information.words import MAX_LENGTH
from predinf_stream.kernel import Codes, Floats, Ints
from predinf_stream.machine.limits import BREAK

ModelKind = Literal["machine", "runs", "markov", "cycle", "hidden"]

_WATCHED = 4
_BATCHES = 32


@dataclass(frozen=True)
class CodedSample:
    codes: Codes
    alphabet: int
    present: Floats
    """1 at a symbol, and 0 at a gap."""
    counts: Ints
    watched: Ints
    """The commonest symbols, whose predictions are tested. The rarest is implied by the rest."""

    @classmethod
    def of(cls, codes: Codes, alphabet: int) -> Self:
        counts = np.bincount(codes[codes != BREAK], minlength=alphabet)
        watched = np.argsort(-counts, kind="stable")[: max(np.count_nonzero(counts) - 1, 0)]
        return cls(codes, alphabet, (codes != BREAK) * 1.0, counts, watched[:_WATCHED])

    @cached_property
    def n(self) -> int:
        return int(self.counts.sum())

    @cached_property
    def stretch(self) -> slice:
        """The longest without a gap."""
        gaps = np.r_[-1, np.flatnonzero(self.codes == BREAK), len(self.codes)]
        widest = int(np.diff(gaps).argmax())
        return slice(int(gaps[widest]) + 1, int(gaps[widest + 1]))

    @property
    def longest_stretch(self) -> int:
        return len(self.codes[self.stretch])

    @property
    def short_trials(self) -> bool:
        return 0 < self.longest_stretch <= min(MAX_LENGTH, self.n // 4)

    def penalty(self, parameters: int) -> float:
        """Bits to state that many probabilities as exactly as the sample does."""
        return parameters / 2 * math.log2(self.n + 1)

    def optimism(self, parameters: int) -> float:
        """Bits a symbol by which a fit flatters itself: half a nat for each parameter."""
        return parameters / (2 * math.log(2) * max(self.n, 1))


class Measures(NamedTuple):
    entropy_rate: Measured
    excess_entropy: Measured


@dataclass(frozen=True)
class ScoredModel:
    surprise: Floats
    expected: Floats
    """The probability that it gave each watched symbol, at each position."""
    penalty: float
    """Bits to describe the model."""

    @cached_property
    def bits(self) -> float:
        return float(self.surprise.sum()) + self.penalty


@dataclass(frozen=True)
class Rival(ScoredModel):
    """A model other than the learned machine. Only the best is worth measuring."""

    kind: ModelKind
    measure: Callable[[], Measures]


def naming_bits(counts: Floats | Ints) -> float:
    """To say which symbols occur in each row. Else few examples of many could be memorised."""
    kinds = int(np.count_nonzero(counts.any(axis=0)))
    return sum(math.log2(math.comb(kinds, used)) for used in (counts > 0).sum(axis=1).tolist())


def ratio(totals: Floats, lengths: Floats) -> Measured:
    """Σ totals / Σ lengths. The error comes from long batches, since neighbours go together."""
    value = float(totals.sum() / lengths.sum())
    starts = np.linspace(0, len(totals), min(_BATCHES, len(totals)), endpoint=False).astype(int)
    batches = np.add.reduceat(totals - value * lengths, starts)
    spread = math.sqrt(batches @ batches * len(batches) / max(len(batches) - 1, 1))
    return Measured(value, spread / float(lengths.sum()))
