"""The kernels against plain versions that read like their definitions."""

import numpy as np
import pytest

from predinf_stream import Stream
from predinf_stream.score import cycle, envelope, gauge, judge, levels
from predinf_stream.symbolise import timing


def walk(count):
    return np.cumsum(np.random.default_rng(0).normal(size=count))


def test_an_envelope_holds_the_moving_averages_of_all_but_the_newest_blocks():
    values, view = walk(800), gauge.new_views()[1]
    averages = [values[0]]
    for count, value in enumerate(values[1:], 2):
        averages.append(averages[-1] + (value - averages[-1]) / min(count, view.window))
    for value in values:
        envelope.observe(view, value, 0.0)
    held = np.array(averages[envelope.BLOCK : -envelope.BLOCK])
    assert (view.low, view.high, view.centre, view.variance) == pytest.approx(
        (held.min(), held.max(), held.mean(), held.var())
    )


def test_a_new_level_is_measured_from_the_nearest_reading():
    values = np.resize([0.0, 1.0, 50.0, 100.0], 400)
    record = np.zeros(1, levels.LEVELS)[0]
    for value in values:
        levels.visit(record, value, value, 0.0)
    unit = levels.GAP * (4 * values.std() + abs(70 - values.mean()))
    assert levels.visit(record, 70.0, 70.0, 0.0) == pytest.approx(np.abs(values - 70).min() / unit)


def test_a_cycle_holds_the_mean_of_each_slot():
    values, day = walk(5 * 288 + 1), cycle.new_cycles()[0]
    for tick, value in enumerate(values):
        cycle.learn_cycle(day, 300.0 * tick + 1, value, 0.0)
    assert day.usual[:48] == pytest.approx(values[:-1].reshape(5, 48, 6).mean(axis=(0, 2)))


@pytest.mark.parametrize("kind", ["symbol", "number"])
def test_the_kernels_give_what_their_source_gives_uncompiled(kind, monkeypatch):
    values = np.round(walk(700) % 5) if kind == "symbol" else walk(700)
    values[600] = 500
    times = 1.7e9 + np.cumsum(np.random.default_rng(1).exponential(900, 700))

    def outcome():
        stream = Stream(kind, auto_refit=False)
        steps = stream.extend(values, times, merge_repeats=True)
        assert steps.alarm[600]
        return [*steps.anomaly_score, stream.silent_at, *(stream.predict().interval or ())]

    compiled = outcome()
    for module in (judge, timing):
        for name, kernel in list(vars(module).items()):
            monkeypatch.setattr(module, name, getattr(kernel, "py_func", kernel))
    assert outcome() == pytest.approx(compiled)
