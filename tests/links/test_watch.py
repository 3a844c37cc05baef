"""Links found as readings come: their use, their breaking, and the bounds on the work."""

import re

import numpy as np
import pytest

from predinf_stream.links import online
from predinf_stream.links.online import Linker
from predinf_stream.links.replay import replay
from tests.support.linked import START, breaking, clock, smoothed


def replayed(streams, step=300.0):
    results, _ = replay(streams, {name: clock(len(v), step) for name, v in streams.items()})
    return results


def events(streams, step=300.0):
    return [pair for result in replayed(streams, step).values() for pair in result.events]


@pytest.mark.parametrize("kind", ["heater", "numbers", "symbols"])
def test_a_break_that_neither_stream_shows_is_an_event_naming_both(kind):
    streams = breaking(kind, 1700, 1500, seed=0)
    at, (event, reason) = events(streams)[0]
    assert event == "start"
    assert 1500 < at < 1600
    assert all(name in reason for name in streams)


def test_the_sentence_about_a_dead_heater_is_true():
    streams = breaking("dead", 1700, 1500, seed=0)
    pattern = r"heater has been 'on' for ([\d.]+) (min|h), and room has not risen\."
    said = [(at, m) for at, (_, reason) in events(streams) if (m := re.fullmatch(pattern, reason))]
    assert said
    for at, match in said:
        held = streams["heater"][: at + 1][::-1].index("off") - 1
        assert float(match[1]) * (60 if match[2] == "h" else 1) == pytest.approx(5 * held, rel=0.05)
        assert streams["room"][at] <= streams["room"][at - held]


def test_more_noise_a_glitch_a_drift_and_a_sensors_limit_are_no_break():
    rng = np.random.default_rng(0)
    source, noise = smoothed(rng.normal(size=3000), 0.6), rng.normal(size=3000)
    noise[1500:1800] *= 3
    target = smoothed(np.roll(source, 2) + noise, 0.6)
    target[2000], source[2100] = 500, -500
    target[2500:] = np.minimum(target[2500:] + np.arange(500) / 50, 9)
    assert events({"source": source, "target": target}) == []


def test_a_silent_source_is_no_break():
    streams = breaking("numbers", 1800, 1800, seed=0)
    streams["source"][1500:] = np.nan
    result = replayed(streams)["target"]
    assert result.events == []
    assert np.isfinite(result.given[1400:1500]).all()
    assert np.isnan(result.given[1510:]).all()


def test_a_mended_link_ends_its_event_and_the_fault_is_not_learned():
    rng = np.random.default_rng(1)
    source, twin, noise = rng.normal(size=(3, 4700))
    driver = source.copy()
    driver[1300:1700], driver[4500:] = twin[1300:1700], twin[4500:]
    found = events({"source": source, "target": np.roll(driver, 1) + noise})
    [(end, (_, reason))] = [pair for pair in found if pair[1].event == "end"]
    assert (1700 < end < 1800, reason) == (True, "target follows source again.")
    assert 4500 < min(at for at, _ in found if at > end) < 4580


def test_a_lasting_break_is_accepted_after_a_week():
    at, (event, reason) = events(breaking("numbers", 2000, 1200, seed=0), step=1800.0)[-1]
    assert (event, at) == ("end", pytest.approx(1200 + 7 * 48, abs=30))
    assert reason.endswith("for 7 days, which now counts as normal.")


def test_given_is_the_part_of_a_reading_that_its_source_foretold():
    source, noise = np.random.default_rng(2).normal(size=(2, 1500))
    given = replayed({"a": source, "b": 2 * np.roll(source, 4) + noise})["b"].given
    assert np.isnan(given[:256]).all()
    assert np.nanstd((given - 2 * np.roll(source, 4))[1100:]) < 0.5


def test_a_large_fleet_takes_turns_within_fixed_bounds(monkeypatch):
    monkeypatch.setattr(online, "RECORDED_STREAMS", 400)
    linker, names = Linker(), [f"s{k:04}" for k in range(1000)]
    for name in names[::-1]:
        linker.add(name)
    searched = set()
    for turn in range(4):
        now = START + turn * 14 * 86_400
        assert linker.next_job(now) is None
        for name in names:
            for second in range(online.FIRST_SEARCH):
                linker.record(name, 0.0, now + second)
        jobs = list(iter(lambda now=now: linker.next_job(now), None))
        assert sum(len(job.targets) for job in jobs) <= 400
        assert all(len(job.recorders) <= 320 for job in jobs)
        searched |= {name for job in jobs for name in job.targets}
    assert searched == set(names)
