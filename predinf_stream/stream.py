"""One stream of readings. It passes each through its stages, which own their state.

`_take` is the path of one reading, and handles every case. `_take_batch` runs the same stages over
many, but only as far as nothing out of the ordinary happens.
"""

import dataclasses
import math
from collections.abc import Callable, Iterable
from typing import Any, Self, overload

import msgspec
import numpy as np

from predinf_stream import information
from predinf_stream.detect.incidents import ALARM, NOTICE, AlarmEvent, Finding, Incidents, Source
from predinf_stream.detect.silence import SHORTEST_ALARM, UnusableRun, silence
from predinf_stream.forecast import from_modes
from predinf_stream.forecast.prediction import (
    Forecast,
    Prediction,
    Probabilities,
    forecast_ahead,
    forecast_from_chances,
    near_certain,
)
from predinf_stream.information import (
    EntropyCurve,
    Hierarchy,
    Information,
    LearningCurve,
    SmallMachine,
)
from predinf_stream.kernel import Floats
from predinf_stream.learn.symbols import SavedSymbolModel, SymbolModel
from predinf_stream.machine.epsilon import EpsilonMachine
from predinf_stream.machine.limits import BREAK
from predinf_stream.machine.snapshot import Snapshot
from predinf_stream.modes.forecast import Wait
from predinf_stream.modes.outlook import Mode
from predinf_stream.modes.stage import Modes, SavedModes
from predinf_stream.refit.job import Fit, RefitJob
from predinf_stream.score import judge, reasons
from predinf_stream.score.detector import Detector
from predinf_stream.score.forecast import LAST
from predinf_stream.score.watch import RECENT, STARTS, WARM_UP
from predinf_stream.settings import StreamSettings
from predinf_stream.state import codec
from predinf_stream.state.codec import Section
from predinf_stream.state.records import Fields
from predinf_stream.steps import IGNORED, Step, Steps
from predinf_stream.symbolise import readings, timing
from predinf_stream.symbolise.quantiser import CATEGORIES, EARLY_REVIEWS, Quantiser
from predinf_stream.symbolise.readings import Reading
from predinf_stream.symbolise.timing import Timing
from predinf_stream.upgrade import sections_of_format_1

MAX_FILL = 4096  # Steps for which a value is held. A longer pause is a gap.
_SMALLEST_BATCH, _LARGEST_BATCH = 24, 16_384
_FORESEEN_BITS = 0.15  # A learner that paid less than this for the last reading knows its way.


class StreamState(msgspec.Struct):
    """Where a stream has got to."""

    n: int = 0
    last_value: float | str | None = None
    time: float | None = None
    broken: bool = True  # Nothing has been learned since the history broke.
    tick: int | None = None  # The last step learned.
    unusable: UnusableRun = msgspec.field(default_factory=UnusableRun)


