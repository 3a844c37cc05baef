"""Prometheus metrics, read from the engine at scrape time. Nothing is done per reading."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from copy import copy
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, NamedTuple

from prometheus_client import ProcessCollector, generate_latest
from prometheus_client.metrics_core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    InfoMetricFamily,
    Metric,
    SummaryMetricFamily,
)
from prometheus_client.registry import Collector

from predinf_service.decode import Reason
from predinf_service.engine import Summary, Tracked
from predinf_service.incidents.records import Incident
from predinf_service.web.source import Source, summaries_in_turns

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

# increase() misses the first count of a series that was not there before, so these start at 0.
_DROPS = ("overload", "refused")
_FAILURES = (
    "connection",
    "access",
    "client id",
    "subscription",
    "publish",
    "storage",
    "damage",
    "notification",
)
_REMOVALS = ("expired", "evicted", "forgotten", "renamed")
_ALARMS = ("surprise", "level", "change", "stuck", "silent", "link")


class _PerStream(NamedTuple):
    name: str
    family: type[GaugeMetricFamily | CounterMetricFamily]
    help: str
    read: Callable[[Summary], float | None]


_FORECAST = (
    ("predinf_expected_value", "What the last reading was expected to be."),
    ("predinf_expected_low", "The low end of the 90% band for the last reading."),
    ("predinf_expected_high", "The high end of that band."),
)
_PER_STREAM = (
    _PerStream(
        "predinf_value",
        GaugeMetricFamily,
        "The last reading, if it is a number.",
        lambda row: row.value if isinstance(row.value, float) else None,
    ),
    _PerStream(
        "predinf_predictive_information_bits",
        GaugeMetricFamily,
        "What the stream's past tells about its future.",
        lambda row: row.predictive_information,
    ),
    _PerStream(
        "predinf_entropy_rate_bits",
        GaugeMetricFamily,
        "The part of each reading that cannot be foreseen.",
        lambda row: row.entropy_rate,
    ),
    _PerStream(
        "predinf_causal_states", GaugeMetricFamily, "States of the machine.", lambda row: row.states
    ),
    _PerStream(
        "predinf_anomaly_score",
        GaugeMetricFamily,
        "The anomaly score of the last reading, from 0 to 1.",
        lambda row: row.anomaly_score,
    ),
    _PerStream(
        "predinf_readings_total", CounterMetricFamily, "Readings learned.", lambda row: row.n
    ),
    _PerStream(
        "predinf_incident_open",
        GaugeMetricFamily,
        "1 while the stream has an open incident.",
        lambda row: int(row.incident is not None),
    ),
    _PerStream(
        "predinf_stream_learning",
        GaugeMetricFamily,
        "1 during the stream's warm-up.",
        lambda row: int(row.status == "learning"),
    ),
    _PerStream(
        "predinf_last_reading_timestamp_seconds",
        GaugeMetricFamily,
        "When the last reading came.",
        lambda row: round(row.time or 0),
    ),
)


@dataclass(frozen=True)
class _Scrape(Collector):
    """A snapshot that shares nothing with the engine, so that another thread can format it."""

    totals: list[Metric]
    rows: list[Summary]
    forecasts: dict[str, tuple[float, float, float]]
    incidents: list[Incident]

    def collect(self) -> Iterator[Metric]:
        yield from self.totals
        for metric in _PER_STREAM:
            family = metric.family(metric.name, metric.help, labels=["stream"])
            for row in self.rows:
                if (value := metric.read(row)) is not None:
                    family.add_metric([row.stream], value)
            yield family
        for index, (name, meaning) in enumerate(_FORECAST):
            yield _gauges(
                name, meaning, "stream", {(s,): f[index] for s, f in self.forecasts.items()}
            )
        modes = {(row.stream, row.mode): 1 for row in self.rows if row.mode}
        yield _gauges("predinf_mode_info", "The mode that a stream is in.", "stream mode", modes)
        yield from _incident_metrics(self.incidents)


def _incident_metrics(incidents: list[Incident]) -> Iterator[Metric]:
    """The open ones. A group is labelled by the first of its alarms that needs attention."""
    each = {(i.stream, i.kind, i.severity, i.group): 1 for i in incidents}
    yield _gauges("predinf_incident_info", "An open incident.", "stream kind severity group", each)
    firsts: dict[str, tuple[str, ...]] = {}
    counts: Counter[tuple[str, ...]] = Counter()
    for i in incidents:
        if i.is_alarm and not (i.acknowledged or i.muted):
            counts[firsts.setdefault(i.group, (i.group, i.kind, i.stream))] += 1
    meaning = "A group's open alarms that are neither acknowledged nor muted."
    yield _gauges("predinf_group_alarms", meaning, "group kind stream", counts)


def _gauges(name: str, meaning: str, labels: str, values: Mapping[Any, float]) -> Metric:
    family = GaugeMetricFamily(name, meaning, labels=labels.split())
    for key, value in values.items():
        family.add_metric(key, value)
    return family


def _forecast(tracked: Tracked) -> tuple[float, float, float] | None:
    """Where none was made for the last reading, as in an array, that for the next stands in."""
    if (made := tracked.history.last_forecast()) or tracked.is_packed:
        return made
    ahead = tracked.stream.predict()
    return (
        None if ahead.expected is None or not ahead.interval else (ahead.expected, *ahead.interval)
    )


class Metrics:
    def __init__(self, source: Source, others: Iterable[Collector]) -> None:
        self._source = source
        self._version = version("predinf-stream")
        self._others = (ProcessCollector(registry=None), *others)
        self._scraping = asyncio.Lock()  # Scrapers take turns, and so at most one thread.

    async def text(self) -> bytes:
        async with self._scraping:
            engine, rows, forecasts = self._source.engine, [], {}
            async for turn in summaries_in_turns(engine):
                rows += turn
                for name in (row.stream for row in turn if row.kind == "number"):
                    if name in engine.streams and (forecast := _forecast(engine.streams[name])):
                        forecasts[name] = forecast
            keeper = self._source.incidents
            incidents = list(map(copy, keeper.manager.history.open.values())) if keeper else []
            others = (metric for collector in self._others for metric in collector.collect())
            scrape = _Scrape([*self._totals(rows), *others], rows, forecasts, incidents)
            return await asyncio.to_thread(generate_latest, scrape)

    def _totals(self, rows: list[Summary]) -> Iterator[Metric]:
        learning = sum(row.status == "learning" for row in rows)
        incidents = sum(row.incident is not None for row in rows)
        engine = self._source.engine
        counters = engine.counters
        yield InfoMetricFamily("predinf_build", "The version.", {"version": self._version})
        for name, meaning, level in (
            ("ready", "1 while connected, subscribed and storing.", self._source.problem is None),
            ("streams", "Streams held.", len(engine.streams)),
            ("streams_limit", "The most streams that may be held.", engine.settings.max_streams),
            ("streams_learning", "Streams in their warm-up.", learning),
            ("incidents", "Streams with an open incident.", incidents),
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
            ("notifications", "Messages sent to notification URLs.", counters.notifications),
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
        yield _split("alarms", "Alarms started.", "kind", _ALARMS, counters.alarms)


def _split(
    name: str, meaning: str, label: str, usual: Iterable[str], totals: Mapping[str, int]
) -> Metric:
    family = CounterMetricFamily(f"predinf_{name}", meaning, labels=[label])
    for key, total in {**dict.fromkeys(usual, 0), **totals}.items():
        family.add_metric([str(key)], total)
    return family
