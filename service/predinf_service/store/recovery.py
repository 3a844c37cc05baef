"""From checkpoints and the journal back to the streams as they were."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from predinf_service.common.errors import UserError
from predinf_service.engine import Record, Tracked
from predinf_service.engine.records import (
    Created,
    Estimated,
    InfoCached,
    Refitted,
    Removed,
    replay_cost,
)
from predinf_service.engine.tracked import NewerCheckpoint, Packed

from .database import Database


@dataclass(slots=True)
class _Tail:
    """What the journal holds of one stream beyond its checkpoint."""

    since: int
    entries: list[Record] = field(default_factory=list)
    estimates: list[Estimated] = field(default_factory=list)
    cached: InfoCached | None = None


@dataclass
class Recovery:
    """Iterate to get each stream, asleep. The fields are complete once that is done."""

    database: Database
    # For each stream that is ahead of its checkpoint, the first batch that it needs.
    unsaved_since: dict[str, int] = field(default_factory=dict)
    batch_costs: dict[int, int] = field(default_factory=dict)
    damaged_streams: dict[str, str] = field(default_factory=dict)
    damaged_batches: list[int] = field(default_factory=list)

    def __iter__(self) -> Iterator[Tracked]:
        tails = self._read_journal()
        for name, state in self.database.checkpoints():
            tail = tails.pop(name, None)
            if tracked := self._load(name, state):
                yield self._extend(tracked, tail) if tail else tracked
        for name, tail in tails.items():
            # Any other is what is left of a stream whose checkpoint was damaged.
            if tail.cached and tail.entries and isinstance(first := tail.entries[0], Created):
                tracked = Tracked(name, Packed(tail.cached.info), first.topic, first.time)
                yield self._extend(tracked, tail)

    def _read_journal(self) -> dict[str, _Tail]:
        saved_at = self.database.checkpoint_batches()
        tails: dict[str, _Tail] = {}
        for batch, records in self.database.journal():
            if records is None:
                self.damaged_batches.append(batch)
                continue
            if self.damaged_batches:  # A later fit may speak of symbols that were lost.
                records = [record for record in records if not isinstance(record, Refitted)]
            self.batch_costs[batch] = replay_cost(records)
            for record in records:
                name = record.name
                if saved_at.get(name, 0) >= batch:
                    continue
                tail = tails.get(name) or tails.setdefault(name, _Tail(batch))
                if type(record) is InfoCached:
                    tail.cached = record
                elif type(record) is Estimated:
                    tail.estimates.append(record)
                elif type(record) is Removed:
                    del tails[name]
                elif type(record) is Created:
                    tails[name] = _Tail(batch, [record])
                else:
                    tail.entries.append(record)
        return tails

    def _load(self, name: str, state: bytes) -> Tracked | None:
        try:
            tracked = Tracked.from_bytes(state)
            if tracked.name != name:
                raise ValueError("it is stored under another stream's name")
        except NewerCheckpoint:
            raise UserError(
                f"{self.database.path} holds streams from a newer version of predinf, and was "
                "left as it is; upgrade predinf, or restore an older backup"
            ) from None
        except ValueError as error:
            self.damaged_streams[name] = str(error)
            return None
        return tracked

    def _extend(self, tracked: Tracked, tail: _Tail) -> Tracked:
        assert isinstance(tracked.state, Packed)
        self.unsaved_since[tracked.name] = tail.since
        tracked.state.entries = tail.entries
        if tail.cached:
            tracked.state.info, tracked.last_seen = tail.cached.info, tail.cached.last_seen
        for record in tail.estimates:
            tracked.note_estimate(record.estimate, record.time)
        return tracked
