"""The one encoding of values as symbols and gaps, for streams, machines and measures alike."""

import zlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from predinf_stream.kernel import Codes
from predinf_stream.machine.limits import BREAK

Reading = str | float | None  # A symbol, a number or a gap.
LARGEST = 1e30  # Beyond this a number is a device's way of saying "no value".
LONGEST_SYMBOL = 256  # characters


def as_reading(value: object) -> Reading:
    if value is None:
        return None
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, float):
        return float(value) if abs(value) <= LARGEST else None
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if not isinstance(value, int | Real | Decimal):
        # By name, so that pandas need not be imported.
        if type(value).__name__ in ("NAType", "NaTType", "MaskedConstant"):
            return None
        raise ValueError(f"a reading is a string, a number or None, not {type(value).__name__}")
    with suppress(OverflowError):
        if abs(number := float(value)) <= LARGEST:
            return number
    return None


def number_name(value: float) -> str:
    """A number as a symbol: 1 and 1.0 are both "1"."""
    return repr(value + 0.0).removesuffix(".0")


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


def symbol_name(value: object) -> str | None:
    """As a stream would name it. What a stream refuses, such as an enum, goes by its text."""
    try:
        name = as_symbol(value)
    except ValueError:
        name = str(value)
    return name and storable(name)


def as_items(values: Iterable[Any]) -> list[Any]:
    """The elements as Python objects. An array of one column is a sequence, not many trials."""
    if not hasattr(values, "__array__"):
        return values if isinstance(values, list) else list(values)
    array = np.asanyarray(values)
    if array.ndim not in (1, 2):
        raise ValueError(
            f"an array holds a sequence, or a trial in each row, not {array.ndim} axes"
        )
    items: list[Any] = (array.ravel() if array.shape[1:] == (1,) else array).tolist()
    return items


def as_trials(data: Iterable[Any]) -> list[list[Any]]:
    """One sequence, a list of them, or the rows of an array."""
    items = as_items(data)
    nested = {
        issubclass(kind, Iterable) and not issubclass(kind, str | bytes | type(np.ma.masked))
        for kind in set(map(type, items))
    }
    if True not in nested:
        return [items]
    if False in nested:
        raise ValueError("give either a sequence of symbols or a list of trials, not a mixture")
    trials = [as_trials(trial) for trial in items]
    if any(len(parts) > 1 for parts in trials):
        raise ValueError("a trial is a sequence of symbols, not of further sequences")
    return [parts[0] for parts in trials]


def encode(data: Iterable[Any], known: Sequence[str] = ()) -> tuple[Codes, list[str]]:
    """Codes for a sequence or for trials, and the symbols by code: `known`, and then new ones.

    A gap is BREAK, and so is the join of two trials.
    """
    values = [value for trial in as_trials(data) for value in (*trial, None)][:-1]
    names = {name: code for code, name in enumerate(known)}
    # True equals 1, but is another symbol.
    keys = list(zip(map(type, values), values, strict=True))
    codes = {}
    for key in dict.fromkeys(keys):
        name = symbol_name(key[1])
        codes[key] = BREAK if name is None else names.setdefault(name, len(names))
        if len(names) > BREAK:
            raise ValueError(f"a sequence may have at most {BREAK:,} distinct symbols")
    return np.fromiter(map(codes.__getitem__, keys), np.uint16, len(keys)), list(names)
