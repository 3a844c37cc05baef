"""What is said about a stream in a list of streams, and on its information topic."""

from typing import Any

import msgspec

from predinf_stream import Stream, information
from predinf_stream.snapshot import Snapshot


class Estimate(msgspec.Struct, frozen=True, gc=False):
    """The measures that take time to work out, as they stood after `n` readings."""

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


def summarise(
    name: str, stream: Stream, measures: Estimate | None = None, time: float | None = None
) -> Summary:
    """Without `measures`, they are worked out on the spot."""
    measures = measures or estimate(stream.snapshot(), stream.n)
    incident = stream.incident
    return Summary(
        name,
        stream.n,
        stream.value,
        stream.status,
        measures.states,
        measures.predictive_information,
        measures.entropy_rate,
        stream.kind,
        stream.progress,
        time,
        stream.anomaly_score,
        None if incident is None else msgspec.convert(incident, Incident, from_attributes=True),
    )
