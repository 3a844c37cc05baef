"""The path of a reading: its time, its symbol, the learner, its score.

`_take` is that path for one reading, and handles every case. `_take_plain` runs the same stages
over a batch, but only as far as nothing out of the ordinary happens.
"""

import math
from itertools import repeat
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from predinf_stream.kernel import Floats, Ints
from predinf_stream.learn.learner import Learner
from predinf_stream.machine.limits import BREAK
from predinf_stream.score import judge
from predinf_stream.score.detector import Detector, Incidents
from predinf_stream.score.watch import RECENT, STARTS
from predinf_stream.symbolise import rhythm
from predinf_stream.symbolise.alphabet import Alphabet
from predinf_stream.symbolise.bins import number_name
from predinf_stream.symbolise.quantiser import (
    EARLY_REVIEWS,
    UNKNOWN,
    Past,
    Quantiser,
    QuantiserState,
)
from predinf_stream.symbolise.readings import Reading, parsed, storable

MAX_FILL = 4096  # Steps for which a value is held. A longer pause is a gap.
MAX_CONTRARY = 16  # So many more readings of the other kind change an automatic kind.
MAX_WORDS = 128  # Beyond this many symbols, a new word among numbers is a gap.


class Step(msgspec.Struct, frozen=True, gc=False):
    """What one reading did."""

    surprise_bits: float
    anomaly_score: float
    alarm: bool
    learned: bool  # False for a gap or a merged repeat.


class Steps(NamedTuple):
    """What each of many readings did."""

    surprise_bits: Floats
    anomaly_score: Floats
    alarm: NDArray[np.bool_]
    learned: NDArray[np.bool_]


class Course(msgspec.Struct):
    """A stream's settings, and where it has got to."""

    asked_kind: str
    auto_refit: bool
    sensitivity: float
    bins: int | None
    step: float | None
    kind: str
    n: int = 0
    value: float | str | None = None
    time: float | None = None
    broken: bool = True  # Nothing has been learned since the history broke.
    contrary: int = 0
    tick: int | None = None  # The last step learned.
    generation: int = 0  # How often the symbols have been replaced.


IGNORED = Step(0.0, 0.0, False, False)


