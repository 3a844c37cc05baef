"""The state folder's files: who may read them, who may write them, and copies of them."""

import fcntl
import os
import secrets
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from predinf_service.common.errors import UserError
from predinf_service.config.settings import DEFAULT_COMMIT_SECONDS

DATABASE = "state.db"
FORMAT = 1
APPLICATION_ID = int.from_bytes(b"pred")

_OWNER_ONLY = 0o600


def create_private(path: Path) -> None:
    """SQLite gives its side files the mode of the database."""
    os.close(os.open(path, os.O_CREAT | os.O_WRONLY, _OWNER_ONLY))
    path.chmod(_OWNER_ONLY)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Be the only writer. The kernel lets go of the lock when the process dies."""
    with explained(folder):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor = os.open(folder / "lock", os.O_CREAT | os.O_RDWR, _OWNER_ONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError(
                f"another predinf is already using {folder}; stop it, or pass another --state"
            ) from None
        yield
    finally:
        os.close(descriptor)


def explain(error: OSError | sqlite3.Error, path: Path) -> str:
    if isinstance(error, OSError):
        return f"cannot use {path}: {error.strerror}"
    code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
    if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR):
        return (
            f"{path} is damaged or is not predinf's ({error}), and was left as it is; "
            "restore a backup with `predinf restore`, or move it away to start afresh"
        )
    if code == sqlite3.SQLITE_FULL:
        return f"cannot write {path}: the disk is full"
    hint = "; the disk may be full" if code == sqlite3.SQLITE_IOERR else ""
    return f"cannot use {path}: {error}{hint}"


@contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        raise UserError(explain(error, path)) from None


def open_to_read(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)


def check_format(database: sqlite3.Connection, path: Path) -> bool:
    """False if the database is still empty. Raises if this version must not touch it."""
    [(version,)] = database.execute("PRAGMA user_version")
    [(application,)] = database.execute("PRAGMA application_id")
    if version > FORMAT:
        raise UserError(
            f"{path} was written by a newer version of predinf (format {version}; this one reads "
            f"{FORMAT}), and was left as it is; upgrade predinf, or restore an older backup"
        )
    if (version, application) == (FORMAT, APPLICATION_ID):
        return True
    if database.execute("SELECT 1 FROM sqlite_master").fetchone():
        raise sqlite3.DatabaseError("it holds other tables")
    return False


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
    with _checked_copy(source, target) as copy:
        copy.rename(target)
    return target.stat().st_size


def restore(backup: Path, folder: Path) -> Path | None:
    """Make a backup the folder's state. Returns where the state before it was put, if any."""
    with locked(folder), _checked_copy(backup, folder / DATABASE) as copy:
        aside = None
        if earlier := sorted(folder.glob(f"{DATABASE}*")):
            aside = folder / f"replaced-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"
            aside.mkdir(mode=0o700)
            for path in earlier:
                path.rename(aside / path.name)
        copy.rename(folder / DATABASE)
    return aside


@contextmanager
def _checked_copy(source: Path, target: Path) -> Iterator[Path]:
    """A sound copy under a temporary name beside `target`, so that none is ever half there."""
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
