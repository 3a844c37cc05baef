import math
from collections import Counter

import numpy as np
import pytest

from predinf_stream import information, processes
from predinf_stream.information.words import count_words
from predinf_stream.machine.limits import BREAK

THIRDS = math.log2(3) - 2 / 3


def grassberger(count):
    if count >= 16:
        return math.log(count - 0.5)
    return sum(2 / odd for odd in range(1, count, 2)) - np.euler_gamma - math.log(2)


@pytest.mark.parametrize("alphabet", [2, 5, 300])
def test_counted_words_match_a_recount(alphabet):
    codes = (np.random.default_rng(0).zipf(1.8, 2000) % alphabet).astype(np.uint16)
    codes[[0, 500, 502]] = BREAK
    words = count_words(codes, alphabet)
    assert len(words.surprise) >= 2
    for length, surprise in enumerate(words.surprise, 1):
        spans = (tuple(codes[i : i + length]) for i in range(len(codes) - length + 1))
        counts = Counter(word for word in spans if BREAK not in word)
        contexts = Counter(word[:-1] for word in counts.elements())
        nats = sum(n * (grassberger(contexts[w[:-1]]) - grassberger(n)) for w, n in counts.items())
        assert surprise == pytest.approx(nats / counts.total() / math.log(2))
        assert words.distinct[length - 1] == len(counts)


def test_exact_curves():
    curve = information.entropy_curve(processes.golden_mean())
    assert curve.entropy[:3] == pytest.approx([THIRDS, THIRDS + 2 / 3, THIRDS + 4 / 3])
    assert curve.subextensive[-1] == pytest.approx(THIRDS - 2 / 3)
    assert curve.predictive_share[-1] == pytest.approx(curve.subextensive[-1] / curve.entropy[-1])
    even = information.entropy_curve(processes.even())
    assert even.predictive_information(3, 2) == pytest.approx(
        information.hierarchy(processes.even(), 3, 2).available
    )


def test_counted_curves_follow_the_exact_ones_as_far_as_they_go():
    machine = processes.random_machine(8, 4, 0)
    exact = information.entropy_curve(machine)
    short, long = (information.entropy_curve(machine.sample(n)) for n in (500, 50_000))
    assert 0 < len(short.lengths) < len(long.lengths) < len(exact.lengths)
    assert long.entropy == pytest.approx(exact.entropy[: len(long.lengths)], rel=0.01)
    assert long.predictive_information(2, 2) == pytest.approx(
        exact.predictive_information(2, 2), abs=0.02
    )
    assert short.predictive_information(4, 4) is None


def test_the_correction_removes_the_bias_of_small_samples():
    rng = np.random.default_rng(0)
    curves = [information.entropy_curve(rng.integers(0, 8, 300)) for _ in range(60)]
    # Uncorrected counts would give 0.12 bits less.
    assert np.mean([curve.entropy[1] for curve in curves]) == pytest.approx(6, abs=0.02)


@pytest.mark.parametrize("sequence", [[], "a", "abcabc", [None] * 50, range(1000)])
def test_nothing_is_reported_without_support(sequence):
    curve = information.entropy_curve(sequence)
    assert (curve.lengths, curve.growth) == ((), "undecided")


def test_the_three_ising_chains():
    fixed = information.entropy_curve(processes.ising_fixed().sample(300_000))
    assert fixed.growth == "finite"
    assert fixed.subextensive[5] == pytest.approx(0.473, abs=0.02)
    redrawn = information.entropy_curve(processes.ising_redrawn().sample(300_000))
    assert redrawn.growth == "logarithmic"
    assert redrawn.growth_coefficient == pytest.approx(0.5, abs=0.1)
    long_range = information.entropy_curve(processes.ising_long_range().sample(300_000))
    assert long_range.growth == "power"
    assert long_range.growth_exponent == pytest.approx(0.5, abs=0.15)
