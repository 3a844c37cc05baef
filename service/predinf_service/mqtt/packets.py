"""MQTT 3.1.1 and 5 packets as bytes, for QoS 0 and 1. paho supplies MQTT 5's property tables."""

import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties, VariableByteIntegers
from paho.mqtt.reasoncodes import ReasonCode

from predinf_service.common.publication import Publication

CONNACK, PUBLISH, PUBACK, SUBACK, UNSUBACK, PINGRESP, DISCONNECT = 2, 3, 4, 9, 11, 13, 14
DUPLICATE_FLAG, QOS_FLAGS, RETAIN_FLAG = 0x08, 0x06, 0x01
FIRST_FAILURE_CODE = 0x80
PING = b"\xc0\x00"
GOODBYE = b"\xe0\x00"

_NO_PROPERTIES = b"\x00"
_NO_LOCAL, _RETAINED_ONLY_IF_NEW = 0x04, 0x10
# MQTT 3.1.1's refusals of a connection, as the MQTT 5 codes that mean the same.
_OLD_REFUSALS = {1: 0x84, 2: 0x85, 3: 0x88, 4: 0x86, 5: 0x87}
_u16 = struct.Struct("!H").pack
acknowledgement = struct.Struct("!HH").pack
ACKNOWLEDGEMENT_HEADER = 0x4002


class ProtocolError(Exception):
    """The other end sent something that is not MQTT."""


class Welcome(NamedTuple):
    """A broker's answer to CONNECT, with its limits."""

    code: int
    session_present: bool
    receive_maximum: int = 65_535
    maximum_qos: int = 1
    retain_available: bool = True
    maximum_packet_size: int = 1 << 28
    keepalive: int | None = None
    identifiers_available: bool = False


def _length(number: int) -> bytes:
    if number < 0x80:
        return bytes((number,))
    if number < 0x4000:
        return bytes((number & 0x7F | 0x80, number >> 7))
    return bytes(VariableByteIntegers.encode(number))  # type: ignore[no-untyped-call]


def _packet(first_byte: int, body: bytes) -> bytes:
    return b"%c%b%b" % (first_byte, _length(len(body)), body)


def _field(value: str | bytes) -> bytes:
    data = value.encode(errors="surrogateescape") if isinstance(value, str) else value
    return _u16(len(data)) + data


def _properties(v5: bool, packet_type: int, **values: int) -> bytes:
    if not v5:
        return b""
    properties: Any = Properties(packet_type)  # type: ignore[no-untyped-call]
    for name, value in values.items():
        setattr(properties, name, value)
    return bytes(properties.pack())


def _read_properties(packet_type: int, data: bytes) -> tuple[Any, int]:
    try:
        return Properties(packet_type).unpack(data)  # type: ignore[no-untyped-call,no-any-return]
    except Exception as error:  # paho raises whatever its parsing happens to meet.
        raise ProtocolError("unreadable properties") from error


def connect(
    v5: bool,
    client_id: str,
    login: tuple[str | None, str | None],
    will: Publication | None,
    *,
    keepalive: int,
    session_seconds: int,
    window: int,
) -> bytes:
    """Open a session that the broker keeps while we are away."""
    flags, payload = 0, _field(client_id)
    if will:
        flags |= 0x04 | will.qos << 3 | will.retain << 5
        payload += _NO_PROPERTIES * v5 + _field(will.topic) + _field(will.payload)
    for flag, text in zip((0x80, 0x40), login, strict=True):
        if text:
            flags |= flag
            payload += _field(text)
    properties = _properties(
        v5, PacketTypes.CONNECT, SessionExpiryInterval=session_seconds, ReceiveMaximum=window
    )
    header = _field("MQTT") + bytes((5 if v5 else 4, flags)) + _u16(keepalive)
    return _packet(0x10, header + properties + payload)


def read_welcome(v5: bool, body: bytes) -> Welcome:
    if len(body) < 2:
        raise ProtocolError("a short CONNACK")
    code, session_present = _OLD_REFUSALS.get(body[1], body[1]), bool(body[0] & 1)
    if code or not v5 or len(body) == 2:
        return Welcome(code, session_present)
    properties, _ = _read_properties(PacketTypes.CONNACK, body[2:])
    plain = Welcome(code, session_present)
    return plain._replace(
        receive_maximum=getattr(properties, "ReceiveMaximum", plain.receive_maximum),
        maximum_qos=getattr(properties, "MaximumQoS", plain.maximum_qos),
        retain_available=bool(getattr(properties, "RetainAvailable", True)),
        maximum_packet_size=getattr(properties, "MaximumPacketSize", plain.maximum_packet_size),
        keepalive=getattr(properties, "ServerKeepAlive", None),
        identifiers_available=bool(getattr(properties, "SubscriptionIdentifierAvailable", True)),
    )


