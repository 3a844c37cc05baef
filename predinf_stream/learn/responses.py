"""Learns how a stream's symbols respond to its inputs: a learner of codes for pairs of the two."""

import math
from collections.abc import Sequence
from typing import Self

import msgspec
import numpy as np

from predinf_stream.kernel import Floats
from predinf_stream.learn.explore import choose_input
from predinf_stream.learn.learner import Learner, SavedLearner
from predinf_stream.machine.graph import state_name
from predinf_stream.machine.limits import BREAK, MAX_INPUTS, MAX_SYMBOLS
from predinf_stream.machine.transducer import Transducer
from predinf_stream.state.arrays import require
from predinf_stream.symbolise.alphabet import OTHER

Pair = tuple[str, str]  # an input and a symbol


class SavedResponses(msgspec.Struct):
    pairs: list[Pair]
    learner: SavedLearner


class Responses:
    """Where it knows nothing, it falls back on `alone`, which learns the symbols only."""

    def __init__(self, learner: Learner, pairs: Sequence[Pair] = ()) -> None:
        self.learner = learner
        self._number(list(pairs))

    def _number(self, pairs: list[Pair]) -> None:
        self._pairs, self._codes = pairs, {pair: code for code, pair in enumerate(pairs)}
        self._inputs = {given: i for i, given in enumerate(dict.fromkeys(g for g, _ in pairs))}
        self.learner.set_inputs(tuple(self._inputs[given] for given, _ in pairs))

    def _input(self, given: str) -> str:
        return given if given in self._inputs or len(self._inputs) < MAX_INPUTS - 1 else OTHER

    def take(
        self, given: str, code: int, names: Sequence[str], alone: Learner
    ) -> tuple[float, float] | None:
        """The surprise and the evidence for a change, or None if there is no room for the pair.

        Call it before `alone` learns the symbol.
        """
        if (known := self._codes.get((given, names[code]))) is not None:
            return self.learner.learn(known)
        chance = self.distribution(1, given, names[: alone.size], alone)[code]
        crowded = len(self._pairs) == MAX_SYMBOLS or self._input(given) != given
        if crowded and (kept := self.learner.drop_quiet()) is not None:
            self._number([self._pairs[code] for code in kept.tolist()])
        pair = self._input(given), names[code]
        if pair not in self._codes:
            if len(self._pairs) == MAX_SYMBOLS:
                self.learner.learn(BREAK)
                return None
            self._number([*self._pairs, pair])
        return 0.0 - math.log2(chance), self.learner.learn(self._codes[pair])[1]

    def distribution(
        self, horizon: int, given: str, names: Sequence[str], alone: Learner
    ) -> Floats:
        """The chance of each of `names` while the input holds, and last that of a new symbol."""
        given, fallback = self._input(given), alone.distribution(horizon)
        if given not in self._inputs:
            return fallback
        own = self.learner.distribution(horizon, self._inputs[given])
        codes = np.array([*(self._codes.get((given, name), -1) for name in names), -1])
        chances = np.where(codes < 0, 0.0, own[codes])
        fallback[codes >= 0] = 0
        return np.asarray(chances + (own.sum() - chances.sum()) * fallback / fallback.sum())

    def suggest(self, inputs: Sequence[str]) -> int:
        """The place in `inputs` of the one to try next."""
        numbers = [self._inputs.get(self._input(given), -1) for given in inputs]
        if -1 in numbers:
            return numbers.index(-1)
        return choose_input(self.learner.graph(), self.learner.recent(), numbers, self.learner.n)

    def transducer(self) -> Transducer:
        graph = self.learner.graph()
        names, chances = [state_name(state_id) for state_id in graph.ids], graph.probabilities
        edges = [
            (
                names[state],
                *self._pairs[code],
                chances[code, state],
                names[graph.table[code, state]],
            )
            for state, code in np.argwhere(chances.T).tolist()
        ]
        uses = np.bincount(np.array(graph.inputs, int), graph.counts.sum(axis=1)).tolist()
        edges.sort(key=lambda edge: (names.index(edge[0]), self._inputs[edge[1]]))
        return Transducer(edges, dict(zip(self._inputs, uses, strict=True)))

    def save(self) -> SavedResponses:
        return SavedResponses(list(self._pairs), self.learner.save())

    @classmethod
    def load(cls, saved: SavedResponses, auto_refit: bool) -> Self:
        self = cls(Learner.load(saved.learner, auto_refit), saved.pairs)
        sound = len(self._codes) == len(self._pairs) == self.learner.size
        require(sound and len(self._inputs) <= MAX_INPUTS, "transducer")
        return self
