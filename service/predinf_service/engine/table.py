"""The bounded table of streams, who may sleep, and who must leave."""

from collections import OrderedDict
from itertools import islice

from .tracked import Tracked

ESTABLISHED_READINGS = 10
NEWCOMER_GRACE_SECONDS = 3_600.0
# When one-off topics fill the table, a new stream has this many more of them in which to repeat.
_TRIAL_NAMES = 1_000

# In a table larger than this, streams that are idle or fed in bulk sleep between uses.
ROOMY_STREAMS = 2_000
BULK_READINGS = 200
IDLE_SECONDS = 600.0
_RESTED_AT_ONCE = 20


class Table:
    def __init__(self, limit: int) -> None:
        self.streams: dict[str, Tracked] = {}
        self.bulky: set[str] = set()  # Have fallen asleep, and are best left to a store.
        self._limit = limit
        self._newcomers: OrderedDict[str, Tracked] = OrderedDict()  # Longest idle first.
        self._one_offs: dict[str, Tracked] = {}
        self._round: list[Tracked] = []
        self._dozing: Tracked | None = None

    @property
    def full(self) -> bool:
        return len(self.streams) >= self._limit

    def add(self, tracked: Tracked) -> None:
        self.streams[tracked.name] = self._one_offs[tracked.name] = tracked
        self.promote(tracked)

    def promote(self, tracked: Tracked) -> None:
        """Call after each reading while the stream is `on_trial`."""
        n = tracked.n
        if n > 1:
            self._one_offs.pop(tracked.name, None)
        self._newcomers.pop(tracked.name, None)
        tracked.on_trial = n < ESTABLISHED_READINGS
        if tracked.on_trial:
            self._newcomers[tracked.name] = tracked

    def remove(self, name: str) -> Tracked | None:
        self._newcomers.pop(name, None)
        self._one_offs.pop(name, None)
        self.bulky.discard(name)
        return self.streams.pop(name, None)

    def holds(self, tracked: Tracked) -> bool:
        return self.streams.get(tracked.name) is tracked

    def least_missed(self, now: float) -> Tracked | None:
        """A stream that may make room for a new one. It is never an established one.

        Of the one-offs it is a recent one, or else a fleet larger than the table, reporting in
        turn, would have every stream evicted just before its second reading.
        """
        idlest = next(iter(self._newcomers.values()), None)
        if idlest and now - idlest.last_seen > NEWCOMER_GRACE_SECONDS:
            return idlest
        depth = min(_TRIAL_NAMES, len(self._one_offs) // 2)
        return next(islice(reversed(self._one_offs.values()), depth, None), None)

    def doze(self, tracked: Tracked) -> None:
        """A restful stream sleeps once another takes its turn, since it may be used again first."""
        last, self._dozing = self._dozing, tracked
        if last and last is not tracked and last.restful and len(self.streams) > ROOMY_STREAMS:
            self._rest(last)

    def rest_idle(self, candidates: list[Tracked], now: float) -> None:
        if len(self.streams) > ROOMY_STREAMS:
            idle = (t for t in candidates if now - t.last_seen > IDLE_SECONDS and not t.asleep)
            for tracked in islice(idle, _RESTED_AT_ONCE):
                self._rest(tracked)

    def _rest(self, tracked: Tracked) -> None:
        if self.holds(tracked) and not tracked.asleep:
            tracked.sleep()
            if tracked.bulky:
                self.bulky.add(tracked.name)

    def next_in_turn(self, count: int) -> list[Tracked]:
        """Walks round the table, so that no single call has to visit every stream."""
        if not self._round:
            self._round = list(self.streams.values())
        taken = self._round[-count:]
        del self._round[-count:]
        return [tracked for tracked in taken if self.holds(tracked)]
