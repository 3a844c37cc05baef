"""The stored form: msgpack, with a section for each stage, its own version and its own checksum.

Each section is compressed on its own, so that damage to one leaves the others readable.
To change a stage's saved struct, add a migration to its `Section`; that raises its version.
"""

import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import msgspec
import zstandard

FORMAT_VERSION = 2

Saved = TypeVar("Saved")
Stage = TypeVar("Stage")


class NewerFormatError(ValueError):
    """Sound, but written by a later release."""


@dataclass(frozen=True)
class Section(Generic[Saved]):
    name: str
    type: type[Saved]
    migrations: tuple[Callable[[Any], Any], ...] = ()  # Each takes plain data one version on.

    @property
    def version(self) -> int:
        return 1 + len(self.migrations)


class _StoredSection(msgspec.Struct, array_like=True):
    version: int
    checksum: int
    body: bytes


class _Header(msgspec.Struct):
    version: int


class _Stored(_Header):
    sections: dict[str, _StoredSection]


def _checksum(version: int, body: bytes) -> int:
    return zlib.crc32(body, version % 2**32)


def encode(sections: Mapping[Section[Any], object]) -> bytes:
    stored = {}
    for section, saved in sections.items():
        body = zstandard.compress(msgspec.msgpack.encode(saved), 1)
        checksum = _checksum(section.version, body)
        stored[section.name] = _StoredSection(section.version, checksum, body)
    return msgspec.msgpack.encode(_Stored(FORMAT_VERSION, stored))


def decode(stored: bytes, type: type[Saved]) -> Saved:
    try:
        return msgspec.msgpack.decode(stored, type=type)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise ValueError(f"the stored stream is damaged: {error}") from error


def format_of(stored: bytes) -> int:
    version = decode(stored, _Header).version
    if version > FORMAT_VERSION:
        raise NewerFormatError(f"the stream was saved in format {version}, by a newer release")
    if version < 1:
        raise ValueError("the stored stream is damaged: it names no format")
    return version


class Reader:
    """Damage raises ValueError, unless `on_damage` is there to be told the section's name."""

    def __init__(self, stored: bytes, on_damage: Callable[[str], object] | None) -> None:
        self._sections, self._on_damage = decode(stored, _Stored).sections, on_damage

    def require(self, section: Section[Saved]) -> Saved:
        stored = self._sections.get(section.name)
        if stored is None or stored.checksum != _checksum(stored.version, stored.body):
            raise ValueError(f"the stored stream is damaged in its {section.name!r} section")
        if stored.version > section.version:
            raise NewerFormatError(f"the stream's {section.name} was saved by a newer release")
        body = zstandard.decompress(stored.body)
        for migrate in section.migrations[stored.version - 1 :]:
            body = msgspec.msgpack.encode(migrate(msgspec.msgpack.decode(body)))
        return decode(body, section.type)

    def load(self, section: Section[Saved], load: Callable[[Saved], Stage]) -> Stage | None:
        """The stage, or None if its section is damaged."""
        try:
            return load(self.require(section))
        except ValueError as error:
            if self._on_damage is None or isinstance(error, NewerFormatError):
                raise
            self._on_damage(section.name)
            return None
