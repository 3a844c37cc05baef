"""One stream of readings: the library's front door."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from predinf_stream import information
from predinf_stream.information import EntropyCurve, Hierarchy, Information, LearningCurve
from predinf_stream.kernel import Floats
from predinf_stream.learner import Learner, SavedLearner
from predinf_stream.machine import EpsilonMachine
from predinf_stream.refit.job import Fit, RefitJob
from predinf_stream.snapshot import Snapshot
from predinf_stream.storage import require
from predinf_stream.symbolise.alphabet import Alphabet, SavedAlphabet

FORMAT_VERSION = 1


class Step(NamedTuple):
    surprise_bits: float
    anomaly_score: float
    alarm: bool


class Steps(NamedTuple):
    surprise_bits: Floats
    anomaly_score: Floats
    alarm: NDArray[np.bool_]


class Prediction(NamedTuple):
    probabilities: dict[str, float]
    new_symbol: float


class _Saved(msgspec.Struct):
    version: int
    alphabet: SavedAlphabet
    learner: SavedLearner
    auto_refit: bool


class Stream:
    def __init__(self, kind: str = "auto", *, auto_refit: bool = True) -> None:
        self.kind = kind
        self._alphabet, self._learner = Alphabet(), Learner(auto_refit)

    @property
    def n(self) -> int:
        return self._learner.n

    @property
    def state(self) -> str | None:
        return self._learner.state

    def update(self, value: object, time: float | None = None) -> Step:
        surprise, change = self._learner.learn(self._alphabet.code(str(value)))
        return Step(surprise, min(change, 1.0), change >= 1)

    def extend(self, values: Iterable[object], times: Iterable[float] | None = None) -> Steps:
        surprises, changes = self._learner.learn_many(self._alphabet.encode(map(str, values)))
        return Steps(surprises, np.minimum(changes, 1.0), changes >= 1)

    def predict(self, horizon: int = 1) -> Prediction:
        *known, new = self._learner.distribution(horizon).tolist()
        return Prediction(dict(zip(self._alphabet.names, known, strict=True)), new)

    def expected_wait(self, symbol: str) -> float:
        """The expected number of readings up to and including the next `symbol`."""
        return self._learner.expected_wait(self._alphabet.codes[symbol])

    def refit(self, full: bool = True) -> None:
        """Search for the machine now. With `full` off, do only what a scheduled refit would."""
        self._learner.refit(full)

    @property
    def refit_due(self) -> bool:
        return self._learner.refit_due

    def refit_job(self, full: bool = False) -> RefitJob:
        return self._learner.refit_job(full)

    def adopt(self, fit: Fit) -> None:
        self._learner.adopt(fit)

    @property
    def machine(self) -> EpsilonMachine:
        return self._learner.machine(self._alphabet.names)

    def snapshot(self) -> Snapshot:
        return self._learner.snapshot(self._alphabet.names)

    def information(self) -> Information:
        """I_pred with its 95% interval, its growth class, and how far learning has got."""
        return information.estimate(self.snapshot())

    def entropy_curve(self) -> EntropyCurve:
        """S(T) and S1(T), for the lengths that the data supports."""
        return information.entropy_curve(self.snapshot())

    def learning_curve(self) -> LearningCurve:
        """Λ(N): the bits per symbol still paid for not knowing the source."""
        return information.learning_curve(self.snapshot())

    def hierarchy(self, past: int | None = None, future: int | None = None) -> Hierarchy:
        """The best model for each number of states, from pasts and futures of these lengths."""
        return information.hierarchy(self.snapshot(), past, future)

    def to_bytes(self) -> bytes:
        learner = self._learner
        return msgspec.msgpack.encode(
            _Saved(FORMAT_VERSION, self._alphabet.save(), learner.save(), learner.auto_refit)
        )

    @classmethod
    def from_bytes(cls, stored: bytes) -> Self:
        saved, self = msgspec.msgpack.decode(stored, type=_Saved), cls()
        self._alphabet = Alphabet.load(saved.alphabet)
        self._learner = Learner.load(saved.learner, saved.auto_refit)
        require(len(self._alphabet.names) == self._learner.size, "alphabet")
        return self
