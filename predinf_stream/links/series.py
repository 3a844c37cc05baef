"""A stream's readings as arrays of numbers, and a bounded record of the latest ones."""

import math
import zlib
from array import array
from bisect import bisect_left
from collections.abc import Iterable
from functools import cached_property
from typing import Any, Self

import msgspec
import numpy as np

from predinf_stream.kernel import Floats, Ints
from predinf_stream.symbolise import readings

MINUTE = 60.0
DAY = 86_400.0
MAX_SYMBOLS = 8  # Rarer ones are lumped together.
MIN_CHANGES = 12  # Fewer could all be coincidence.
_FEW_VALUES = 5  # Numbers with no more values than this count as symbols.
FIRST_WORD = 2.0**100  # Beyond any reading, so that words and numbers fit in one array.


def as_number(reading: readings.Reading) -> float:
    """A word as a number that stands for it in every process, and a gap as NaN."""
    if isinstance(reading, str):
        return FIRST_WORD * (1 + zlib.crc32(reading.encode("utf-8", "backslashreplace")) / 2**32)
    return math.nan if reading is None else reading


def as_numbers(values: Iterable[Any]) -> Floats:
    items = readings.as_readings(values, symbols=False)
    if isinstance(items, list):
        codes = {item: as_number(item) for item in set(items)}
        return np.array([codes[item] for item in items], float)
    return items


def first_of_each(period: float, times: Floats) -> Ints:
    return np.flatnonzero(np.diff(times // period, prepend=-np.inf))


class TimedSeries:
    """Readings in time order, without gaps. Before `whole_from`, only one a minute was kept."""

    def __init__(self, times: Floats, values: Floats, whole_from: float = -math.inf) -> None:
        known = np.isfinite(times) & np.isfinite(values)
        words = known & (values >= FIRST_WORD)
        in_words = 2 * words.sum() > known.sum()
        if not in_words:
            known &= ~words
        order = np.flatnonzero(known)[np.argsort(times[known], kind="stable")]
        times, values = _spread(times[order]), values[order]
        distinct, counts = np.unique(values, return_counts=True)
        self.varies = bool(np.count_nonzero(np.diff(values)) >= MIN_CHANGES)
        self.symbols: list[float] = []  # Commonest first. Empty for numbers.
        self.resolution = float(np.diff(distinct).min()) if self.varies else 0.0
        if self.varies and not in_words:
            sane = _without_glitches(values)
            times, values = times[sane], values[sane]
        if in_words or len(distinct) <= _FEW_VALUES:
            self.symbols = distinct[np.argsort(-counts, kind="stable")[:MAX_SYMBOLS]].tolist()
        self.times, self.values, self.whole_from = times, values, whole_from

    @cached_property
    def patience(self) -> float:
        """For how long a reading stands, if no other follows."""
        return 3 * float(np.quantile(np.diff(self.times), 0.95))

    @cached_property
    def knots(self) -> list[float]:
        """The quartiles, moved off the extremes. None for a counter, whose level means nothing."""
        steps = np.diff(self.values)
        if self.symbols or 100 * np.count_nonzero(steps < 0) < np.count_nonzero(steps > 0):
            return []
        low, *knots, high = np.quantile(self.values, [0, 0.25, 0.5, 0.75, 1]).tolist()
        return sorted({knot if low < knot < high else (low + high) / 2 for knot in knots})

    def latest(self, times: Floats) -> Ints:
        """The place of the last reading up to each time, or -1."""
        return np.searchsorted(self.times, times, "right") - 1

    def held(self, times: Floats, step: float) -> Floats:
        """The value at each time, or NaN if that is not known to within about `step`."""
        at = self.latest(times)
        known = (at >= 0) & (times - self.times[at] <= self.patience)
        if step < MINUTE / 2:
            known &= times >= self.whole_from
        return np.where(known, self.values[at], np.nan)


def _spread(times: Floats) -> Floats:
    """Readings that share a time, as under a coarse clock, are put one after another."""
    if np.diff(times).all():
        return times
    distinct, first, counts = np.unique(times, return_index=True, return_counts=True)
    spacing = np.minimum(np.diff(distinct, append=np.inf), 1.0) / counts
    return times + (np.arange(len(times)) - np.repeat(first, counts)) * np.repeat(spacing, counts)


def _without_glitches(values: Floats) -> Ints:
    low, high = np.quantile(values, [0.005, 0.995])
    margin = 2 * (high - low) or np.inf
    return np.flatnonzero((values >= low - margin) & (values <= high + margin))


class SeriesRecorder(msgspec.Struct, array_like=True, gc=False):
    """The latest readings, at most `capacity`. Of the older ones it keeps one a minute."""

    capacity: int
    times: array = msgspec.field(default_factory=lambda: array("d"))  # type: ignore[type-arg]
    values: array = msgspec.field(default_factory=lambda: array("d"))  # type: ignore[type-arg]
    whole_from: float = -math.inf

    def add(self, time: float, value: float) -> None:
        self.times.append(time)
        self.values.append(value)
        if len(self.times) >= self.capacity:
            self._shrink()

    def _shrink(self) -> None:
        times, values = np.array(self.times), np.array(self.values)
        older = len(times) - self.capacity // 3
        thinned, whole = first_of_each(MINUTE, times[:older]), times[:older] >= self.whole_from
        if 2 * whole[thinned].sum() < whole.sum():
            self.whole_from = float(times[older])
            kept = np.concatenate([thinned, np.arange(older, len(times))])
            times, values = times[kept], values[kept]
        room = self.capacity * 3 // 4
        self.times = array("d", times[-room:].tobytes())
        self.values = array("d", values[-room:].tobytes())

    def erase(self, start: float, end: float) -> None:
        part = slice(bisect_left(self.times, start), bisect_left(self.times, end))
        del self.times[part], self.values[part]

    def copy(self, capacity: int | None = None) -> Self:
        copy = type(self)(capacity or self.capacity, self.times[:], self.values[:], self.whole_from)
        if len(copy.times) >= copy.capacity:
            copy._shrink()
        return copy

    def series(self) -> TimedSeries:
        return TimedSeries(np.array(self.times), np.array(self.values), self.whole_from)
