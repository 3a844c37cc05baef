"""What is said about a stream in a list of streams, and on its information topic."""

from typing import Any, Self

import msgspec

from predinf_stream import AlarmEvent, Stream, information
from predinf_stream.information import SmallMachine
from predinf_stream.machine.snapshot import Snapshot

from .compression import compress, decompress
from .options import StreamOptions

# A machine with more states than this is too large to read, and a small one is shown first.
READABLE_STATES = 12


class Estimate(msgspec.Struct, frozen=True, gc=False):
    """The measures that take time to work out, as they cached after `n` readings."""

    n: int
    predictive_information: float
    interval: tuple[float, float]
    growth: str
    entropy_rate: float
    statistical_complexity: float
    states: int
    details: dict[str, Any] = {}  # The rest of the information topic.
    small_machine: bytes = b""  # Compressed msgpack, which takes far less memory.

    def small(self) -> SmallMachine | None:
        packed = self.small_machine
        return msgspec.msgpack.decode(decompress(packed), type=SmallMachine) if packed else None


class Summary(msgspec.Struct, gc=False):
    stream: str
    n: int
    value: float | str | None
    status: str
    states: int
    predictive_information: float
    entropy_rate: float
    kind: str
    progress: float
    time: float | None
    anomaly_score: float
    incident: AlarmEvent | None
    notice: AlarmEvent | None = None
    unit: str = ""
    mode: str | None = None


NO_ESTIMATE = Estimate(0, 0.0, (0.0, 0.0), "undecided", 0.0, 0.0, 1)


def small_machine(snapshot: Snapshot, previous: Estimate | None) -> SmallMachine | None:
    """None where the full machine can be read as it is."""
    if len(snapshot.graph.ids) <= READABLE_STATES:
        return None
    return information.small_machine(snapshot, previous.small() if previous else None)


def readable_machine(stream: Stream) -> dict[str, Any] | None:
    """The machine to keep with an incident: one of symbols, and small enough to read."""
    if stream.kind != "symbol" or len((now := stream.snapshot()).graph.ids) > READABLE_STATES:
        return None
    return now.machine.to_dict()


def estimate(snapshot: Snapshot, n: int, previous: Estimate | None = None) -> Estimate:
    """Safe in another thread."""
    small, kept = small_machine(snapshot, previous), (previous or NO_ESTIMATE).small_machine
    found = information.estimate(snapshot)
    published = msgspec.to_builtins(found) | {"captured": snapshot.captured}
    return Estimate(
        n,
        found.predictive_information,
        found.interval,
        found.growth,
        found.entropy_rate,
        found.statistical_complexity,
        found.states,
        {key: value for key, value in published.items() if key not in Estimate.__struct_fields__},
        compress(msgspec.msgpack.encode(small)) if small else kept,
    )


class StreamInfo(msgspec.Struct, array_like=True, gc=False):
    """What must be known of a stream without unpacking it. Add fields only at the end."""

    n: int
    value: float | str | None
    status: str
    kind: str
    progress: float
    anomaly_score: float
    incident: AlarmEvent | None
    refit_due: bool
    sensitivity: float
    silence_timeout: float | None
    notice: AlarmEvent | None = None
    options: StreamOptions = StreamOptions()
    mode: str | None = None

    @classmethod
    def of(cls, stream: Stream) -> Self:
        return cls(
            stream.n,
            stream.value,
            stream.status,
            stream.kind,
            stream.progress,
            stream.anomaly_score,
            stream.incident,
            stream.refit_due,
            stream.sensitivity,
            silence_timeout(stream),
            stream.notice,
            StreamOptions.of(stream),
            stream.mode,
        )

    def summary(
        self, name: str, measures: Estimate | information.Information, time: float | None
    ) -> Summary:
        return Summary(
            name,
            self.n,
            self.value,
            self.status,
            measures.states,
            measures.predictive_information,
            measures.entropy_rate,
            self.kind,
            self.progress,
            time,
            self.anomaly_score,
            self.incident,
            self.notice,
            self.options.unit,
            self.mode,
        )


def silence_timeout(stream: Stream) -> float | None:
    """The seconds after its last reading at which a stream counts as silent.

    It is a span and not a time, since a stream that brings its own times has its own clock.
    """
    silent_at, time = stream.silent_at, stream.time
    return None if silent_at is None or time is None else silent_at - time
