"""The daemon's memory and disk over 100 million readings. It takes about ten minutes."""

import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import msgspec

from benchmarks import rig
from benchmarks.daemon import waves
from benchmarks.report import Row
from benchmarks.rig import Message, Probe
from predinf_service.engine import warm_up
from predinf_stream import processes

_ARRAY = 1_000


def arrays(streams: int, each: int) -> Iterator[Message]:
    """Half of the streams are the Even process, and half a noisy wave."""
    sources = [processes.even().sample(each, seed=0), [x for [x] in waves(1, each)]]
    for start in range(0, each, _ARRAY):
        payloads = [msgspec.msgpack.encode(source[start : start + _ARRAY]) for source in sources]
        for stream in range(streams):
            yield f"predinf/in/{stream}", payloads[stream % 2]


def restart(mosquitto, work: str, expected: dict[str, int]) -> Row:
    began = time.perf_counter()
    with rig.serve(mosquitto) as served:
        served.ready()
        took, whole = time.perf_counter() - began, served.counts() == expected
    return Row(work, f"{took:.1f} s", target="5 s", met=took < 5 and whole)


def many_streams(streams: int, each: int) -> Iterator[Row]:
    with rig.broker() as mosquitto:
        with rig.serve(mosquitto).ready() as served:
            Probe(mosquitto.port).in_step(arrays(streams, each), ahead=20)
            rig.settle(served.pid, at_most=60)
            memory, counts = rig.megabytes(served.pid, "VmHWM"), served.counts()
            disk = rig.folder_megabytes(served.state)
            yield Row(
                f"{streams:,} streams of {each:,} readings, half symbols and half numbers",
                f"{memory:,.0f} MB of memory at most, {disk:,.0f} MB on disk",
                target="1,000 MB",
                met=memory <= 1_000,
            )
        yield restart(mosquitto, "Their restart after `kill -9`", counts)


def many_readings(streams: int, total: int) -> Row:
    with rig.broker() as mosquitto, rig.serve(mosquitto).ready() as served:
        probe, load, sizes = Probe(mosquitto.port), arrays(streams, total // streams), []
        for readings in (total // 10, total - total // 10):
            before = rig.cpu_seconds(served.pid)
            probe.in_step(islice(load, readings // _ARRAY), ahead=20)
            cost = 1e6 * (rig.settle(served.pid) - before) / readings
            sizes.append((rig.megabytes(served.pid), rig.folder_megabytes(served.state), cost))
    early, late = (
        f"{m:.0f} MB of memory, {d:.0f} MB on disk, {c:.2f} µs each" for m, d, c in sizes
    )
    return Row(
        f"{streams} streams after {total:,} readings",
        late,
        f"after {total // 10:,}: {early}",
        "flat",
        sizes[1][0] <= 1.1 * sizes[0][0] and sizes[1][1] <= 1.25 * sizes[0][1],
    )


def run(shared: Path, quick: bool) -> Iterator[Row]:
    warm_up()
    yield from many_streams(50 if quick else 10_000, 10_000)
    yield many_readings(10 if quick else 100, 1_000_000 if quick else 100_000_000)
