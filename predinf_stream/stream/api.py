"""The library's interface to one stream."""

import dataclasses
import math
from collections.abc import Callable, Iterable
from typing import Any, Self, TypeVar, overload

import msgspec
import numpy as np

from predinf_stream import information
from predinf_stream.detect.episodes import WARM_UP
from predinf_stream.detect.incidents import (
    ALARM,
    NOTICE,
    AlarmEvent,
    Finding,
    Origin,
)
from predinf_stream.forecast.prediction import Prediction
from predinf_stream.forecast.predictor import StreamPredictor
from predinf_stream.information import (
    EntropyCurve,
    Hierarchy,
    Information,
    LearningCurve,
    SmallMachine,
)
from predinf_stream.machine.epsilon import EpsilonMachine
from predinf_stream.machine.snapshot import Snapshot
from predinf_stream.machine.transducer import Transducer
from predinf_stream.modes.forecast import Wait
from predinf_stream.modes.outlook import Mode
from predinf_stream.refit.job import Fit, RefitJob
from predinf_stream.stream import alarms, intake
from predinf_stream.stream.settings import StreamSettings
from predinf_stream.stream.stages import Stages
from predinf_stream.stream.steps import Step, Steps
from predinf_stream.symbolise import readings
from predinf_stream.symbolise.local_time import local_time
from predinf_stream.symbolise.readings import LARGEST, LATEST, Reading

Input = TypeVar("Input")
_WHOLE_NUMBERS = int, np.integer


def _setting(name: str) -> Any:
    """A property for a setting that may change while the stream runs."""

    def change(stream: "Stream", value: object) -> None:
        stream._stages.configure(msgspec.structs.replace(stream._stages.settings, **{name: value}))

    return property(lambda stream: getattr(stream._stages.settings, name), change)


