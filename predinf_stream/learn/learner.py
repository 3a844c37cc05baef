"""Learns a stream of codes: predicts each, counts it, and refits the machine on schedule."""

import copy
import struct
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import msgspec
import numpy as np

from predinf_stream.kernel import Codes, Floats, Ints
from predinf_stream.machine.epsilon import EpsilonMachine
from predinf_stream.machine.graph import Graph, SavedGraph, state_name
from predinf_stream.machine.inputs import Inputs
from predinf_stream.machine.limits import BREAK, WINDOW
from predinf_stream.machine.snapshot import Snapshot
from predinf_stream.predict.ahead import Lookahead
from predinf_stream.predict.predictor import SHORTEST_DECAY, Batch, Predictor, SavedPredictor
from predinf_stream.refit.job import Effort, Fit, RefitJob, fit_whole
from predinf_stream.refit.schedule import RefitSchedule
from predinf_stream.refit.search import few_symbols
from predinf_stream.state.arrays import require, unpack, within

_FIRST_CHECKPOINT, _FIRST_CHECKPOINT_AFTER_CHANGE = 8, 64
_FIRST_REFIT_OF_A_PAST = 1024
_NO_STATES = np.zeros(0, np.int64)
_SHORTEST_SILENCE = 256
CHECKPOINT = struct.Struct("<3d")  # age, bits paid, bits in hindsight


class Regime(msgspec.Struct):
    """The stretch of the stream since the pattern last changed."""

    start: int = 0  # a position
    stale: bool = False  # the machine still dates from before it
    curve: bytes = b""  # of CHECKPOINTs, which take a fifth of the memory of tuples

    @property
    def checkpoints(self) -> Floats:
        return unpack(self.curve, np.float64, -1, 3)

    @property
    def next_checkpoint(self) -> int:
        if self.curve:
            return int(CHECKPOINT.unpack(self.curve[-CHECKPOINT.size :])[0]) * 4 // 3
        return _FIRST_CHECKPOINT_AFTER_CHANGE if self.start else _FIRST_CHECKPOINT


class SavedLearner(msgspec.Struct):
    predictor: SavedPredictor
    schedule: RefitSchedule
    regime: Regime
    former: SavedGraph | None
    changes: list[int]
    next_id: int
    next_decay: int
    follows_changes: bool
    renumbered_at: int = -1
    stationary: bool = False
    next_drop: int = 0


