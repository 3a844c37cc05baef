"""The bounded table of streams, and which of them to pack or evict."""

from collections import OrderedDict
from itertools import islice

from .tracked import Tracked

ESTABLISHED_READINGS = 10
NEWCOMER_GRACE_SECONDS = 3_600.0
# When one-off topics fill the table, a new stream has this many more of them in which to repeat.
_ONE_OFFS_PROTECTED = 1_000

# In a table larger than this, streams that are idle or fed in bulk are packed between uses.
PACK_ABOVE_STREAMS = 2_000
BULK_READINGS = 200
IDLE_SECONDS = 600.0
_PACKED_AT_ONCE = 20


class StreamTable:
    def __init__(self, limit: int) -> None:
        self.streams: dict[str, Tracked] = {}
        self.large_packed: set[str] = set()  # Newly packed, and best left to a store.
        self._limit = limit
        self._newcomers: OrderedDict[str, Tracked] = OrderedDict()  # Longest idle first.
        self._one_offs: dict[str, Tracked] = {}
        self._round: list[Tracked] = []
        self._last_used: Tracked | None = None

    @property
    def full(self) -> bool:
        return len(self.streams) >= self._limit

    def add(self, tracked: Tracked) -> None:
        self.streams[tracked.name] = self._one_offs[tracked.name] = tracked
        self.promote(tracked)

    def promote(self, tracked: Tracked) -> None:
        """Call after each reading while the stream is `is_new`."""
        n = tracked.n
        if n > 1:
            self._one_offs.pop(tracked.name, None)
        self._newcomers.pop(tracked.name, None)
        tracked.is_new = n < ESTABLISHED_READINGS
        if tracked.is_new:
            self._newcomers[tracked.name] = tracked

    def remove(self, name: str) -> Tracked | None:
        self._newcomers.pop(name, None)
        self._one_offs.pop(name, None)
        self.large_packed.discard(name)
        return self.streams.pop(name, None)

    def holds(self, tracked: Tracked) -> bool:
        return self.streams.get(tracked.name) is tracked

    def eviction_candidate(self, now: float) -> Tracked | None:
        """A stream that may make room for a new one. It is never an established one.

        Of the one-offs it is a recent one, or else a fleet larger than the table, reporting in
        turn, would have every stream evicted just before its second reading.
        """
        idlest = next(iter(self._newcomers.values()), None)
        if idlest and now - idlest.last_seen > NEWCOMER_GRACE_SECONDS:
            return idlest
        depth = min(_ONE_OFFS_PROTECTED, len(self._one_offs) // 2)
        return next(islice(reversed(self._one_offs.values()), depth, None), None)

    def mark_used(self, tracked: Tracked) -> None:
        """Packs the stream that was used before this one, which may itself be used again."""
        last, self._last_used = self._last_used, tracked
        if (
            last
            and last is not tracked
            and last.pack_after_use
            and len(self.streams) > PACK_ABOVE_STREAMS
        ):
            self._pack(last)

    def pack_idle(self, candidates: list[Tracked], now: float) -> None:
        if len(self.streams) > PACK_ABOVE_STREAMS:
            idle = (t for t in candidates if now - t.last_seen > IDLE_SECONDS and not t.is_packed)
            for tracked in islice(idle, _PACKED_AT_ONCE):
                self._pack(tracked)

    def _pack(self, tracked: Tracked) -> None:
        if self.holds(tracked) and not tracked.is_packed:
            tracked.pack()
            if tracked.large_packed_form:
                self.large_packed.add(tracked.name)

    def next_round_robin(self, count: int) -> list[Tracked]:
        """Walks round the table, so that no single call has to visit every stream."""
        if not self._round:
            self._round = list(self.streams.values())
        taken = self._round[-count:]
        del self._round[-count:]
        return [tracked for tracked in taken if self.holds(tracked)]