_SETTINGS, _STATE = Section("settings", StreamSettings), Section("state", StreamState)
_TIMING, _SYMBOLS = Section("timing", Fields), Section("symbols", SavedSymbolModel)
_DETECTOR, _INCIDENTS = Section("detector", dict[str, Fields]), Section("incidents", Incidents)
_MODES = Section("modes", SavedModes)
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
        self._small: list[SmallMachine] = []  # The last one asked for, if any.
        self._configure(
            StreamSettings(
                kind, auto_refit, sensitivity, bins, step, timezone, unit, minimum, maximum
            )
        )
        self._symbols = SymbolModel(kind, self._settings.bins, self._settings.auto_refit)

    def _configure(self, settings: StreamSettings) -> None:
        self._settings = settings = settings.checked()
        self._modes.configure(settings.unit, settings.timezone, settings.sensitivity)
        self._detector.set_sensitivity(min(self._settings.sensitivity, 1e100))

    def update(self, value: object, time: Any = None, *, merge_repeats: bool = False) -> Step:
        """Score a reading, then learn it. None and NaN are gaps, which break the history.

        With `merge_repeats`, a radio's repeat of the last reading is not learned.
        """
        reading: Any = value
        if type(value) is not str:
            if self._settings.kind == "symbol":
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
        values, times = readings.with_times(values, times)
        items = readings.as_readings(values, self._settings.kind == "symbol")
        count, merge = len(items), bool(merge_repeats)
        seconds = None if times is None else readings.as_times(times, count)
        out = Steps(np.zeros(count), np.zeros(count), np.zeros(count, bool), np.ones(count, bool))
        at, reach = 0, 1024
        while at < count:
            taken = 0
            if count - at >= _SMALLEST_BATCH:
                part = slice(at, at + reach)
                clock = None if seconds is None else seconds[part]
                taken = self._take_batch(items[part], clock, merge, out, at)
            at += taken
            # Where batches are cut short, looking far ahead would be wasted.
            singly = 0 if taken == reach else 1 if taken >= _SMALLEST_BATCH else _SMALLEST_BATCH
            reach = min(4 * taken + 256, _LARGEST_BATCH)
            for i in range(at, min(at + singly, count)):
                self._take_one_of(items, seconds, i, merge, report_silence, out)
            at += singly
        return out

    def _take_one_of(
        self, items: Any, times: Floats | None, i: int, merge: bool, silences: bool, out: Steps
    ) -> None:
        time = None if times is None or math.isnan(times[i]) else float(times[i])
        if silences and time is not None:
            self._report_pause(time)
        step = self._take(readings.as_reading(items[i]), time, merge)
        out.surprise_bits[i], out.anomaly_score[i] = step.surprise_bits, step.anomaly_score
        out.alarm[i], out.learned[i] = step.alarm, step.learned

    def _take(self, value: Reading, time: float | None, merge: bool) -> Step:
        if type(value) is str:
            value = self._symbols.read_word(value)
        if value is None:
            self._break()
            self._modes.interrupt()
            if self._detector.measures:
                self._detector.numbers.gauge["ticks"] += 1
            return Step(0.0, 1.0, True, False) if self._note_unusable(None, time) else IGNORED
        state = self._state
        if type(value) is str and self._symbols.kind == "number":
            alarm = self._note_unusable(value, time)
            step = self._take_in_time(value, time, merge)
            return Step(step.surprise_bits, 1.0, True, step.learned) if alarm else step
        if state.unusable.length:
            state.unusable.end()
        if self._incidents.source is Source.OVERDUE:
            self._incidents.end(Source.OVERDUE, "A reading has come again.", time, state.n)
        return self._take_in_time(value, time, merge)

    def _note_unusable(self, word: str | None, time: float | None) -> bool:
        """Returns whether this reading starts an alarm."""
        run = self._state.unusable
        run.add(word, self._state.time)
        return (
            self._state.n >= WARM_UP
            and run.is_fault(time, self._timing.cadence)
            and self._start_overdue(run.finding(), time)
        )

    def _take_in_time(self, value: str | float, time: float | None, merge: bool) -> Step:
        if time is None:
            return self._learn(value, math.nan, 1.0, 0.0)
        verdict, span, held = self._timing.arrive(time, value == self._state.last_value, merge)
        self._state.time = time
        if self._settings.step:
            return self._take_on_grid(value, time, self._settings.step)
        if verdict == timing.REPEAT:
            return IGNORED
        if verdict == timing.AFTER_GAP:
            self._break()
        return self._learn(value, time, span, held)

    def _take_on_grid(self, value: str | float, time: float, step: float) -> Step:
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
                filled = [self._learn(last_value, t * step, step, 0.0) for t in ticks]
            else:
                self._break()
        steps = [*filled, self._learn(value, time, step, 0.0)]
        score, alarm = max(s.anomaly_score for s in steps), any(s.alarm for s in steps)
        return Step(steps[-1].surprise_bits, score, alarm, True)

    def _break(self) -> None:
        if not self._state.broken:
            self._state.broken = True
            self._symbols.break_history()

    def _learn(self, value: str | float, time: float, span: float, held: float) -> Step:
        state, symbols, detector = self._state, self._symbols, self._detector
        # A dead sensor's one word, over and over, does not make it a stream of symbols.
        if value != state.last_value or state.n < WARM_UP:
            symbols.settle_kind(value, state.n)
        state.last_value, state.broken = value, False
        state.n += 1
        signal, code, surprise, change = symbols.take(value, span)
        if not math.isnan(time):
            self._modes_of_its_kind().take(value, time)
        if bool(detector.measures) != bool(symbols.quantiser):
            detector.measures = None
            if symbols.quantiser:
                detector.measure_numbers()
        if math.isnan(signal) and symbols.kind == "number":
            score, event = 0.0, 0
        elif math.isnan(signal):
            score, event = judge.judge_symbol(
                detector.watch, code, time, span, held, surprise, change
            )
        else:
            score, event = judge.judge_number(
                detector.watch, *detector.numbers, code, time, span, held, signal, surprise, change
            )
        alarm = bool(event) and self._announce(event, time, state.n, signal)
        if symbols.quantiser and symbols.quantiser.until_review <= 0:
            self._review(symbols.quantiser, time)
        return Step(surprise, score, alarm, True)

    def _modes_of_its_kind(self) -> Modes:
        """The modes start afresh when the readings turn out to be of another kind."""
        quantiser = self._symbols.quantiser
        kind = "counter" if quantiser and quantiser.state.counter else self._symbols.kind
        if kind not in (self._modes.kind, "auto"):
            self._modes = Modes(kind)
            self._configure(self._settings)
        return self._modes

    def _announce(self, event: int, time: float, n: int, signal: float) -> bool:
        when, quantiser = None if math.isnan(time) else time, self._symbols.quantiser
        if event != STARTS:
            self._incidents.end(Source.READINGS, self._detector.explain_end(), when, n)
            return False
        unit = quantiser.state.unit if quantiser else ""
        finding = Finding(*self._detector.explain(self._symbols.names, signal, unit))
        return self._incidents.start(Source.READINGS, finding, when, n)

    def _review(self, quantiser: Quantiser, time: float) -> None:
        """Let the symbols, and the cycle that is followed, catch up with the readings."""
        state, detector = quantiser.state, self._detector
        cadence = 0.0 if math.isnan(time) else self._settings.step or self._timing.cadence
        was_counter, scheduled = state.counter, state.review_at > 0
        replaced = self._symbols.review(cadence >= timing.MIN_CADENCE)
        if state.counter != was_counter:
            detector.measure_numbers()
            detector.prime(quantiser.signals())
        if replaced:
            codes = self.snapshot().recent
            detector.forget_symbols(codes[codes != BREAK][-RECENT:])
        detector.numbers.gauge["coding"] = state.coding
        if cadence >= 1:
            detector.follow_cycle(None)
        elif scheduled and (state.n <= 2 * EARLY_REVIEWS[-1] or state.n % 8192 < 1024):
            detector.follow_cycle(quantiser.signals())

    def _take_batch(
        self, values: Floats | list[Any], times: Floats | None, merge: bool, out: Steps, at: int
    ) -> int:
        """Take readings until one needs `_take`, fill `out` from `at`, and say how many."""
        state, symbols, numbers = self._state, self._symbols, isinstance(values, np.ndarray)
        overdue = self._incidents.source is Source.OVERDUE
        if state.broken or state.unusable.length or overdue or self._settings.step:
            return 0
        values = values[: int(min(symbols.batch_limit(numbers), len(values)))]
        if not (count := len(values)):
            return 0
        table = np.zeros((judge.ROWS, count))
        table[judge.TIME], table[judge.SPAN] = math.nan if times is None else times[:count], 1.0
        spans = table[judge.SPAN : judge.HELD + 1]
        if times is not None:  # On trial, since a counter's codes depend on its times.
            items = np.asarray(values, None if numbers else object)
            same = np.append(values[0] == state.last_value, items[1:] == items[:-1])
            count = self._timing.peek(table[judge.TIME], same, merge, spans)
        table[judge.SIGNAL], codes = symbols.peek(values, spans[0])
        if not (count := len(codes := codes[:count])):
            return 0
        if times is not None:
            self._timing.arrive_many(table[judge.TIME, :count], same, merge, spans)
            state.time = float(times[count - 1])
            self._modes_of_its_kind().take_many(values[:count], times[:count])
        surprises, changes = symbols.take_many(
            values[:count], spans[0, :count], table[judge.SIGNAL, :count], codes
        )
        table[judge.SURPRISE, :count], table[judge.CHANGE_EVIDENCE, :count] = surprises, changes
        done = 0
        while done < count:
            done, event = self._detector.score_many(codes, table, done, numbers)
            if event:
                time, signal = table[[judge.TIME, judge.SIGNAL], done - 1].tolist()
                out.alarm[at + done - 1] = self._announce(event, time, state.n + done, signal)
        out.surprise_bits[at : at + count] = surprises
        out.anomaly_score[at : at + count] = table[judge.SCORE, :count]
        state.n += count
        state.last_value = float(values[count - 1]) if numbers else values[count - 1]
        return count

    @overload
    def predict(self, horizon: int = 1) -> Prediction: ...
    @overload
    def predict(self, horizon: int = 1, *, after: float | None) -> Prediction | None: ...
    def predict(self, horizon: int = 1, *, after: float | None = None) -> Prediction | None:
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
        # A symbol's next chance stays the learner's, by which its surprise is charged.
        next_symbol = horizon == 1 and after is None and self.kind == "symbol"
        if next_symbol or (outlook := self._modes.outlook()) is None:
            return self._predict_without_modes(horizon)
        names, learned = self._symbols.names, self._symbols.distribution(1)
        if quantiser := self._symbols.quantiser:
            mixture = outlook.numbers(horizon, after)
            return from_modes.predict_numbers(mixture, quantiser.state, names, learned)
        return from_modes.predict_symbols(outlook.symbols(horizon, after), names, learned)

    def _predict_without_modes(self, horizon: int) -> Prediction:
        *known, new = self._symbols.distribution(horizon).tolist()
        probabilities = Probabilities(zip(self._symbols.names, known, strict=True))
        if not self._symbols.quantiser or not self._detector.measures:
            return Prediction(probabilities, new)
        expected, low, high = self._forecast(self._symbols.quantiser, probabilities, horizon)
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
        last_time = self._state.time
        span = 1.0 if last_time is None else self._settings.step or self._timing.period
        time = math.nan if last_time is None else last_time + span
        expected, low, high = judge.forecast_next(gauge, forecast, cycles, time)
        if quantiser.state.exact and self._detector.watch[0]["surprise"] < _FORESEEN_BITS:
            expected = near_certain(chances, quantiser.state.exact, otherwise=expected)
        return quantiser.in_units((expected, min(low, expected), max(high, expected)), span)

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
        return outlook.time_until(value) if (outlook := self._modes.outlook()) else None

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
        return float(self._detector.watch[0]["total_surprise"]) / max(self._state.n, 1)

    @property
    def anomaly_score(self) -> float:
        """That of the last reading learned."""
        return float(self._detector.watch[0]["score"])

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
        return self._incidents.start(Source.OUTSIDE, Finding(kind, reason), time, self.n)

    def close_incident(self, kind: str, reason: str, time: float | None = None) -> None:
        """End an alarm of this kind that `open_incident` started, if it is still open."""
        if self.incident and self.incident.kind == kind:
            self._incidents.end(Source.OUTSIDE, reason, time, self.n)

    def restore_incident(self, start: AlarmEvent | None) -> None:
        """After a replay that could not be exact, say which alarm had been reported as open."""
        self._incidents.restore(start)
        self._detector.watch["open"] = self._incidents.source is Source.READINGS

    @property
    def silent_at(self) -> float | None:
        """When `check_silence` would start an incident, if no reading comes first."""
        deadline = min(self._deadlines())
        return None if deadline == math.inf else deadline

    def _deadlines(self) -> tuple[float, float]:
        """When the sensor counts as silent, and when its value has held for too long."""
        overdue = self._incidents.source is Source.OVERDUE
        if self._state.n < WARM_UP or self._state.time is None or (overdue and self.incident):
            return math.inf, math.inf
        silent_at, held_since = self._timing.waiting()
        if overdue or self.incident:  # A notice would add nothing.
            silent_at = max(silent_at, self._timing.heard_at + SHORTEST_ALARM)
        return silent_at, held_since + judge.longest_hold(self._detector.watch)

    def check_silence(self, now: float) -> None:
        """Start an incident if a reading is overdue. The next reading ends it."""
        silent_at, stuck_at = self._deadlines()
        if now < min(silent_at, stuck_at):
            return
        if stuck_at <= silent_at:
            watch, symbol = self._detector.watch[0], readings.as_symbol(self.value) or ""
            held = now - self._timing.waiting()[1]
            finding = Finding(*reasons.held(watch, watch["slot"], symbol, held, over=False))
        else:
            waited = now - self._timing.heard_at
            finding = silence(self._timing.cadence, waited, self._state.unusable)
        self._start_overdue(finding, float(now))

    def _start_overdue(self, finding: Finding, time: float | None) -> bool:
        started = self._incidents.start(Source.OVERDUE, finding, time, self.n)
        if started:
            self._detector.watch["open"], self._detector.watch["excused"] = 0, 1
        return started

    def _report_pause(self, until: float) -> None:
        """Report a recorded pause once, as the notice or alarm that it became."""
        if self._deadlines()[0] < until:
            alarm_at = self._timing.heard_at + SHORTEST_ALARM
            self.check_silence(max(min(self._deadlines()), alarm_at if alarm_at < until else 0))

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
        return self

    def __reduce__(self) -> tuple[Callable[[bytes], Self], tuple[bytes]]:
        """Stages hold views into their own arrays, which a copy field by field would sever."""
        return type(self).from_bytes, (self.to_bytes(),)


def _upgraded(stored: bytes) -> bytes:
    try:
        sections = sections_of_format_1(codec.decode(stored, dict[str, Any]))
    except (LookupError, TypeError, AttributeError) as error:
        raise ValueError(f"the stored stream is damaged: {error!r}") from error
    return codec.encode({Section(name, object): saved for name, saved in sections.items()})
