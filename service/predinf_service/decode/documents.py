"""Flattens a JSON or msgpack document into named fields."""

from typing import Any, NamedTuple, TypeAlias

from .identity import is_timed, item_identity
from .limits import MAX_DEPTH, MAX_FIELDS, MAX_MAGNITUDE, MAX_NAME_BYTES
from .results import Reason, Refusal

Record: TypeAlias = dict[Any, Any]
Field: TypeAlias = tuple[str, object, Record]
"""A stream's name, its raw value, and the record in which to look for its time."""

MAX_POSITIONS = 16
"""A longer list without names is a spectrum or a schedule, not a row of phases or channels."""


class Descriptor(NamedTuple):
    """A value that only describes its neighbour, such as the `max` beside a `value`."""

    raw: object


_DESCRIBED_BY = {
    "value": frozenset(
        {"min", "max", "default", "step", "precision", "label", "readable", "writeable", "writable"}
        | {"commandClass", "endpoint", "property", "propertyKey", "stateless", "genre", "list"}
        | {"states", "ccSpecific", "isCurrentValue", "nodeLocation", "alias", "quality"}
        | {"name", "metric", "tag", "variable", "parameter", "key", "sensor"}
    ),
    "sender": frozenset({"from", "to"}),
    # A LoRaWAN frame, whose `data` is the undecoded bytes.
    "fPort": frozenset({"data", "adr", "dr", "confirmed"}),
    "fCnt": frozenset({"data", "adr", "dr", "confirmed"}),
}
_SENML_VALUES = ("v", "vb", "vs", "s")


def flatten(topic: str, document: Record | list[Any]) -> list[Field]:
    """Every scalar in the document, named by the topic and the way down to it."""
    walk = _Walk()
    if isinstance(document, dict):
        walk.record(topic, document, document, 1)
    else:
        walk.items(topic, document, {}, 1)
    return walk.fields


def series_name(topic: str, measurement: str, tags: Record) -> str:
    """InfluxDB's identity of a series: the measurement, then the tag values in order of key."""
    return "/".join([topic, measurement, *(str(tags[key]) for key in sorted(tags, key=str))])


class _Walk:
    def __init__(self) -> None:
        self.fields: list[Field] = []
        self._room = MAX_FIELDS

    def _enter(self, path: str, size: int, depth: int) -> None:
        self._room -= size
        if self._room < 0:
            raise Refusal(Reason.TOO_MANY_FIELDS)
        if depth > MAX_DEPTH:
            raise Refusal(Reason.TOO_DEEP)
        if len(path) > MAX_NAME_BYTES:
            raise Refusal(Reason.NAME_TOO_LONG)

    def record(self, path: str, record: Record, owner: Record, depth: int) -> None:
        if "fields" in record and _is_telegraf(record):
            path = path.removesuffix(f"/{record['name']}")  # a list's item is already named
            path, record = series_name(path, record["name"], record["tags"]), record["fields"]
        self._enter(path, len(record), depth)
        descriptors: frozenset[str] | tuple[()] = ()
        for key in _DESCRIBED_BY:
            if key in record:
                descriptors = _DESCRIBED_BY[key]
        fields = self.fields
        for key, raw in record.items():
            kind = type(raw)
            if key in descriptors:
                fields.append((f"{path}/{key}", Descriptor(raw), owner))
            elif kind is dict:
                self.record(f"{path}/{key}", raw, owner, depth + 1)
            elif kind is list:
                self.items(f"{path}/{key}", raw, owner, depth + 1)
            else:
                fields.append((f"{path}/{key}", raw, owner))

    def items(self, path: str, items: list[Any], owner: Record, depth: int) -> None:
        if items and len(items) <= MAX_FIELDS and all(type(item) is dict for item in items):
            self._records(path, items, owner, depth)
        elif 0 < len(items) <= MAX_POSITIONS and not all(type(item) is str for item in items):
            self.record(path, dict(enumerate(items)), owner, depth)
        elif len(items) > MAX_FIELDS and type(items[0]) is dict:
            raise Refusal(Reason.TOO_MANY_FIELDS)
        else:
            self.fields.append((path, items, owner))

    def _records(self, path: str, items: list[Record], owner: Record, depth: int) -> None:
        self._enter(path, len(items), depth)
        if _is_senml(items):
            self.fields += _senml(path, items)
            return
        identities = [item_identity(item) for item in items]
        if None in identities or not _distinguish(identities, items):
            self._room += len(items)
            if len(items) > MAX_POSITIONS:
                self.fields.append((path, items, owner))
            else:
                self.record(path, dict(enumerate(items)), owner, depth)
            return
        for identity, item in zip(identities, items, strict=True):
            self.record(f"{path}{identity}", item, {**owner, **item}, depth + 1)


def _distinguish(identities: list[str | None], items: list[Record]) -> bool:
    """Whether items that share an identity are successive samples, not different things."""
    return len(set(identities)) == len(identities) or all(map(is_timed, items))


def _is_telegraf(record: Record) -> bool:
    return [type(record.get(key)) for key in ("name", "tags", "fields")] == [str, dict, dict]


def _is_senml(items: list[Record]) -> bool:
    named = "n" in items[0] or "bn" in items[0]
    return named and any(key in item for item in items for key in _SENML_VALUES)


def _senml(path: str, pack: list[Record]) -> list[Field]:
    """RFC 8428: a base name, value or time holds until the next one."""
    fields: list[Field] = []
    base: Record = {}
    for item in pack:
        base |= {key: item[key] for key in ("bn", "bv", "bs", "bt") if key in item}
        key = next((key for key in _SENML_VALUES if key in item), None)
        if key is None:
            continue
        parts = (str(base.get("bn", ""))[:MAX_NAME_BYTES].rstrip(":/.-_"), str(item.get("n", "")))
        time = _offset(item.get("t", 0), base.get("bt"))
        value = _offset(item[key], base.get(f"b{key}"))
        fields.append(("/".join([path, *filter(None, parts)]), value, {"t": time}))
    return fields


def _offset(value: Any, base: Any) -> Any:
    numbers = all(
        type(term) in (int, float) and abs(term) < MAX_MAGNITUDE for term in (value, base)
    )
    return value + base if numbers else value
