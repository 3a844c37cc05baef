"""The per-symbol kernels against twins made of dictionaries."""

import math
from collections import defaultdict, deque

import numpy as np
import pytest

from predinf_stream import processes
from predinf_stream.learn.learner import Learner
from predinf_stream.machine.graph import Graph
from predinf_stream.machine.limits import MAX_SYMBOLS, NO_STATE
from predinf_stream.refit.job import Fit
from tests.support.learning import encode


class PlainTree:
    def __init__(self):
        self.counts, self.trust = defaultdict(dict), defaultdict(lambda: 0.3)
        self.contexts = [()]

    def learn(self, symbol, own):
        owns, escapes = [], []
        for context in self.contexts:
            counts, escape = self.counts[context], 1.0
            if counts:
                total = sum(counts.values())
                boost = 1 + 0.2 * total if len(counts) == 1 else 1
                mass = boost * total + 2 * len(counts)
                escape = 2.6 * len(counts) / mass
                own = escape * own + max(boost * counts.get(symbol, 0) - 0.6, 0) / mass
            owns.append(own)
            escapes.append(escape)
        trusts = [self.trust[context] for context in self.contexts[:-1]] + [1.0]
        weights = np.cumprod([1, *(1 - np.array(trusts[:-1]))]) * trusts
        chance = weights @ owns
        for d, context in enumerate(self.contexts):
            counts = self.counts[context]
            blend = weights[d:] @ owns[d:] / weights[d:].sum()
            posterior = self.trust[context] * owns[d] / blend
            self.trust[context] = posterior + 0.3 / (sum(counts.values()) + 10) * (0.3 - posterior)
            credit = weights[d:] @ np.cumprod([1, *escapes[d + 1 :]]) * owns[d] / chance
            counts[symbol] = counts[symbol] + 0.03 + 0.97 * credit if symbol in counts else 1.0
        longer = [(), *((*context, symbol) for context in self.contexts[:16])]
        fresh = [d for d, context in enumerate(longer) if not self.counts[context]]
        self.contexts = longer[: fresh[0] + 1] if fresh else longer
        return chance


