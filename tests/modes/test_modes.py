"""Which modes are found, and what they foretell."""

import numpy as np
import pytest

from predinf_stream import Stream, processes
from predinf_stream.modes.stage import Modes
from tests.support import appliances, series
from tests.support.appliances import DAY, DISHWASHER, HOUR, MINUTE, MONDAY, WASHER, report

RATES = {
    "2 s": {"every": 2},
    "30 s": {"every": 30},
    "5 min and on change": {"every": 300, "on_change": True},
    "30 min and on change": {"every": 1800, "on_change": True},
    "on change": {"every": None},
}


def learned(values, times, kind="number", zone=None):
    modes = Modes(kind)
    modes.configure("W", zone, 1.0)
    modes.take_many(values, times)
    return modes


def fed(values, times, **settings):
    stream = Stream(auto_refit=False, **settings)
    stream.extend(values, times)
    return stream


@pytest.mark.parametrize("rate", RATES)
def test_a_fridge_has_the_same_two_modes_at_any_rate(rate):
    off, on = learned(*report(appliances.fridge(40), **RATES[rate])).modes
    assert (off.name, off.level, off.next, on.name, on.next) == (
        "off", 0, {"on": 1}, "on", {"off": 1},
    )  # fmt: skip
    assert on.level == pytest.approx(95, abs=1)
    assert (off.duration, on.duration) == pytest.approx((35 * MINUTE, 15 * MINUTE), rel=0.06)
    assert on.duration_interval == pytest.approx((12.5 * MINUTE, 17.5 * MINUTE), rel=0.08)
    assert on.share == pytest.approx(0.3, abs=0.02)


@pytest.mark.parametrize("rate", ["2 s", "30 s"])
@pytest.mark.parametrize("only_changes", [False, True])
def test_spikes_flicker_and_a_door_light_are_no_modes(rate, only_changes):
    stays, rng = [], np.random.default_rng(0)
    for level, seconds in appliances.fridge(40):
        brief = (rng.uniform(200, 900), 4) if level else (15, 20)
        stays += [brief, (level, seconds)] if level else [(0, seconds / 2), brief, (0, seconds / 2)]
    values, times = report(stays, **RATES[rate])
    values = np.round(values / 2) * 2 + 2 * (rng.random(len(values)) < 0.2)
    kept = np.append(True, np.diff(values) != 0) if only_changes else ...
    modes = learned(values[kept], times[kept])
    assert [mode.name for mode in modes.modes] == ["off", "on"]
    assert modes.modes[0].duration == pytest.approx(35 * MINUTE, rel=0.07)
    assert modes.take_findings() == []


@pytest.mark.parametrize("rate", RATES)
@pytest.mark.parametrize("steps", [DISHWASHER, WASHER])
def test_a_programme_s_steps_are_modes_after_five_runs(steps, rate):
    stays = appliances.programme(steps, 6)
    modes = learned(*report([*stays[: -len(steps)], (steps[0][0], 31)], **RATES[rate]))
    found = modes.modes
    assert [mode.level for mode in found] == pytest.approx([0, *(w for w, _ in steps)], rel=0.04)
    assert [m.duration / 60 for m in found[1:]] == pytest.approx([m for _, m in steps], rel=0.15)
    assert [mode.next for mode in found] == [{m.name: 1} for m in [*found[1:], found[0]]]
    assert modes.outlook().mode == found[1].name
    whole = sum(minutes for _, minutes in steps) * MINUTE
    assert modes.outlook().time_until(10).expected == pytest.approx(whole, rel=0.1)


def test_steps_that_differ_only_in_length_are_told_apart():
    steps = ((500, 5), (0, 5), (500, 30))
    modes = learned(*report(appliances.programme(steps, 12, daily=1), every=60)).modes
    assert [mode.name for mode in modes] == ["off", "on", "off 2", "on 2"]
    assert [mode.duration / 60 for mode in modes[1:]] == pytest.approx([5, 5, 30], rel=0.1)


def test_lengths_that_nothing_foretells_make_no_more_modes():
    rng = np.random.default_rng(0)
    stays = [(x, rng.choice([300, 3000]) * rng.normal(1, 0.05)) for x in [0, 500] * 200]
    assert len(learned(*report(stays, every=60)).modes) == 2


def test_names_outlast_a_new_level():
    boosted = [(0, 2100), (95, 900), (300, 600)] * 20
    modes = learned(*report([*appliances.fridge(30), *boosted]))
    assert {mode.name: round(mode.level, -1) for mode in modes.modes if " " not in mode.name} == {
        "off": 0, "on": pytest.approx(95, abs=5), "high": 300,
    }  # fmt: skip


NOISE = series.without_levels(12_000)


@pytest.mark.parametrize("name", NOISE)
def test_noise_and_smooth_series_have_no_modes(name):
    modes = Modes()
    levels = modes.take_many(NOISE[name], MONDAY + 60.0 * np.arange(len(NOISE[name])))
    assert modes.modes == []
    assert np.isfinite(levels).mean() < 0.03
    assert not any(finding.habit for finding in modes.take_findings())


@pytest.mark.parametrize("name", ["normal", "rare counts", "coin", "two humps", "spikes"])
def test_nor_has_noise_that_comes_at_random_times(name):
    times = MONDAY + np.cumsum(np.random.default_rng(1).exponential(60, len(NOISE[name])))
    assert np.isnan(Modes().take_many(NOISE[name], times)).all()


