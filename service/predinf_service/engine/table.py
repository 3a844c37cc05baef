"""The bounded table of streams, and which of them to pack or evict."""

from collections import OrderedDict
from collections.abc import Iterator
from itertools import islice

from .tracked import Tracked

# A stream with so many readings over so long is established, and is never evicted. A phone's
# Bluetooth address, or a job's id, may give many readings, but not for long.
ESTABLISHED_READINGS, ESTABLISHED_SECONDS = 10, 7_200.0
# Short of that, it may be evicted after this long without a reading. One that has had only a few
# may go sooner, once it has missed several.
LONG_QUIET_SECONDS = 3_600.0
_FEW_READINGS, _MISSED_READINGS = 100, 10
_EXAMINED_AT_ONCE = 32
# When one-off topics fill the table, a new stream has this many more of them in which to repeat.
_ONE_OFFS_PROTECTED = 1_000

# In a table larger than this, streams that are idle or fed in bulk are packed between uses.
PACK_ABOVE_STREAMS = 2_000
BULK_READINGS = 200
IDLE_SECONDS = 600.0
_PACKED_AT_ONCE = 20
# Up to this size an idle stream waits in memory for its turn at a checkpoint. Else a slow sensor
# would be written out whole after every reading.
_IDLE_BYTES_KEPT = 64_000


class StreamTable:
    def __init__(self, limit: int, direct_prefix: str) -> None:
        self.streams: dict[str, Tracked] = {}
        self.large_packed: set[str] = set()  # Newly packed, and best left to a store.
        self._limit, self._direct_prefix = limit, direct_prefix
        self._young: OrderedDict[str, Tracked] = OrderedDict()  # Not known to be established.
        self._turned_away: OrderedDict[str, float] = OrderedDict()  # With when each was first seen.
        self._one_offs: dict[str, Tracked] = {}
        self._round: list[Tracked] = []
        self._last_used: Tracked | None = None

    @property
    def full(self) -> bool:
        return len(self.streams) >= self._limit

    def add(self, tracked: Tracked) -> None:
        name = tracked.name
        self.streams[name] = self._young[name] = self._one_offs[name] = tracked
        if (first_seen := self._turned_away.pop(name, None)) is not None:
            tracked.reception.first_seen = first_seen
        if first_seen is not None or tracked.n > 1:
            self.promote(tracked)

    def promote(self, tracked: Tracked) -> None:
        """It has come more than once."""
        tracked.is_new = False
        self._one_offs.pop(tracked.name, None)

    def turn_away(self, name: str, first_seen: float) -> None:
        """If this stream comes again, it has shown that it is live."""
        self._turned_away.setdefault(name, first_seen)
        if len(self._turned_away) > self._limit + _ONE_OFFS_PROTECTED:
            self._turned_away.popitem(last=False)

    def remove(self, name: str) -> Tracked | None:
        self._young.pop(name, None)
        self._one_offs.pop(name, None)
        self.large_packed.discard(name)
        return self.streams.pop(name, None)

    def holds(self, tracked: Tracked) -> bool:
        return self.streams.get(tracked.name) is tracked

    def eviction_candidate(self, newcomer: str, now: float) -> Tracked | None:
        """A stream that may make room for a new one. It is never an established one.

        Of the one-offs it is a recent one, or else a fleet larger than the table, reporting in
        turn, would have every stream evicted just before its second reading.
        """
        has_repeated = newcomer in self._turned_away
        quiet = [each for each in self._next_young() if _is_quiet(each, now, has_repeated)]
        if quiet:
            return min(quiet, key=lambda tracked: tracked.last_seen)
        depth = min(_ONE_OFFS_PROTECTED, len(self._one_offs) // 2)
        return next(islice(reversed(self._one_offs.values()), depth, None), None)

    def _next_young(self) -> Iterator[Tracked]:
        for name, tracked in list(islice(self._young.items(), _EXAMINED_AT_ONCE)):
            on_purpose = tracked.n >= _FEW_READINGS and tracked.topic.startswith(
                self._direct_prefix
            )
            lasting = tracked.last_seen - tracked.reception.first_seen >= ESTABLISHED_SECONDS
            if on_purpose or (lasting and tracked.n >= ESTABLISHED_READINGS):
                del self._young[name]
            else:
                self._young.move_to_end(name)
                yield tracked

    def mark_used(self, tracked: Tracked) -> None:
        """Packs the stream that was used before this one, which may itself be used again."""
        last, self._last_used = self._last_used, tracked
        if (
            last
            and last is not tracked
            and last.pack_after_use
            and len(self.streams) > PACK_ABOVE_STREAMS
        ):
            self._pack(last, 0)

    def pack_idle(self, candidates: list[Tracked], now: float) -> None:
        if len(self.streams) > PACK_ABOVE_STREAMS:
            idle = (t for t in candidates if now - t.last_seen > IDLE_SECONDS and not t.is_packed)
            for tracked in islice(idle, _PACKED_AT_ONCE):
                self._pack(tracked, _IDLE_BYTES_KEPT)

    def _pack(self, tracked: Tracked, bytes_kept: int) -> None:
        if self.holds(tracked) and not tracked.is_packed:
            tracked.pack()
            if (packed := tracked.large_packed_form) and len(packed.checkpoint) > bytes_kept:
                self.large_packed.add(tracked.name)

    def next_round_robin(self, count: int) -> list[Tracked]:
        """Walks round the table, so that no single call has to visit every stream."""
        if not self._round:
            self._round = list(self.streams.values())
        taken = self._round[-count:]
        del self._round[-count:]
        return [tracked for tracked in taken if self.holds(tracked)]


def _is_quiet(tracked: Tracked, now: float, newcomer_is_live: bool) -> bool:
    idle = now - tracked.last_seen
    interval = (tracked.last_seen - tracked.reception.first_seen) / max(tracked.n - 1, 1)
    if idle < _MISSED_READINGS * interval:
        return False
    has_few = not tracked.is_new and tracked.n < _FEW_READINGS
    return idle > LONG_QUIET_SECONDS or (newcomer_is_live and has_few)
