import math

import msgspec
import numpy as np
import pytest

from predinf_stream import EpsilonMachine, Stream, information, processes
from predinf_stream.information import posterior, simulations


def learned(symbols, **options):
    stream = Stream("symbol", **options)
    stream.extend(symbols)
    if options.get("auto_refit", True):
        stream.refit()
    return stream


@pytest.mark.parametrize("name", ["golden_mean", "even", "periodic", "rrxor", "nemo", "sns"])
def test_known_processes(name):
    machine = getattr(processes, name)()
    found = learned(machine.sample(10_000)).information()
    low, high = found.interval
    assert found.predictive_information == pytest.approx(machine.excess_entropy, abs=0.03)
    assert low <= machine.excess_entropy <= high < low + 0.12
    assert found.entropy_rate == pytest.approx(machine.entropy_rate, abs=0.02)
    assert (found.growth, found.lower_bound) == ("finite", False)
    assert found.representation_efficiency == 1


@pytest.mark.parametrize("n", [1, 5, 30, 300, 1000])
@pytest.mark.parametrize("symbols", [2, 20, 200])
def test_independent_symbols_predict_nothing(n, symbols):
    sample = np.random.default_rng(n).integers(0, symbols, n).astype(str).tolist()
    found = learned(sample).information()
    assert found.predictive_information < 0.01
    assert found.interval[0] == 0
    assert not found.lower_bound


@pytest.mark.parametrize(("opens", "closes", "n"), [(0.3, 0.2, 10_000), (1e-4, 1e-3, 3_000_000)])
def test_the_error_of_a_machine_is_the_delta_method(opens, closes, n):
    def door(p, q):
        return EpsilonMachine([(0, 0, 1 - p, 0), (0, 1, p, 1), (1, 1, 1 - q, 1), (1, 0, q, 0)])

    machine, chances = door(opens, closes), np.array([opens, closes])
    moved = [door(*(chances * nudge)).excess_entropy for nudge in 1 + 1e-4 * np.eye(2)]
    slopes = (np.array(moved) - machine.excess_entropy) / (1e-4 * chances)
    visits = n * machine.shares
    measured = posterior.excess_entropy(machine, visits)
    assert measured.value == pytest.approx(machine.excess_entropy, abs=0.002)
    expected = math.sqrt(np.sum(slopes**2 * chances * (1 - chances) / visits))
    assert measured.error == pytest.approx(expected, rel=0.15)


def test_what_the_machine_misses_is_still_counted():
    # Never refitted, the machine has one state and no I_pred of its own.
    truth = processes.ising_fixed().excess_entropy
    found = learned(processes.ising_fixed().sample(10_000), auto_refit=False).information()
    assert (found.states, found.machine_part, found.representation_efficiency) == (1, 0, 0)
    assert found.lower_bound
    assert not found.finished_learning
    assert found.predictive_information == pytest.approx(truth, abs=0.05)
    assert found.interval[0] <= truth <= found.interval[1]


def test_a_cycle_too_long_for_a_machine_is_still_counted():
    day = ["on"] * 108 + ["off"] * 180
    found = learned(day * 14, auto_refit=False).information()
    assert found.lower_bound
    assert found.predictive_information == pytest.approx(math.log2(288), abs=0.1)


@pytest.mark.parametrize(("p", "n"), [(0.998, 1000), (0.998, 5000), (0.9997, 5000)])
def test_rare_independent_events_are_no_cycle(p, n):
    for seed in range(20):
        stream = learned(processes.coin(p).sample(n, seed), auto_refit=False)
        assert stream.information().predictive_information < 0.01


def test_a_stream_that_keeps_changing_is_not_called_finite():
    found = learned(processes.ising_redrawn(500).sample(30_000)).information()
    assert found.lower_bound
    assert found.growth in ("logarithmic", "undecided")


def test_measures_follow_a_change_of_pattern():
    stream = learned(processes.even().sample(5000) + processes.golden_mean().sample(5000))
    assert stream.information().predictive_information == pytest.approx(0.252, abs=0.04)
    assert stream.hierarchy(3, 2).best_states == 2


def test_a_machine_from_before_a_change_is_not_trusted():
    stream = learned(processes.even().sample(5000), auto_refit=False)
    stream.refit()
    stream.extend(processes.golden_mean().sample(300))
    found = stream.information()
    assert found.interval[0] <= 0.252 <= found.interval[1]
    assert not found.finished_learning


def test_the_learning_curve_falls_to_its_limit():
    sample = processes.random_machine(5, 3, 0).sample(20_000)
    early, late = learned(sample[:200]).learning_curve(), learned(sample).learning_curve()
    assert (early.finished, late.finished) == (False, True)
    assert late.parameters / 2 < late.effective_parameters < 3 * late.parameters
    assert 0 < late.efficiency < 1
    assert late.excess[0] > 0.1 > 0.003 > abs(np.mean(late.excess[-3:]))
    assert late.limit[-1] == pytest.approx(late.parameters / (2 * math.log(2) * late.n[-1]))


def test_curves_stop_where_the_data_does():
    sample = processes.even().sample(10_000)
    short, long = learned(sample[:300]).entropy_curve(), learned(sample).entropy_curve()
    assert len(short.lengths) < len(long.lengths)
    exact = information.entropy_curve(processes.even())
    assert long.subextensive == pytest.approx(exact.subextensive[: len(long.lengths)], abs=0.03)


@pytest.mark.parametrize(
    "sample", [[], ["a"], ["a"] * 2000, list("ab" * 10), list(map(str, range(1500)))]
)
def test_odd_streams_give_plain_numbers_and_change_nothing(sample):
    stream = learned(sample)
    before = stream.to_bytes()
    for measure in (
        stream.information,
        stream.entropy_curve,
        stream.learning_curve,
        stream.hierarchy,
    ):
        result = measure()
        assert msgspec.json.decode(msgspec.json.encode(result), type=type(result)) == result
    assert stream.to_bytes() == before


def test_learning_a_line_costs_three_over_n():
    n, chi_squared, code_length = simulations.learn_line(60, 30_000)
    # Exact for Gaussian x: the prediction's variance, times the mean of σ²/σ̂².
    expected = (1 + 1 / n) * (n - 2) / (n - 3) * (n - 2) / (n - 4) - 1
    assert chi_squared == pytest.approx(expected, abs=0.003)
    assert n * code_length == pytest.approx(3, abs=0.4)


def test_learning_a_smooth_density_costs_one_over_root_n():
    for samples in (400, 6400):
        check = simulations.learn_density(samples, 20, bins=250)
        assert check.excess == pytest.approx(check.theory, rel=0.25)
