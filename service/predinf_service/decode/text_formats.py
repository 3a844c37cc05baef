"""Text payloads that hold several values: InfluxDB line protocol, key=value pairs, lists."""

import re

from .documents import NO_CONTEXT, Context, Field, Record, series_name
from .limits import MAX_FIELDS, MAX_NAME_BYTES
from .results import Reason, Refusal
from .times import read_time
from .values import read_value

# Possessive quantifiers keep every match linear in the length of the payload.
_TOKEN = r'(?:[^\\,= "]|\\.)++'
_VALUE = r'"(?:[^\\"]|\\.)*+"|[^, "]++'
_LINE = re.compile(
    rf"({_TOKEN})((?:,{_TOKEN}={_TOKEN})*+) ((?:{_TOKEN}=(?:{_VALUE}),?+)++)(?: (-?\d++))?"
)
_TAG = re.compile(rf",({_TOKEN})=({_TOKEN})")
_FIELD = re.compile(rf"({_TOKEN})=({_VALUE})")
_INTEGER = re.compile(r"-?\d{1,20}[iu]")
_ESCAPE = re.compile(r'\\([\\,= "])')
_BOOLEANS = {"t": True, "true": True, "f": False, "false": False}

_PAIR = r"([^\W\d][\w.-]*+)(?:=|: ?(?=[-\d]))([^\s,;&=:]++)"
_PAIRS = re.compile(rf"(?:{_PAIR}[\s,;&]*+)++")
_SEPARATOR = re.compile(r" *[,;] *| +")
_LONGEST_LIST = 256


def read_formats(topic: str, text: str) -> Record | list[Field]:
    """The fields of a text payload. Most texts are one value, named by the topic alone."""
    if "=" in text or ":" in text:
        if text.count("=") > 4 * MAX_FIELDS:
            raise Refusal(Reason.TOO_MANY_FIELDS)
        if fields := _line_protocol(topic, text) or _pairs(text):
            return fields
    if len(text) <= _LONGEST_LIST and (items := _items(text)):
        return dict(enumerate(items))
    return [(topic, text, NO_CONTEXT)]


def _items(text: str) -> list[str]:
    """The items of "21.5,40,1013" or "41.5;38.0;-;off"."""
    if ";" in text:
        items = text.rstrip(";").split(";")
        numbers = any(type(read_value(item)) is float for item in items)
        return items if numbers and len(items) > 1 else []
    if "," in text or " " in text:
        return _SEPARATOR.split(text) if read_value(text) is Reason.LIST else []
    return []


def _pairs(text: str) -> Record:
    """The fields of "t=21.5&h=40". A lone "zone:2" is a state, but "t: 21.5" is a field."""
    if not _PAIRS.fullmatch(text):
        return {}
    pairs = dict(re.findall(_PAIR, text))
    return pairs if len(pairs) > 1 or "=" in text or ": " in text else {}


def _line_protocol(topic: str, text: str) -> list[Field]:
    fields: list[Field] = []
    for line in text.splitlines():
        if not line or line.startswith("#"):
            continue
        point = _LINE.fullmatch(line.strip())
        if not point:
            return []
        tags = {key: _unescape(value) for key, value in _TAG.findall(point[2])}
        series = series_name(topic, _unescape(point[1]), tags)
        if len(series) > MAX_NAME_BYTES:
            raise Refusal(Reason.NAME_TOO_LONG)
        context = Context({"time": point[4]}, read_time(point[4]))
        for key, value in _FIELD.findall(point[3]):
            fields.append((f"{series}/{_unescape(key)}", _field_value(value), context))
        if len(fields) > MAX_FIELDS:
            raise Refusal(Reason.TOO_MANY_FIELDS)
    return fields


def _field_value(text: str) -> object:
    if text.startswith('"'):
        return _unescape(text[1:-1])
    return int(text[:-1]) if _INTEGER.fullmatch(text) else _BOOLEANS.get(text.lower(), text)


def _unescape(text: str) -> str:
    return _ESCAPE.sub(r"\1", text) if "\\" in text else text
