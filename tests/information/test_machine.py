import itertools
import json
import math
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest

from predinf_stream import processes
from predinf_stream.machine import unifilar
from predinf_stream.machine.epsilon import EpsilonMachine

THIRDS = math.log2(3) - 2 / 3  # The entropy of a coin with odds 2 : 1.


def word_probability(machine, word):
    """The plain twin of the belief kernels."""
    leaving = {(edge.state, edge.symbol): edge for edge in machine.edges}
    total = 0.0
    for state, chance in machine.stationary.items():
        for symbol in word:
            edge = leaving.get((state, symbol))
            if edge is None:
                break
            chance, state = chance * edge.probability, edge.next_state
        else:
            total += chance
    return total


def block_entropy(machine, length):
    words = itertools.product(machine.symbols, repeat=length)
    return -sum(p * math.log2(p) for word in words if (p := word_probability(machine, word)))


@pytest.mark.parametrize(
    ("machine", "rate", "complexity", "excess"),
    [
        (processes.coin(0.5), 1, 0, 0),
        (processes.golden_mean(), 2 / 3, THIRDS, THIRDS - 2 / 3),
        (processes.even(), 2 / 3, THIRDS, THIRDS),
        (processes.periodic("00101"), 0, math.log2(5), math.log2(5)),
        (processes.periodic("abab"), 0, 1, 1),
        (processes.rrxor(), 2 / 3, math.log2(3) + 2 / 3, math.log2(3) + 2 / 3),
        (processes.nemo(), 0.75, 1.5, 1.5 - THIRDS),
        (processes.sns(), 0.677867, 2.711469, 0.147232),
        (processes.ising_fixed(), 0.527065, 1, 0.472935),
        (EpsilonMachine([]), 0, 0, 0),
    ],
)
def test_closed_forms(machine, rate, complexity, excess):
    assert machine.entropy_rate == pytest.approx(rate, abs=1e-5)
    assert machine.statistical_complexity == pytest.approx(complexity, abs=1e-5)
    assert machine.excess_entropy == pytest.approx(excess, abs=2e-5)


@pytest.mark.parametrize(("states", "symbols", "length"), [(4, 2, 9), (8, 2, 9), (12, 4, 5)])
def test_gains_match_enumerated_words(states, symbols, length):
    machine = processes.random_machine(states, symbols, 7)
    gains = unifilar.information_gains(*machine.tables, machine.shares, 1 << 16, length)
    expected = block_entropy(machine, length) - length * machine.entropy_rate
    assert gains.sum() == pytest.approx(expected, abs=1e-4)


def test_a_faint_cycle_is_worth_its_whole_phase():
    edges = [(0, "a", 0.5, 1), (0, "b", 0.5, 1), (1, "a", 0.53, 0), (1, "b", 0.47, 0)]
    assert EpsilonMachine(edges).excess_entropy == pytest.approx(1, abs=1e-3)


def test_states_that_mean_the_same_carry_no_information():
    edges = [(0, "a", 0.5, 1), (0, "b", 0.5, 1), (1, "a", 0.5, 0), (1, "b", 0.5, 0)]
    assert EpsilonMachine(edges).excess_entropy == 0


def test_the_largest_machine_matches_the_markov_formula():
    rng = np.random.default_rng(0)
    probability = rng.dirichlet(np.full(1024, 0.05), 128)
    machine = EpsilonMachine.from_tables(probability, np.tile(np.arange(1024) % 128, (128, 1)))
    first = unifilar.entropy(machine.shares @ machine.tables.probability)
    assert machine.excess_entropy == pytest.approx(first - machine.entropy_rate, abs=1e-6)


def test_sampled_beliefs_agree_with_many_more():
    machine = processes.large_machine(64, 4)
    wide = unifilar.information_gains(*machine.tables, machine.shares, 100_000).sum()
    assert machine.excess_entropy == pytest.approx(wide, abs=0.005)
    assert machine.excess_entropy == processes.large_machine(64, 4).excess_entropy


def test_samples_have_the_words_of_the_machine():
    machine = processes.random_machine(5, 3, 1)
    sample = machine.sample(60_000, seed=3)
    assert sample == machine.sample(60_000, seed=3) != machine.sample(60_000, seed=4)
    triples = list(zip(sample, sample[1:], sample[2:], strict=False))
    for word in itertools.product(machine.symbols, repeat=3):
        expected = word_probability(machine, word)
        assert triples.count(word) / len(triples) == pytest.approx(
            expected, abs=0.01 * (expected > 0)
        )


def test_score_is_the_code_length_per_symbol():
    machine = processes.rrxor()
    word = machine.sample(30)
    assert machine.score(word) == pytest.approx(-math.log2(word_probability(machine, word)) / 30)
    assert processes.golden_mean().score([1, 0, 0]) == math.inf
    assert processes.golden_mean().score("1x") == math.inf
    assert processes.golden_mean().score([]) == 0


def test_comparison_ignores_names_and_transient_states():
    other = [("start", "0", 1, "a"), ("b", "1", 1, "a"), ("a", "0", 0.4, "a"), ("a", "1", 0.6, "b")]
    same = processes.even().compare(EpsilonMachine(other))
    assert same.same_graph
    assert same.states == {"S0": "a", "S1": "b"}
    assert same.probability_gap == pytest.approx(0.1)
    assert same.divergence == pytest.approx(-math.log2(0.8 * 1.2) / 3, abs=0.003)
    assert processes.even().compare(processes.golden_mean()) == (False, {}, None, math.inf)


def test_json_round_trip():
    machine = EpsilonMachine(processes.even().edges, {"S0": [("0",)], "S1": [("0", "1")]})
    copy = EpsilonMachine.from_json(machine.to_json())
    assert (copy, copy.pasts) == (machine, machine.pasts)
    edge = {"from": "S1", "symbol": "1", "probability": 1.0, "to": "S0"}
    assert edge in json.loads(machine.to_json())["edges"]
    with pytest.raises(ValueError, match="not a machine"):
        EpsilonMachine.from_json('{"edges": [{"from": 1}]}')


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz's dot")
def test_graphviz_draws_symbols_as_typed():
    symbols = ['say "hi"', "C:\\new\\N", "<b>&amp;</b>", '"]; x -> y [label="']
    machine = EpsilonMachine([("a\\", symbol, 0.25, "a\\") for symbol in symbols])
    svg = subprocess.run(["dot", "-Tsvg"], input=machine.to_dot().encode(), capture_output=True)
    texts = {text.text for text in ElementTree.fromstring(svg.stdout).findall(".//{*}text")}
    assert texts == {"a\\", *(f"{symbol} | 0.25" for symbol in symbols)}


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        ([("A", "0", 0.5, "A")], "sum to 0.5"),
        ([("A", "0", 0.5, "A"), ("A", "0", 0.5, "A")], "two edges for symbol '0'"),
        ([("A", "0", 1, "B")], "'B' is entered"),
        ([("A", "0", math.nan, "A")], "between 0 and 1"),
        ([("A", "0", "A", 1)], "an edge is"),
        ([("A", "0", 1)], "an edge is"),
    ],
)
def test_bad_edges_are_named(edges, message):
    with pytest.raises(ValueError, match=message):
        EpsilonMachine(edges)
