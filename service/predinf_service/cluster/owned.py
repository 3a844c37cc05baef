"""The partitions that a worker holds, and what passes between them and its one engine."""

import asyncio
import time
from collections import OrderedDict
from itertools import islice
from urllib.parse import unquote

from predinf_service.common.publication import Publication
from predinf_service.common.tasks import first_of
from predinf_service.engine.records import Created, Removed
from predinf_service.runtime.runtime import Runtime

from .bridges import Bridges
from .bucket import Fenced
from .checkpoints import Checkpoints
from .layout import ClusterLayout
from .lease import Lease
from .partition import Partition, Slot
from .results import send_durably, send_predictions

_GATHER_SECONDS = 0.002  # A bridge's batches come close together, and can share one reply.
_RETAINED_AT_ONCE = 200


class OwnedPartitions:
    def __init__(
        self, layout: ClusterLayout, runtime: Runtime, lease: Lease, bridges: Bridges
    ) -> None:
        self._layout, self._runtime, self._engine = layout, runtime, runtime.engine
        self._lease, self._bridges = lease, bridges
        self.partitions: dict[int, Partition] = {}
        self.slot_by_name: dict[str, Slot] = {}
        self._ready: OrderedDict[Partition, None] = OrderedDict()
        self._predictions: list[Publication] = []
        self._retained: dict[str, Publication] = {}
        self._unowned: list[Publication] = []
        self._sender = ""
        self._listening = False
        self.unsaved_bytes_limit = 1 << 62
        self._work_waits, self._retained_wait = asyncio.Event(), asyncio.Event()

    async def hold(self, number: int, checkpoints: Checkpoints) -> None:
        """Run a claimed partition until it is handed over. Raises Fenced if it is lost."""
        partition = Partition(self._layout, self._runtime, self, number, checkpoints)
        self.partitions[number] = partition
        try:
            await partition.run()
        except Fenced:  # Its successor has newer things to say about its streams.
            lost = {name for slot in partition.slots for name in slot.names}
            self._retained = {
                topic: publication
                for topic, publication in self._retained.items()
                if self._stream_of(publication) not in lost
            }
            raise
        finally:
            del self.partitions[number]
            self._ready.pop(partition, None)

    async def run(self) -> None:
        await first_of(self._learn(), self._send_retained())

    def is_learning(self, topic: str) -> bool:
        """Whether the topic's partition is ours, and has its streams in the engine."""
        partition = self.partitions.get(self._layout.placement.locate(topic)[0])
        return partition is not None and partition.is_learning

    def up_to_date_at(self) -> float:
        """Called before each tick. A sensor is silent only if we would have heard from it."""
        complete_until = self._bridges.complete_until()
        listening = complete_until is not None and self._lease.held
        if listening and not self._listening:
            self._engine.resume(time.time())
        elif self._listening and not listening:
            self._engine.interrupt()
        self._listening = listening
        learned_until = (partition.heard_until for partition in self.partitions.values())
        return min(filter(None, (complete_until, *learned_until)), default=0.0)

    def oldest_waiting(self) -> float | None:
        return min(
            (p.heard_until for p in self._ready if p.reader.waiting and p.heard_until), default=None
        )

    def flush(self) -> None:
        """Sort what the engine has produced."""
        gone: dict[str, Slot] = {}
        self._engine.take_removed()  # The journal names them too, and in order.
        for record in self._engine.take_journal():
            if type(record) is Created:
                partition, number = self._layout.placement.locate(record.topic)
                self.partitions[partition].place(record.name, number)
            elif type(record) is Removed:
                gone[record.name] = slot = self.slot_by_name.pop(record.name)
                slot.names.remove(record.name)
                slot.shrunk = True
        for publication in self._engine.take_publications():
            if publication.retain:
                self._retained[publication.topic] = publication
                self._retained_wait.set()
            else:
                self._predictions.append(publication)
        for publication in self._engine.take_outbox():
            self._retained.pop(publication.topic, None)
            name = self._stream_of(publication)
            if name:
                slot = gone.get(name) or self.slot_by_name[name]
                slot.partition.post(slot, publication)
            else:  # A device's availability, which no stream's state holds.
                self._unowned.append(publication)
                self._retained_wait.set()

    def _stream_of(self, publication: Publication) -> str:
        own = publication.topic.removeprefix(f"{self._engine.settings.prefix}/")
        return unquote(own.partition("/")[2])

    def wake(self, partition: Partition) -> None:
        self._ready[partition] = None
        self._work_waits.set()

    async def _learn(self) -> None:
        while True:
            if not self._ready:
                self._work_waits.clear()
                await self._work_waits.wait()
                await asyncio.sleep(_GATHER_SECONDS)
            await self._lease.wait_until_sure()
            self._runtime.feed_slice(self)
            predictions, self._predictions = self._predictions, []
            if predictions:
                await send_predictions(self._layout, self._bridges.relay(self._sender), predictions)
            if self._ready:
                await asyncio.sleep(0)

    def feed_next(self) -> bool:
        """The partitions take turns, a batch each."""
        if self._ready:
            partition, _ = self._ready.popitem(last=False)
            if partition.advance():
                self._ready[partition] = None
                self._sender = partition.sender
        return bool(self._ready)

    def waiting(self) -> int:
        return sum(partition.reader.waiting for partition in self._ready)

    async def _send_retained(self) -> None:
        while True:
            await self._retained_wait.wait()
            self._retained_wait.clear()
            await self.send_retained()

    async def send_retained(self) -> None:
        while self._retained or self._unowned:
            await self._lease.wait_until_sure()
            unowned, self._unowned = self._unowned, []
            await send_durably(self._layout, unowned)
            topics = list(islice(self._retained, _RETAINED_AT_ONCE))
            await send_durably(self._layout, [self._retained.pop(topic) for topic in topics])
