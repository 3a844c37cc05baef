"""Sparkplug B. A birth gives each metric's name and type, which data messages then leave out."""

from typing import Any

from google.protobuf import descriptor_pb2, message, message_factory

from .documents import Context, Field
from .limits import MAX_FIELDS
from .results import Reason, Refusal
from .times import read_time

_Field = descriptor_pb2.FieldDescriptorProto
_VALUES = {
    "int_value": (10, _Field.TYPE_UINT32),
    "long_value": (11, _Field.TYPE_UINT64),
    "float_value": (12, _Field.TYPE_FLOAT),
    "double_value": (13, _Field.TYPE_DOUBLE),
    "boolean_value": (14, _Field.TYPE_BOOL),
    "string_value": (15, _Field.TYPE_BYTES),
}
_METRIC = {
    "name": (1, _Field.TYPE_BYTES),
    "alias": (2, _Field.TYPE_UINT64),
    "timestamp": (3, _Field.TYPE_UINT64),
    "datatype": (4, _Field.TYPE_UINT32),
    "is_historical": (5, _Field.TYPE_BOOL),
    "is_null": (7, _Field.TYPE_BOOL),
    **_VALUES,
}
_SIGNED_BITS = {1: 8, 2: 16, 3: 32, 4: 64}
_DATE_TIME = 13
_MOST_IN_A_BIRTH = 20_000


def _payload_class() -> Any:
    """The part of the Sparkplug schema that holds readings; protobuf passes over the rest."""
    schema = descriptor_pb2.FileDescriptorProto(name="sparkplug.proto", package="sparkplug")
    metric = schema.message_type.add(name="Metric")
    for name, (number, kind) in _METRIC.items():
        metric.field.add(name=name, number=number, type=kind, label=_Field.LABEL_OPTIONAL)
    payload = schema.message_type.add(name="Payload")
    payload.field.add(
        name="timestamp", number=1, type=_Field.TYPE_UINT64, label=_Field.LABEL_OPTIONAL
    )
    payload.field.add(
        name="metrics",
        number=2,
        type=_Field.TYPE_MESSAGE,
        type_name=".sparkplug.Metric",
        label=_Field.LABEL_REPEATED,
    )
    return message_factory.GetMessages([schema])["sparkplug.Payload"]


_Payload = _payload_class()


def read_birth(payload: bytes) -> dict[str, tuple[str, int]]:
    """The name and the data type of each metric, by its name and by its alias."""
    known = {}
    for metric in _parse(payload, _MOST_IN_A_BIRTH).metrics:
        name = _name(metric)
        known[name] = name, metric.datatype
        if metric.HasField("alias"):
            known[f"alias-{metric.alias}"] = known[name]
    return known


def sparkplug_fields(topic: str, payload: bytes, birth: dict[str, tuple[str, int]]) -> list[Field]:
    """The current scalar metrics of an NDATA or DDATA message."""
    parsed, fields = _parse(payload, MAX_FIELDS), []
    for metric in parsed.metrics:
        if not metric.is_historical:
            name, datatype = birth.get(_name(metric), (_name(metric), 0))
            time = metric.timestamp or parsed.timestamp
            context = Context({"timestamp": time}, read_time(time))
            fields.append((f"{topic}/{name}", _value(metric, metric.datatype or datatype), context))
    return fields


def _parse(payload: bytes, most_metrics: int) -> Any:
    try:
        parsed = _Payload.FromString(payload)
    except message.DecodeError:
        raise Refusal(Reason.BINARY) from None
    if len(parsed.metrics) > most_metrics:
        raise Refusal(Reason.TOO_MANY_FIELDS)
    return parsed


def _name(metric: Any) -> str:
    return metric.name.decode(errors="replace") or f"alias-{metric.alias}"


def _value(metric: Any, datatype: int) -> object:
    held = next((name for name in _VALUES if metric.HasField(name)), None)
    if metric.is_null:
        return None
    if held is None or datatype == _DATE_TIME:
        return b""  # bytes, a data set, a template or a date: nothing to learn
    value = getattr(metric, held)
    if held == "string_value":
        return value.decode(errors="replace")
    if held not in ("int_value", "long_value"):
        return value
    # Negative integers travel as two's complement. With no type given, assume a signed one.
    bits = _SIGNED_BITS.get(datatype or (3 if held == "int_value" else 4))
    return (value + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1) if bits else value
