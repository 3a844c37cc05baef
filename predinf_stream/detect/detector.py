"""The stage that scores readings, and says when they become abnormal and when that is over."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from predinf_stream.detect import episodes as e
from predinf_stream.detect import kernels, reasons
from predinf_stream.detect.calibration import TAIL
from predinf_stream.detect.incidents import ALARM, NOTICE, Finding
from predinf_stream.detect.numbers import NUMBERS, SHORT, VIEWS
from predinf_stream.detect.symbols import RECENT, SYMBOLS
from predinf_stream.forecast.smooth import SmoothModel
from predinf_stream.kernel import Codes, Direct, Floats, Records
from predinf_stream.state.records import Fields, load_parts, save_parts
from predinf_stream.symbolise.quantiser import Quantiser

_TAKE_SYMBOL, _TAKE_NUMBER = Direct(kernels.take_symbol), Direct(kernels.take_number)


class Detector:
    """Scores symbols or, once `start_numbers` is called, numbers against their model."""

    __slots__ = ("_episode", "_numbers", "_records", "_symbols", "_tails", "has_numbers")

    def __init__(self) -> None:
        self._episode, self._symbols = np.zeros(1, e.EPISODE), np.zeros(1, SYMBOLS)
        self._hold_numbers(False)

    def _hold_numbers(self, needed: bool) -> None:
        self.has_numbers = needed
        self._numbers, self._tails = np.zeros(int(needed), NUMBERS), np.zeros(VIEWS * needed, TAIL)
        self._records = self._episode, self._symbols, self._numbers, self._tails

    def set_sensitivity(self, sensitivity: float) -> None:
        odds_factor = min(sensitivity, 1e100)
        self._episode["odds_factor"], self._episode["threshold"] = (
            odds_factor,
            odds_factor ** (-1 / e.POWER),
        )

    def start_numbers(self, quantiser: Quantiser, clock: float, before_last: bool) -> SmoothModel:
        """Start afresh from the kept readings, which are not judged, and return their model.

        `clock` is the time of the last to count: with `before_last`, the newest does not.
        """
        self._hold_numbers(True)
        self._numbers["counter"], self._numbers["reach"] = quantiser.state.counter, SHORT
        kept = np.array([*quantiser.kept(), quantiser.signals()])[:, : -1 if before_last else None]
        model, (values, spans, signals) = SmoothModel.new(), kept[:, ~np.isnan(kept[2])]
        if not len(signals):
            return model
        table = np.zeros((kernels.ROWS, len(signals)))
        table[[kernels.TIME, kernels.LEVEL]] = math.nan
        table[kernels.VALUE], table[kernels.SPAN] = values, spans
        table[kernels.CLOCK] = clock - spans.sum() + spans.cumsum()
        # A glitch among them must not set the scale for all that follows.
        low, high = np.quantile(signals, (0.03, 0.97))
        table[kernels.SIGNAL] = np.clip(signals, 2 * low - high, 2 * high - low)
        episode, codes = np.zeros(1, e.EPISODE), np.zeros(len(signals), np.uint16)
        episode["threshold"] = math.inf
        records = episode, np.zeros(1, SYMBOLS), self._numbers, self._tails
        kernels.take_numbers(*records, *model, False, codes, table, 0, len(codes))
        return model

    def trust_range(self, lowest: float, highest: float) -> None:
        """This range was normal for longer than is remembered. For a week, little in it alarms."""
        numbers = self._numbers
        numbers["extremes"][0, 0, :2] = highest, -lowest
        numbers["trusted_from"] = self._episode["clock"] + e.WEEK

    def take_symbol(
        self, code: int, time: float, surprise: float, change: float, level: float
    ) -> tuple[float, int]:
        return _TAKE_SYMBOL.call(self._episode, self._symbols, code, time, surprise, change, level)

    def take_number(self, model: SmoothModel, reading: tuple[Any, ...]) -> tuple[float, int]:
        """`reading` holds the kernel's arguments from `labels` on."""
        arguments: tuple[Any, ...] = self._records + model + reading
        return _TAKE_NUMBER.call(*arguments)

    def take_many(
        self,
        model: SmoothModel | None,
        labels: bool,
        codes: Codes,
        table: Floats,
        start: int,
        stop: int,
    ) -> tuple[int, int]:
        """Fill the table's scores until `stop` or an event. Return where to go on, and that."""
        if model is None:
            return kernels.take_symbols(self._episode, self._symbols, codes, table, start, stop)
        return kernels.take_numbers(*self._records, *model, labels, codes, table, start, stop)

    def note_gap(self) -> None:
        self._numbers["after_gap"] = 1

    def forget_symbols(self, recent: Codes) -> None:
        """The symbols have been replaced, and the past now ends with `recent`."""
        n, recent, symbols = self._episode["n"][0], recent[-RECENT:], self._symbols
        symbols["recent"] = 0
        symbols["recent"][0, np.arange(n - len(recent), n) % RECENT] = recent
        symbols["longest_run"] = symbols["longest_of_all"]

    @property
    def score(self) -> float:
        return float(self._episode["score"].item())

    def score_alarm(self) -> float:
        """The last reading has started an alarm on other evidence. Returns its score."""
        self._episode["score"] = max(self.score, 0.5)
        return self.score

    def last_surprise(self) -> float:
        return float(self._symbols["surprise"].item())

    @property
    def total_surprise(self) -> float:
        return float(self._symbols["total_surprise"][0])

    @property
    def _pace(self) -> reasons.Pace:
        episode = self._episode[0]
        return reasons.Pace(float(episode["tick"]) if e.is_timed(episode) else 0.0)

    def finding(self, labels: bool, names: Sequence[str], unit: str, weekly: bool) -> Finding:
        """Why the last reading started an episode."""
        episode, symbols, pace = self._episode[0], self._symbols[0], self._pace
        if not labels:
            lead, numbers = episode["lead"] % VIEWS, self._numbers[0]
            kind, reason = reasons.of_number(lead, numbers, self._tails, pace, unit, weekly)
        else:
            codes = symbols["recent"][np.arange(episode["n"] - RECENT, episode["n"]) % RECENT]
            recent = [names[code % len(names)] for code in codes.tolist()]
            kind, reason = reasons.of_symbols(episode["lead"], symbols, recent, pace)
        return Finding(kind, reason, ALARM if episode["state"] == e.ALARM else NOTICE)

    def ending(self, event: int, labels: bool, unit: str) -> str:
        if labels:
            return reasons.end_of_symbols(self._symbols[0])
        if event == e.ACCEPTED:
            seconds = e.STEADY_PERIODS * e.period_length(self._episode[0])
            return reasons.accepted(self._numbers[0], seconds, self._pace, unit)
        return reasons.RECOVERED

    def link_to(self, incident: int) -> None:
        """The present episode is part of this incident."""
        self._episode["incident"][0, self._episode["present"][0] % e.PRECEDENTS] = incident

    def label(self, incident: int, normal: bool) -> bool:
        """Returns whether an episode of the incident is still remembered."""
        episode = self._episode[0]
        found = episode["incident"] == incident
        episode["label"][found] = e.LABELLED_NORMAL if normal else e.LABELLED_FAULT
        present = episode["present"] % e.PRECEDENTS
        if normal and found[present] and episode["state"]:
            episode["state"] = e.HABIT
        return bool(found.any())

    def restore_alarm(self, is_open: bool) -> None:
        episode = self._episode[0]
        if is_open and episode["state"] != e.ALARM:
            e.begin(episode, e.ALARM, np.zeros(VIEWS))
        elif not is_open:
            episode["state"], episode["echo_until"] = e.NORMAL, 0

    def _parts(self) -> dict[str, Records]:
        parts = {"episode": self._episode, "symbols": self._symbols}
        return parts | (
            {"numbers": self._numbers, "tails": self._tails} if self.has_numbers else {}
        )

    def save(self) -> dict[str, Fields]:
        return save_parts(self._parts())

    @classmethod
    def load(cls, saved: dict[str, Fields]) -> Self:
        self = cls()
        self._hold_numbers("numbers" in saved)
        load_parts(saved, self._parts())
        return self
