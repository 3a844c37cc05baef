"""The stage that turns readings into symbols and learns them: bins, alphabet and learner."""

import dataclasses
import math
from collections.abc import Iterable
from itertools import repeat
from typing import Any, Self

import msgspec
import numpy as np

from predinf_stream.kernel import Codes, Floats, Ints
from predinf_stream.learn.learner import Learner, SavedLearner
from predinf_stream.learn.responses import Responses, SavedResponses
from predinf_stream.machine.epsilon import EpsilonMachine
from predinf_stream.machine.limits import BREAK
from predinf_stream.machine.snapshot import Snapshot
from predinf_stream.machine.transducer import Transducer
from predinf_stream.refit.job import Fit, RefitJob
from predinf_stream.state.arrays import require
from predinf_stream.symbolise.alphabet import Alphabet, SavedAlphabet
from predinf_stream.symbolise.bins import number_name
from predinf_stream.symbolise.quantiser import UNKNOWN, Past, Quantiser, QuantiserState
from predinf_stream.symbolise.readings import Reading, as_reading, parsed, storable

MAX_CONTRARY = 16  # So many more readings of the other kind change an automatic kind.
MAX_WORDS = 128  # Beyond this many symbols, a new word among numbers is a gap.
_GENERATION_SPAN = 1 << 44  # Each set of symbols has its own range of positions in refits.


class SavedSymbolModel(msgspec.Struct):
    kind: str
    contrary: int
    generation: int
    quantiser: QuantiserState | None
    alphabet: SavedAlphabet
    learner: SavedLearner
    responses: SavedResponses | None = None


