"""Reads a stream saved in format 1, which had no sections and no checksum."""

from typing import Any

import msgspec
import numpy as np

from predinf_stream.detect.detector import Detector
from predinf_stream.detect.episodes import NOMINAL_TICK
from predinf_stream.detect.incidents import ALARM, Origin
from predinf_stream.detect.symbols import SYMBOLS
from predinf_stream.learn.upgrade import from_format_1
from predinf_stream.modes.stage import Modes, SavedModes
from predinf_stream.state import codec
from predinf_stream.symbolise.quantiser import KEPT, Quantiser, QuantiserState
from predinf_stream.symbolise.timing import MIN_CADENCE, PAUSE_MEMORY

_TIMING_NAMES = {
    "owed": "missed",
    "tidy": "simple_bursts",
    "beat": "period",
    "off_beat": "irregular",
}


def upgraded(stored: bytes) -> bytes:
    try:
        sections = _sections(codec.decode(stored, dict[str, Any]))
    except (LookupError, TypeError, AttributeError) as error:
        raise ValueError(f"the stored stream is damaged: {error!r}") from error
    return codec.encode({codec.Section(name, object): saved for name, saved in sections.items()})


def _sections(old: dict[str, Any]) -> dict[str, Any]:
    """Plain data for each section, by name."""
    course, incidents = old["course"], old["incidents"]
    origin = Origin.OVERDUE if incidents["awaits_reading"] else Origin.READINGS
    symbols = {name: old[name] for name in ("quantiser", "alphabet")}
    symbols["learner"] = from_format_1(old["learner"])
    return {
        "settings": course | {"kind": course["asked_kind"]},
        "state": course | {"last_value": course["value"]},
        "timing": _timing(old["rhythm"]),
        "symbols": course | symbols,
        **_detector(old),
        "modes": _modes(old["quantiser"], course["time"]),
        "small_machine": [],
        "incidents": incidents | {"causes": {origin: ALARM} if incidents["open"] else {}},
    }


def _detector(old: dict[str, Any]) -> dict[str, Any]:
    """Symbols keep their records. A number keeps its range, and relearns from the kept readings."""
    course, watch = old["course"], old["detector"]["watch"]
    cadence, age = (_floats(old["rhythm"], name)[0] for name in ("cadence", "age"))
    timed = course["time"] is not None and cadence >= MIN_CADENCE
    clock = {"time": course["time"], "tick": cadence, "paced": 1.0, "clock": age}
    episode = {name: watch[name] for name in ("n", "score") if name in watch} | {
        name: np.array(value, "<f8").tobytes()
        for name, value in (clock if timed else {"clock": course["n"] * NOMINAL_TICK}).items()
    }
    symbols = {name: data for name, data in watch.items() if name in (SYMBOLS.names or ())}
    detector, forecast = Detector.load({"episode": episode, "symbols": symbols}), {}
    if old["quantiser"]:
        quantiser = Quantiser(msgspec.convert(old["quantiser"], QuantiserState))
        time = course["time"] if timed else np.nan
        forecast = detector.start_numbers(quantiser, time, before_last=False).save()
        if course["n"] > KEPT:
            views = old["detector"]["views"]
            low, high = _floats(views, "low")[0], _floats(views, "high")[0]
            detector.trust_range(low - (high - low) / 10, high + (high - low) / 10)
    detector.restore_alarm(
        bool(old["incidents"]["open"]) and not old["incidents"]["awaits_reading"]
    )
    return {"detector": detector.save(), "forecast": forecast}


def _floats(fields: dict[str, bytes], name: str) -> list[float]:
    """A field of a record. One that was all zero was left out."""
    return [*np.frombuffer(fields.get(name, bytes(8)), "<f8").tolist()]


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
    fields.pop("changed_at", None)
    for name in ("longest_pause", "second_pause"):  # Wrong time stamps could make these decades.
        if _floats(fields, name)[0] >= PAUSE_MEMORY:
            del fields[name]
    return fields
