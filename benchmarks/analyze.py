"""`predinf analyze` on a long CSV, beside `Stream.extend` on the same values."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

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


def run(shared: Path, quick: bool) -> Iterator[Row]:
    rows, repeats = (300_000, 1) if quick else (1_000_000, 3)
    times = _START + 60 * np.arange(rows)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "readings.csv")
        for kind in ("symbols", "numbers"):
            values = _values(kind, rows)
            _extend(values[:5000], times[:5000])  # loads the kernels
            start_up = min(_analyze(path, values[:20], times[:20]) for _ in range(repeats + 1))
            whole = min(_analyze(path, values, times) for _ in range(repeats))
            library = min(_extend(values, times) for _ in range(repeats))
            ratio = (whole - start_up) / library
            yield Row(
                f"`predinf analyze`, CSV of {rows:,} timed {kind}",
                f"{whole:.2f} s, of which start-up {start_up:.2f} s: {ratio:.1f}x",
                f"`Stream.extend`: {library:.2f} s",
                "at most 2x, plus start-up",
                ratio <= 2,
            )
