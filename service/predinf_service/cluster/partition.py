"""One partition in its owner's hands: loaded, fed from the log, and saved."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol

from predinf_service.common.publication import Publication
from predinf_service.common.tasks import first_of, for_each, wait_at_most
from predinf_service.engine import Tracked
from predinf_service.mqtt.inbox import Delivery
from predinf_service.runtime.runtime import Runtime

from .bucket import Fenced
from .checkpoints import BridgePosition, Checkpoints, SavedSlot, SlotContents, read_stream
from .layout import ClusterLayout
from .log import LogReader, trim
from .placement import SLOTS
from .records import LoggedMessage, MessageBatch
from .results import send_durably

log = logging.getLogger("predinf")

# A partition is saved when replaying its log would cost this much, counted in single readings.
REPLAY_COST = 4_000
REPLAY_COST_PER_STREAM = 100
SAVE_SECONDS = 300.0
_COST_OF_A_BATCH, _COST_IN_AN_ARRAY, _COST_OF_A_NEW_STREAM = 2.0, 0.1, 150
_STORED_OVERHEAD = 50
_REMEMBERED_TOPICS = 50_000
_SLOTS_AT_ONCE = 4


@dataclass(eq=False)
class Slot:
    partition: "Partition"
    number: int
    names: set[str] = field(default_factory=set)
    outbox: list[Publication] = field(default_factory=list)
    waiters: list[asyncio.Event] = field(default_factory=list)
    shrunk: bool = False

    @property
    def urgent(self) -> bool:
        return bool(self.outbox or self.waiters)


class Owner(Protocol):
    slot_by_name: dict[str, Slot]
    unsaved_bytes_limit: int

    def wake(self, partition: "Partition") -> None:
        """Asks for calls of `advance`."""

    def flush(self) -> None:
        """Brings each slot's names and outbox up to date with the engine."""


