"""Hidden Markov models: machines in which a state and a symbol need not fix the next state."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from predinf_stream.kernel import Codes, Floats, Ints, kernel, subkernel
from predinf_stream.machine import unifilar
from predinf_stream.machine.limits import BREAK

# The chance of a glitch, which emits any symbol and forgets the state. It keeps every cost finite.
_GLITCH = 1e-6
_REFERENCE_LENGTH = 1 << 21


class Filtered(NamedTuple):
    """For each position of a sequence, before its symbol was seen. A gap has zeros."""

    surprise: Floats
    expected: Floats
    """The probabilities of the symbols that were asked for, a column for each."""
    likeliest: Ints
    """The state after the symbol, or −1 at a gap."""


class Smoothed(NamedTuple):
    surprise: Floats
    information: Floats
    """log2 p(future | past) / p(future) at each position. Its mean is the excess entropy."""
    edge_counts: Floats
    """How often each edge is expected to have been taken."""


@dataclass(frozen=True, eq=False)
class HiddenMarkov:
    """Edge i emits `symbol[i]` on its way from `source[i]` to `target[i]`. Sorted by symbol."""

    symbol: Ints
    source: Ints
    target: Ints
    probability: Floats
    alphabet: int

    @classmethod
    def from_matrices(cls, transition: Floats, emission: Floats) -> Self:
        """A state emits by its row of `emission`, and then moves by its row of `transition`."""
        steps = emission.T[:, :, None] * transition
        symbol, source, target = np.indices(steps.shape).reshape(3, -1)
        return cls(symbol, source, target, steps.ravel(), len(steps))

    @classmethod
    def from_tables(cls, probability: Floats, next_state: Ints) -> Self:
        """From the tables of an ε-machine."""
        symbol, source = map(np.ascontiguousarray, np.nonzero(probability.T))
        target = next_state[source, symbol].astype(np.int64)
        return cls(symbol, source, target, probability[source, symbol], probability.shape[1])

    @cached_property
    def shares(self) -> Floats:
        size = int(self.source.max()) + 1
        moves = np.bincount(self.source * size + self.target, self.probability, size * size)
        return unifilar.stationary(moves.reshape(size, size).astype(float), np.arange(size)[None])

    def filter(self, codes: Codes, watched: Sequence[int] | Ints = ()) -> Filtered:
        emission = np.zeros((len(self.shares), self.alphabet))
        np.add.at(emission, (self.source, self.symbol), self.probability)
        n = len(codes)
        found = Filtered(np.zeros(n), np.zeros((n, len(watched))), np.full(n, -1))
        _filter(*self._edges, codes, emission.take(np.array(watched, np.int64), axis=1), *found)
        return found

    def smooth(self, codes: Codes) -> Smoothed:
        n = len(codes)
        beliefs, chances, odds = np.empty((n + 1, len(self.shares))), np.ones(n), np.ones(n)
        counts = np.zeros(len(self.symbol))
        _smooth(*self._edges, codes, beliefs, chances, odds, counts)
        return Smoothed(-np.log2(chances), np.log2(odds), counts)

    def sample_codes(self, n: int, seed: int = 0) -> Codes:
        if n < 0:
            raise ValueError(f"cannot sample {n} symbols")
        size, rng, taken = len(self.shares), np.random.default_rng(seed), np.empty(n, np.int64)
        chances = np.where(self.source == np.arange(size)[:, None], self.probability, 0.0)
        targets, start = np.tile(self.target, (size, 1)), int(rng.choice(size, p=self.shares))
        unifilar.walk(chances.cumsum(1), targets, start, rng.random(n), taken)
        return self.symbol[taken].astype(np.uint16)

    def sample(self, n: int, seed: int = 0) -> list[str]:
        """`n` symbols, "0", "1"..., from a stationary start."""
        symbols: list[str] = self.sample_codes(n, seed).astype(str).tolist()
        return symbols

    @property
    def entropy_rate(self) -> float:
        """From a sample of two million symbols, and so good to about 0.003 bits."""
        return self._reference[0]

    @property
    def excess_entropy(self) -> float:
        """From the same sample."""
        return self._reference[1]

    @cached_property
    def _reference(self) -> tuple[float, float]:
        surprise, information, _ = self.smooth(self.sample_codes(_REFERENCE_LENGTH))
        return float(surprise.mean()), float(information.mean())

    @cached_property
    def _edges(self) -> tuple[Ints, Ints, Ints, Floats, Floats]:
        """As the kernels take them: those of symbol a are `first[a]` up to `first[a + 1]`."""
        first = np.searchsorted(self.symbol, np.arange(self.alphabet + 1))
        return first, self.source, self.target, self.probability, self.shares


@subkernel
def _advance(
    low: int,
    high: int,
    source: Ints,
    target: Ints,
    probability: Floats,
    shares: Floats,
    beliefs: Floats,
    now: int,
    after: int,
) -> float:
    """Update row `now` into row `after` along the edges of one symbol, and return its chance."""
    chance = _GLITCH
    for s in range(len(shares)):
        beliefs[after, s] = _GLITCH * shares[s]
    for edge in range(low, high):
        e = np.uint64(edge)  # Unsigned indexes are not checked for counting from the end.
        flow = beliefs[now, np.uint64(source[e])] * probability[e]
        beliefs[after, np.uint64(target[e])] += flow
        chance += flow
    scale = 1 / chance
    for s in range(len(shares)):
        beliefs[after, s] *= scale
    return chance


@kernel
def _filter(
    first: Ints,
    source: Ints,
    target: Ints,
    probability: Floats,
    shares: Floats,
    codes: Codes,
    emission: Floats,
    surprise: Floats,
    expected: Floats,
    likeliest: Ints,
) -> None:
    beliefs = np.empty((2, len(shares)))
    for t in range(len(codes)):
        now = t % 2
        if t == 0 or codes[t - 1] == BREAK:
            for s in range(len(shares)):
                beliefs[now, s] = shares[s]
        if codes[t] == BREAK:
            continue
        for s in range(len(shares)):
            if beliefs[now, s] > 10 * _GLITCH:
                for column in range(emission.shape[1]):
                    expected[t, column] += beliefs[now, s] * emission[s, column]
        low, high = first[codes[t]], first[codes[t] + 1]
        chance = _advance(low, high, source, target, probability, shares, beliefs, now, 1 - now)
        surprise[t], best = max(0.0, -math.log2(chance)), 0
        for s in range(len(shares)):
            best = s if beliefs[1 - now, s] > beliefs[1 - now, best] else best
        likeliest[t] = best


@kernel
def _smooth(
    first: Ints,
    source: Ints,
    target: Ints,
    probability: Floats,
    shares: Floats,
    codes: Codes,
    beliefs: Floats,
    chances: Floats,
    odds: Floats,
    counts: Floats,
) -> None:
    """The forward–backward algorithm. `later[s]` is p(future | s) / p(future | past)."""
    states = len(shares)
    for t in range(-1, len(codes)):
        if t < 0 or codes[t] == BREAK:
            for s in range(states):
                beliefs[t + 1, s] = shares[s]
        else:
            low, high = first[codes[t]], first[codes[t] + 1]
            chances[t] = _advance(low, high, source, target, probability, shares, beliefs, t, t + 1)
    later, earlier, without_past = np.ones(states), np.ones(states), 1.0
    for t in range(len(codes) - 1, -1, -1):
        if codes[t] == BREAK:
            for s in range(states):
                later[s], without_past = 1.0, 1.0
            continue
        scale = 1 / chances[t]
        for s in range(states):
            earlier[s] = _GLITCH * without_past * scale
        for edge in range(first[codes[t]], first[codes[t] + 1]):
            e = np.uint64(edge)
            flow = probability[e] * later[np.uint64(target[e])] * scale
            earlier[np.uint64(source[e])] += flow
            counts[e] += beliefs[t, np.uint64(source[e])] * flow
        without_past = 0.0
        for s in range(states):
            later[s] = earlier[s]
            without_past += shares[s] * later[s]
        odds[t] = 1 / without_past
