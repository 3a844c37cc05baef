"""Numbers become symbols, and are forecast in their own units."""

from datetime import UTC, datetime
from decimal import Decimal

import numpy as np
import pytest

from predinf_stream import Stream, processes


def noise(count, seed=0):
    return np.random.default_rng(seed).normal(size=count)


def learned(values, times=None, **settings):
    stream = Stream(**settings)
    stream.extend(values, times)
    return stream


def bin_of(stream, value):
    """The one symbol whose name says that it holds `value`."""
    ranges = {name: [float(end) for end in name.split("..")] for name in stream.alphabet}
    (name,) = (name for name, (low, high) in ranges.items() if low <= value < high)
    return name


@pytest.mark.parametrize("convert", [int, float, np.int8, Decimal])
def test_few_values_give_the_machine_that_strings_would(convert):
    symbols = list(processes.golden_mean().sample(1000, seed=0))
    words, numbers = Stream(), Stream()
    np.testing.assert_array_equal(
        words.extend(symbols).surprise_bits, numbers.extend(map(convert, symbols)).surprise_bits
    )
    assert (words.kind, numbers.kind) == ("symbol", "number")
    assert numbers.machine.edges == words.machine.edges
    chances = numbers.predict().probabilities
    assert chances[1] == chances.get(1.0) == chances["1"] == words.predict().probabilities["1"]
    assert 7 not in chances


@pytest.mark.parametrize(("centre", "spread"), [(0, 1), (101_325, 2), (1e-9, 1e-12), (-1e20, 1e18)])
def test_noise_at_any_scale_has_one_state(centre, spread):
    stream = learned(centre + spread * noise(3000))
    assert len(stream.machine.states) == 1
    assert 4 <= len(stream.alphabet) <= 9
    assert abs(stream.predict().expected - centre) < spread


def test_a_constant_has_one_symbol_and_no_doubt():
    stream = learned([21.5] * 500)
    prediction = stream.predict()
    assert stream.alphabet == ("21.5",)
    assert (prediction.expected, *prediction.interval) == pytest.approx((21.5, 21.5, 21.5))


def test_a_smooth_cycle_gets_more_than_high_and_low():
    assert len(learned(20 + 3 * np.sin(np.arange(1500) / 8) + 0.2 * noise(1500)).alphabet) >= 4


def test_the_move_to_bins_keeps_every_count():
    values = np.concatenate([[0.0, 50.0] * 400, 200 + noise(100)])
    stream = learned(values)
    snapshot = stream.snapshot()
    assert [snapshot.symbols[code] for code in snapshot.recent] == [
        bin_of(stream, value) for value in values
    ]


def test_bins_follow_a_level_that_has_moved_for_good():
    stream = learned(np.concatenate([noise(1000), 500 + noise(4000, seed=1)]))
    assert bin_of(stream, 499) != bin_of(stream, 501)


def test_an_appliance_has_a_state_for_each_load():
    rng = np.random.default_rng(0)
    loads = np.repeat([0, 120, 2000, 120] * 12, rng.integers(150, 400, 48))
    flicker = 2 * (np.arange(len(loads)) % 7 == 0)
    stream = learned(np.round(loads * (1 + 0.02 * noise(len(loads)))) + flicker)
    stream.refit()
    loops = {
        e.symbol for e in stream.machine.edges if e.state == e.next_state and e.probability > 0.9
    }
    assert loops == {bin_of(stream, load) for load in (0, 120, 2000)}
    assert bin_of(stream, 0) == bin_of(stream, 2)


def test_forced_bins_are_equally_likely():
    stream = learned(noise(2000), bins=3)
    assert list(stream.predict().probabilities.values()) == pytest.approx([1 / 3] * 3, abs=0.06)


def test_a_counter_is_its_rate_and_survives_resets_and_missed_readings():
    total = np.cumsum(60 + 3 * noise(3000)) % 50_000
    heard = np.random.default_rng(1).random(3000) > 0.03
    stream = Stream()
    steps = stream.extend(total[heard], 1.7e9 + 30 * np.arange(3000)[heard])
    assert not steps.alarm.any()
    assert len(stream.machine.states) == 1
    assert all(name.endswith("/s") for name in stream.alphabet)
    assert stream.predict().expected == pytest.approx(stream.value + 60, abs=3)
    assert stream.predict(10).expected == pytest.approx(stream.value + 600, abs=40)
    assert stream.update(stream.value + 600, stream.time + 30).alarm


def test_a_slow_rise_is_not_taken_for_a_counter_once_it_falls():
    stream = learned(10 + np.sin(np.arange(1500) / 100))
    assert bin_of(stream, 10)


SERIES = {
    "noise": lambda t: noise(len(t)),
    "walk": lambda t: np.cumsum(noise(len(t))),
    "trend": lambda t: 0.3 * t + noise(len(t)),
    "cycle": lambda t: 10 * np.sin(t * 2 * np.pi / 48) + noise(len(t)),
    "skewed": lambda t: np.exp(noise(len(t))),
}


