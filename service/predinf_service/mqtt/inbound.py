"""Messages from the broker: queued once each, and acknowledged in order once they are stored."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable
from itertools import takewhile
from typing import NamedTuple

from paho.mqtt.client import MQTTMessage

from predinf_service.common.health import Health
from predinf_service.decode import MAX_PAYLOAD_BYTES

from .backlog import Backlog
from .connection import Connection
from .inbox import Delivery, Inbox
from .packet_ids import PacketIds
from .receipts import MAX_UNACKNOWLEDGED, Receipts, receipt_for

log = logging.getLogger("predinf")

_LARGE_BATCH = 1_000
_HALF_A_SMALL_WINDOW = 10  # mosquitto's default window is 20.
_V5_COMMIT_DELAY, _V3_COMMIT_DELAY = 0.1, 0.005
# Stands in for a payload that was not kept, and is refused for its size in the same way.
_TOO_LARGE = bytes(MAX_PAYLOAD_BYTES + 1)


class Mark(NamedTuple):
    """A place in the run of QoS 1 messages. Store `receipts` with the messages before it."""

    number: int
    receipts: bytes


class Inbound:
    """`wanted(topic, message)` says False for what is only to be acknowledged."""

    def __init__(
        self, wanted: Callable[[str, MQTTMessage], bool], health: Health, receipts: bytes
    ) -> None:
        self.inbox = Inbox()
        self.backlog = Backlog(self.inbox, resumed=False)
        self._wanted, self._health, self._counters = wanted, health, health.counters
        self._receipts, self._ids = Receipts(receipts), PacketIds()
        self._connection: Connection | None = None
        # Each packet id to acknowledge, the message to be stored first, and if it has a receipt.
        self._owed: deque[tuple[int, int, bool]] = deque()
        self._stored = self._acknowledged = 0
        self._pinging = self._ping_due = self._stored_receipts_are_stale = False

    @property
    def unstored(self) -> int:
        """QoS 1 messages taken and not yet reported as stored."""
        return self.inbox.qos1_taken - self._stored

    @property
    def needs_commit(self) -> bool:
        return self.unstored > 0 or self._stored_receipts_are_stale

    def attach(self, connection: Connection, filters: int) -> None:
        self._connection = connection
        self._receipts.connected(connection.session_present, may_resend_late=not connection.v5)
        self._ids = PacketIds(slack=0 if connection.v5 else filters)
        self.backlog = Backlog(self.inbox, connection.session_present, self.backlog.gap)
        self._acknowledged, self._pinging = 0, False
        self._ping(connection)

    def detach(self) -> None:
        self._connection = None
        self._owed.clear()
        self.backlog.cut_short()

    def receive(self, message: MQTTMessage) -> bool:
        """Take in one PUBLISH. False if no more should be read for now."""
        packet_id, backlog, receipt = message.mid, self.backlog, 0
        if packet_id:
            backlog.note_received()
            if dropped := self._ids.skipped_before(packet_id, message.dup):
                self._note_overflow(dropped)
        try:
            topic = message.topic
        except UnicodeError:
            topic = ""
        if topic and self._wanted(topic, message):
            payload = bytes(message.payload)
            receipt = packet_id and receipt_for(packet_id, topic, payload)
            if len(payload) > MAX_PAYLOAD_BYTES:
                payload = _TOO_LARGE
            now = time.time()
            delivery = Delivery(topic, payload, message.retain, now, backlog.is_late(now))
            if not receipt:
                self._queue_qos0(delivery)
            elif self._receipts.accept(receipt, message.dup):
                delivery.receipt, delivery.redelivered = receipt, message.dup
                if message.dup and not self._receipts.resending:  # Newer ones have overtaken it.
                    delivery.late = backlog.gap = True
                backlog.queue(delivery)
            else:
                self._counters.redeliveries += 1
        if not packet_id:
            return True
        self._owed.append((packet_id, self._receipts.accepted, receipt > 0))
        if self._full():
            backlog.fall_behind()
            return False
        return True

    def _note_overflow(self, dropped: int) -> None:
        self.backlog.gap = True
        self._counters.drops["broker"] += dropped
        self._health.warn(
            "overflow",
            f"the broker dropped {dropped:,} messages for us, most likely from a full queue; "
            "raise its limit (max_queued_messages in mosquitto)",
        )

    def _queue_qos0(self, delivery: Delivery) -> None:
        if not self.inbox.put(delivery):
            self._counters.drops["overload"] += 1
            if self._counters.drops["overload"] % 10_000 == 1:
                log.warning(
                    "overloaded: dropping QoS 0 messages, such as on %.200s", delivery.topic
                )

    def _full(self) -> bool:
        return len(self._owed) >= MAX_UNACKNOWLEDGED or self.inbox.full

    def mark(self) -> Mark:
        self._stored_receipts_are_stale = False
        number = self.inbox.qos1_taken
        return Mark(number, self._receipts.save(number))

    def acknowledge(self, mark: Mark) -> None:
        """Everything taken before `mark` was made is stored for good."""
        self._stored = max(self._stored, mark.number)
        self.settle()

    def settle(self) -> None:
        """Send the acknowledgements that are due, and read on if that makes room."""
        connection = self._connection
        if connection is None:
            return
        if due := self._count_due():
            for _ in range(due):
                packet_id, self._acknowledged, _ = self._owed.popleft()
                connection.acknowledge(packet_id)
            self.backlog.note_acknowledged(due)
            self._ping_due = True
        if self._ping_due and not self._pinging:
            self._ping(connection)
        if connection.paused and not self._full():
            asyncio.get_running_loop().call_soon(connection.resume)

    def _count_due(self) -> int:
        due = list(takewhile(lambda owed: owed[1] <= self._stored, self._owed))
        if self._ids.may_be_reused:
            # The newest stored message waits while others are under way. Its id cannot be reused
            # meanwhile, so after a crash it parts the redeliveries that we have from the rest.
            newest = max((i for i, owed in enumerate(due) if owed[2]), default=None)
            if newest is not None and (newest or self._pinging or len(self._owed) > len(due)):
                return newest
        return len(due)

    def _ping(self, connection: Connection) -> None:
        """The reply shows that our acknowledgements arrived, and whether the broker has more."""
        number, acknowledged = self._acknowledged, self.backlog.acknowledged

        def answered() -> None:
            self._pinging = False
            if acknowledged:
                self._ids.note_freed()
            # Acknowledging a repeat says nothing of the repeats that are still to come.
            if number > self._receipts.accepted_at_connection and self._receipts.confirm(number):
                self._stored_receipts_are_stale |= self._ids.may_be_reused
            self.backlog.note_ping_reply(acknowledged)

        self._pinging, self._ping_due = True, False
        connection.ping(answered)

    def commit_delay(self, at_most: float) -> float:
        """How long storing may be put off, to store more at once, without holding the broker up."""
        unstored = self.unstored
        if self._stored_receipts_are_stale and not unstored:
            return 0.0
        if unstored and (self.backlog.behind or unstored >= _LARGE_BATCH):
            return 0.0
        if unstored < _HALF_A_SMALL_WINDOW or self._connection is None:
            return at_most
        return min(at_most, _V5_COMMIT_DELAY if self._connection.v5 else _V3_COMMIT_DELAY)
