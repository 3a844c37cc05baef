import itertools
import math
from collections import Counter

import msgspec
import numpy as np
import pytest

from predinf_stream import information, processes
from predinf_stream.information import Table, models, partitions, table

THIRDS = math.log2(3) - 2 / 3


def mutual_information(joint):
    product = joint.sum(1, keepdims=True) * joint.sum(0)
    return float(np.sum(joint[joint > 0] * np.log2(joint[joint > 0] / product[joint > 0])))


def random_joint(rows, columns, seed):
    return np.random.default_rng(seed).dirichlet(np.full(rows * columns, 0.4)).reshape(rows, -1)


def height(hierarchy, rate):
    rates, heights = zip(*((p.coding_rate, p.predicted) for p in hierarchy.curve), strict=True)
    return np.interp(rate, rates, heights)


def test_counts_match_a_recount_and_skip_gaps():
    sequence = processes.nemo().sample(500)
    sequence[100] = sequence[103] = None
    spans = (tuple(sequence[i : i + 5]) for i in range(496))
    expected = Counter((word[:3], word[3:]) for word in spans if None not in word)
    counted = information.tabulate(sequence, 3, 2)
    cells = {
        (counted.histories[h], counted.futures[z]): round(counted.joint[h, z] * counted.samples)
        for h, z in np.argwhere(counted.joint)
    }
    assert cells == expected


def test_the_exact_table_is_what_samples_tend_to():
    machine = processes.random_machine(5, 3, 0)
    exact = information.tabulate(machine, 2, 2)
    counted = information.tabulate(machine.sample(100_000), 2, 2)
    rows = [counted.histories.index(word) for word in exact.histories]
    columns = [counted.futures.index(word) for word in exact.futures]
    assert counted.joint[np.ix_(rows, columns)] == pytest.approx(exact.joint, abs=0.004)


def test_rare_words_are_pooled_by_their_nearest_symbols():
    sequence = np.random.default_rng(0).zipf(1.5, 20_000).clip(max=500).tolist()
    counted = information.tabulate(sequence, 4, 3)
    assert 200 < min(counted.joint.shape) <= max(counted.joint.shape) <= table.MAX_WORDS
    assert counted.joint.sum() == pytest.approx(1)
    assert {len(word) for word in counted.histories} >= {1, 2, 3, 4}
    assert len(set(counted.histories)) == len(counted.histories)


def test_equally_common_words_are_not_all_pooled():
    counted = information.tabulate(list(range(288)) * 20, 1, 1)
    assert counted.joint.shape == (table.MAX_WORDS, table.MAX_WORDS)
    assert mutual_information(counted.joint) > 7


def test_zero_temperature_gives_the_causal_states():
    exact = information.tabulate(processes.golden_mean(), 3, 2)
    for temperature in (0, 0.001):
        solution = information.bottleneck(exact, temperature)
        assert solution.states == 2
        assert solution.coding_rate == pytest.approx(THIRDS)
        assert solution.complexity == pytest.approx(THIRDS)
        assert solution.predicted == pytest.approx(THIRDS - 2 / 3)
        assert solution.shielding_loss == pytest.approx(0, abs=1e-9)
        labels = zip(exact.histories, solution.assignment.argmax(1), strict=True)
        assert len({(word[-1], state) for word, state in labels}) == 2
    assert information.bottleneck(exact, 1.0).states == 1


def test_soft_solutions_satisfy_the_self_consistent_equations():
    joint, temperature = random_joint(9, 5, 1), 0.25
    solution = information.bottleneck(Table.from_joint(joint), temperature)
    assert solution.states > 1
    given_history, morphs = joint / joint.sum(1, keepdims=True), solution.morphs
    divergence = (given_history[:, None] * np.log(given_history[:, None] / morphs)).sum(2)
    weights = solution.state_futures.sum(1) * np.exp(-divergence / temperature)
    assert solution.assignment == pytest.approx(weights / weights.sum(1, keepdims=True), abs=1e-6)
    members = solution.assignment * joint.sum(1, keepdims=True)
    assert solution.coding_rate == pytest.approx(mutual_information(members))
    assert solution.predicted == pytest.approx(mutual_information(solution.assignment.T @ joint))
    assert solution.shielding_loss == pytest.approx((members * divergence).sum() / math.log(2))


def test_the_curve_of_a_binary_symmetric_channel():
    def bits(p):
        return -p * math.log2(p) - (1 - p) * math.log2(1 - p)

    hierarchy = information.hierarchy(Table.from_joint([[0.45, 0.05], [0.05, 0.45]]))
    for blur in (0.001, 0.02, 0.1, 0.25, 0.4):
        expected = 1 - bits(blur * 0.9 + (1 - blur) * 0.1)
        assert height(hierarchy, 1 - bits(blur)) == pytest.approx(expected, abs=2e-4)


