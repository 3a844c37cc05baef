"""The search for the table with the highest evidence.

Effort is counted in steps of work, each about the cost of walking one symbol, so that the result
depends on no clock.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from predinf_stream.kernel import Codes, Ints
from predinf_stream.machine.inputs import Inputs, members
from predinf_stream.machine.limits import BREAK, MAX_STATES
from predinf_stream.refit.beliefs import HiddenModel
from predinf_stream.refit.climb import polish
from predinf_stream.refit.evidence import Candidate, assess
from predinf_stream.refit.loops import unrolled
from predinf_stream.refit.propose import partitions, vote
from predinf_stream.refit.words import Futures, dependence, extend_pasts, label_words, tabulate

MILLION = 1_000_000
# Dependence above this many standard deviations means that the states miss something.
UNDERFIT_SCORE = 2.5
_GROSSLY = 5.5  # more standard deviations
FULL_BUDGET = 2000 * MILLION

_MOST_PASTS = 256
_RECURSION_DEPTH = 3
_LOOKS = 3  # at a small hidden Markov model as it trains
_CALL = 25_000  # the work that a few calls from Python are worth
# Under this many symbols the dependence test is too weak to end a full search.
_SMALL_SAMPLE = 4000
_TINY_SAMPLE = 60
_LARGE_SAMPLE = 12_000
_FEW_SYMBOLS = 8  # With more, a short word all but names the state.
# A hidden Markov model has symbols × states² parameters, which bounds where it is worth fitting.
_MOST_PARAMETERS = 80_000
# Futures (a multiple of √n) and symbols for each past, for successive fresh starts.
_RESOLUTIONS = ((0.5, 12), (1.5, 24), (0.25, 8), (1.0, 8), (0.5, 32), (2.0, 16))


class Plan(NamedTuple):
    budget: float = FULL_BUDGET
    attempt: int | None = None  # Routine searches take turns at their methods. None: a full search.
    threshold: float = UNDERFIT_SCORE  # the dependence that is worth a search
    hidden_states: bool = True  # whether a routine search may train a hidden Markov model
    stationary: bool = False  # whether the whole sample counts alike, or its end most


def few_symbols(symbols: int, inputs: Inputs) -> bool:
    return bool(members(inputs, symbols).shape[1] <= _FEW_SYMBOLS)


def _states_of(pasts: Ints, machine: Candidate, rows: int) -> Ints:
    """The state to which each past leads."""
    states = np.zeros(rows + 1, np.int64)
    states[pasts] = machine.path[:-1]
    return states[:-1]


class Search:
    def __init__(
        self, codes: Codes, symbols: int, inputs: Inputs, plan: Plan, work: int = 0
    ) -> None:
        self.codes, self.symbols, self.inputs, self.plan = codes, symbols, inputs, plan
        self.work = work
        self._tested: tuple[Candidate, float] | None = None
        self._resolve_futures(_RESOLUTIONS[0][0])
        self.memoryless = self.best = assess(np.zeros((symbols, 1), np.uint8), codes, None, inputs)

    def on(self, codes: Codes) -> Self:
        """A search of another sample, with what is left of the budget."""
        return type(self)(codes, self.symbols, self.inputs, self.plan, self.work)

    @property
    def exhausted(self) -> bool:
        return self.work >= self.plan.budget

    def _charge(self, passes: int, extra: int = 0) -> None:
        self.work += passes * len(self.codes) + _CALL + extra

    def _resolve_futures(self, resolution: float) -> None:
        if self.inputs:  # Longer futures would tell of how the inputs were chosen.
            labels = np.where(self.codes == BREAK, -1, self.codes.astype(np.int64))
            self.futures = Futures(labels, np.array(self.inputs))
            return
        leaves = int(min(max(2 * self.symbols, resolution * math.sqrt(len(self.codes))), 64))
        labels = label_words(self.codes, self.symbols, False, leaves, 16)
        self.futures = Futures(labels, np.zeros(max(labels.max() + 1, 1), np.int64))
        self._charge(20)

    def offer(self, start: Candidate) -> Candidate:
        """Polish a candidate, and keep it if it is the best so far."""
        allowance = int(min(max(self.plan.budget - self.work, MILLION // 2), 300 * MILLION))
        found, work = polish(start, self.codes, self.futures, allowance)
        self._charge(0, work)
        if found.evidence > self.best.evidence + 1e-6:
            self.best = found
        return found

    def propose(
        self, pasts: Ints, rival: Candidate, patience: int = 3, warm: bool = False
    ) -> Candidate:
        """Compress the pasts to fewer states. Returns the best result, or a better rival.

        If `warm`, the pasts refine the rival's states, and Blahut–Arimoto starts from those.
        """
        joint = tabulate(pasts, self.futures.labels)
        start = _states_of(pasts, rival if warm else self.memoryless, len(joint))
        self._charge(3)
        found: dict[float, Candidate] = {}
        misses, previous = 0, -math.inf
        for partition in partitions(joint, self.futures.inputs, start):
            table, path = vote(pasts, partition, self.codes, self.symbols)
            candidate = assess(table, self.codes, path, self.inputs)
            self._charge(6, joint.size * table.shape[1] + 12 * table.size)
            misses = 0 if candidate.evidence > previous else misses + 1
            previous = max(previous, candidate.evidence) if found else previous
            found[candidate.evidence] = candidate
            if misses > patience and table.shape[1] > 2 * rival.states + 6:
                break
        for evidence in sorted(found, reverse=True)[:2]:
            polished = self.offer(found[evidence])
            rival = polished if polished.evidence > rival.evidence + 1e-6 else rival
        return rival

    def _recursive_pasts(self, start: Candidate) -> Iterator[Ints]:
        """A past is the state k steps ago and the k symbols since, for k = 1, 2..."""
        pasts = start.path[:-1].astype(np.int64)
        for _ in range(_RECURSION_DEPTH):
            pasts = extend_pasts(pasts, self.codes, self.symbols, _MOST_PASTS)
            self._charge(3)
            yield pasts

    def recurse(self, start: Candidate) -> None:
        """Feed a machine's own states back into the bottleneck for as long as that helps."""
        while True:
            for pasts in self._recursive_pasts(start):
                if self.exhausted:
                    return
                if (found := self.propose(pasts, start, warm=True)) is not start:
                    start = found
                    break
            else:
                return

    def underfit(self, margin: float = 0.0) -> bool:
        """Whether recent symbols tell more about the future than the best machine's state does."""
        if self._tested is None or self._tested[0] is not self.best:
            self._tested = self.best, max(map(self._dependence, self._recursive_pasts(self.best)))
        return self._tested[1] > self.plan.threshold + margin

    def _dependence(self, pasts: Ints) -> float:
        joint = tabulate(pasts, self.futures.labels)
        self._charge(3, 4 * joint.size)
        return dependence(joint, self.futures.inputs, _states_of(pasts, self.best, len(joint)))

    def unroll_loops(self) -> None:
        self._charge(2)
        for candidate in unrolled(self.best, self.codes):
            self._charge(6)
            if candidate.evidence > self.best.evidence:
                self.offer(candidate)

    def from_words(self, attempt: int) -> None:
        """Start afresh from the pasts of a context tree."""
        resolution, symbols_per_past = _RESOLUTIONS[attempt % len(_RESOLUTIONS)]
        self._resolve_futures(resolution)
        leaves = min(max(len(self.codes) // symbols_per_past, 8), _MOST_PASTS)
        pasts = label_words(self.codes, self.symbols, True, leaves, MAX_STATES)
        self._charge(40)
        self.recurse(self.propose(pasts, self.memoryless))

    def from_beliefs(self, states: int, rounds: int, work: int, seed: int) -> None:
        """Start afresh from the states of a hidden Markov model, looking in on it as it trains."""
        if self.symbols * states**2 > _MOST_PARAMETERS:
            return
        model = HiddenModel(self.symbols, self.inputs, states, seed)
        for turn in range(rounds):
            # One more round follows success, as the last few states come slowest.
            done, record = self.exhausted or (turn and self._satisfied()), self.best.evidence
            model.train(self.codes, work // rounds)
            self._charge(states * 16, work // rounds)
            pasts = model.label(self.codes)
            found = self.propose(pasts, self.memoryless, MAX_STATES)
            if model.large:
                pasts = extend_pasts(pasts, self.codes, self.symbols, _MOST_PASTS)
                found = self.propose(pasts, found, MAX_STATES)
            if found.evidence > record:
                self.recurse(found)
            if done:
                return

    def _satisfied(self, margin: float = 0.0) -> bool:
        trusted = self.plan.attempt is not None or len(self.codes) >= _SMALL_SAMPLE
        return trusted and not self.underfit(margin)

    def routine(self, attempt: int) -> None:
        """What a scheduled refit can afford: carry on from the best so far, if it underfits."""
        if self.plan.hidden_states:
            self.unroll_loops()
        if self.exhausted or not self.underfit():
            return
        n, record = len(self.codes), self.best.evidence
        if self.best.states > 1:
            self.recurse(self.best)
            if self.exhausted or (self.best.evidence > record and not self.underfit()):
                return
        hidden = self.plan.hidden_states and few_symbols(self.symbols, self.inputs)
        if hidden and _TINY_SAMPLE < n < _LARGE_SAMPLE and not self.exhausted:
            states = int(min(max(0.55 * math.sqrt(n), 10), 28))
            work = int(min(12_000 * n, 20 * MILLION, self.plan.budget - self.work))
            self.from_beliefs(states, _LOOKS, work, attempt)
        if not self.exhausted and self.underfit():
            self.from_words(attempt)

    def thorough(self) -> None:
        n = len(self.codes)
        if self.exhausted:
            return
        self.from_words(0)
        self.unroll_loops()
        self.recurse(self.best)
        if n >= _LARGE_SAMPLE and self.underfit(_GROSSLY):
            self.from_beliefs(92, 9, 2250 * MILLION, 0)
        for attempt in range(1, len(_RESOLUTIONS)):
            if self.exhausted or self._satisfied(attempt - 1):
                return
            self.from_words(attempt)
            for seed in 2 * attempt, 2 * attempt + 1:
                self.from_beliefs(10 + seed, 2 * _LOOKS, min(50_000 * n, 15 * MILLION), seed)
        if n >= _SMALL_SAMPLE and self.underfit(_GROSSLY):
            self.from_beliefs(40, 3, 18_000 * n, 0)