class Learner:
    """Codes are dense, in order of first appearance. `limits.BREAK` breaks the history.

    With `auto_refit` off, the caller runs `refit_job()` when `refit_due`, and `adopt`s its result.

    `follows_changes` is turned off for the levels of a number. There a long stay at one level is
    part of the pattern, so changes are reported but nothing is forgotten. Such codes are forecast
    by other means and no machine explains them fully, so they also get less memory and search.
    """

    def __init__(self, auto_refit: bool = True, *, _predictor: Predictor | None = None) -> None:
        self.auto_refit, self.follows_changes = auto_refit, True
        self.measured = False  # A meter's noise would grow the tree for ever. The owner sets it.
        self._predictor = _predictor or Predictor()
        self._schedule, self._regime = RefitSchedule(), Regime()
        self._former: Graph | None = None
        self._changes: list[int] = []  # positions, within the window
        self._next_id, self._next_decay = 1, SHORTEST_DECAY
        self._stationary = False
        self._renumbered_at, self._next_drop = -1, 0  # positions
        code, result = np.zeros(1, np.uint16), np.zeros(2)
        self._one = code, result[:1], result[1:], _NO_STATES
        self._code, self._result = code.data, result.data  # These are quicker than the arrays.
        self._plan_pause()

    @property
    def n(self) -> int:
        return self._predictor.n

    @property
    def size(self) -> int:
        """How many symbols have been seen."""
        return self._predictor.symbols

    @property
    def state(self) -> str | None:
        """The likeliest current state, or None after a break."""
        state_id = self.state_id
        return None if state_id < 0 else state_name(state_id)

    @property
    def state_id(self) -> int:
        return self._predictor.likeliest_state()

    @property
    def states(self) -> int:
        return len(self._predictor.ids) if self.size else 0

    def learn(self, code: int) -> tuple[float, float]:
        """Returns the surprise in bits, and the evidence for a change, where 1 declares one."""
        self._code[0] = code
        done, has_work = self._predictor.learn(self._one)
        if has_work:
            self._learn_from(self._one, done)
        return self._result[0], self._result[1]

    def learn_many(self, codes: Codes, states: Ints | None = None) -> tuple[Floats, Floats]:
        """`states` gets the id of the likeliest state after each code, or -1 if there is none."""
        if states is not None:
            states[: len(codes)] = np.full(len(codes), -1)  # which also checks its length
        codes = np.require(codes, np.uint16, ["C", "W"])
        surprises, changes = np.empty(len(codes)), np.empty(len(codes))
        self._learn_from((codes, surprises, changes, _NO_STATES if states is None else states), 0)
        return surprises, changes

    def set_inputs(self, inputs: Inputs) -> None:
        """Give the input of each code, before the code first comes and after `load`."""
        self._predictor.set_inputs(inputs)

    @classmethod
    def fit(cls, codes: Codes) -> Self:
        """One model of all the codes, however many: nothing is taken for a change, or forgotten."""
        codes = np.require(codes, np.uint16, ["C", "W"])
        self, symbols = cls(auto_refit=False), len(np.unique(codes[codes != BREAK]))
        if not symbols:
            return self
        graph, underfit = fit_whole(codes, symbols)
        self._stationary, self._next_decay, self._next_id = True, 2**59, len(graph.ids)
        self._predictor.reserve(symbols)
        # The machine earns its weight beside the tree by counting the codes as they come.
        self._predictor.adopt(replace(graph, counts=np.sign(graph.edge_counts) / 2), 0)
        self._predictor.underfit = underfit
        self.learn_many(codes)
        self._predictor.adopt(graph, 0)
        return self

    def score(self, codes: Codes) -> Floats:
        """The surprise at each code, from a fresh start. Nothing is learned."""
        return self._predictor.score(np.append(BREAK, codes).astype(np.uint16))[1:]

    def drop_quiet(self, urgent: bool = False) -> Ints | None:
        """Forget the codes that have been silent for longer than they were in use, if many are.

        If `urgent`, the rarest make up the number. Returns the old codes of those that remain.
        """
        predictor, least = self._predictor, -(-self.size // 4)
        if not urgent and predictor.position < self._next_drop:
            return None
        self._next_drop, recent = predictor.position + _SHORTEST_SILENCE, predictor.recent()
        at = np.flatnonzero(recent != BREAK)
        first, last = np.full(self.size, WINDOW), np.full(self.size, -WINDOW)
        np.minimum.at(first, recent[at], at)
        np.maximum.at(last, recent[at], at)
        quiet = len(recent) - last > np.maximum(last - first, _SHORTEST_SILENCE)
        if quiet.sum() < least and not urgent:
            return None
        quiet[np.lexsort((last, np.bincount(recent[at], minlength=self.size), ~quiet))[:least]] = 1
        quiet[last.argmax()] = False
        predictor.keep_only(kept := np.flatnonzero(~quiet))
        self._former, self._renumbered_at = None, predictor.position
        self._schedule.restart(self.n, missed_bits=0.0)
        self._plan_pause()
        return kept

    def relearn(self, codes: Codes) -> None:
        """Start from a past that is known whole, and so needs none of a young stream's refits."""
        self._schedule.due = max(self._schedule.due, min(len(codes), _FIRST_REFIT_OF_A_PAST))
        self._predictor.reserve(int(codes[codes != BREAK].max(initial=0)) + 1)
        self._plan_pause()
        self.learn_many(codes)

    def _learn_from(self, batch: Batch, done: int) -> None:
        """Do what the kernel paused for and resume it, until all codes are learned."""
        codes, states, has_work = batch[0], batch[3], done > 0
        while True:
            if has_work:
                self._run_due_work(in_bulk=len(codes) > 1)
                if len(states):  # A refit may have named it anew.
                    states[done - 1] = self._predictor.likeliest_state()
            if done == len(codes):
                return
            self._predictor.admit(int(codes[done]))
            done, has_work = self._predictor.learn(batch, done)

    def _run_due_work(self, in_bulk: bool) -> None:
        """Each task has its own trigger, so an extra call changes nothing."""
        predictor = self._predictor
        if predictor.change_declared and self.follows_changes and not self._stationary:
            self._begin_regime()
        elif predictor.change_declared:
            predictor.dismiss_change()
        if self.n >= self._next_decay:
            self._next_decay = self.n + predictor.decay()
        underfit = self._schedule.underfits > 0 or self._stationary
        predictor.make_room(underfit, not self._low_budget, in_bulk)
        if self.auto_refit and self.refit_due:
            self.adopt(self.refit_job().run())
        if (age := predictor.age) >= self._regime.next_checkpoint:
            hindsight = age * predictor.graph().fitted_bits
            self._regime.curve += CHECKPOINT.pack(age, predictor.bits, hindsight)
        self._plan_pause()

    def _plan_pause(self) -> None:
        n = self.n
        checkpoint = n + self._regime.next_checkpoint - self._predictor.age
        refit = self._schedule.due if self.auto_refit else checkpoint
        self._predictor.pause_at(min(checkpoint, refit, self._next_decay))

    def _begin_regime(self) -> None:
        predictor, graph = self._predictor, self._predictor.graph()
        if not self._regime.stale and (
            self._former is None or 4 * graph.counts.sum() >= min(self._former.counts.sum(), WINDOW)
        ):
            self._former = graph
        # The detector tends to date a change too early, and old symbols would spoil the new fit.
        start = self._predictor.position - predictor.dismiss_change() // 2
        missed_bits = predictor.rates.machine - predictor.rates.mixture
        self._schedule.restart(self.n, missed_bits)
        self._regime = Regime(max(start, self._regime.start + 1), stale=True)
        self._note_change(start)
        predictor.restart()

    def _note_change(self, position: int) -> None:
        self._changes = [*(at for at in self._changes if at > position - WINDOW), position]

    @property
    def _regime_length(self) -> int:
        return self._predictor.position - self._regime.start

    @property
    def _low_budget(self) -> bool:
        return self.measured or not self.follows_changes

    @property
    def refit_due(self) -> bool:
        return self.n >= self._schedule.due

    def refit_job(self, full: bool = False) -> RefitJob:
        predictor = self._predictor
        schedule, n, age = self._schedule, self.n, self._regime_length
        hidden = predictor.underfit and few_symbols(self.size, predictor.inputs)
        missed_bits = predictor.rates.machine - predictor.rates.mixture
        effort = schedule.effort(n, age, missed_bits if hidden and not self._low_budget else 0)
        return RefitJob(
            recent=predictor.recent(),
            position=self._predictor.position,
            regime=self._regime.start,
            graph=predictor.graph(),
            follows_changes=self.follows_changes,
            stale=self._regime.stale,
            unproven=predictor.underfit or not schedule.fruitless,
            former=self._former and self._former.widened(self.size, predictor.inputs),
            futures=predictor.futures.copy(),
            row_edges=predictor.row_edges,
            next_id=self._next_id,
            effort=Effort.FULL if full else effort,
            plan=schedule.plan(n, age, self.states, low_budget=self._low_budget),
        )

    def adopt(self, fit: Fit) -> None:
        """Take up a refit's result, unless the pattern or the codes have changed since its job."""
        unseen = self._predictor.position - fit.position
        require(unseen >= 0 and 0 <= fit.start <= fit.position, "refit")
        if fit.regime != self._regime.start or fit.position <= self._renumbered_at:
            return
        if fit.graph is not None:
            graph = Graph.load(fit.graph, self.size)
            self._predictor.adopt(graph, unseen)
            self._predictor.credit_machine(fit.bits)
            self._next_id = max(self._next_id, max(graph.ids) + 1)
            self._regime.stale = False
            if fit.start > fit.regime:
                self._note_change(fit.start)
        if fit.start < fit.regime:
            self._changes = [at for at in self._changes if at <= fit.start]
        self._regime.start = fit.start
        age = self._regime_length - unseen
        self._schedule.record(fit, self.n - unseen, age, low_budget=self._low_budget)
        if fit.underfit is not None:
            self._predictor.underfit = fit.underfit
        if fit.underfit is False and self._schedule.underfits == 0:
            self._predictor.trim_tree()
        self._plan_pause()

    def refit(self, full: bool = True) -> None:
        self.adopt(self.refit_job(full).run())

    def distribution(self, horizon: int = 1, given: int = 0) -> Floats:
        """The chance of each code `horizon` readings from now, and last that of a new symbol."""
        chances = self._predictor.distribution(given)
        if horizon > 1 and chances[-1] < 1:
            chances[:-1] = self._lookahead(given).symbol_after(horizon) * (1 - chances[-1])
        return chances

    def expected_wait(self, code: int) -> float:
        return self._lookahead().wait_for(code)

    def _lookahead(self, given: int = 0) -> Lookahead:
        predictor = self._predictor
        return Lookahead(
            predictor.graph(), predictor.state_weights(), predictor.frequencies(), given
        )

    def graph(self) -> Graph:
        return self._predictor.graph()

    def recent(self) -> Codes:
        """The last codes of the present pattern."""
        return self._predictor.recent(self._regime_length)

    def machine(self, names: Sequence[str]) -> EpsilonMachine:
        return self._predictor.graph().machine(names)

    def snapshot(self, names: Sequence[str]) -> Snapshot:
        recent = self._predictor.recent()
        curve = self._regime.checkpoints
        return Snapshot(
            n=self.n,
            symbols=tuple(names),
            recent=recent,
            window=recent[max(0, len(recent) - self._regime_length) :],
            changes=sum(at > self._predictor.position - len(recent) for at in self._changes),
            graph=self._predictor.graph(),
            rates=self._predictor.rates,
            curve_n=curve[:, 0].astype(np.int64),
            curve_bits=curve[:, 1],
            curve_ideal_bits=curve[:, 2],
            measured=self.measured,
        )

    def save(self) -> SavedLearner:
        return SavedLearner(
            self._predictor.save(),
            copy.copy(self._schedule),
            copy.copy(self._regime),
            self._former.save() if self._former else None,
            list(self._changes),
            self._next_id,
            self._next_decay,
            self.follows_changes,
            self._renumbered_at,
            self._stationary,
            self._next_drop,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """Copy through the saved form, since a copied view no longer shares its array's memory."""
        return type(self).load, (self.save(), self.auto_refit), (self.measured, self.graph().inputs)

    def __setstate__(self, set_by_owner: tuple[bool, Inputs]) -> None:
        self.measured, inputs = set_by_owner
        self.set_inputs(inputs)

    @classmethod
    def load(cls, saved: SavedLearner, auto_refit: bool = True) -> Self:
        """Raises ValueError if what was saved is damaged."""
        self = cls(auto_refit, _predictor=Predictor.load(saved.predictor))
        self._schedule, self._regime = saved.schedule, saved.regime
        self._former = Graph.load(saved.former, self.size) if saved.former else None
        self._changes, self._next_id = saved.changes, saved.next_id
        self._next_decay, self.follows_changes = saved.next_decay, saved.follows_changes
        self._renumbered_at, self._stationary = saved.renumbered_at, saved.stationary
        self._next_drop = saved.next_drop
        counters = [*msgspec.structs.astuple(saved.schedule), saved.next_decay]
        require(
            0 <= saved.regime.start <= self._predictor.position
            and saved.next_id > max(self._predictor.ids)
            and all(abs(counter) < 2**60 for counter in counters)
            and within(saved.regime.checkpoints, 0, 1e18),
            "learner",
        )
        self._plan_pause()
        return self