@pytest.mark.parametrize("name", SERIES)
def test_intervals_cover_and_forecasts_match_the_last_value(name):
    values, stream, rows = SERIES[name](np.arange(3000)), learned([], auto_refit=False), []
    for value in values:
        if stream.status == "ready":
            prediction = stream.predict()
            rows.append((value, stream.value, prediction.expected, *prediction.interval))
        stream.update(value)
    value, last, expected, low, high = np.transpose(rows)
    assert 0.87 <= np.mean((low <= value) & (value <= high)) <= 0.93
    assert np.abs(value - expected).mean() <= np.abs(value - last).mean() * (
        1.002 if name == "walk" else 0.95
    )


def test_a_forecast_further_ahead_follows_the_cycle():
    stream = learned(SERIES["cycle"](np.arange(961)), auto_refit=False)
    ahead = [stream.predict(horizon).expected for horizon in (12, 36)]
    assert ahead == pytest.approx([10, -10], abs=3)


def test_words_among_numbers_are_symbols_of_their_own():
    values = ["starting", *noise(600)]
    values[300], values[400] = "error", "0.25"
    stream = learned(values)
    assert (stream.kind, stream.n) == ("number", 601)
    assert "error" in stream.alphabet
    assert "0.25" not in stream.alphabet
    assert abs(stream.predict().expected) < 1


def test_endless_words_cannot_crowd_out_the_numbers():
    stream = learned([*noise(200), *(f"error {i}" for i in range(600))], auto_refit=False)
    assert len(stream.alphabet) == 128


def test_numbers_among_words_are_symbols():
    stream = learned([3, *["on", "off"] * 100, 7.0, True])
    assert stream.kind == "symbol"
    assert stream.alphabet == ("3", "on", "off", "7", "true")
    assert stream.predict().expected is None


def test_forced_kinds():
    assert learned([10**20 + 1, 1.0], kind="symbol").alphabet == ("100000000000000000001", "1")
    assert learned(["1.50", "nan", "2"], kind="number").alphabet == ("1.5", "2")


def test_awkward_symbols_can_be_stored():
    stream = learned(["x" * 9999, "x" * 9998, "\ud800", ""])
    assert Stream.from_bytes(stream.to_bytes()).alphabet == stream.alphabet
    assert sorted(map(len, stream.alphabet)) == [0, 6, 256, 256]


def test_times_may_be_datetimes():
    assert learned([1], np.array(["1970-01-02"], "datetime64[ns]")).time == 86_400
    assert learned([1], [datetime(1970, 1, 2, tzinfo=UTC)]).time == 86_400


@pytest.mark.parametrize(
    "call",
    [
        lambda stream: stream.update([1]),
        lambda stream: stream.update(1, "noon"),
        lambda stream: stream.update(1, float("inf")),
        lambda stream: stream.extend([1, 2, {}]),
        lambda stream: stream.extend([1, 2], [0]),
        lambda stream: stream.extend(np.zeros((2, 2))),
        lambda stream: stream.predict(0),
        lambda stream: stream.expected_wait("unseen"),
        lambda stream: Stream("text"),
        lambda stream: Stream(bins=1),
        lambda stream: Stream(step=0),
        lambda stream: Stream(sensitivity=-1),
    ],
)
def test_what_is_refused_changes_nothing(call):
    stream = learned([1, 2, 3])
    before = stream.to_bytes()
    with pytest.raises(ValueError, match=r"\w+"):
        call(stream)
    assert stream.to_bytes() == before


def test_a_known_sequence_of_values_is_forecast_exactly():
    assert learned(np.arange(1000) % 10).predict().expected == 0


def test_a_counter_between_gaps_keeps_its_bins():
    ticks = np.arange(3000.0)
    stream = learned(np.where((ticks > 100) & (ticks % 2 == 0), np.nan, ticks), auto_refit=False)
    assert len(stream.alphabet) == 1


def test_one_spike_does_not_hand_the_forecast_to_a_slow_average():
    values = np.cumsum(noise(600))
    values[400] += 3000
    stream = learned(values, auto_refit=False)
    assert stream.predict().expected == pytest.approx(values[-1], abs=0.5)


def test_a_meters_flicker_is_a_measurement_but_keeps_a_simple_pattern():
    values = [20.5 + int(symbol) for symbol in processes.even().sample(5000, seed=0)]
    timed = learned(values, 60.0 * np.arange(5000))
    assert timed.snapshot().measured
    assert Stream.from_bytes(timed.to_bytes()).snapshot().measured
    assert len(timed.machine.states) == 2
    assert not learned(values).snapshot().measured
    assert not learned([10 * (x - 20) for x in values], 60.0 * np.arange(5000)).snapshot().measured


@pytest.mark.parametrize("horizon", [1, 3, 100])
def test_no_forecast_is_below_a_floor_of_zero(horizon):
    values, times = np.maximum(noise(2000) - 0.5, 0), 60.0 * np.arange(2000)
    values[-5:] = 0
    assert learned(values, times).predict(horizon).interval[0] == 0
    assert learned(values - 0.01, times).predict(horizon).interval[0] < 0


def test_a_rise_below_zero_is_not_lifted_to_zero_by_its_pauses():
    values = -900 + np.cumsum(np.random.default_rng(0).integers(0, 2, 600)) / 10
    stream = learned(values, 60.0 * np.arange(600))
    assert stream.predict(10).expected == pytest.approx(values[-1] + 0.5, abs=0.5)
