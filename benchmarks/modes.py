"""Modes of real fridges, simulated programmes and noise, each foretold before it is seen."""

import time
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np

from benchmarks.report import Row
from predinf_stream import Stream
from predinf_stream.modes.stage import Modes
from tests.support import appliances, series

THRESHOLD = 25.0  # watts
WEEK = 7 * 86_400


def run(shared: Path, quick: bool) -> Iterator[Row]:
    rows = slice(4000 if quick else None)
    home = {}
    for path in sorted((shared / "data" / "faults" / "home").glob("*.npz")):
        data = np.load(path)
        home[path.stem] = data["values"][rows].astype(float), data["times"][rows].astype(float)
    for name, (values, times) in home.items():
        if name.startswith("Refrigerator") and values.min() < THRESHOLD:
            changed = np.append(True, np.diff(values) != 0)
            jumped = np.append(True, np.diff(values > THRESHOLD))
            for how, kept in (("30 s", ...), ("each change", changed), ("each switch", jumped)):
                yield fridge(f"Fridge {name[-6:]}, {how}", values[kept], times[kept])
    for name, steps in (("Dishwasher", appliances.DISHWASHER), ("Washer", appliances.WASHER)):
        for how, every, on_change in (
            ("2 s", 2, False),
            ("30 s", 30, False),
            ("5 min and each switch", 300, True),
            ("each switch", None, True),
        ):
            yield programme(f"{name}, {how}", steps, every, on_change, 2 if quick else 10)
    yield quiet(home)
    yield from without_modes(4000 if quick else 100_000)


def fridge(work, values, times) -> Row:
    """Beside the median of the earlier stays that lasted at least as long, told the threshold."""
    stream, on = Stream(auto_refit=False), values > THRESHOLD
    switches = np.flatnonzero(np.diff(on)) + 1
    gaps = np.cumsum(np.diff(times, prepend=times[0]) > 2 * 3600)
    lengths, errors, covered, unknown = ([], []), [], [], 0
    stream.extend(values[: switches[0]], times[: switches[0]])
    for first, end in pairwise(switches):
        earlier, whole = np.array(lengths[int(on[first])]), gaps[first] == gaps[end]
        for i in range(first, end):
            stream.update(values[i], times[i])
            if not whole or len(earlier) < 10 or (i - first) % 5:
                continue
            age, left = times[i] - times[first], times[end] - times[i]
            if (wait := stream.time_until(THRESHOLD)) is None:
                unknown += 1
                continue
            longer = earlier[earlier >= age]
            baseline = np.median(longer) - age if len(longer) else 0.0
            errors.append((abs(wait.expected - left), abs(baseline - left)))
            covered.append(wait.interval[0] <= left <= wait.interval[1])
        if whole:
            lengths[int(on[first])].append(times[end] - times[first])
    ours, theirs = np.mean(errors, axis=0) / 60
    measured = (
        f"{len(stream.modes)} modes; off by {ours:.1f} min, {ours / theirs:.2f} times; "
        f"covers {np.mean(covered):.0%}; unknown {unknown / (unknown + len(errors)):.1%}"
    )
    met = bool(len(stream.modes) <= 4 and ours <= 1.2 * theirs)
    return Row(work, measured, f"baseline {theirs:.1f} min", "4 modes, 1.2 times", met)


def programme(work, steps, every, on_change, seeds) -> Row:
    """The time to the end of the sixth run, asked in the middle of each step and at its start."""
    exact, errors = 0, []
    for seed in range(seeds):
        stays = [*appliances.programme(steps, 6, seed), (0, 3600)]
        values, times = appliances.report(stays, every, on_change, seed=seed)
        ends = appliances.MONDAY + np.cumsum([seconds for _, seconds in stays])[:-1]
        bounds = ends[-len(steps) - 1 :]
        stream, done = Stream(auto_refit=False), np.searchsorted(times, bounds[0])
        stream.extend(values[:done], times[:done])
        exact += len(stream.modes) == len(steps) + 1
        for moment in np.sort([*bounds[:-1] + (every or 0), *(bounds[:-1] + bounds[1:]) / 2]):
            part = slice(done, done := np.searchsorted(times, moment, side="right"))
            stream.extend(values[part], times[part])
            wait, left = stream.time_until(10), bounds[-1] - stream.time
            errors.append(abs((wait.expected if wait else 0) - left) / (bounds[-1] - bounds[0]))
    measured = (
        f"the steps as modes in {exact} of {seeds}; "
        f"off by {np.mean(errors):.1%} of the run, at worst {max(errors):.1%}"
    )
    return Row(work, measured, "", "all, 10%", bool(exact == seeds and max(errors) <= 0.1))


def quiet(home) -> Row:
    alarms = notices = weeks = 0
    for values, times in home.values():
        modes = Modes()
        modes.take_many(values, times)
        found = [finding.habit for finding in modes.take_findings() if finding.cause != "recovered"]
        alarms, notices = alarms + sum(found), notices + len(found) - sum(found)
        weeks += (times[-1] - times[0]) / WEEK
    measured = f"{alarms / weeks:.2f} alarms and {notices / weeks:.2f} notices a week"
    return Row(f"Findings on {len(home)} healthy appliances", measured)


def without_modes(count) -> Iterator[Row]:
    times, shares, costs = appliances.MONDAY + 60.0 * np.arange(count), {}, []
    for seed in range(3):
        for name, values in series.without_levels(count, seed).items():
            started = time.process_time()
            levels = Modes().take_many(values, times)
            costs.append((time.process_time() - started) / count * 1e6)
            shares[name, seed] = np.isfinite(levels).mean()
    found = ", ".join(f"{name} {share:.1%}" for (name, _), share in shares.items() if share)
    measured = f"in force in {sum(map(bool, shares.values()))} of {len(shares)} runs"
    yield Row("Noise and smooth series", measured, found, "no modes", not found)
    measured = f"{np.mean(costs):.2f} µs a reading, at most {max(costs):.2f}"
    yield Row("The stage's cost on them", measured, "", "1 µs", bool(np.mean(costs) < 1))
