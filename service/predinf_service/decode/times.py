"""A payload's own time, as seconds since the Unix epoch."""

from datetime import UTC, datetime
from typing import Any

EARLIEST = 1e8
LATEST = 1e10
"""Seconds from 1973 to 2286. The span is under 1,000-fold, so a count's size gives its unit."""

_PER_SECOND = (1.0, 1e3, 1e6, 1e9)
# In order of preference. A key for when a value last changed is not among them.
_STAMP_WORDS = (
    "source timestamp, timestamp, time stamp, time, ts, tst, date time, last seen, last reported, "
    "last updated, last update, measured at, sampled at, recorded at, received at, created at, "
    "updated at, epoch, unix time, utc, date, dt, t"
)
_STAMP_KEYS = {
    spelling: rank
    for rank, words in enumerate(_STAMP_WORDS.split(", "))
    for joined in (words.title().replace(" ", ""),)
    for spelling in (words.replace(" ", "_"), joined, joined.lower(), words[0] + joined[1:])
}
_ANY_STAMP_KEY = frozenset(_STAMP_KEYS)


def epoch_unit(count: float) -> float | None:
    """The ticks per second that make `count` a date: seconds, or milli-, micro- or nanoseconds."""
    return next((unit for unit in _PER_SECOND if EARLIEST * unit <= count < LATEST * unit), None)


def read_time(raw: object) -> float | None:
    """The instant given by an epoch count or an ISO 8601 text. One with no offset is UTC."""
    if isinstance(raw, str):
        try:
            raw = float(raw) if raw.replace(".", "", 1).isdigit() else datetime.fromisoformat(raw)
        except ValueError:
            return None
    if isinstance(raw, datetime):
        seconds = (raw if raw.tzinfo else raw.replace(tzinfo=UTC)).timestamp()
        return seconds if 0 <= seconds < LATEST else None
    if isinstance(raw, int | float) and (unit := epoch_unit(raw)):
        return raw / unit
    return None


def find_stamp(record: dict[Any, Any]) -> float | None:
    """When a record says that it was taken."""
    if keys := _ANY_STAMP_KEY.intersection(record):
        for key in keys if len(keys) == 1 else sorted(keys, key=lambda k: (_STAMP_KEYS[k], k)):
            if (stamp := read_time(record[key])) is not None:
                return stamp
    return None
