"""Messages from the broker: queued once each, and acknowledged in order once they are stored."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from predinf_service.common.health import Counters
from predinf_service.decode import MAX_PAYLOAD_BYTES

from . import packets
from .connection import Connection
from .inbox import Delivery, Inbox
from .receipts import MAX_UNACKNOWLEDGED, Receipts, receipt_for

log = logging.getLogger("predinf")

_LARGE_BATCH = 1_000
_HALF_A_SMALL_WINDOW = 10  # mosquitto's default window is 20.
_V5_PATIENCE, _V3_PATIENCE = 0.1, 0.005
# Stands in for a payload that was thrown away unread, and is refused for its size in the same way.
_TOO_LARGE = bytes(MAX_PAYLOAD_BYTES + 1)

Wanted = Callable[[str, bytes, bytes], bool]


class Mark(NamedTuple):
    """A place in the run of QoS 1 messages. Store `receipts` with the messages before it."""

    number: int
    receipts: bytes


class Inbound:
    """`wanted(topic, properties, payload)` says False for what is only to be acknowledged."""

    def __init__(self, wanted: Wanted, counters: Counters, receipts: bytes) -> None:
        self.inbox = Inbox()
        self._wanted, self._counters = wanted, counters
        self._receipts = Receipts(receipts)
        self._connection: Connection | None = None
        # Each packet id to acknowledge, with the message that must be stored first.
        self._owed: deque[tuple[int, int]] = deque()
        self._stored = self._received = 0
        self._whole = False
        self.behind = False  # Whether messages are waiting at the broker.

    @property
    def unstored(self) -> int:
        """QoS 1 messages taken and not yet reported as stored."""
        return self.inbox.assured_taken - self._stored

    def attach(self, connection: Connection, session_present: bool) -> None:
        self._connection = connection
        self._receipts.connected(session_present)
        self._whole = self.behind = session_present
        if session_present:
            self._send(connection, [], 0)

    def detach(self) -> None:
        self._connection = None
        self._owed.clear()

    def receive(self, flags: int, body: bytes, cut: bool) -> bool:
        """Take in one PUBLISH. False if no more should be read for now."""
        assert self._connection
        topic, packet_id, properties, payload = packets.read_publish(
            self._connection.v5, flags, body
        )
        self._received += 1
        if self._wanted(topic, properties, payload):
            retained, repeat = (
                bool(flags & packets.RETAIN_FLAG),
                bool(flags & packets.DUPLICATE_FLAG),
            )
            receipt = packet_id and receipt_for(packet_id, topic, payload)
            if receipt and not self._receipts.accept(receipt, repeat):
                self._counters.redeliveries += 1
            else:
                whole, payload = self._whole and receipt > 0, _TOO_LARGE if cut else payload
                now = time.time()
                self._queue(
                    Delivery(topic, payload, retained, now, self.behind, whole, receipt, repeat)
                )
        if not packet_id:
            return True
        self._owed.append((packet_id, self._receipts.accepted))
        if self._crowded():
            self.behind = True
            return False
        return True

    def _queue(self, delivery: Delivery) -> None:
        if not self.inbox.put(delivery):
            self._counters.drops["overload"] += 1
            if self._counters.drops["overload"] % 10_000 == 1:
                log.warning(
                    "overloaded: dropping QoS 0 messages, such as on %.200s", delivery.topic
                )

    def _crowded(self) -> bool:
        return len(self._owed) >= MAX_UNACKNOWLEDGED or self.inbox.full

    def mark(self) -> Mark:
        number = self.inbox.assured_taken
        return Mark(number, self._receipts.save(number))

    def acknowledge(self, mark: Mark) -> None:
        """Everything taken before `mark` was made is stored for good."""
        self._stored = max(self._stored, mark.number)
        self.settle()

    def settle(self) -> None:
        """Send the acknowledgements that are due, and read on if that makes room."""
        connection, owed = self._connection, self._owed
        if connection is None:
            return
        replies, number = [], 0
        while owed and owed[0][1] <= self._stored:
            packet_id, number = owed.popleft()
            replies.append(packets.acknowledgement(packets.ACKNOWLEDGEMENT_HEADER, packet_id))
        if replies:
            self._send(connection, replies, number)
        if connection.paused and not self._crowded():
            asyncio.get_running_loop().call_soon(connection.resume)

    def _send(self, connection: Connection, replies: list[bytes], number: int) -> None:
        """A ping behind them shows that they arrived, and whether the broker has a backlog."""
        received, released = self._received, len(replies)

        def confirmed() -> None:
            # Acknowledging a repeat says nothing of the repeats that are still to come.
            if number > self._receipts.accepted_at_connection:
                self._receipts.confirm(number)
            # A broker with a backlog refills at once the room that acknowledgements make.
            self.behind = self._received - received > released // 2

        connection.ping(confirmed, after=b"".join(replies))

    def patience(self, at_most: float) -> float:
        """How long storing may be put off, to store more at once, without holding the broker up."""
        unstored = self.unstored
        if unstored and (self.behind or unstored >= _LARGE_BATCH):
            return 0.0
        if unstored < _HALF_A_SMALL_WINDOW or self._connection is None:
            return at_most
        return min(at_most, _V5_PATIENCE if self._connection.v5 else _V3_PATIENCE)
