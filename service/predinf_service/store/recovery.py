"""From checkpoints and the journal back to the streams as they were."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from predinf_service.engine import Record, Tracked
from predinf_service.engine.records import Created, Refitted, Removed, replay_cost
from predinf_service.engine.replay import create, replay

from .database import Database


@dataclass
class Recovery:
    """Iterate to get each stream. The fields are complete once that is done."""

    database: Database
    # For each stream that is ahead of its checkpoint, the first batch that it needs.
    unsaved_since: dict[str, int] = field(default_factory=dict)
    batch_costs: dict[int, int] = field(default_factory=dict)
    damaged_streams: dict[str, str] = field(default_factory=dict)
    damaged_batches: list[int] = field(default_factory=list)

    def __iter__(self) -> Iterator[Tracked]:
        entries = self._read_journal()
        for name, state in self.database.checkpoints():
            yield from self._rebuild(name, state, entries.pop(name, []))
        for name, records in entries.items():
            if isinstance(records[0], Created):
                yield from self._rebuild(name, None, records)
            else:  # What is left of a stream whose checkpoint was damaged or deleted.
                del self.unsaved_since[name]

    def _read_journal(self) -> dict[str, list[Record]]:
        saved_at = self.database.checkpoint_batches()
        entries: dict[str, list[Record]] = {}
        for batch, records in self.database.journal():
            if records is None:
                self.damaged_batches.append(batch)
                continue
            if self.damaged_batches:  # A later fit may speak of symbols that were lost.
                records = [record for record in records if not isinstance(record, Refitted)]
            self.batch_costs[batch] = replay_cost(records)
            for record in records:
                name, kind = record.name, type(record)
                if saved_at.get(name, 0) >= batch:
                    continue
                if kind is Removed:
                    entries.pop(name, None)
                    self.unsaved_since.pop(name, None)
                elif kind is Created or name not in entries:
                    entries[name] = [record]
                    self.unsaved_since.setdefault(name, batch)
                else:
                    entries[name].append(record)
        return entries

    def _rebuild(self, name: str, state: bytes | None, records: list[Record]) -> Iterator[Tracked]:
        try:
            if records and isinstance(records[0], Created):
                tracked = create(records[0])
            else:
                tracked = Tracked.from_bytes(state or b"")
            if tracked.name != name:
                raise ValueError("it is stored under another stream's name")
            replay(tracked, records)
        except Exception as error:  # Whatever went wrong, it costs only this stream.
            self.damaged_streams[name] = str(error) or repr(error)
            self.unsaved_since.pop(name, None)
        else:
            yield tracked
