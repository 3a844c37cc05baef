"""The readings around an incident and the machine before it, as they are stored with it."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import Any

import msgspec

from .compression import compress, decompress


class Excerpt(msgspec.Struct):
    """Readings in columns, each beside the forecast that was made for it. NaN is unknown."""

    time: list[float] = []
    value: list[float | str | None] = []
    expected: list[float] = []
    low: list[float] = []
    high: list[float] = []

    def to_bytes(self) -> bytes:
        return compress(msgspec.msgpack.encode(self))


def pack_machine(machine: dict[str, Any]) -> bytes:
    return compress(msgspec.msgpack.encode(machine))


def unpack_machine(packed: bytes) -> Any:
    """None if there was none, or it is damaged."""
    try:
        return msgspec.msgpack.decode(decompress(packed))
    except ValueError:
        return None


def join_excerpts(parts: Sequence[bytes]) -> Excerpt:
    """Takes the parts in order. The last may overlap the others; a damaged one is left out."""
    whole = Excerpt()
    for index, packed in enumerate(parts):
        try:
            part = msgspec.msgpack.decode(decompress(packed), type=Excerpt)
        except ValueError:
            continue
        overlaps = index == len(parts) - 1 and whole.time
        first = bisect_right(part.time, whole.time[-1]) if overlaps else 0
        for column in Excerpt.__struct_fields__:
            getattr(whole, column).extend(getattr(part, column)[first:])
    return whole