class Stream:
    """Learns one stream of symbols or numbers, predicts it, and says when it does the unusual.

    `kind` is "symbol", "number", or "auto" to go by the readings' types. `sensitivity` multiplies
    the odds of every anomaly score. `bins` forces that many equally likely bins on numbers, and
    `step` learns one reading every so many seconds, holding the last value in between. With
    `auto_refit` off, the caller runs `refit_job()` when `refit_due`, and `adopt`s the result.
    `timezone` is a name such as "Europe/Paris", and `unit` is for names and reasons. A number
    below `minimum` or above `maximum` is always an alarm.

    >>> stream = Stream()
    >>> steps = stream.extend(["on", "off", "off"] * 100)
    >>> round(stream.predict().probabilities["on"], 1)
    1.0
    """

    sensitivity: float = _setting("sensitivity")
    timezone: str | None = _setting("timezone")
    unit: str = _setting("unit")
    minimum: float | None = _setting("minimum")
    maximum: float | None = _setting("maximum")

    def __init__(
        self,
        kind: str = "auto",
        *,
        auto_refit: bool = True,
        sensitivity: float = 1.0,
        bins: int | None = None,
        step: float | None = None,
        timezone: str | None = None,
        unit: str = "",
        minimum: float | None = None,
        maximum: float | None = None,
    ) -> None:
        choices = kind, auto_refit, sensitivity, bins, step, timezone, unit, minimum, maximum
        self._stages = Stages(StreamSettings(*choices))

    def update(
        self, value: object, time: Any = None, *, given: object = None, merge_repeats: bool = False
    ) -> Step:
        """Score a reading, then learn it. None and NaN are gaps, which break the history.

        `given` is the input that came before it. With `merge_repeats`, a radio's repeat of the
        last reading is not learned.
        """
        reading: Any = value
        stages = self._stages
        if type(value) is not str:
            if stages.settings.kind == "symbol":
                reading = readings.as_symbol(value)
            elif type(value) is not float or not abs(value) <= LARGEST:
                reading = readings.as_reading(value)
        if time is not None and (type(time) is not float or not (time >= 0.0 and time < LATEST)):
            time = readings.as_time(time)
        given = None if given is None else readings.as_reading(given)
        return intake.take(stages, reading, time, given, merge_repeats)

    def extend(
        self,
        values: Iterable[object],
        times: Iterable[Any] | None = None,
        *,
        given: Iterable[object] | None = None,
        merge_repeats: bool = False,
        report_silence: bool = False,
    ) -> Steps:
        """What `update` gives one by one, but faster.

        With `report_silence`, for recorded data, long pauses also count as silent incidents.
        """
        values, times = readings.with_times(values, times)
        items = readings.as_readings(values, self._stages.settings.kind == "symbol")
        count, merge = len(items), bool(merge_repeats)
        seconds = None if times is None else readings.as_times(times, count)
        inputs = None if given is None else readings.as_readings(given, False)
        if inputs is not None and len(inputs) != count:
            raise ValueError(f"{count} readings need {count} inputs, not {len(inputs)}")
        return intake.take_many(self._stages, items, seconds, inputs, merge, report_silence)

    @overload
    def predict(self, horizon: int = 1, *, given: object = None) -> Prediction: ...
    @overload
    def predict(
        self, horizon: int = 1, *, after: float | None, given: object = None
    ) -> Prediction | None: ...
    def predict(
        self, horizon: int = 1, *, after: float | None = None, given: object = None
    ) -> Prediction | None:
        """The reading `horizon` readings from now, or else `after` so many seconds.

        Only `after` can give None: it needs readings with times.
        """
        if not isinstance(horizon, _WHOLE_NUMBERS) or horizon < 1:
            raise ValueError(f"horizon must be a whole number from 1 up, not {horizon!r}")
        if after is not None:
            if not 0 <= after < LATEST:
                raise ValueError(f"after must be a number of seconds from 0 up, not {after!r}")
            if not (cadence := self._stages.settings.step or self._stages.timing.cadence):
                return None
            horizon = max(round(after / cadence), 1)
        held = None if given is None else readings.as_reading(given)
        return self._predictor(held).predict(horizon, after)

    def suggest(self, inputs: Iterable[Input]) -> Input:
        """The one of `inputs` to try next, to learn the most about the transducer."""
        choices = list(inputs)
        return choices[self._stages.symbols.suggest(list(map(readings.as_reading, choices)))]

    def _predictor(self, given: Reading = None) -> StreamPredictor:
        stages = self._stages
        clock, period = math.nan, 1.0
        if (time := stages.state.time) is not None:
            clock = local_time(stages.settings.timezone, time)
            period = stages.settings.step or stages.timing.period
        surprise = stages.detector.last_surprise
        return StreamPredictor(
            stages.symbols, stages.modes, stages.smooth, clock, period, surprise, given
        )

    @property
    def modes(self) -> list[Mode]:
        """Empty unless the readings have times, and dwell at levels."""
        return self._stages.modes.modes

    @property
    def mode(self) -> str | None:
        """The present mode's name."""
        return outlook.mode if (outlook := self._stages.modes.outlook()) else None

    def time_left(self, now: Any = None) -> Wait | None:
        """Seconds until the present mode ends, from the last reading or else from `now`."""
        outlook = self._stages.modes.outlook(None if now is None else readings.as_time(now))
        return outlook.time_left() if outlook else None

    def time_until(self, target: object) -> Wait | None:
        """Seconds until the readings next cross this number, or this symbol next comes."""
        value = readings.as_symbol(target) if self.kind == "symbol" else readings.as_reading(target)
        if isinstance(value, str) and self.kind == "number":
            value = readings.parsed(value)
        if value is None:
            raise ValueError(f"time_until needs a number or a symbol, not {target!r}")
        return self._predictor().time_until(value)

    def expected_wait(self, symbol: object) -> float:
        """The expected number of readings up to and including the next `symbol`."""
        wait = self._stages.symbols.expected_wait(readings.as_symbol(symbol) or "")
        if wait is None:
            raise ValueError(f"{symbol!r} is not a symbol of this stream")
        return wait

    @property
    def kind(self) -> str:
        """Either "symbol" or "number", or "auto" until the first reading."""
        return self._stages.symbols.kind

    @property
    def n(self) -> int:
        """Readings learned."""
        return self._stages.state.n

    @property
    def value(self) -> float | str | None:
        """The last reading, or None if it had no value."""
        run = self._stages.state.unusable
        return run.word if run.length else self._stages.state.last_value

    @property
    def time(self) -> float | None:
        """The last time that came with a value."""
        return self._stages.state.time

    @property
    def progress(self) -> float:
        """From 0 to 1 through the warm-up, in which there are no scores or alarms."""
        return min(self._stages.state.n / WARM_UP, 1.0)

    @property
    def status(self) -> str:
        return "learning" if self._stages.state.n < WARM_UP else "ready"

    @property
    def state(self) -> str | None:
        """The machine's likeliest present state, or None just after a break."""
        return self._stages.symbols.state

    @property
    def alphabet(self) -> tuple[str, ...]:
        return tuple(self._stages.symbols.names)

    @property
    def mean_surprise_bits(self) -> float:
        return self._stages.detector.total_surprise / max(self._stages.state.n, 1)

    @property
    def anomaly_score(self) -> float:
        """That of the last reading learned."""
        return self._stages.detector.score

    @property
    def incident(self) -> AlarmEvent | None:
        """The start of the alarm that is open, if one is."""
        return self._stages.incidents.open_with(ALARM)

    @property
    def notice(self) -> AlarmEvent | None:
        """The start of the notice that is open, if one is."""
        return self._stages.incidents.open_with(NOTICE)

    def take_events(self, notices: bool = False) -> list[AlarmEvent]:
        """The starts and ends of alarms since the last call, and on request those of notices."""
        return self._stages.incidents.take_events(notices)

    def open_incident(self, kind: str, reason: str, time: float | None = None) -> bool:
        """Start an alarm on evidence from outside the stream, unless one is open already."""
        return self._stages.incidents.begin(Origin.OUTSIDE, Finding(kind, reason), time, self.n)

    def close_incident(self, reason: str, time: float | None = None) -> None:
        """What `open_incident` reported is over."""
        self._stages.incidents.finish(Origin.OUTSIDE, reason, time, self.n)

    def restore_incident(self, start: AlarmEvent | None) -> None:
        """After a replay that could not be exact, say which alarm had been reported as open."""
        self._stages.incidents.restore(start)
        self._stages.detector.restore_alarm(Origin.READINGS in self._stages.incidents.causes)

    def label(self, incident_id: str, verdict: str) -> bool:
        """After "normal", the like of an incident does not alarm. A "fault" never becomes normal.

        Returns whether the stream still remembers enough of the incident to learn from that.
        """
        return alarms.label(self._stages, incident_id, verdict)

    @property
    def silent_at(self) -> float | None:
        """When `check_silence` might start an incident, if no reading comes first."""
        deadline = min(alarms.silence_deadline(self._stages), self._stages.modes.deadline)
        return None if deadline == math.inf else deadline

    def check_silence(self, now: float) -> None:
        """Start an incident if a reading is overdue, or a mode has outlasted its habit unseen."""
        alarms.check_silence(self._stages, float(now))

    def report_pause(self, until: float) -> None:
        """In recorded data, the next reading comes at this time: as `report_silence` does."""
        alarms.report_pause(self._stages, float(until))

    @property
    def period(self) -> float | None:
        """The seconds from one reading to the next, if they come regularly."""
        return self._stages.timing.cadence if self._stages.timing.is_regular else None

    def heartbeat(self, time: float) -> None:
        """Readings without times came at this time. If no more come, that is a silence."""
        self._stages.state.time = time = float(time)
        self._stages.timing.arrive(time, True, False)

    def interrupt(self, until: float | None = None) -> None:
        """The transport was down: break the history, and learn nothing from the pause.

        If it came back at `until`, the wait for the next reading starts again from then.
        """
        intake.break_history(self._stages)
        self._stages.modes.interrupt()
        self._stages.timing.interrupt(None if until is None else readings.as_time(until) or 0.0)

    def refit(self, full: bool = True) -> None:
        """Search for the machine now. With `full` off, do only what a scheduled refit would."""
        self._stages.symbols.refit(full)

    @property
    def refit_due(self) -> bool:
        return self._stages.symbols.refit_due

    def refit_job(self, full: bool = False) -> RefitJob:
        return self._stages.symbols.refit_job(full)

    def adopt(self, fit: Fit) -> None:
        """Take up a refit's result, unless the symbols have been replaced since its job."""
        self._stages.symbols.adopt(fit)

    @property
    def machine(self) -> EpsilonMachine:
        return self._stages.symbols.machine()

    @property
    def transducer(self) -> Transducer:
        """How the readings respond to what they were `given`. It has no edges until one was."""
        return self._stages.symbols.transducer()

    def snapshot(self) -> Snapshot:
        return dataclasses.replace(
            self._stages.symbols.snapshot(), timed=self._stages.modes.information()
        )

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

    def small_machine(self) -> SmallMachine:
        """The hierarchy's best model of a few states. Each starts from the last one's ids."""
        self._stages.small = [
            information.small_machine(self.snapshot(), next(iter(self._stages.small), None))
        ]
        return self._stages.small[0]

    def to_bytes(self) -> bytes:
        return self._stages.to_bytes()

    @classmethod
    def from_bytes(cls, stored: bytes, on_damage: Callable[[str], object] | None = None) -> Self:
        """Continues exactly as the original would. Raises ValueError if `stored` is damaged.

        With `on_damage`, a damaged stage starts afresh instead, and it is called with its name.
        """
        self = cls.__new__(cls)
        self._stages = Stages.from_bytes(stored, on_damage)
        return self

    def __reduce__(self) -> tuple[Callable[[bytes], Self], tuple[bytes]]:
        """Stages hold views into their own arrays, which a copy field by field would sever."""
        return type(self).from_bytes, (self.to_bytes(),)
