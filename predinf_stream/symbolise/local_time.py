"""A zone's wall clock, in seconds, so that a daily habit survives a change of the clocks."""

import functools
import math
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np

from predinf_stream.kernel import Floats
from predinf_stream.phrases import DAY, MINUTE

_LAST_DAY = 2_900_000  # datetime ends with the year 9999.


def checked_zone(name: str | None) -> str | None:
    try:
        return name if name is None else ZoneInfo(name).key
    except (KeyError, ValueError, TypeError, OSError):
        raise ValueError(f"a time zone is a name such as 'Europe/Paris', not {name!r}") from None


def local_time(zone: str | None, time: float) -> float:
    if zone is None or math.isnan(time):
        return time
    before, changes_at, after = _offsets(zone, int(time // DAY))
    return time + (before if time < changes_at else after)


def local_times(zone: str | None, times: Floats) -> Floats:
    if zone is None or not len(times):
        return times
    days, places = np.unique(np.nan_to_num(times // DAY), return_inverse=True)
    before, changes_at, after = np.array([_offsets(zone, int(day)) for day in days])[places].T
    return times + np.where(times < changes_at, before, after)


@functools.lru_cache(4096)
def _offsets(zone: str, day: int) -> tuple[float, float, float]:
    """The offset from UTC as this UTC day starts, when it changes, and what it changes to."""

    def offset(time: float) -> float:
        delta = datetime.fromtimestamp(time, ZoneInfo(zone)).utcoffset()
        return delta.total_seconds() if delta else 0.0

    start = min(max(day, 1), _LAST_DAY) * DAY
    before, after, changes_at = offset(start), offset(start + DAY), start
    while offset(changes_at) != after:
        changes_at += 15 * MINUTE
    return before, changes_at, after
