"""The unit of a reading, where a payload or a heading gives it."""

import re

from .numbers import is_unit

LONGEST_UNIT = 16
_IN_BRACKETS = re.compile(r"[(\[] ?([^()\[\]]+?) ?[)\]]$")
_AFTER_A_MARK = re.compile(r"(?:_|, ?)([^\s_,]{2,}|%)(?: \(.*)?$")
_DEGREES = re.compile(r"(?i:temp[a-z]*)[_ ]?[(\[]?([CF])[)\]]?$")
_SPELLINGS = {"cel": "°C", "deg c": "°C", "degc": "°C", "deg f": "°F", "degf": "°F", "%rh": "%"}
_ALSO_WORDS = frozenset({"in", "min", "ms", "us", "day", "days", "hour", "week", "ph", "rh", "deg"})


def tidy_unit(raw: object) -> str:
    """A unit that was given as one, or "" if it is none."""
    text = raw.strip().strip("([])") if isinstance(raw, str) else ""
    if len(text) > LONGEST_UNIT or not text.isprintable() or not text.strip("-/0123456789"):
        return ""
    return _SPELLINGS.get(text.lower(), text)


def unit_in_name(name: str) -> str:
    """The unit in "Power (kW)", "pressure_hPa" or "temperature_C". In "power_A" it is a phase."""
    if found := _DEGREES.search(name):
        return f"°{found[1]}"
    if (found := _IN_BRACKETS.search(name)) and is_unit(found[1]):
        return tidy_unit(found[1])
    if (found := _AFTER_A_MARK.search(name)) and found[1] not in _ALSO_WORDS and is_unit(found[1]):
        return tidy_unit(found[1])
    return ""
