"""Checked copies of the state, out of the folder and back into it."""

import secrets
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from predinf_service.common.errors import UserError
from predinf_service.config.settings import DEFAULT_COMMIT_SECONDS
from predinf_service.engine import Tracked

from .database import Database
from .folder import (
    DATABASE,
    check_format,
    create_private,
    explained,
    give_to_owner,
    last_noted_commit,
    locked,
    open_to_read,
)

_FAULTS_NAMED = 3


class Restored(NamedTuple):
    replaced: Path | None  # Where the earlier state was put.
    damage: str | None


def await_next_commit(folder: Path) -> None:
    """Give a running daemon, at its default pace, time to store what it has just learned."""
    if (folder / f"{DATABASE}-wal").exists():
        time.sleep(DEFAULT_COMMIT_SECONDS + 0.25)


def back_up(folder: Path, target: Path) -> int:
    """Copy the state, whole and consistent even while a daemon writes. Returns the bytes."""
    source = folder / DATABASE
    if not source.is_file():
        raise UserError(f"there is no state in {folder}; pass the daemon's --state")
    if target.exists():
        raise UserError(f"{target} already exists; name a new file")
    commits = last_noted_commit(source)  # Read first, so that the copy cannot be behind it.
    with _copied(source, target) as copy:
        if damage := _find_damage(copy, commits):
            raise UserError(
                f"{source} is damaged ({damage}), so no backup was written; "
                "restart the daemon, which saves all that is sound, and try again"
            )
        copy.rename(target)
    return target.stat().st_size


def restore(backup: Path, folder: Path) -> Restored:
    """Make a backup the folder's state. One with damaged parts still gives the rest."""
    with locked(folder), _copied(backup, folder / DATABASE) as copy:
        damage, aside = _find_damage(copy), None
        give_to_owner(copy)
        if earlier := sorted(folder.glob(f"{DATABASE}*")):
            aside = folder / f"replaced-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"
            aside.mkdir(mode=0o700)
            for path in earlier:
                path.rename(aside / path.name)
        copy.rename(folder / DATABASE)
        if aside:
            give_to_owner(aside)
    return Restored(aside, damage)


def _find_damage(path: Path, commits: int = 0) -> str | None:
    """SQLite checks only its own structure. Our checksums cover what it holds."""
    with closing(open_to_read(path)) as reader:
        database = Database(reader, reader, path)
        faults = [f"batch {n} of the journal" for n, found in database.journal() if found is None]
        for name, state in database.checkpoints():
            try:
                Tracked.from_bytes(state)
            except ValueError:
                faults.append(f"the stream {name}")
        if database.last_batch()[0] < commits:
            faults.insert(0, "the write-ahead log")
    more = f" and {len(faults) - _FAULTS_NAMED} more" if len(faults) > _FAULTS_NAMED else ""
    return ", ".join(faults[:_FAULTS_NAMED]) + more or None


@contextmanager
def _copied(source: Path, target: Path) -> Iterator[Path]:
    """A copy under a temporary name beside `target`, so that none is ever half there."""
    copy = target.with_name(f".{target.name}.{secrets.token_hex(4)}")
    with explained(target):
        create_private(copy)
    try:
        with explained(source), closing(open_to_read(source)) as original:
            if not check_format(original, source):
                raise UserError(f"{source} holds no state")
            [(verdict,)] = original.execute("PRAGMA quick_check(1)")
            if verdict != "ok":
                raise sqlite3.DatabaseError(verdict)
            with explained(target), closing(sqlite3.connect(copy)) as duplicate:
                original.backup(duplicate)
                duplicate.execute("PRAGMA journal_mode = DELETE")
        with explained(target):
            yield copy
    finally:
        copy.unlink(missing_ok=True)
