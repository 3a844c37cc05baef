"""Forecasts of real series, one reading ahead. Nothing is timed."""

import csv
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.report import Row
from predinf_stream import Stream

LABELS = {"occupancy", "anomaly", "changepoint"}


def run(shared: Path, quick: bool) -> Iterator[Row]:
    rows = slice(1000 if quick else None)
    sensors = list(sensor_series(shared))
    real = [series for series in nab_series(shared) if series[0].startswith("real")]
    for title, group in (("sensor", sensors), ("real NAB", real)):
        for timed in (True, False):
            scores = {
                name: forecast_scores(
                    values[rows], times[rows] if timed and times is not None else None
                )
                for name, values, times in group[: 3 if quick else None]
            }
            yield from summary(f"{title} series, {'with' if timed else 'without'} times", scores)


def columns(path: Path):
    """Each column of readings, with the first column's times if there are several."""
    with path.open(newline="", encoding="utf-8") as file:
        rows = csv.reader(file, delimiter=";" if path.name.startswith("skab") else ",")
        table = list(zip(*rows, strict=True))
    times = np.array(table.pop(0)[1:], "datetime64[s]").astype(float) if len(table) > 1 else None
    return [(name, np.array(cells, float), times) for name, *cells in table if name not in LABELS]


def sensor_series(shared: Path):
    for path in sorted((shared / "data" / "sensors").glob("*.csv")):
        for name, values, times in columns(path):
            yield path.stem if name == "value" else f"{path.stem}/{name}", values, times


def nab_series(shared: Path):
    folder = shared / "data" / "nab"
    for name in sorted(path.relative_to(folder).as_posix() for path in folder.glob("*/*.csv")):
        yield name, *columns(folder / name)[0][1:]


def forecast_scores(values, times):
    """After the warm-up: the interval's coverage, and the error over that of the last value."""
    stream, rows = Stream(), []
    for i, value in enumerate(values.tolist()):
        if stream.status == "ready":
            prediction = stream.predict()
            rows.append((value, stream.value, prediction.expected, *prediction.interval))
        stream.update(value, None if times is None else times[i])
    value, last, expected, low, high = np.transpose(rows)
    ratio = (np.abs(value - expected).mean() + 1e-12) / (np.abs(value - last).mean() + 1e-12)
    return np.mean((low <= value) & (value <= high)), ratio


def summary(title: str, scores) -> Iterator[Row]:
    coverage, ratio = np.transpose(list(scores.values()))
    for work, figures, met, target in (
        (
            "Coverage of the 90% interval",
            coverage,
            (coverage >= 0.87) & (coverage <= 0.93),
            "0.87 to 0.93",
        ),
        ("Mean absolute error over the last value's", ratio, ratio <= 1 + 1e-9, "at most 1"),
    ):
        misses = [
            f"{Path(name).stem} {x:.3f}"
            for name, x, ok in zip(scores, figures, met, strict=True)
            if not ok
        ]
        yield Row(
            f"{work}, {title}",
            f"median {np.median(figures):.3f}; {met.sum()} of {len(met)} on target",
            ", ".join(misses),
            target,
            bool(met.all()),
        )
