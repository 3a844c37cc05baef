"""The speed of `Stream.update` and `Stream.extend`, refits included, beside their peers."""

import statistics
import timeit
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import stumpy
from emic.inference import CSSR, CSSRConfig
from river.anomaly import HalfSpaceTrees

from benchmarks.report import Row
from predinf_stream import Stream, processes
from predinf_stream.forecast import analog

SEED = 2000


def run(shared: Path, quick: bool) -> Iterator[Row]:
    scale = 20 if quick else 1
    for values in sources(3000).values():
        by_update(values)
        Stream().extend(values)
    yield from real_numbers(shared)
    yield likest_stretch(20_000 // scale)
    yield from updates(50_000 // scale)
    yield from batches(1_000_000 // scale)
    yield from alphabets(1_000_000 // scale)
    yield lifetime(10_000_000 // scale**2)
    text = (shared / "data" / "symbols" / "alice29.txt").read_text("utf-8").split()
    yield Row("`extend`, English text, 134,349 symbols", f"{rate(by_extend, text):,.0f} /s")


def sources(n: int) -> dict[str, list]:
    random = np.random.default_rng(SEED)
    suite = list(processes.suite(SEED).values())
    restless = [s for k in range(n // 1000) for s in suite[k % len(suite)].sample(1000, k)]
    return {
        "the Even process": processes.even().sample(n, SEED),
        "8 states over 4 symbols": processes.random_machine(8, 4, SEED).sample(n, SEED),
        "pure noise": processes.coin(0.5).sample(n, SEED),
        "a constant": ["on"] * n,
        "a new machine every 1,000": restless,
        "a noisy cycle of numbers": (np.sin(np.arange(n) / 46) + random.normal(0, 0.1, n)).tolist(),
    }


def rate(work, values) -> float:
    """The median of three runs."""
    return len(values) / statistics.median(timeit.repeat(lambda: work(values), number=1, repeat=3))


def by_update(values) -> None:
    stream = Stream()
    for value in values:
        stream.update(value)


def by_timed_update(readings) -> None:
    stream = Stream()
    for value, time in readings:
        stream.update(value, time)


def by_extend(values) -> None:
    Stream().extend(values)


def by_river(values) -> None:
    trees = HalfSpaceTrees(seed=0)
    for value in values:
        features = {"x": value}
        trees.score_one(features)
        trees.learn_one(features)


def by_cssr(values) -> None:
    CSSR(CSSRConfig(max_history=4)).infer(values)


def compared(work: str, ours: float, peer: str, theirs: float, factor: int) -> Row:
    measured = f"{ours:,.0f} /s, {ours / theirs:.1f}×"
    return Row(work, measured, f"{peer} {theirs:,.0f} /s", f"{factor}×", ours >= factor * theirs)


def updates(n: int) -> Iterator[Row]:
    for name, values in sources(n).items():
        ranks = np.unique(values, return_inverse=True)[1]
        theirs = rate(by_river, (ranks / max(ranks.max(), 1)).tolist())
        yield compared(f"`update`, {n:,} of {name}", rate(by_update, values), "river", theirs, 2)


def real_numbers(shared: Path) -> Iterator[Row]:
    """Every fourth series of each set, from the first reading. Each row is their median."""
    for name in ("wsd", "aiops", "home"):
        updates, rivers, extends = [], [], []
        for path in sorted((shared / "data" / "faults" / name).glob("*.npz"))[1::4][:5]:
            values, times = (np.load(path)[key].astype(float) for key in ("values", "times"))
            readings = list(zip(values.tolist(), times.tolist(), strict=True))
            updates.append(rate(by_timed_update, readings))
            rivers.append(rate(by_river, ((values - values.min()) / np.ptp(values)).tolist()))
            extends.append(rate(lambda x, times=times: Stream().extend(x, times), values))
        ours, theirs, batch = map(statistics.median, (updates, rivers, extends))
        yield compared(f"`update`, timed numbers of `{name}`", ours, "river", theirs, 3)
        cost = 1e6 / batch
        yield Row(f"`extend`, the same of `{name}`", f"{cost:.1f} µs", "", "6 µs", cost <= 6)


def likest_stretch(n: int) -> Row:
    """Ours is all of `extend`, which searches three memories; stumpi searches one of their size."""
    values = np.sin(np.arange(n) / 46) + np.random.default_rng(SEED).normal(0, 0.1, n)
    profile = stumpy.stumpi(np.resize(values, analog.POINTS), analog.STRETCH, normalize=False)
    theirs = rate(lambda some: list(map(profile.update, some)), values[: n // 10])
    return compared("The likest earlier stretch", rate(by_extend, values), "stumpi", theirs, 20)


def batches(n: int) -> Iterator[Row]:
    for name, values in sources(n).items():
        work, ours = f"`extend`, {n:,} of {name}", rate(by_extend, values)
        if isinstance(values[0], str):
            yield compared(work, ours, "CSSR", rate(by_cssr, values), 2 if "new" in name else 8)
        else:
            yield Row(work, f"{ours:,.0f} /s")


def alphabets(n: int) -> Iterator[Row]:
    for size in 2, 16, 256:
        values = np.random.default_rng(SEED).integers(size, size=n).astype(str).tolist()
        yield Row(f"`extend`, noise over {size} symbols", f"{1e6 / rate(by_extend, values):.2f} µs")


def lifetime(n: int) -> Row:
    machine, stream, marks = processes.random_machine(6, 2, SEED), Stream(), []
    while stream.n < n:
        values = machine.sample(int(np.clip(9 * stream.n, 10_000, 1_000_000)), stream.n)
        cost = 1e6 * timeit.timeit(partial(stream.extend, values), number=1) / len(values)
        if stream.n in (10**4, 10**5, 10**6, 10**7):
            marks.append(f"{stream.n:,}: {cost:.2f} µs, {len(stream.to_bytes()) // 1000} KB")
    return Row("`extend` on one stream: cost per symbol and saved size, by age", "; ".join(marks))
