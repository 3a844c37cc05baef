"""Which streams' alarms are held back, and until when."""

import msgspec

from predinf_service.common.errors import UserError
from predinf_service.common.filters import matches_or_above

from .records import short_hash
from .rows import Rows

_MOST_MUTES = 200


class Mute(msgspec.Struct, frozen=True, gc=False):
    filter: str
    until: float

    def covers(self, stream: str) -> bool:
        return matches_or_above(self.filter, stream)


class Mutes:
    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self.by_filter: dict[str, Mute] = {}

    def covers(self, stream: str) -> bool:
        return any(mute.covers(stream) for mute in self.by_filter.values())

    def add(self, mute: Mute) -> None:
        if mute.filter not in self.by_filter and len(self.by_filter) >= _MOST_MUTES:
            raise UserError(f"there are {_MOST_MUTES} mutes already; use + or # to cover more")
        self.by_filter[mute.filter] = mute
        self._rows.put(_key(mute.filter), mute)

    def remove(self, pattern: str) -> Mute | None:
        if mute := self.by_filter.pop(pattern, None):
            self._rows.remove(_key(pattern))
        return mute

    def expired(self, now: float) -> list[Mute]:
        return [mute for mute in self.by_filter.values() if mute.until <= now]


def _key(pattern: str) -> str:
    return f"mute.{short_hash(pattern)}"
