"""How long the command line takes to answer, and the daemon to start."""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks import rig
from benchmarks.report import Row
from predinf_service.engine import warm_up
from tests.support.programs import PREDINF, Child


def median_seconds(runs: int, *command: str) -> float:
    times = []
    for _ in range(runs):
        began = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def seconds_to_ready(env: dict[str, str], says: str) -> float:
    with rig.broker() as mosquitto:
        began = time.perf_counter()
        with rig.serve(mosquitto, env=env).ready() as served:
            took = time.perf_counter() - began
            served.wait_for_output(says)
    return took


def starts(quick: bool) -> Iterator[Row]:
    took = statistics.median(seconds_to_ready({}, "connected") for _ in range(1 if quick else 5))
    yield Row("Warm start to ready", f"{took:.1f} s", target="2 s", met=took < 2)
    if not quick:
        with tempfile.TemporaryDirectory() as empty:
            caches = ({"NUMBA_CACHE_DIR": f"{empty}/{run}"} for run in range(3))
            took = statistics.median(seconds_to_ready(env, "compiling") for env in caches)
        yield Row("First start, compiling", f"{took:.1f} s", target="40 s", met=took < 40)


def run(shared: Path, quick: bool) -> Iterator[Row]:
    warm_up()
    yield from starts(quick)
    runs = 3 if quick else 11
    took, bare = (
        median_seconds(runs, *PREDINF, "--help"),
        median_seconds(runs, sys.executable, "-c", ""),
    )
    yield Row(
        "`predinf --help`", f"{took:.2f} s", f"Python alone: {bare:.2f} s", "0.3 s", took < 0.3
    )

    with rig.broker() as mosquitto, rig.serve(mosquitto) as served:
        served.ready()
        mosquitto.publish((f"bench/{index}", "on") for index in range(100))
        served.wait_for("bench/99", 1)
        took = median_seconds(runs, *PREDINF, "streams", "--http", served.url)
    yield Row("`predinf streams`, 100 streams", f"{took:.2f} s")

    began = time.perf_counter()
    with Child(*PREDINF, "demo") as demo:
        demo.wait_for_output("demo/door")
        took = time.perf_counter() - began
        demo.stop()
    yield Row("`predinf demo` to its first table, kernels compiled", f"{took:.1f} s")
