"""Messages to the broker. Plain QoS 0 is sent or dropped; the rest is kept until it is accepted."""

import itertools
from collections import OrderedDict
from collections.abc import Callable, Iterable
from functools import partial

from paho.mqtt.reasoncodes import ReasonCode

from predinf_service.common.health import Health
from predinf_service.common.publication import Publication

from .connection import Connection
from .escaping import TopicEscaper

MAX_IN_FLIGHT = 100
MAX_HELD_TOPICS = 50_000
MAX_KEPT = 100_000
RETRIES_SKIPPED_AFTER_HANG_UP = 10  # Each such try costs a reconnection.
_HEADER_BYTES = 10

OnDelivered = Callable[[], None] | None
# A retained message is keyed by its topic, so that a newer one replaces it.
_Key = str | int
_Queue = OrderedDict[_Key, tuple[Publication, OnDelivered]]


def explain_refusal(topic: str, how: str) -> str:
    return (
        f"the broker refuses what we publish under {topic.partition('/')[0]}/ ({how}); "
        "give this user write access there"
    )


def _fits(connection: Connection, publication: Publication) -> bool:
    """A broker drops the connection over a packet that is above its limit."""
    size = _HEADER_BYTES + len(publication.topic.encode()) + len(publication.payload)
    return size <= connection.limits.maximum_packet_size


class Outbound:
    def __init__(self, health: Health) -> None:
        self._health = health
        self._connection: Connection | None = None
        self._escaper = TopicEscaper(health)
        self._numbers = itertools.count()
        self._held: dict[str, Publication] = {}
        self._urgent: _Queue = OrderedDict()
        self._retained: _Queue = OrderedDict()
        self._refused: _Queue = OrderedDict()
        self._still_refused: set[_Key] = set()  # Refused, and not accepted since.
        self._in_flight: dict[int, tuple[_Key, tuple[Publication, OnDelivered]]] = {}
        self._hung_up_on: _Key | None = None
        self._retries_to_skip = 0
        self._just_refused = False

    @property
    def waiting(self) -> int:
        """Messages that the broker has yet to accept or refuse."""
        return len(self._urgent) + len(self._retained) + len(self._in_flight)

    def attach(self, connection: Connection) -> None:
        self._connection = connection
        self.send()

    def detach(self) -> None:
        """A hang-up counts as a refusal if it follows one, or comes twice on the same message."""
        self._connection = None
        self._escaper.note_hang_up()
        unanswered = OrderedDict(self._in_flight.values())
        self._in_flight.clear()
        first = next(iter(unanswered), None)
        refused = self._just_refused or (first is not None and first == self._hung_up_on)
        self._hung_up_on, self._just_refused = first, False
        if refused:
            self._retries_to_skip = RETRIES_SKIPPED_AFTER_HANG_UP
            for key, entry in unanswered.items():
                self._refuse(key, *entry, "it hangs up")
        else:
            self._requeue(unanswered)

    def _queue_for(self, key: _Key) -> _Queue:
        return self._retained if isinstance(key, str) else self._urgent

    def _requeue(self, earlier: _Queue) -> None:
        while earlier:
            key, (publication, on_delivered) = earlier.popitem()
            queue = self._queue_for(key)
            if key not in queue:
                queue[key] = (publication, on_delivered)
                queue.move_to_end(key, last=False)
            elif on_delivered:
                on_delivered()

    def publish(
        self, publications: Iterable[Publication], on_delivered: OnDelivered = None
    ) -> None:
        connection = self._connection
        for publication in publications:
            if publication.qos or publication.retain:
                self._keep(publication, on_delivered)
            elif connection and not (self._held or connection.congested):
                self._send_qos0(connection, publication)
            elif len(self._held) < MAX_HELD_TOPICS:
                self._held[publication.topic] = publication
        self.send()

    def _keep(self, publication: Publication, on_delivered: OnDelivered) -> None:
        key = publication.topic if publication.retain else next(self._numbers)
        queue = self._queue_for(key)
        for place in (queue, self._refused):
            if key in place and (on_superseded := place.pop(key)[1]):
                on_superseded()
        queue[key] = (publication, on_delivered)
        self._bound(queue)

    def retry(self) -> None:
        """Call now and then: it tries the refused again, less often if there are many."""
        if self._retries_to_skip:
            self._retries_to_skip -= 1
        elif self._refused:
            self._retries_to_skip = len(self._refused) // 1_000
            self._requeue(self._refused)
        self.send()

    def send(self) -> None:
        connection = self._connection
        if connection is None or connection.congested:
            return
        for publication in self._held.values():
            self._send_qos0(connection, publication)
        self._held.clear()
        window = min(MAX_IN_FLIGHT, connection.limits.receive_maximum)
        while (queue := self._urgent or self._retained) and len(self._in_flight) < window:
            key, (publication, on_delivered) = queue.popitem(last=False)
            self._send_kept(connection, key, publication, on_delivered)

    def _send_qos0(self, connection: Connection, publication: Publication) -> None:
        if _fits(connection, publication):
            self._escaper.publish(connection, publication)
        else:
            self._health.warn("packet size", "a message above the broker's limit was not sent")

    def _send_kept(
        self, connection: Connection, key: _Key, publication: Publication, on_delivered: OnDelivered
    ) -> None:
        # MQTT 5 answers a refused QoS 1 message with the reason, so there it is always worth it.
        qos1 = (publication.qos or connection.v5) and connection.limits.maximum_qos
        if qos1 and _fits(connection, publication):
            ticket = next(self._numbers)
            self._in_flight[ticket] = (key, (publication, on_delivered))
            self._escaper.publish(connection, publication, partial(self._answered, ticket))
        else:
            self._send_qos0(connection, publication)
            self._finish(key, on_delivered)

    def _answered(self, ticket: int, reason: ReasonCode) -> None:
        key, (publication, on_delivered) = self._in_flight.pop(ticket)
        self._hung_up_on, self._just_refused = None, reason.is_failure
        if self._just_refused:
            self._refuse(key, publication, on_delivered, str(reason).lower())
            return
        self._finish(key, on_delivered)

    def _refuse(
        self, key: _Key, publication: Publication, on_delivered: OnDelivered, how: str
    ) -> None:
        self._health.report("publish", explain_refusal(publication.topic, how))
        self._still_refused.add(key)
        if key not in self._retained:
            self._refused[key] = (publication, on_delivered)
        elif on_delivered:
            on_delivered()
        self._bound(self._refused)

    def _bound(self, queue: _Queue) -> None:
        if len(queue) > MAX_KEPT:
            self._health.counters.drops["refused"] += 1
            key, (_, on_delivered) = queue.popitem(last=False)
            self._finish(key, on_delivered)

    def _finish(self, key: _Key, on_delivered: OnDelivered) -> None:
        if on_delivered:
            on_delivered()
        self._still_refused.discard(key)
        if not self._still_refused:
            self._health.clear("publish")
