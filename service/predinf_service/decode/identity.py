"""Which device or quantity a record is about, where its topic or position does not say."""

import re
from functools import lru_cache
from typing import Any

from .keys import snake_case

_DEVICE_WORDS = ("device", "sensor", "entity", "station", "machine", "asset", "meter")
_DEVICE_KEYS = (
    *(f"{word}{end}" for word in _DEVICE_WORDS for end in ("_id", "Id", "ID", "id")),
    *("DeviceId", "DeviceID", "DataSetWriterId", "dev_id", "dev_eui", "devEUI", "devEui", "idx"),
    *("device_name", "deviceName", "thingName", "device", "mac", "serial"),
)
_QUANTITY_KEYS = (
    *("name", "Name", "metric", "tag", "variable", "parameter", "key", "sensor"),
    *("NodeId", "DisplayName"),  # OPC UA
)
_COUNTER_KEYS = ("idx", "serial", "key", "tag")
_VALUE_KEYS = frozenset({"value", "Value"})
# Between the items of one list, weaker hints are safe too.
_ITEM_KEYS = (*_DEVICE_KEYS, *_QUANTITY_KEYS, "component", "value_type", "type", "label")
_ANY_KEY = frozenset({"sender", *_DEVICE_KEYS, *_QUANTITY_KEYS})
_TIME_KEYS = frozenset({"time", "timestamp", "ts", "t", "datetime", "Time", "Timestamp"})
_LONGEST_LABEL = 128
_ADDRESS_TAIL = 6
"""Topics often hold only the last three bytes of a device's address."""


def model_identity(topic: str, message: dict[Any, Any]) -> str:
    """A radio gateway's "/Nexus-TH/173", unless the topic already names the device."""
    if "model" not in message:
        return ""
    model, number = _label(message, ("model",)), _label(message, ("id", "channel"))
    known = (number, _label(message, ("name",)))
    if not model or not number or any(_names(topic, label, False) for label in known):
        return ""
    return f"/{model}/{number}"


def radio_channel(message: dict[Any, Any]) -> str:
    """What tells apart two radios of one model that have drawn the same id."""
    channel = _label(message, ("channel",)) if "id" in message else ""
    return channel and f"/{channel}"


def sender_identity(topic: str, message: dict[Any, Any], ignored: str = "") -> str:
    """The device that a message names and what its `value` is of, unless the topic has them."""
    if _ANY_KEY.isdisjoint(message):
        return ""
    if ignored:
        message = {key: value for key, value in message.items() if key != ignored}
    device = _label(message, ("from",) if "sender" in message else _DEVICE_KEYS)
    labels = device, quantity_identity(message)[1:]
    return "".join(f"/{label}" for label in labels if label and not _names(topic, label, True))


def quantity_identity(record: dict[Any, Any]) -> str:
    """What a record says that its `value` is of."""
    label = "" if _VALUE_KEYS.isdisjoint(record) else _label(record, _QUANTITY_KEYS)
    return label and f"/{label}"


def counter_key(message: dict[Any, Any], last_sender: str) -> str:
    """A key that seemed to name the last sender, but has counted up by one since."""
    numbers = ((key, str(message.get(key))[:_LONGEST_LABEL]) for key in _COUNTER_KEYS)
    levels = last_sender.split("/")
    return next((key for key, n in numbers if n.isdecimal() and str(int(n) - 1) in levels), "")


def record_identity(record: dict[Any, Any]) -> str:
    """The levels that a record gives itself where there is no topic."""
    return model_identity("", record) or sender_identity("", record)


def item_identity(item: dict[Any, Any]) -> str | None:
    """The levels that stand for an item of a list, or None if only its position can."""
    if identity := record_identity(item):
        return identity
    if label := _label(item, _ITEM_KEYS):
        return f"/{label}"
    if is_timed(item) and not ("id" in item and ("v" in item or "value" in item)):
        return ""  # successive samples of the same streams
    label = _label(item, ("id",))
    return f"/{label}" if label else None


def is_timed(record: dict[Any, Any]) -> bool:
    """Whether a record says when it was taken."""
    return not _TIME_KEYS.isdisjoint(record)


def _label(record: dict[Any, Any], keys: tuple[str, ...]) -> str:
    for key in keys:
        if key in record and type(record[key]) in (str, int) and record[key] != "":
            return str(record[key])[:_LONGEST_LABEL]
    return ""


@lru_cache(maxsize=16384)
def _names(topic: str, label: str, as_suffix: bool) -> bool:
    """Whether the topic already holds this label, however it is punctuated."""
    words = snake_case(label)
    plain, levels = _plain(label), [_plain(level) for level in topic.split("/")]
    if not plain:
        return False
    if plain in levels or (len(plain) >= _ADDRESS_TAIL and plain in "".join(levels)):
        return True
    if re.fullmatch("[0-9a-f]{12,}", plain) and plain[-_ADDRESS_TAIL:] in "".join(levels):
        return True
    return as_suffix and any(snake_case(level).endswith(f"_{words}") for level in topic.split("/"))


def _plain(text: str) -> str:
    return "".join(filter(str.isalnum, text)).lower()
