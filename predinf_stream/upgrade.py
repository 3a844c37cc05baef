"""Reads a stream saved in format 1, which had no sections and no checksum."""

from typing import Any

import numpy as np

from predinf_stream.detect.incidents import Source
from predinf_stream.learn.upgrade import from_format_1
from predinf_stream.modes.stage import Modes, SavedModes
from predinf_stream.symbolise.timing import PAUSE_MEMORY

_TIMING_NAMES = {
    "owed": "missed",
    "tidy": "simple_bursts",
    "beat": "period",
    "off_beat": "irregular",
}


def sections_of_format_1(old: dict[str, Any]) -> dict[str, Any]:
    """Plain data for each section, by name."""
    course, incidents = old["course"], old["incidents"]
    source = Source.OVERDUE if incidents["awaits_reading"] else Source.READINGS
    symbols = {name: old[name] for name in ("quantiser", "alphabet")}
    symbols["learner"] = from_format_1(old["learner"])
    return {
        "settings": course | {"kind": course["asked_kind"]},
        "state": course | {"last_value": course["value"]},
        "timing": _timing(old["rhythm"]),
        "symbols": course | symbols,
        "detector": old["detector"],
        "modes": _modes(old["quantiser"], course["time"]),
        "small_machine": [],
        "incidents": incidents | {"source": source if incidents["open"] else Source.NONE},
    }


def _modes(quantiser: dict[str, Any] | None, time: float | None) -> SavedModes:
    """Learned from the numbers kept since the last gap. Symbols were kept without their times."""
    modes = Modes("counter" if quantiser and quantiser["counter"] else "number")
    if quantiser and time is not None:
        values = np.frombuffer(quantiser["values"], "<f8")
        spans = np.frombuffer(quantiser["spans"], "<f4").astype(np.float64)
        first = max(np.flatnonzero(np.isnan(values)), default=-1) + 1
        if len(values) == len(spans):
            modes.take_many(values[first:], (time - spans.sum() + spans.cumsum())[first:])
    return modes.save()


def _timing(old: dict[str, bytes]) -> dict[str, bytes]:
    fields = {_TIMING_NAMES.get(name, name): data for name, data in old.items()}
    for name in ("longest_pause", "second_pause"):  # Wrong time stamps could make these decades.
        if name in fields and np.frombuffer(fields[name], "<f8")[0] >= PAUSE_MEMORY:
            del fields[name]
    return fields
