"""Messages in which a device, or its broker on its behalf, says whether it is connected."""

import re

import msgspec

from .limits import name_fault
from .rules import Rules

_TOPIC = re.compile(
    r"(?P<device>.+?)/(bridge/state|availability|available|lwt|will|status|\$state|connection"
    r"|connected|online)",
    re.IGNORECASE,
)
_SPARKPLUG = re.compile(r"(spBv1\.0/[^/]+/[ND])(BIRTH|DEATH)(/.+)")
_WORDS = {"online": True, "connected": True, "ready": True}
_WORDS |= {"offline": False, "disconnected": False, "lost": False}
_FLAGS = {"true": True, "1": True, "false": False, "0": False}
_FLAG_LEVELS = ("/online", "/connected", "/available")
_LONGEST_PAYLOAD = 256


class _Document(msgspec.Struct):
    state: str = ""
    status: str = ""


def read_availability(
    topic: str, payload: bytes, retained: bool, rules: Rules
) -> tuple[str, bool] | None:
    """The device's name and whether it is online, if that is what the message says.

    >>> read_availability("zigbee2mqtt/bridge/state", b'{"state": "offline"}', False, Rules())
    ('zigbee2mqtt', False)
    """
    said = _said(topic, payload)
    if said is None or name_fault(topic) or (retained and not said[1]):  # Retained: old news.
        return None
    return rules.renamed(said[0]), said[1]


def _said(topic: str, payload: bytes) -> tuple[str, bool] | None:
    if found := _SPARKPLUG.fullmatch(topic):
        return f"{found[1]}DATA{found[3]}", found[2] == "BIRTH"
    if len(payload) > _LONGEST_PAYLOAD or not (found := _TOPIC.fullmatch(topic)):
        return None
    word = payload.decode(errors="replace").strip(' \t\r\n"').lower()
    if word.startswith("{"):
        try:
            document = msgspec.json.decode(word, type=_Document)
        except ValueError:
            return None
        word = document.state or document.status
    online = _WORDS.get(word, _FLAGS.get(word) if topic.lower().endswith(_FLAG_LEVELS) else None)
    return None if online is None else (found["device"], online)
