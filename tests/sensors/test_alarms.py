"""Each kind of fault gives one incident with its reason, and an unchanging stream gives none."""

import numpy as np
import pytest

from predinf_stream import Stream, processes

TICKS = np.arange(6000)
TIMES = 1.7e9 + 300.0 * TICKS
DAY = np.sin(TICKS * 2 * np.pi / 288)


def noise(seed=0):
    return np.random.default_rng(seed).normal(size=len(TICKS))


def golden_mean(count, seed=0):
    return list(processes.golden_mean().sample(count, seed=seed))


def incidents(values, times=None, **settings):
    """The starts of the incidents, having checked that they agree with the steps."""
    stream = Stream(**settings)
    steps = stream.extend(values, times)
    events = stream.take_events()
    starts, ends = events[::2], events[1::2]
    assert [start.n - 1 for start in starts] == np.flatnonzero(steps.alarm).tolist()
    assert [(end.id, end.event) for end in ends] == [(start.id, "end") for start in starts]
    assert ((steps.anomaly_score >= 0) & (steps.anomaly_score <= 1)).all()
    assert (steps.anomaly_score[steps.alarm] >= 0.5).all()
    return starts


def during(start, stop):
    return (start <= TICKS) & (stop > TICKS)


QUIET = {
    "normal noise": 20 + noise(),
    "uniform noise": np.random.default_rng(0).random(len(TICKS)),
    "skewed noise": np.random.default_rng(0).exponential(size=len(TICKS)),
    "coarse noise": np.round(21 + 0.05 * noise(), 1),
    "constant": np.full(len(TICKS), 3.3),
    "daily cycle": 20 + 5 * DAY + 0.5 * noise(),
    "trend and cycle": 0.002 * TICKS + 5 * DAY + 0.5 * noise(),
    "steady counter": 0.1 * TICKS,
    "symbols": golden_mean(len(TICKS)),
}


@pytest.mark.parametrize("times", [None, TIMES], ids=["untimed", "timed"])
@pytest.mark.parametrize("name", QUIET)
def test_an_unchanging_stream_raises_nothing(name, times):
    assert incidents(QUIET[name], times) == []


FAULTS = {
    "spike": (20 + noise() + 9 * during(4000, 4001), "level", 1),
    "lasting shift": (20 + noise() + 30 * during(4000, 6000), "level", 1),
    "small shift": (20 + noise() + 1.5 * during(4000, 6000), "level", 100),
    "stuck number": (np.where(during(4000, 4500), 20.1, 20 + noise()), "stuck", 20),
    "more noise": (20 + 5 * DAY + noise() * (0.2 + 0.6 * during(4000, 4300)), None, 50),
    "missed day": (20 + 5 * DAY * ~during(4032, 4176) + 0.3 * noise(), None, 70),
    "half load": (np.where(during(4000, 4005), 50, 100 * (TICKS // 50 % 2)) + noise(), None, 5),
    "spike on a trend": (0.05 * TICKS + noise() - 15 * during(4000, 4001), "surprise", 1),
}


@pytest.mark.parametrize("times", [None, TIMES], ids=["untimed", "timed"])
@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_one_incident(name, times):
    values, kind, delay = FAULTS[name]
    (start,) = incidents(values, times)
    assert 4000 < start.n <= 4000 + delay
    assert kind in (None, start.kind)
    assert "usual" in start.reason or "expected" in start.reason


def test_a_wild_reading_does_not_blind_the_stream():
    values = 20 + noise()
    values[[1000, 2000, 3000, 4000, 5000]] = [65_535, 30, 30, 30, 10]
    assert [start.n for start in incidents(values)] == [1001, 2001, 3001, 4001, 5001]


def test_a_weekly_cycle_is_learned():
    ticks = np.arange(24 * 7 * 12)
    busy = np.maximum(np.sin(ticks * 2 * np.pi / 24), 0) * (ticks // 24 % 7 < 5)
    busy[24 * 71 : 24 * 72] = 0  # An idle Tuesday, just like any Sunday.
    values = 20 + 10 * busy + 0.3 * noise()[: len(ticks)]
    assert [(start.n - 1) // 24 for start in incidents(values, 3600.0 * ticks)] == [71]


def test_a_forbidden_symbol_is_explained_each_time():
    symbols = list("abc" * 1000)
    symbols[1501] = symbols[2401] = "a"
    first, second = incidents(symbols)
    assert (first.n, second.n, first.kind) == (1502, 2402, "surprise")
    assert first.reason.startswith("Expected 'b' after 'b', 'c', 'a', but 'a' came")


def test_a_stuck_symbol():
    coin = np.random.default_rng(0).choice(["0", "1"], 4000).tolist()
    (start,) = incidents(coin[:3000] + ["1"] * 300 + coin[3000:])
    assert 3000 < start.n < 3070


@pytest.mark.parametrize("convert", [str, int])
def test_a_change_of_pattern_becomes_the_new_normal(convert):
    symbols = golden_mean(3000) + list(processes.even().sample(3000, seed=1))
    (start,) = incidents(list(map(convert, symbols)))
    assert 3000 < start.n <= 3200


def test_nothing_is_raised_during_the_warm_up():
    stream = Stream()
    steps = stream.extend([*noise()[:140], 1e6])
    assert stream.status == "learning"
    assert not steps.alarm.any()


def test_sensitivity_moves_the_threshold():
    values = 20 + np.clip(noise(), -3, 3)
    values[[2000, 4000]] = [24, 28]
    low, usual, high = (Stream(sensitivity=s).extend(values).alarm for s in (0.01, 1, 100))
    assert not low.any()
    assert np.flatnonzero(usual).tolist() == [4000]
    assert high[[2000, 4000]].all()


def test_an_on_off_load_with_a_wandering_period_raises_nothing():
    rng = np.random.default_rng(0)
    load = np.repeat([0, 90] * 300, rng.integers(9, 12, 600))
    assert incidents(load + rng.normal(0, 0.2, len(load))) == []


@pytest.mark.parametrize(
    "values",
    [np.round(100 - TICKS / 400), np.round(5000 + TICKS / 900, 1)],
    ids=["battery", "meter"],
)
def test_a_slow_creep_raises_nothing(values):
    assert incidents(values, TIMES) == []


def test_an_offset_changes_no_alarm():
    values = noise() + 9 * during(300, 301)
    assert [start.n for start in incidents(values + 101_325)] == [301]


def test_a_short_cycle_may_slip_its_phase():
    ticks = TICKS + 3 * (TICKS > 3000)
    starts = incidents(5 * np.sin(ticks * 2 * np.pi / 21) + noise())
    assert [start.reason for start in starts if "cycle" in start.reason] == []


def test_a_fast_sensor_caught_between_its_levels_soon_stops_alarming():
    random, ticks = np.random.default_rng(0), np.arange(60_000)
    values = np.where(ticks % 3000 > 2200, random.normal(130, 1, len(ticks)).round(), 0.0)
    values[3000::3000] = random.permutation(np.linspace(8, 116, 19)).round()
    starts = incidents(values, 1.7e9 + 1.5 * ticks)
    assert len([start for start in starts if start.n > 15_000]) <= 2
