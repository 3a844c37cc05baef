"""The daemon at size: many streams, and the bytes that it writes."""

import time
from collections.abc import Iterator
from pathlib import Path

import msgspec

from benchmarks import rig
from benchmarks.daemon import AHEAD, symbols
from benchmarks.report import Row
from benchmarks.rig import Probe
from predinf_service.engine import Tracked, warm_up
from predinf_stream import Stream, processes


def stream_count(streams: int, messages: int) -> Row:
    """Under sustained load, with the refits that run meanwhile, on streams past warm-up."""
    start = msgspec.msgpack.encode([("off", "on")[int(s)] for s in processes.even().sample(150, 0)])
    load = symbols(streams, max(1, messages // streams))
    with rig.broker() as mosquitto, rig.serve(mosquitto).ready() as served:
        probe = Probe(mosquitto.port)
        probe.in_step(((f"predinf/in/{s}", start) for s in range(streams)), ahead=20)
        before, written = rig.cpu_seconds(served.pid), rig.bytes_written(served.pid)
        probe.in_step(load, AHEAD)
        cost = 1e6 * (rig.cpu_seconds(served.pid) - before) / len(load)
        written = (rig.bytes_written(served.pid) - written) / len(load)
    return Row(
        f"One symbol a message, {streams:,} streams",
        f"{cost:.0f} µs and {written:.0f} bytes written each",
        target="flat",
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


def trickle(rate: int, seconds: int, commit_seconds: int = 1) -> Row:
    load, option = symbols(10, rate * seconds // 10), f"--commit-seconds={commit_seconds}"
    with rig.broker() as mosquitto, rig.serve(mosquitto, option).ready() as served:
        probe, before = Probe(mosquitto.port), rig.bytes_written(served.pid)
        for message in load:
            probe.send([message])
            time.sleep(1 / rate)
        written = (rig.bytes_written(served.pid) - before) / len(load)
    return Row(f"Bytes written at {rate} QoS 1 readings a second, {option}", f"{written:,.0f} each")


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
    yield trickle(2, 5 if quick else 15, commit_seconds=30)
    yield trickle(100, 2 if quick else 5)
    yield new_streams(10_000 // scale)
    for streams in (10, 1_000 // scale, 10_000 // scale):
        yield stream_count(streams, 200_000 // scale)
