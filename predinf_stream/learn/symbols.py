"""The stage that turns readings into symbols and learns them: bins, alphabet and learner."""

import dataclasses
import math
from itertools import repeat
from typing import Any, Self

import msgspec
import numpy as np

from predinf_stream.kernel import Codes, Floats
from predinf_stream.learn.learner import Learner, SavedLearner
from predinf_stream.machine.epsilon import EpsilonMachine
from predinf_stream.machine.limits import BREAK
from predinf_stream.machine.snapshot import Snapshot
from predinf_stream.refit.job import Fit, RefitJob
from predinf_stream.state.arrays import require
from predinf_stream.symbolise.alphabet import Alphabet, SavedAlphabet
from predinf_stream.symbolise.bins import number_name
from predinf_stream.symbolise.quantiser import UNKNOWN, Past, Quantiser, QuantiserState
from predinf_stream.symbolise.readings import Reading, parsed, storable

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


class SymbolModel:
    """`asked_kind` is "symbol", "number" or "auto". `kind` is what the readings have shown."""

    def __init__(self, asked_kind: str, bins: int | None, auto_refit: bool) -> None:
        self._asked_kind, self._bins, self._auto_refit = asked_kind, bins, auto_refit
        self.kind = asked_kind
        self._contrary = 0
        self._generation = 0  # How often the symbols have been replaced.
        self.quantiser: Quantiser | None = None
        self._alphabet, self._learner = Alphabet(), Learner(auto_refit)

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
        if kind == self.kind and not self._contrary:
            return
        if self._asked_kind != "auto" or self._binned:
            self._contrary = 0
            return
        self._contrary += 1 if kind != self.kind else -1
        if self._contrary > min(n / 3, MAX_CONTRARY):
            self.kind, self._contrary, self.quantiser = kind, 0, None
            self._learner.follows_changes = True

    def take(self, value: str | float, span: float) -> tuple[float, int, float, float]:
        """The signal (NaN for a symbol), the code, its surprise, and the evidence for a change."""
        if isinstance(value, str) or self.kind == "symbol":
            if self.quantiser:
                self.quantiser.skip()
            signal = math.nan
            code = self._alphabet.code(value if isinstance(value, str) else number_name(value))
        else:
            if self.quantiser is None:
                self.quantiser = Quantiser(QuantiserState(self._bins))
            signal, code = self.quantiser.take(value, span, self._alphabet)
        surprise, change = self._learner.learn(code)
        return signal, code, surprise, change

    def break_history(self) -> None:
        self._learner.learn(BREAK)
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
        self, values: Floats | list[Any], spans: Floats, signals: Floats, codes: Codes
    ) -> tuple[Floats, Floats]:
        """Take readings for which `peek` gave codes. Returns surprises and evidence of change."""
        if self.quantiser:
            self.quantiser.take_many(np.asarray(values), spans, signals)
        return self._learner.learn_many(codes)

    def review(self, timed: bool) -> bool:
        """Let the bins catch up with the readings, and say whether the symbols were replaced."""
        assert self.quantiser
        if past := self.quantiser.review(timed, self.snapshot):
            self._relearn(past)
        self._learner.follows_changes = self.quantiser.keeps_one_pattern()
        return past is not None

    def _relearn(self, past: Past) -> None:
        self._generation += 1
        self._alphabet, self._learner = Alphabet(), Learner(self._auto_refit)
        self._learner.follows_changes, self._learner.binned = False, True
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

    def distribution(self, horizon: int) -> Floats:
        return self._learner.distribution(horizon)

    def expected_wait(self, symbol: str) -> float | None:
        code = self._alphabet.codes.get(symbol)
        return None if code is None else self._learner.expected_wait(code)

    def machine(self) -> EpsilonMachine:
        return self._learner.machine(self.names)

    def snapshot(self) -> Snapshot:
        return self._learner.snapshot(self.names)

    def refit(self, full: bool) -> None:
        self._learner.refit(full)

    @property
    def refit_due(self) -> bool:
        return self._learner.refit_due

    def refit_job(self, full: bool) -> RefitJob:
        job, base = self._learner.refit_job(full), self._generation * _GENERATION_SPAN
        return dataclasses.replace(job, position=base + job.position, regime=base + job.regime)

    def adopt(self, fit: Fit) -> None:
        generation, position = divmod(fit.position, _GENERATION_SPAN)
        if generation == self._generation:
            base = fit.position - position
            places = {name: getattr(fit, name) - base for name in ("position", "regime", "start")}
            self._learner.adopt(msgspec.structs.replace(fit, **places))

    def save(self) -> SavedSymbolModel:
        return SavedSymbolModel(
            self.kind,
            self._contrary,
            self._generation,
            self.quantiser.save() if self.quantiser else None,
            self._alphabet.save(),
            self._learner.save(),
        )

    @classmethod
    def load(
        cls, saved: SavedSymbolModel, asked_kind: str, bins: int | None, auto_refit: bool
    ) -> Self:
        self = cls(asked_kind, bins, auto_refit)
        self.kind, self._contrary, self._generation = saved.kind, saved.contrary, saved.generation
        self.quantiser = Quantiser(saved.quantiser) if saved.quantiser else None
        self._alphabet = Alphabet.load(saved.alphabet)
        self._learner = Learner.load(saved.learner, auto_refit)
        self._learner.binned = self._binned
        require(len(self.names) == self._learner.size, "alphabet")
        return self
