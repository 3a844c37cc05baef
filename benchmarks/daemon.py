"""The daemon's speed through a real mosquitto, with default settings, beside a bare loop.

CPU time is the whole process's, and includes the refits and estimates that follow the load.
"""

import json
import sys
import time
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
import numpy as np

from benchmarks import rig
from benchmarks.report import Row
from benchmarks.rig import Message, Probe
from predinf_service.engine import warm_up
from predinf_stream import Stream, processes
from tests.support.programs import Child

# Few enough messages in front that the daemon still publishes a prediction for each one.
AHEAD = 400
FLOOD = 10_000


def symbols(streams: int, each: int) -> list[Message]:
    runs = [processes.even().sample(each, seed=s) for s in range(streams)]
    words = {"0": b'"off"', "1": b'"on"'}
    return [(f"predinf/in/{s}", words[runs[s][i]]) for i in range(each) for s in range(streams)]


def waves(streams: int, each: int) -> list[list[float]]:
    noise = np.random.default_rng(0).normal(0, 0.3, (each, streams))
    cycles = np.sin(np.arange(each)[:, None] / (5 + np.arange(streams) % 20))
    # Successive readings differ, or a bunched pair would be merged and get no prediction.
    return np.round(
        np.round(20 + 3 * cycles + noise, 2) + np.arange(each)[:, None] % 2 / 1e3, 3
    ).tolist()


def numbers(streams: int, each: int) -> list[Message]:
    rows = waves(streams, each)
    return [(f"bench/{s}", b'{"level":%r}' % x) for row in rows for s, x in enumerate(row)]


@contextmanager
def daemon() -> Iterator[tuple[Child, Probe]]:
    with rig.broker() as mosquitto, rig.serve(mosquitto) as served:
        yield served.ready(), Probe(mosquitto.port)


@contextmanager
def bare_loop(name: str = "bare_loop.py") -> Iterator[tuple[Child, Probe]]:
    script = Path(__file__).with_name(name)
    with rig.broker() as mosquitto, Child(sys.executable, script, mosquitto.port) as child:
        child.wait_for_output("ready")
        yield child, Probe(mosquitto.port)


def per_cpu_second(start, messages: list[Message], ahead: int = AHEAD, fields: int = 1) -> float:
    with start() as (child, probe):
        before = rig.cpu_seconds(child.pid)
        probe.in_step(messages, ahead, fields)
        after = rig.settle(child.pid) if start is daemon else rig.cpu_seconds(child.pid)
    return len(messages) * fields / (after - before)


def flooded(messages: list[Message]) -> float:
    with daemon() as (child, probe):
        before = rig.cpu_seconds(child.pid)
        for start in range(0, len(messages), FLOOD):
            probe.flood(messages[start : start + FLOOD])
            while child.metric("predinf_messages_total") < start:
                while probe.poll(0):
                    pass
                time.sleep(0.2)
        after = rig.settle(child.pid)
        assert child.metric("predinf_messages_total") == len(messages)
    return len(messages) / (after - before)


def single_readings(each: int) -> Iterator[Row]:
    peer = per_cpu_second(bare_loop, numbers(100, 100))
    floor = per_cpu_second(lambda: bare_loop("bare_paho.py"), numbers(100, 300))
    yield Row(
        "paho alone, replying and acknowledging",
        f"{floor:,.0f} per CPU-second ({floor / peer:.1f}x)",
        f"bare aiomqtt loop: {peer:,.0f}",
    )
    for load, target in ((symbols, 2.5), (numbers, 2)):
        messages = load(100, each)
        for how, rate in (
            ("a prediction for each", per_cpu_second(daemon, messages)),
            ("flooded, so that the newest prediction wins", flooded(messages)),
        ):
            yield Row(
                f"Daemon, 100 new streams of {each:,} {load.__name__}, {how}",
                f"{rate:,.0f} per CPU-second ({rate / peer:.1f}x)",
                f"bare aiomqtt loop: {peer:,.0f}",
                f"{target}x",
                rate >= target * peer,
            )