def test_symbols_that_do_not_dwell_have_none():
    symbols = processes.golden_mean().sample(3000, seed=1)
    assert learned(symbols, MONDAY + np.arange(3000.0), "symbol").modes == []


def test_a_stream_without_times_says_nothing():
    stream = fed(report(appliances.fridge(10))[0], None)
    assert (stream.modes, stream.mode, stream.time_left()) == ([], None, None)
    assert (stream.time_until(25), stream.predict(after=60)) == (None, None)


def test_the_time_left_is_as_sure_as_it_says():
    values, times = report(appliances.fridge(150), every=120)
    switches = times[1:][np.diff(values > 25)]
    modes, hits = learned(values[:700], times[:700]), []
    for value, time in zip(values[700:-30], times[700:-30], strict=True):
        modes.take(value, time)
        low, high = modes.outlook().time_left().interval
        hits.append(low - 1 <= switches[switches > time][0] - time <= high + 1)
    assert 0.85 <= np.mean(hits) <= 0.99


def test_one_distribution_gives_the_number_the_interval_and_the_symbols():
    stream = fed(*report([*appliances.fridge(40), (0, 2100), (95, 60)]))
    for ahead, on in ((60, 1), (14 * MINUTE, 0.5), (30 * MINUTE, 0), (30 * DAY, 0.3)):
        prediction = stream.predict(after=ahead)
        chances = prediction.probabilities
        off = chances[stream.alphabet[0]]
        assert 1 - off == pytest.approx(on, abs=0.2 if on == 0.5 else 0.03)
        assert (prediction.expected > 50) == (off < 0.5)
        assert (prediction.interval[0] < 50, prediction.interval[1] > 50) == (on < 1, on > 0)
        assert sum(chances.values()) + prediction.new_symbol == pytest.approx(1)
    assert stream.predict(60).expected == 0
    assert stream.time_until(25) == stream.time_left()
    assert stream.time_until(500) is None
    assert stream.time_left(now=stream.time + 300).expected == pytest.approx(
        stream.time_left().expected - 300, abs=20
    )


def test_the_next_reading_s_interval_opens_when_a_switch_is_due():
    early, late = (fed(*report([*appliances.fridge(40), (0, s)])) for s in (600, 2300))
    assert early.predict().interval == (0, 0)
    assert late.predict().interval[1] > 90


def test_a_wandering_level_is_forecast_as_a_smooth_series():
    values, times = report([*appliances.fridge(60, off=200), (0, 600)], every=300)
    baseline = 30 + 6 * np.sin(times * 2 * np.pi / DAY)
    stream = fed(values + baseline, times)
    assert [mode.name for mode in stream.modes] == ["low", "high"]
    truth = 30 + 6 * np.sin((times[-1] + HOUR) * 2 * np.pi / DAY)
    assert stream.predict(after=HOUR).expected == pytest.approx(truth, abs=1.5)


def test_a_door_is_not_expected_to_open_at_night():
    values, times = report(appliances.door(21), every=3000, on_change=True)
    stream = fed(values, times)
    assert [mode.level for mode in stream.modes] == ["closed", "open"]
    assert stream.time % DAY > 23 * HOUR
    opens = stream.time_until("open")
    assert 7 * HOUR < opens.expected < 11 * HOUR
    assert stream.predict(after=HOUR).probabilities["closed"] > 0.98


def test_a_schedule_follows_the_week_and_the_zone_s_clock():
    """On from 06:00 to 22:00 in Paris, and from 09:00 at weekends. The clocks change on day 27."""
    start = 1_772_409_600.0 - HOUR  # Monday 2 March 2026, 00:00 there.
    times = start + np.arange(0, 33 * DAY + 3 * HOUR, 600)
    day, second = np.divmod(times - start + HOUR * (times >= start + 27 * DAY + 2 * HOUR), DAY)
    heating = (second >= np.where(day % 7 > 4, 9, 6) * HOUR) & (second < 22 * HOUR)
    outlook = learned(np.where(heating, 21.0, 16.0), times, zone="Europe/Paris").outlook()
    assert (day[-1] % 7, outlook.mode) == (5, "low")
    assert second[-1] + outlook.time_left().expected == pytest.approx(9 * HOUR, abs=10 * MINUTE)


def test_lengths_count_in_the_information_of_a_stream_that_reports_on_change():
    stays = appliances.fridge(60)
    sampled, on_change = (fed(*report(stays, every)).snapshot().timed for every in (30, None))
    assert on_change.predictive_information == pytest.approx(2.35, abs=0.2)
    assert sampled.predictive_information == pytest.approx(2.3, abs=0.2)
    found = fed(*report(stays, None)).information()
    assert (found.predictive_information, found.lower_bound) == (on_change[0], True)


def test_the_information_of_memoryless_stays_and_of_a_strict_cycle():
    rng = np.random.default_rng(0)
    memoryless = learned(*report([(x, rng.exponential(600)) for x in [0, 90] * 150]))
    assert memoryless.information().predictive_information == pytest.approx(0.72, abs=0.12)
    cycle = learned(*report([(0, 210), (90, 150)] * 30)).information()
    assert cycle.predictive_information == pytest.approx(np.log2(12), abs=0.01)
