"""What a stream did lately, kept small, so that a person can look into an alarm."""

import math
import struct
import sys
from collections import deque
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Self

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from predinf_stream import AlarmEvent

from .excerpts import Excerpt

RECENT_READINGS = 200
RECENT_ALARMS = 20
INFORMATION_POINTS = 48

# Packed rows cost a fifth of the memory of tuples, which counts at 10,000 streams.
_READING = np.dtype(
    [(name, "<f8") for name in ("time", "value", "expected", "low", "high")]
    + [(name, "<f4") for name in ("surprise_bits", "anomaly_score")]
)
_pack_reading = struct.Struct("<5d2f").pack
_unpack_reading = struct.Struct("<5d2f").unpack
_READING_BYTES = _READING.itemsize
_ESTIMATE = np.dtype([(name, "<f8") for name in ("time", "n", "value", "low", "high")])
_AROUND_AN_ALARM = np.arange(-30, 20)
_NO_FORECAST = (math.nan, math.nan, math.nan)

Value = float | str | None


class Recent(msgspec.Struct):
    """Readings in columns, each beside the forecast that was made for it. NaN is unknown."""

    back: list[int]
    """How many readings before the newest each one is."""
    time: list[float]
    value: list[Value]
    expected: list[float]
    low: list[float]
    high: list[float]
    surprise_bits: list[float]
    anomaly_score: list[float]


class SavedHistory(msgspec.Struct):
    alarms: list[AlarmEvent]
    estimates: bytes
    reported: bool = False  # Format 1 had no history of the fleet to report its alarms to.


