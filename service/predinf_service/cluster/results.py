"""The way back to MQTT. Predictions go straight to a bridge; the rest waits in JetStream."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Iterator
from functools import partial

from nats.aio.msg import Msg
from nats.js import api

from predinf_service.common.publication import REPORTS, Publication
from predinf_service.common.tasks import wait_at_most
from predinf_service.mqtt.link import BrokerLink

from .connection import NATS_ERRORS, REQUEST_SECONDS
from .layout import ClusterLayout
from .records import Results, decode, encode, in_batches, size_of

_BATCH_BYTES = 256 << 10
_CONSUMER = "bridges"
_ACK_SECONDS = 6.0


def _messages(layout: ClusterLayout, publications: Iterable[Publication]) -> Iterator[bytes]:
    connection = layout.connection
    for batch in in_batches(publications, min(_BATCH_BYTES, connection.room), size_of):
        if size_of(batch[0]) <= connection.room:
            yield encode(Results(batch))
        else:
            connection.health.warn("result size", f"{batch[0].topic} is above NATS's max_payload")


async def send_predictions(
    layout: ClusterLayout, bridge: str, publications: list[Publication]
) -> None:
    for message in _messages(layout, publications):
        await layout.connection.broadcast(layout.subject("predictions", bridge), message)


async def send_durably(layout: ClusterLayout, publications: Iterable[Publication]) -> None:
    """Return once JetStream has them."""
    connection, reports = layout.connection, f"{layout.prefix}/{REPORTS}/"
    queues: dict[str, list[Publication]] = {"results": [], "reports": []}
    for each in publications:
        queues["reports" if each.topic.startswith(reports) else "results"].append(each)
    for name, queued in queues.items():
        for message in _messages(layout, queued):
            publish = partial(connection.jetstream.publish, layout.subject(name), message)
            await connection.retry(f"store {name}", publish)


async def read_queue(
    layout: ClusterLayout, name: str, consumer: str, wanted: asyncio.Event | None = None
) -> AsyncIterator[Msg]:
    """One batch at a time among all readers, so that an alarm's end follows its start."""
    connection = layout.connection
    config = api.ConsumerConfig(max_ack_pending=1, ack_wait=_ACK_SECONDS)
    join = partial(
        connection.jetstream.pull_subscribe,
        layout.subject(name),
        consumer,
        f"{layout.name}_{name}",
        config,
    )
    queue = await connection.retry(f"read {name}", join)
    while True:
        if wanted:
            await wanted.wait()
        try:
            [message] = await queue.fetch(timeout=REQUEST_SECONDS)
        except TimeoutError:
            continue
        except NATS_ERRORS:
            await asyncio.sleep(1)
            continue
        yield message


class ResultRelay:
    """The bridge's end. `connected` says whether the broker is there."""

    def __init__(
        self, layout: ClusterLayout, name: str, link: BrokerLink, connected: asyncio.Event
    ) -> None:
        self._layout, self._name, self._link, self._connected = layout, name, link, connected
        self._connection = layout.connection

    async def run(self) -> None:
        subject = self._layout.subject("predictions", self._name)
        await self._connection.client.subscribe(subject, cb=self._pass_on)
        async for message in read_queue(self._layout, "results", _CONSUMER, self._connected):
            await self._deliver(message)

    async def _pass_on(self, message: Msg) -> None:
        self._link.publish(self._read(message))

    async def _deliver(self, message: Msg) -> None:
        publications, progress = self._read(message), asyncio.Event()
        owed = len(publications)

        def delivered() -> None:
            nonlocal owed
            owed -= 1
            if not owed:
                progress.set()

        self._link.publish(publications, delivered)
        while owed:
            await wait_at_most(progress, _ACK_SECONDS / 3)
            if owed:
                await self._connection.broadcast(message.reply, Msg.Ack.Progress)
        await self._connection.broadcast(message.reply, Msg.Ack.Ack)

    def _read(self, message: Msg) -> list[Publication]:
        try:
            return decode(message.data, Results).publications
        except ValueError as error:
            self._connection.health.warn("damage", f"a worker's results are damaged: {error}")
            return []
