"""The messages that the engine publishes, gathered until they are taken."""

import contextlib
from typing import Any

import msgspec

from predinf_service.common.publication import REPORTS, Publication, encoder
from predinf_service.common.topics import escape
from predinf_service.config.settings import Output
from predinf_service.incidents.records import AvailabilityReport, Report
from predinf_stream import Transducer

from .tracked import Tracked


class _Prediction(msgspec.Struct, omit_defaults=True, gc=False):
    stream: str
    n: int
    time: float
    status: str
    value: float | str | None
    surprise_bits: float
    anomaly_score: float
    state: str | None
    next: dict[str, float]
    new_symbol: float
    expected: float | None = None
    interval: tuple[float, float] | None = None
    mode: str | None = None
    time_left: dict[str, Any] | None = None


def _describe(transducer: Transducer) -> dict[str, Any]:
    measures = "entropy_rate", "statistical_complexity", "input_information"
    return transducer.to_dict() | {name: getattr(transducer, name) for name in measures}


class Outputs:
    def __init__(self, prefix: str, output: Output) -> None:
        self._prefix = prefix
        self._predictions = f"{prefix}/prediction/"
        self._encode = encoder(output)
        self.publications: list[Publication] = []
        self.outbox: list[Publication] = []

    def predict(
        self,
        tracked: Tracked,
        given: float | str | None,
        time: float,
        surprise_bits: float,
        anomaly_score: float,
    ) -> tuple[float | None, tuple[float, float] | None]:
        """Returns the expected value and its interval, for a stream of numbers."""
        stream = tracked.stream
        forecast = stream.predict(given=given)
        message = _Prediction(
            tracked.name,
            stream.n,
            time,
            stream.status,
            stream.value,
            surprise_bits,
            anomaly_score,
            stream.state,
            forecast.probabilities,
            forecast.new_symbol,
            forecast.expected,
            forecast.interval,
        )
        if left := stream.time_left():
            message.mode, message.time_left = stream.mode, left._asdict()
        topic = self._predictions + tracked.escaped
        self.publications.append(Publication(topic, self._encode(message)))
        if tracked.choices:
            self._suggest(tracked)
        return message.expected, message.interval

    def _suggest(self, tracked: Tracked) -> None:
        with contextlib.suppress(ValueError):  # Numbers that drive a measurement have no states.
            choice = tracked.stream.suggest(tracked.choices)
            payload = self._encode({"stream": tracked.name, "n": tracked.n, "input": choice})
            self.publications.append(Publication(self._topic("suggestion", tracked), payload))

    def model(self, tracked: Tracked, machine: dict[str, Any]) -> None:
        assert tracked.estimate
        named = {"stream": tracked.name, "n": tracked.estimate.n}
        measures = msgspec.structs.asdict(tracked.estimate)
        measures |= measures.pop("details")
        del measures["small_machine"]
        results = {"machine": machine, "information": measures}
        if tracked.input:
            results["transducer"] = _describe(tracked.stream.transducer)
        for kind, fields in results.items():
            payload = self._encode(named | fields)
            self.publications.append(Publication(self._topic(kind, tracked), payload, retain=True))

    def forward(self, report: Report) -> None:
        """For the worker that keeps a cluster's incidents. This topic never reaches a broker."""
        about = "" if isinstance(report, AvailabilityReport) else escape(report.stream)
        topic = f"{self._prefix}/{REPORTS}/{about}"
        self.outbox.append(Publication(topic, msgspec.msgpack.encode(report), qos=1))

    def clear(self, tracked: Tracked) -> None:
        for kind in ("machine", "information", *(["transducer"] if tracked.input else [])):
            self.outbox.append(Publication(self._topic(kind, tracked), b"", qos=1, retain=True))

    def _topic(self, kind: str, tracked: Tracked) -> str:
        return f"{self._prefix}/{kind}/{tracked.escaped}"
