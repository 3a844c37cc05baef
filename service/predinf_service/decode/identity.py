"""Which device or quantity a record is about, where its topic or position does not say."""

import re
from functools import lru_cache
from typing import Any

from .keys import snake_case

_DEVICE_WORDS = ("device", "sensor", "entity", "station", "machine", "asset", "meter")
_DEVICE_KEYS = (
    *(f"{word}{end}" for word in _DEVICE_WORDS for end in ("_id", "Id", "ID", "id")),
    *("DeviceId", "DeviceID", "dev_id", "dev_eui", "devEUI", "devEui", "idx"),
    *("device_name", "deviceName", "thingName", "device"),
)
_QUANTITY_KEYS = ("name", "Name", "metric", "tag", "variable", "parameter", "key", "sensor")
# Between the items of one list, weaker hints are safe too.
_ITEM_KEYS = (*_DEVICE_KEYS, *_QUANTITY_KEYS, "mac", "serial", "value_type", "type", "label")
_ANY_KEY = frozenset({"model", *_DEVICE_KEYS, *_QUANTITY_KEYS})
_TIME_KEYS = frozenset({"time", "timestamp", "ts", "t", "datetime", "Time", "Timestamp"})
_LONGEST_LABEL = 128
_ADDRESS_TAIL = 6
"""Topics often hold only the last three bytes of a device's address."""


def message_identity(topic: str, message: dict[Any, Any]) -> str:
    """The levels to put between a topic and its fields: "/Nexus-TH/173", or nothing."""
    if _ANY_KEY.isdisjoint(message):
        return ""
    model, number = _label(message, ("model",)), _label(message, ("id", "channel"))
    if model and number:
        known = (number, _label(message, ("name",)))
        return "" if any(_names(topic, label, False) for label in known) else f"/{model}/{number}"
    labels = [_label(message, _DEVICE_KEYS)]
    if "value" in message:
        labels.append(_label(message, _QUANTITY_KEYS))
    return "".join(f"/{label}" for label in labels if label and not _names(topic, label, True))


def item_identity(item: dict[Any, Any]) -> str | None:
    """The levels that stand for an item of a list, or None if only its position can."""
    if identity := message_identity("", item):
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
