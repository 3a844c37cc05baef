"""What the learner finds, through Stream."""

import numpy as np
import pytest

from predinf_stream import EpsilonMachine, Stream, processes
from predinf_stream.machine.limits import MAX_STATES, MAX_SYMBOLS, MAX_TREE_NODES
from tests.support.learning import recovered

SUITE = processes.suite(0)
TYPICAL = ["golden_mean", "even", "period5", "rrxor", "rand6x2_0", "rand8x4_0"]


def learned(symbols, **options):
    stream = Stream(**options)
    stream.extend(symbols)
    return stream


@pytest.mark.parametrize("name", SUITE)
def test_scheduled_refits_find_the_true_machine(name):
    comparison = SUITE[name].compare(learned(SUITE[name].sample(10_000, 1)).machine)
    assert comparison.same_graph and comparison.probability_gap < 0.1


def test_a_full_search_finds_most_machines_from_a_thousand_symbols():
    found = 0
    for machine in SUITE.values():
        stream = learned(machine.sample(1000, 2))
        stream.refit()
        found += recovered(stream, machine)
    assert found >= 15


def test_a_machine_that_no_short_past_pins_down():
    machine = processes.large_machine(64, 4, 0)
    stream = learned(machine.sample(20_000, 0))
    stream.refit()
    assert recovered(stream, machine)


@pytest.mark.parametrize("size", [2, 5, 20])
def test_independent_symbols_give_one_state(size):
    rng = np.random.default_rng(size)
    stream = learned(rng.choice(size, 5000, p=rng.dirichlet(np.ones(size))).astype(str))
    stream.refit()
    assert stream.machine.states == ("S0",)


def test_a_rare_pulse_and_a_sticky_door_are_structure_and_not_noise():
    assert len(learned((["tick"] * 23 + ["chime"]) * 200).machine.states) == 24
    flips = np.random.default_rng(1).random(10_000) < 0.002
    assert len(learned(np.where(np.cumsum(flips) % 2, "open", "shut")).machine.edges) == 4


@pytest.mark.parametrize("name", TYPICAL)
@pytest.mark.parametrize("fault", ["corrupt", "lost", "repeated"])
def test_one_fault_in_a_thousand_adds_no_state(name, fault):
    machine, rng, symbols = SUITE[name], np.random.default_rng(0), []
    for symbol in machine.sample(10_000, 0):
        others = [other for other in machine.symbols if other != symbol]
        faults = {"corrupt": others[:1], "lost": [], "repeated": [symbol] * 2}
        symbols += faults[fault] if rng.random() < 0.001 else [symbol]
    stream = Stream()
    surprises = stream.extend(symbols).surprise_bits
    assert recovered(stream, machine)
    assert surprises.max() < 30 and surprises[5000:].mean() < machine.entropy_rate + 0.06


def test_a_dead_time_is_found_by_scheduled_refits():
    waits = 19 + np.random.default_rng(0).geometric(0.02, 1000)
    stream = learned([symbol for wait in waits for symbol in ["quiet"] * wait + ["spike"]])
    assert len(stream.machine.states) == 21


@pytest.mark.parametrize("seed", range(3))
def test_short_trials_give_the_machine_and_its_probabilities(seed):
    nemo = processes.nemo()
    trials = np.reshape(nemo.sample(20_000, seed), (-1, 16))[:, :8].tolist()
    comparison = nemo.compare(learned([s for trial in trials for s in [*trial, None]]).machine)
    assert comparison.same_graph and comparison.probability_gap < 0.03


@pytest.mark.parametrize("name", TYPICAL)
def test_gaps_invent_no_transitions(name):
    gaps = np.random.default_rng(0).random(8000) < 0.02
    symbols = [None if gap else s for gap, s in zip(gaps, SUITE[name].sample(8000, 0), strict=True)]
    assert recovered(learned(symbols), SUITE[name])


@pytest.mark.parametrize(
    ("before", "after"),
    [("golden_mean", "even"), ("rrxor", "coin"), ("coin", "nemo"), ("rand8x4_0", "rrxor")],
)
def test_a_new_machine_replaces_the_old(before, after):
    stream = learned(SUITE[before].sample(10_000, 0) + SUITE[after].sample(900, 1))
    assert recovered(stream, SUITE[after])


