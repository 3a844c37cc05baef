"""One stream in the table, live or packed, and its stored form."""

import contextlib
import logging
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self

import msgspec

from predinf_service.common.topics import escape
from predinf_service.decode import Reception
from predinf_service.engine.history import History, SavedHistory
from predinf_stream import Stream
from predinf_stream.links.watch import LinkState
from predinf_stream.state import FORMAT_VERSION

from .compression import decompress
from .records import Configured, Created, Entries, Refitted
from .replay import configure, create, replay
from .summary import NO_ESTIMATE, Estimate, StreamInfo, Summary, silence_timeout

log = logging.getLogger("predinf")

FORMAT = 2
LARGE_CHECKPOINT_BYTES = 24_000


class NewerCheckpoint(ValueError):
    """Sound, but written by a later release."""


class _Checkpoint(msgspec.Struct):
    name: str
    topic: str
    last_seen: float
    info: StreamInfo = msgspec.field(name="standing")
    estimate: Estimate | None
    history: SavedHistory
    stream: bytes = b""  # Only format 1 keeps it in here, compressed.
    stream_checksum: int = 0
    reception: Reception = msgspec.field(default_factory=Reception)
    topic_memory: bytes = b""
    links: bytes = b""


_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(_Checkpoint).decode


@dataclass(slots=True)
class Packed:
    """A packed stream: a checkpoint and the entries since, or entries from its start.

    It takes a fraction of the memory, and a restart need not wait for every stream to be rebuilt.
    """

    info: StreamInfo
    checkpoint: bytes = b""
    entries: Entries = field(default_factory=Entries)
    fetch: Callable[[], bytes] | None = None

    def leave_in_store(self, fetch: Callable[[], bytes]) -> None:
        """Drop the checkpoint from memory. `fetch` gives the stored form that holds it."""
        self.checkpoint, self.fetch = b"", fetch

    def fetch_checkpoint(self) -> None:
        if self.fetch:
            blob = self.fetch()
            with contextlib.suppress(ValueError):  # Damage shows when it is unpacked.
                self.checkpoint = _read(blob)[1]
            self.fetch = None

    def unpack(self, name: str, history: History) -> Stream:
        entries = list(self.entries)
        if entries and isinstance(entries[0], Created):
            stream = create(entries[0])
        else:
            lost: list[str] = []
            stream = Stream.from_bytes(self.checkpoint, on_damage=lost.append)
            for section in lost:
                log.error("%s", describe_lost_section(name, section))
            if lost:  # A fit may speak of symbols that were lost.
                entries = [entry for entry in entries if not isinstance(entry, Refitted)]
        replay(stream, history, entries)
        return stream


