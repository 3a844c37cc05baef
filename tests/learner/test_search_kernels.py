"""Each kernel of the search against a twin that reads like the definition."""

import itertools
import math
from collections import Counter

import numpy as np
import pytest

from predinf_stream import processes
from predinf_stream.machine.bottleneck import blahut_arimoto, blahut_arimoto_given
from predinf_stream.machine.graph import Graph
from predinf_stream.machine.inputs import members
from predinf_stream.machine.limits import BREAK, NO_STATE
from predinf_stream.refit import (
    beliefs,
    climb,
    drift,
    evidence,
    loops,
    propose,
    starts,
    trace,
    words,
)
from tests.support.learning import as_sample

SEEDS = range(3)


def random_table(seed, symbols=3, states=5):
    return np.random.default_rng(seed).integers(0, states, (symbols, states), np.uint8)


def sample(seed, n=600, breaks=3):
    return as_sample(processes.random_machine(5, 3, seed), n, seed, breaks)


def plain_walk(table, codes, starts):
    path, counts = [0], Counter()
    for t, symbol in enumerate(codes.tolist()):
        if symbol != BREAK:
            counts[symbol, path[-1]] += 1
        path.append(int(starts[t + 1] if symbol == BREAK else table[symbol, path[-1]]))
    return path, counts


def plain_evidence(table, codes, starts, inputs=(0, 0, 0)):
    """Predict each symbol by Laplace's rule over its state's edges, then pay for the graph."""
    path, counts = plain_walk(table, codes, starts)
    edges, seen, visits = Counter((s, inputs[a]) for a, s in counts), Counter(), Counter()
    total, states = 0.0, len({s for _, s in counts})
    for symbol, state in zip(codes.tolist(), path, strict=False):
        if symbol != BREAK:
            row = state, inputs[symbol]
            total += math.log((seen[symbol, state] + 1) / (visits[row] + edges[row]))
            seen[symbol, state] += 1
            visits[row] += 1
    for (_, given), used in edges.items():
        total -= math.log(inputs.count(given) * math.comb(inputs.count(given), used))
    return total - len(counts) * math.log(states) + math.lgamma(states + 1)


def plain_posterior(table, chances, prior, codes):
    weights = np.array(prior, float)
    for first in range(len(weights)):
        state = first
        for symbol in itertools.takewhile(lambda code: code != BREAK, codes[:48]):
            weights[first] *= max(chances[symbol, state], 1e-5)
            state = table[symbol, state]
    return weights / weights.sum()


@pytest.mark.parametrize("prior", [0.0, 2.0])
def test_blahut_arimoto_follows_the_papers_equations(prior):
    rng = np.random.default_rng(0)
    joint, start = rng.integers(0, 9, (12, 5)) + 0.0, rng.dirichlet(np.ones(3), 12)
    expected, given_past = start.copy(), joint / joint.sum(1, keepdims=True)
    for _ in range(4):
        mass = joint.sum(1) @ expected
        morphs = (expected.T @ joint + prior * joint.sum(0) / joint.sum()) / (mass + prior)[:, None]
        expected = mass * np.exp(given_past @ np.log(morphs).T / 0.1)
        expected /= expected.sum(1, keepdims=True)
    assert blahut_arimoto(joint, start, 0.1, 4, 0.0, prior) == 4
    assert start == pytest.approx(expected, abs=1e-9)


def test_blahut_arimoto_given_inputs_ignores_how_they_were_chosen():
    joint = np.array([[80, 20, 2, 8], [8, 2, 20, 80], [20, 80, 8, 2], [2, 8, 80, 20]]) * 10.0
    start = np.array([[0.6, 0.4], [0.5, 0.5], [0.4, 0.6], [0.5, 0.5]])
    blahut_arimoto_given(joint, np.array([0, 0, 1, 1]), start, 0.01, 20, 0.0, 1.0)
    assert start.argmax(axis=1).tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("inputs", [(), (0, 1, 0)])