class History:
    """The last readings and alarms of one stream, and its I_pred over its whole life."""

    __slots__ = (
        "_alarms",
        "_capacity",
        "_estimates",
        "_forecast",
        "_rows",
        "_shared",
        "_symbols",
        "reported",
        "rows_recorded",
    )

    def __init__(self, capacity: int = RECENT_READINGS) -> None:
        self._capacity = capacity
        self._rows = bytearray()
        self._forecast = _NO_FORECAST
        # One entry for each row whose value is NaN: a symbol, or None for a gap.
        self._symbols: deque[str | None] = deque(maxlen=capacity)
        self._shared: dict[str | None, str | None] = {}
        self._alarms: list[AlarmEvent] = []
        self._estimates = b""
        self.rows_recorded = 0
        self.reported = True

    def record(
        self,
        time: float,
        value: Value,
        surprise_bits: float,
        anomaly_score: float,
        expected: float | None = None,
        interval: tuple[float, float] | None = None,
    ) -> None:
        """Keep one reading. `expected` and `interval` are the forecast for the one after it."""
        if value is None or isinstance(value, str) or value != value:
            value = self._set_aside(value)
        self.rows_recorded += 1
        rows = self._rows
        foreseen, low, high = self._forecast
        rows += _pack_reading(time, value, foreseen, low, high, surprise_bits, anomaly_score)
        if len(rows) > self._capacity * _READING_BYTES:
            del rows[:_READING_BYTES]
        if expected is None or interval is None:
            self._forecast = _NO_FORECAST
        else:
            self._forecast = expected, interval[0], interval[1]

    def record_many(
        self,
        times: ArrayLike,
        values: Sequence[Value] | NDArray[np.float64],
        surprise_bits: ArrayLike,
        anomaly_scores: ArrayLike,
        forecasts: tuple[ArrayLike, ArrayLike, ArrayLike] | None = None,
    ) -> None:
        """Keep successive readings. `forecasts` are (expected, low, high) for these same ones."""
        count = len(values)
        self.rows_recorded += count
        first = max(0, count - self._capacity)
        rows = np.empty(count - first, _READING)
        columns = (times, *(forecasts or _NO_FORECAST), surprise_bits, anomaly_scores)
        names = ("time", "expected", "low", "high", "surprise_bits", "anomaly_score")
        for name, column in zip(names, columns, strict=True):
            numbers = np.asarray(column, np.float64)
            rows[name] = numbers[first:] if numbers.ndim else numbers
        kept = values[first:]
        rows["value"] = [
            self._set_aside(value)
            if value is None or isinstance(value, str) or value != value
            else value
            for value in (kept.tolist() if isinstance(kept, np.ndarray) else kept)
        ]
        self._rows += rows.tobytes()
        if len(self._rows) > (room := self._capacity * _READING_BYTES):
            self._rows = self._rows[-room:]  # A copy, since `del` would keep the memory.
        self._forecast = _NO_FORECAST

    def _set_aside(self, value: Value) -> float:
        symbol = value if isinstance(value, str) else None
        if len(self._shared) > self._capacity:
            self._shared.clear()
        self._symbols.append(self._shared.setdefault(symbol, symbol))
        return math.nan

    def note_alarm(self, event: AlarmEvent) -> None:
        self._alarms.append(event)
        del self._alarms[: -max(RECENT_ALARMS, self._capacity // 10)]

    def replace_alarms(self, alarms: Iterable[AlarmEvent]) -> None:
        self._alarms, self.reported = [], False
        for alarm in alarms:
            self.note_alarm(alarm)

    def note_information(
        self, time: float, n: int, bits: float, interval: tuple[float, float]
    ) -> None:
        self._estimates += np.array([(time, n, bits, *interval)], _ESTIMATE).tobytes()
        points = np.frombuffer(self._estimates, _ESTIMATE)
        if len(points) > INFORMATION_POINTS:
            # Dropping the point that leaves the smallest hole keeps the whole life in view.
            crowded = int(np.argmin(points["n"][2:] - points["n"][:-2])) + 1
            self._estimates = np.delete(points, crowded).tobytes()

    @property
    def alarms(self) -> list[AlarmEvent]:
        return list(self._alarms)

    def recent(self, at_most: int = sys.maxsize) -> Recent:
        """The readings kept, oldest first; thinned to `at_most` keeping peaks and alarms."""
        rows, values = self._table()
        chosen = slice(None) if len(rows) <= at_most else self._thin(rows, at_most)
        columns = {name: rows[name][chosen].tolist() for name in _READING.names or ()}
        back = np.arange(len(rows))[::-1][chosen].tolist()
        return Recent(back, **columns | {"value": values[chosen].tolist()})

    def last_forecast(self) -> tuple[float, float, float] | None:
        """The expected value and its band for the last reading, if a forecast was made for it."""
        if not self._rows:
            return None
        _, _, expected, low, high, *_ = _unpack_reading(self._rows[-_READING_BYTES:])
        return None if math.isnan(expected) else (expected, low, high)

    def excerpt(self, first: int, last: int) -> Excerpt:
        """Those still kept of the rows from `first` up to `last`, as `rows_recorded` counts."""
        rows, values = self._table()
        dropped = self.rows_recorded - len(rows)
        chosen = slice(max(0, first - dropped), max(0, last - dropped))
        columns = {name: rows[name][chosen].tolist() for name in Excerpt.__struct_fields__}
        return Excerpt(**columns | {"value": values[chosen].tolist()})

    def _table(self) -> tuple[NDArray[np.void], NDArray[np.object_]]:
        rows = np.frombuffer(bytes(self._rows), _READING)
        values = rows["value"].astype(object)
        aside = np.flatnonzero(np.isnan(rows["value"]))
        values[aside] = list(self._symbols)[len(self._symbols) - len(aside) :]
        return rows, values

    def _thin(self, rows: NDArray[np.void], at_most: int) -> NDArray[np.intp]:
        starts = [a.time for a in self._alarms if a.event == "start" and a.time is not None]
        room = at_most // 2 // len(_AROUND_AN_ALARM)
        places = np.searchsorted(np.fmax.accumulate(rows["time"]), starts[::-1][:room])
        near = np.clip(places[:, None] + _AROUND_AN_ALARM, 0, len(rows) - 1).ravel()
        return np.union1d(near, _peaks(rows, at_most - len(near)))

    def information(self) -> dict[str, list[float]]:
        points = np.frombuffer(self._estimates, _ESTIMATE)
        return {name: points[name].tolist() for name in _ESTIMATE.names or ()}

    def save(self) -> SavedHistory:
        """The part that takes long to gather again. Recent readings refill on their own."""
        return SavedHistory(self.alarms, self._estimates, self.reported)

    @classmethod
    def load(cls, saved: SavedHistory) -> Self:
        if len(saved.estimates) % _ESTIMATE.itemsize:
            raise ValueError("the saved history of I_pred is cut short")
        history = cls()
        history._alarms, history.reported = list(saved.alarms), saved.reported
        history._estimates = saved.estimates
        return history


def _peaks(rows: NDArray[np.void], at_most: int) -> NDArray[np.intp]:
    """From each stretch of rows: the lowest, the highest and the most anomalous reading."""
    keys = [
        np.nan_to_num(key, nan=-np.inf)
        for key in (rows["value"], -rows["value"], rows["anomaly_score"])
    ]
    bounds = np.linspace(0, len(rows), at_most // len(keys) + 1).astype(np.intp)
    stretches = list(pairwise(bounds))
    return np.unique([a + np.argmax(key[a:b]) for key in keys for a, b in stretches])