class Pipeline:
    """The stages and their state. `Stream` adds the public methods."""

    def __init__(self, course: Course) -> None:
        self._course = course
        self._rhythm = rhythm.new_rhythm()
        self._quantiser: Quantiser | None = None
        self._alphabet = Alphabet()
        self._learner = self._new_learner()
        self._detector = Detector()
        self._incidents = Incidents()

    def _new_learner(self) -> Learner:
        return Learner(self._course.auto_refit)

    def _take(self, value: Reading, time: float | None, merge: bool) -> Step:
        course = self._course
        if type(value) is str:
            if value not in self._alphabet.codes:
                value = storable(value)
            if course.kind == "number":
                value = self._word_among_numbers(value)
        if value is None:
            self._break()
            if self._detector.measures:
                self._detector.numbers.gauge["ticks"] += 1
            return IGNORED
        if self._incidents.awaits_reading:
            self._incidents.end("A reading has come again.", time, course.n)
        if time is None:
            return self._learn(value, math.nan, 1.0, 0.0)
        verdict, span, held = rhythm.arrive(self._rhythm, time, value == course.value, merge)
        course.time = time
        if course.step:
            return self._take_on_grid(value, time, course.step)
        if verdict == rhythm.REPEAT:
            return IGNORED
        if verdict == rhythm.AFTER_GAP:
            self._break()
        return self._learn(value, time, span, held)

    def _word_among_numbers(self, word: str) -> Reading:
        binned = self._quantiser and self._quantiser.state.edges
        if not binned and self._course.asked_kind == "auto":
            return word
        value = parsed(word)
        crowded = len(self._alphabet.names) >= MAX_WORDS and word not in self._alphabet.codes
        return None if crowded and isinstance(value, str) else value

    def _take_on_grid(self, value: str | float, time: float, step: float) -> Step:
        """Learn one reading a step: the first to arrive in it, or else the last before it."""
        course, tick = self._course, math.floor(time / step)
        last_tick, last_value, course.tick = course.tick, course.value, tick
        filled = []
        if last_tick is not None and last_value is not None and not course.broken:
            if tick == last_tick:
                course.value = value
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
        if not self._course.broken:
            self._course.broken = True
            self._learner.learn(BREAK)
            if self._quantiser:
                self._quantiser.skip()

    def _learn(self, value: str | float, time: float, span: float, held: float) -> Step:
        course = self._course
        if course.contrary or course.kind != ("symbol" if type(value) is str else "number"):
            self._settle_kind(value)
        course.value, course.broken = value, False
        course.n += 1
        if isinstance(value, str) or course.kind == "symbol":
            return self._learn_symbol(value, time, span, held)
        quantiser, detector = self._quantiser or self._start_numbers(), self._detector
        signal, code = quantiser.take(value, span, self._alphabet)
        surprise, change = self._learner.learn(code)
        score, event = judge.judge_number(
            detector.watch, *detector.numbers, code, time, span, held, signal, surprise, change
        )
        if event:
            self._announce(event, time, course.n, signal)
        if quantiser.state.n >= quantiser.state.review_at:
            self._review(quantiser, time)
        return Step(surprise, score, event == STARTS, True)

    def _learn_symbol(self, value: str | float, time: float, span: float, held: float) -> Step:
        if self._quantiser:
            self._quantiser.skip()
        code = self._alphabet.code(value if isinstance(value, str) else number_name(value))
        surprise, change = self._learner.learn(code)
        detector = self._detector
        score, event = judge.judge_symbol(detector.watch, code, time, span, held, surprise, change)
        if event:
            self._announce(event, time, self._course.n, math.nan)
        return Step(surprise, score, event == STARTS, True)

    def _settle_kind(self, value: str | float) -> None:
        """An automatic kind is that of most recent readings. Exact symbols serve either."""
        course, kind = self._course, "symbol" if isinstance(value, str) else "number"
        if course.asked_kind != "auto" or (self._quantiser and self._quantiser.state.edges):
            course.contrary = 0
            return
        course.contrary += 1 if kind != course.kind else -1
        if course.contrary > min(course.n / 3, MAX_CONTRARY):
            course.kind, course.contrary = kind, 0
            self._quantiser, self._detector.measures = None, None
            self._learner.follows_changes = True

    def _start_numbers(self) -> Quantiser:
        self._quantiser = Quantiser(QuantiserState(self._course.bins))
        self._detector.measure_numbers()
        return self._quantiser

    def _announce(self, event: int, time: float, n: int, signal: float) -> None:
        when = None if math.isnan(time) else time
        if event == STARTS:
            unit = self._quantiser.state.unit if self._quantiser else ""
            self._incidents.start(
                self._detector.explain(self._alphabet.names, signal, unit), when, n
            )
        else:
            self._incidents.end(self._detector.explain_end(), when, n)

    def _review(self, quantiser: Quantiser, time: float) -> None:
        """Let the symbols, and the cycle that is followed, catch up with the readings."""
        state, detector = quantiser.state, self._detector
        cadence = 0.0 if math.isnan(time) else self._course.step or self._rhythm["cadence"][0]
        was_counter, scheduled = state.counter, state.review_at > 0
        past = quantiser.review(
            cadence >= rhythm.MIN_CADENCE, lambda: self._learner.snapshot(self._alphabet.names)
        )
        if state.counter != was_counter:
            detector.measure_numbers()
            detector.prime(quantiser.signals())
        if past:
            self._relearn(past)
        detector.numbers.gauge["coding"] = state.coding
        self._learner.follows_changes = detector.keeps_one_pattern()
        if cadence >= 1:
            detector.follow_cycle(None)
        elif scheduled and (state.n <= 2 * EARLY_REVIEWS[-1] or state.n % 8192 < 1024):
            detector.follow_cycle(quantiser.signals())

    def _relearn(self, past: Past) -> None:
        self._course.generation += 1
        self._alphabet, self._learner = Alphabet(), self._new_learner()
        self._learner.follows_changes, self._learner.binned = False, True
        table = np.full(len(past.symbols) + 1, BREAK, np.uint16)  # UNKNOWN indexes the last.
        for place in dict.fromkeys(past.places[past.places != UNKNOWN].tolist()):
            table[place] = self._alphabet.code(past.symbols[place])
        codes = table[past.places]
        self._learner.relearn(codes)
        self._detector.forget_symbols(codes[codes != BREAK][-RECENT:])

    def _take_plain(
        self, values: Floats | list[Any], times: Floats | None, merge: bool, out: Steps, at: int
    ) -> int:
        """Take readings until one needs `_take`, fill `out` from `at`, and say how many."""
        course, quantiser = self._course, self._quantiser
        numbers = isinstance(values, np.ndarray)
        special = course.contrary or course.broken or course.step or self._incidents.awaits_reading
        if special or bool(quantiser) != numbers or (course.kind == "number") != numbers:
            return 0
        if quantiser:  # The reading that brings a review is not plain.
            values = values[: max(quantiser.state.review_at - quantiser.state.n - 1, 0)]
        if not len(values):
            return 0
        table = np.zeros((judge.ROWS, len(values)))
        table[judge.TIME] = math.nan if times is None else times[: len(values)]
        table[judge.SPAN] = 1.0
        codes = self._plain_codes(values, table, times is not None, merge).astype(np.uint16)
        if not (count := len(codes)):
            return 0
        surprises, changes = self._learner.learn_many(codes)
        table[judge.SURPRISE, :count], table[judge.CHANGE_EVIDENCE, :count] = surprises, changes
        done = 0
        while done < count:
            done, event = self._detector.score_many(codes, table, done, numbers)
            if event:
                time, signal = table[[judge.TIME, judge.SIGNAL], done - 1].tolist()
                self._announce(event, time, course.n + done, signal if numbers else math.nan)
                out.alarm[at + done - 1] = event == STARTS
        out.surprise_bits[at : at + count] = surprises
        out.anomaly_score[at : at + count] = table[judge.SCORE, :count]
        course.n += count
        course.value = float(values[count - 1]) if numbers else values[count - 1]
        return count

    def _plain_codes(
        self, values: Floats | list[Any], table: Floats, timed: bool, merge: bool
    ) -> Ints:
        """Run the time and symbol stages over the plain readings, and return their codes."""
        quantiser, count = self._quantiser, len(values)
        keys: Any = values
        if not quantiser:
            known = map(self._alphabet.codes.get, values, repeat(UNKNOWN))
            keys = codes = np.fromiter(known, np.int64, count)
        if timed:  # On trial, since a counter's codes depend on its times.
            times, timing = table[judge.TIME], table[judge.SPAN : judge.HELD + 1]
            same = np.append(values[0] == self._course.value, keys[1:] == keys[:-1])
            count = rhythm.arrive_many(self._rhythm.copy(), times, same, merge, timing)
        if quantiser:
            table[judge.SIGNAL], codes = quantiser.peek(keys, table[judge.SPAN])
        count = int(np.append(codes[:count], UNKNOWN).argmin())
        if timed and count:
            rhythm.arrive_many(self._rhythm, times[:count], same, merge, timing)
            self._course.time = float(times[count - 1])
        if quantiser and count:
            quantiser.take_many(keys[:count], *table[[judge.SPAN, judge.SIGNAL], :count])
        return codes[:count]