def wide(each: int) -> Row:
    rows = waves(50, each)
    payloads = [json.dumps({f"level{i}": x for i, x in enumerate(row)}).encode() for row in rows]
    rate = per_cpu_second(daemon, [("bench/wide", each) for each in payloads], ahead=8, fields=50)
    return Row("Daemon, JSON with 50 fields", f"{rate:,.0f} readings per CPU-second")


def arrays(count: int) -> Row:
    values = processes.even().sample(count, seed=0)
    started = time.process_time()
    Stream().extend(values)
    library = count / (time.process_time() - started)
    payloads = [msgspec.msgpack.encode(values[i : i + 1_000]) for i in range(0, count, 1_000)]
    rate = 1_000 * per_cpu_second(daemon, [("predinf/in/a", each) for each in payloads], ahead=20)
    return Row(
        "Daemon, msgpack arrays of 1,000 symbols",
        f"{rate:,.0f} symbols per CPU-second ({rate / library:.2f}x)",
        f"`Stream.extend`: {library:,.0f}",
        "0.5x",
        rate >= library / 2,
    )


def paced(start, messages: list[Message]) -> tuple[float, float]:
    """At 1,000 messages a second: the 99th percentile in ms, and messages per CPU-second."""
    sent = defaultdict(deque)
    with start() as (child, probe):
        before, began = rig.cpu_seconds(child.pid), time.perf_counter()
        for index, message in enumerate(messages):
            while (wait := began + index / 1_000 - time.perf_counter()) > 0:
                probe.poll(wait)
            sent[message[0].replace("/in/", "/prediction/")].append(time.perf_counter())
            probe.send([message])
        probe.await_replies(len(messages))
        rate = len(messages) / (rig.cpu_seconds(child.pid) - before)
        assert start is not daemon or child.metric("predinf_refit_seconds_count") > 0
    delays = [came - sent[topic].popleft() for topic, came in probe.replies]
    return 1_000 * float(np.percentile(delays, 99)), rate


def latency(seconds: int) -> Iterator[Row]:
    messages = symbols(20, 50 * seconds)
    (ours, rate), (peer, peer_rate) = paced(daemon, messages), paced(bare_loop, messages)
    yield Row(
        "Publish to prediction, 99th percentile, at 1,000 a second while refits run",
        f"{ours:.1f} ms",
        f"bare aiomqtt loop: {peer:.1f} ms",
        "at most 10 ms more",
        ours <= peer + 10,
    )
    yield Row(
        "Daemon at that pace, woken for each message",
        f"{rate:,.0f} per CPU-second",
        f"bare aiomqtt loop: {peer_rate:,.0f}",
    )


def idle(streams: int, seconds: float) -> Row:
    with daemon() as (served, probe):
        rows = zip(*waves(streams, 300), strict=True)
        probe.in_step([(f"predinf/in/{s}", json.dumps(r).encode()) for s, r in enumerate(rows)], 20)
        before, written = rig.settle(served.pid), rig.bytes_written(served.pid)
        time.sleep(seconds)
        share = (rig.cpu_seconds(served.pid) - before) / seconds
        written, memory = rig.bytes_written(served.pid) - written, rig.megabytes(served.pid)
    return Row(
        f"{streams:,} idle streams",
        f"{share:.2%} of a core, {memory:.0f} MB, {written:,} bytes written",
        target="under 1% and 300 MB",
        met=share < 0.01 and memory < 300,
    )


def run(shared: Path, quick: bool) -> Iterator[Row]:
    warm_up()
    yield from single_readings(200 if quick else 2_000)
    yield wide(100 if quick else 500)
    yield arrays(100_000 if quick else 2_000_000)
    yield from latency(3 if quick else 5)
    yield idle(100 if quick else 1_000, 2 if quick else 5)
