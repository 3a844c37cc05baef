"""The daemon at size: many streams, many readings, and the bytes that it writes."""

import time
from collections.abc import Iterator
from pathlib import Path

import msgspec

from benchmarks import rig
from benchmarks.daemon import AHEAD, symbols, waves
from benchmarks.report import Row
from benchmarks.rig import Message, Probe
from predinf_service.engine import Tracked, warm_up
from predinf_stream import Stream, processes

_ARRAY = 1_000


def arrays(streams: int, each: int) -> Iterator[Message]:
    """Half of the streams are symbols and half are numbers."""
    sources = [processes.even().sample(100 * _ARRAY, seed=0), [x for [x] in waves(1, 100 * _ARRAY)]]
    pools = [
        [msgspec.msgpack.encode(source[i : i + _ARRAY]) for i in range(0, len(source), _ARRAY)]
        for source in sources
    ]
    for turn in range(each // _ARRAY):
        for stream in range(streams):
            yield f"predinf/in/{stream}", pools[stream % 2][(stream + turn) % 100]


def restart(mosquitto, work: str, expected: dict[str, int]) -> Row:
    began = time.perf_counter()
    with rig.serve(mosquitto) as served:
        served.ready()
        took, whole = time.perf_counter() - began, served.counts() == expected
    return Row(work, f"{took:.1f} s", target="10 s", met=took < 10 and whole)


def many_streams(streams: int, each: int) -> Iterator[Row]:
    with rig.broker() as mosquitto:
        with rig.serve(mosquitto).ready() as served:
            Probe(mosquitto.port).in_step(arrays(streams, each), ahead=20)
            rig.settle(served.pid)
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
        probe, sizes = Probe(mosquitto.port), []
        for readings in (total // 10, total - total // 10):
            before = rig.cpu_seconds(served.pid)
            probe.in_step(arrays(streams, readings // streams), ahead=20)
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


def stream_count(streams: int, messages: int) -> Iterator[Row]:
    """Every stream is first given 2,000 readings, so that all counts compare at the same age."""
    start = msgspec.msgpack.encode(
        [("off", "on")[int(s)] for s in processes.even().sample(2_000, 0)]
    )
    load = [(f"predinf/in/{t}", p) for t, p in symbols(streams, max(1, messages // streams))]
    with rig.broker() as mosquitto, rig.serve(mosquitto).ready() as served:
        probe = Probe(mosquitto.port)
        probe.in_step(((f"predinf/in/bench/{s}", start) for s in range(streams)), ahead=20)
        rig.settle(served.pid)
        probe.in_step(load[:streams], AHEAD)  # Wakes them.
        before, written = rig.settle(served.pid), rig.bytes_written(served.pid)
        probe.in_step(load, AHEAD)
        cost = 1e6 * (rig.settle(served.pid) - before) / len(load)
        written = (rig.bytes_written(served.pid) - written) / len(load)
    yield Row(
        f"One reading a message, {streams:,} streams",
        f"{cost:.0f} µs and {written:.0f} bytes written each",
    )


def new_streams(streams: int) -> Row:
    with rig.broker() as mosquitto, rig.serve(mosquitto).ready() as served:
        probe, began = Probe(mosquitto.port), time.perf_counter()
        probe.flood((f"bench/{s}", b"21.5") for s in range(streams))
        probe.await_replies(streams)
        took = time.perf_counter() - began
        return Row(
            f"{streams:,} new streams at once", f"{took:.1f} s, {rig.megabytes(served.pid):.0f} MB"
        )


def trickle(rate: int, seconds: int) -> Row:
    load = symbols(10, rate * seconds // 10)
    with rig.broker() as mosquitto, rig.serve(mosquitto).ready() as served:
        probe, before = Probe(mosquitto.port), rig.bytes_written(served.pid)
        for message in load:
            probe.send([message])
            time.sleep(1 / rate)
        written = (rig.bytes_written(served.pid) - before) / len(load)
    return Row(f"Bytes written at {rate} QoS 1 readings a second", f"{written:,.0f} each")


def checkpoint() -> Row:
    stream = Stream()
    stream.extend(processes.even().sample(10_000, seed=0))
    tracked, began = Tracked("a", stream, "a", 0.0), time.process_time()
    size = max(len(tracked.to_bytes()) for _ in range(200))
    milliseconds = 1_000 * (time.process_time() - began) / 200
    return Row(
        "A checkpoint of a stream of 10,000 symbols", f"{milliseconds:.2f} ms, {size:,} bytes"
    )


def run(shared: Path, quick: bool) -> Iterator[Row]:
    warm_up()
    scale = 50 if quick else 1
    yield checkpoint()
    yield trickle(2, 5 if quick else 15)
    yield trickle(100, 2 if quick else 5)
    yield new_streams(10_000 // scale)
    for streams in (10, 10_000 // scale):
        yield from stream_count(streams, 200_000 // scale)
    yield from many_streams(10_000 // scale, 10_000)
    yield many_readings(20 if quick else 100, 100_000_000 // scale)
