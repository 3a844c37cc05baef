"""Readings sent on purpose to `predinf/in/`: nothing is guessed, merged or left out."""

from typing import Annotated, Any, TypeAlias

import msgspec

from .limits import MAX_FIELDS, MAX_MAGNITUDE, MAX_SYMBOL_LENGTH
from .payloads import read_json, read_msgpack, read_text
from .results import Decoded, Reading, Reason, Refusal, Skip, Value
from .times import read_time
from .values import read_value

_Number: TypeAlias = Annotated[float, msgspec.Meta(gt=-MAX_MAGNITUDE, lt=MAX_MAGNITUDE)]
_Symbol: TypeAlias = Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_SYMBOL_LENGTH)]
_Plain: TypeAlias = _Number | _Symbol | list[_Number | _Symbol | None]

# Clean readings are decoded and checked in one pass, with no Python work per item.
_plain_json = msgspec.json.Decoder(_Plain).decode
_plain_msgpack = msgspec.msgpack.Decoder(_Plain).decode
_JSON_STARTS = frozenset(b'{["-0123456789 \t\r\n')


def direct_readings(name: str, payload: bytes) -> Decoded:
    """One reading or an array of them, as JSON or msgpack."""
    if not payload:
        raise Refusal(Reason.EMPTY)
    # Every lone byte is a msgpack integer; only the ten digits are JSON too, and JSON wins.
    is_json = payload[0] in _JSON_STARTS and (len(payload) > 1 or payload.isdigit())
    try:
        value = _plain_json(payload) if is_json else _plain_msgpack(payload)
    except (ValueError, RecursionError):
        return _checked(name, _document(payload))
    if value == []:
        raise Refusal(Reason.EMPTY)
    skips = [Skip(name, Reason.MISSING)] if type(value) is list and None in value else []
    return Decoded([Reading(name, value, None, False)], skips)


def _document(payload: bytes) -> Any:
    if payload.lstrip()[:1] in (b"{", b"[", b'"'):
        return read_json(payload)
    text = read_text(payload)
    if text is None:
        return read_msgpack(payload)
    # A bare word is not JSON, but it is what people type into mosquitto_pub.
    value = read_value(text)
    return None if value is Reason.MISSING else value if type(value) is float else text.strip()


def _checked(name: str, document: Any) -> Decoded:
    """The slow way, where a bad item becomes a gap and costs only itself."""
    items = document if isinstance(document, list) else [document]
    if any(isinstance(item, dict) for item in items):
        return _timed(name, items)
    faults: set[Reason] = set()
    values = [_value(item, faults) for item in items]
    value = values if isinstance(document, list) else values[0]
    return Decoded([Reading(name, value, None, False)], [Skip(name, why) for why in sorted(faults)])


def _timed(name: str, items: list[Any]) -> Decoded:
    """Readings written as {"value": ..., "time": ...}."""
    if len(items) > MAX_FIELDS:
        raise Refusal(Reason.TOO_MANY_FIELDS)
    readings: list[Reading] = []
    faults: set[Reason] = set()
    for item in items:
        record = item if isinstance(item, dict) else {"value": item}
        time = read_time(record.get("time"))
        if "value" not in record:
            faults.add(Reason.NOT_A_READING)
        elif time is None and record.get("time") is not None:
            faults.add(Reason.BAD_TIME)
        else:
            readings.append(Reading(name, _value(record["value"], faults), time, False))
    return Decoded(readings, [Skip(name, why) for why in sorted(faults)])


def _value(item: Any, faults: set[Reason]) -> Value:
    if isinstance(item, str) and 0 < len(item) <= MAX_SYMBOL_LENGTH:
        return item
    value = read_value(item)
    if isinstance(value, Reason):
        faults.add(value)
    elif not isinstance(item, str):
        return value
    else:
        faults.add(Reason.TEXT)
    return None
