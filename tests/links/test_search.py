"""`links`: what is found, what is not, and what it accepts."""

import numpy as np
import pytest

from predinf_stream import links
from predinf_stream.links.series import SeriesRecorder
from tests.support.linked import START, breaking, clock, network, smoothed, switching


def pairs(found):
    return {(link.source, link.target) for link in found}


def test_a_network_is_found_with_its_lags_strongest_first():
    values, times, truth = network(20, 20, 4032, seed=2)
    found = links(values, times)
    assert {(k.source, k.target): k.lag / 300 for k in found} == truth
    assert [k.bits for k in found] == sorted((k.bits for k in found), reverse=True)


def test_bits_are_those_of_the_generator():
    source, noise = np.random.default_rng(0).normal(size=(2, 4000))
    [link] = links({"a": source, "b": smoothed(2 * np.roll(source, 30) + noise, 0.8)}, clock(4000))
    assert (link.lag, link.bits) == (30 * 300, pytest.approx(np.log2(5) / 2, abs=0.05))


def test_a_chain_and_a_fork_give_only_their_direct_links():
    noise = np.random.default_rng(1).normal(size=(4, 2000))
    middle = np.roll(noise[0], 2) + noise[1]
    streams = {"a": noise[0], "b": middle, "c": np.roll(middle, 1) + noise[2]}
    streams["d"] = np.roll(noise[0], 6) + noise[3]
    assert pairs(links(streams, clock(2000))) == {("a", "b"), ("b", "c"), ("a", "d")}


def test_of_two_sources_that_say_the_same_one_is_named():
    streams = breaking("numbers", 1500, 1500, seed=0)
    [link] = links(streams | {"copy": 3 * streams["source"] + 1}, clock(1500))
    assert link.target == "target"
    assert link.bits > 0.4


@pytest.mark.parametrize("days", [1.5, 10])
def test_a_shared_day_of_any_shape_is_no_link(days):
    rng, times = np.random.default_rng(2), clock(int(days * 288))
    hour = times % 86_400 / 3600
    shapes = [(hour > 8) & (hour < 17), np.clip(np.sin((hour - 6) / 12 * np.pi), 0, None), hour]
    streams = {
        f"s{k}": shapes[k % 3] + rng.uniform(0.02, 0.5) * rng.standard_t(4, len(times))
        for k in range(24)
    }
    streams |= {f"door{k}": rng.random(len(times)) < 0.05 + 0.6 * shapes[0] for k in range(4)}
    assert links(streams, times) == []


def test_wandering_streams_counters_and_like_cycles_are_no_links():
    rng = np.random.default_rng(3)
    streams = {f"walk{k}": np.cumsum(rng.normal(size=1500)) for k in range(4)}
    streams |= {f"meter{k}": np.cumsum(rng.poisson(2, 1500)) for k in range(3)}
    streams |= {f"cycle{k}": (np.arange(1500) + 9 * k) % 37 < 5 for k in range(2)}
    assert links(streams, clock(1500)) == []


def test_one_coincidence_is_no_link():
    streams = dict(zip("ab", np.random.default_rng(4).normal(size=(2, 2000)), strict=True))
    streams["a"][1000:1060] *= 30
    streams["b"][1002:1062] = streams["a"][1000:1060]
    assert links(streams, clock(2000)) == []


def test_streams_may_report_at_their_own_times():
    rng = np.random.default_rng(5)
    heater, minutes = switching(rng, 20_000), clock(20_000, 60.0)
    room = smoothed(0.1 * np.roll(heater, 20) + rng.normal(0, 0.03, 20_000), 0.99)
    changes, seen = np.flatnonzero(np.diff(heater, prepend=1)), np.cumsum(rng.integers(4, 7, 3900))
    values = {"heater": np.where(heater[changes], "on", "off"), "room": room[seen]}
    [link] = links(values, {"heater": minutes[changes], "room": minutes[seen] + 7})
    assert (link.source, link.lag) == ("heater", pytest.approx(1200, abs=300))


def test_a_stream_that_only_reports_its_changes_can_be_a_target():
    rng = np.random.default_rng(6)
    opened = START + np.cumsum(600 + rng.exponential(3000, 200))
    times = {"door": np.sort([*opened, *opened + 30]), "lamp": opened + 10}
    times["lamp"] = np.sort([*times["lamp"], *times["lamp"] + rng.uniform(100, 500, 200)])
    [link] = links({"door": ["open", "shut"] * 200, "lamp": ["on", "off"] * 200}, times)
    assert (link.source, link.target, link.lag) == ("door", "lamp", pytest.approx(10))


def test_a_slow_effect_is_found_in_quick_readings():
    rng = np.random.default_rng(7)
    heater = np.repeat(switching(rng, 800), 30)
    room = smoothed(0.001 * np.roll(heater, 300), 0.9995) + rng.normal(0, 0.03, len(heater))
    [link] = links({"heater": heater, "room": room}, clock(len(heater), 2.0))
    assert (link.source, link.lag) == ("heater", pytest.approx(600, abs=120))


def test_gaps_glitches_words_and_disorder_change_nothing():
    streams, times = breaking("heater", 2000, 2000, seed=1), clock(2000)
    [clean] = links(streams, times)
    room = streams["room"].tolist()
    room[100], room[500], room[900], room[1300] = None, -127.0, "unavailable", 3.4e38
    times[1500:] += 86_400
    times[700], times[800] = np.nan, 4e9
    [link] = links({"heater": streams["heater"][::-1], "room": room[::-1]}, iter(times[::-1]))
    assert (link.source, link.lag) == ("heater", clean.lag) == ("heater", 900)
    assert link.bits == pytest.approx(clean.bits, rel=0.1)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("times", [None, np.zeros(600), clock(600).astype("datetime64[s]")])
def test_odd_streams_are_harmless(times):
    rng = np.random.default_rng(8)
    streams = {
        "constant": np.ones(600),
        "missing": [None] * 600,
        "huge": 1e29 * rng.normal(size=600),
        "tiny": 1e-300 * rng.normal(size=600),
        "names": [f"id{k}" for k in range(600)],
        "ramp": np.arange(600),
        "flip": [True, False] * 300,
        "spikes": (rng.random(600) < 0.02) * rng.exponential(1e6, 600),
    }
    assert links(streams, times) == links({}) == links({"a": [], "b": [1]}) == []


def test_without_times_a_lag_counts_readings():
    assert [link.lag for link in links(breaking("symbols", 800, 800, seed=0))] == [3]


def test_an_error_names_the_stream():
    with pytest.raises(ValueError, match="b: 2 readings need 2 times, not 3"):
        links({"a": [1, 2, 3], "b": [1, 2]}, [0, 1, 2])
    with pytest.raises(ValueError, match="b: there are no times"):
        links({"a": [1], "b": [1]}, {"a": [0]})


def test_a_recorder_is_bounded_and_reaches_far_back():
    recorder = SeriesRecorder(300)
    for second in range(9_000):
        recorder.add(START + second, float(second))
        assert len(recorder.times) < 300
    times = np.array(recorder.times)
    assert times[-1] - times[0] > 7_000
    assert set(np.diff(times[times >= recorder.whole_from])) == {1.0}
