"""Messages that have arrived and wait their turn. It is bounded, and fair between topics."""

from collections import OrderedDict, deque

import msgspec

MAX_MESSAGES = 100_000
MAX_BYTES = 32 << 20
# What a queued message costs beside its payload, so that one limit can stand for both.
_OVERHEAD = MAX_BYTES // MAX_MESSAGES


class Delivery(msgspec.Struct, gc=False):
    topic: str
    payload: bytes
    retained: bool
    time: float
    late: bool = False  # It waited in a backlog, so `time` is not when it was sent.
    complete: bool = False  # The broker kept this topic's messages for us while we were away.
    receipt: int = 0  # The same for a QoS 1 message and its redelivery; 0 at QoS 0.
    redelivered: bool = False
    after_gap: bool = False  # QoS 1 messages on any topic may be missing before this one.


def _cost(delivery: Delivery) -> int:
    return _OVERHEAD + len(delivery.topic) + len(delivery.payload)


class Inbox:
    """QoS 1 messages keep the broker's order and are never dropped. QoS 0 topics take turns."""

    def __init__(self, limit: int = MAX_BYTES) -> None:
        self._limit = limit
        self._qos1: deque[Delivery] = deque()
        self._qos1_cost = 0
        self._lanes: OrderedDict[str, deque[Delivery]] = OrderedDict()
        self._lanes_cost = 0
        self._lanes_length = 0
        self.qos1_taken = 0

    def __len__(self) -> int:
        return len(self._qos1) + self._lanes_length

    @property
    def full(self) -> bool:
        """Whether further QoS 1 messages should wait at the broker."""
        return self._qos1_cost >= self._limit

    def oldest(self) -> float | None:
        """When the message that has waited longest arrived."""
        lanes = (self._qos1, *self._lanes.values())
        return min((lane[0].time for lane in lanes if lane), default=None)

    def put(self, delivery: Delivery) -> bool:
        """False if it was dropped: QoS 0, from a topic with more than its share of a full queue."""
        if delivery.receipt:
            self._qos1.append(delivery)
            self._qos1_cost += _cost(delivery)
            return True
        lane = self._lanes.get(delivery.topic)
        if self._lanes_cost >= self._limit:
            greedy = lane is not None and len(lane) * len(self._lanes) >= self._lanes_length
            if greedy or self._lanes_cost >= 2 * self._limit:
                return False
        if lane is None:
            lane = self._lanes[delivery.topic] = deque()
        lane.append(delivery)
        self._lanes_cost += _cost(delivery)
        self._lanes_length += 1
        return True

    def take(self, count: int, size: int = 1 << 16) -> list[Delivery]:
        """About `count` messages, or fewer if they are large: half of each kind if both wait."""
        taken: list[Delivery] = []
        while len(taken) < count and size > 0 and (self._qos1 or self._lanes):
            if self._qos1:
                taken.append(delivery := self._qos1.popleft())
                self._qos1_cost -= _cost(delivery)
                self.qos1_taken += 1
                size -= len(delivery.payload)
            if self._lanes:
                topic, lane = self._lanes.popitem(last=False)
                taken.append(delivery := lane.popleft())
                if lane:
                    self._lanes[topic] = lane
                self._lanes_cost -= _cost(delivery)
                self._lanes_length -= 1
                size -= len(delivery.payload)
        return taken
