"""The history as a store sees it: values under keys, and which of them have changed."""

from collections.abc import Callable

import msgspec

EXCERPTS = "excerpt."
"""Keys that start so are large, and are left in the store until someone asks for them."""


class Rows:
    """A store calls `take`, writes what it got, and then calls `note_stored`."""

    def __init__(self) -> None:
        self.fetch: Callable[[str], bytes] = lambda _: b""
        self.urgent = False
        self._changed: dict[str, msgspec.Struct | bytes | None] = {}
        self._writing: dict[str, bytes | None] = {}
        self._taken = self._stored = 0

    def __bool__(self) -> bool:
        return bool(self._changed) or self.urgent

    def put(self, key: str, value: msgspec.Struct | bytes) -> None:
        """A struct is stored as it stands when the changes are taken."""
        self._changed[key] = value

    def remove(self, key: str) -> None:
        self._changed[key] = None

    def read(self, key: str) -> bytes:
        for unstored in (self._changed, self._writing):
            if key in unstored:
                return _encoded(unstored[key]) or b""
        return self.fetch(key)

    def hurry(self) -> int:
        """Ask for the changes to be stored at once. Returns the mark for `is_stored`."""
        self.urgent = True
        return self._taken + 1

    def is_stored(self, mark: int) -> bool:
        return self._stored >= mark

    def take(self) -> dict[str, bytes | None]:
        """None for a row to delete."""
        self._writing = {key: _encoded(value) for key, value in self._changed.items()}
        self._changed, self.urgent = {}, False
        self._taken += 1
        return self._writing

    def note_stored(self) -> None:
        self._stored, self._writing = self._taken, {}


def _encoded(value: msgspec.Struct | bytes | None) -> bytes | None:
    return msgspec.msgpack.encode(value) if isinstance(value, msgspec.Struct) else value