@dataclass(slots=True, eq=False)
class Tracked:
    name: str
    state: Stream | Packed
    topic: str  # Where its readings come from.
    last_seen: float
    history: History = field(default_factory=History)
    estimate: Estimate | None = None
    reception: Reception = field(default_factory=Reception)
    topic_memory: bytes = b""
    unit: str = ""  # That of its readings when it was last configured.
    input: str | None = None  # The stream that drives it, by the rules.
    choices: tuple[str | float, ...] = ()  # The inputs of which one is to be suggested.
    links: LinkState | None = None  # While it is a link's source or target.
    checked_at: float = 0.0  # How long we had listened when it was last checked for silence.
    is_wanted: bool | None = None  # Whether the settings still let readings reach it, once known.
    unsaved: int = 0
    outages_seen: int = -1
    n_at_pause: int = 0  # `n` when it last paused.
    is_new: bool = True  # It has had one reading at most.
    wants_estimate: bool = False
    just_refitted: bool = False
    pack_after_use: bool = False  # Its last use was big enough to be worth unpacking it for.
    escaped: str = field(init=False)

    def __post_init__(self) -> None:
        self.escaped = escape(self.name)

    @property
    def stream(self) -> Stream:
        """Unpacks it if need be, which takes about a millisecond. `info` never does."""
        state = self.state
        return self._unpack(state) if isinstance(state, Packed) else state

    @property
    def is_packed(self) -> bool:
        return isinstance(self.state, Packed)

    def _unpack(self, packed: Packed) -> Stream:
        packed.fetch_checkpoint()  # A failing disk is no reason to start afresh.
        try:
            self.state = packed.unpack(self.name, self.history)
        except Exception as error:  # Whatever went wrong, it costs only this stream.
            log.error("the stream %s cannot be rebuilt (%r); it starts afresh", self.name, error)
            self.state, self.estimate = Stream(auto_refit=False), None
        return self.state

    @property
    def awaits_first_reading(self) -> bool:
        """It has only been imported, perhaps under a name that no sensor uses."""
        return bool(self.reception.imported) and self.last_seen < self.reception.first_seen

    def note_arrival(self, time: float) -> None:
        self.last_seen, self.reception.waited, self.is_wanted = time, 0.0, True

    def pack(self) -> None:
        self.state = self._packed()

    def _packed(self) -> Packed:
        if isinstance(self.state, Packed) and not self.state.entries:
            return self.state
        return Packed(StreamInfo.of(self.stream), self.stream.to_bytes())

    @property
    def large_packed_form(self) -> Packed | None:
        """Its packed form, if that is large enough to be better left in a store."""
        state = self.state
        return (
            state
            if isinstance(state, Packed) and len(state.checkpoint) > LARGE_CHECKPOINT_BYTES
            else None
        )

    def configure(self, record: Configured) -> None:
        if isinstance(self.state, Packed):
            self.state.entries.append(record)
            self.state.info = msgspec.structs.replace(
                self.state.info, sensitivity=record.sensitivity, options=record.options
            )
        else:
            configure(self.state, record)

    def info(self) -> StreamInfo:
        state = self.state
        return state.info if isinstance(state, Packed) else StreamInfo.of(state)

    @property
    def n(self) -> int:
        state = self.state
        return state.info.n if isinstance(state, Packed) else state.n

    @property
    def value(self) -> float | str | None:
        """The latest reading, even one that its burst may yet replace."""
        if held := self.reception.held:
            return held.value
        state = self.state
        return state.info.value if isinstance(state, Packed) else state.value

    @property
    def refit_due(self) -> bool:
        state = self.state
        return state.info.refit_due if isinstance(state, Packed) else state.refit_due

    def silence_timeout(self) -> float | None:
        state = self.state
        return state.info.silence_timeout if isinstance(state, Packed) else silence_timeout(state)

    def summary(self) -> Summary:
        return self.info().summary(self.name, self.estimate or NO_ESTIMATE, self.last_seen)

    def note_estimate(self, found: Estimate, time: float) -> None:
        self.estimate = found
        self.history.note_information(time, found.n, found.predictive_information, found.interval)

    def to_bytes(self) -> bytes:
        """Our format and the library's, a byte each; a CRC-32 of the header; then the header's
        length, the header in msgpack, and the library's own bytes.
        """
        was_packed, packed = self.is_packed, self._packed()
        packed.fetch_checkpoint()
        if was_packed:
            self.state = packed
        saved = _Checkpoint(
            self.name, self.topic, self.last_seen, packed.info, self.estimate, self.history.save()
        )
        saved.stream_checksum = zlib.crc32(packed.checkpoint)
        saved.reception, saved.topic_memory = self.reception, self.topic_memory
        saved.links = self.links.to_bytes() if self.links else b""
        formats, fields = bytes((FORMAT, FORMAT_VERSION)), _encode(saved)
        header = len(fields).to_bytes(4, "little") + fields
        return formats + _checksum(formats, header) + header + packed.checkpoint

    @classmethod
    def from_bytes(cls, blob: bytes, on_damage: Callable[[str], object] | None = None) -> Self:
        """Gives it packed. Raises ValueError if the blob is damaged.

        With `on_damage`, damage to one stage costs that stage, and it is called with a sentence.
        """
        saved, checkpoint = _read(blob)
        packed = Packed(saved.info, checkpoint)
        if zlib.crc32(checkpoint) != saved.stream_checksum:
            if on_damage is None:
                raise ValueError("its checksum is wrong")
            lost: list[str] = []
            stream = Stream.from_bytes(checkpoint, on_damage=lost.append)
            packed = Packed(StreamInfo.of(stream), stream.to_bytes())
            on_damage(describe_lost_section(saved.name, " and ".join(lost) or "stored"))
        history = History.load(saved.history)
        self = cls(saved.name, packed, saved.topic, saved.last_seen, history, saved.estimate)
        self.reception, self.topic_memory = saved.reception, saved.topic_memory
        self.load_links(saved.links)
        return self

    def load_links(self, stored: bytes) -> None:
        self.links = LinkState.from_bytes(stored) if stored else None


def describe_lost_section(name: str, section: str) -> str:
    return f"the stream {name} is damaged in its {section} section; only that starts afresh"


def _read(blob: bytes) -> tuple[_Checkpoint, bytes]:
    """The checked header, and the library's bytes."""
    formats, is_format_1 = blob[:2], blob[:1] == b"\1"
    end = len(blob) if is_format_1 else 10 + int.from_bytes(blob[6:10], "little")
    header = memoryview(blob)[6:end]
    if not header or _checksum(formats, header) != blob[2:6]:
        raise ValueError("its checksum is wrong")
    if formats[0] > FORMAT or formats[1] > FORMAT_VERSION:
        raise NewerCheckpoint("it was saved by a newer version of predinf")
    if not is_format_1:
        return _decode(header[4:]), blob[end:]
    saved = _decode(header)
    stream = Stream.from_bytes(decompress(saved.stream))
    checkpoint = stream.to_bytes()
    saved.info, saved.stream_checksum = StreamInfo.of(stream), zlib.crc32(checkpoint)
    return saved, checkpoint


def _checksum(formats: bytes, body: bytes | memoryview) -> bytes:
    return zlib.crc32(body, zlib.crc32(formats)).to_bytes(4, "little")
