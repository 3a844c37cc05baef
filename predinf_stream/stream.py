"""One stream of readings: the library's front door."""

import dataclasses
import math
from collections.abc import Iterable
from typing import Any, Self

import msgspec
import numpy as np

from predinf_stream import information
from predinf_stream.forecast.prediction import (
    Forecast,
    Prediction,
    Probabilities,
    forecast_ahead,
    forecast_from_chances,
    near_certain,
)
from predinf_stream.information import EntropyCurve, Hierarchy, Information, LearningCurve
from predinf_stream.kernel import Floats
from predinf_stream.learn.learner import Learner, SavedLearner
from predinf_stream.machine.epsilon import EpsilonMachine
from predinf_stream.machine.snapshot import Snapshot
from predinf_stream.pipeline import Course, Pipeline, Step, Steps
from predinf_stream.refit.job import Fit, RefitJob
from predinf_stream.score import judge, reasons
from predinf_stream.score.detector import AlarmEvent, Incidents
from predinf_stream.score.forecast import LAST
from predinf_stream.score.watch import WARM_UP
from predinf_stream.state.arrays import require
from predinf_stream.state.records import Fields, pack_fields, unpack_fields
from predinf_stream.symbolise import readings, rhythm
from predinf_stream.symbolise.alphabet import Alphabet, SavedAlphabet
from predinf_stream.symbolise.quantiser import CATEGORIES, Quantiser, QuantiserState

FORMAT_VERSION = 1
KINDS = ("auto", "symbol", "number")
MAX_BINS = 256
_SMALLEST_BATCH, _LARGEST_BATCH = 24, 16_384
_FORESEEN_BITS = 0.15  # A learner that paid less than this for the last reading knows its way.
_GENERATION_SPAN = 1 << 44  # Each set of symbols has its own range of positions in refits.


class _Versioned(msgspec.Struct):
    version: int


class _Saved(_Versioned):
    course: Course
    rhythm: Fields
    quantiser: QuantiserState | None
    alphabet: SavedAlphabet
    learner: SavedLearner
    detector: dict[str, Fields]
    incidents: Incidents


