"""The stage's kernels against plain twins, and its state through batches, restarts and damage."""

import math
from collections import Counter

import msgspec
import numpy as np
import pytest

from predinf_stream.modes import runs as r
from predinf_stream.modes.clusters import SEPARATION, cluster
from predinf_stream.modes.stage import Modes, SavedModes
from predinf_stream.modes.table import best_partition, evidence
from predinf_stream.modes.tails import upper_tail
from tests.support import appliances
from tests.support.appliances import DAY, DISHWASHER, MONDAY, report


def restored(modes):
    stored = msgspec.msgpack.encode(modes.save())
    return Modes.load(msgspec.msgpack.decode(stored, type=SavedModes))


def plain_runs(values, times, bands):
    def band_of(value):
        return next((i for i, (low, high) in enumerate(bands) if low <= value <= high), None)

    runs = []
    for i, value in enumerate(values):
        if runs:
            band, mean = band_of(values[runs[-1][0]]), np.mean(values[runs[-1]])
            near = abs(value - mean) <= r.DEADBAND * min(abs(mean), np.ptp(values[: i + 1]))
            if near if band is None else band_of(value) == band:
                runs[-1].append(i)
                continue
        runs.append([i])
    for run in runs:
        own, pauses = values[run], np.diff(times[run[0] : run[-1] + 2]).tolist() or [0]
        moments = own.mean(), own.var() * len(own), np.sum(np.diff(own) ** 2)
        yield times[run[0]], len(run), *moments, own.min(), own.max(), max(pauses), pauses[-1]


def test_runs_match_their_twin():
    rng = np.random.default_rng(0)
    values = np.repeat(rng.choice([5, 50, 100], 60), 5) + rng.normal(0, 3, 300)
    times, bands = np.cumsum(rng.exponential(30, 300)), np.array([[-5.0, 15.0]])
    state, runs = r.new_state(r.NUMBER), np.zeros((301, r.COLUMNS))
    assert r.advance_many(state, runs, bands, values, times, 0) == 300
    expected = list(plain_runs(values, times, bands))
    np.testing.assert_allclose(runs[: int(state[r.USED])], expected, atol=1e-9)


def plain_clusters(values, variance):
    """For equal weights and variances."""

    def describe(group):
        low, middle, high = (group[int(share * len(group))] for share in (0.16, 0.5, 0.84))
        inner = variance * (int(0.84 * len(group)) - int(0.16 * len(group)) + 1) / len(group) / 0.68
        return middle, math.sqrt((high - low) ** 2 / 4 + inner)

    groups = [[value] for value in sorted(values)]
    while len(groups) > 1:
        middles, spreads = np.array([describe(group) for group in groups]).T
        ratios = np.diff(middles) / (spreads[1:] + spreads[:-1])
        if ratios[best := ratios.argmin()] >= SEPARATION:
            break
        groups[best : best + 2] = [groups[best] + groups[best + 1]]
    return [next(i for i, group in enumerate(groups) if value in group) for value in values]


@pytest.mark.parametrize("seed", range(5))
def test_clusters_match_their_twin(seed):
    rng = np.random.default_rng(seed)
    values, ones = rng.choice([0, 6, 30, 100], 47) + rng.normal(0, 1, 47), np.ones(47)
    assert cluster(values, ones, 0.01 * ones).tolist() == plain_clusters(values.tolist(), 0.01)


@pytest.mark.parametrize("start", [[0] * 6, [0, 1, 2, 3, 4, 5], [0, 1, 0, 1, 0, 1]])
def test_the_bottleneck_reaches_the_partition_with_the_most_evidence(start):
    joint = np.array([[9, 0, 1], [7, 1, 0], [0, 8, 0], [1, 9, 0], [0, 0, 6], [0, 1, 9]], float)
    found = best_partition(joint, np.array(start))
    every = (np.unique(groups, return_inverse=True)[1] for groups in np.ndindex(1, *[3] * 5))
    assert evidence(joint, found) == pytest.approx(max(evidence(joint, g) for g in every))
    assert len(set(found)) == 3


def test_the_table_counted_as_stays_come_and_go_equals_a_recount():
    rng, modes = np.random.default_rng(0), Modes()
    levels = np.array([0, 100, 1000])[np.cumsum(rng.integers(1, 3, 700)) % 3]
    modes.take_many(*report([(x, rng.choice([300, 3000])) for x in levels], every=60))
    model = modes._model
    counted = Counter(model.table._counts)
    model.table.recount(model.stays)
    assert counted == model.table._counts
    assert counted.total() > 200


