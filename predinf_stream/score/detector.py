"""One stream's scoring state, and the incidents that it reports."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from predinf_stream.kernel import Codes, Floats, Records
from predinf_stream.score import judge, reasons
from predinf_stream.score import watch as watches
from predinf_stream.score.cycle import find_period, new_cycles
from predinf_stream.score.forecast import FORECAST
from predinf_stream.score.gauge import GAUGE, OFF_DAY, OFF_WEEK, SURPRISE, new_views
from predinf_stream.score.levels import LEVELS
from predinf_stream.state.arrays import require
from predinf_stream.state.records import Fields, pack_fields, unpack_fields
from predinf_stream.symbolise.quantiser import BINS


class Measures(NamedTuple):
    """What is kept of a number, in the order that the kernels take it."""

    gauge: Records
    forecast: Records
    levels: Records  # of the readings, and of the changes between them
    views: Records
    cycles: Records


class Detector:
    """Scores a stream of symbols, or, once `measure_numbers` is called, of numbers."""

    __slots__ = ("measures", "watch")

    def __init__(self) -> None:
        self.watch = np.zeros(1, watches.WATCH)
        self.measures: Measures | None = None

    @property
    def numbers(self) -> Measures:
        assert self.measures
        return self.measures

    def _parts(self) -> dict[str, Records]:
        return {"watch": self.watch, **(self.measures._asdict() if self.measures else {})}

    def save(self) -> dict[str, Fields]:
        return {name: pack_fields(records) for name, records in self._parts().items()}

    @classmethod
    def load(cls, saved: dict[str, Fields]) -> "Detector":
        self = cls()
        if len(saved) > 1:
            self.measure_numbers()
        require(saved.keys() == self._parts().keys(), "detector")
        for name, records in self._parts().items():
            unpack_fields(saved[name], records)
        return self

    def set_sensitivity(self, sensitivity: float) -> None:
        self.watch["odds_factor"], self.watch["threshold"] = sensitivity, sensitivity ** (-1 / 8)

    def measure_numbers(self) -> None:
        """Start from nothing, on a first number or a signal that has changed its meaning."""
        gauge, forecast, levels = np.zeros(1, GAUGE), np.zeros(1, FORECAST), np.zeros(2, LEVELS)
        self.measures = Measures(gauge, forecast, levels, new_views(), new_cycles())
        self.watch["runs"] = self.watch["all_runs"] = 0

    def prime(self, signals: Floats) -> None:
        """Measure past signals without judging them."""
        signals = signals[~np.isnan(signals)]
        table, codes = np.zeros((judge.ROWS, len(signals))), np.zeros(len(signals), np.uint16)
        table[judge.TIME], table[judge.SIGNAL] = np.nan, signals
        self.numbers.gauge["coding"] = BINS
        scratch, done = self.watch.copy(), 0
        while done < len(codes):
            done, _ = judge.judge_numbers(scratch, *self.numbers, codes, table, done)

    def _forget_views(self, *sources: int) -> None:
        stale = np.isin(self.numbers.views["source"], sources)
        self.numbers.views[stale] = new_views()[stale]

    def forget_symbols(self, recent: Codes) -> None:
        """The symbols have been replaced, and the past now ends with `recent`."""
        self._forget_views(SURPRISE)
        places = np.arange(self.watch["n"][0] - len(recent), self.watch["n"][0])
        self.watch["recent"] = 0
        self.watch["recent"][0, places % watches.RECENT] = recent
        self.watch["longest_run"] = self.watch["longest_of_all"]

    def follow_cycle(self, signals: Floats | None) -> None:
        """Look for a cycle in these readings to stand in for the day, or with None use the day."""
        gauge = self.numbers.gauge
        known = period = int(gauge["period"][0])
        if signals is None:
            period = 0
        elif found := find_period(signals[~np.isnan(signals)]):
            turns = max(found, known) / min(found, known or 1)
            period = known if known and abs(turns - round(turns)) < 0.1 else found
        if period != known:
            gauge["period"] = period
            self.measures = self.numbers._replace(cycles=new_cycles())
            self._forget_views(OFF_DAY, OFF_WEEK)

    def score_many(self, codes: Codes, table: Floats, start: int, numbers: bool) -> tuple[int, int]:
        if numbers:
            return judge.judge_numbers(self.watch, *self.numbers, codes, table, start)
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
            return reasons.number(self.numbers.gauge[0], self.numbers.views, signal, unit)
        return reasons.sequence(watch, recent)
