"""A worker's metrics about the cluster. Bridges serve no HTTP, so workers report on them."""

from collections.abc import Iterator, Sized

from prometheus_client.metrics_core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from .bridges import Bridges


class ClusterMetrics(Collector):
    def __init__(self) -> None:
        self.bridges = Bridges()
        self.partitions: Sized = ()
        self.cluster_partitions = self.workers = self.log_bytes = self.log_limit = 0

    def collect(self) -> Iterator[Metric]:
        for name, meaning, value in (
            ("worker_partitions", "Partitions that this worker holds.", len(self.partitions)),
            ("cluster_partitions", "Partitions in the cluster.", self.cluster_partitions),
            ("cluster_workers", "Workers that hold a lease.", self.workers),
            ("log_bytes", "The size of the log.", self.log_bytes),
            ("log_limit_bytes", "The most that the log may hold.", self.log_limit),
        ):
            yield GaugeMetricFamily(f"predinf_{name}", meaning, value)
        by_bridge = ["bridge"]
        ready = GaugeMetricFamily("predinf_bridge_ready", "1 while it carries.", labels=by_bridge)
        held = GaugeMetricFamily(
            "predinf_bridge_held", "1 while a full log holds it back.", labels=by_bridge
        )
        carried = CounterMetricFamily(
            "predinf_bridge_messages", "Messages taken.", labels=by_bridge
        )
        dropped = CounterMetricFamily(
            "predinf_bridge_dropped",
            "QoS 0 messages dropped in overload, and messages too large for NATS.",
            labels=by_bridge,
        )
        for name, heard in self.bridges.heard.items():
            ready.add_metric([name], heard.problem is None)
            held.add_metric([name], heard.heartbeat.log_full)
            carried.add_metric([name], heard.heartbeat.messages)
            dropped.add_metric([name], heard.heartbeat.dropped)
        yield from (ready, held, carried, dropped)