class Partition:
    def __init__(
        self,
        layout: ClusterLayout,
        runtime: Runtime,
        owner: Owner,
        number: int,
        checkpoints: Checkpoints,
    ) -> None:
        self._layout, self._runtime, self._engine = layout, runtime, runtime.engine
        self._owner, self._slot_by_name, self._flush = owner, owner.slot_by_name, owner.flush
        self.number, self.checkpoints = number, checkpoints
        head = checkpoints.head
        self.slots = [Slot(self, slot) for slot in range(SLOTS)]
        self.reader = LogReader(layout, number, partial(owner.wake, self))
        self.sender = ""
        self._sequence, self._marks = head.sequence, dict(head.marks)
        self._included = {slot: saved.sequence for slot, saved in head.slots.items()}
        self._replay_until = max(self._included.values(), default=0)
        self._loaded: list[tuple[int, Tracked]] | None = []
        self._outages: dict[str, float] = {}
        self._last_arrival = 0.0
        self._cost, self._cost_limit, self._unsaved_bytes = 0.0, REPLAY_COST, 0
        self._saved_at = time.monotonic()
        self._untrimmed: deque[int] = deque()
        self._due, self._trim_due = asyncio.Event(), asyncio.Event()
        self._leaving = False
        self._lost = asyncio.Event()

    @property
    def heard_until(self) -> float:
        """Whatever was in the log at this time has been learned. 0 until the log has answered."""
        return max(self.reader.caught_up_at, self._last_arrival)

    @property
    def is_learning(self) -> bool:
        return self._loaded is None and not self._leaving

    async def run(self) -> None:
        """Returns once it is handed over. Raises Fenced if it is lost."""
        try:
            await first_of(self._follow(), self._lost.wait())
            if self._lost.is_set():
                raise Fenced
        finally:
            self._leaving = True
            self._flush()
            for slot in self.slots:
                for name in slot.names:
                    del self._slot_by_name[name]
                    self._engine.release(name)

    async def _follow(self) -> None:
        await for_each(self.checkpoints.head.slots, self._load, _SLOTS_AT_ONCE)
        await first_of(self.reader.run(), self._keep_saved(), self._keep_trimmed())

    def abandon(self) -> None:
        self._leaving = True
        self._lost.set()

    def hand_over(self) -> None:
        self._leaving = True
        self._due.set()

    async def wait_until_saved(self, slot: Slot) -> None:
        """Have a slot saved now. It never returns if the partition is lost first."""
        slot.waiters.append(saved := asyncio.Event())
        self._due.set()
        await saved.wait()

    def place(self, name: str, slot: int) -> None:
        if former := self._slot_by_name.get(name):
            former.names.discard(name)
        self._slot_by_name[name] = self.slots[slot]
        self.slots[slot].names.add(name)

    def post(self, slot: Slot, publication: Publication) -> None:
        slot.outbox.append(publication)
        self._due.set()

    async def _load(self, slot: int) -> None:
        assert self._loaded is not None
        faults = []
        try:
            contents = await self.checkpoints.read(slot)
        except ValueError as error:
            contents = SlotContents()
            faults.append(error)
        for blob in contents.streams:
            try:
                self._loaded.append((slot, read_stream(blob, partial(self._repaired, slot))))
            except ValueError as error:
                faults.append(error)
        if self.checkpoints.head.slots[slot].unsent:
            self.slots[slot].outbox = contents.outbox
        if faults:
            await self.checkpoints.set_aside(slot)
            self.slots[slot].shrunk = True
            sentence = f"saved state in partition {self.number} is damaged ({faults[0]})"
            self._runtime.health.warn("damage", f"{sentence}; what it held starts afresh")

    def _repaired(self, slot: int, sentence: str) -> None:
        self.slots[slot].shrunk = True
        self._runtime.health.warn("damage", sentence)

    def advance(self) -> bool:
        """Learn from the next batch. False if there is none."""
        if self._leaving:
            return False
        if self._loaded is not None:
            self._adopt(self._loaded)
        if (entry := self.reader.take()) is None:
            return False
        if entry.batch:
            self._last_arrival = max(self._last_arrival, entry.batch.records[-1].time)
        self._untrimmed.append(entry.sequence)
        if entry.sequence <= self._sequence:  # An earlier owner saved it, and did not trim it.
            self._trim_due.set()
            return True
        self._sequence = entry.sequence
        if entry.batch:
            self._learn(entry.batch)
        self._unsaved_bytes += entry.size + _STORED_OVERHEAD
        if self._overdue:
            self._due.set()
        return True

    def _adopt(self, loaded: list[tuple[int, Tracked]]) -> None:
        """Not before the log has answered, or streams would seem silent since they were saved."""
        self._loaded = None
        self._flush()
        for slot, tracked in loaded:
            self._engine.adopt(tracked)
            self.place(tracked.name, slot)
        self._cost_limit = max(REPLAY_COST, REPLAY_COST_PER_STREAM * len(loaded))
        self._due.set()

    def _learn(self, batch: MessageBatch) -> None:
        mark = self._marks.get(batch.bridge) or BridgePosition()
        if batch.serial <= mark.serial:
            return
        counters, passed, fresh = self._engine.counters, mark.number, []
        readings, replaying = counters.readings, self._sequence <= self._replay_until
        for record in batch.records:
            if record.number:
                if record.number <= passed:
                    counters.redeliveries += 1
                    continue
                passed = record.number
            if replaying and self._sequence <= self._included.get(self._slot_of(record).number, 0):
                continue
            if not record.whole and self._outages.get(record.topic) != batch.last_outage:
                self._break_history(record, batch.last_outage)
            fresh.append(
                Delivery(
                    record.topic, record.payload, record.retained, record.time, record.late, True
                )
            )
        streams = len(self._engine.streams)
        self._runtime.feed(fresh)
        self._marks[batch.bridge], self.sender = BridgePosition(batch.serial, passed), batch.bridge
        in_arrays = _COST_IN_AN_ARRAY * (counters.readings - readings)
        new_streams = _COST_OF_A_NEW_STREAM * (len(self._engine.streams) - streams)
        self._cost += _COST_OF_A_BATCH + len(batch.records) + in_arrays + new_streams

    def _slot_of(self, record: LoggedMessage) -> Slot:
        return self.slots[self._layout.placement.locate(record.topic)[1]]

    def _break_history(self, record: LoggedMessage, outage: float) -> None:
        """Readings may be missing. This goes by the log alone, so a replay decides the same."""
        if record.time < outage:
            return
        if len(self._outages) >= _REMEMBERED_TOPICS:
            self._outages.clear()
        self._outages[record.topic] = outage
        self._flush()  # So that the slot lists the streams that were just created.
        for tracked in self._streams(self._slot_of(record)):
            if tracked.topic == record.topic and tracked.last_seen < outage:
                tracked.stream.interrupt()

    def _streams(self, slot: Slot) -> list[Tracked]:
        return [tracked for name in slot.names if (tracked := self._engine.streams.get(name))]

    @property
    def _overdue(self) -> bool:
        return (
            self._cost >= self._cost_limit or self._unsaved_bytes >= self._owner.unsaved_bytes_limit
        )

    async def _keep_saved(self) -> None:
        await self.checkpoints.sweep()
        while not self._leaving:
            age = time.monotonic() - self._saved_at
            if self._loaded is None and (self._overdue or age >= SAVE_SECONDS):
                await self._save_everything()
            elif self._loaded is None and (urgent := [s for s in self.slots if s.urgent]):
                await self._save(urgent)
            else:
                await wait_at_most(self._due, max(1.0, SAVE_SECONDS - age))
        if self._loaded is None:
            await self._save_everything()
        await self.checkpoints.release()

    async def _save_everything(self) -> None:
        self._flush()
        self._cost = self._unsaved_bytes = 0
        self._saved_at = time.monotonic()
        count = sum(len(slot.names) for slot in self.slots)
        self._cost_limit = max(REPLAY_COST, REPLAY_COST_PER_STREAM * count)
        changed = [
            slot
            for slot in self.slots
            if slot.urgent or slot.shrunk or any(each.unsaved for each in self._streams(slot))
        ]
        if changed or self._sequence != self.checkpoints.head.sequence:
            await self._save(changed, (self._sequence, dict(self._marks)))

    async def _save(
        self, slots: Iterable[Slot], position: tuple[int, dict[str, BridgePosition]] | None = None
    ) -> None:
        """Save these slots, and only then let their alarms out. Learning goes on meanwhile."""
        staged: dict[int, SavedSlot] = {}
        outbox: list[Publication] = []
        waiters: list[asyncio.Event] = []

        async def stage(slot: Slot) -> None:
            self._flush()
            contents = SlotContents([self._engine.save(name) for name in slot.names], slot.outbox)
            sequence = max(self._sequence, self._included.get(slot.number, 0))
            outbox.extend(slot.outbox)
            waiters.extend(slot.waiters)
            slot.outbox, slot.waiters, slot.shrunk = [], [], False
            self._engine.counters.checkpoints += len(contents.streams)
            staged[slot.number] = await self.checkpoints.stage(slot.number, contents, sequence)

        await for_each(slots, stage, _SLOTS_AT_ONCE)
        head = self.checkpoints.head
        await self.checkpoints.commit(staged, *(position or (head.sequence, head.marks)))
        self._trim_due.set()
        for waiter in waiters:
            waiter.set()
        if outbox:
            await send_durably(self._layout, outbox)
            await self.checkpoints.note_sent(staged)
        await self.checkpoints.sweep()

    async def _keep_trimmed(self) -> None:
        while True:
            await self._trim_due.wait()
            self._trim_due.clear()
            saved = []
            while self._untrimmed and self._untrimmed[0] <= self.checkpoints.head.sequence:
                saved.append(self._untrimmed.popleft())
            await trim(self._layout, saved)
