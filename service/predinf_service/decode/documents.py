"""Flattens a JSON or msgpack document into named fields."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import msgspec

from .identity import is_timed, item_identity, quantity_identity
from .limits import MAX_DEPTH, MAX_FIELDS, MAX_MAGNITUDE, MAX_NAME_BYTES
from .results import Reason, Refusal
from .times import find_stamp, read_time
from .units import tidy_unit

Record: TypeAlias = dict[Any, Any]
Document: TypeAlias = Record | list[Any]
Qualify: TypeAlias = Callable[[str, str], str]
"""From a path and the sender that its record names, the path of that sender's streams."""


class Context(msgspec.Struct, frozen=True):
    """What the fields around a value say about it."""

    record: Record  # Where a rule's `timestamp` is looked up.
    stamp: float | None = None
    unit: str = ""
    time: float | None = None  # Given relative to the arrival, so it needs no checking.


Field: TypeAlias = tuple[str, object, Context]
"""A stream's name and its raw value."""

NO_CONTEXT = Context({})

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
_UNIT_KEYS = frozenset({"unit", "units", "Unit", "uom", "unit_of_measurement", "u"})
_MEASURED_KEYS = frozenset({"value", "Value", "val", "v", "state"})
_SENML_VALUES = ("v", "vb", "vs", "s")
_SENML_RELATIVE = 2**28
"""A time below this counts from now."""


def flatten(
    topic: str, document: Document, qualify: Qualify = lambda path, _: path, now: float = math.nan
) -> list[Field]:
    """Every scalar in the document, named by the topic and the way down to it."""
    walk = _Walk(qualify, now)
    if isinstance(document, dict):
        walk.record(topic, document, Context(document), 1)
    else:
        walk.items(topic, document, NO_CONTEXT, 1)
    return walk.fields


def series_name(topic: str, measurement: str, tags: Record) -> str:
    """InfluxDB's identity of a series: the measurement, then the tag values in order of key."""
    return "/".join([topic, measurement, *(str(tags[key]) for key in sorted(tags, key=str))])


class _Walk:
    def __init__(self, qualify: Qualify, now: float) -> None:
        self._qualify, self._now = qualify, now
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

    def record(self, path: str, record: Record, owner: Context, depth: int) -> None:
        if (stamp := find_stamp(record)) is not None:
            owner = Context(owner.record, stamp)
        if "fields" in record and _is_telegraf(record):
            path = path.removesuffix(f"/{record['name']}")  # a list's item is already named
            path, record = series_name(path, record["name"], record["tags"]), record["fields"]
        self._enter(path, len(record), depth)
        descriptors: frozenset[str] | tuple[()] = ()
        for key in _DESCRIBED_BY:
            if key in record:
                descriptors = _DESCRIBED_BY[key]
        fields, units = self.fields, _UNIT_KEYS.intersection(record)
        for key, raw in record.items():
            kind = type(raw)
            if key in descriptors:
                fields.append((f"{path}/{key}", Descriptor(raw), owner))
            elif kind is dict:
                inner = self._qualify(f"{path}/{key}", quantity_identity(raw))
                self.record(inner, raw, owner, depth + 1)
            elif kind is list:
                self.items(f"{path}/{key}", raw, owner, depth + 1)
            elif units and key in _MEASURED_KEYS:
                unit = tidy_unit(record[min(units)])
                fields.append((f"{path}/{key}", raw, Context(owner.record, owner.stamp, unit)))
            else:
                fields.append((f"{path}/{key}", raw, owner))

    def items(self, path: str, items: list[Any], owner: Context, depth: int) -> None:
        if items and len(items) <= MAX_FIELDS and all(type(item) is dict for item in items):
            self._records(path, items, owner, depth)
        elif 0 < len(items) <= MAX_POSITIONS and not all(type(item) is str for item in items):
            self.record(path, dict(enumerate(items)), owner, depth)
        elif len(items) > MAX_FIELDS and type(items[0]) is dict:
            raise Refusal(Reason.TOO_MANY_FIELDS)
        else:
            self.fields.append((path, items, owner))

    def _records(self, path: str, items: list[Record], owner: Context, depth: int) -> None:
        self._enter(path, len(items), depth)
        if _is_senml(items):
            self.fields += _senml(path, items, self._qualify, self._now)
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
            context = Context({**owner.record, **item}, owner.stamp)
            self.record(f"{path}{identity}", item, context, depth + 1)


def _distinguish(identities: list[str | None], items: list[Record]) -> bool:
    """Whether items that share an identity are successive samples, not different things."""
    return len(set(identities)) == len(identities) or all(map(is_timed, items))


def _is_telegraf(record: Record) -> bool:
    return [type(record.get(key)) for key in ("name", "tags", "fields")] == [str, dict, dict]


def _is_senml(items: list[Record]) -> bool:
    based = not {"bn", "bt", "bu", "bv", "bver"}.isdisjoint(items[0])
    named = based or "n" in items[0]
    return named and any(key in item for item in items for key in _SENML_VALUES)


def _senml(path: str, pack: list[Record], qualify: Qualify, now: float) -> list[Field]:
    """RFC 8428: a base name, unit, value or time holds until the next one."""
    timed: list[tuple[float, Field]] = []
    base: Record = {}
    for item in pack:
        base |= {key: item[key] for key in ("bn", "bu", "bv", "bs", "bt") if key in item}
        key = next((key for key in _SENML_VALUES if key in item), None)
        if key is None:
            continue
        parts = (str(base.get("bn", ""))[:MAX_NAME_BYTES].rstrip(":/.-_"), str(item.get("n", "")))
        unit = str(item.get("u", base.get("bu", "")))[:MAX_NAME_BYTES]
        name = qualify(
            "/".join([path, *filter(None, parts)])[: MAX_NAME_BYTES + 1], unit and f"/{unit}"
        )
        time = _offset(item.get("t", 0), base.get("bt"))
        if type(time) in (int, float) and abs(time) < _SENML_RELATIVE:
            known = None if math.isnan(now) or not time else now + time
            context, order = Context({"t": now + time}, None, tidy_unit(unit), known), time
        else:
            stamp = read_time(time)
            context, order = Context({"t": time}, stamp, tidy_unit(unit)), stamp or 0.0
        timed.append((order, (name, _offset(item[key], base.get(f"b{key}")), context)))
    return [field for _, field in sorted(timed, key=lambda pair: pair[0])]


def _offset(value: Any, base: Any) -> Any:
    numbers = all(
        type(term) in (int, float) and abs(term) < MAX_MAGNITUDE for term in (value, base)
    )
    return value + base if numbers else value
