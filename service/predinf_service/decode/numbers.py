"""Numbers as devices and people write them: with a unit, a decimal comma or grouped digits."""

import re
from typing import Literal, TypeAlias

DecimalMark: TypeAlias = Literal[".", ","]

_PREFIXES = {
    **{"n": 1e-9, "µ": 1e-6, "μ": 1e-6, "u": 1e-6, "m": 1e-3, "c": 1e-2, "h": 1e2},
    **{"k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "P": 1e15},
    **{"Ki": 2.0**10, "Mi": 2.0**20, "Gi": 2.0**30, "Ti": 2.0**40, "Pi": 2.0**50},
}
_DURATIONS = {
    **{"sec": 1.0, "min": 60.0, "mins": 60.0, "h": 3600.0, "hour": 3600.0, "hours": 3600.0},
    **{"day": 86400.0, "days": 86400.0, "week": 604800.0, "weeks": 604800.0},
}
_PREFIXED = re.compile(
    f"({'|'.join(_PREFIXES)})?"
    r"((?:Wh?|VA[Rr]?h?|varh?|V|Ah?|Hz|Pa|bar|Ω|S|J|N|g|m[23²³]?|[lL]|s|B|b|bit|bps)(?:/\w+[²³]?)?)"
)
_OTHER_UNITS = re.compile(
    r"[°º˚%‰℃℉€$£].{0,4}|deg ?[cf]?|[cfk]|rh|pp[mb]|lx|lux|lm|db[am]?|rpm|psi|mph|kmh|kn|kt|ft|in"
    r"|inhg|mmhg|gal|lbs?|bpm|ph|ohms?|kwh|volts?|watts?|amps?|percent|\w{1,4}/\w{1,3}",
    re.IGNORECASE,
)

# The patterns suit Python's `re` and the table reader's engine alike.
GROUP_SPACES = " '’\u00a0\u202f"
DIGITS = rf"[-+−]?[.,]?[0-9](?:[0-9.,{GROUP_SPACES}]*[0-9])?[.,]?(?:[eE][-+]?[0-9]+)?"
_QUANTITY = re.compile(rf"({DIGITS})\s*(.*)")


def _written_with(decimal: str, group: str) -> str:
    whole = rf"[0-9]+|[1-9][0-9]{{0,2}}(?:[{group}{GROUP_SPACES}][0-9]{{3}})+"
    return rf"[-+−]?(?:(?:{whole})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][-+]?[0-9]+)?"


WRITTEN_WITH: dict[DecimalMark, str] = {".": _written_with(".", ","), ",": _written_with(",", ".")}
_WRITTEN_WITH = {mark: re.compile(pattern) for mark, pattern in WRITTEN_WITH.items()}
_TO_PLAIN = {
    ".": str.maketrans("−", "-", "," + GROUP_SPACES),
    ",": str.maketrans("−,", "-.", "." + GROUP_SPACES),
}


def read_digits(digits: str, decimal: DecimalMark) -> float | None:
    """The number that `digits` spell with this decimal mark, if they spell one."""
    if not _WRITTEN_WITH[decimal].fullmatch(digits):
        return None
    return float(digits.translate(_TO_PLAIN[decimal]))


def split_unit(text: str) -> tuple[str, str] | None:
    """The digits and the unit (perhaps empty) of a quantity such as "21,5 °C"."""
    found = _QUANTITY.fullmatch(text)
    return (found[1], found[2]) if found and is_unit(found[2]) else None


def is_unit(text: str) -> bool:
    """Whether `text`, after a number, leaves it a number: "5 kW" is one, "5G" and "2nd" are not."""
    return bool(
        not text or text in _DURATIONS or _PREFIXED.fullmatch(text) or _OTHER_UNITS.fullmatch(text)
    )


def base_unit(unit: str) -> tuple[str, float]:
    """A unit without its prefix, and how many of those it is: "kW" is ("W", 1000)."""
    if unit in _DURATIONS:
        return "s", _DURATIONS[unit]
    if unit in _PREFIXES:
        return "", _PREFIXES[unit]
    found = _PREFIXED.fullmatch(unit)
    if not found or not found[1]:
        return unit, 1.0
    power = {"m2": 2, "m²": 2, "m3": 3, "m³": 3}.get(found[2][:2], 1)
    return found[2], _PREFIXES[found[1]] ** power
