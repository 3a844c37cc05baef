"""`predinf worker`: the runtime of `serve`, with JetStream as its source and its store."""

import asyncio
import contextlib
import logging

from nats.aio.msg import Msg

from predinf_service.client.http import url_of
from predinf_service.common.errors import UserError
from predinf_service.common.tasks import cancel, first_of, for_each, stopped_before
from predinf_service.config.settings import Http, Learning
from predinf_service.engine import Engine
from predinf_service.runtime.runtime import Runtime
from predinf_service.web.server import serve_http

from .bridges import Bridges
from .bucket import Fenced
from .checkpoints import Checkpoints
from .connection import NatsConnection
from .fleet import Fleet
from .incidents import ClusterKeeper
from .layout import ClusterLayout, open_layout
from .lease import Lease
from .log import fullness
from .metrics import ClusterMetrics
from .owned import OwnedPartitions
from .partition import Partition, Slot
from .placement import assign
from .records import Heartbeat, decode
from .settings import Nats, Shape

log = logging.getLogger("predinf")

_CLAIM_SECONDS = 0.25
_LOG_CHECK_SECONDS = 5.0
_UNSAVED_SHARE = 0.2  # Of the log: how much of it may be learned and not yet trimmed.
_HANDOVER_SECONDS, _LEAVE_SECONDS = 3.0, 0.5
_SAVE_SECONDS = 20.0


async def work(
    stopping: asyncio.Event, *, nats: Nats, shape: Shape, learning: Learning, http: Http
) -> None:
    runtime = WorkerRuntime(Engine(learning, keeps_incidents=False), stopping)
    connection = NatsConnection(nats, runtime.health)
    fleet, metrics, started = Fleet(), ClusterMetrics(), asyncio.Event()

    async with serve_http(
        runtime, http.host, http.port, http.token, fleet.routes(), [metrics]
    ) as port:
        own = Http(http.host, port, http.token)
        log.info("serving on %s", url_of(own))

        async def run() -> None:
            layout = await open_layout(connection, shape, learning.prefix)
            if await runtime.prepare():
                worker = Worker(layout, runtime, metrics, fleet)
                await fleet.join(layout, worker.lease, worker.bridges, own)
                await worker.lease.take()
                started.set()
                await worker.run()

        await first_of(connection.during(run), stopped_before(stopping, started))


class WorkerRuntime(Runtime):
    owned: OwnedPartitions

    async def forget(self, name: str) -> bool:
        """Return once that is saved, so that no takeover can bring the stream back."""
        slot = self.owned.slot_by_name.get(name)
        if slot is None or not await super().forget(name):
            return False
        await _saved(slot)
        return True

    def owns(self, topic: str) -> bool:
        return super().owns(topic) and self.owned.is_learning(topic)

    async def save(self, name: str) -> None:
        self.flush()
        if slot := self.owned.slot_by_name.get(name):
            await _saved(slot)


async def _saved(slot: Slot) -> None:
    try:
        await asyncio.wait_for(slot.partition.wait_until_saved(slot), _SAVE_SECONDS)
    except TimeoutError:
        raise UserError("the stream is moving, or NATS is away; try again") from None


