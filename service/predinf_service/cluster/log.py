"""The log of MQTT messages: bridges append to it, and each partition's owner reads and trims it."""

import asyncio
import contextlib
import json
import time
from collections import deque
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

from nats.aio.msg import Msg
from nats.js import api
from nats.js.errors import APIError

from predinf_service.common.tasks import for_each, wait_at_most

from .connection import NATS_ERRORS, REQUEST_SECONDS
from .layout import ClusterLayout
from .records import MessageBatch, NewerClusterFormat, decode

# Bridges stop short of the limit. JetStream would refuse the excess too, but on nats-server 2.9
# a refused message makes a replica drift when it restarts.
HOLD_AT = 0.8
_RECHECK_SHARE, _RECHECK_SECONDS = 0.02, 0.5
_STORE_FAILED, _NO_RESOURCES = 10077, 10023  # JetStream's error codes.

_PULL_MESSAGES, _PULL_BYTES, _PULL_SECONDS = 512, 2 << 20, 2.0
_CONSUMER_IDLE_SECONDS = 600
_DELETES_AT_ONCE = 16


async def fullness(layout: ClusterLayout) -> tuple[int, int]:
    """The bytes in the log, and its limit."""
    jetstream = layout.connection.jetstream
    info = await layout.connection.retry("read the log", lambda: jetstream.stream_info(layout.log))
    limit = info.config.max_bytes or -1
    return info.state.bytes, limit if limit > 0 else 1 << 62


async def trim(layout: ClusterLayout, sequences: Iterable[int]) -> None:
    await for_each(sequences, partial(layout.connection.delete, layout.log), _DELETES_AT_ONCE)


class LogWriter:
    def __init__(self, layout: ClusterLayout) -> None:
        self._layout, self._health = layout, layout.connection.health
        self._allowance = 0
        self.full = False

    async def wait_for_room(self, size: int) -> None:
        self._allowance -= size
        while self._allowance < 0:
            used, limit = await fullness(self._layout)
            if used < HOLD_AT * limit:
                self._allowance = int(_RECHECK_SHARE * limit)
                self._note_room()
            else:
                self._note_full(f"{used >> 20} MB of {limit >> 20}")
                await asyncio.sleep(_RECHECK_SECONDS)

    async def append(self, partition: int, batch: bytes) -> None:
        """Return once JetStream has it. It may be stored twice, which its serial gives away."""
        connection, subject = self._layout.connection, self._layout.subject("log", partition)

        async def publish() -> bool:
            try:
                await connection.jetstream.publish(subject, batch)
            except APIError as error:
                if error.err_code not in (_STORE_FAILED, _NO_RESOURCES):
                    raise
                self._note_full(str(error.description))
                return False
            return True

        while not await connection.retry("write the log", publish):
            await asyncio.sleep(REQUEST_SECONDS)
        self._note_room()

    def _note_full(self, detail: str) -> None:
        if not self.full:
            self.full = True
            self._health.report(
                "log",
                f"the log is full ({detail}), so messages wait at the broker; "
                "start more workers, or raise --log-megabytes",
            )

    def _note_room(self) -> None:
        self.full = False
        self._health.clear("log")


class LogEntry(NamedTuple):
    sequence: int
    size: int
    batch: MessageBatch | None  # None if it is damaged.


