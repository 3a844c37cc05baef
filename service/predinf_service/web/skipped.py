"""What was skipped, with a sample of it and what the user can do."""

import json
import re

import msgspec

from predinf_service.decode import Reason, Rules
from predinf_service.engine import Engine
from predinf_service.engine.skipped import TOO_MANY_STREAMS, UNUSABLE_VALUE, LastSkip
from predinf_service.web.views import Json

_SAMPLE_CHARACTERS = 120
# The user has kept these out, or they are known to carry passwords and keys.
_PRIVATE = {Reason.EXCLUDED, Reason.COMMAND, Reason.BRIDGE, Reason.DISCOVERY}
_SECRET = re.compile(r"pass|pwd|secret|token|key|auth|psk|pin(?![a-z])", re.IGNORECASE)

# What these reasons leave out is learned once the configuration includes it.
_INCLUDABLE = {
    Reason.COMMAND: "It tells a device what to do, and measures nothing.",
    Reason.AVAILABILITY: "It says whether a device is online, which incidents already use.",
    Reason.BRIDGE: "It describes a gateway, and no sensor.",
    Reason.DISCOVERY: "It describes a device, and measures nothing.",
    Reason.BROKER: "It is the broker's own figure.",
    Reason.HOMIE: "It describes a device, and measures nothing.",
    Reason.TIMESTAMP: "It looks like a time.",
    Reason.IDENTIFIER: "It looks like a name, an address or a serial number.",
    Reason.METADATA: "It looks like a setting or a description.",
    Reason.TEXT: "It is too long to be a state.",
    Reason.EXCLUDED: "An exclude rule matches it.",
}
_ADVICE: dict[str, str] = _INCLUDABLE | {
    Reason.OWN_OUTPUT: "It is predinf's own output. There is nothing to do.",
    Reason.RESERVED: "Publish it under the prefix's in/, or outside the prefix.",
    Reason.RETAINED: "It is the broker's copy of an old value. Wait for the device's next message.",
    Reason.STALE: "The device sent an old reading again. There is nothing to do.",
    Reason.MERGED: "It repeated a report that was learned once. There is nothing to do.",
    Reason.EMPTY: "The message holds nothing. Have the device send a value.",
    Reason.MISSING: "The device sent no value, which counts as a gap. Check it if this goes on.",
    Reason.BINARY: "Decode it first, and publish it as JSON, msgpack or text.",
    Reason.MALFORMED: "Fix the sender: its message starts as JSON but is cut short or invalid.",
    Reason.NOT_A_READING: "Send a number, a quoted symbol, or an array of them.",
    Reason.LIST: "Publish the items that matter as named fields.",
    Reason.AMBIGUOUS: 'The comma could mark decimals or thousands. Use "." below for thousands.',
    Reason.BAD_TIME: "The rule's timestamp field is absent or unreadable. Correct or remove it.",
    Reason.BAD_NAME: "Publish it under a name with no control characters and fewer levels.",
    Reason.TOO_LARGE: "Send it in smaller messages.",
    Reason.TOO_DEEP: "Send it with less nesting.",
    Reason.TOO_MANY_FIELDS: "Spread its fields over several topics.",
    Reason.NAME_TOO_LONG: "Publish it under a shorter name.",
    TOO_MANY_STREAMS: "Raise --max-streams, or exclude streams that do not matter.",
    UNUSABLE_VALUE: "The value does not fit the stream's kind. Check the device, or the rule.",
}


def describe_skipped(engine: Engine) -> Json:
    """What /api/skipped gives. `learned` marks a name whose other readings get through."""
    streams = engine.streams
    topics = {tracked.topic for tracked in streams.values()}
    rows = [
        {
            "name": name,
            "reason": reason,
            "count": last.times,
            "time": last.time,
            "sample": _sample(name, reason, last),
            "learned": name in streams or name in topics,
            "rule": _rule(name, reason, last, engine.settings.rules),
        }
        for name, reason, last in engine.skipped.rows()
    ]
    totals = dict(engine.skipped.totals)
    return {"skipped": rows, "totals": totals, "advice": {each: _ADVICE[each] for each in totals}}


def _is_whole_message(name: str, last: LastSkip) -> bool:
    return last.topic == name or last.topic.endswith(f"/in/{name}")


def _sample(name: str, reason: str, last: LastSkip) -> str | None:
    """A field's sample is its own value alone, since the fields beside it may be private."""
    if reason in _PRIVATE or not last.payload or _SECRET.search(name):
        return None
    if not _is_whole_message(name, last):
        text = _field(name, last.payload)
    elif reason == Reason.BINARY:
        text = last.payload[:16].hex(" ") + " …" * (len(last.payload) > 16)
    else:
        text = last.payload[: _SAMPLE_CHARACTERS + 1].decode(errors="replace")
    if text is None or _SECRET.search(text):
        return None
    return text if len(text) <= _SAMPLE_CHARACTERS else f"{text[:_SAMPLE_CHARACTERS]}…"


def _field(name: str, payload: bytes) -> str | None:
    """The value at the longest ending of the name that is a path in the message."""
    try:
        document = msgspec.json.decode(payload)
    except (ValueError, RecursionError):
        return None
    levels = name.split("/")
    for first in range(len(levels)):
        found = document
        for level in levels[first:]:
            found = found.get(level, ...) if isinstance(found, dict) else ...
        if found is not ...:
            return json.dumps(found, ensure_ascii=False)
    return None


def _rule(name: str, reason: str, last: LastSkip, rules: Rules) -> str | None:
    """The lines of the configuration file that would have it learned."""
    if reason == Reason.AMBIGUOUS:
        return f'[[streams]]\nmatch = {_as_filter(name)}\ndecimal = ","'
    if reason not in _INCLUDABLE:
        return None
    for old, new in rules.rename.items():  # `include` sees names before they are renamed.
        if f"{name}/".startswith(f"{new}/") and not name.startswith(last.topic):
            name = old + name.removeprefix(new)
            break
    return f"include = [{_as_filter(name, '/#' * (name == last.topic))}]"


def _as_filter(name: str, ending: str = "") -> str:
    levels = ("+" if {"+", "#"} & set(level) else level for level in name.split("/"))
    return json.dumps("/".join(levels) + ending, ensure_ascii=False)
