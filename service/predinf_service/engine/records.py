"""The journal's entries. A stream's saved state and its entries since give back the stream."""

from collections.abc import Iterable, Iterator
from typing import Literal

import msgspec

from predinf_service.decode import Reception
from predinf_stream.links.watch import Evidence, LinkEvent
from predinf_stream.refit.job import Fit

from .options import StreamOptions
from .summary import Estimate, StreamInfo


class _Record(msgspec.Struct, array_like=True, gc=False):
    """Stored as arrays, which halves the journal: add fields only at the end, with defaults."""

    name: str


class Created(_Record, tag=0):
    topic: str
    time: float
    kind: Literal["auto", "symbol", "number"]
    bins: int | None
    step: float | None
    sensitivity: float
    stream: bytes = b""  # What it has learned under another name, or from an import.


class Learned(_Record, tag=1):
    value: float | str | None
    time: float
    merge_repeats: bool
    time_known: bool = True  # Else `time` is only when it came out of a backlog.
    given: float | str | None = None


class LearnedMany(_Record, tag=2):
    values: bytes  # msgpack, which waits for a replay in a tenth of the memory of a list.
    time: float
    given: float | str | None = None


class Refitted(_Record, tag=3):
    fit: Fit


class FoundSilent(_Record, tag=4):
    time: float


class Interrupted(_Record, tag=5):
    pass


class Removed(_Record, tag=6):
    pass


class Estimated(_Record, tag=7):
    estimate: Estimate
    time: float


class Configured(_Record, tag=8):
    sensitivity: float
    options: StreamOptions = StreamOptions()


class InfoCached(_Record, tag=9):
    """Where the entries so far have led, so that a restart can say so without replaying them."""

    info: StreamInfo
    last_seen: float
    # The stream's batch before this one, which shows whether any was lost. None in format 1.
    previous: int | None = None
    reception: Reception | None = None


class Labelled(_Record, tag=10):
    alarm_id: str
    label: str
    time: float


class Touched(_Record, tag=20):
    """Only what `InfoCached` holds has changed."""


class Remembered(_Record, tag=21):
    topic_memory: bytes


class Followed(_Record, tag=30):
    """A reading of a link's source or target, and the evidence against its links afterwards."""

    value: float | str | None
    time: float
    evidence: Evidence | None
    given: float | None  # For its next reading.


class Relinked(_Record, tag=31):
    state: bytes  # All that is kept of its links. Empty if nothing is.


class LinkAlarm(_Record, tag=32):
    event: LinkEvent
    time: float


Record = (
    Created
    | Learned
    | LearnedMany
    | Refitted
    | FoundSilent
    | Interrupted
    | Removed
    | Estimated
    | Configured
    | InfoCached
    | Labelled
    | Touched
    | Remembered
    | Followed
    | Relinked
    | LinkAlarm
)


decode_records = msgspec.msgpack.Decoder(list[Record]).decode
_encode_into = msgspec.msgpack.Encoder().encode_into
_LONG_ARRAY = b"\xdd"  # In msgpack, its length follows in four bytes.


class Entries:
    """One stream's entries that wait for a replay. As objects they would take six times as much."""

    __slots__ = ("_count", "_encoded")

    def __init__(self, records: Iterable[Record] = ()) -> None:
        self._count, self._encoded = 0, bytearray()
        for record in records:
            self.append(record)

    def append(self, record: Record) -> None:
        _encode_into(record, self._encoded, -1)
        self._count += 1

    def __bool__(self) -> bool:
        return self._count > 0

    def __iter__(self) -> Iterator[Record]:
        return iter(decode_records(_LONG_ARRAY + self._count.to_bytes(4) + self._encoded))


def replay_cost(records: list[Record]) -> int:
    """The time and space that these entries take, in single readings."""
    common = (Learned, InfoCached, Touched, Followed)
    rare = [record for record in records if type(record) not in common]
    size = sum(len(record.values) for record in rare if isinstance(record, LearnedMany))
    size += sum(len(record.stream) for record in rare if isinstance(record, Created))
    return len(records) + 10 * len(rare) + size // 40
