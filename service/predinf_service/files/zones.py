"""A file's time zone, from the offsets or the letters after its times."""

from collections import Counter
from datetime import UTC, datetime
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

import numpy as np

from .series import Floats

_CLEAR_MAJORITY = 0.85
_CHANGES_CHECKED = 8
_HOUR = 3_600


@cache
def _zones() -> list[ZoneInfo]:
    return [ZoneInfo(name) for name in sorted(available_timezones()) if "/" in name]


def _offset(moment: datetime) -> float:
    offset = moment.utcoffset()
    return offset.total_seconds() if offset else 0.0


def offsets_of_letters(letters: set[str], year: int, zone: str | None) -> dict[str, float]:
    """What each of CET and CEST adds to UTC. Any that could mean several things is left out.

    The user's zone decides first, and then the zones that have the most of these letters.
    """
    meanings = {}
    for each in [*_zones(), *([ZoneInfo(zone)] if zone else [])]:
        seasons = (datetime(year, month, 15, tzinfo=each) for month in (1, 7))
        meanings[each.key] = {name: _offset(s) for s in seasons if (name := s.tzname()) in letters}
    found = {}
    for name in letters:
        users = [meaning for meaning in meanings.values() if name in meaning]
        most = max(map(len, users), default=0)
        votes = Counter(meaning[name] for meaning in users if len(meaning) == most)
        for offset, count in votes.items():
            if count >= _CLEAR_MAJORITY * votes.total():
                found[name] = offset
    return found | (meanings[zone] if zone else {})


def zone_of(seconds: Floats, offsets: Floats) -> str | None:
    """A zone that has these offsets at these times. None stands for UTC."""
    known = ~np.isnan(seconds + offsets) & (seconds > 0)
    seconds, offsets = seconds[known], offsets[known]
    if not offsets.any():
        return None
    changes = np.flatnonzero(np.diff(offsets))[:_CHANGES_CHECKED]
    if not len(changes) and offsets[0] % _HOUR == 0 and -12 <= offsets[0] / _HOUR <= 14:
        return f"Etc/GMT{-int(offsets[0]) // _HOUR:+d}"
    checks = [
        (datetime.fromtimestamp(seconds[at], UTC), offsets[at])
        for at in (0, -1, *changes, *changes + 1)
    ]
    fits = (z.key for z in _zones() if all(_offset(t.astimezone(z)) == o for t, o in checks))
    return next(fits, None)