def test_states_keep_their_ids_through_refits_a_disturbance_and_a_restart():
    machine = SUITE["rand6x2_0"]
    stream = learned(machine.sample(6000, 0))
    ids = machine.match(stream.machine)
    stream.refit()
    stream.extend(processes.coin(0.5).sample(300, 0))
    stream = Stream.from_bytes(stream.to_bytes())
    stream.extend(machine.sample(3000, 1))
    assert ids is not None and machine.match(stream.machine) == ids


def test_drifting_probabilities_are_followed():
    stream = Stream()
    for step, p in enumerate(np.linspace(0.2, 0.8, 60)):
        stream.extend(processes.coin(p).sample(500, step))
    assert processes.coin(0.8).compare(stream.machine).probability_gap < 0.07


def test_a_steady_stream_gets_more_exact_than_its_window_allows():
    stream = learned(SUITE["even"].sample(600_000, 0))
    assert sum(stream.snapshot().edge_counts.values()) > 590_000
    assert SUITE["even"].compare(stream.machine).probability_gap < 0.003


def test_each_state_shows_its_shortest_pasts():
    pasts = learned(SUITE["even"].sample(2000, 0)).machine.pasts
    assert sorted(pasts.values()) == [(("0",),), (("0", "1"),)]


def test_without_a_small_machine_the_best_one_says_what_it_captures():
    rng = np.random.default_rng(0)
    vocabulary = ["".join(rng.choice(list("abcdefgh"), 9)) for _ in range(300)]
    text = learned(list("".join(rng.choice(vocabulary, 3000))))
    assert text.snapshot().captured < 0.5
    assert learned(SUITE["even"].sample(5000, 0)).snapshot().captured > 0.95


def test_further_ahead():
    stream = learned([*SUITE["golden_mean"].sample(20_000, 0), "1", "0"])
    for horizon, chance in (1, 0), (2, 0.5), (3, 0.25), (10**12, 1 / 3):
        assert stream.predict(horizon).probabilities["0"] == pytest.approx(chance, abs=0.02)
    assert stream.expected_wait("0") == pytest.approx(3, abs=0.1)
    assert stream.expected_wait("1") == pytest.approx(1, abs=0.01)


def test_hundreds_of_log_events_are_predicted():
    rng = np.random.default_rng(0)
    follows = rng.integers(0, 300, (300, 2))
    log = EpsilonMachine(
        (s, f"event {t}", 1 / len(set(row)), t) for s, row in enumerate(follows) for t in set(row)
    )
    stream = Stream()
    assert stream.extend(log.sample(30_000, 0)).surprise_bits[-5000:].mean() < 1.1
    assert len(stream.machine.states) <= MAX_STATES


def test_past_the_limit_rare_symbols_share_one_and_frequent_ones_still_get_their_own():
    stream = learned([f"once {i}" for i in range(20_000)] + ["often"] * 10)
    assert {"(other)", "often"} < set(stream.alphabet) and len(stream.alphabet) <= MAX_SYMBOLS
    assert len(stream._stages.symbols._learner._predictor.tree.nodes) <= MAX_TREE_NODES
    assert len(stream.to_bytes()) < 1_000_000


@pytest.mark.parametrize("before", [0, 20])
def test_a_stream_that_arrives_in_one_burst_is_still_searched(before):
    stream, values = Stream(auto_refit=False), processes.rrxor().sample(40_000, seed=0)
    for part in (values[:before], values[before:]):
        stream.extend(part)
        while stream.refit_due:
            stream.adopt(stream.refit_job().run())
    assert len(stream.machine.states) == 5


@pytest.mark.parametrize("in_rounds", [False, True])
def test_a_full_alphabet_gives_way_to_live_symbols(in_rounds):
    ids = [f"job {i}" for i in range(1200)]
    jobs = ids * 5 if in_rounds else [job for job in ids for _ in range(5)]
    symbols = [
        s for i, job in enumerate(jobs) for s in (["backup", job] if i % 500 == 0 else [job])
    ]
    stream = learned(symbols)
    late, copy = stream.refit_job().run(), Stream.from_bytes(stream.to_bytes())
    lights = ["red", "green", "amber"] * 400
    steps = stream.extend(lights)
    assert [copy.update(light).surprise_bits for light in lights] == steps.surprise_bits.tolist()
    assert {"red", "green", "amber", "backup"} < set(stream.alphabet)
    assert stream.predict().probabilities["red"] > 0.9 and stream.n == len(symbols) + 1200
    stream.adopt(late)
    assert Stream.from_bytes(stream.to_bytes()).machine == stream.machine
