"""Turns one MQTT message into readings."""

import msgspec

from .results import Decoded, Reading, Reason, Skip
from .rules import Rules


class Decoder:
    """Decodes messages under one set of rules."""

    def __init__(self, rules: Rules, prefix: str = "predinf") -> None:
        self.rules = rules
        self._own = f"{prefix}/"
        self._inbox = f"{prefix}/in/"

    def decode(self, topic: str, payload: bytes, retained: bool = False) -> Decoded:
        """The readings in a message. Never raises, whatever the payload."""
        direct = topic.startswith(self._inbox)
        if topic.startswith(self._own) and not direct:
            return Decoded([], [Skip(topic, Reason.OWN_OUTPUT)])
        if retained:
            return Decoded([], [Skip(topic, Reason.RETAINED)])
        try:
            value = msgspec.json.decode(payload)
        except ValueError:
            value = payload.decode(errors="replace")
        if isinstance(value, dict):
            return Decoded([Reading(f"{topic}/{k}", v) for k, v in value.items()], [])
        return Decoded([Reading(topic.removeprefix(self._inbox), value, None, not direct)], [])
