"""What is said about a stream in a list of streams, and on its information topic."""

import msgspec

from predinf_stream import Stream, information
from predinf_stream.learner import Snapshot


class Estimate(msgspec.Struct, frozen=True, gc=False):
    """The measures that take time to work out, as they stood after `n` readings."""

    n: int
    predictive_information: float
    interval: tuple[float, float]
    growth: str
    entropy_rate: float
    statistical_complexity: float
    states: int
    captured: float | None = None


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
    time: float | None
    anomaly_score: float
    incident: Incident | None


NO_ESTIMATE = Estimate(0, 0.0, (0.0, 0.0), "undecided", 0.0, 0.0, 1)


def estimate(snapshot: Snapshot, n: int) -> Estimate:
    """Safe in another thread."""
    found, machine = information.estimate(snapshot), snapshot.machine
    low, high = found.interval
    return Estimate(
        n,
        float(found.predictive_information),
        (float(low), float(high)),
        str(found.growth),
        float(machine.entropy_rate),
        float(machine.statistical_complexity),
        len(machine.states),
        float(snapshot.captured),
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
        time,
        stream.anomaly_score,
        None if incident is None else msgspec.convert(incident, Incident, from_attributes=True),
    )
