"""Reads what grouping needs from the readings that led up to an incident."""

from collections.abc import Sequence
from itertools import pairwise
from statistics import median

from predinf_stream import AlarmEvent

from .records import Clues, Place

READINGS_BEFORE = 60
_UNKNOWN_CADENCE = 60.0
_JITTER_SECONDS = 1.0
_CADENCES_TO_SILENCE = 5


def find_clues(
    place: Place,
    event: AlarmEvent,
    times: Sequence[float],
    values: Sequence[float | str | None],
    linked: Sequence[str] = (),
    last_heard: float | None = None,
) -> Clues:
    """The readings end where the incident starts. `last_heard` stands in if there are none."""
    assert event.time is not None
    usable = [(t, v) for t, v in zip(times, values, strict=True) if v is not None and v == v]
    gaps = [after[0] - before[0] for before, after in pairwise(usable)]
    pauses = [gap for gap in gaps if gap > 0]
    cadence = median(pauses) if pauses else 0.0 if gaps else _UNKNOWN_CADENCE
    if event.kind != "silent":
        return Clues(place, cadence, _direction([v for _, v in usable]), None, tuple(linked))
    last = min(event.time, usable[-1][0] if usable else last_heard or event.time)
    if not pauses:
        cadence = (event.time - last) / _CADENCES_TO_SILENCE
    # It stopped after its last reading, and before the next one was due.
    due = min(last + max(pauses, default=cadence), event.time)
    return Clues(place, cadence, onset=(last - _JITTER_SECONDS, due + _JITTER_SECONDS))


def _direction(values: Sequence[float | str]) -> int:
    numbers = [value for value in values if not isinstance(value, str)]
    if not numbers:
        return 0
    change = numbers[-1] - median(numbers)
    return (change > 0) - (change < 0)
