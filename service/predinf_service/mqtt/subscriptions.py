"""Keeps the session subscribed, with each message counted once however the filters overlap."""

import zlib
from collections.abc import Sequence

from paho.mqtt.client import MQTTMessage
from paho.mqtt.reasoncodes import ReasonCode

from predinf_service.common.filters import covers, overlap, widest
from predinf_service.common.health import Health

from .connection import Connection


def _identifier(topics: str) -> int:
    """Made from the filter, so that it means the same on messages queued before a restart."""
    return zlib.crc32(topics.encode()) >> 4 or 1


class Subscriptions:
    """`former` are filters that the session may still hold from earlier runs."""

    def __init__(self, wanted: Sequence[str], former: Sequence[str], health: Health) -> None:
        self._wanted, self._health = list(wanted), health
        self._maybe_held = {*wanted, *former}
        self._granted: set[str] = set()
        self._overlapping: dict[int, str] = {}
        self._choose(widest(wanted))
        self.refused: dict[str, ReasonCode] = {}

    def _choose(self, active: list[str]) -> None:
        self._overlapping = {
            _identifier(topics): topics
            for topics in active
            if any(overlap(topics, other) for other in active if other != topics)
        }

    def is_extra_copy(self, topic: str, message: MQTTMessage) -> bool:
        """MQTT 5 may send a copy for each filter that matches. Keep the first filter's."""
        if not self._overlapping:
            return False
        named = self._overlapping.keys() & getattr(message.properties, "SubscriptionIdentifier", ())
        first = next((i for i, topics in self._overlapping.items() if covers(topics, topic)), None)
        return bool(named) and first not in named

    def is_unasked(self, topic: str) -> bool:
        """nats-server lets a wildcard match its own topics, which start with $."""
        return topic.startswith("$") and not any(covers(each, topic) for each in self._wanted)

    def connected(self) -> None:
        self._granted.clear()

    async def ensure(self, connection: Connection) -> None:
        """Ask for what is not granted yet. Narrower filters stand in for a refused one."""
        refused: dict[str, ReasonCode] = {}
        while True:
            active = widest(topics for topics in self._wanted if topics not in refused)
            missing = next((topics for topics in active if topics not in self._granted), None)
            if missing is None:
                break
            self._choose(active)
            if (code := await self._ask(connection, missing)).is_failure:
                refused[missing] = code
        self._choose(active)
        for topics in sorted(self._maybe_held - {*active}):
            connection.unsubscribe(topics)
        self._maybe_held, self._granted, self.refused = {*active}, {*active}, refused
        if refused:
            self._health.report("subscription", self._explain())
        else:
            self._health.clear("subscription")

    async def _ask(self, connection: Connection, topics: str) -> ReasonCode:
        identifier = _identifier(topics)
        if identifier not in self._overlapping or not connection.limits.identifiers_available:
            identifier = 0
        self._maybe_held.add(topics)
        code = await connection.subscribe(topics, echo=False, identifier=identifier)
        if code.value == 0:
            self._health.warn(
                "qos", f"the broker grants only QoS 0 on {topics}: a crash loses readings"
            )
        if not code.is_failure:
            self._granted.add(topics)
        return code

    def _explain(self) -> str:
        listed = ", ".join(f"{t} ({str(code).lower()})" for t, code in self.refused.items())
        advice = (
            "pass the topics that this user may read instead, as in --subscribe 'sensors/#'"
            if "#" in self.refused
            else "give this user read access there"
        )
        return f"the broker refused the subscription to {listed}; {advice}"