class Worker:
    """Holds the partitions that fall to it, as workers come and go."""

    def __init__(
        self, layout: ClusterLayout, runtime: WorkerRuntime, metrics: ClusterMetrics, fleet: Fleet
    ) -> None:
        self._fleet = fleet
        self._keeper: ClusterKeeper | None = None
        self._keeper_number = layout.placement.partitions  # Held with partition 0.
        self._layout, self._runtime, self._metrics = layout, runtime, metrics
        self._health = runtime.health
        # Only a slot's streams are saved and replayed together, so only they can be linked.
        runtime.engine.links.group = layout.placement.locate
        self.lease, self.bridges = Lease(layout), Bridges()
        self._owned = runtime.owned = OwnedPartitions(layout, runtime, self.lease, self.bridges)
        self._assigned: set[int] = set()
        self._workers: list[str] = []
        self._tasks: dict[int, asyncio.Task[None]] = {}
        metrics.bridges, metrics.partitions = self.bridges, self._owned.partitions
        metrics.cluster_partitions = layout.placement.partitions

    async def run(self) -> None:
        log.info("joined the cluster %s as %s", self._layout.name, self.lease.name)
        self._health.expect("partitions", "taking over partitions")
        client = self._layout.connection.client
        await client.subscribe(self._layout.subject("heartbeat"), cb=self._note_heartbeat)
        try:
            await first_of(self.lease.keep(), self._owned.run(), self._serve())
        finally:
            await cancel(*self._tasks.values())
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self.lease.give_up(), _LEAVE_SECONDS)

    async def _serve(self) -> None:
        async with self._runtime.running(self._owned):
            await first_of(self._coordinate(), self._watch_log(), self._runtime.stopping.wait())
        log.info("stopping")
        self._assign(set())
        # Whatever is not saved in time is still in the log, for the next owner to replay.
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_HANDOVER_SECONDS):
                await self._owned.send_retained()
                if self._tasks:
                    await asyncio.wait(self._tasks.values())

    async def _coordinate(self) -> None:
        while True:
            lapses = self.lease.lapses
            if self.lease.in_doubt or lapses != self.lease.lapses_checked:
                await for_each(self._owned.partitions.values(), self._verify)
                if self._keeper:
                    self._keeper.verify()
                self.lease.lapses_checked = lapses
            for number, task in list(self._tasks.items()):
                if task.done():
                    self._tasks.pop(number).result()
            if self.lease.held:
                self._follow(await self.lease.holders())
            self._report()
            await asyncio.sleep(self.lease.period)

    def _follow(self, workers: list[str]) -> None:
        if workers != self._workers and self.lease.name in workers:
            self._workers, self._metrics.workers = workers, len(workers)
            owners = assign(self._layout.placement.partitions, workers)
            self._assign({number for number, owner in owners.items() if owner == self.lease.name})
            log.info("%d workers; %d partitions fall to us", len(workers), len(self._assigned))
        for number in self._wanted - self._tasks.keys():
            self._tasks[number] = asyncio.create_task(self._own(number))

    @property
    def _wanted(self) -> set[int]:
        return self._assigned | {self._keeper_number} if 0 in self._assigned else self._assigned

    def _assign(self, numbers: set[int]) -> None:
        self._assigned = numbers
        if self._keeper and 0 not in numbers:
            self._keeper.hand_over()
        for number, partition in self._owned.partitions.items():
            if number not in numbers:
                partition.hand_over()

    async def _own(self, number: int) -> None:
        while number in self._wanted:
            await self.lease.wait_until_sure()
            name, is_gone = self.lease.name, self.lease.is_gone
            checkpoints = await Checkpoints.claim(self._layout, number, name, is_gone)
            if checkpoints is None:
                await asyncio.sleep(_CLAIM_SECONDS)
                continue
            try:
                if number not in self._wanted:
                    await checkpoints.release()
                elif number == self._keeper_number:
                    self._keeper = ClusterKeeper(
                        self._layout, self._runtime, self._fleet, checkpoints
                    )
                    await self._keeper.keep()
                else:
                    await self._owned.hold(number, checkpoints)
            except Fenced:
                self._health.warn("lease", f"partition {number} was taken over while we were away")

    async def _verify(self, partition: Partition) -> None:
        try:
            await partition.checkpoints.verify()
        except Fenced:
            partition.abandon()

    def _report(self) -> None:
        held = self._owned.partitions
        keeping = 0 not in self._assigned or self._runtime.incidents
        if (
            self._workers
            and keeping
            and all(n in held and held[n].reader.caught_up_at for n in self._assigned)
        ):
            self._health.clear("partitions")

    async def _watch_log(self) -> None:
        while True:
            self._metrics.log_bytes, self._metrics.log_limit = await fullness(self._layout)
            share = _UNSAVED_SHARE / self._layout.placement.partitions
            self._owned.unsaved_bytes_limit = int(share * self._metrics.log_limit)
            await asyncio.sleep(_LOG_CHECK_SECONDS)

    async def _note_heartbeat(self, message: Msg) -> None:
        if self.bridges.note(decode(message.data, Heartbeat)):
            self._runtime.engine.republish()