def test_evidence_is_the_probability_of_the_sample_and_the_graph(seed, inputs):
    codes, table = sample(seed), random_table(seed)
    found = evidence.assess(table, codes, None, inputs)
    for _ in range(3):  # until the starts are those that the counts favour
        found = evidence.assess(found.table, codes, found.path, inputs)
    path, counts = plain_walk(found.table, codes, found.path)
    assert found.path.tolist()[1:] == path[1:]
    assert {cell: found.counts[cell] for cell in map(tuple, np.argwhere(found.counts))} == counts
    inputs, begun = inputs or (0, 0, 0), Counter()
    expected = plain_evidence(found.table, codes, found.path, inputs)
    totals = np.maximum(np.equal.outer(inputs, inputs) @ found.counts, 1)
    chances = np.where(found.counts > 2, found.counts / totals, (found.counts + 0.01) / 1000)
    for t in np.flatnonzero(codes == BREAK) + 1:
        urn = [begun[state] + 1 for state in range(found.states)]
        posterior = plain_posterior(found.table, chances, urn, codes[t:])
        by_urn = urn[path[t]] / sum(urn)
        expected += math.log(by_urn / posterior[path[t]])
        begun[path[t]] += 1
    assert found.evidence == pytest.approx(expected)


def test_drawn_starts_follow_their_weights():
    weights = np.array([0.2, 0.0, 0.5, 0.3])
    drawn = [starts.choose_start(weights, stretch, True) for stretch in range(500)]
    assert np.bincount(drawn) / 500 == pytest.approx(weights, abs=0.01)
    assert starts.choose_start(weights, 7, False) == 2


def test_a_loop_is_unrolled_to_the_length_with_the_most_evidence():
    waits = 5 + np.random.default_rng(0).geometric(0.2, 300)
    codes = np.array([BREAK, 1, *(code for wait in waits for code in [0] * wait + [1])], np.uint16)

    def chain(length):
        turns = [(min(turn, length), turn == wait) for wait in waits for turn in range(wait + 1)]
        seen, total = Counter(turns), -3.0 * length
        for turn in range(length + 1):
            stays, leaves = seen[turn, False], seen[turn, True]
            if stays and leaves:
                total -= math.log((stays + leaves + 1) * math.comb(stays + leaves, stays))
        return total

    path = np.zeros(len(codes) + 1, np.uint8)
    assert loops.best_length(codes, path, 0, 0, 20, 3.0) == max(range(21), key=chain) == 6


@pytest.mark.parametrize("backward", [True, False])
def test_a_word_label_stands_for_one_word(backward):
    codes = sample(0, 2000)
    labels = words.label_words(codes, 3, backward, 1000, 3)
    for label in set(labels.tolist()) - {-1}:
        at = np.flatnonzero(labels == label)
        spans = [codes[max(t - 3, 0) : t][::-1] if backward else codes[t : t + 3] for t in at]
        lengths = [k for k in (1, 2, 3) if len({tuple(span[:k]) for span in spans}) == 1]
        assert lengths and (len(at) < 12 or 3 in lengths)
    assert (labels >= 0).mean() > 0.98
    assert words.label_words(codes, 3, backward, 7, 16).max() == 6


def test_extended_pasts_number_the_pairs_and_keep_the_commonest():
    codes = sample(1)
    labels = np.random.default_rng(0).integers(-1, 4, len(codes))
    pairs = [None, *zip(labels.tolist(), codes.tolist(), strict=True)][:-1]
    real = Counter(pair for pair in pairs if pair and pair[0] >= 0 and pair[1] != BREAK)
    number = {pair: i for i, pair in enumerate(sorted(real))}
    assert words.extend_pasts(labels, codes, 3, 99).tolist() == [number.get(p, -1) for p in pairs]
    few = words.extend_pasts(labels, codes, 3, 5)
    kept = {pair for pair, label in zip(pairs, few, strict=True) if label >= 0}
    assert 0 < len(kept) <= 5
    assert min(real[p] for p in kept) > max(real[p] for p in set(real) - kept)


