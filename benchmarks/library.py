"""The speed of `Stream.update` and `Stream.extend`, refits included, beside river and emic."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from emic.inference import CSSR, CSSRConfig
from river.anomaly import HalfSpaceTrees

from benchmarks.report import Row
from predinf_stream import Stream, processes

SEED = 2000


def run(shared: Path, quick: bool) -> Iterator[Row]:
    scale = 20 if quick else 1
    for values in sources(3000).values():
        by_update(values)
        Stream().extend(values)
    yield from updates(200_000 // scale)
    yield from updates(20_000 // scale)
    yield from batches(1_000_000 // scale)
    yield from alphabets(1_000_000 // scale)
    yield lifetime(100_000_000 // scale**2)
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
    start = time.perf_counter()
    work(values)
    return len(values) / (time.perf_counter() - start)


def by_update(values) -> None:
    stream = Stream()
    for value in values:
        stream.update(value)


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
        cost = 1e6 / rate(stream.extend, values)
        if stream.n in (10**4, 10**5, 10**6, 10**7, 10**8):
            marks.append(f"{stream.n:,}: {cost:.2f} µs, {len(stream.to_bytes()) // 1000} KB")
    return Row("`extend` on one stream: cost per symbol and saved size, by age", "; ".join(marks))
