"""What a worker knows of the bridges, from their heartbeats."""

import time
from typing import NamedTuple

from .records import Heartbeat

MISSING_SECONDS = 5.0
# Until then a missing bridge is a fault, and no sensor is called silent. After it, it is retired.
RETIRED_SECONDS = 3_600.0


class BridgeStatus(NamedTuple):
    heartbeat: Heartbeat
    at: float

    @property
    def missing(self) -> bool:
        return time.monotonic() - self.at > MISSING_SECONDS

    @property
    def problem(self) -> str | None:
        return "it is not running, or cannot reach NATS" if self.missing else self.heartbeat.problem


class Bridges:
    def __init__(self) -> None:
        self.heard: dict[str, BridgeStatus] = {}
        self._relay = ""

    def note(self, heartbeat: Heartbeat) -> bool:
        """True if the bridge has had to begin a new session at the broker since we last heard."""
        before, now = self.heard.get(heartbeat.bridge), time.monotonic()
        self.heard[heartbeat.bridge] = BridgeStatus(heartbeat, now)
        self.heard = {name: h for name, h in self.heard.items() if now - h.at < RETIRED_SECONDS}
        return before is not None and heartbeat.session_began > before.heartbeat.session_began

    def complete_until(self) -> float | None:
        """The time up to which every message is in the log. None while any bridge is in trouble."""
        if any(heard.problem for heard in self.heard.values()):
            return None
        return min((heard.heartbeat.time for heard in self.heard.values()), default=None)

    def relay(self, latest_sender: str) -> str:
        """The bridge for predictions. Keeping to one keeps them in order."""
        heard = self.heard.get(self._relay)
        if heard is None or heard.problem:
            self._relay = latest_sender
        return self._relay
