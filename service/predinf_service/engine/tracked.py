"""One stream in the table, and its stored form."""

import zlib
from dataclasses import dataclass, field
from typing import Self

import msgspec

from predinf_service.history import History, SavedHistory
from predinf_stream import Stream

from .summary import NO_ESTIMATE, Estimate, Summary, summarise
from .topics import escape

FORMAT = 1


class _Saved(msgspec.Struct):
    name: str
    topic: str
    last_seen: float
    estimate: Estimate | None
    history: SavedHistory
    stream: bytes


_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(_Saved).decode


@dataclass(slots=True, eq=False)
class Tracked:
    name: str
    stream: Stream
    topic: str  # Where its readings come from.
    last_seen: float
    history: History = field(default_factory=History)
    estimate: Estimate | None = None
    unsaved: int = 0
    outages_seen: int = -1
    rested_at: int = 0  # `n` when it last paused.
    on_trial: bool = True
    wants_estimate: bool = False
    just_refitted: bool = False
    escaped: str = field(init=False)

    def __post_init__(self) -> None:
        self.escaped = escape(self.name)

    def summary(self) -> Summary:
        return summarise(self.name, self.stream, self.estimate or NO_ESTIMATE, self.last_seen)

    def note_estimate(self, found: Estimate, time: float) -> None:
        self.estimate = found
        self.history.note_information(time, found.n, found.predictive_information, found.interval)

    def to_bytes(self) -> bytes:
        """A version byte, a CRC-32, then msgpack."""
        body = _encode(
            _Saved(
                self.name,
                self.topic,
                self.last_seen,
                self.estimate,
                self.history.save(),
                self.stream.to_bytes(),
            )
        )
        return b"%c%b%b" % (FORMAT, zlib.crc32(body).to_bytes(4, "little"), body)

    @classmethod
    def from_bytes(cls, blob: bytes) -> Self:
        body = memoryview(blob)[5:]
        if not body or zlib.crc32(body).to_bytes(4, "little") != blob[1:5]:
            raise ValueError("its checksum is wrong")
        if blob[0] != FORMAT:
            raise ValueError(f"it is in format {blob[0]}, and this version reads format {FORMAT}")
        saved = _decode(body)
        stream = Stream.from_bytes(saved.stream)
        history = History.load(saved.history)
        return cls(
            *(saved.name, stream, saved.topic, saved.last_seen, history, saved.estimate),
            rested_at=saved.estimate.n if saved.estimate else 0,
        )
