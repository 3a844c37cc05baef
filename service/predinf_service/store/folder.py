"""The state folder's files: who may read them, and who may write them."""

import fcntl
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from predinf_service.common.errors import UserError

DATABASE = "state.db"
FORMAT = 2
APPLICATION_ID = int.from_bytes(b"pred")

_OWNER_ONLY = 0o600


class StateRemoved(sqlite3.OperationalError):
    """SQLite would go on writing to a file that no longer has a name."""


def create_private(path: Path) -> None:
    """SQLite gives its side files the mode of the database."""
    os.close(os.open(path, os.O_CREAT | os.O_WRONLY, _OWNER_ONLY))
    path.chmod(_OWNER_ONLY)


def give_to_owner(path: Path) -> None:
    """What root makes in a state folder must belong to the user that the daemon runs as."""
    if os.geteuid() == 0:
        owner, database = path.parent.stat(), path.with_name(DATABASE)
        if owner.st_uid == 0 and database.exists():  # A mounted volume's top is often root's.
            owner = database.stat()
        os.chown(path, owner.st_uid, owner.st_gid, follow_symlinks=False)


def _make_folder(folder: Path, mode: int = 0o777) -> None:
    if not folder.exists():
        _make_folder(folder.parent)
        folder.mkdir(mode, exist_ok=True)
        give_to_owner(folder)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Be the only writer. The kernel lets go of the lock when the process dies."""
    with explained(folder):
        _make_folder(folder, 0o700)
        is_new = not (lock := folder / "lock").exists()
        descriptor = os.open(lock, os.O_CREAT | os.O_RDWR, _OWNER_ONLY)
        if is_new:
            give_to_owner(lock)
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
    if isinstance(error, StateRemoved):
        return (
            f"cannot write {path}: it was removed or replaced while in use "
            "(put it back, or restart predinf)"
        )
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


def check_format(database: sqlite3.Connection, path: Path) -> int:
    """Its format, or 0 if it is still empty. Raises if this version must not touch it."""
    [(version,)] = database.execute("PRAGMA user_version")
    [(application,)] = database.execute("PRAGMA application_id")
    if version > FORMAT:
        raise UserError(
            f"{path} was written by a newer version of predinf (format {version}; this one reads "
            f"{FORMAT}), and was left as it is; upgrade predinf, or restore an older backup"
        )
    if version > 0 and application == APPLICATION_ID:
        return int(version)
    if database.execute("SELECT 1 FROM sqlite_master").fetchone():
        raise sqlite3.DatabaseError("it holds other tables")
    return 0


def identify(path: Path) -> list[int]:
    """The inodes that now bear the names of the database and its write-ahead log."""
    inodes = []
    with suppress(OSError):
        for file in (path, f"{path}-wal"):
            inodes.append(Path(file).stat().st_ino)
    return inodes


def note_commit(path: Path, batch: int) -> None:
    """SQLite silently drops its write-ahead log from the first damaged frame on. This tells us.

    It follows the commit and is never synced, so it can be behind the database but not ahead.
    """
    with suppress(OSError):
        descriptor = os.open(f"{path}-last", os.O_CREAT | os.O_WRONLY, _OWNER_ONLY)
        try:
            os.write(descriptor, b"%20d\n" % batch)
        finally:
            os.close(descriptor)


def last_noted_commit(path: Path) -> int:
    try:
        return int(Path(f"{path}-last").read_bytes())
    except (OSError, ValueError):
        return 0
