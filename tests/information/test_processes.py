import itertools

import numpy as np
import pytest

from predinf_stream import processes
from predinf_stream.processes import ising


def test_forbidden_words():
    assert "00" not in "".join(processes.golden_mean().sample(5000))
    blocks = "".join(processes.even().sample(5000)).split("0")[1:-1]
    assert {len(block) % 2 for block in blocks} == {0}


def test_sns_is_the_two_state_hidden_source():
    emit = {"1": np.array([[0.5, 0.5], [0, 0.5]]), "0": np.array([[0, 0], [0.5, 0]])}
    for word in itertools.product("01", repeat=6):
        expected = np.linalg.multi_dot([np.full(2, 0.5), *map(emit.get, word), np.ones(2)])
        assert 2 ** (-6 * processes.sns().score(word)) == pytest.approx(expected)


def test_suites_are_fresh_and_repeatable():
    first, second = processes.suite(0), processes.suite(2)
    assert len(first) == 18
    assert first == processes.suite(0)
    assert len(set(first.values()) | set(second.values())) == 30
    assert len(first["rand12x4_1"].states) == 12
    assert min(first["rand12x4_1"].stationary.values()) >= 0.25 / 12
    assert len(processes.large_machine(32, 4).edges) == 96


@pytest.mark.parametrize("couplings", [[0.8], [0.5, -0.3, 0.2]])
def test_spins_follow_the_boltzmann_distribution(couplings):
    chains = np.array(list(itertools.product([-1, 1], repeat=16)))
    energy = sum(j * (chains[:, d:] * chains[:, :-d]).sum(1) for d, j in enumerate(couplings, 1))
    weights = np.exp(energy) / np.exp(energy).sum()
    spins = ising.sample_spins(np.array(couplings), 100_000, np.random.default_rng(0))
    for d in (1, 2, 3):
        expected = weights @ (chains[:, 7] * chains[:, 7 + d])
        assert np.mean(spins[d:] * spins[:-d]) == pytest.approx(expected, abs=0.015)


def test_chains_have_the_length_asked_for():
    assert processes.ising_redrawn().sample(0) == []
    spins = processes.ising_long_range(interval=300).sample(1001, seed=2)
    assert (len(spins), set(spins)) == (1001, {"+", "-"})


@pytest.mark.parametrize(
    "make",
    [
        lambda: processes.coin(1.5),
        lambda: processes.periodic(""),
        lambda: processes.random_machine(0, 2),
        lambda: processes.large_machine(8, 2),
        lambda: processes.ising_redrawn(0),
        lambda: processes.even().sample(-1),
    ],
)
def test_bad_arguments(make):
    with pytest.raises(ValueError):
        make()
