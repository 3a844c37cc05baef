"""The way back to MQTT. Predictions go straight to a bridge; the rest waits in JetStream."""

import asyncio
from collections.abc import Iterable, Iterator
from functools import partial

from nats.aio.msg import Msg
from nats.js import api
from nats.js.client import JetStreamContext

from predinf_service.common.publication import Publication
from predinf_service.common.tasks import wait_at_most
from predinf_service.mqtt.link import Link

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
    connection, subject = layout.connection, layout.subject("results")
    for message in _messages(layout, publications):
        await connection.retry(
            "store results", partial(connection.jetstream.publish, subject, message)
        )


class ResultRelay:
    """The bridge's end. `connected` says whether the broker is there."""

    def __init__(
        self, layout: ClusterLayout, name: str, link: Link, connected: asyncio.Event
    ) -> None:
        self._layout, self._name, self._link, self._connected = layout, name, link, connected
        self._connection = layout.connection

    async def run(self) -> None:
        subject = self._layout.subject("predictions", self._name)
        await self._connection.client.subscribe(subject, cb=self._pass_on)
        queue = await self._connection.retry("read results", self._join_queue)
        while True:
            await self._connected.wait()
            try:
                [message] = await queue.fetch(timeout=REQUEST_SECONDS)
            except TimeoutError:
                continue
            except NATS_ERRORS:
                await asyncio.sleep(1)
                continue
            await self._deliver(message)

    async def _join_queue(self) -> JetStreamContext.PullSubscription:
        # One batch at a time among all the bridges, so that an alarm's end follows its start.
        config = api.ConsumerConfig(max_ack_pending=1, ack_wait=_ACK_SECONDS)
        return await self._connection.jetstream.pull_subscribe(
            self._layout.subject("results"), _CONSUMER, self._layout.results, config
        )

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
