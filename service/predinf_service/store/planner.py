"""Decides what goes into each commit: new entries, and the checkpoints that keep the journal short.

Streams are saved a few at a time, the one with the oldest entries first, so that there is never
a pause to save them all.
"""

import time
from collections import OrderedDict, deque
from collections.abc import Iterator
from functools import partial

from predinf_service.common.health import Health
from predinf_service.engine import Engine
from predinf_service.engine.records import Created, InfoCached, replay_cost
from predinf_service.engine.tracked import Packed
from predinf_service.incidents.manager import DAMAGED_HISTORY

from .database import Change, Database
from .recovery import Recovery

# A longer journal means fewer checkpoints, and so less wear, but a slower start after a crash.
JOURNAL_READINGS = 200_000
JOURNAL_READINGS_PER_STREAM = 200
# A smaller table may use the journal of a full one, but only so many shares for each stream.
_FULL_TABLE, _MOST_SHARES = 10_000, 5
_COST_OF_A_BATCH = 2


class CommitPlanner:
    def __init__(self, engine: Engine, database: Database) -> None:
        self._engine, self._database = engine, database
        assert engine.incidents
        self._rows = engine.incidents.rows
        self._rows.fetch = database.incident_row
        self._damaged_rows = engine.incidents.restore(database.incident_rows())
        self._batch, self.receipts = database.last_batch()
        self.undelivered = database.outbox()
        self._last_id = max((key for key, _ in self.undelivered), default=0)
        self.delivered: list[int] = []
        self._unsaved_since: OrderedDict[str, int] = OrderedDict()
        self._latest: dict[str, int] = {}  # Each stream's last batch.
        self._batch_costs: deque[tuple[int, int]] = deque()
        self._to_leave: dict[str, Packed] = {}
        self._cost = 0
        self._save_before = 0

    def recover(self, health: Health) -> Iterator[None]:
        """Fill the engine from the database. It yields often, so that the caller can go on."""
        recovery = Recovery(self._database)
        for tracked in recovery:
            self._engine.adopt(tracked)
            yield
        self._unsaved_since.update(sorted(recovery.unsaved_since.items(), key=lambda item: item[1]))
        self._batch_costs.extend(recovery.batch_costs.items())
        self._cost = sum(recovery.batch_costs.values())
        self._latest = recovery.latest
        for sentence in recovery.damage:
            health.warn("damage", sentence)
        if self._damaged_rows:
            health.warn("damage", DAMAGED_HISTORY)
        self._database.upgrade()
        self._database.set_aside(recovery.damaged_streams, recovery.damaged_batches)
        if recovery.must_save:
            self.save_everything()
        while recovery.must_save:
            change = self.prepare(self.receipts, saving_seconds=0.05)
            self._database.commit(change)
            self.committed()
            self.undelivered += change.outbox
            if not self.saving:
                break
            yield

    @property
    def saving(self) -> bool:
        """Whether checkpoints are due."""
        return next(iter(self._unsaved_since.values()), self._save_before) < self._save_before

    @property
    def pending(self) -> bool:
        return self._engine.unstored or bool(self._engine.large_packed) or self.urgent

    @property
    def urgent(self) -> bool:
        """An alarm is not sent until it is stored, and is sent again unless that is stored too."""
        return self._engine.has_urgent_changes or bool(self.delivered) or self.saving

    def save_everything(self) -> None:
        self._save_before = self._batch + 2

    def prepare(self, receipts: bytes, saving_seconds: float) -> Change:
        """Take what the engine has. Commit each change before preparing the next."""
        self._batch += 1
        change = Change(self._batch, self._engine.take_journal(), receipts, 0)
        change.removed = [tracked.name for tracked in self._engine.take_removed()]
        for name in change.removed:
            self._unsaved_since.pop(name, None)
            self._latest.pop(name, None)
        streams = self._engine.streams
        change.created = [r for r in change.records if type(r) is Created and r.name in streams]
        for name in {record.name for record in change.records}:
            if tracked := self._engine.streams.get(name):
                self._unsaved_since.setdefault(name, self._batch)
                previous, self._latest[name] = self._latest.get(name, 0), self._batch
                info, reception = tracked.info(), tracked.reception.copy()
                change.records.append(
                    InfoCached(name, info, tracked.last_seen, previous, reception)
                )
        self._note_cost(replay_cost(change.records) + _COST_OF_A_BATCH + len(receipts) // 20)
        change.checkpoints = self._save_some(saving_seconds) + self._save_large()
        change.checkpoints += self._save_now([each.name for each in change.created if each.stream])
        self._to_leave = {
            n: packed for n, _ in change.checkpoints if (packed := streams[n].large_packed_form)
        }
        self._engine.counters.checkpoints += len(change.checkpoints)
        change.trim_before = self._trim()
        change.outbox = list(enumerate(self._engine.take_outbox(), self._last_id + 1))
        self._last_id += len(change.outbox)
        change.incident_rows = self._rows.take()
        change.delivered, self.delivered = self.delivered, []
        return change

    def committed(self) -> None:
        """The last change is stored, so the large packed streams in it can leave memory."""
        self._rows.note_stored()
        for name, packed in self._to_leave.items():
            packed.leave_in_store(partial(self._database.checkpoint, name))
        self._to_leave = {}

    def _save_large(self) -> list[tuple[str, bytes]]:
        names = [
            name
            for name in self._engine.large_packed
            if self._engine.streams[name].large_packed_form
        ]
        self._engine.large_packed.clear()
        return self._save_now(names)

    def _save_now(self, names: list[str]) -> list[tuple[str, bytes]]:
        for name in names:
            self._unsaved_since.pop(name, None)
        return [(name, self._engine.save(name)) for name in names]

    def _note_cost(self, cost: int) -> None:
        self._batch_costs.append((self._batch, cost))
        self._cost += cost
        streams = len(self._engine.streams)
        shares = max(streams, min(_MOST_SHARES * streams, _FULL_TABLE))
        limit = max(JOURNAL_READINGS, JOURNAL_READINGS_PER_STREAM * shares)
        while self._cost > limit:
            batch, cost = self._batch_costs.popleft()
            self._cost -= cost
            self._save_before = max(self._save_before, batch + 1)

    def _save_some(self, seconds: float) -> list[tuple[str, bytes]]:
        saved: list[tuple[str, bytes]] = []
        deadline = time.monotonic() + seconds
        while self.saving and (not saved or time.monotonic() < deadline):
            name, _ = self._unsaved_since.popitem(last=False)
            saved.append((name, self._engine.save(name)))
        return saved

    def _trim(self) -> int:
        """The first batch to keep. The last always stays, for its receipts."""
        needed = next(iter(self._unsaved_since.values()), self._batch)
        while self._batch_costs and self._batch_costs[0][0] < needed:
            self._cost -= self._batch_costs.popleft()[1]
        return needed
