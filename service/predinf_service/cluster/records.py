"""What travels through NATS and what is stored there, all as msgpack."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Annotated, TypeVar

import msgspec

from predinf_service.common.errors import UserError
from predinf_service.common.publication import Publication

FORMAT_VERSION = 2
# Covers a record's fixed fields and a message's envelope.
RECORD_OVERHEAD = 64
ENVELOPE_BYTES = 1_024


class Versioned(msgspec.Struct, kw_only=True):
    version: int = FORMAT_VERSION


class LoggedMessage(msgspec.Struct, array_like=True, gc=False):
    """One MQTT message. A QoS 1 message keeps its `number` when it is redelivered; QoS 0 has 0."""

    topic: str
    payload: bytes
    retained: bool
    time: float
    late: bool
    whole: bool
    number: int


class MessageBatch(Versioned):
    """An entry in the log: one bridge's records for one partition. Its serials only rise."""

    bridge: str
    serial: int
    last_outage: float  # Messages may have been lost then, unless a record says it is `whole`.
    records: Annotated[list[LoggedMessage], msgspec.Meta(min_length=1)]


class Results(Versioned):
    """What a worker wants published on MQTT."""

    publications: list[Publication]


class Heartbeat(Versioned):
    """A bridge's word that everything it had received by `time` is in the log."""

    bridge: str
    time: float
    problem: str | None
    session_began: float  # A broker that lost the session may have lost retained messages too.
    log_full: bool
    messages: int
    dropped: int


class NewerClusterFormat(UserError):
    def __init__(self) -> None:
        super().__init__("the cluster holds data from a newer predinf; upgrade this one")


Stored = TypeVar("Stored", bound=Versioned)
Item = TypeVar("Item")

encode = msgspec.msgpack.Encoder().encode
_decoder = cache(msgspec.msgpack.Decoder)


def decode(data: bytes | None, kind: type[Stored]) -> Stored:
    """Raises ValueError for damaged data, and NewerClusterFormat for a later release's."""
    try:
        record: Stored = _decoder(kind).decode(data or b"")
    except msgspec.ValidationError:
        _require_known(_decoder(Versioned).decode(data or b""))
        raise
    _require_known(record)
    record.version = FORMAT_VERSION  # It is written back in our format.
    return record


def _require_known(record: Versioned) -> None:
    if record.version > FORMAT_VERSION:
        raise NewerClusterFormat


def size_of(message: LoggedMessage | Publication) -> int:
    return RECORD_OVERHEAD + len(message.topic.encode()) + len(message.payload)


def in_batches(
    items: Iterable[Item], limit: int, size: Callable[[Item], int]
) -> Iterator[list[Item]]:
    """Runs of items, in order, each within the limit if its items are."""
    batch: list[Item] = []
    total = 0
    for item in items:
        cost = size(item)
        if batch and total + cost > limit:
            yield batch
            batch, total = [], 0
        batch.append(item)
        total += cost
    if batch:
        yield batch