def as_words(tree):
    nodes, words = tree.nodes[: tree.cursor["nodes"]], [()]
    for key in nodes["key"][1:].tolist():
        words.append((*words[key // MAX_SYMBOLS], key % MAX_SYMBOLS))
    return dict(zip(words, nodes, strict=True))


def test_the_tree_predicts_and_counts_as_its_twin_does():
    codes, learner, twin = encode(processes.nemo().sample(150, 0)), Learner(False), PlainTree()
    for code in codes.tolist():
        known = code < learner.size
        learner._predictor._stats["machine_weight"] = 0
        chances = learner.distribution()
        expected = twin.learn(code, 1 / max(learner.size, code + 1))
        if known:
            assert chances[code] / (1 - chances[-1]) == pytest.approx(expected, rel=1e-4)
        learner.learn(code)
    counted = {word: node["count"] for word, node in as_words(learner._predictor.tree).items()}
    plain = {(*c, s): n for c, counts in twin.counts.items() for s, n in counts.items()}
    assert counted == pytest.approx({(): 0, **plain}, rel=1e-4)


def test_pruning_and_forgetting_keep_the_well_seen_words():
    learner = Learner(False)
    learner.learn_many(encode(processes.nemo().sample(200, 0)))
    tree = learner._predictor.tree
    before = {word: node.copy() for word, node in as_words(tree).items()}
    tree._prune()
    gate = tree.cursor["gate"]
    kept = {w for w in before if all(before[w[:k]]["seen"] >= gate for k in range(1, len(w)))}
    assert set(as_words(tree)) == kept and len(kept) < 0.6 * len(before)
    tree.forget(3.0)
    for word, node in list(as_words(tree).items())[1:]:
        scale = min(1, 3 * before[word[:-1]]["kinds"] / before[word[:-1]]["total"])
        assert node["count"] == pytest.approx(1 + (before[word]["count"] - 1) * scale, rel=1e-5)
    assert learner.distribution().sum() == pytest.approx(1)


def with_even_machine(history):
    learner = Learner(False)
    learner.learn_many(np.array(history, np.uint16))
    table = np.array([[0, NO_STATE], [1, 0]], np.uint8)
    graph = Graph((0, 1), table, np.array([[1000.0, 0], [1000, 1000]]))
    learner.adopt(Fit(len(history), 0, 0, graph.save(), None, 0))
    return learner


def test_the_belief_is_the_forward_filter_and_the_tables_are_a_recount():
    learner = with_even_machine([0, 1, 1] * 20 + [0])
    symbols = [int(s) for s in processes.even().sample(2000, 0)]
    symbols = symbols[symbols.index(0) :]
    state, edges, counts = 0, [], np.array([[1000.0, 0], [1000, 1000]])
    for symbol in symbols:
        learner._predictor._stats["machine_weight"] = 1
        expected = counts[symbol, state] / counts[:, state].sum()
        assert learner.distribution()[symbol] == pytest.approx(expected, abs=2e-3)
        learner.learn(symbol)
        counts[symbol, state] += 1
        edges.append(2 * symbol + state)
        state = symbol * (1 - state)
        assert learner.state == f"S{state}"
    predictor, futures = learner._predictor, np.zeros((4, 32))
    for t, edge in enumerate(edges[:-5]):
        futures[edge, int("".join(map(str, symbols[t + 1 : t + 6])), 2)] += 1
    assert predictor.graph().counts == pytest.approx(counts, abs=1)
    assert (predictor.futures == futures[predictor.row_edges]).all()


def test_a_late_fit_counts_the_symbols_that_came_meanwhile():
    codes, learner = encode(processes.even().sample(3000, 0)), Learner(False)
    learner.learn_many(codes[:1000])
    job = learner.refit_job()
    learner.learn_many(codes[1000:])
    learner.adopt(job.run())
    assert learner.states == 2
    assert learner._predictor.graph().counts.sum() == pytest.approx(3000, abs=2)


def test_the_change_score_is_the_larger_of_two_cumulative_sums():
    codes = encode(processes.coin(0.5).sample(400, 0) + ["0", "1"] * 12).tolist()
    learner, seen, odds = Learner(False), defaultdict(lambda: deque(maxlen=16)), np.zeros(2)
    for t, code in enumerate(codes):
        learner._predictor._stats["settled_weight"] = learner._predictor._stats[
            "machine_weight"
        ] = 1
        chances, context = learner.distribution(), seen[tuple(([0] * 4 + codes[:t])[-4:])]
        if t >= 128:
            chance, base = chances[code] / (1 - chances[-1]), codes[:t].count(code) / t
            recent = (context.count(code) / chance + 12) / (len(context) + 12)
            odds = np.maximum(0, odds + np.log2([recent, 0.75 + 0.25 * base / chance]))
        context.append(code)
        surprise, change = learner.learn(code)
        assert change == pytest.approx(odds.max() / 20, abs=1e-6)
        assert surprise == pytest.approx(-math.log2(chances[code]))
    assert odds.max() > 3


@pytest.mark.parametrize("inputs", [(), (0, 1, 0, 1, 1)])
def test_the_fitted_bits_are_the_entropy_of_the_counts(inputs):
    counts = np.random.default_rng(0).integers(0, 4, (5, 3)).astype(float)
    of_code, bits = inputs or (0,) * 5, 0.0
    for code, state in np.argwhere(counts):
        total = sum(counts[other, state] for other in range(5) if of_code[other] == of_code[code])
        bits -= counts[code, state] * math.log2(counts[code, state] / total)
    graph = Graph((0, 1, 2), np.zeros((5, 3), np.uint8), counts, inputs)
    assert graph.fitted_bits == pytest.approx(bits / counts.sum())
