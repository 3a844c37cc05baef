"""One stream of readings. It passes each through its stages, which own their state.

`_take` is the path of one reading, and handles every case. `_take_batch` runs the same stages over
many, but only as far as nothing out of the ordinary happens.
"""

import dataclasses
import math
from collections.abc import Callable, Iterable
from typing import Any, Self, TypeVar, overload

import msgspec
import numpy as np
from numpy.typing import NDArray

from predinf_stream import information
from predinf_stream.detect import episodes, kernels
from predinf_stream.detect.detector import Detector
from predinf_stream.detect.episodes import WARM_UP
from predinf_stream.detect.incidents import (
    ALARM,
    NOTICE,
    AlarmEvent,
    Finding,
    Incidents,
    Source,
    count_of,
)
from predinf_stream.detect.silence import SHORTEST_ALARM, UnusableRun, silence
from predinf_stream.detect.sources import LimitCheck, report_modes
from predinf_stream.forecast.prediction import Prediction
from predinf_stream.forecast.predictor import Predictor
from predinf_stream.forecast.smooth import SmoothModel
from predinf_stream.information import (
    EntropyCurve,
    Hierarchy,
    Information,
    LearningCurve,
    SmallMachine,
)
from predinf_stream.kernel import Codes, Floats
from predinf_stream.learn.symbols import SavedSymbolModel, SymbolModel
from predinf_stream.machine.epsilon import EpsilonMachine
from predinf_stream.machine.limits import BREAK
from predinf_stream.machine.snapshot import Snapshot
from predinf_stream.machine.transducer import Transducer
from predinf_stream.modes.forecast import Wait
from predinf_stream.modes.habits import ModeFinding
from predinf_stream.modes.outlook import Mode
from predinf_stream.modes.stage import Modes, SavedModes
from predinf_stream.refit.job import Fit, RefitJob
from predinf_stream.settings import StreamSettings
from predinf_stream.state import codec
from predinf_stream.state.codec import Section
from predinf_stream.state.records import Fields
from predinf_stream.steps import IGNORED, Step, Steps
from predinf_stream.symbolise import readings, timing
from predinf_stream.symbolise.local_time import local_time, local_times
from predinf_stream.symbolise.quantiser import CATEGORIES, Quantiser
from predinf_stream.symbolise.readings import Reading
from predinf_stream.symbolise.timing import Timing
from predinf_stream.upgrade import sections_of_format_1

Input = TypeVar("Input")

MAX_FILL = 4096  # Steps for which a value is held. A longer pause is a gap.
_SMALLEST_BATCH, _LARGEST_BATCH = 24, 16_384


class StreamState(msgspec.Struct):
    """Where a stream has got to."""

    n: int = 0
    last_value: float | str | None = None
    time: float | None = None
    broken: bool = True  # Nothing has been learned since the history broke.
    tick: int | None = None  # The last step learned.
    unusable: UnusableRun = msgspec.field(default_factory=UnusableRun)
    limits: LimitCheck = msgspec.field(default_factory=LimitCheck)


_SETTINGS, _STATE = Section("settings", StreamSettings), Section("state", StreamState)
_TIMING, _SYMBOLS = Section("timing", Fields), Section("symbols", SavedSymbolModel)
_DETECTOR, _INCIDENTS = Section("detector", dict[str, Fields]), Section("incidents", Incidents)
_MODES, _SMOOTH = Section("modes", SavedModes), Section("forecast", dict[str, Fields])
_SMALL = Section("small_machine", list[SmallMachine])


