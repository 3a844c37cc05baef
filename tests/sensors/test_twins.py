"""The kernels against plain versions that read like their definitions."""

import numpy as np
import pytest

from predinf_stream import Stream
from predinf_stream.detect import calibration, detector, kernels
from predinf_stream.forecast import analog, cycle, linear, smooth
from predinf_stream.kernel import Direct
from predinf_stream.symbolise import timing


def walk(count):
    return np.cumsum(np.random.default_rng(0).normal(size=count))


def record(dtype):
    return np.zeros(1, dtype)[0]


def test_the_nearest_stretch_is_the_nearest_of_all_those_remembered():
    values, memory = walk(2500).astype(np.float32), record(analog.ANALOG)
    for count, value in enumerate(values):
        analog.add_reading(memory, value, 1)
        if count == 2400:
            analog.set_aside(memory)
    kept = values[: -analog.STRETCH].copy()
    kept[2400] = np.inf

    def distances(length):
        stretches = np.lib.stride_tricks.sliding_window_view(kept[1 - analog.POINTS :], length)
        return np.abs(stretches - values[-length:]).mean(axis=1)

    with np.errstate(over="ignore"):
        single, short, following = analog.nearest_readings(memory)
        assert analog.nearest_stretch(memory) == pytest.approx(distances(16).min())
    assert single == pytest.approx(distances(1).min())
    assert short == pytest.approx(distances(4).min(), rel=1e-3)
    assert following == kept[1 - analog.POINTS :][distances(4).argmin() + 4]


def test_the_linear_forecast_is_near_least_squares():
    rng, changes, state = np.random.default_rng(0), np.zeros(1500), record(linear.LINEAR)
    given = rng.normal(size=1500)
    for i in range(2, 1500):
        changes[i] = 0.6 * changes[i - 1] - 0.3 * changes[i - 2] + given[i] + rng.normal()
    for value, term in zip(changes.cumsum(), given, strict=True):
        linear.fit_linear(state, value, term, 0.0)
        linear.shift_linear(state, value, True)
    lags = [changes[8 - lag : -lag] for lag in range(1, 9)]
    exact = np.linalg.lstsq(np.transpose([*lags, given[8:]]), changes[8:])[0]
    assert state.weights == pytest.approx(exact, abs=0.05)


def test_the_usual_day_is_the_median_of_the_days_before():
    values, state = walk(6 * 288), record(cycle.CYCLE)
    for tick, value in enumerate(values):
        cycle.add_to_cycle(state, 300.0 * tick + 1, value, True)
    means = values.reshape(6, 144, 2).mean(axis=2)
    assert cycle.history(state) == pytest.approx(means.ravel(), abs=1e-4)
    usual = [cycle.usual_at(state, 6 * 86_400 + 600.0 * slot) for slot in range(144)]
    assert usual == pytest.approx(np.median(means, axis=0), abs=1e-4)


def test_the_bar_is_the_fourth_highest_peak_but_the_last():
    peaks, tail = np.random.default_rng(0).lognormal(size=200), record(calibration.TAIL)
    for peak in peaks:
        calibration.note_size(tail, peak)
        calibration.close_block(tail, 0.0, 0.1, np.inf, 0.0)
    logs = np.sort(np.log(peaks[:-1]))[::-1]
    assert (np.log(tail.bar), tail.spread) == pytest.approx((logs[3], logs[3] - logs[31] + 0.1))
    beyond = (5 - logs[0]) + (logs[0] - logs[3]) / 2
    assert calibration.excess(tail, np.exp(5), 0.0) == pytest.approx(beyond / tail.spread)


def test_a_regular_streams_timing_is_its_period():
    stage, spans = timing.Timing(), np.zeros(200)
    times = 60.0 * np.arange(200) + np.random.default_rng(0).uniform(-1, 1, 200)
    assert stage.arrive_many(times, np.zeros(200, bool), False, spans) == 200
    assert spans[10:] == pytest.approx(np.diff(times)[9:], abs=3)
    assert stage.silent_at == pytest.approx(times[-1] + 5 * np.diff(times).mean(), abs=1)


@pytest.mark.parametrize("kind", ["symbol", "number"])
def test_the_kernels_give_what_their_source_gives_uncompiled(kind, monkeypatch):
    values = np.round(walk(230) % 5) if kind == "symbol" else walk(230)
    values[200] = 500
    times = 1.7e9 + np.cumsum(np.random.default_rng(1).exponential(3000, 230))

    def outcome():
        stream = Stream(kind, auto_refit=False)
        steps = stream.extend(values, times, merge_repeats=True)
        assert steps.alarm[200]
        return [*steps.anomaly_score, stream.silent_at, *(stream.predict().interval or ())]

    compiled = outcome()
    for module in (detector, kernels, smooth, timing):
        for name, kernel in list(vars(module).items()):
            if type(kernel) is Direct:
                monkeypatch.setattr(kernel, "call", kernel._kernel.py_func)
            monkeypatch.setattr(module, name, getattr(kernel, "py_func", kernel))
    assert outcome() == pytest.approx(compiled, rel=1e-3, abs=1e-6)
