"""Whatever a caller passes, as symbols, numbers and gaps."""

import math
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from predinf_stream.kernel import Floats
from predinf_stream.machine.symbols import LARGEST as LARGEST
from predinf_stream.machine.symbols import Reading as Reading
from predinf_stream.machine.symbols import as_reading as as_reading
from predinf_stream.machine.symbols import as_symbol as as_symbol
from predinf_stream.machine.symbols import storable as storable

LATEST = 1e15


def parsed(word: str) -> Reading:
    """The number that a word spells, or else the word."""
    try:
        return as_reading(float(word))
    except ValueError:
        return word


def as_term(given: Reading) -> float:
    """An input as a term of a number's linear forecast."""
    return given if isinstance(given, float) else 0.0


def as_readings(values: Iterable[Any], symbols: bool) -> Floats | list[Any]:
    """A float array with NaN for gaps if all are numbers, and else a list of readings."""
    if hasattr(values, "__array__"):
        array = np.asanyarray(values)
        if array.ndim != 1:
            raise ValueError(f"readings must have one dimension, not {array.ndim}")
        if array.dtype.kind in "fiu" and not symbols and not np.ma.is_masked(array):
            return _numbers(array)
        values = array.tolist()
    items = values if isinstance(values, list) else list(values)
    types = set(map(type, items))
    if types <= {str, type(None)}:
        return items
    if symbols and types == {int}:
        return list(map(str, items))
    if not symbols and types <= {float, int, np.float64, np.int64, type(None)}:
        with suppress(OverflowError):
            return _numbers(items)
    return list(map(as_symbol if symbols else as_reading, items))


def _numbers(values: Any) -> Floats:
    numbers = np.asarray(values, np.float64)
    return np.where(np.abs(numbers) <= LARGEST, numbers, np.nan)


def as_time(time: Any) -> float | None:
    """Seconds since the epoch, or None for NaN."""
    if isinstance(time, Real) and abs(time) < LATEST:  # type: ignore[operator]
        return float(time)
    seconds = float(as_times([time], 1)[0])
    return None if math.isnan(seconds) else seconds


def as_times(times: Iterable[Any], count: int) -> Floats:
    """Seconds since the epoch, with NaN where a time is None."""
    array = _array(times) if hasattr(times, "__array__") else np.asarray(list(times))
    if array.shape != (count,):
        raise ValueError(f"{count} readings need {count} times, not {array.size}")
    if array.dtype.kind == "M":
        return np.asarray((array - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
    if array.dtype.kind == "m":
        return np.asarray(array / np.timedelta64(1, "s"))
    if array.dtype.kind == "O":  # pandas' missing time is a datetime that is unequal to itself.
        known = (t if not isinstance(t, datetime) or t == t else None for t in array)
        array = np.array([t.timestamp() if isinstance(t, datetime) else t for t in known])
    with suppress(TypeError, ValueError, OverflowError):
        seconds = np.ascontiguousarray(array, np.float64)
        if not (np.abs(seconds) >= LATEST).any():
            return seconds
    raise ValueError("a time is a finite number of seconds since 1970, or a datetime")


def with_times(
    values: Iterable[Any], times: Iterable[Any] | None = None
) -> tuple[Iterable[Any], Iterable[Any] | None]:
    """The values and times of a pandas series with a time index, or of a pandas or polars frame.

    Times that are given come first. Anything else is passed through.
    """
    source: Any = values
    index = getattr(source, "index", None)
    clocks = [index] if hasattr(index, "__array__") and _is_time(index) else []
    if hasattr(source, "columns"):
        columns = [source[name] for name in source.columns]
        clocks += [column for column in columns if _is_time(column)]
        others = [column for column in columns if not _is_time(column)]
        if clocks and (len(others) != 1 or len(columns) > 2):
            names = ", ".join(map(str, source.columns))
            raise ValueError(f"a frame needs one column of readings beside its times, not: {names}")
        values = others[0] if len(others) == 1 else values
    return values, clocks[-1] if times is None and clocks else times


def _is_time(column: Any) -> bool:
    return _array(column).dtype.kind in "mM"


def _array(column: Any) -> NDArray[Any]:
    if hasattr(column, "start_time"):  # pandas' periods
        column = column.start_time
    # Left to itself, pandas makes an object of each time with a zone.
    return np.asarray(
        column, "datetime64[us]" if hasattr(getattr(column, "dtype", None), "tz") else None
    )
