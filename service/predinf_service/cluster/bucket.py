"""A JetStream key-value bucket whose every call outlasts a lost node or connection."""

from typing import NamedTuple

from nats.js.errors import KeyNotFoundError, KeyWrongLastSequenceError
from nats.js.kv import KeyValue

from .connection import NatsConnection


class Fenced(Exception):
    """Someone else has written the key since it was read."""


class KeyEntry(NamedTuple):
    value: bytes
    revision: int  # 0 where there is no such key.


class Bucket:
    def __init__(self, connection: NatsConnection, store: KeyValue, name: str, holds: str) -> None:
        self._connection, self._store = connection, store
        self._stream, self._subjects = f"KV_{name}", f"$KV.{name}."
        self._reading, self._writing = f"read {holds}", f"write {holds}"

    async def get(self, key: str) -> KeyEntry:
        async def get() -> KeyEntry:
            try:
                entry = await self._store.get(key)
            except KeyNotFoundError:
                return KeyEntry(b"", 0)
            return KeyEntry(entry.value or b"", entry.revision or 0)

        return await self._connection.retry(self._reading, get)

    async def keys(self, pattern: str = ">") -> list[str]:
        jetstream, subjects = self._connection.jetstream, self._subjects + pattern
        info = await self._connection.retry(
            self._reading, lambda: jetstream.stream_info(self._stream, subjects)
        )
        return [subject.removeprefix(self._subjects) for subject in info.state.subjects or ()]

    async def put(self, key: str, value: bytes) -> int:
        return await self._connection.retry(self._writing, lambda: self._store.put(key, value))

    async def swap(self, key: str, value: bytes, revision: int) -> int:
        """Write only if the key is still at `revision`, and return its new revision.

        No other writer may use the same value: it tells us whether an unanswered write landed.
        """

        async def swap() -> int:
            try:
                return await self._store.update(key, value, last=revision)
            except KeyWrongLastSequenceError:
                current = await self.get(key)
                if current.value == value:
                    return current.revision
                if current.revision == revision:  # It met a write still in flight, which failed.
                    raise
                raise Fenced(key) from None

        return await self._connection.retry(self._writing, swap)

    async def remove(self, key: str, revision: int = 0) -> None:
        """It leaves no marker behind. Giving the key's revision saves reading it."""
        if revision := revision or (await self.get(key)).revision:
            await self._connection.delete(self._stream, revision)
