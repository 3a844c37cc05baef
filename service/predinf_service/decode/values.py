"""What a single value is, judged by its own look: a number, a state, a gap or none of these."""

import re
from datetime import datetime
from functools import lru_cache

from .limits import MAX_MAGNITUDE
from .numbers import DecimalMark, read_digits, split_unit
from .results import Reason

MAX_STATE_LENGTH = 64
MAX_STATE_WORDS = 6

# "none" is a real mode of many thermostats, so only Python's spelling of it is a gap.
GAP = r"None|(?i:|[-+]?(?:nan|inf|infinity)|null|nil|n/a|undefined|unavailable|unknown)"
_GAP = re.compile(GAP)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_CLOCK = r"\d\d?:\d\d(:\d\d([.,]\d+)?)?"
_TIMESTAMP = re.compile(
    rf"(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{{4}}|\d\d?/\d\d?/\d\d)([T ,;_].*)?"
    rf"|\d{{8}}T\d{{4}}.*|(\d+(T|d | days?,? ))?{_CLOCK}( ?[ap]m|Z)?|\d\d\.\d\d\.\d\d {_CLOCK}"
    rf"|.*\b{_MONTH}\b.* {_CLOCK}.*|{_CLOCK};.*",
    re.IGNORECASE,
)
_IDENTIFIER = re.compile(
    r"[0-9a-f]{2}([:-][0-9a-f]{2}){5,}"  # MAC address
    r"|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"  # UUID
    r"|0x[0-9a-f]{9,}|(?=.*\d)(?=.*[a-df])[0-9a-f]{12,}|\d{20,}|0\d{11,}"  # serial, raw frame
    r"|v?\d+(\.\d+){2,}([-+:(].*)?"  # version, IPv4 address
    r"|[0-9a-f]{0,4}(:[0-9a-f]{0,4}){3,7}"  # IPv6 address
    r"|[a-z]+://.*|\S+@\S+\.\w+"
    r"|[a-z0-9+/]{6,}==?|(?=(.*\d){3})(?=.*[a-z])[a-z0-9+/]{20,}",  # base64, token
    re.IGNORECASE,
)
_PROSE = re.compile(r"[<{\[].|.*[\x00-\x1f\x7f-\x9f]", re.DOTALL)
_NUMBER_LIST = re.compile(r"[-+.\d]+( ?[,; ] ?[-+.\d]+)+")


def read_value(raw: object, decimal: DecimalMark | None = None) -> float | str | Reason:
    """A decoded JSON or msgpack scalar as a number or a state, or why it is neither."""
    if isinstance(raw, bool):
        return "true" if raw else "false"
    if isinstance(raw, float | int):
        return float(raw) if -MAX_MAGNITUDE < raw < MAX_MAGNITUDE else Reason.MISSING
    if isinstance(raw, str):
        text = raw.strip()
        return _read_text(text, decimal) if len(text) <= MAX_STATE_LENGTH else Reason.TEXT
    if isinstance(raw, list):
        return Reason.LIST
    if isinstance(raw, datetime):
        return Reason.TIMESTAMP
    return Reason.MISSING if raw is None else Reason.BINARY


@lru_cache(maxsize=4096)
def _read_text(text: str, decimal: DecimalMark | None) -> float | str | Reason:
    if _GAP.fullmatch(text):
        return Reason.MISSING
    if _TIMESTAMP.fullmatch(text):
        return Reason.TIMESTAMP
    if _IDENTIFIER.fullmatch(text) and not (decimal == "," and read_digits(text, decimal)):
        return Reason.IDENTIFIER
    if (quantity := split_unit(text)) and (
        number := _read_number(quantity[0], decimal)
    ) is not None:
        return number if isinstance(number, Reason) else read_value(number)
    if _NUMBER_LIST.fullmatch(text) and any(map(str.isdigit, text)):
        return Reason.LIST
    if _PROSE.match(text) or text.count(" ") >= MAX_STATE_WORDS:
        return Reason.TEXT
    return text


def _read_number(digits: str, decimal: DecimalMark | None) -> float | Reason | None:
    if decimal:
        return read_digits(digits, decimal)
    if " " in digits or (digits.count(",") > 1 and "." not in digits):
        return None  # "255,128,100" is a colour far more often than a quarter of a billion
    with_point, with_comma = read_digits(digits, "."), read_digits(digits, ",")
    if "," in digits and with_point is not None and with_comma is not None:
        return Reason.AMBIGUOUS
    return with_comma if with_point is None else with_point
