"""What is said about a stream in a list of streams, and on its information topic."""

from typing import Any, Self

import msgspec

from predinf_stream import Stream, information
from predinf_stream.machine.snapshot import Snapshot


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


class Incident(msgspec.Struct, frozen=True, gc=False):
    id: str | int
    kind: str
    time: float | None
    reason: str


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
    incident: Incident | None


NO_ESTIMATE = Estimate(0, 0.0, (0.0, 0.0), "undecided", 0.0, 0.0, 1)


def estimate(snapshot: Snapshot, n: int) -> Estimate:
    """Safe in another thread."""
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
    )


class StreamInfo(msgspec.Struct, array_like=True, gc=False):
    """What must be known of a stream without unpacking it. Add fields only at the end."""

    n: int
    value: float | str | None
    status: str
    kind: str
    progress: float
    anomaly_score: float
    incident: Incident | None
    refit_due: bool
    sensitivity: float
    silence_timeout: float | None

    @classmethod
    def of(cls, stream: Stream) -> Self:
        opened = stream.incident
        return cls(
            stream.n,
            stream.value,
            stream.status,
            stream.kind,
            stream.progress,
            stream.anomaly_score,
            Incident(opened.id, opened.kind, opened.time, opened.reason) if opened else None,
            stream.refit_due,
            stream.sensitivity,
            silence_timeout(stream),
        )

    def summary(self, name: str, measures: Estimate, time: float | None) -> Summary:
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
        )


def silence_timeout(stream: Stream) -> float | None:
    """The seconds after its last reading at which a stream counts as silent.

    It is a span and not a time, since a stream that brings its own times has its own clock.
    """
    silent_at, time = stream.silent_at, stream.time
    return None if silent_at is None or time is None else silent_at - time


def summarise(
    name: str, stream: Stream, measures: Estimate | None = None, time: float | None = None
) -> Summary:
    """Without `measures`, they are worked out on the spot."""
    return StreamInfo.of(stream).summary(
        name, measures or estimate(stream.snapshot(), stream.n), time
    )