def _setting(name: str) -> Any:
    """A property for a setting that may change while the stream runs."""

    def change(stream: "Stream", value: object) -> None:
        stream._configure(msgspec.structs.replace(stream._settings, **{name: value}))

    return property(lambda stream: getattr(stream._settings, name), change)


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
        self._state, self._timing = StreamState(), Timing()
        self._detector, self._incidents = Detector(), Incidents()
        self._modes = Modes()
        self._smooth: SmoothModel | None = None
        self._settings = StreamSettings()
        self._small: list[SmallMachine] = []  # The last one asked for, if any.
        self._configure(
            StreamSettings(
                kind, auto_refit, sensitivity, bins, step, timezone, unit, minimum, maximum
            )
        )
        self._symbols = SymbolModel(kind, self._settings.bins, self._settings.auto_refit)

    def _configure(self, settings: StreamSettings) -> None:
        zone, time = self._settings.timezone, self._state.time
        self._settings = settings = settings.checked()
        self._limits = settings.limits
        if self._smooth and time is not None:
            self._smooth.shift_clock(local_time(settings.timezone, time) - local_time(zone, time))
        self._modes.configure(settings.unit, settings.timezone, settings.sensitivity)
        self._detector.set_sensitivity(settings.sensitivity)

    def update(
        self, value: object, time: Any = None, *, given: object = None, merge_repeats: bool = False
    ) -> Step:
        """Score a reading, then learn it. None and NaN are gaps, which break the history.

        `given` is the input that came before it. With `merge_repeats`, a radio's repeat of the
        last reading is not learned.
        """
        reading: Any = value
        if type(value) is not str:
            if self._settings.kind == "symbol":
                reading = readings.as_symbol(value)
            elif type(value) is not float or not -readings.LARGEST <= value <= readings.LARGEST:
                reading = readings.as_reading(value)
        if time is not None and (type(time) is not float or not 0 <= time < readings.LATEST):
            time = readings.as_time(time)
        given = None if given is None else readings.as_reading(given)
        return self._take(reading, time, given, bool(merge_repeats))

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
        items = readings.as_readings(values, self._settings.kind == "symbol")
        count, merge = len(items), bool(merge_repeats)
        seconds = None if times is None else readings.as_times(times, count)
        inputs = None if given is None else readings.as_readings(given, False)
        if inputs is not None and len(inputs) != count:
            raise ValueError(f"{count} readings need {count} inputs, not {len(inputs)}")
        out = Steps.blank(count)
        at, reach = 0, 1024
        while at < count:
            taken = 0
            if count - at >= _SMALLEST_BATCH:
                part = slice(at, at + reach)
                clock = None if seconds is None else seconds[part]
                sources = None if inputs is None else inputs[part]
                taken = self._take_batch(items[part], clock, sources, merge, out, at)
            at += taken
            # Where batches are cut short, looking far ahead would be wasted.
            singly = 0 if taken == reach else 1 if taken >= _SMALLEST_BATCH else _SMALLEST_BATCH
            reach = min(4 * taken + 256, _LARGEST_BATCH)
            for i in range(at, min(at + singly, count)):
                time = None if seconds is None or math.isnan(seconds[i]) else float(seconds[i])
                if report_silence and time is not None:
                    self._report_pause(time)
                source = None if inputs is None else readings.as_reading(inputs[i])
                step = self._take(readings.as_reading(items[i]), time, source, merge)
                out.surprise_bits[i], out.anomaly_score[i] = step.surprise_bits, step.anomaly_score
                out.alarm[i], out.learned[i] = step.alarm, step.learned
                out.state_ids[i] = self._symbols.state_id
            at += singly
        return out

    def _take(self, value: Reading, time: float | None, given: Reading, merge: bool) -> Step:
        if type(value) is str:
            value = self._symbols.read_word(value)
        if value is None:
            self._break()
            self._modes.interrupt()
            return Step(0.0, 1.0, True, False) if self._note_unusable(None, time) else IGNORED
        state = self._state
        if type(value) is str and self._symbols.kind == "number":
            alarm = self._note_unusable(value, time)
            step = self._take_in_time(value, time, given, merge)
            return Step(step.surprise_bits, 1.0, True, step.learned) if alarm else step
        if state.unusable.length:
            state.unusable.end()
        if Source.OVERDUE in self._incidents.causes:
            self._incidents.finish(Source.OVERDUE, "A reading has come again.", time, state.n)
        return self._take_in_time(value, time, given, merge)

    def _note_unusable(self, word: str | None, time: float | None) -> bool:
        """Returns whether this reading starts an alarm."""
        run = self._state.unusable
        run.add(word, self._state.time)
        return (
            self._state.n >= WARM_UP
            and run.is_fault(time, self._timing.cadence)
            and self._start_overdue(run.finding(), time)
        )

    def _take_in_time(
        self, value: str | float, time: float | None, given: Reading, merge: bool
    ) -> Step:
        if time is None:
            return self._learn(value, math.nan, 1.0, given)
        verdict, span = self._timing.arrive(time, value == self._state.last_value, merge)
        self._state.time = time
        if self._settings.step:
            return self._take_on_grid(value, time, given, self._settings.step)
        if verdict == timing.REPEAT:
            return IGNORED
        if verdict == timing.AFTER_GAP:
            self._break()
        return self._learn(value, time, span, given)

    def _take_on_grid(self, value: str | float, time: float, given: Reading, step: float) -> Step:
        """Learn one reading a step: the first to arrive in it, or else the last before it."""
        state, tick = self._state, math.floor(time / step)
        last_tick, last_value, state.tick = state.tick, state.last_value, tick
        filled = []
        if last_tick is not None and last_value is not None and not state.broken:
            if tick == last_tick:
                state.last_value = value
                return IGNORED
            if last_tick < tick <= last_tick + MAX_FILL:
                ticks = range(last_tick + 1, tick)
                filled = [self._learn(last_value, t * step, step, given) for t in ticks]
            else:
                self._break()
        steps = [*filled, self._learn(value, time, step, given)]
        score, alarm = max(s.anomaly_score for s in steps), any(s.alarm for s in steps)
        return Step(steps[-1].surprise_bits, score, alarm, True)

    def _break(self) -> None:
        if not self._state.broken:
            self._state.broken = True
            self._symbols.break_history()
            self._detector.note_gap()

    def _learn(self, value: str | float, time: float, span: float, given: Reading) -> Step:
        state, symbols, detector = self._state, self._symbols, self._detector
        # A dead sensor's one word, over and over, does not make it a stream of symbols.
        if value != state.last_value or state.n < WARM_UP:
            symbols.settle_kind(value, state.n)
        state.last_value, state.broken = value, False
        state.n += 1
        known = len(symbols.names)
        signal, code, surprise, change = symbols.take(value, span, given)
        if len(symbols.names) < known:
            self._renumber_symbols(unscored=1)
        level = math.nan if math.isnan(time) else self._modes_of_its_kind().take(value, time)
        quantiser, score, event, alarm = symbols.quantiser, 0.0, episodes.NOTHING, False
        if symbols.kind != "number":
            score, event = detector.take_symbol(code, time, surprise, change, level)
        elif quantiser and not isinstance(value, str):
            if not (self._smooth and detector.has_numbers) or state.n == WARM_UP:
                self._smooth = self._start_numbers(quantiser, time - span, before_last=True)
            clock = local_time(self._settings.timezone, time)
            row = time, clock, surprise, change, value, signal, span, level, _as_term(given)
            score, event = detector.take_number(self._smooth, self._labels, code, *row)
            if Source.LIMITS in self._incidents.causes or not self._within_limits(value):
                limits = self._limits, self.unit, _or_none(time), state.n
                alarm = state.limits.check(self._incidents, value, *limits)
        findings = self._modes.take_findings()
        if event or findings or Source.MOMENT in self._incidents.causes:
            alarm |= self._report(event, findings, time, state.n)
        if quantiser and quantiser.until_review <= 0:
            self._review(quantiser, time)
        return Step(surprise, detector.score_alarm() if alarm else score, alarm, True)

    def _within_limits(self, values: Any) -> Any:
        return (self._limits[0] <= values) & (values <= self._limits[1])

    @property
    def _labels(self) -> bool:
        """Whether the readings are symbols, or a few numbers that stand for them."""
        quantiser = self._symbols.quantiser
        return not quantiser or quantiser.state.coding == CATEGORIES

    def _start_numbers(self, quantiser: Quantiser, time: float, before_last: bool) -> SmoothModel:
        """A new model of the kept readings, of which the last to count came at `time`."""
        clock = local_time(self._settings.timezone, time)
        return self._detector.start_numbers(quantiser, clock, before_last)

    def _modes_of_its_kind(self) -> Modes:
        """The modes start afresh when the readings turn out to be of another kind."""
        quantiser = self._symbols.quantiser
        kind = "counter" if quantiser and quantiser.state.counter else self._symbols.kind
        if kind not in (self._modes.kind, "auto"):
            self._modes = Modes(kind)
            self._configure(self._settings)
        return self._modes

    def _report(self, event: int, findings: list[ModeFinding], time: float, n: int) -> bool:
        """Bring what the `n`th reading showed to the incidents. True if an alarm started."""
        incidents, detector, when = self._incidents, self._detector, _or_none(time)
        incidents.finish(Source.MOMENT, "It has passed.", when, n)
        alarm = n > WARM_UP and report_modes(incidents, findings, when, n)
        if event == episodes.STARTED:
            weekly = bool(self._smooth and self._smooth.weekly)
            finding = detector.finding(self._labels, self._symbols.names, self.unit, weekly)
            alarm |= incidents.begin(Source.READINGS, finding, when, n)
            detector.link_to(incidents.count)
        elif event:
            incidents.finish(
                Source.READINGS, detector.ending(event, self._labels, self.unit), when, n
            )
            if event == episodes.ACCEPTED and self._smooth:
                self._smooth.accept()
        return alarm

    def _review(self, quantiser: Quantiser, time: float) -> None:
        """Let the symbols catch up with the readings."""
        cadence = 0.0 if math.isnan(time) else self._settings.step or self._timing.cadence
        was_counter = quantiser.state.counter
        if self._symbols.review(cadence >= timing.MIN_CADENCE):
            self._renumber_symbols(unscored=0)
        if quantiser.state.counter != was_counter:
            self._smooth = self._start_numbers(quantiser, time, before_last=False)

    def _renumber_symbols(self, unscored: int) -> None:
        codes = self._symbols.snapshot().recent
        self._detector.forget_symbols(codes[codes != BREAK][: -unscored or None])

    def _batch_limit(self, numbers: bool) -> float:
        """How many readings a batch may take before one must go singly."""
        state = self._state
        if state.broken or state.unusable.length or self._settings.step:
            return 0
        if not self._incidents.causes.keys().isdisjoint((Source.OVERDUE, Source.LIMITS)):
            return 0
        if numbers and not (self._smooth and self._detector.has_numbers):
            return 0
        warming = WARM_UP - 1 - state.n if numbers and state.n < WARM_UP else math.inf
        return min(self._symbols.batch_limit(numbers), warming)

    def _take_batch(
        self,
        values: Floats | list[Any],
        times: Floats | None,
        given: Floats | list[Any] | None,
        merge: bool,
        out: Steps,
        at: int,
    ) -> int:
        """Take readings until one needs `_take`, fill `out` from `at`, and say how many."""
        state, symbols, numbers = self._state, self._symbols, isinstance(values, np.ndarray)
        plain = math.inf if given is None else symbols.until_input(given)
        values = values[: int(min(self._batch_limit(numbers), plain, len(values)))]
        if numbers:
            values = values[: np.append(self._within_limits(values), False).argmin()]
        if not (count := len(values)):
            return 0
        table = np.zeros((kernels.ROWS, count))
        table[[kernels.TIME, kernels.CLOCK, kernels.LEVEL]], table[kernels.SPAN] = math.nan, 1.0
        if times is not None:  # On trial, since a counter's codes depend on its times.
            table[kernels.TIME] = times[:count]
            items = np.asarray(values, None if numbers else object)
            same = np.append(values[0] == state.last_value, items[1:] == items[:-1])
            count = self._timing.peek(table[kernels.TIME], same, merge, table[kernels.SPAN])
        table[kernels.SIGNAL], codes = symbols.peek(values, table[kernels.SPAN])
        if not (count := len(codes := codes[:count])):
            return 0
        values, rows = values[:count], table[:, :count]
        if times is not None:
            times, state.time = rows[kernels.TIME], float(times[count - 1])
            self._timing.arrive_many(times, same, merge, rows[kernels.SPAN])
            rows[kernels.LEVEL] = self._modes_of_its_kind().take_many(values, times)
        if numbers:
            rows[kernels.VALUE] = values
            if times is not None:
                rows[kernels.CLOCK] = local_times(self._settings.timezone, times)
            if given is not None:
                rows[kernels.GIVEN] = [_as_term(readings.as_reading(x)) for x in given[:count]]
        rows[kernels.SURPRISE], rows[kernels.CHANGE] = symbols.take_many(
            values, rows[kernels.SPAN], rows[kernels.SIGNAL], codes, out.state_ids[at : at + count]
        )
        self._score_batch(codes, table, out.alarm[at:])
        out.surprise_bits[at : at + count] = rows[kernels.SURPRISE]
        out.anomaly_score[at : at + count] = rows[kernels.SCORE]
        state.n += count
        state.last_value = float(values[-1]) if numbers else values[-1]
        return count

    def _score_batch(self, codes: Codes, table: Floats, alarms: NDArray[np.bool_]) -> None:
        """Run the detector over a batch, stopping wherever there is something to report."""
        model = self._smooth if self._symbols.quantiser else None
        waiting, done = self._modes.take_findings(), 0
        while done < len(codes):
            stop = waiting[0].index + 1 if waiting else len(codes)
            stop = done + 1 if Source.MOMENT in self._incidents.causes else stop
            done, event = self._detector.take_many(model, self._labels, codes, table, done, stop)
            findings = [finding for finding in waiting if finding.index < done]
            del waiting[: len(findings)]
            if self._report(event, findings, table[kernels.TIME, done - 1], self._state.n + done):
                alarms[done - 1], table[kernels.SCORE, done - 1] = (
                    True,
                    self._detector.score_alarm(),
                )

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
        if not isinstance(horizon, int | np.integer) or horizon < 1:
            raise ValueError(f"horizon must be a whole number from 1 up, not {horizon!r}")
        if after is not None:
            if not 0 <= after < readings.LATEST:
                raise ValueError(f"after must be a number of seconds from 0 up, not {after!r}")
            if not (cadence := self._settings.step or self._timing.cadence):
                return None
            horizon = max(round(after / cadence), 1)
        held = None if given is None else readings.as_reading(given)
        return self._predictor(held).predict(horizon, after, _as_term(held))

    def suggest(self, inputs: Iterable[Input]) -> Input:
        """The one of `inputs` to try next, to learn the most about the transducer."""
        choices = list(inputs)
        return choices[self._symbols.suggest(list(map(readings.as_reading, choices)))]

    def _predictor(self, given: Reading = None) -> Predictor:
        time, settings = self._state.time, self._settings
        clock = math.nan if time is None else local_time(settings.timezone, time)
        period = 1.0 if time is None else settings.step or self._timing.period
        return Predictor(
            self._symbols, self._modes, self._smooth, clock, period, self._detector.surprise, given
        )

    @property
    def modes(self) -> list[Mode]:
        """Empty unless the readings have times, and dwell at levels."""
        return self._modes.modes

    @property
    def mode(self) -> str | None:
        """The present mode's name."""
        return outlook.mode if (outlook := self._modes.outlook()) else None

    def time_left(self, now: Any = None) -> Wait | None:
        """Seconds until the present mode ends, from the last reading or else from `now`."""
        outlook = self._modes.outlook(None if now is None else readings.as_time(now))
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
        wait = self._symbols.expected_wait(readings.as_symbol(symbol) or "")
        if wait is None:
            raise ValueError(f"{symbol!r} is not a symbol of this stream")
        return wait

    @property
    def kind(self) -> str:
        """Either "symbol" or "number", or "auto" until the first reading."""
        return self._symbols.kind

    @property
    def n(self) -> int:
        """Readings learned."""
        return self._state.n

    @property
    def value(self) -> float | str | None:
        """The last reading, or None if it had no value."""
        run = self._state.unusable
        return run.word if run.length else self._state.last_value

    @property
    def time(self) -> float | None:
        """The last time that came with a value."""
        return self._state.time

    @property
    def progress(self) -> float:
        """From 0 to 1 through the warm-up, in which there are no scores or alarms."""
        return min(self._state.n / WARM_UP, 1.0)

    @property
    def status(self) -> str:
        return "learning" if self._state.n < WARM_UP else "ready"

    @property
    def state(self) -> str | None:
        """The machine's likeliest present state, or None just after a break."""
        return self._symbols.state

    @property
    def alphabet(self) -> tuple[str, ...]:
        return tuple(self._symbols.names)

    @property
    def mean_surprise_bits(self) -> float:
        return self._detector.total_surprise / max(self._state.n, 1)

    @property
    def anomaly_score(self) -> float:
        """That of the last reading learned."""
        return self._detector.score

    @property
    def incident(self) -> AlarmEvent | None:
        """The start of the alarm that is open, if one is."""
        return self._incidents.open_with(ALARM)

    @property
    def notice(self) -> AlarmEvent | None:
        """The start of the notice that is open, if one is."""
        return self._incidents.open_with(NOTICE)

    def take_events(self, notices: bool = False) -> list[AlarmEvent]:
        """The starts and ends of alarms since the last call, and on request those of notices."""
        return self._incidents.take_events(notices)

    def open_incident(self, kind: str, reason: str, time: float | None = None) -> bool:
        """Start an alarm on evidence from outside the stream, unless one is open already."""
        return self._incidents.begin(Source.OUTSIDE, Finding(kind, reason), time, self.n)

    def close_incident(self, kind: str, reason: str, time: float | None = None) -> None:
        """What `open_incident` reported is over."""
        self._incidents.finish(Source.OUTSIDE, reason, time, self.n)

    def restore_incident(self, start: AlarmEvent | None) -> None:
        """After a replay that could not be exact, say which alarm had been reported as open."""
        self._incidents.restore(start)
        self._detector.restore_alarm(Source.READINGS in self._incidents.causes)

    def label(self, incident_id: str, verdict: str) -> bool:
        """After "normal", the like of an incident does not alarm. A "fault" never becomes normal.

        Returns whether the stream still remembers enough of the incident to learn from that.
        """
        if verdict not in ("normal", "fault"):
            raise ValueError(f"an incident is labelled 'normal' or 'fault', not {verdict!r}")
        incidents, count, normal = self._incidents, count_of(incident_id), verdict == "normal"
        sources = {source for source, latest in incidents.latest.items() if latest == count}
        known = count > 0 and self._detector.label(count, normal)
        if sources & {Source.MODES, Source.MOMENT}:
            self._modes.label(normal)
        if normal and Source.OVERDUE in sources:
            self._timing.expect_longest_pause()
        if normal and incidents.open and incidents.open.id == incident_id:
            if self._smooth:
                self._smooth.accept()
            for source in sources - {Source.OVERDUE, Source.LIMITS}:
                incidents.finish(source, "It was labelled normal.", self.time, self.n)
        return known or bool(sources)

    @property
    def silent_at(self) -> float | None:
        """When `check_silence` might start an incident, if no reading comes first."""
        deadline = min(self._silence_deadline(), self._modes.deadline)
        return None if deadline == math.inf else deadline

    def _silence_deadline(self) -> float:
        overdue = self._incidents.causes.get(Source.OVERDUE)
        if self._state.n < WARM_UP or self._state.time is None or overdue == ALARM:
            return math.inf
        if self._incidents.open:  # A notice would add nothing.
            return max(self._timing.silent_at, self._timing.heard_at + SHORTEST_ALARM)
        return self._timing.silent_at

    def check_silence(self, now: float) -> None:
        """Start an incident if a reading is overdue, or a mode has outlasted its habit unseen."""
        self._modes.check(now := float(now))
        if (findings := self._modes.take_findings()) and self.n > WARM_UP:
            report_modes(self._incidents, findings, now, self.n)
        if now >= self._silence_deadline():
            waited = now - self._timing.heard_at
            self._start_overdue(silence(self._timing.cadence, waited, self._state.unusable), now)

    def _start_overdue(self, finding: Finding, time: float | None) -> bool:
        alarm = self._incidents.begin(Source.OVERDUE, finding, time, self.n)
        if alarm:
            self._detector.restore_alarm(False)
        return alarm

    def _report_pause(self, until: float) -> None:
        """Report a recorded pause once, as the notice or alarm that it became."""
        if (deadline := self._silence_deadline()) < until:
            alarm_at = self._timing.heard_at + SHORTEST_ALARM
            self.check_silence(max(deadline, alarm_at) if alarm_at < until else deadline)

    @property
    def period(self) -> float | None:
        """The seconds from one reading to the next, if they come regularly."""
        return self._timing.cadence if self._timing.is_regular else None

    def heartbeat(self, time: float) -> None:
        """Readings without times came at this time. If no more come, that is a silence."""
        self._state.time = time = float(time)
        self._timing.arrive(time, True, False)

    def interrupt(self, until: float | None = None) -> None:
        """The transport was down: break the history, and learn nothing from the pause.

        If it came back at `until`, the wait for the next reading starts again from then.
        """
        self._break()
        self._modes.interrupt()
        self._timing.interrupt(None if until is None else readings.as_time(until) or 0.0)

    def refit(self, full: bool = True) -> None:
        """Search for the machine now. With `full` off, do only what a scheduled refit would."""
        self._symbols.refit(full)

    @property
    def refit_due(self) -> bool:
        return self._symbols.refit_due

    def refit_job(self, full: bool = False) -> RefitJob:
        return self._symbols.refit_job(full)

    def adopt(self, fit: Fit) -> None:
        """Take up a refit's result, unless the symbols have been replaced since its job."""
        self._symbols.adopt(fit)

    @property
    def machine(self) -> EpsilonMachine:
        return self._symbols.machine()

    @property
    def transducer(self) -> Transducer:
        """How the readings respond to what they were `given`. It has no edges until one was."""
        return self._symbols.transducer()

    def snapshot(self) -> Snapshot:
        return dataclasses.replace(self._symbols.snapshot(), timed=self._modes.information())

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
        self._small = [information.small_machine(self.snapshot(), next(iter(self._small), None))]
        return self._small[0]

    def to_bytes(self) -> bytes:
        return codec.encode(
            {
                _SETTINGS: self._settings,
                _STATE: self._state,
                _TIMING: self._timing.save(),
                _SYMBOLS: self._symbols.save(),
                _DETECTOR: self._detector.save(),
                _INCIDENTS: self._incidents,
                _MODES: self._modes.save(),
                _SMOOTH: self._smooth.save() if self._smooth else {},
                _SMALL: self._small,
            }
        )

    @classmethod
    def from_bytes(cls, stored: bytes, on_damage: Callable[[str], object] | None = None) -> Self:
        """Continues exactly as the original would. Raises ValueError if `stored` is damaged.

        With `on_damage`, a damaged stage starts afresh instead, and it is called with its name.
        """
        if codec.format_of(stored) == 1:
            stored = _upgraded(stored)
        reader, self = codec.Reader(stored, on_damage), cls()
        settings, self._state = reader.require(_SETTINGS).checked(), reader.require(_STATE)
        choices = settings.kind, settings.bins, settings.auto_refit
        symbols = reader.load(_SYMBOLS, lambda saved: SymbolModel.load(saved, *choices))
        self._symbols = symbols or SymbolModel(*choices)
        self._timing = reader.load(_TIMING, Timing.load) or self._timing
        self._detector = reader.load(_DETECTOR, Detector.load) or self._detector
        self._incidents = reader.load(_INCIDENTS, lambda saved: saved) or self._incidents
        self._modes = reader.load(_MODES, Modes.load) or self._modes
        self._small = reader.load(_SMALL, list) or []
        self._configure(settings)
        self._smooth = reader.load(
            _SMOOTH, lambda saved: SmoothModel.load(saved) if saved else None
        )
        return self

    def __reduce__(self) -> tuple[Callable[[bytes], Self], tuple[bytes]]:
        """Stages hold views into their own arrays, which a copy field by field would sever."""
        return type(self).from_bytes, (self.to_bytes(),)


def _or_none(time: float) -> float | None:
    return None if math.isnan(time) else float(time)


def _as_term(given: Reading) -> float:
    """An input as a term of a number's linear forecast."""
    return given if isinstance(given, float) else 0.0


def _upgraded(stored: bytes) -> bytes:
    try:
        sections = sections_of_format_1(codec.decode(stored, dict[str, Any]))
    except (LookupError, TypeError, AttributeError) as error:
        raise ValueError(f"the stored stream is damaged: {error!r}") from error
    return codec.encode({Section(name, object): saved for name, saved in sections.items()})