@pytest.mark.parametrize("count", [5, 20, 100])
@pytest.mark.parametrize("draw", ["normal", "exponential"])
def test_a_tail_s_chance_is_not_understated(count, draw):
    samples = getattr(np.random.default_rng(0), draw)(size=(4000, count + 1)).tolist()
    passed = [upper_tail(sorted(seen)).bits(new) >= 6 for new, *seen in samples]
    assert 2**-10 < np.mean(passed) < 1.4 * 2**-6


def eventful(seed):
    """Programmes, cycles and noise in turn, with glitches, gaps and a clock that jumps."""
    rng = np.random.default_rng(seed)
    wild = [(rng.choice([0, 5, 95, 400, 2000]), rng.lognormal(6, 1.5)) for _ in range(80)]
    parts = [appliances.fridge(150, seed), appliances.programme(DISHWASHER, 5, seed), wild]
    stays = [stay for part in rng.permutation(3) for stay in parts[part]]
    values, times = report(stays, [None, 300, 600][seed % 3], on_change=True, seed=seed)
    values[rng.random(len(values)) < 0.005] = rng.choice([65_535, -1e30, math.nan])
    jumps = rng.choice([0, DAY, -DAY, -30 * DAY], len(times), p=[0.997, 0.002, 0.0007, 0.0003])
    return values, times + np.cumsum(jumps)


def answers(modes):
    outlook = modes.outlook()
    ahead = outlook and (outlook.time_left(), outlook.time_until(50.0), outlook.numbers(1, 600.0))
    return modes.modes, modes.deadline, modes.information(), ahead


@pytest.mark.parametrize("kind", ["number", "symbol", "counter"])
@pytest.mark.parametrize("seed", range(3))
def test_batches_and_restarts_change_nothing(seed, kind):
    values, times = eventful(seed)
    if kind == "symbol":
        values = [f"{value:.0e}" for value in values]
    elif kind == "counter":
        values = np.nancumsum(abs(values))
    single, batched, levels, findings = Modes(kind), Modes(kind), [], []
    cuts = np.sort(np.random.default_rng(seed).integers(len(times), size=12)).tolist()
    for first, end in zip([0, *cuts], [*cuts, len(times)], strict=True):
        levels, findings = [], []
        for index in range(first, end):
            levels.append(single.take(values[index], times[index]))
            findings += [found._replace(index=index - first) for found in single.take_findings()]
        np.testing.assert_array_equal(
            batched.take_many(values[first:end], times[first:end]), levels
        )
        assert batched.take_findings() == findings
        batched = restored(batched)
        assert batched.save() == single.save()
        assert answers(batched) == answers(single)


def test_one_time_far_in_the_future_costs_a_few_readings():
    values, times = report(appliances.fridge(60))
    times[3000] += 1000 * DAY
    modes = Modes()
    modes.take_many(values, times)
    assert [round(mode.duration / 300) for mode in modes.modes] == [7, 3]
    assert modes.outlook().time_left().expected < 300
    assert modes.take_findings() == []


def test_the_state_stays_small():
    busy, noisy = Modes(), Modes()
    busy.take_many(*report(appliances.fridge(1500), every=300, on_change=True))
    noisy.take_many(np.random.default_rng(0).normal(size=50_000), MONDAY + np.arange(50_000.0))
    assert len(msgspec.msgpack.encode(busy.save())) < 12_000
    assert len(msgspec.msgpack.encode(noisy.save())) < 2000


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (("recorder", "room"), 0),
        (("recorder", "state"), [0.0]),
        (("recorder", "runs"), [1.0]),
        (("model", "levels"), []),
        (("model", "stays", "variants"), []),
        (("model", "table", "edges"), []),
        (("progress", "symbols"), {"a": 7}),
    ],
)
def test_damage_is_refused(path, value):
    modes = Modes()
    modes.take_many(*report(appliances.fridge(10)))
    saved = part = msgspec.to_builtins(modes.save())
    for key in path[:-1]:
        part = part[key]
    part[path[-1]] = value
    with pytest.raises(ValueError):
        Modes.load(msgspec.convert(saved, SavedModes))
