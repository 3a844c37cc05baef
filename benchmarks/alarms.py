"""Alarms: the Numenta Anomaly Benchmark, false alarms, and changes of pattern. Nothing is timed."""

import runpy
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.report import Row
from benchmarks.sensors import nab_series
from predinf_stream import Stream, processes

# The detector was developed on seeds below this.
FIRST_SEED = 1000
READINGS = 50_000
TICKS = np.arange(READINGS)


def run(shared: Path, quick: bool) -> Iterator[Row]:
    yield from nab(shared, quick)
    yield from false_alarms(runs=1 if quick else 4, readings=5000 if quick else READINGS)
    yield from changes(runs=3 if quick else 60)


def nab(shared: Path, quick: bool) -> Iterator[Row]:
    score = runpy.run_path(str(shared / "nab_score.py"))["score"]
    series = list(nab_series(shared))[slice(6, 12) if quick else slice(None)]
    steps = {name: Stream().extend(values, times) for name, values, times in series}
    # The constants were chosen on every other file, in the order of their names.
    parts = list(steps), list(steps)[::2], list(steps)[1::2]
    for column, threshold, target in (("anomaly_score", None, 74), ("alarm", 0.5, 65)):
        whole, tuning, held_out = (
            score({name: getattr(steps[name], column) for name in part}, threshold)
            for part in parts
        )
        yield Row(
            f"NAB, `{column}`",
            f"{whole.score:.1f} ({whole.windows_found} windows, {whole.false_alarms} false)",
            f"tuning half {tuning.score:.1f}, other half {held_out.score:.1f}",
            f"{target} or more",
            whole.score >= target,
        )


def daily(rng):
    return np.sin(2 * np.pi * (TICKS / 288 + rng.random()))


def correlated(rng):
    return np.convolve(rng.normal(size=READINGS + 99), 0.9 ** np.arange(100), "valid")


UNCHANGING = {
    "normal noise": lambda rng: rng.normal(20, 1, READINGS),
    "uniform noise": lambda rng: rng.random(READINGS),
    "exponential noise": lambda rng: rng.exponential(size=READINGS),
    "lognormal noise": lambda rng: rng.lognormal(size=READINGS),
    "Poisson counts": lambda rng: rng.poisson(3, READINGS),
    "correlated noise": correlated,
    "a noisy daily cycle": lambda rng: 20 + 5 * daily(rng) + rng.normal(0, 0.7, READINGS),
    "a noisy daily square wave": lambda rng: (
        10 * (daily(rng) > 0.3) + rng.normal(20, 0.5, READINGS)
    ),
    "a trend with a daily cycle": lambda rng: (
        TICKS / 500 + 5 * daily(rng) + rng.normal(size=READINGS)
    ),
    "a counter with resets": lambda rng: np.cumsum(rng.poisson(10, READINGS)) % 70_000,
}


def false_alarms(runs: int, readings: int) -> Iterator[Row]:
    def row(name, samples):
        alarms = [Stream().extend(values, times).alarm for values, times in samples]
        count, total = sum(map(np.count_nonzero, alarms)), sum(map(len, alarms))
        target = "at most 1 in 50,000"
        return Row(
            f"False alarms: {name}", f"{count} in {total:,}", "", target, count * 50_000 <= total
        )

    suite = processes.suite(FIRST_SEED).values()
    samples = [list(machine.sample(readings, seed=FIRST_SEED)) for machine in suite]
    yield row("the suite", ((sample, None) for sample in samples))
    yield row("the suite as integers", ((list(map(int, sample)), None) for sample in samples))
    for name, make in UNCHANGING.items():
        times = [1.7e9 + 300.0 * TICKS[:readings], None] * runs
        rngs = map(np.random.default_rng, range(FIRST_SEED, FIRST_SEED + len(times)))
        yield row(name, zip((make(rng)[:readings] for rng in rngs), times, strict=True))


def changes(runs: int) -> Iterator[Row]:
    pairs = {
        "Golden Mean to Even": (processes.golden_mean(), processes.even()),
        "RRXOR to a fair coin": (processes.rrxor(), processes.coin(0.5)),
    }
    for name, (before, after) in pairs.items():
        for length in (1000, 5000):
            delays = []
            for seed in range(FIRST_SEED, FIRST_SEED + runs):
                stream = Stream()
                stream.extend(before.sample(length, seed=seed))
                alarms = stream.extend(after.sample(200, seed=seed + runs)).alarm
                delays.append(alarms.argmax() + 1 if alarms.any() else np.inf)
            caught = np.isfinite(delays).sum()
            yield Row(
                f"{name}, after {length:,} symbols",
                f"{caught} of {runs} within 200; median {np.median(delays):.0f}",
                target="95% of runs",
                met=caught >= 0.95 * runs,
            )