class SymbolModel:
    """`asked_kind` is "symbol", "number" or "auto". `kind` is what the readings have shown."""

    def __init__(self, asked_kind: str, bins: int | None, auto_refit: bool) -> None:
        self._asked_kind, self._bins, self._auto_refit = asked_kind, bins, auto_refit
        self.kind = asked_kind
        self._contrary = 0
        self.settled_type: type | None = None  # Readings of this type need no `settle_kind`.
        self.renumbered = False  # `take` has changed all the codes. The caller resets it.
        self._generation = 0  # How often the symbols have been replaced.
        self.quantiser: Quantiser | None = None
        self._alphabet, self._learner = Alphabet(), Learner(auto_refit)
        self._responses: Responses | None = None  # from the first input on

    @property
    def names(self) -> list[str]:
        """The symbols, by code."""
        return self._alphabet.names

    def read_word(self, word: str) -> Reading:
        """What a string stands for in this stream."""
        if word not in self._alphabet.codes:
            word = storable(word)
        if self.kind != "number" or (self._asked_kind == "auto" and not self._binned):
            return word
        value = parsed(word)
        crowded = len(self.names) >= MAX_WORDS and word not in self._alphabet.codes
        return None if crowded and isinstance(value, str) else value

    @property
    def _binned(self) -> bool:
        return self.quantiser is not None and self.quantiser.binned

    def settle_kind(self, value: str | float, n: int) -> None:
        """An automatic kind is that of most recent readings. Exact symbols serve either."""
        kind = "symbol" if type(value) is str else "number"
        self.settled_type = type(value) if kind == self.kind and not self._contrary else None
        if self.settled_type:
            return
        if self._asked_kind != "auto" or self._binned:
            self._contrary = 0
            return
        self._contrary += 1 if kind != self.kind else -1
        if self.kind == "auto" or self._contrary > min(n / 3, MAX_CONTRARY):
            self.kind, self._contrary, self.quantiser = kind, 0, None
            self._configure(follows_changes=True)

    def take(
        self, value: str | float, span: float, given: Reading
    ) -> tuple[float, int, float, float]:
        """The signal (NaN for a symbol), the code, its surprise, and the evidence for a change."""
        if isinstance(value, str) or self.kind == "symbol":
            if self.quantiser:
                self.quantiser.skip()
            signal = math.nan
            code = self._code(value if isinstance(value, str) else number_name(value))
        else:
            if self.quantiser is None:
                self.quantiser = Quantiser(QuantiserState(self._bins))
            signal, code = self.quantiser.take(value, span, self._alphabet)
        if given is None and self._responses is None:
            surprise, change = self._learner.learn(code)
            return signal, code, surprise, change
        driven, alone = self._respond(given, code), self._learner.learn(code)
        return signal, code, *(driven or alone)

    def _code(self, symbol: str) -> int:
        alphabet = self._alphabet
        if (code := alphabet.codes.get(symbol)) is not None:
            return code
        if alphabet.full and not self.quantiser:
            kept = self._learner.drop_quiet(urgent=alphabet.is_pressing(symbol))
            if kept is not None:
                alphabet.keep_only(kept.tolist())
                self.renumbered = True
        return alphabet.code(symbol)

    def input_name(self, given: Reading) -> str | None:
        """The transducer's input, if any. Between measurements, there is the linear forecast."""
        if not isinstance(given, float):
            return given and storable(given)
        measured = self._binned or (self.kind == "number" and not given.is_integer())
        return None if measured else number_name(given)

    def until_input(self, given: Iterable[object]) -> float:
        """How many readings may pass in a batch before one comes with an input."""
        names = (self.input_name(as_reading(item)) for item in given)
        return next((i for i, name in enumerate(names) if name is not None), math.inf)

    def _respond(self, given: Reading, code: int) -> tuple[float, float] | None:
        if (name := self.input_name(given)) is None:
            self._break_responses()
            return None
        if self._responses is None:
            self._responses = Responses(Learner(self._auto_refit))
            self._configure(self._learner.follows_changes)
        return self._responses.take(name, code, self.names, self._learner)

    def _break_responses(self) -> None:
        if self._responses:
            self._responses.learner.learn(BREAK)

    def _learners(self) -> list[Learner]:
        return [self._responses.learner, self._learner] if self._responses else [self._learner]

    def _configure(self, follows_changes: bool) -> None:
        measured = self.quantiser is not None and self.quantiser.measured
        for learner in self._learners():
            learner.follows_changes, learner.measured = follows_changes, measured

    def break_history(self) -> None:
        self._learner.learn(BREAK)
        self._break_responses()
        if self.quantiser:
            self.quantiser.skip()

    def batch_limit(self, numbers: bool) -> float:
        """How many numbers, or strings, `peek` may be given."""
        if self._contrary or not bool(self.quantiser) == (self.kind == "number") == numbers:
            return 0
        return max(self.quantiser.until_review - 1, 0) if self.quantiser else math.inf

    def peek(self, values: Floats | list[Any], spans: Floats) -> tuple[Floats | float, Codes]:
        """The signals, and the codes up to the first reading that needs `take`."""
        signals: Floats | float = math.nan
        if self.quantiser:
            signals, codes = self.quantiser.peek(np.asarray(values), spans)
        else:
            known = map(self._alphabet.codes.get, values, repeat(UNKNOWN))
            codes = np.fromiter(known, np.int64, len(values))
        return signals, codes[: np.append(codes, UNKNOWN).argmin()].astype(np.uint16)

    def take_many(
        self,
        values: Floats | list[Any],
        spans: Floats,
        signals: Floats,
        codes: Codes,
        states: Ints | None = None,
    ) -> tuple[Floats, Floats]:
        """Take readings for which `peek` gave codes. Returns surprises and evidence of change."""
        if self.quantiser:
            self.quantiser.take_many(np.asarray(values), spans, signals)
        self._break_responses()
        return self._learner.learn_many(codes, states)

    def review(self, timed: bool, has_modes: bool) -> bool:
        """Let the bins catch up with the readings, and say whether the symbols were replaced."""
        assert self.quantiser
        if past := self.quantiser.review(timed, self.snapshot):
            self._relearn(past)
            self.quantiser.look_up_codes(self._alphabet)
        self._configure(self.quantiser.keeps_one_pattern(has_modes))
        return past is not None

    def _relearn(self, past: Past) -> None:
        self._generation += 1
        self._alphabet, self._learner = Alphabet(), Learner(self._auto_refit)
        self._responses = None
        self._configure(follows_changes=False)
        table = np.full(len(past.symbols) + 1, BREAK, np.uint16)  # UNKNOWN indexes the last.
        for place in dict.fromkeys(past.places[past.places != UNKNOWN].tolist()):
            table[place] = self._alphabet.code(past.symbols[place])
        self._learner.relearn(table[past.places])

    @property
    def follows_changes(self) -> bool:
        return self._learner.follows_changes

    @property
    def state(self) -> str | None:
        return self._learner.state

    @property
    def state_id(self) -> int:
        return self._learner.state_id

    def distribution(self, horizon: int, given: Reading = None) -> Floats:
        if self._responses and (name := self.input_name(given)) is not None:
            return self._responses.distribution(horizon, name, self.names, self._learner)
        return self._learner.distribution(horizon)

    def expected_wait(self, symbol: str) -> float | None:
        code = self._alphabet.codes.get(symbol)
        return None if code is None else self._learner.expected_wait(code)

    def machine(self) -> EpsilonMachine:
        return self._learner.machine(self.names)

    def transducer(self) -> Transducer:
        return self._responses.transducer() if self._responses else Transducer([])

    def suggest(self, inputs: list[Reading]) -> int:
        """The place in `inputs` of the one to try next."""
        names = [name for given in inputs if (name := self.input_name(given)) is not None]
        if not inputs:
            raise ValueError("there must be at least one input to suggest")
        if len(names) < len(inputs):
            raise ValueError("the inputs of a measurement must be strings, and no input a gap")
        return self._responses.suggest(names) if self._responses else 0

    def snapshot(self) -> Snapshot:
        return self._learner.snapshot(self.names)

    def refit(self, full: bool) -> None:
        for learner in self._learners():
            learner.refit(full)

    @property
    def refit_due(self) -> bool:
        responses = self._responses
        return self._learner.refit_due or bool(responses and responses.learner.refit_due)

    def refit_job(self, full: bool) -> RefitJob:
        """That of the transducer, if there is one, unless only the machine is due."""
        learners = self._learners()
        learner = next((learner for learner in learners if learner.refit_due), learners[0])
        job, base = learner.refit_job(full), self._generation * _GENERATION_SPAN
        return dataclasses.replace(job, position=base + job.position, regime=base + job.regime)

    def adopt(self, fit: Fit) -> None:
        generation, position = divmod(fit.position, _GENERATION_SPAN)
        if generation == self._generation and (self._responses or not fit.transducer):
            base = fit.position - position
            places = {name: getattr(fit, name) - base for name in ("position", "regime", "start")}
            learner = self._learners()[0] if fit.transducer else self._learner
            learner.adopt(msgspec.structs.replace(fit, **places))

    def save(self) -> SavedSymbolModel:
        return SavedSymbolModel(
            self.kind,
            self._contrary,
            self._generation,
            self.quantiser.save() if self.quantiser else None,
            self._alphabet.save(),
            self._learner.save(),
            self._responses.save() if self._responses else None,
        )

    @classmethod
    def load(
        cls, saved: SavedSymbolModel, asked_kind: str, bins: int | None, auto_refit: bool
    ) -> Self:
        self = cls(asked_kind, bins, auto_refit)
        self.kind, self._contrary, self._generation = saved.kind, saved.contrary, saved.generation
        self.quantiser = Quantiser(saved.quantiser) if saved.quantiser else None
        self._alphabet = Alphabet.load(saved.alphabet)
        if self.quantiser:
            self.quantiser.look_up_codes(self._alphabet)
        self._learner = Learner.load(saved.learner, auto_refit)
        self._responses = Responses.load(saved.responses, auto_refit) if saved.responses else None
        self._configure(self._learner.follows_changes)
        require(len(self.names) == self._learner.size, "alphabet")
        return self
