"""Tests whether a model's errors of prediction are what chance alone would leave."""

import math
from typing import NamedTuple

import numpy as np

from predinf_stream.information.scored import CodedSample, ScoredModel
from predinf_stream.kernel import Floats, Ints
from predinf_stream.refit.words import label_words

_MOST_CONTEXTS, _SYMBOLS_PER_CONTEXT, _DEPTH = 256, 100, 128
# Memory shorter than this is left to the contexts.
_SHORTEST_PERIOD = 16
# With less variance than this in all, there are too few errors for a spectrum.
_LEAST_VARIANCE = 10.0
# In standard deviations of chance.
_SIGNIFICANT = 4.0


class Residuals(NamedTuple):
    """Each test's result, in standard deviations of chance."""

    contexts: float
    """The errors depend on the last few symbols."""
    slow: float
    """They drift."""
    periodic: float
    """They repeat."""
    missed_bits: float
    """What knowing the contexts and the drift would save on each symbol."""

    @property
    def worst(self) -> float:
        return max(self.contexts, self.slow, self.periodic)

    @property
    def passed(self) -> bool:
        return self.worst < _SIGNIFICANT


def label_contexts(sample: CodedSample) -> Ints:
    """Numbers each position's past, by words that are as long as they are common.

    A gap counts as a symbol, so that the starts of trials are tested too.
    """
    leaves = int(np.clip(sample.n // _SYMBOLS_PER_CONTEXT, 2, _MOST_CONTEXTS))
    codes = np.minimum(sample.codes, sample.alphabet)
    return label_words(codes, sample.alphabet + 1, True, leaves, _DEPTH) + 1


def examine(sample: CodedSample, model: ScoredModel, contexts: Ints) -> Residuals:
    """Each symbol is tested where no commoner one came, which makes the tests independent."""
    excess, variance, spectra = 0.0, 8.0, []
    undecided, left = sample.present, np.ones(len(sample.codes))
    for symbol, expected in zip(sample.watched.tolist(), model.expected.T, strict=True):
        came, chance = sample.codes == symbol, (expected / np.maximum(left, 1e-9)).clip(0, 1)
        errors, spreads = (came - chance) * undecided, chance * (1 - chance) * undecided
        total, spread = np.bincount(contexts, errors), np.bincount(contexts, spreads)
        # The 1 keeps one stray symbol in a context with no variance from deciding the test.
        excess += float(np.sum((total**2 - spread) / (spread + 1)))
        variance += float(np.sum((2 * spread + 1) * spread / (spread + 1) ** 2))
        if min(spread.sum(), errors @ errors) > _LEAST_VARIANCE:
            spectra.append(_spectrum(errors))
        undecided, left = undecided * ~came, left - expected
    slow, periodic, slow_excess = _judge_spectra(np.array(spectra)) if spectra else (0.0, 0.0, 0.0)
    missed = max(0.0, excess, slow_excess) / (2 * math.log(2) * sample.n)
    return Residuals(excess / math.sqrt(variance), slow, periodic, missed)


def _spectrum(errors: Floats) -> Floats:
    """Scaled so that white noise has exponentially distributed powers of mean 1."""
    # A length with no large prime factor is several times faster.
    unit = 1 << max(len(errors).bit_length() - 4, 0)
    errors = errors[len(errors) % unit :]
    return np.asarray(np.abs(np.fft.rfft(errors)[1:]) ** 2 / (errors @ errors + 1e-300))


def _judge_spectra(powers: Floats) -> tuple[float, float, float]:
    """The strongest low octave, the strongest line, and the χ² that the octaves hold."""
    periodic = math.sqrt(2 * max(0.0, float(powers.max()) - math.log(powers.size) - 1))
    slow, excess, start = 0.0, 0.0, 0
    while (end := max(4, 2 * start)) <= 2 * powers.shape[1] // _SHORTEST_PERIOD:
        band = powers[:, start:end]
        mean, start = float(band.mean()), end
        # Wilson and Hilferty's normal approximation to χ². Too little power is a misfit too.
        score = abs(mean ** (1 / 3) - 1 + 1 / (9 * band.size)) * 3 * math.sqrt(band.size)
        slow, excess = max(slow, score), excess + score**2 - 1
    return slow, periodic, excess
