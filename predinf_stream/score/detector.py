"""One stream's scoring state, and the incidents that it reports."""

import math
from collections.abc import Sequence

import msgspec
import numpy as np

from predinf_stream.kernel import Codes, Floats
from predinf_stream.record import Fields, Records, pack, unpack
from predinf_stream.score import judge, reasons
from predinf_stream.score import watch as watches
from predinf_stream.score.cycle import find_period, new_cycles
from predinf_stream.score.forecast import FORECAST
from predinf_stream.score.gauge import GAUGE, SURPRISE, new_views
from predinf_stream.score.levels import LEVELS
from predinf_stream.symbolise.quantiser import CATEGORIES

MAX_EVENTS = 1000  # Kept until they are taken; the oldest go first.


class AlarmEvent(msgspec.Struct, frozen=True):
    """The start or the end of an incident. Both carry the same id and kind."""

    id: str
    event: str  # "start" or "end"
    kind: str  # "surprise", "level", "change", "stuck" or "silent"
    time: float | None
    reason: str
    n: int  # Readings learned by then.


class Incidents(msgspec.Struct):
    count: int = 0
    open: AlarmEvent | None = None
    awaits_reading: bool = False  # The open one was raised by the clock, and any reading ends it.
    events: list[AlarmEvent] = []

    def start(self, explanation: reasons.Explanation, time: float | None, n: int) -> None:
        self.count += 1
        name = f"{self.count}-{n if time is None else int(time)}"
        self.open = AlarmEvent(name, "start", explanation[0], time, explanation[1], n)
        self._report(self.open)

    def end(self, reason: str, time: float | None, n: int) -> None:
        if self.open:
            self._report(AlarmEvent(self.open.id, "end", self.open.kind, time, reason, n))
        self.open, self.awaits_reading = None, False

    def _report(self, event: AlarmEvent) -> None:
        self.events.append(event)
        del self.events[:-MAX_EVENTS]


class Detector:
    """Scores a stream of symbols, or, once `measure_numbers` is called, of numbers."""

    __slots__ = ("numbers", "watch")

    def __init__(self) -> None:
        self.watch = np.zeros(1, watches.WATCH)
        self.numbers: tuple[Records, ...] = ()  # The gauge, forecast, levels, views and cycles.

    def save(self) -> list[Fields]:
        return [pack(records) for records in (self.watch, *self.numbers)]

    def load(self, saved: list[Fields]) -> None:
        if len(saved) > 1:
            self.measure_numbers()
        for fields, records in zip(saved, (self.watch, *self.numbers), strict=True):
            unpack(fields, records)

    def set_sensitivity(self, sensitivity: float) -> None:
        self.watch["odds_factor"], self.watch["threshold"] = sensitivity, sensitivity ** (-1 / 8)

    def measure_numbers(self) -> None:
        """Start from nothing, on a first number or a signal that has changed its meaning."""
        self.numbers = (
            *(np.zeros(1 + (t is LEVELS), t) for t in (GAUGE, FORECAST, LEVELS)),
            new_views(),
            new_cycles(),
        )
        self.watch["runs"] = self.watch["all_runs"] = 0

    def forget_symbols(self, recent: Codes) -> None:
        """The symbols have been replaced, and the past now ends with `recent`."""
        views = self.numbers[3]
        of_surprise = views["source"] == SURPRISE
        views[of_surprise] = new_views()[of_surprise]
        places = np.arange(self.watch["n"][0] - len(recent), self.watch["n"][0])
        self.watch["recent"] = 0
        self.watch["recent"][0, places % watches.RECENT] = recent
        self.watch["longest_run"] = self.watch["longest_of_all"]

    def follow_cycle(self, signals: Floats | None) -> None:
        """Look for a cycle in these readings to stand in for the day, or with None use the day."""
        gauge = self.numbers[0]
        known = period = int(gauge["period"][0])
        if signals is None:
            period = 0
        elif found := find_period(signals[~np.isnan(signals)]):
            turns = max(found, known) / min(found, known or 1)
            period = known if known and abs(turns - round(turns)) < 0.1 else found
        if period != known:
            gauge["period"] = period
            self.numbers = *self.numbers[:-1], new_cycles()

    def keeps_one_pattern(self) -> bool:
        """Whether other symbols would mean a new pattern, and not just another level."""
        gauge = self.numbers[0][0]
        return bool((gauge["steady"] and not gauge["jumpy"]) or gauge["coding"] == CATEGORIES)

    def score_many(self, codes: Codes, table: Floats, start: int, numbers: bool) -> tuple[int, int]:
        if numbers:
            gauge, forecast, levels, views, cycles = self.numbers
            return judge.judge_numbers(
                self.watch, gauge, forecast, levels, views, cycles, codes, table, start
            )
        return judge.judge_symbols(self.watch, codes, table, start)

    def explain_end(self) -> str:
        if self.watch[0]["relearning"]:
            return "The pattern has changed, and the new one now counts as normal."
        return "The readings are as before, or have become the new normal."

    def explain(self, symbols: Sequence[str], signal: float, unit: str) -> reasons.Explanation:
        """Why the last reading started an incident. `signal` is NaN if it was no number."""
        watch = self.watch[0]
        places = np.arange(watch["n"] - watches.RECENT, watch["n"]) % watches.RECENT
        recent = [symbols[code % len(symbols)] for code in watch["recent"][places].tolist()]
        if watch["cause"] == watches.DURATION:
            return reasons.held(watch, watch["held_slot"], recent[-2], watch["held"], over=True)
        reading = (
            reasons.quoted(recent[-1])
            if math.isnan(signal)
            else f"{signal:.{6 if unit else 12}g}{unit}"
        )
        if stuck := reasons.stuck(watch, reading):
            return stuck
        if watch["cause"] == watches.NUMBER:
            return reasons.number(self.numbers[0][0], self.numbers[3], signal, unit)
        return reasons.sequence(watch, recent)
