"""`predinf bridge`: from the broker into the log, and only then acknowledged."""

import asyncio
import contextlib
import logging
import time
from collections import defaultdict
from collections.abc import Sequence

from nats.aio.msg import Msg

from predinf_service.common.filters import covers
from predinf_service.common.health import Counters, Health
from predinf_service.common.tasks import first_of, for_each, stopped_before, wait_at_most
from predinf_service.config.settings import Broker
from predinf_service.mqtt.inbox import Delivery
from predinf_service.mqtt.link import BrokerLink, Session
from predinf_service.runtime.process import reassure_systemd

from .connection import NatsConnection
from .layout import ClusterLayout, open_layout
from .log import LogWriter
from .records import Heartbeat, LoggedMessage, MessageBatch, encode, in_batches, size_of
from .results import ResultRelay
from .sessions import BridgeSession
from .settings import Nats, Shape

log = logging.getLogger("predinf")

HEARTBEAT_SECONDS = 1.0
# Waiting this long fills batches, and each batch costs NATS and a worker more than a reading does.
LINGER_SECONDS = 0.025
_ROUND_MESSAGES, _ROUND_BYTES = 2_000, 512 << 10
_BATCHES_AT_ONCE = 64
_REFRESH_SECONDS = 600.0
_DRAIN_SECONDS = 2.0


async def carry(
    stopping: asyncio.Event,
    *,
    broker: Broker,
    filters: Sequence[str],
    client_id: str | None,
    take_direct: bool,
    prefix: str,
    nats: Nats,
    shape: Shape,
) -> None:
    connection = NatsConnection(nats, Health(Counters()))
    started = asyncio.Event()

    async def run() -> None:
        layout = await open_layout(connection, shape, prefix)
        session = await BridgeSession.open(layout, client_id, filters)
        await connection.client.subscribe(layout.subject("ping", session.name), cb=_answer)
        await session.choose_filters(filters, take_direct)
        log.info("carrying %s into %s", " and ".join(session.saved.filters), layout.log)
        started.set()
        await Bridge(layout, session, broker, prefix).run(stopping)

    await first_of(
        connection.during(run),
        stopped_before(stopping, started),
        reassure_systemd(lambda: connection.health.problem),
    )


async def _answer(message: Msg) -> None:
    await message.respond(b"")


class Bridge:
    """Works in rounds: take what has arrived, store its numbers, log it, acknowledge it."""

    def __init__(
        self, layout: ClusterLayout, session: BridgeSession, broker: Broker, prefix: str
    ) -> None:
        self._layout, self._session = layout, session
        self._health = layout.connection.health
        self._writer = LogWriter(layout)
        saved, self._direct = session.saved, layout.placement.direct_prefix
        self._direct_filters = [f for f in saved.filters if covers(f"{self._direct}#", f)]
        asked = Session(
            saved.client_id,
            prefix,
            saved.filters,
            saved.former_filters,
            saved.receipts,
            direct=False,
            group=layout.name,
        )
        self._link = BrokerLink(broker, asked, self._health, self._arrived, self._up, self._down)
        self._inbound, self._inbox = self._link.inbound, self._link.inbound.inbox
        self._connected, self._some = asyncio.Event(), asyncio.Event()
        self._last_outage, self._session_began = time.time(), 0.0
        self._had_gap = False
        self._round_began: float | None = None  # When its oldest message arrived.

    async def run(self, stopping: asyncio.Event) -> None:
        relay = ResultRelay(self._layout, self._session.name, self._link, self._connected)
        await first_of(
            self._link.run(), self._carry(), relay.run(), self._beat(), self._close(stopping)
        )

    def _up(self, session_present: bool) -> None:
        self._connected.set()
        if not session_present:
            self._session_began = time.time()

    def _down(self) -> None:
        self._connected.clear()
        self._last_outage = time.time()

    def _arrived(self) -> None:
        if self._inbox or (self._inbound.needs_commit and not self._round_began):
            self._some.set()

    async def _carry(self) -> None:
        while True:
            if not (self._inbox or self._inbound.needs_commit):
                self._some.clear()
                # Even an empty round keeps the stored session from expiring.
                await wait_at_most(self._some, _REFRESH_SECONDS)
            self._round_began = self._inbox.oldest()
            deliveries = self._inbox.take(_ROUND_MESSAGES, _ROUND_BYTES)
            if not self._inbox:
                await asyncio.sleep(self._inbound.commit_delay(LINGER_SECONDS))
                deliveries += self._inbox.take(_ROUND_MESSAGES, _ROUND_BYTES)
            await self._log(deliveries)
            self._round_began = None

    async def _log(self, deliveries: list[Delivery]) -> None:
        batches = self._pack(deliveries)
        mark = self._inbound.mark()
        if not deliveries:
            self._session.note_logged(mark.receipts)
        await self._writer.wait_for_room(sum(len(p) for own in batches.values() for p in own))
        await self._session.save()

        async def append(partition: int) -> None:
            for batch in batches[partition]:
                await self._writer.append(partition, batch)

        await for_each(batches, append, _BATCHES_AT_ONCE)
        self._session.note_logged(mark.receipts)
        self._inbound.acknowledge(mark)

    def _pack(self, deliveries: list[Delivery]) -> dict[int, list[bytes]]:
        session, room = self._session, self._layout.connection.room
        records: defaultdict[tuple[int, float], list[LoggedMessage]] = defaultdict(list)
        for m in deliveries:
            if m.after_gap:
                self._last_outage, self._had_gap = m.time, True
            if m.topic.startswith(self._direct) and not self._is_ours(m.topic):
                continue
            self._health.counters.messages += 1
            complete = m.complete and not self._had_gap
            record = LoggedMessage(
                m.topic, m.payload, m.retained, m.time, m.late, complete, session.number(m)
            )
            if size_of(record) > room:
                self._health.counters.drops["too large"] += 1
                self._health.warn("size", f"a message on {m.topic[:200]} is too large for NATS")
                continue
            records[self._layout.placement.locate(m.topic)[0], self._last_outage].append(record)
        batches: defaultdict[int, list[bytes]] = defaultdict(list)
        for (partition, outage), own in records.items():
            batches[partition] += [
                encode(MessageBatch(session.name, session.next_number(), outage, run))
                for run in in_batches(own, room, size_of)
            ]
        return batches

    def _is_ours(self, topic: str) -> bool:
        return any(covers(each, topic) for each in self._direct_filters)

    async def _beat(self) -> None:
        counters = self._health.counters
        while True:
            heartbeat = Heartbeat(
                self._session.name,
                self._round_began or self._inbox.oldest() or time.time(),
                self._health.problem,
                self._session_began,
                self._writer.full,
                counters.messages,
                counters.drops.total(),
            )
            await self._layout.connection.broadcast(
                self._layout.subject("heartbeat"), encode(heartbeat)
            )
            await asyncio.sleep(HEARTBEAT_SECONDS)

    async def _close(self, stopping: asyncio.Event) -> None:
        await stopping.wait()
        log.info("stopping")
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_DRAIN_SECONDS):
                while self._inbox or self._round_began:
                    await asyncio.sleep(0.01)
        await self._link.leave()
