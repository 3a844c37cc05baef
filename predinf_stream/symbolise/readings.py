"""Whatever a caller passes, as symbols, numbers and gaps."""

import math
import zlib
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from predinf_stream.kernel import Floats
from predinf_stream.symbolise.bins import number_name

Reading = str | float | None  # A symbol, a number or a gap.
LARGEST = 1e30  # Beyond this a number is a device's way of saying "no value".
LATEST = 1e15
LONGEST_SYMBOL = 256  # characters


def as_reading(value: object) -> Reading:
    if value is None:
        return None
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if not isinstance(value, int | float | Real | Decimal):
        raise ValueError(f"a reading is a string, a number or None, not {type(value).__name__}")
    with suppress(OverflowError):
        if abs(number := float(value)) <= LARGEST:
            return number
    return None


def as_symbol(value: object) -> str | None:
    """The name that a value has as a symbol. Large whole numbers keep every digit."""
    reading = as_reading(value)
    if isinstance(reading, float):
        return str(value) if isinstance(value, int | np.integer) else number_name(reading)
    return reading


def storable(symbol: str) -> str:
    """Valid Unicode of bounded length. Long symbols that differ stay different."""
    encoded = symbol.encode(errors="backslashreplace")
    symbol = encoded.decode()
    if len(symbol) <= LONGEST_SYMBOL:
        return symbol
    return f"{symbol[: LONGEST_SYMBOL - 9]}…{zlib.crc32(encoded):08x}"


def parsed(word: str) -> Reading:
    """The number that a word spells, or else the word."""
    try:
        return as_reading(float(word))
    except ValueError:
        return word


def as_readings(values: Iterable[Any], symbols: bool) -> Floats | list[Any]:
    """A float array with NaN for gaps if all are numbers, and else a list of readings."""
    if hasattr(values, "__array__"):
        array = np.asarray(values)
        if array.ndim != 1:
            raise ValueError(f"readings must have one dimension, not {array.ndim}")
        if array.dtype.kind in "fiu" and not symbols:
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
    array = np.asarray(times if hasattr(times, "__array__") else list(times))
    if array.shape != (count,):
        raise ValueError(f"{count} readings need {count} times, not {array.size}")
    if array.dtype.kind == "M":
        return np.asarray((array - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
    if array.dtype.kind == "O":
        array = np.array([t.timestamp() if isinstance(t, datetime) else t for t in array])
    with suppress(TypeError, ValueError, OverflowError):
        seconds = np.ascontiguousarray(array, np.float64)
        if not (np.abs(seconds) >= LATEST).any():
            return seconds
    raise ValueError("a time is a finite number of seconds since 1970, or a datetime")
