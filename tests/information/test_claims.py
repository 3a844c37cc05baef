"""An interval, a growth class or `finished_learning` is claimed only if the data bears it out."""

import itertools
import math

import numpy as np
import pytest

from predinf_stream import Stream, information, processes
from predinf_stream.information import cycle, steps
from predinf_stream.machine.hidden import HiddenMarkov
from predinf_stream.machine.limits import BREAK


def measured(symbols, **options):
    stream = Stream("symbol", **options)
    stream.extend(symbols)
    return stream.information()


def covers(interval, truth):
    return interval[0] <= truth <= interval[1]


def test_the_slow_source_has_its_known_values():
    source = processes.switching()
    assert (source.entropy_rate, source.excess_entropy) == pytest.approx((0.55, 0.447), abs=0.006)


@pytest.mark.parametrize(
    ("process", "model"),
    [
        (processes.switching(), "hidden"),
        (processes.mess3(), "hidden"),
        (processes.renewal([0] * 20 + [0.02]), "runs"),
        (processes.renewal(np.linspace(0.01, 0.2, 30)), "runs"),
        (processes.markov(5), "markov"),
        (processes.noisy_periodic("0120210011021012", 0.3), "cycle"),
    ],
)
def test_what_the_machine_lacks_is_found_by_another_model(process, model):
    found = measured(process.sample(30_000, 1), auto_refit=False)
    assert (found.model, found.growth, found.finished_learning) == (model, "finite", False)
    assert covers(found.interval, process.excess_entropy)
    assert covers(found.entropy_rate_interval, process.entropy_rate)
    assert found.interval[1] - found.interval[0] < 0.15
    assert found.lower_bound
    assert found.predictive_information <= process.excess_entropy + 1e-3


def test_slow_memory_is_not_taken_for_a_power_law():
    sample = processes.switching().sample(30_000, 1)
    found, curve = measured(sample), information.entropy_curve(sample)
    assert (found.growth, curve.growth, found.finished_learning) == ("finite", "finite", False)
    assert (found.entropy_rate, curve.entropy_rate) == pytest.approx((0.55, 0.55), abs=0.045)
    assert covers(found.interval, 0.447)


def test_a_long_noisy_cycle_counts_in_full():
    found = measured(processes.noisy_periodic([1] * 108 + [0] * 180).sample(288 * 14))
    assert found.predictive_information == pytest.approx(math.log2(288))


def test_a_cycle_that_no_model_explains_makes_a_lower_bound():
    rng, sticky = np.random.default_rng(0), [0]
    for chance in np.tile(0.5 + 0.45 * np.sin(np.arange(288) * math.tau / 288), 40):
        sticky.append(sticky[-1] if rng.random() < 0.8 else int(rng.random() < chance))
    assert measured(sticky).lower_bound


@pytest.mark.parametrize("sequence", [processes.thue_morse, processes.period_doubling])
def test_one_bit_for_each_doubling_is_logarithmic(sequence):
    sample = sequence(20_000)
    for found in (measured(sample), information.entropy_curve(sample)):
        assert (found.growth, found.entropy_rate) == ("logarithmic", 0)
        assert found.growth_coefficient == pytest.approx(1, abs=0.05)
    assert information.entropy_curve(sample[:512] * 40).growth == "finite"


def test_short_trials_claim_no_more_than_they_show():
    trials = processes.Trials(processes.nemo(), 8)
    for seed in range(3):
        found = measured(trials.sample(10_000, seed))
        assert covers(found.interval, 0.582)
        assert found.predictive_information < 0.62


def test_smoothing_matches_a_sum_over_paths():
    transition, emission = np.array([[0.8, 0.2], [0.4, 0.6]]), np.array([[0.9, 0.1], [0.3, 0.7]])
    model, word = HiddenMarkov.from_matrices(transition, emission), [0, 1, 1, 0, 1]

    def paths(symbols):
        for path in itertools.product((0, 1), repeat=len(symbols) + 1):
            edges = list(zip(symbols, path, path[1:], strict=False))
            chances = (emission[s, a] * transition[s, t] for a, s, t in edges)
            yield edges, (2 - path[0]) / 3 * math.prod(chances)

    def bits(symbols):
        return -math.log2(sum(chance for _, chance in paths(symbols)))

    counts = np.zeros((2, 2, 2))
    for edges, chance in paths(word):
        for edge in edges:
            counts[edge] += chance * 2 ** bits(word)
    surprise = np.diff([bits(word[:t]) for t in range(6)])
    shared = [bits(word[:t]) + bits(word[t:]) - bits(word) for t in range(5)]
    codes = np.array([*word, BREAK, *word], np.uint16)
    smoothed, filtered = model.smooth(codes), model.filter(codes, np.array([1]))
    for found in (smoothed.surprise, filtered.surprise):
        assert found == pytest.approx([*surprise, 0, *surprise], abs=1e-4)
    assert smoothed.information == pytest.approx([*shared, 0, *shared], abs=1e-4)
    assert smoothed.edge_counts == pytest.approx(2 * counts.ravel(), abs=1e-4)
    ends = [sum(p for edges, p in paths(word[:t]) if edges[-1][2]) for t in range(1, 6)]
    likeliest = [int(end * 2 ** bits(word[:t]) > 0.5) for t, end in enumerate(ends, 1)]
    assert filtered.likeliest.tolist() == [*likeliest, -1, *likeliest]
    assert filtered.expected[1, 0] == pytest.approx(2 ** -surprise[1], abs=1e-4)


def test_the_best_steps_are_the_cheapest_of_all():
    counts = np.random.default_rng(0).poisson([[9, 1]] * 3 + [[4, 6]] * 3 + [[9, 0]] * 2) + 0.0

    def cost(parts):
        seen = parts > 0
        chances = (parts / parts.sum(1, keepdims=True))[seen]
        return -parts[seen] @ np.log2(chances) + 3 * steps.probabilities_needed(parts)

    cuts = (c for size in range(8) for c in itertools.combinations(range(1, 8), size))
    least = min(cost(np.add.reduceat(counts, [0, *each])) for each in cuts)
    assert cost(steps.best_steps(counts, np.arange(9), 3.0)[0]) == pytest.approx(least)


def test_the_strongest_period_matches_its_definition():
    covariance, pairs = np.random.default_rng(0).normal(size=200), 200 - np.arange(200)
    plain = max(range(2, 31), key=lambda p: covariance[p::p].sum() / math.sqrt(pairs[p::p].sum()))
    assert cycle._strongest_period(covariance, 30) == plain
