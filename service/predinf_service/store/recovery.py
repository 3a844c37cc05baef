"""From checkpoints and the journal back to the streams as they were."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial

from msgspec.structs import replace

from predinf_service.common.errors import UserError
from predinf_service.engine import Record, Tracked
from predinf_service.engine.links import replay_links
from predinf_service.engine.records import (
    Created,
    Entries,
    Estimated,
    Followed,
    InfoCached,
    Interrupted,
    Learned,
    Refitted,
    Relinked,
    Remembered,
    Removed,
    Touched,
    replay_cost,
)
from predinf_service.engine.tracked import NewerCheckpoint, Packed

from .database import Database
from .folder import FORMAT, last_noted_commit
from .inexact import replay_keeping_alarms


@dataclass(slots=True)
class _Tail:
    """What the journal holds of one stream beyond its checkpoint."""

    since: int
    entries: Entries = field(default_factory=Entries)
    estimates: list[Estimated] = field(default_factory=list)
    note: InfoCached | None = None  # The last. All of them would take most of the memory.
    links: list[Followed | Relinked] = field(default_factory=list)
    topic_memory: bytes = b""
    latest: int = 0  # The last batch that speaks of it.
    has_gap: bool = False
    is_from_format_1: bool = False

    def break_history(self, name: str) -> None:
        self.entries.append(Interrupted(name))
        self.has_gap = True


def _previous_batches(records: list[Record]) -> dict[str, int | None]:
    return {each.name: each.previous for each in records if type(each) is InfoCached}


@dataclass
class Recovery:
    """Iterate to get each stream, packed. The fields are complete once that is done."""

    database: Database
    # For each stream that is ahead of its checkpoint, the first batch that it needs, and its last.
    unsaved_since: dict[str, int] = field(default_factory=dict)
    latest: dict[str, int] = field(default_factory=dict)
    batch_costs: dict[int, int] = field(default_factory=dict)
    damage: list[str] = field(default_factory=list)  # A sentence for each fault.
    damaged_streams: dict[str, str] = field(default_factory=dict)
    damaged_batches: list[int] = field(default_factory=list)
    must_save: bool = False  # What is stored would not give these streams as quickly again.
    _last_lost: float = 0

    def __iter__(self) -> Iterator[Tracked]:
        self.must_save = self.database.format < FORMAT
        saved_at, creations = self.database.checkpoint_batches(), self.database.creations()
        tails = self._read_journal(saved_at, creations)
        self._check_for_lost_commits()
        for name, state in self.database.checkpoints():
            tail, faults = tails.pop(name, None), len(self.damage)
            if tracked := self._load(name, state):
                tail = tail or _Tail(0, latest=saved_at[name])
                yield self._extend(tracked, tail, is_repaired=len(self.damage) > faults)
        for name, tail in tails.items():
            first = next(iter(tail.entries), None)
            if not (tail.note and isinstance(first, Created)):
                continue  # It is what is left of a stream whose checkpoint was damaged.
            is_listed = name in creations or tail.note.previous is None
            if is_listed or tail.latest > self._last_lost:  # Else a lost batch removed it.
                blank = replace(tail.note.info, n=0, incident=None)
                yield self._extend(Tracked(name, Packed(blank), first.topic, first.time), tail)
        self.must_save |= bool(self._last_lost)

    def _check_for_lost_commits(self) -> None:
        lost = last_noted_commit(self.database.path) - self.database.last_batch()[0]
        if lost > 0:
            self._last_lost = math.inf
            self.damage.append(
                f"the write-ahead log of {self.database.path} was damaged or removed; "
                f"the readings of the last {lost} commits are lost"
            )

    def _read_journal(
        self, saved_at: dict[str, int], creations: dict[str, tuple[int, Created]]
    ) -> dict[str, _Tail]:
        tails: dict[str, _Tail] = {}
        is_unbroken, expected = True, None  # While no batch is missing, no stream can lack one.
        for batch, records in self.database.journal():
            if records is None:
                self.damaged_batches.append(batch)
                self.damage.append(
                    f"batch {batch} of the journal is damaged; its readings are lost"
                )
                self._last_lost = batch
                for name, (created_in, created) in creations.items():
                    if created_in == batch:
                        tails[name] = _Tail(batch, Entries([created]))
                continue
            self.batch_costs[batch] = replay_cost(records)
            is_unbroken = is_unbroken and expected in (None, batch) and not self._last_lost
            expected, previous = batch + 1, None
            for record in records:
                if (tail := tails.get(name := record.name)) is None:
                    if (saved := saved_at.get(name, 0)) >= batch:
                        continue
                    tail = tails[name] = _Tail(batch, latest=saved)
                if tail.latest < batch and (tail.since == batch or not is_unbroken):
                    previous = previous or _previous_batches(records)
                    # Format 1 does not say which batches a stream was in, so any lost one counts.
                    before = previous.get(name)
                    if (self._last_lost if before is None else before) > tail.latest:
                        tail.break_history(name)
                tail.latest = batch
                if type(record) is Learned:
                    record.name = ""  # It would be most of the entry.
                    tail.entries.append(record)
                elif type(record) is InfoCached:
                    tail.note = record
                    tail.is_from_format_1 |= record.previous is None
                elif type(record) is Estimated:
                    tail.estimates.append(record)
                elif type(record) is Remembered:
                    tail.topic_memory = record.topic_memory
                elif isinstance(record, Followed | Relinked):
                    tail.links.append(record)
                elif type(record) is Touched:
                    pass
                elif type(record) is Removed:
                    del tails[name]
                elif type(record) is Created:
                    tails[name] = _Tail(batch, Entries([record]), latest=batch)
                elif not (tail.has_gap and type(record) is Refitted):  # It counts lost symbols.
                    tail.entries.append(record)
        return tails

    def _load(self, name: str, state: bytes) -> Tracked | None:
        try:
            tracked = Tracked.from_bytes(state, on_damage=self.damage.append)
            if tracked.name != name:
                raise ValueError("it is stored under another stream's name")
        except NewerCheckpoint:
            raise UserError(
                f"{self.database.path} holds streams from a newer version of predinf, and was "
                "left as it is; upgrade predinf, or restore an older backup"
            ) from None
        except ValueError as error:
            self.damaged_streams[name] = str(error)
            self.damage.append(f"the stream {name} is damaged ({error}); it starts afresh")
            return None
        return tracked

    def _extend(self, tracked: Tracked, tail: _Tail, is_repaired: bool = False) -> Tracked:
        name, packed = tracked.name, tracked.state
        assert isinstance(packed, Packed)
        if tail.latest < self._last_lost:  # Its last readings may be among those that were lost.
            tail.break_history(name)
        if is_repaired:
            tail.entries = Entries(entry for entry in tail.entries if type(entry) is not Refitted)
        if tail.note or tail.has_gap or is_repaired or self.database.format < FORMAT:
            self.unsaved_since[name], self.latest[name] = tail.since, tail.latest
        first = InfoCached(name, packed.info, tracked.last_seen)
        last, packed.entries = tail.note or first, tail.entries
        packed.info, tracked.last_seen = last.info, last.last_seen
        tracked.reception = last.reception or tracked.reception
        tracked.topic_memory = tail.topic_memory or tracked.topic_memory
        for record in tail.estimates:
            tracked.note_estimate(record.estimate, record.time)
        replay_links(tracked, tail.links)
        if tail.has_gap or is_repaired or tail.is_from_format_1:
            notes = [note for batch, note in self._notes[name] if tail.note and batch >= tail.since]
            replay_keeping_alarms(tracked, [first, *notes])
            self.must_save = True
        elif tracked.large_packed_form:  # One that was replayed is ahead of what the store holds.
            packed.leave_in_store(partial(self.database.checkpoint, name))
        return tracked

    @cached_property
    def _notes(self) -> dict[str, list[tuple[int, InfoCached]]]:
        """Each stream's notes with their batches, from a second reading of the journal."""
        notes = defaultdict(list)
        for batch, records in self.database.journal():
            for record in records or ():
                if type(record) is InfoCached:
                    notes[record.name].append((batch, record))
        return notes
