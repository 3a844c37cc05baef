"""The cluster's incidents, kept by one worker at a time.

Every worker sends its reports through one queue, after saving the streams that made them. The
keeper stores its rows as if they were one more partition, so the same compare-and-set fences it.
"""

import asyncio
import time
import zlib
from collections.abc import Iterable, Mapping

import msgspec
from nats.aio.msg import Msg

from predinf_service.common.publication import Publication
from predinf_service.common.tasks import first_of, for_each, wait_at_most
from predinf_service.incidents.manager import DAMAGED_HISTORY, IncidentManager
from predinf_service.incidents.records import Report, StreamLabel, Survey, SurveyAnswer
from predinf_service.incidents.rows import EXCERPTS
from predinf_service.runtime.incidents import IncidentKeeper
from predinf_service.runtime.runtime import TICK_SECONDS, Runtime

from .checkpoints import Checkpoints, SavedSlot, SlotContents
from .fleet import Fleet
from .layout import ClusterLayout
from .placement import SLOTS
from .records import Results, decode, encode
from .results import read_queue, send_durably

_OUTBOX_SLOT = SLOTS
_read_row = msgspec.msgpack.Decoder(tuple[str, bytes]).decode
_read_report = msgspec.msgpack.Decoder(Report).decode


class StoredRows:
    """The manager's rows in JetStream. Excerpts have a key each, and the rest share slots."""

    def __init__(self, layout: ClusterLayout, checkpoints: Checkpoints) -> None:
        self._layout, self._checkpoints = layout, checkpoints
        self._slots: list[dict[str, bytes]] = [{} for _ in range(SLOTS)]
        self.unsent: list[Publication] = []
        self.damaged = 0

    async def load(self) -> list[tuple[str, bytes]]:
        await for_each(self._checkpoints.head.slots, self._load)
        return [row for slot in self._slots for row in slot.items()]

    async def _load(self, slot: int) -> None:
        try:
            contents = await self._checkpoints.read(slot)
            if slot != _OUTBOX_SLOT:
                self._slots[slot] = dict(map(_read_row, contents.streams))
            elif self._checkpoints.head.slots[slot].unsent:
                self.unsent = contents.outbox
        except ValueError:
            self.damaged += 1
            await self._checkpoints.set_aside(slot)

    async def save(
        self, changes: Mapping[str, bytes | None], outbox: Iterable[Publication]
    ) -> None:
        """Store both together, and then send the outbox. Raises Fenced."""
        checkpoints, changed = self._checkpoints, dict[int, SlotContents]()
        excerpts = [(key, value) for key, value in changes.items() if key.startswith(EXCERPTS)]
        for slot in self._apply(changes):
            changed[slot] = SlotContents([encode(row) for row in self._slots[slot].items()])
        self.unsent += outbox
        if self.unsent:
            changed[_OUTBOX_SLOT] = SlotContents(outbox=self.unsent)
        staged: dict[int, SavedSlot] = {}

        async def stage(slot: int) -> None:
            staged[slot] = await checkpoints.stage(slot, changed[slot], 0)

        await for_each(excerpts, self._save_excerpt)
        await for_each(changed, stage)
        await checkpoints.commit(staged, 0, {})
        if self.unsent:
            await send_durably(self._layout, self.unsent)
            self.unsent = []
            await checkpoints.note_sent(staged)
        await checkpoints.sweep()

    def _apply(self, changes: Mapping[str, bytes | None]) -> set[int]:
        changed = set()
        for key, value in changes.items():
            if not key.startswith(EXCERPTS):
                changed.add(slot := zlib.crc32(key.encode()) % SLOTS)
                if value is None:
                    self._slots[slot].pop(key, None)
                else:
                    self._slots[slot][key] = value
        return changed

    async def _save_excerpt(self, row: tuple[str, bytes | None]) -> None:
        key, value = row
        if value is None:
            await self._layout.states.remove(key)
        else:
            await self._layout.states.put(key, value)


class ClusterKeeper(IncidentKeeper):
    def __init__(
        self, layout: ClusterLayout, runtime: Runtime, fleet: Fleet, checkpoints: Checkpoints
    ) -> None:
        settings = runtime.engine.settings
        self._due = asyncio.Event()
        manager = IncidentManager(settings.prefix, settings.output)
        super().__init__(manager, runtime.engine, runtime.health, runtime.notifier, self._due.set)
        self._layout, self._fleet, self._checkpoints = layout, fleet, checkpoints
        self._store = StoredRows(layout, checkpoints)
        self._runtime, self._leaving = runtime, False

    def hand_over(self) -> None:
        self._leaving = True
        self._due.set()

    def verify(self) -> None:
        """After a lapse of the lease: a save fails if another worker has taken over."""
        self.manager.rows.hurry()
        self._due.set()

    async def keep(self) -> None:
        """Returns once it is handed over. Raises Fenced if another worker has taken over."""
        if self.manager.restore(await self._store.load()) + self._store.damaged:
            self._health.warn("damage", DAMAGED_HISTORY)
        self._runtime.incidents = self
        try:
            await first_of(self._keep_saved(), self._take_reports(), self.run())
        finally:
            self._runtime.incidents = None
        await self._save()
        await self._checkpoints.release()

    async def _take_reports(self) -> None:
        async for message in read_queue(self._layout, "reports", "keeper"):
            try:
                for publication in decode(message.data, Results).publications:
                    self.manager.report(_read_report(publication.payload), time.time())
            except ValueError as error:
                self._health.warn("damage", f"a worker's reports are damaged: {error}")
            await self.stored()
            await self._layout.connection.broadcast(message.reply, Msg.Ack.Ack)

    async def _keep_saved(self) -> None:
        while not self._leaving:
            self.manager.tick(time.time())
            await self._save()
            await wait_at_most(self._due, TICK_SECONDS)

    async def _save(self) -> None:
        manager = self.manager
        if manager.rows or manager.outbox or self._store.unsent:
            await self._store.save(manager.rows.take(), manager.take_outbox())
            manager.rows.note_stored()

    async def read(self, key: str) -> bytes:
        return await super().read(key) or (await self._layout.states.get(key)).value

    async def label_stream(self, given: StreamLabel) -> bool:
        query = {key: str(value) for key, value in msgspec.structs.asdict(given).items()}
        answers, _ = await self._fleet.post("worker/label", query)
        return any(each["learned"] for each in answers)

    async def _ask(self, survey: Survey) -> SurveyAnswer | None:
        merged = SurveyAnswer({}, {})
        body = msgspec.json.encode(survey)
        if len(body) > self._layout.connection.room // 2:
            return None
        answers, from_all = await self._fleet.post("worker/survey", {}, body)
        if not from_all or not answers or None in answers:
            return None
        for answer in msgspec.convert(answers, list[SurveyAnswer]):
            merged.open_ids |= answer.open_ids
            for device, heard in answer.last_heard.items():
                merged.last_heard[device] = max(heard, merged.last_heard.get(device, heard))
        return merged
