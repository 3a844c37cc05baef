"""Smooth numbers, hours and days ahead."""

import numpy as np
import pytest

from predinf_stream import Stream

HOUR, DAY = 3600, 86_400


def learned(shape, days, every=300, spread=0.3, **settings):
    times = np.arange(0, days * DAY, every, dtype=float)
    stream = Stream(auto_refit=False, **settings)
    stream.extend(shape(times) + np.random.default_rng(0).normal(0, spread, len(times)), times)
    return stream


def room(times):
    return 20 + 3 * np.sin(2 * np.pi * times / DAY)


@pytest.mark.parametrize("every", [60, 300, 3600])
@pytest.mark.parametrize("after", [HOUR, 6 * HOUR, DAY, 2.25 * DAY])
def test_the_daily_cycle_is_foreseen_whatever_the_pace(after, every):
    stream = learned(room, 9.1, every)
    prediction = stream.predict(after=after)
    low, high = prediction.interval
    assert prediction.expected == pytest.approx(room(stream.time + after), abs=0.6)
    assert 0.7 < high - low < 2
    assert stream.predict(round(after / every)) == prediction


@pytest.mark.parametrize("after", [None, 6 * HOUR])
def test_the_symbols_chances_agree_with_the_interval(after):
    prediction = learned(room, 9).predict(after=after)
    low, high = prediction.interval
    cells = {name: [float(x) for x in name.split("..")] for name in prediction.probabilities}
    overlapping = [name for name, (start, end) in cells.items() if start <= high and end >= low]
    assert sum(prediction.probabilities[name] for name in overlapping) > 0.88
    assert sum(prediction.probabilities.values()) + prediction.new_symbol == pytest.approx(1)


def test_a_weekend_is_foreseen():
    stream = learned(lambda t: 20 + (room(t) - 17) * (t // DAY % 7 < 5), 25.25, 600)
    assert stream.predict(after=DAY).expected == pytest.approx(20, abs=1)


@pytest.mark.parametrize("days", [4, 20, 45])
def test_a_tank_says_when_it_will_be_low(days):
    stream = learned(lambda t: 90 - 1.75 * (t / DAY % 40), days, 900, 0.1)
    wait = stream.time_until(30)
    assert wait.expected / DAY == pytest.approx(60 / 1.75 - days % 40, rel=0.05)
    assert wait.interval[0] <= wait.expected <= wait.interval[1]
    assert stream.time_until(95) is None


def test_a_cycle_says_when_it_will_cross():
    assert learned(room, 9).time_until(22.1).expected == pytest.approx(3 * HOUR, rel=0.2)


def test_a_counter_is_foreseen_as_its_total():
    stream = learned(lambda t: t / 10 + 500 * np.sin(2 * np.pi * t / DAY), 9, spread=0.5)
    assert stream.predict(after=DAY).expected - stream.value == pytest.approx(8640, rel=0.02)


def test_an_input_improves_the_forecast():
    rng = np.random.default_rng(0)
    heat = rng.random(2000)
    values, stream = np.cumsum(heat - 0.5) + rng.normal(0, 0.01, 2000), Stream(auto_refit=False)
    stream.extend(values, given=heat)
    warmer = stream.predict(given=0.9).expected - stream.predict(given=0.1).expected
    assert warmer == pytest.approx(0.8, abs=0.05)


@pytest.mark.parametrize("count", [1, 2, 5, 40])
def test_a_young_stream_still_answers(count):
    stream = learned(room, count / 288)
    assert 18 < stream.predict(500).expected < 26
    assert stream.time_until(1000) is None or count > 2


def test_a_spike_is_not_foreseen_again():
    stream = learned(lambda t: 20 + 500 * (abs(t - 8.5 * DAY) < HOUR), 9)
    assert stream.predict(after=DAY / 2).expected == pytest.approx(20, abs=0.5)


def test_within_a_mode_whichever_has_forecast_better_leads():
    times = np.arange(0, 12 * DAY, 60.0)
    dimming = 60 * np.sin(np.pi * (times % DAY - 8 * HOUR) / (10 * HOUR))
    light = np.where(abs(times % DAY - 13 * HOUR) < 5 * HOUR, 450 + dimming, 0.0)
    stream = Stream(auto_refit=False)
    stream.extend(light[: -15 * 60], times[: -15 * 60])
    assert len(stream.modes) == 2
    assert stream.predict().expected == pytest.approx(light[-15 * 60], abs=0.5)
