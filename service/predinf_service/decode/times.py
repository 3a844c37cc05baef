"""A payload's own time, as seconds since the Unix epoch."""

from datetime import UTC, datetime

EARLIEST = 1e8
LATEST = 1e10
"""Seconds from 1973 to 2286. The span is under 1,000-fold, so a count's size gives its unit."""

_PER_SECOND = (1.0, 1e3, 1e6, 1e9)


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
        seconds = raw.replace(tzinfo=raw.tzinfo or UTC).timestamp()
        return seconds if 0 <= seconds < LATEST else None
    if isinstance(raw, int | float) and (unit := epoch_unit(raw)):
        return raw / unit
    return None
