"""The model of a strict cycle with independent noise, whose I_pred is the log of its period."""

import math

import numpy as np

from predinf_stream.information.posterior import Measured
from predinf_stream.information.scored import (
    CodedSample,
    Measures,
    Rival,
    ScoredModel,
    naming_bits,
    ratio,
)
from predinf_stream.information.steps import best_steps, probabilities_needed
from predinf_stream.information.words import conditional_entropy
from predinf_stream.kernel import Codes, Floats, Ints, kernel
from predinf_stream.machine.unifilar import entropy

_FEWEST_CYCLES = 6
_MOST_CELLS = 1 << 18
# Most of a pattern may repeat sooner than all of it does, so multiples are tried too.
_MULTIPLES = 4
_MOST_CUTS, _BITS_PER_STEP = 128, 4.0


def fit_cycle(sample: CodedSample, elsewhere: ScoredModel) -> Rival | None:
    """A gap loses the phase, so all but the longest stretch keep the predictions of `elsewhere`."""
    stretch = sample.stretch
    codes = sample.codes[stretch]
    longest = min(len(codes) // _FEWEST_CYCLES, _MOST_CELLS // sample.alphabet)
    if longest < 2 or 2 * len(codes) < sample.n:
        return None
    # Each symbol stands for a point on a circle, so that one transform serves them all.
    rank = np.argsort(np.argsort(-sample.counts, kind="stable"))
    signal = np.exp(2j * math.pi * rank / np.count_nonzero(sample.counts))[codes]
    spectrum = np.fft.fft(signal - signal.mean(), 1 << (2 * len(codes) - 1).bit_length())
    covariance = np.fft.rfft(spectrum.real**2 + spectrum.imag**2).real[: len(codes)].copy()
    likeliest = _strongest_period(covariance, longest)
    periods = range(likeliest, min(_MULTIPLES * likeliest, longest) + 1, likeliest)
    tables = [_by_phase(codes, period, sample.alphabet) for period in periods]
    if min(map(conditional_entropy, tables)) * len(codes) >= elsewhere.surprise[stretch].sum():
        return None
    bits, chances, parameters = min(map(_pool_phases, tables), key=lambda fit: fit[0])
    if (chances == chances[0]).all():
        return None

    phase = np.arange(len(codes)) % len(chances)
    surprise, expected = elsewhere.surprise.copy(), elsewhere.expected.copy()
    surprise[stretch] = -np.log2(chances[phase, codes])
    expected[stretch] = chances[:, sample.watched][phase]

    def measure() -> Measures:
        rate, error = ratio(surprise[stretch], np.ones(len(codes)))
        period = Measured(math.log2(len(chances)), 0.0)
        return Measures(Measured(rate + sample.optimism(parameters), error), period)

    penalty = bits - float(surprise[stretch].sum()) + math.log2(longest)
    return Rival(surprise, expected, penalty, "cycle", measure)


def _pool_phases(counts: Floats) -> tuple[float, Floats, int]:
    """Neighbouring phases that are alike share their chances.

    Gives the description length, the chances at each phase, and the number of parameters.
    """
    price = math.log2(counts.sum() / len(counts)) / 2 + _BITS_PER_STEP
    pooled, widths = counts, np.ones(len(counts), np.int64)
    # Only a change of the usual symbol, or an even grid, is tried as a step.
    usual = np.flatnonzero(np.diff(counts.argmax(axis=1))) + 1
    if len(usual) < _MOST_CUTS:
        grid = np.linspace(0, len(counts), _MOST_CUTS + 1).astype(np.int64)
        pooled, widths = best_steps(counts, np.union1d(usual, grid), price)
    chances = pooled / pooled.sum(1, keepdims=True)
    bits = float(pooled.sum(1) @ entropy(chances)) + price * probabilities_needed(pooled)
    bits += naming_bits(pooled)
    return bits, np.repeat(chances, widths, axis=0), int(np.count_nonzero(pooled)) - len(pooled)


def _by_phase(codes: Codes, period: int, alphabet: int) -> Floats:
    cells: Ints = np.arange(len(codes)) % period * alphabet + codes
    return np.bincount(cells, minlength=period * alphabet).reshape(period, -1).astype(np.float64)


@kernel
def _strongest_period(covariance: Floats, longest: int) -> int:
    """The period at whose multiples the covariance stands highest above its noise."""
    best, choice = -np.inf, 2
    for period in range(2, longest + 1):
        total, pairs = 0.0, 0
        for lag in range(period, len(covariance), period):
            total += covariance[lag]
            pairs += len(covariance) - lag
        if total / math.sqrt(pairs) > best:
            best, choice = total / math.sqrt(pairs), period
    return choice
