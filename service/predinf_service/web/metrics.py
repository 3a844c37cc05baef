"""Prometheus metrics, read from the engine at scrape time. Nothing is done per reading."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from importlib.metadata import version
from typing import NamedTuple

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.metrics_core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    InfoMetricFamily,
    Metric,
    SummaryMetricFamily,
)
from prometheus_client.registry import Collector

from predinf_service.decode import Reason
from predinf_service.engine import Summary
from predinf_service.web.source import Source, summaries_in_turns

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

# increase() misses the first count of a series that was not there before, so these start at 0.
_DROPS = ("overload", "refused")
_FAILURES = ("connection", "access", "client id", "subscription", "publish", "storage", "damage")
_REMOVALS = ("expired", "evicted", "forgotten")
_ALARMS = ("surprise", "level", "change", "stuck", "silent")


class _PerStream(NamedTuple):
    name: str
    type: str
    help: str
    read: Callable[[Summary], float]


_PER_STREAM = (
    _PerStream(
        "predinf_predictive_information_bits",
        "gauge",
        "What the stream's past tells about its future.",
        lambda row: row.predictive_information,
    ),
    _PerStream(
        "predinf_entropy_rate_bits",
        "gauge",
        "The part of each reading that cannot be foreseen.",
        lambda row: row.entropy_rate,
    ),
    _PerStream("predinf_causal_states", "gauge", "States of the machine.", lambda row: row.states),
    _PerStream(
        "predinf_anomaly_score",
        "gauge",
        "The anomaly score of the last reading, from 0 to 1.",
        lambda row: row.anomaly_score,
    ),
    _PerStream("predinf_readings_total", "counter", "Readings learned.", lambda row: row.n),
    _PerStream(
        "predinf_incident_open",
        "gauge",
        "1 while the stream has an open incident.",
        lambda row: int(row.incident is not None),
    ),
    _PerStream(
        "predinf_stream_learning",
        "gauge",
        "1 during the stream's warm-up.",
        lambda row: int(row.status == "learning"),
    ),
    _PerStream(
        "predinf_last_reading_timestamp_seconds",
        "gauge",
        "When the last reading came.",
        lambda row: round(row.time or 0),
    ),
)


def _label(name: str) -> str:
    escaped = name.replace("\\", r"\\").replace("\n", r"\n").replace('"', r"\"")
    return f'{{stream="{escaped}"}} '


class Metrics(Collector):
    def __init__(self, source: Source, others: Iterable[Collector]) -> None:
        self._source = source
        self._version = version("predinf-stream")
        self._learning = self._incidents = 0
        self._registry = CollectorRegistry()
        for collector in (self, ProcessCollector(registry=None), *others):
            self._registry.register(collector)

    async def text(self) -> bytes:
        """The streams' lines are written here, a turn at a time.

        prometheus_client would take several times as long over them, and all in one piece.
        """
        families = [
            [f"# HELP {metric.name} {metric.help}\n# TYPE {metric.name} {metric.type}\n".encode()]
            for metric in _PER_STREAM
        ]
        learning = incidents = 0
        async for rows in summaries_in_turns(self._source.engine):
            labelled = [(_label(row.stream), row) for row in rows]
            for family, (name, _, _, read) in zip(families, _PER_STREAM, strict=True):
                lines = [f"{name}{label}{read(row)}\n" for label, row in labelled]
                family.append("".join(lines).encode())
            learning += sum(row.status == "learning" for row in rows)
            incidents += sum(row.incident is not None for row in rows)
        self._learning, self._incidents = learning, incidents
        pieces = (piece for family in families for piece in family)
        return b"".join([generate_latest(self._registry), *pieces])

    def collect(self) -> Iterator[Metric]:
        engine = self._source.engine
        counters = engine.counters
        yield InfoMetricFamily("predinf_build", "The version.", {"version": self._version})
        for name, meaning, level in (
            ("ready", "1 while connected, subscribed and storing.", self._source.problem is None),
            ("streams", "Streams held.", len(engine.streams)),
            ("streams_limit", "The most streams that may be held.", engine.settings.max_streams),
            ("streams_learning", "Streams in their warm-up.", self._learning),
            ("incidents", "Streams with an open incident.", self._incidents),
            (
                "lag_seconds",
                "How long the oldest waiting message has waited.",
                counters.lag_seconds,
            ),
            ("queued_messages", "Messages received and not yet learned.", counters.queued),
        ):
            yield GaugeMetricFamily(f"predinf_{name}", meaning, level)
        for name, meaning, total in (
            ("messages", "Messages received.", counters.messages),
            ("learned", "Readings learned since the start, in all streams.", counters.readings),
            ("redeliveries", "Messages received again and ignored.", counters.redeliveries),
            ("connections", "Connections made to the source.", counters.connects),
            ("checkpoints", "Checkpoints written.", counters.checkpoints),
        ):
            yield CounterMetricFamily(f"predinf_{name}", meaning, total)
        yield SummaryMetricFamily(
            "predinf_refit_seconds", "CPU time of refits.", counters.refits, counters.refit_seconds
        )
        skipped = engine.skipped.totals
        yield _split("skipped", "Topics and fields not learned.", "reason", Reason, skipped)
        yield _split("dropped", "Messages lost.", "reason", _DROPS, counters.drops)
        yield _split("failures", "Faults of the daemon.", "reason", _FAILURES, counters.failures)
        yield _split("removed_streams", "Streams let go.", "reason", _REMOVALS, counters.removals)
        yield _split("alarms", "Incidents started.", "kind", _ALARMS, counters.alarms)


def _split(
    name: str, meaning: str, label: str, usual: Iterable[str], totals: Mapping[str, int]
) -> Metric:
    family = CounterMetricFamily(f"predinf_{name}", meaning, labels=[label])
    for key, total in {**dict.fromkeys(usual, 0), **totals}.items():
        family.add_metric([str(key)], total)
    return family