def test_tabulate_and_dependence():
    rng = np.random.default_rng(0)
    pasts, futures = rng.integers(-1, 6, 900), rng.integers(-1, 4, 900)
    joint, states = words.tabulate(pasts, futures), np.array([0, 0, 1, 1, 1, 2])
    assert (joint == np.histogram2d(pasts, futures, [range(7), range(5)])[0]).all()
    excess, variance = 0.0, 8.0
    for state in range(3):
        block = joint[states == state]
        rows, columns = block.sum(1, keepdims=True) / block.sum(), block.sum(0) / block.sum()
        expected = block.sum() * rows * columns
        spread = expected * (1 - rows) * (1 - columns)
        excess += (((block - expected) ** 2 - spread) / (expected + 1)).sum()
        variance += ((2 * spread + 1) * spread / (expected + 1) ** 2).sum()
    assert words.dependence(joint, np.zeros(4, int), states) == pytest.approx(
        excess / math.sqrt(variance)
    )


def test_a_pasts_misfit_is_its_divergence_from_its_state():
    joint = np.random.default_rng(0).integers(1, 30, (6, 4)) + 0.0
    partition, same_input = np.array([0, 0, 1, 1, 1, 0]), np.kron(np.eye(2), np.ones((2, 2)))
    pooled = np.equal.outer(partition, partition) @ joint
    ratio = joint / (joint @ same_input) / (pooled / (pooled @ same_input))
    found = propose.misfits(joint, np.array([0, 0, 1, 1]), partition, 2)
    assert found == pytest.approx((joint * np.log(ratio) - 0.5).sum(axis=1))


def test_growing_a_partition_finds_the_groups_of_like_pasts():
    rng, groups = np.random.default_rng(0), np.arange(30) % 3
    joint = np.array([rng.multinomial(200, np.roll([0.6, 0.2, 0.1, 0.1], g)) for g in groups]) + 0.0
    _, _, three, *_ = propose.partitions(joint, np.zeros(4, int), np.zeros(30, int))
    assert (np.equal.outer(three, three) == np.equal.outer(groups, groups)).all()


def test_the_vote_takes_the_commonest_target():
    codes, rng = sample(0, 3000), np.random.default_rng(0)
    pasts, partition = rng.integers(-1, 6, len(codes)), np.array([0, 1, 2, 2, 1, 0])
    table, _ = propose.vote(pasts, partition, codes, 3)
    ballots = np.zeros((3, 3, 3))
    for before, symbol, after in zip(pasts[1:], codes[1:], pasts[2:], strict=False):
        if min(before, after) >= 0 and symbol != BREAK:
            ballots[symbol, partition[before], partition[after]] += 1
    assert (np.take_along_axis(ballots, table[..., None], 2)[..., 0] == ballots.max(2)).all()


@pytest.mark.parametrize("seed", SEEDS)
def test_climbing_makes_the_listed_moves_that_raise_the_evidence(seed):
    codes = sample(seed, 120, 0)  # too short for a move to be dropped early
    start = evidence.assess(random_table(seed), codes)
    moves = np.array(list(itertools.product(range(3), range(start.states), range(start.states))))
    expected = start.table.copy()
    for symbol, state, target in moves:
        trial = expected.copy()
        trial[symbol, state] = target
        gain = plain_evidence(trial, codes, start.path) - plain_evidence(
            expected, codes, start.path
        )
        expected = trial if gain > 1e-9 else expected
    table, rest = start.table.copy(), (10**9, members((), 3), evidence.log_factorials(codes))
    climb._climb(table, codes, start.path.copy(), moves, *rest)
    assert (table == expected).all() and (table != start.table).any()


def test_polishing_a_long_sample_merges_a_copy():
    codes = as_sample(processes.even(), 3000)
    labels = words.label_words(codes, 2, False, 8, 16)
    start = evidence.assess(np.array([[2, 0, 2], [1, 0, 1]], np.uint8), codes)
    found, _ = climb.polish(start, codes, words.Futures(labels, np.zeros(8, int)), 10**8)
    assert (start.states, found.states, np.count_nonzero(found.counts)) == (3, 2, 3)


