"""Recognises what any predinf daemon published, so that no daemon learns its own forecasts."""

import re
from typing import Any

_OWN_LEVELS = frozenset(
    {"prediction", "information", "machine", "alarm", "incident", "entities"}
    | {"transducer", "suggestion", "status", "announce", "ping"}
)
# A message with all the keys of one of these is ours, under whatever topic it was passed on.
_SIGNATURES = (
    {"stream", "n", "surprise_bits"},
    {"stream", "n", "predictive_information"},
    {"stream", "n", "edges"},
    {"stream", "n", "input"},
    {"stream", "event", "kind", "reason"},
    {"streams", "event", "reason"},
    {"problem", "expected", "predictability"},
)
_SIGNATURE_KEYS = frozenset({"stream", "streams", "predictability"})
_ENTITY = re.compile(
    r"/(?:binary_)?sensor/(\w+?)_(predictability|expected|problem|mode|time_left)(?:_\d+)?/[^/]+$"
)
_NOT_IN_AN_ID = re.compile("[^a-z0-9]")


def is_own_topic(prefix: str, topic: str) -> bool:
    """Whether the daemon with this prefix publishes on this topic."""
    level = topic[len(prefix) + 1 :].partition("/")[0]
    return level in _OWN_LEVELS and topic.startswith(f"{prefix}/")


def is_own_message(message: dict[Any, Any]) -> bool:
    return not _SIGNATURE_KEYS.isdisjoint(message) and any(
        keys <= message.keys() for keys in _SIGNATURES
    )


def echoed_entity(topic: str) -> tuple[str, str] | None:
    """The device and entity, if Home Assistant's `mqtt_statestream` may be echoing one of ours."""
    found = _ENTITY.search(topic)
    return (device_key(found[1]), found[2]) if found else None


def device_key(name: str) -> str:
    """What a stream's name has in common with the entity ids that Home Assistant makes of it."""
    return _NOT_IN_AN_ID.sub("", name.lower())