class Stream(Pipeline):
    """Learns one stream of symbols or numbers, predicts it, and says when it does the unusual.

    `kind` is "symbol", "number", or "auto" to go by the readings' types. `sensitivity` multiplies
    the odds of every anomaly score. `bins` forces that many equally likely bins on numbers, and
    `step` learns one reading every so many seconds, holding the last value in between. With
    `auto_refit` off, the caller runs `refit_job()` when `refit_due`, and `adopt`s the result.

    >>> stream = Stream()
    >>> steps = stream.extend(["on", "off", "off"] * 100)
    >>> round(stream.predict().probabilities["on"], 1)
    1.0
    """

    def __init__(
        self,
        kind: str = "auto",
        *,
        auto_refit: bool = True,
        sensitivity: float = 1.0,
        bins: int | None = None,
        step: float | None = None,
    ) -> None:
        if kind not in KINDS:
            raise ValueError(f"kind must be one of {', '.join(KINDS)}, not {kind!r}")
        if bins is not None and bins not in range(2, MAX_BINS + 1):
            raise ValueError(f"bins must be a whole number from 2 to {MAX_BINS}, not {bins!r}")
        if step is not None and not 1e-6 <= step < math.inf:
            raise ValueError(f"step must be a positive number of seconds, not {step!r}")
        bins, step = bins and int(bins), step and float(step)
        super().__init__(Course(kind, bool(auto_refit), 1.0, bins, step, kind))
        self.sensitivity = sensitivity

    def update(self, value: object, time: Any = None, *, merge_repeats: bool = False) -> Step:
        """Score a reading, then learn it. None and NaN are gaps, which break the history.

        With `merge_repeats`, a radio's repeat of the last reading is not learned.
        """
        reading: Any = value
        if type(value) is not str:
            if self._course.asked_kind == "symbol":
                reading = readings.as_symbol(value)
            elif type(value) is not float or not -readings.LARGEST <= value <= readings.LARGEST:
                reading = readings.as_reading(value)
        if time is not None and (type(time) is not float or not 0 <= time < readings.LATEST):
            time = readings.as_time(time)
        return self._take(reading, time, bool(merge_repeats))

    def extend(
        self,
        values: Iterable[object],
        times: Iterable[Any] | None = None,
        *,
        merge_repeats: bool = False,
        report_silence: bool = False,
    ) -> Steps:
        """What `update` gives one by one, but faster.

        With `report_silence`, for recorded data, long pauses also count as silent incidents.
        """
        items = readings.as_readings(values, self._course.asked_kind == "symbol")
        count, merge = len(items), bool(merge_repeats)
        seconds = None if times is None else readings.as_times(times, count)
        out = Steps(np.zeros(count), np.zeros(count), np.zeros(count, bool), np.ones(count, bool))
        at, reach = 0, 1024
        while at < count:
            plain = 0
            if count - at >= _SMALLEST_BATCH:
                part = slice(at, at + reach)
                clock = None if seconds is None else seconds[part]
                plain = self._take_plain(items[part], clock, merge, out, at)
            at += plain
            # Where little is plain, looking far ahead would be wasted.
            singly = 0 if plain == reach else 1 if plain >= _SMALLEST_BATCH else _SMALLEST_BATCH
            reach = min(4 * plain + 256, _LARGEST_BATCH)
            for i in range(at, min(at + singly, count)):
                self._take_one_of(items, seconds, i, merge, report_silence, out)
            at += singly
        return out

    def _take_one_of(
        self, items: Any, times: Floats | None, i: int, merge: bool, silence: bool, out: Steps
    ) -> None:
        time = None if times is None or math.isnan(times[i]) else float(times[i])
        if silence and time is not None:
            self._report_pause(time)
        step = self._take(readings.as_reading(items[i]), time, merge)
        out.surprise_bits[i], out.anomaly_score[i] = step.surprise_bits, step.anomaly_score
        out.alarm[i], out.learned[i] = step.alarm, step.learned

    def predict(self, horizon: int = 1) -> Prediction:
        """The reading `horizon` readings from now."""
        if not isinstance(horizon, int | np.integer) or horizon < 1:
            raise ValueError(f"horizon must be a whole number from 1 up, not {horizon!r}")
        *known, new = self._learner.distribution(horizon).tolist()
        probabilities = Probabilities(zip(self._alphabet.names, known, strict=True))
        if not self._quantiser:
            return Prediction(probabilities, new)
        expected, low, high = self._forecast(self._quantiser, probabilities, horizon)
        return Prediction(probabilities, new, expected, (low, high))

    def _forecast(self, quantiser: Quantiser, chances: Probabilities, horizon: int) -> Forecast:
        gauge, forecast, *_, cycles = self._detector.numbers
        if quantiser.state.coding == CATEGORIES:
            expected, low, high = forecast_from_chances(quantiser.state.exact, chances)
            if horizon == 1 and forecast[0]["leader"] == LAST:
                expected = quantiser.state.last
            return expected, min(low, expected), max(high, expected)
        if horizon > 1:
            return forecast_ahead(quantiser.kept()[0], horizon)
        course = self._course
        span = 1.0 if course.time is None else course.step or float(self._rhythm[0]["beat"])
        time = math.nan if course.time is None else course.time + span
        expected, low, high = judge.forecast_next(gauge, forecast, cycles, time)
        if quantiser.state.exact and self._detector.watch[0]["surprise"] < _FORESEEN_BITS:
            expected = near_certain(chances, quantiser.state.exact, otherwise=expected)
        return quantiser.in_units((expected, min(low, expected), max(high, expected)), span)

    def expected_wait(self, symbol: object) -> float:
        """The expected number of readings up to and including the next `symbol`."""
        code = self._alphabet.codes.get(readings.as_symbol(symbol) or "")
        if code is None:
            raise ValueError(f"{symbol!r} is not a symbol of this stream")
        return self._learner.expected_wait(code)

    @property
    def kind(self) -> str:
        """Either "symbol" or "number", or "auto" until the first reading."""
        return self._course.kind

    @property
    def n(self) -> int:
        """Readings learned."""
        return self._course.n

    @property
    def value(self) -> float | str | None:
        """The last reading."""
        return self._course.value

    @property
    def time(self) -> float | None:
        """The last time that came with a reading."""
        return self._course.time

    @property
    def progress(self) -> float:
        """From 0 to 1 through the warm-up, in which there are no scores or alarms."""
        return min(self._course.n / WARM_UP, 1.0)

    @property
    def status(self) -> str:
        return "learning" if self._course.n < WARM_UP else "ready"

    @property
    def state(self) -> str | None:
        """The machine's likeliest present state, or None just after a break."""
        return self._learner.state

    @property
    def alphabet(self) -> tuple[str, ...]:
        return tuple(self._alphabet.names)

    @property
    def mean_surprise_bits(self) -> float:
        return float(self._detector.watch[0]["total_surprise"]) / max(self._course.n, 1)

    @property
    def anomaly_score(self) -> float:
        """That of the last reading learned."""
        return float(self._detector.watch[0]["score"])

    @property
    def sensitivity(self) -> float:
        return self._course.sensitivity

    @sensitivity.setter
    def sensitivity(self, sensitivity: float) -> None:
        if not 0 < sensitivity < math.inf:
            raise ValueError(f"sensitivity must be a positive number, not {sensitivity!r}")
        self._course.sensitivity = float(sensitivity)
        self._detector.set_sensitivity(min(self._course.sensitivity, 1e100))

    @property
    def incident(self) -> AlarmEvent | None:
        """The start of the incident that is open, if one is."""
        return self._incidents.open

    def take_events(self) -> list[AlarmEvent]:
        """The starts and ends of incidents since the last call."""
        events, self._incidents.events = self._incidents.events, []
        return events

    @property
    def silent_at(self) -> float | None:
        """When `check_silence` would start an incident, if no reading comes first."""
        deadline = min(self._deadlines())
        return None if deadline == math.inf else deadline

    def _deadlines(self) -> tuple[float, float]:
        """When the sensor counts as silent, and when its value has held for too long."""
        if self._course.n < WARM_UP or self._incidents.awaits_reading:
            return math.inf, math.inf
        silent_at, held_since = rhythm.waiting(self._rhythm)
        return silent_at, held_since + judge.longest_hold(self._detector.watch)

    def check_silence(self, now: float) -> None:
        """Start an incident if a reading is overdue. The next reading ends it."""
        silent_at, stuck_at = self._deadlines()
        if now < min(silent_at, stuck_at) or self._course.time is None:
            return
        timing, watch = self._rhythm[0], self._detector.watch[0]
        if stuck_at <= silent_at:
            symbol = readings.as_symbol(self._course.value) or ""
            why = reasons.held(watch, watch["slot"], symbol, now - timing["changed_at"], over=False)
        else:
            why = reasons.silent(timing["cadence"], now - self._course.time)
        self._incidents.end("The readings have stopped.", float(now), self.n)
        self._incidents.start(why, float(now), self.n)
        self._incidents.awaits_reading = True
        watch["open"], watch["excused"] = 0, 1

    def _report_pause(self, until: float) -> None:
        if self._deadlines()[0] < until:
            self.check_silence(min(self._deadlines()))

    def interrupt(self, until: float | None = None) -> None:
        """The transport was down: break the history, and learn nothing from the pause.

        If it came back at `until`, the wait for the next reading starts again from then.
        """
        self._break()
        self._rhythm["interrupted"] = 1
        if until is not None:
            self._rhythm["heard_at"] = readings.as_time(until) or 0.0

    def refit(self, full: bool = True) -> None:
        """Search for the machine now. With `full` off, do only what a scheduled refit would."""
        self._learner.refit(full)

    @property
    def refit_due(self) -> bool:
        return self._learner.refit_due

    def refit_job(self, full: bool = False) -> RefitJob:
        job, base = self._learner.refit_job(full), self._course.generation * _GENERATION_SPAN
        return dataclasses.replace(job, position=base + job.position, regime=base + job.regime)

    def adopt(self, fit: Fit) -> None:
        """Take up a refit's result, unless the symbols have been replaced since its job."""
        generation, position = divmod(fit.position, _GENERATION_SPAN)
        if generation == self._course.generation:
            base = fit.position - position
            places = {name: getattr(fit, name) - base for name in ("position", "regime", "start")}
            self._learner.adopt(msgspec.structs.replace(fit, **places))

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
        saved = _Saved(
            FORMAT_VERSION,
            self._course,
            pack_fields(self._rhythm),
            self._quantiser.save() if self._quantiser else None,
            self._alphabet.save(),
            self._learner.save(),
            self._detector.save(),
            self._incidents,
        )
        return msgspec.msgpack.encode(saved)

    @classmethod
    def from_bytes(cls, stored: bytes) -> Self:
        """Continues exactly as the original would. Raises ValueError if `stored` is damaged."""
        try:
            version = msgspec.msgpack.decode(stored, type=_Versioned).version
            if version > FORMAT_VERSION:
                raise ValueError(f"the stream was saved in format {version}, by a newer release")
            saved = msgspec.msgpack.decode(stored, type=_Saved)
        except (msgspec.DecodeError, RecursionError) as error:
            raise ValueError(f"the stored stream is damaged: {error}") from error
        course = saved.course
        self = cls(course.asked_kind, bins=course.bins, step=course.step)
        self._course, self._incidents = course, saved.incidents
        unpack_fields(saved.rhythm, self._rhythm)
        self._quantiser = Quantiser(saved.quantiser) if saved.quantiser else None
        self._alphabet = Alphabet.load(saved.alphabet)
        self._learner = Learner.load(saved.learner, course.auto_refit)
        self._learner.binned = bool(saved.quantiser and saved.quantiser.edges)
        self._detector.load(saved.detector)
        self.sensitivity = course.sensitivity
        require(
            len(self._alphabet.names) == self._learner.size
            and course.kind in KINDS
            and course.n == self._detector.watch["n"][0] >= 0
            and bool(self._quantiser) == bool(self._detector.measures),
            "stream",
        )
        return self
