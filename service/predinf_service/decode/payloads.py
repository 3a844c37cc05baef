"""From a device's bytes to fields: JSON, text or msgpack."""

import re
from typing import Any

import msgspec

from .documents import NO_CONTEXT, Document, Field
from .numbers import split_unit
from .results import Reason, Refusal
from .text_formats import read_formats

_PADDING = b" \t\r\n\x00"
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_JSON_STARTS = b'{["'
_PLAIN_NUMBER = re.compile(rb"-?\d{1,11}(?:\.\d{1,20})?").fullmatch
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1a\x1c-\x1f]")
# Strings are matched first, so that a "nan" inside one is left alone.
_SLIPS = re.compile(r'("(?:[^"\\]|\\.)*+"?)|,\s*+([]}])|-?\b(?i:nan|inf(?:inity)?)\b')
_MSGPACK_STARTS = range(0x80, 0xE0)
"""Any other first byte is a whole msgpack integer, which is no evidence of msgpack."""

_json = msgspec.json.Decoder().decode
_msgpack = msgspec.msgpack.Decoder().decode


class Nested(msgspec.Struct, gc=False):
    """A document whose fields have yet to be named."""

    document: Document


def read_payload(topic: str, payload: bytes) -> Nested | list[Field]:
    """Text goes first: "1" is also msgpack for 49."""
    body = payload.strip(_PADDING).removeprefix(_BYTE_ORDER_MARK)
    if not body:
        raise Refusal(Reason.BINARY if b"\x00" in payload else Reason.EMPTY)
    if body[0] in _JSON_STARTS and len(body) > 1:
        return _unwrapped(topic, read_json(body))
    if _PLAIN_NUMBER(body):
        return [(topic, float(body), NO_CONTEXT)]
    if payload[0] and (text := read_text(body)) is not None:
        content = read_formats(topic, text)
        return Nested(content) if isinstance(content, dict) else content
    if payload[0] in _MSGPACK_STARTS:
        return _unwrapped(topic, read_msgpack(payload))
    text = body[:32].decode("latin-1")  # "21.5 °C" from a device that knows no UTF-8
    if len(body) < 32 and split_unit(text) and "°" in text:
        return [(topic, text, NO_CONTEXT)]
    raise Refusal(Reason.BINARY)


def read_text(payload: bytes) -> str | None:
    """The payload as text, if it is text."""
    try:
        return None if _CONTROL.search(payload) else payload.decode()
    except UnicodeDecodeError:
        return None


def read_json(payload: bytes) -> Any:
    """A JSON document, forgiving two slips of small encoders: NaN for null, and a last comma."""
    try:
        try:
            return _json(payload)
        except ValueError:
            text = payload.decode(errors="replace")
            return _json(_SLIPS.sub(lambda found: found[1] or found[2] or "null", text))
    except ValueError:
        raise Refusal(Reason.MALFORMED) from None
    except RecursionError:
        raise Refusal(Reason.TOO_DEEP) from None


def read_msgpack(payload: bytes) -> Any:
    """A msgpack document that takes up the whole payload."""
    try:
        return _msgpack(payload)
    except (ValueError, TypeError, OverflowError):  # TypeError: a map used as a key
        raise Refusal(Reason.BINARY) from None
    except RecursionError:
        raise Refusal(Reason.TOO_DEEP) from None


def _unwrapped(topic: str, document: Any) -> Nested | list[Field]:
    return Nested(document) if type(document) in (dict, list) else [(topic, document, NO_CONTEXT)]