@pytest.mark.parametrize("seed", range(4))
def test_models_match_an_exhaustive_search(seed):
    joint = random_joint(7, 4, seed)
    hierarchy = information.hierarchy(Table.from_joint(joint))
    for states in (2, 3):
        labellings = itertools.product(range(states), repeat=6)
        best = max(mutual_information(np.eye(states)[:, (0, *rest)] @ joint) for rest in labellings)
        model = hierarchy.at_most(states)
        assert model.predicted == pytest.approx(best)
        assert model.gives_up == pytest.approx(mutual_information(joint) - best)
        assert height(hierarchy, model.coding_rate) >= best - 1e-9


def test_each_merge_is_the_cheapest():
    joint = random_joint(8, 3, 5)
    ladder = partitions.merge_ladder(joint)
    for fine, coarse in itertools.pairwise(ladder):
        pairs = itertools.combinations(range(fine.max() + 1), 2)
        merges = (partitions.pooled(joint, np.where(fine == t, s, fine)) for s, t in pairs)
        kept = mutual_information(partitions.pooled(joint, coarse))
        assert kept == pytest.approx(max(map(mutual_information, merges)), abs=1e-12)


def test_the_evidence_is_the_product_of_sequential_predictions():
    counts, expected = np.zeros((2, 3)), 0.0
    for state, future in [(0, 0), (0, 0), (1, 2), (0, 1), (1, 2)]:
        expected += math.log((counts[state, future] + 0.5) / (counts[state].sum() + 1.5))
        counts[state, future] += 1
    assert models._log_marginal(counts, 0.5) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("machine", "states"),
    [(processes.golden_mean(), 2), (processes.even(), 3), (processes.coin(), 1)],
)
def test_the_correction_picks_the_number_of_states(machine, states):
    runs = [information.hierarchy(machine.sample(1000, seed), 3, 2) for seed in range(40)]
    assert sum(run.best_states == states for run in runs) >= 38
    first_order = [max(run.models, key=lambda model: model.first_order).states for run in runs]
    assert sum(picked > states for picked in first_order) > 10


@pytest.mark.parametrize("word", ["01", "0011", "00101", "0000000001", list(range(40))])
def test_periodic_processes_lie_on_the_diagonal(word):
    hierarchy = information.hierarchy(processes.periodic(word).sample(3000))
    assert all(p.predicted == pytest.approx(p.coding_rate) for p in hierarchy.curve)
    assert hierarchy.curve[-1].predicted == pytest.approx(math.log2(len(word)), abs=1e-3)
    assert (hierarchy.best_states, hierarchy.compressibility) == (len(word), "none")
    assert not hierarchy.fully_compressible


def test_independent_symbols_lie_at_the_origin():
    (point,) = information.hierarchy(processes.coin()).curve
    assert (point.coding_rate, point.predicted) == pytest.approx((0, 0))
    assert information.hierarchy(processes.coin().sample(10_000)).compressibility == "none"


def test_weak_and_strong_compressibility():
    weak = information.hierarchy(processes.golden_mean(), 5, 2)
    strong = information.hierarchy(processes.sns(), 5, 2)
    assert (weak.compressibility, strong.compressibility) == ("weak", "strong")
    assert weak.fully_compressible
    assert strong.fully_compressible
    assert strong.best_states == 6
    assert 0.95 < strong.at_most(3).efficiency < strong.at_most(6).efficiency == 1


def test_groups_show_what_each_state_means():
    hierarchy = information.hierarchy(processes.golden_mean(), 2, 1)
    free, forced = hierarchy.groups(hierarchy.at_most(99))
    assert set(free.pasts) == {("0", "1"), ("1", "1")}
    assert forced.probability == pytest.approx(1 / 3)
    assert (forced.pasts, forced.futures) == ((("1", "0"),), ((("1",), 1.0),))


@pytest.mark.parametrize("sequence", [[], ["a"], [None] * 9, "ab", "a" * 500, range(80)])
@pytest.mark.parametrize("lengths", [(None, None), (3, 2), (64, None)])
def test_too_little_data_gives_one_state(sequence, lengths):
    hierarchy = information.hierarchy(sequence, *lengths)
    assert (hierarchy.best_states, hierarchy.compressibility) == (1, "none")
    assert msgspec.json.decode(msgspec.json.encode(hierarchy), type=type(hierarchy)) == hierarchy


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: information.hierarchy("0101", past=0), "past must be"),
        (lambda: information.hierarchy("0101", future=65), "future must be"),
        (lambda: information.hierarchy("0101", past=1.5), "past must be"),
        (lambda: information.hierarchy(processes.coin(), 30, 1), "shorter lengths"),
        (lambda: information.hierarchy("0101").at_most(0), "at least 1 state"),
        (lambda: Table.from_joint([[1, -1]]), "finite numbers"),
        (lambda: information.bottleneck(Table.from_joint([[1]]), math.nan), "temperature"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
