"""Sparkplug B data messages, read without their birth certificate.

A birth is sent once and not retained, so a name learned from it would be lost at the next restart.
A metric that comes with only an alias is therefore named by that alias.
"""

from typing import Any

from google.protobuf import descriptor_pb2, message, message_factory

from .documents import Field
from .limits import MAX_FIELDS
from .results import Reason, Refusal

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


def _payload_class() -> Any:
    """The part of the Sparkplug schema that holds readings; protobuf passes over the rest."""
    schema = descriptor_pb2.FileDescriptorProto(name="sparkplug.proto", package="sparkplug")
    metric = schema.message_type.add(name="Metric")
    for name, (number, kind) in _METRIC.items():
        metric.field.add(name=name, number=number, type=kind, label=_Field.LABEL_OPTIONAL)
    schema.message_type.add(name="Payload").field.add(
        name="metrics",
        number=2,
        type=_Field.TYPE_MESSAGE,
        type_name=".sparkplug.Metric",
        label=_Field.LABEL_REPEATED,
    )
    return message_factory.GetMessages([schema])["sparkplug.Payload"]


_Payload = _payload_class()


def sparkplug_fields(topic: str, payload: bytes) -> list[Field]:
    """The current scalar metrics of an NDATA or DDATA message."""
    try:
        metrics = _Payload.FromString(payload).metrics
    except message.DecodeError:
        raise Refusal(Reason.BINARY) from None
    if len(metrics) > MAX_FIELDS:
        raise Refusal(Reason.TOO_MANY_FIELDS)
    return [
        (f"{topic}/{_name(metric)}", _value(metric), {"timestamp": metric.timestamp})
        for metric in metrics
        if not metric.is_historical
    ]


def _name(metric: Any) -> str:
    return metric.name.decode(errors="replace") or f"alias-{metric.alias}"


def _value(metric: Any) -> object:
    held = next((name for name in _VALUES if metric.HasField(name)), None)
    if metric.is_null:
        return None
    if held is None or metric.datatype == _DATE_TIME:
        return b""  # bytes, a data set, a template or a date: nothing to learn
    value = getattr(metric, held)
    if held == "string_value":
        return value.decode(errors="replace")
    if held not in ("int_value", "long_value"):
        return value
    # Negative integers travel as two's complement. With no type given, assume a signed one.
    bits = _SIGNED_BITS.get(metric.datatype or (3 if held == "int_value" else 4))
    return (value + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1) if bits else value
