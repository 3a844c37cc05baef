"""Forecasts an hour and a day ahead on real service metrics, and the time until a tank is low."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.report import Row
from predinf_stream import Stream

HOUR, DAY = 3600, 86_400
FIRST_DAY = 10
STRIDE = 5 * HOUR + 1020  # Between forecasts; it meets every time of day.
PEER_SERIES, PEER_STRIDE = 4, 10  # MSTL is slow, so it gets some of the series and of the moments.


def run(shared: Path, quick: bool) -> Iterator[Row]:
    folder = shared / "data" / "faults"
    paths = [path for name in ("wsd", "aiops") for path in sorted((folder / name).glob("*.npz"))]
    series = [(data["values"].astype(float), data["times"]) for data in map(np.load, paths)]
    results = [forecasts(*one) for one in series[: 2 if quick else None]]
    for after in (HOUR, DAY):
        ratios, covered = np.transpose([grade(result[after]) for result in results])
        # The rules were chosen on every other series.
        yield Row(
            f"{after // HOUR} h ahead: error over the better of the last value and yesterday's",
            f"median {np.median(ratios):.3f}; worst {ratios.max():.2f}; "
            f"{np.sum(ratios > 1.1)} of {len(ratios)} above 1.1",
            f"other half {np.median(ratios[1::2]):.3f}",
            "0.85; none above 1.1",
            bool(np.median(ratios) <= 0.85 and ratios.max() <= 1.1),
        )
        coverage = np.median(covered)
        yield Row(
            f"{after // HOUR} h ahead: coverage",
            f"median {coverage:.3f}; {covered.min():.2f} to {covered.max():.2f}",
            target="0.85 to 0.95",
            met=bool(0.85 <= coverage <= 0.95),
        )
    yield tank()
    every = max(len(results) // PEER_SERIES, 1)
    yield from beside_mstl(series[1::every][:PEER_SERIES], results[1::every][:PEER_SERIES])


def forecasts(values, times):
    """By distance ahead: the origin, the truth, the two baselines, the forecast and its seconds."""
    stream, done, rows = Stream(auto_refit=False), 0, {HOUR: [], DAY: []}
    for now in np.arange(times[0] + FIRST_DAY * DAY, times[-1] - DAY, STRIDE):
        stop = np.searchsorted(times, now, "right")
        stream.extend(values[done:stop], times[done:stop])
        done = stop
        for after, found in rows.items():
            then = times[stop - 1] + after
            truth, yesterday = np.searchsorted(times, (then, then - DAY))
            if times[truth] == then:
                start = time.process_time()
                prediction = stream.predict(after=after)
                seconds = time.process_time() - start
                known = values[truth], values[stop - 1], values[yesterday]
                found.append((stop, *known, prediction.expected, *prediction.interval, seconds))
    return {after: np.array(found) for after, found in rows.items()}


def grade(rows):
    _, truth, last, yesterday, expected, low, high, _ = rows.T
    baseline = min(np.abs(truth - last).mean(), np.abs(truth - yesterday).mean())
    return np.abs(truth - expected).mean() / baseline, np.mean((low <= truth) & (truth <= high))


def tank() -> Row:
    """Falls by 1.75 a day and is refilled every 40 days, as in the simulated home."""
    times = 900.0 * np.arange(70 * 96)
    noise = np.random.default_rng(0).normal(0, 0.1, len(times))
    levels, errors = np.round(90 - 70 * (times / DAY % 40) / 40 + noise, 1), []
    for day in (3, 7, 14, 25, 45, 60):
        stream = Stream(auto_refit=False)
        stream.extend(levels[: day * 96], times[: day * 96])
        truth = (60 / 1.75 - day % 40) * DAY + 900
        errors.append(abs(stream.time_until(30).expected / truth - 1))
    return Row(
        "An oil tank's time to a level", f"worst {max(errors):.1%}", "", "10%", max(errors) <= 0.1
    )


def beside_mstl(series, results) -> Iterator[Row]:
    from statsforecast.models import MSTL

    for after in (HOUR, DAY):
        ours, theirs, seconds = [], [], []
        for (values, times), result in zip(series, results, strict=True):
            rows = result[after][::PEER_STRIDE].copy()
            ours.append(grade(rows)[0])
            for row in rows:
                now = times[int(row[0]) - 1]
                recent = (times > now - FIRST_DAY * DAY) & (times <= now)
                slots = ((now - times[recent]) // 600).astype(int)
                counts = np.bincount(slots)
                means = np.bincount(slots, values[recent])[counts > 0] / counts[counts > 0]
                grid = np.interp(np.arange(len(counts)), np.flatnonzero(counts), means)[::-1]
                start = time.process_time()
                row[4] = MSTL(season_length=144).forecast(grid, after // 600)["mean"][-1]
                seconds.append((row[7], time.process_time() - start))
            theirs.append(grade(rows)[0])
        our_cost, their_cost = 1000 * np.median(seconds, axis=0)
        yield Row(
            f"{after // HOUR} h ahead, {len(seconds)} forecasts beside MSTL on ten-minute means",
            f"median {np.median(ours):.2f}, {our_cost:.1f} ms",
            f"MSTL {np.median(theirs):.2f}, {their_cost:.0f} ms",
        )
