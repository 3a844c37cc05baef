import math
import pickle

import numpy as np
import pytest

from predinf_stream import Stream, compare, fit, processes


def trials(machine, count, length, seed=0):
    return [machine.sample(length, 10_000 * seed + each) for each in range(count)]


@pytest.fixture(scope="module")
def even():
    return fit(processes.even().sample(40_000))


def test_all_of_a_long_sequence_counts(even):
    found = even.information()
    assert even.machine.match(processes.even())
    assert even.n == 40_000 == pytest.approx(found.samples, abs=10)
    for (low, high), truth in (
        (found.interval, 0.9183),
        (found.entropy_rate_interval, 2 / 3),
        (found.complexity_interval, 0.9183),
    ):
        assert low < truth < high < low + 0.02
    truth = {("S0", "0"): 0.5, ("S0", "1"): 0.5, ("S1", "1"): 1}
    for (state, symbol), (low, high) in even.edge_intervals.items():
        assert low < truth[even.machine.match(processes.even())[state], symbol] <= high < low + 0.02


def test_a_change_of_pattern_forgets_nothing():
    first, second = list("ab" * 1000), list("cde" * 1000)
    model = fit(first + second)
    assert max(model.score(first), model.score(second)) < 0.05


def test_scores_are_finite_and_change_nothing(even):
    held_out = processes.even().sample(5000, 1)
    score = even.score(held_out)
    assert score == pytest.approx(processes.even().score(held_out), abs=0.003)
    assert 1 < even.score("010" * 50) < even.score(["new", None, math.nan, "other"]) < 64
    assert even.score(np.array(held_out, float)) == score == even.score(held_out)
    assert pickle.loads(pickle.dumps(even)).score(held_out) == score
    assert even.surprise(held_out).mean() == pytest.approx(score)
    assert even.score([]) == 0


def test_states_come_in_the_shape_of_the_data(even):
    name = {theirs: ours for ours, theirs in even.machine.match(processes.even()).items()}
    between, inside = name["S0"], name["S1"]
    assert even.states([0, 1, 1, None, "x", 0]) == [between, inside, between, None, None, between]
    assert even.states([[0, 1], [], [0]]) == [[between, inside], [], [between]]
    assert even.states(np.zeros((2, 2))) == [[between] * 2] * 2


def test_extend_gives_the_states_that_update_does():
    values = [*processes.rrxor().sample(700), None, *processes.rrxor().sample(300, 1)]
    one_by_one = Stream()
    expected = [one_by_one.update(value) and one_by_one.state for value in values]
    steps = Stream().extend(values)
    assert steps.states == expected == pickle.loads(pickle.dumps(steps)).states
    assert steps.states[700] is None
    assert len(steps) == 4


def test_short_trials_give_unbiased_edges():
    data = trials(processes.nemo(), 1250, 8)
    model = fit(data)
    assert model.machine == fit(np.array(data, int)).machine
    assert model.machine.compare(processes.nemo()).probability_gap < 0.025
    assert model.information().predictive_information == pytest.approx(0.582, abs=0.02)


def test_whole_trials_have_a_start_and_an_end():
    songs = [["i", "a", "b", last] for last in np.random.default_rng(0).choice(["c", "d"], 200)]
    model = fit(songs, end="$")
    assert len(model.machine.states) == 5
    assert model.score(songs) == pytest.approx(1 / 5, abs=0.02)
    assert model.score(songs) < model.score([list("abc")])
    assert len(set(model.states("iabc"))) == 4
    assert model.states(songs[:2])[1] == model.states("iabd")


def test_rare_symbols_are_pooled_when_there_are_too_many():
    words = np.random.default_rng(0).zipf(1.2, 4000)
    model = fit(words)
    assert len(model.symbols) == 1024 < len(set(words))
    assert model.score([-1]) == model.score(["(other)"])


@pytest.mark.parametrize(
    ("data", "message"),
    [([], "no symbols"), ([None], "no symbols"), (np.linspace(0, 1, 500), "into bins")],
)
def test_what_cannot_be_fitted_is_named(data, message):
    with pytest.raises(ValueError, match=message):
        fit(data)


def test_conditions_that_differ_are_told_apart():
    found = compare(trials(processes.even(0.5), 150, 20), trials(processes.even(0.65), 100, 20, 1))
    assert found.p_value < 0.002
    assert found.units == (150, 100)
    edge = next(edge for edge in found.edges if edge.symbol == "1")
    assert (edge.first, edge.second) == pytest.approx((0.5, 0.65), abs=0.06)
    assert compare(processes.even().sample(600), processes.golden_mean().sample(900)).p_value < 0.01


def test_variation_between_trials_is_no_difference():
    # Symbols within a trial go together, which would fool a test that took them as independent.
    rng = np.random.default_rng(0)
    data = rng.random((6, 2, 12, 20)) < rng.uniform(0.1, 0.9, (6, 2, 12, 1))
    p_values = [compare(*pair).p_value for pair in data]
    assert min(p_values) > 0.02
    assert np.mean(p_values) > 0.3
