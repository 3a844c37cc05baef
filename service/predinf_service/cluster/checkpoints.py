"""A partition's stored state.

Its *head* names the owner, the position in the log and the saved slots, and changes only by
compare-and-set: one write saves state and position together, and a former owner's write fails.
A slot's contents are written first, in chunks, under keys that are never used again.
"""

from collections.abc import Awaitable, Callable, Mapping
from typing import Self

import msgspec
from msgspec import field
from msgspec.structs import replace

from predinf_service.common.errors import UserError
from predinf_service.common.publication import Publication
from predinf_service.common.tasks import for_each
from predinf_service.engine import Tracked, tracked

from .bucket import Fenced
from .layout import ClusterLayout
from .records import NewerClusterFormat, Versioned, decode, encode

_CHUNK_BYTES = 512 << 10


class BridgePosition(msgspec.Struct, frozen=True, gc=False):
    """How far a partition has got through one bridge's batches and records."""

    serial: int = 0
    number: int = 0


class SlotContents(Versioned):
    """A slot's streams, and the alarms that they had raised and that had not yet gone out."""

    streams: list[bytes] = field(default_factory=list)
    outbox: list[Publication] = field(default_factory=list)


def read_stream(blob: bytes, on_damage: Callable[[str], object] | None = None) -> Tracked:
    """Raises ValueError if it is damaged. One from a later release must not pass for that."""
    try:
        return Tracked.from_bytes(blob, on_damage)
    except tracked.NewerCheckpoint:
        raise NewerClusterFormat from None


class SavedSlot(msgspec.Struct, frozen=True):
    sequence: int  # It includes the log up to here, which may be past the head's own position.
    generation: int
    chunks: int
    unsent: bool  # Whether its outbox is still to be sent.


class Head(Versioned):
    owner: str = ""
    # The number of claims, times 2**32, plus the saves since the last. It only rises.
    generation: int = 0
    sequence: int = 0
    marks: dict[str, BridgePosition] = field(default_factory=dict)
    slots: dict[int, SavedSlot] = field(default_factory=dict)


class Checkpoints:
    """Made by `claim`. Whatever writes the head raises Fenced if another has claimed it since."""

    def __init__(self, layout: ClusterLayout, partition: int, head: Head, revision: int) -> None:
        self._layout, self._partition, self._revision = layout, partition, revision
        self.head = head
        self._revisions: dict[str, int] = {}  # Of the chunks that this owner wrote.

    @classmethod
    async def claim(
        cls,
        layout: ClusterLayout,
        partition: int,
        owner: str,
        is_gone: Callable[[str], Awaitable[bool]],
    ) -> Self | None:
        """None if another has it."""
        head, revision = await _read_head(layout, partition)
        if head.owner not in ("", owner) and not await is_gone(head.owner):
            return None
        checkpoints = cls(layout, partition, head, revision)
        try:
            await checkpoints._write(owner=owner, generation=((head.generation >> 32) + 1) << 32)
        except Fenced:
            return None
        return checkpoints

    async def verify(self) -> None:
        head, _ = await _read_head(self._layout, self._partition)
        if head.generation >> 32 != self.head.generation >> 32:
            raise Fenced

    async def read(self, slot: int) -> SlotContents:
        """Raises ValueError if it is damaged."""
        if slot not in self.head.slots:
            return SlotContents()
        chunks = [(await self._layout.states.get(key)).value for key in self._keys(slot)]
        return decode(b"".join(chunks), SlotContents)

    async def set_aside(self, slot: int) -> None:
        """Keep a damaged slot where it is neither read nor removed."""
        await self.verify()  # A successor may simply have replaced it.
        states = self._layout.states
        for key in self._keys(slot):
            await states.put(f"damaged.{key}", (await states.get(key)).value)

    async def stage(self, slot: int, contents: SlotContents, sequence: int) -> SavedSlot:
        """Write a slot for the next `commit`."""
        data, size = encode(contents), min(_CHUNK_BYTES, self._layout.connection.room)
        starts = range(0, len(data), size)
        saved = SavedSlot(sequence, self.head.generation + 1, len(starts), bool(contents.outbox))
        for key, start in zip(self._keys(slot, saved), starts, strict=True):
            self._revisions[key] = await self._layout.states.put(key, data[start : start + size])
        return saved

    async def commit(
        self, staged: Mapping[int, SavedSlot], sequence: int, marks: dict[str, BridgePosition]
    ) -> None:
        await self._write(sequence=sequence, marks=marks, slots={**self.head.slots, **staged})

    async def note_sent(self, staged: Mapping[int, SavedSlot]) -> None:
        sent = {slot: replace(saved, unsent=False) for slot, saved in staged.items()}
        await self._write(slots=self.head.slots | sent)

    async def release(self) -> None:
        await self._write(owner="")

    async def sweep(self) -> None:
        """Remove what the head no longer names. A successor's generations are out of reach."""
        generation = self.head.generation
        kept = {key for slot in self.head.slots for key in self._keys(slot)}
        stored = await self._layout.states.keys(f"{self._partition}.>")
        await for_each(
            (key for key in stored if key not in kept and int(key.split(".")[1]) <= generation),
            lambda key: self._layout.states.remove(key, self._revisions.pop(key, 0)),
        )

    def _keys(self, slot: int, saved: SavedSlot | None = None) -> list[str]:
        saved = saved or self.head.slots[slot]
        return [f"{self._partition}.{saved.generation}.{slot}.{i}" for i in range(saved.chunks)]

    async def _write(self, **changes: object) -> None:
        head = replace(self.head, **{"generation": self.head.generation + 1, **changes})
        self._revision = await self._layout.heads.swap(
            str(self._partition), encode(head), self._revision
        )
        self.head = head


async def _read_head(layout: ClusterLayout, partition: int) -> tuple[Head, int]:
    value, revision = await layout.heads.get(str(partition))
    try:
        return (decode(value, Head) if revision else Head()), revision
    except ValueError as error:
        raise UserError(
            f"the head of partition {partition} is damaged ({error}), and was left as it is; "
            "restore JetStream from a backup"
        ) from None