class LogReader:
    """Yields all of one partition's entries in order, and keeps its position for itself.

    Its consumer is disposable: after a gap or a silence, a new one starts at that position.
    nats-py's `fetch` would cost a request for each entry; here one request stays open for many.
    """

    def __init__(self, layout: ClusterLayout, partition: int, wake: Callable[[], None]) -> None:
        self._layout, self._partition, self._wake = layout, partition, wake
        self._received = 0
        self._consumer = ""
        self._inbox = layout.connection.client.new_inbox()
        self._delivered = self._wanted = 0
        self._pull_over, self._drained = asyncio.Event(), asyncio.Event()
        self._entries: deque[LogEntry] = deque()
        self._reached_end_at = 0.0
        self._newer = False
        self.caught_up_at = 0.0  # When all that the log held had been taken.
        self.waiting = 0  # Records that have arrived and have not been taken.

    def take(self) -> LogEntry | None:
        """The next entry, if one has arrived."""
        if self._entries:
            entry = self._entries.popleft()
            self.waiting -= len(entry.batch.records) if entry.batch else 0
            return entry
        self.caught_up_at = self._reached_end_at
        self._drained.set()
        return None

    async def run(self) -> None:
        client = self._layout.connection.client
        subscription = await client.subscribe(self._inbox, cb=self._receive)
        try:
            while True:
                if not self._consumer:
                    await self._layout.connection.retry("follow the log", self._create_consumer)
                await self._pull()
                if self._newer:  # Skipping it would lose its readings for good.
                    raise NewerClusterFormat
                while self._entries:
                    self._drained.clear()
                    await self._drained.wait()
        finally:
            with contextlib.suppress(*NATS_ERRORS):
                await subscription.unsubscribe()
            await self._discard_consumer()

    async def _create_consumer(self) -> None:
        config = api.ConsumerConfig(
            filter_subject=self._layout.subject("log", self._partition),
            deliver_policy=api.DeliverPolicy.BY_START_SEQUENCE,
            opt_start_seq=self._received + 1,
            ack_policy=api.AckPolicy.NONE,
            inactive_threshold=_CONSUMER_IDLE_SECONDS,
            mem_storage=True,
            num_replicas=1,
        )
        info = await self._layout.connection.jetstream.add_consumer(self._layout.log, config)
        self._consumer, self._delivered = info.name, 0
        if not info.num_pending:
            self._note_end()

    async def _discard_consumer(self) -> None:
        name, self._consumer = self._consumer, ""
        if name:
            subject = f"{api.DEFAULT_PREFIX}.CONSUMER.DELETE.{self._layout.log}.{name}"
            await self._layout.connection.broadcast(subject, b"", reply=f"{self._inbox}.unheard")

    async def _pull(self) -> None:
        connection = self._layout.connection
        request = {
            "batch": _PULL_MESSAGES,
            "max_bytes": max(_PULL_BYTES, 2 * connection.room),
            "expires": int(_PULL_SECONDS * 1e9),
        }
        subject = f"{api.DEFAULT_PREFIX}.CONSUMER.MSG.NEXT.{self._layout.log}.{self._consumer}"
        self._wanted = _PULL_MESSAGES
        self._pull_over.clear()
        await connection.broadcast(subject, json.dumps(request).encode(), reply=self._inbox)
        await wait_at_most(self._pull_over, _PULL_SECONDS + REQUEST_SECONDS)
        if self._wanted:
            await self._discard_consumer()

    async def _receive(self, message: Msg) -> None:
        if not message.reply:
            self._note_status((message.headers or {}).get(api.Header.STATUS))
            return
        place = message.metadata
        if place.consumer != self._consumer or self._newer:
            return
        if place.sequence.consumer != self._delivered + 1:
            self._pull_over.set()  # One went missing on its way here.
            return
        self._delivered += 1
        self._received = place.sequence.stream
        try:
            batch = self._read(message.data)
        except NewerClusterFormat:
            self._newer = True
            self._pull_over.set()
            return
        self._entries.append(LogEntry(self._received, len(message.data), batch))
        self._wake()
        if not place.num_pending:
            self._note_end()
        self._wanted -= 1
        if not self._wanted:
            self._pull_over.set()

    def _read(self, data: bytes) -> MessageBatch | None:
        try:
            batch = decode(data, MessageBatch)
        except ValueError as error:
            sentence = f"entry {self._received} of the log is damaged, and was skipped: {error}"
            self._layout.connection.health.warn("damage", sentence)
            return None
        self.waiting += len(batch.records)
        return batch

    def _note_status(self, status: str | None) -> None:
        if status == api.StatusCode.REQUEST_TIMEOUT:
            self._note_end()
        if status in (api.StatusCode.REQUEST_TIMEOUT, api.StatusCode.CONFLICT):
            self._wanted = 0  # The request ran out of time or of bytes.
            self._pull_over.set()

    def _note_end(self) -> None:
        self._reached_end_at = time.time()
        self._wake()
