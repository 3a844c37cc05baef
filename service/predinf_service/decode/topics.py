"""Topics that carry no readings, whatever their payload."""

import re

from .results import Reason

# Each pattern is searched for in "/<topic>/", so that slashes mark off whole levels.
_PATTERNS = {
    Reason.BROKER: r"^/\$SYS/",
    Reason.HOMIE: r"./\$",
    Reason.BRIDGE: r"/bridge/(info|state|devices|groups|log(ging)?|config|event|extensions|health"
    r"|definitions|converters|request|response|networkmap)/|/_(CLIENTS|EVENTS)_?/",
    Reason.COMMAND: r"/(set|get|cmnd|cmd|commands?|devicebound)/|(?<!/events)/rpc/$"
    r"|/down/(push|replace|queued|sent|n?ack|failed)/$|^/[RW]/[0-9a-f]{12}/"
    r"|/controls/[^/]+/on/$|^/spBv1.0/[^/]+/[ND]CMD/|^/domoticz/in/",
    Reason.AVAILABILITY: r"/(availability|lwt|will)/$|^/spBv1.0/(STATE|[^/]+/[ND]DEATH)/",
    Reason.DISCOVERY: r"/(config|announce)/$|^/[^/]+/discovery?/|^/spBv1.0/[^/]+/[ND]BIRTH/",
    Reason.METADATA: r"/meta/|/settings/$|/(?-i:INFO[123])/$",
}
_SKIPPED = [(reason, re.compile(pattern, re.IGNORECASE)) for reason, pattern in _PATTERNS.items()]

_BIRTH = re.compile(r"^(spBv1\.0/[^/]+/[ND])BIRTH/")

_PRESENCE = frozenset({"online", "offline"})
_PRESENCE_LEVELS = frozenset({"status", "available", "connection", "connected"})


def topic_fault(topic: str) -> Reason | None:
    """Why nothing on this topic is a reading, if that is so."""
    levels = f"/{topic}/"
    return next((reason for reason, pattern in _SKIPPED if pattern.search(levels)), None)


def data_topic(topic: str) -> str:
    """The topic whose messages a Sparkplug birth describes. Any other topic is its own."""
    return _BIRTH.sub(r"\1DATA/", topic)


def presence_words(name: str) -> frozenset[str]:
    """The lower-case states that, in this stream, only say whether a device is connected."""
    last = name.rpartition("/")[2].lower()
    if last == "online":
        return _PRESENCE | {"true", "false"}
    return _PRESENCE if last in _PRESENCE_LEVELS else frozenset()
