"""`predinf analyze` on a long CSV, beside `Stream.extend` on the same values."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import numpy as np
import polars as pl

from benchmarks.report import Row
from predinf_stream import Stream, processes

_START = 1_700_000_000


def _values(kind: str, rows: int) -> list[str] | np.ndarray:
    if kind == "symbols":
        return [{"0": "off", "1": "on"}[symbol] for symbol in processes.even().sample(rows, seed=0)]
    noise = np.random.default_rng(0).normal(0, 0.3, rows)
    return np.round(20 + 3 * np.sin(np.arange(rows) * 2 * np.pi / 1440) + noise, 2)


def _analyze(path: Path, values: list[str] | np.ndarray, times: np.ndarray) -> float:
    stamps = pl.from_epoch(pl.Series(times)).dt.strftime("%Y-%m-%d %H:%M:%S")
    pl.DataFrame({"timestamp": stamps, "value": values}).write_csv(path)
    command = [sys.executable, "-m", "predinf_service", "analyze", str(path), "--json"]
    started = time.perf_counter()
    output = subprocess.run(command, capture_output=True, check=True).stdout
    seconds = time.perf_counter() - started
    assert json.loads(output)["streams"][0]["n"] == len(values)
    return seconds


def _extend(values: list[str] | np.ndarray, times: np.ndarray) -> float:
    started = time.perf_counter()
    Stream().extend(values, times)
    return time.perf_counter() - started


def _cost(path: Path) -> tuple[float, float]:
    """The CPU-seconds and the peak megabytes of one run."""
    command = [sys.executable, "-m", "predinf_service", "analyze", str(path), "--json"]
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def _wide_and_long(folder: Path, repeats: int) -> Iterator[Row]:
    rng, path = np.random.default_rng(0), folder / "wide.csv"
    shapes = (1_000, 200, 5), (20, 2_000, 5), (10_000, 200, 50), (20, 20_000, 50)
    for rows, columns, target in shapes:
        walks = np.round(20 + rng.normal(0, 0.1, (rows, columns)).cumsum(axis=0), 2)
        pl.DataFrame(walks).with_columns(time=_START + 60 * pl.int_range(rows)).write_csv(path)
        seconds = median(_cost(path)[0] for _ in range(repeats))
        work = f"`predinf analyze`, {rows:,} rows by {columns:,} columns"
        yield Row(work, f"{seconds:.1f} CPU-s", target=f"{target} CPU-s", met=seconds <= target)
    path = folder / "bits.txt"
    lines = np.full(20_000_000, ord("\n"), np.uint8)
    lines[::2] = rng.integers(ord("0"), ord("2"), len(lines) // 2, np.uint8)
    lines.tofile(path)
    megabytes = median(_cost(path)[1] for _ in range(repeats))
    work = "`predinf analyze`, 20 MB of bits"
    yield Row(work, f"{megabytes:.0f} MB", target="400 MB", met=megabytes <= 400)


def run(shared: Path, quick: bool) -> Iterator[Row]:
    rows, repeats = (300_000, 1) if quick else (1_000_000, 3)
    times = _START + 60 * np.arange(rows)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "readings.csv")
        for kind in ("symbols", "numbers"):
            values = _values(kind, rows)
            _extend(values[:5000], times[:5000])  # loads the kernels
            start_up = median(_analyze(path, values[:20], times[:20]) for _ in range(repeats + 2))
            whole = median(_analyze(path, values, times) for _ in range(repeats))
            library = median(_extend(values, times) for _ in range(repeats))
            ratio = (whole - start_up) / library
            yield Row(
                f"`predinf analyze`, CSV of {rows:,} timed {kind}",
                f"{whole:.2f} s, of which start-up {start_up:.2f} s: {ratio:.1f}x",
                f"`Stream.extend`: {library:.2f} s",
                "at most 2x, plus start-up",
                ratio <= 2,
            )
        yield from _wide_and_long(Path(folder), repeats)