def subscribe(v5: bool, packet_id: int, topics: str, *, echo: bool, identifier: int = 0) -> bytes:
    """Ask for one filter at QoS 1. Without `echo`, MQTT 5 leaves out what we publish ourselves."""
    named = {"SubscriptionIdentifier": identifier} if identifier else {}
    options = 1 | (_NO_LOCAL | _RETAINED_ONLY_IF_NEW if v5 and not echo else 0)
    properties = _properties(v5, PacketTypes.SUBSCRIBE, **named)
    return _packet(0x82, _u16(packet_id) + properties + _field(topics) + bytes((options,)))


def unsubscribe(v5: bool, packet_id: int, topics: str) -> bytes:
    return _packet(0xA2, _u16(packet_id) + _NO_PROPERTIES * v5 + _field(topics))


def publish(v5: bool, topic: str, payload: bytes, retain: bool, packet_id: int = 0) -> bytes:
    """QoS 1 with a packet id, QoS 0 without."""
    name = topic.encode()
    middle = (_u16(packet_id) if packet_id else b"") + _NO_PROPERTIES * v5
    size = _length(2 + len(name) + len(middle) + len(payload))
    first_byte = (0x32 if packet_id else 0x30) | retain
    return b"%c%b%b%b%b%b" % (first_byte, size, _u16(len(name)), name, middle, payload)


def read_publish(v5: bool, flags: int, body: bytes) -> tuple[str, int, bytes, bytes]:
    """The topic, packet id (0 at QoS 0), properties (empty if there are none) and payload."""
    try:
        end = 2 + (body[0] << 8 | body[1])
        topic = body[2:end].decode(errors="replace")
        packet_id, properties = 0, b""
        if flags & QOS_FLAGS:
            packet_id = body[end] << 8 | body[end + 1]
            end += 2
        if v5 and body[end]:
            size, start = _read_length(body, end)
            properties, end = body[end : start + size], start + size
        elif v5:
            end += 1
    except IndexError:
        raise ProtocolError("a short PUBLISH") from None
    return topic, packet_id, properties, body[end:]


def read_identifiers(properties: bytes) -> list[int]:
    """The subscriptions that a message was sent for."""
    try:
        read, _ = _read_properties(PacketTypes.PUBLISH, properties)
    except ProtocolError:  # The properties are the publisher's, so they must not cost the link.
        return []
    return list(getattr(read, "SubscriptionIdentifier", ()))


def read_reply(kind: int, body: bytes) -> tuple[int, int]:
    """The packet id and reason code of a PUBACK, or of a SUBACK or UNSUBACK for one filter."""
    if len(body) < 2:
        raise ProtocolError("a short acknowledgement")
    code = 0 if len(body) == 2 else body[2 if kind == PUBACK else -1]
    return body[0] << 8 | body[1], code


def describe(code: int) -> str:
    for packet_type in (CONNACK, PUBACK, SUBACK, DISCONNECT):
        try:
            return str(ReasonCode(packet_type, identifier=code)).lower()
        except (KeyError, ValueError):
            continue
    return f"reason {code}"


def _read_length(data: bytes | bytearray, position: int) -> tuple[int, int]:
    """A variable-length integer and the position after it. IndexError if it is cut short."""
    number = 0
    for shift in (0, 7, 14, 21):
        byte = data[position]
        position += 1
        number |= (byte & 0x7F) << shift
        if byte < 0x80:
            return number, position
    raise ProtocolError("a length of more than four bytes")


class Framer:
    """Cuts a byte stream into packets. Of one longer than `limit`, only the start is kept."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._data = b""
        self._position = 0
        self._arrived: list[bytes] = []
        self._missing = 0
        self._to_discard = 0

    def feed(self, data: bytes) -> None:
        if self._to_discard:
            dropped = min(self._to_discard, len(data))
            self._to_discard -= dropped
            data = data[dropped:]
        self._arrived.append(data)
        self._missing -= len(data)

    def __iter__(self) -> Iterator[tuple[int, bytes, bool]]:
        """Each whole packet's first byte, its body, and whether the body was cut."""
        if self._missing > 0:
            return
        if self._arrived:
            self._data = b"".join([self._data[self._position :], *self._arrived])
            self._position, self._arrived = 0, []
        data, available = self._data, len(self._data)
        while (head := self._position) + 1 < available:
            size, start = data[head + 1], head + 2
            if size >= 0x80:
                try:
                    size, start = _read_length(data, head + 1)
                except IndexError:
                    return
            cut = size > self._limit
            end = start + (self._limit if cut else size)
            if end > available:
                self._missing = end - available
                return
            self._position = end
            if cut:
                self._position = min(start + size, available)
                self._to_discard = start + size - self._position
            yield data[head], data[start:end], cut