def test_moves_are_ranked_by_how_well_the_futures_fit():
    codes = sample(0)
    start, futures = evidence.assess(random_table(0), codes), np.arange(len(codes)) % 7 % 4
    moves, losses = climb._rank_moves(start.table, codes, start.path, futures, np.zeros(4, int))
    after = np.flatnonzero(codes[:-1] != BREAK) + 1

    def seen(rows):
        return np.bincount(futures[after[rows]], minlength=4)

    morphs = np.array([seen(start.path[after] == s) + 0.1 for s in range(start.states)])
    log_morphs = np.log(morphs / morphs.sum(1, keepdims=True))
    for (symbol, state, target), loss in zip(moves, losses, strict=True):
        on_edge = (codes[after - 1] == symbol) & (start.path[after - 1] == state)
        fits = log_morphs @ seen(start.path[after] == state if symbol < 0 else on_edge)
        present = state if symbol < 0 else start.table[symbol, state]
        assert loss == pytest.approx(fits[present] - fits[target])
        assert target != present and fits[target] >= np.sort(np.delete(fits, present))[-3:][0]


def test_expected_transitions_match_forward_backward():
    codes = sample(0, 40, 0)[1:]
    steps = np.random.default_rng(0).uniform(0.5, 1, (3, 3, 3)).astype(np.float32)
    steps /= steps.sum((0, 2), keepdims=True)
    forward, backward = [np.ones(3) / 3], [np.ones(3)]
    for first, last in zip(codes, codes[::-1], strict=True):
        forward.append(forward[-1] @ steps[first])
        backward.insert(0, steps[last] @ backward[0])
    expected = np.zeros(steps.shape)
    for t, symbol in enumerate(codes):
        expected[symbol] += np.outer(forward[t], backward[t + 1]) / forward[-1].sum()
    stats, labels = np.zeros_like(steps), np.zeros(40, np.int64)
    beliefs._expect(steps, codes, np.zeros((41, 3), np.float32), stats, labels)
    assert stats == pytest.approx(expected, rel=1e-3)
    assert (labels == np.argmax(forward, 1)[:-1]).all()


def even_graph(weight):
    table = np.array([[0, NO_STATE], [1, 0]], np.uint8)
    return Graph((0, 1), table, weight * np.array([[1.0, 0], [1, 1]]))


def test_a_trace_recovers_from_a_slip_and_marks_it():
    codes = np.array([BREAK, *[0, 1, 1] * 10, 1, 0, *[1, 1, 0] * 10], np.uint16)
    traced = trace.trace(even_graph(100), codes)
    assert traced.path[1:-1].tolist() == [0, 0, 1] * 10 + [0, 1] + [0, 1, 0] * 10
    assert traced.slips().tolist() == [[0, 1], [0, 0]]
    assert np.flatnonzero(traced.off_path).tolist() == list(range(24, 33))


@pytest.mark.parametrize("later", [0.5, 0.8])
def test_drift_is_dated_by_the_best_split(later):
    symbols = processes.even(0.5).sample(3000, 0) + processes.even(later).sample(1000, 1)
    codes = np.array([BREAK, *map(int, symbols)], np.uint16)
    traced = trace.trace(even_graph(1), codes)
    coin = np.where(traced.path[:-1] == 0, codes, BREAK)

    def gain(back):
        old, new = (np.bincount(part, minlength=2)[:2] for part in (coin[:-back], coin[-back:]))
        nats = [-(c * np.log(c / c.sum())).sum() for c in (old + new, old, new)]
        return nats[0] - nats[1] - nats[2] - np.log(1 + 1 / (1 / old.sum() + 1 / new.sum())) / 2

    best = max([192, 288, 432, 648, 972, 1458, 2187, 3280], key=gain)
    assert (gain(best) > 7) == (later != 0.5)
    assert drift.still_current(traced, codes) == (best if later != 0.5 else 0)
