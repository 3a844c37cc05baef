"""The second paper's measures on a user's own data, and the curves' plots."""

import math

import numpy as np
import pytest
from matplotlib.figure import Figure

from predinf_stream import information, processes

CHAIN = processes.ising_fixed()
SPINS = np.array(CHAIN.sample(20_000)) == "+"


def coin_entropy(p):
    return -p * math.log2(p) - (1 - p) * math.log2(1 - p)


def test_a_noisy_copy_of_the_present_is_at_the_limit():
    flips = np.random.default_rng(1).random(len(SPINS)) < 0.1
    found = information.response_information(SPINS, SPINS ^ flips, past=2, future=2)
    leave = (1 - math.tanh(1)) / 2
    truth = 1 - coin_entropy(0.1 * (1 - leave) + 0.9 * leave)
    assert found.interval[0] < truth < found.interval[1] < found.interval[0] + 0.06
    assert found.about_past == pytest.approx(1 - coin_entropy(0.1), abs=0.02)
    assert found.efficiency == pytest.approx(1, abs=0.05)


def test_a_late_response_is_inefficient_and_an_unrelated_one_holds_nothing():
    late = information.response_information(SPINS, np.roll(SPINS, 2), past=3, future=1)
    assert late.about_past == pytest.approx(1, abs=0.01)
    assert late.efficiency == pytest.approx(0.146 / 0.473, abs=0.05)
    cells = np.random.default_rng(0).integers(0, 2, (2000, 6))
    unrelated = information.response_information(SPINS[:2000], cells, past=2, future=3)
    assert unrelated.interval[0] == 0
    assert unrelated.about_future < 0.03


def test_laplaces_rule_pays_for_one_parameter_and_a_forgetful_learner_far_more():
    ones = np.random.default_rng(0).random((300, 1000)) < 0.7
    before = np.cumsum(ones, axis=1) - ones

    def curve(chance):
        given = np.where(ones, chance, 1 - chance)
        return information.learner_curve(ones * 1, given, processes.coin(0.7))

    laplace = curve((before + 1) / (np.arange(1000) + 2))
    assert laplace.effective_parameters == pytest.approx(1, abs=0.3)
    assert laplace.efficiency > 0.9
    assert curve(0.4 + 0.4 * np.roll(ones, 1, axis=1)).efficiency < 0.1


@pytest.mark.parametrize("basis", [2, 5, [np.sin, np.cos, lambda x: 1, lambda x: x]])
def test_a_fit_pays_for_its_basis_and_its_noise(basis):
    rng = np.random.default_rng(0)
    x = rng.uniform(-3, 3, 1500)
    curve = information.regression_curve(x, 1 + 2 * x + rng.normal(size=1500), basis)
    assert curve.parameters == 1 + (basis if isinstance(basis, int) else len(basis))
    assert curve.effective_parameters == pytest.approx(curve.parameters, rel=0.2)
    assert curve.ideal == pytest.approx(math.log2(math.tau * math.e) / 2, abs=0.06)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: information.response_information("0101", "010"), "same lengths"),
        (lambda: information.response_information("0101", "0101"), "50 responses"),
        (lambda: information.learner_curve("+-" * 9, [0.0] * 18, CHAIN), "above 0"),
        (lambda: information.learner_curve("+x" * 9, [0.5] * 18, CHAIN), "never gives.*'x'"),
        (lambda: information.regression_curve(range(9), range(9), 2), "at least 40"),
        (lambda: information.regression_curve(range(99), range(99), 2), "exactly"),
        (lambda: information.regression_curve([0, 1] * 50, range(100), 3), "combinations"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_curves_plot_their_own_values():
    left, middle, right = Figure().subplots(1, 3)
    blocks, models = information.entropy_curve(CHAIN), information.hierarchy(processes.even())
    learning = information.learner_curve(CHAIN.sample(64), [0.5] * 64, CHAIN)
    assert tuple(blocks.plot(left).lines[0].get_ydata()) == blocks.subextensive
    assert tuple(learning.plot(middle).lines[0].get_ydata()) == learning.excess
    assert list(models.plot(right).lines[0].get_ydata()) == [p.predicted for p in models.curve]
