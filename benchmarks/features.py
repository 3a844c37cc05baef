"""What each question to a stream, and each command on a file, costs on real series of two sizes."""

import statistics
import tempfile
import timeit
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import rig
from benchmarks.commands import median_seconds
from benchmarks.report import Row
from predinf_service.engine import warm_up
from predinf_stream import Stream, fit, links
from tests.support.programs import PREDINF

SIZES = 3_000, 30_000
QUESTIONS: dict[str, Callable[[Stream], object]] = {
    "`predict()`": lambda stream: stream.predict(),
    "`predict(after=86400)`": lambda stream: stream.predict(after=86_400),
    "`time_until(x)`": lambda stream: stream.time_until(2 * stream.value + 50),
    "`information()`": lambda stream: stream.information(),
    "`hierarchy()`": lambda stream: stream.hierarchy(),
    "`to_bytes()` and back": lambda stream: Stream.from_bytes(stream.to_bytes()),
}


def series(shared: Path, name: str, index: int) -> tuple[np.ndarray, np.ndarray]:
    stored = np.load(sorted((shared / "data" / "faults" / name).glob("*.npz"))[index])
    return stored["values"].astype(float), stored["times"].astype(float)


def milliseconds(work: Callable[..., object], *arguments: object) -> str:
    work(*arguments)
    seconds = statistics.median(timeit.repeat(lambda: work(*arguments), number=1, repeat=3))
    return f"{1000 * seconds:,.2f} ms"


def questions(shared: Path) -> Iterator[Row]:
    for what, name in (("a service metric", "wsd"), ("an appliance", "home")):
        streams, (values, times) = [Stream() for _ in SIZES], series(shared, name, 7)
        for stream, size in zip(streams, SIZES, strict=True):
            stream.extend(values[:size], times[:size])
        for work, ask in QUESTIONS.items():
            yield Row(f"{work}, {what}", "; ".join(milliseconds(ask, each) for each in streams))


def batches(shared: Path) -> Iterator[Row]:
    letters = (shared / "data" / "symbols" / "alice29.txt").read_text("utf-8").split()
    yield Row("`fit`, English", "; ".join(milliseconds(fit, letters[:size]) for size in SIZES))
    found = [series(shared, "wsd", index)[0] for index in range(1, 41, 4)]
    tables = [{str(i): values[:size] for i, values in enumerate(found)} for size in SIZES]
    yield Row("`links`, 10 metrics", "; ".join(milliseconds(links, table) for table in tables))


def commands(shared: Path, folder: Path) -> Iterator[Row]:
    (values, times), paths = series(shared, "home", 7), [folder / f"{n}.csv" for n in SIZES]
    for path, size in zip(paths, SIZES, strict=True):
        pl.DataFrame({"time": times[:size], "power": values[:size]}).write_csv(path)
    for options in ((), ("--html", folder / "out.html"), ("--readings", folder / "out.csv")):
        took = (median_seconds(3, *PREDINF, "analyze", path, *options) for path in paths)
        work = " ".join(("predinf analyze", *options[:1]))
        yield Row(f"`{work}`, an appliance", "; ".join(f"{each:.1f} s" for each in took))
    with rig.broker() as mosquitto, rig.serve(mosquitto).ready() as served:
        command = *PREDINF, "import", "--http", served.url
        took = (
            statistics.median(
                median_seconds(1, *command, path, "--under", f"{path.stem}/{run}")
                for run in range(3)
            )
            for path in paths
        )
        yield Row("`predinf import`, an appliance", "; ".join(f"{each:.1f} s" for each in took))


def run(shared: Path, quick: bool) -> Iterator[Row]:
    warm_up()
    yield Row("Readings", "; ".join(f"{size:,}" for size in SIZES))
    yield from questions(shared)
    yield from batches(shared)
    with tempfile.TemporaryDirectory() as folder:
        yield from commands(shared, Path(folder))
