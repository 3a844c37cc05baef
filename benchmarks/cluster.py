"""Workers on three NATS servers beside `serve`, on the same messages, with default settings.

CPU time includes the refits and estimates that follow the load.
"""

import json
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import msgspec

from benchmarks import rig
from benchmarks.daemon import daemon, per_cpu_second, symbols, waves
from benchmarks.report import Row
from benchmarks.rig import Message, Probe
from predinf_service.cluster.settings import DEFAULT_PARTITIONS
from predinf_service.engine import warm_up
from tests.support.cluster import Deployment, Worker
from tests.support.jetstream import NatsCluster
from tests.support.programs import Child
from tests.support.traffic import Traffic
from tests.support.waiting import wait_until

AHEAD = 300  # Messages in flight for each worker: few enough that nearly each gets a prediction.
FLAT = 1.25  # The most that the cost of a reading may grow and still be called flat.


class CountingProbe(Probe):
    """Workers that share two cores sometimes fall behind, and then send one prediction for two."""

    def __init__(self, port: int) -> None:
        self._counts: dict[str, int] = {}
        super().__init__(port)

    def answers(self, topic: str, payload: bytes) -> int:
        before, self._counts[topic] = self._counts.get(topic, 0), msgspec.json.decode(payload)["n"]
        return self._counts[topic] - before


@contextmanager
def cluster(size: int) -> Iterator[tuple[Deployment, Child, list[Worker]]]:
    with (
        rig.broker() as mosquitto,
        NatsCluster(mosquitto.folder / "nats", size=3) as nats,
        Deployment(mosquitto, nats) as deployment,
    ):
        bridge = deployment.connected_bridge()
        workers = [deployment.worker() for _ in range(size)]
        for worker in workers:
            wait_until(lambda w=worker: share_of(w) == DEFAULT_PARTITIONS // size)
            worker.ready()
        yield deployment, bridge, workers


def share_of(worker: Worker) -> float:
    return worker.metric("predinf_worker_partitions")


def settle(workers: list[Worker]) -> None:
    with ThreadPoolExecutor(len(workers)) as pool:
        list(pool.map(rig.settle, (worker.pid for worker in workers)))


def microseconds(size: int, messages: list[Message], ahead: int) -> dict[str, float]:
    """CPU time for each reading, by kind of process."""
    with cluster(size) as (deployment, bridge, workers):
        nodes = [node.child for node in deployment.nats.nodes]
        kinds = {"workers": workers, "bridge": [bridge], "NATS": nodes}

        def used() -> dict[str, float]:
            return {k: sum(rig.cpu_seconds(each.pid) for each in kinds[k]) for k in kinds}

        probe, before = CountingProbe(deployment.broker.port), used()
        probe.in_step(messages, ahead)
        settle(workers)
        return {
            kind: 1e6 * (after - before[kind]) / len(messages) for kind, after in used().items()
        }


def described(costs: dict[str, float]) -> str:
    parts = ", ".join(f"{kind} {cost:.0f}" for kind, cost in costs.items())
    return f"{sum(costs.values()):.0f} µs ({parts})"


def scaling(each: int) -> Iterator[Row]:
    alone = per_cpu_second(daemon, symbols(100, each), AHEAD)
    one = microseconds(1, symbols(100, each), AHEAD)
    rate = 1e6 / one["workers"]
    yield Row(
        f"One worker, 100 new streams of {each:,} symbols",
        f"{rate:,.0f} per CPU-second ({rate / alone:.2f}x)",
        f"`serve`: {alone:,.0f}",
        "1x",
        rate >= alone,
    )
    for times, work in ((4, "each with that load"), (1, "sharing that load")):
        four = microseconds(4, symbols(100 * times, each), AHEAD * times)
        growth = sum(four.values()) / sum(one.values())
        yield Row(
            f"The whole cluster's CPU for a reading, 4 workers {work}",
            f"{described(four)}, {growth:.2f}x",
            f"1 worker: {described(one)}",
            f"flat (at most {FLAT}x)",
            growth <= FLAT,
        )


def takeover(idle_streams: int, seconds: float) -> Iterator[Row]:
    """From kill -9 until the survivor holds everything and has caught up with the traffic."""
    with cluster(2) as (deployment, _, (survivor, victim)):
        probe = Probe(deployment.broker.port, "predinf/prediction/idle/#")
        traffic = Traffic([deployment.broker], streams=100, rate=1_000, length=2_000)
        rows = enumerate(zip(*waves(idle_streams, 100), strict=True))
        probe.in_step([(f"predinf/in/idle/{s}", json.dumps(row).encode()) for s, row in rows], 20)
        settle([survivor, victim])
        with traffic:
            time.sleep(seconds)
            victim.kill()
            killed = time.perf_counter()
            wait_until(lambda: share_of(survivor) == DEFAULT_PARTITIONS)
            wanted = traffic.counts() | {f"idle/{s}": 100 for s in range(idle_streams)}
            wait_until(lambda: at_least(survivor.counts(), wanted))
            took = time.perf_counter() - killed
        survivor.stop()
        stored = deployment.nats.nodes[0].streams()["KV_predinf_states"]["state"]["bytes"]
    streams = idle_streams + 100
    yield Row(
        f"Takeover after kill -9, {streams:,} streams, 1,000 readings a second",
        f"{took:.1f} s",
        target="under 15 s",
        met=took < 15,
    )
    yield Row("Saved state, mostly young numeric streams", f"{stored / streams / 1e3:.0f} kB each")


def at_least(counts: dict[str, int], wanted: dict[str, int]) -> bool:
    return all(counts.get(name, 0) >= n for name, n in wanted.items())


def run(shared: Path, quick: bool) -> Iterator[Row]:
    warm_up()
    yield from scaling(100 if quick else 1_000)
    yield from takeover(100 if quick else 1_900, 1 if quick else 8)
