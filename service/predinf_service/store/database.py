"""The tables, and the one transaction that changes them."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from predinf_service.common.publication import Publication
from predinf_service.engine import Record
from predinf_service.engine.compression import compress, decompress
from predinf_service.engine.records import Created, decode_records
from predinf_service.incidents.rows import EXCERPTS

from .folder import (
    APPLICATION_ID,
    DATABASE,
    FORMAT,
    StateRemoved,
    check_format,
    create_private,
    explained,
    identify,
    locked,
    note_commit,
    open_to_read,
)

_REMEMBERED_FILTERS = 100
_WAL_BYTES = 16 << 20

_FORMAT_1 = f"""
BEGIN;
-- Batches of entries, compressed, each with the receipts of the QoS 1 messages up to it.
CREATE TABLE journal (batch INTEGER PRIMARY KEY, records BLOB NOT NULL, receipts BLOB NOT NULL);
-- Each stream's checkpoint, which includes its entries up to and in `batch`.
CREATE TABLE streams (name TEXT PRIMARY KEY, batch INTEGER NOT NULL, state BLOB NOT NULL);
CREATE TABLE outbox (
    id INTEGER PRIMARY KEY, topic TEXT NOT NULL, payload BLOB NOT NULL, retain INTEGER NOT NULL
);
-- What could not be read, kept for a person to look at.
CREATE TABLE damaged (name TEXT NOT NULL, reason TEXT NOT NULL, content BLOB);
CREATE TABLE session (client_id TEXT NOT NULL);
CREATE TABLE filters (filter TEXT PRIMARY KEY);
INSERT INTO session VALUES ('predinf' || lower(hex(randomblob(6))));
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = 1;
COMMIT;
"""
_FORMAT_2 = """
BEGIN;
-- For each stream with no checkpoint yet, a second copy of the entry that created it.
CREATE TABLE created (name TEXT PRIMARY KEY, batch INTEGER NOT NULL, records BLOB NOT NULL);
-- Incidents, their groups and readings, mutes, and notifications that wait.
CREATE TABLE incidents (key TEXT PRIMARY KEY, value BLOB NOT NULL);
PRAGMA user_version = 2;
COMMIT;
"""
_MIGRATIONS = (_FORMAT_1, _FORMAT_2)  # Each takes the tables from the format before.

_encode = msgspec.msgpack.Encoder().encode


def _unpack(packed: bytes) -> list[Record] | None:
    try:
        return decode_records(decompress(packed))
    except ValueError:
        return None


@dataclass(slots=True)
class Change:
    """What one commit does. It can be tried again after a failure."""

    batch: int
    records: list[Record]
    receipts: bytes
    trim_before: int
    created: list[Created] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    checkpoints: list[tuple[str, bytes]] = field(default_factory=list)
    outbox: list[tuple[int, Publication]] = field(default_factory=list)
    delivered: list[int] = field(default_factory=list)
    incident_rows: dict[str, bytes | None] = field(default_factory=dict)


class Database:
    """One thread at a time may use it, but for reads of one row, on their own connection."""

    def __init__(
        self, connection: sqlite3.Connection, reader: sqlite3.Connection, path: Path
    ) -> None:
        self._connection, self._reader, self.path = connection, reader, path
        self.format = check_format(connection, path)
        self._files = identify(path)

    def upgrade(self) -> None:
        """Call before the first write. From then on, earlier releases refuse the file."""
        if self.format < FORMAT:
            for script in _MIGRATIONS[self.format :]:
                self._connection.executescript(script)
            self._connection.execute("PRAGMA wal_checkpoint")  # Out of reach of damage to the log.
            self.format = FORMAT

    def checkpoint(self, name: str) -> bytes:
        query = "SELECT CAST(state AS BLOB) FROM streams WHERE name = ?"
        with explained(self.path):
            return b"".join(state for (state,) in self._reader.execute(query, (name,)))

    @property
    def client_id(self) -> str:
        """Made with the folder, so that the broker's session and this state belong together."""
        for (client_id,) in self._connection.execute("SELECT client_id FROM session"):
            return str(client_id)
        raise sqlite3.DatabaseError("the client id is missing")

    def remember_filters(self, filters: Sequence[str]) -> list[str]:
        """Returns those of earlier runs, which the broker's session may still hold."""
        known = self._connection.execute("SELECT CAST(filter AS TEXT) FROM filters ORDER BY rowid")
        earlier = [topics for (topics,) in known]
        with self._connection:
            self._connection.executemany(
                "INSERT INTO filters VALUES (?)", [(new,) for new in {*filters} - {*earlier}]
            )
        return earlier[-_REMEMBERED_FILTERS:]

    def checkpoint_batches(self) -> dict[str, int]:
        return dict(self._connection.execute("SELECT name, CAST(batch AS INTEGER) FROM streams"))

    def checkpoints(self) -> Iterator[tuple[str, bytes]]:
        return self._connection.execute("SELECT name, CAST(state AS BLOB) FROM streams")

    def journal(self) -> Iterator[tuple[int, list[Record] | None]]:
        """Each batch in order; None for one that is damaged."""
        rows = self._connection.execute(
            "SELECT batch, CAST(records AS BLOB) FROM journal ORDER BY 1"
        )
        return ((batch, _unpack(packed)) for batch, packed in rows)

    def creations(self) -> dict[str, tuple[int, Created]]:
        """The batch and the entry that created each stream that has no checkpoint."""
        if self.format == 1:
            return {}
        query = "SELECT CAST(batch AS INTEGER), CAST(records AS BLOB) FROM created"
        return {
            record.name: (batch, record)
            for batch, packed in self._connection.execute(query)
            for record in _unpack(packed) or ()
            if isinstance(record, Created)
        }

    def incident_rows(self, excerpts: bool = False) -> list[tuple[str, bytes]]:
        """The excerpts are large, so they are left out unless asked for."""
        if self.format == 1:
            return []
        query = "SELECT key, CAST(value AS BLOB) FROM incidents WHERE ? OR key NOT GLOB ?"
        return self._connection.execute(query, (excerpts, f"{EXCERPTS}*")).fetchall()

    def incident_row(self, key: str) -> bytes:
        query = "SELECT CAST(value AS BLOB) FROM incidents WHERE key = ?"
        with explained(self.path):
            return b"".join(value for (value,) in self._reader.execute(query, (key,)))

    def last_batch(self) -> tuple[int, bytes]:
        """Its number and receipts."""
        query = "SELECT batch, CAST(receipts AS BLOB) FROM journal ORDER BY batch DESC LIMIT 1"
        batch, receipts = self._connection.execute(query).fetchone() or (0, b"")
        return batch, receipts

    def outbox(self) -> list[tuple[int, Publication]]:
        rows = self._connection.execute(
            "SELECT id, CAST(topic AS TEXT), CAST(payload AS BLOB), retain FROM outbox ORDER BY id"
        )
        return [
            (key, Publication(topic, body, 1, bool(retain))) for key, topic, body, retain in rows
        ]

    def set_aside(self, streams: dict[str, str], batches: Sequence[int]) -> None:
        """Keep what is damaged where it is not read again. `streams` gives each one's reason."""
        execute = self._connection.execute
        with self._connection:
            for name, reason in streams.items():
                copy = "INSERT INTO damaged SELECT name, ?, state FROM streams WHERE name = ?"
                execute(copy, (reason, name))
                execute("DELETE FROM streams WHERE name = ?", (name,))
            for batch in batches:
                copy = "INSERT INTO damaged SELECT batch, ?, records FROM journal WHERE batch = ?"
                execute(copy, ("a batch of the journal", batch))

    def commit(self, change: Change) -> None:
        execute, execute_many = self._connection.execute, self._connection.executemany
        records = compress(_encode(change.records))
        created = [(r.name, change.batch, compress(_encode([r]))) for r in change.created]
        saved = [name for name, _ in change.checkpoints]
        with self._connection:
            execute(
                "INSERT OR REPLACE INTO journal VALUES (?, ?, ?)",
                (change.batch, records, change.receipts),
            )
            if change.removed:
                execute_many("DELETE FROM streams WHERE name = ?", [(n,) for n in change.removed])
                execute_many("DELETE FROM created WHERE name = ?", [(n,) for n in change.removed])
            if created:
                execute_many("INSERT OR REPLACE INTO created VALUES (?, ?, ?)", created)
            if change.checkpoints:
                execute_many("DELETE FROM created WHERE name = ?", [(n,) for n in saved])
                execute_many(
                    "INSERT OR REPLACE INTO streams VALUES (?, ?, ?)",
                    [(name, change.batch, state) for name, state in change.checkpoints],
                )
            if change.trim_before:
                execute("DELETE FROM journal WHERE batch < ?", (change.trim_before,))
            if change.outbox:
                execute_many(
                    "INSERT OR REPLACE INTO outbox VALUES (?, ?, ?, ?)",
                    [(key, p.topic, p.payload, p.retain) for key, p in change.outbox],
                )
            for key, value in change.incident_rows.items():
                if value is None:
                    execute("DELETE FROM incidents WHERE key = ?", (key,))
                else:
                    execute("INSERT OR REPLACE INTO incidents VALUES (?, ?)", (key, value))
            if change.delivered:
                execute_many("DELETE FROM outbox WHERE id = ?", [(k,) for k in change.delivered])
        if identify(self.path) != self._files:
            raise StateRemoved
        note_commit(self.path, change.batch)


@contextmanager
def open_database(folder: Path) -> Iterator[Database]:
    """Lock the folder and open its state, making both if need be. Raises UserError."""
    path = folder / DATABASE
    with locked(folder):
        with explained(path):
            create_private(path)
            # Looked at read-only first: closing a writer would fold the log into the file.
            with closing(open_to_read(path)) as reader:
                check_format(reader, path)
            connection = sqlite3.connect(path, check_same_thread=False, timeout=1)
        with closing(connection):
            with explained(path):
                connection.execute("PRAGMA journal_mode = WAL")
                connection.execute("PRAGMA synchronous = FULL")
                connection.execute("PRAGMA secure_delete = FAST")
                connection.execute(f"PRAGMA journal_size_limit = {_WAL_BYTES}")
                reader = open_to_read(path)
            with closing(reader):
                with explained(path):
                    database = Database(connection, reader, path)
                    if not database.format:
                        database.upgrade()
                yield database
