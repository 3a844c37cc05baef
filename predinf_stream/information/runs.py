"""The model in which a symbol's chance of ending depends on how long it has run: semi-Markov."""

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
from predinf_stream.information.steps import best_steps
from predinf_stream.kernel import Floats, Ints
from predinf_stream.machine.limits import BREAK

_FEWEST_RUNS, _MOST_SYMBOLS = 30, 64
# Runs that touch a gap are left out. If they hold much of the sample, the rest are too short.
_LEAST_COVERED = 0.8
# The hazard may step at every age up to this one, and beyond it in the same proportion.
_EXACT_AGES = 32
# What a step in the hazard costs, besides its probability.
_BITS_PER_STEP = 2.0


def fit_runs(sample: CodedSample, elsewhere: ScoredModel) -> Rival | None:
    """Runs that touch a gap or an end keep the predictions of `elsewhere`."""
    codes, size = sample.codes, sample.alphabet
    edges = np.flatnonzero(codes[1:] != codes[:-1]) + 1
    starts, ends = edges[:-1], edges[1:]
    whole = (codes[starts - 1] != BREAK) & (codes[starts] != BREAK) & (codes[ends] != BREAK)
    starts, lengths = starts[whole], (ends - starts)[whole]
    covered = int(lengths.sum())
    if len(starts) < _FEWEST_RUNS or covered < _LEAST_COVERED * sample.n or size > _MOST_SYMBOLS:
        return None
    symbol, following = (codes[at].astype(np.int64) for at in (starts, starts + lengths))
    pairs = np.bincount(symbol * size + following, minlength=size * size).reshape(size, size)
    switches = pairs / np.maximum(pairs.sum(1, keepdims=True), 1)
    parameters = int(np.count_nonzero(pairs) - np.count_nonzero(pairs.any(axis=1)))

    price = math.log2(len(starts)) / 2 + _BITS_PER_STEP
    # Each symbol's hazards lie end to end. Age a of symbol x is entry first[x] + a − 1.
    hazards: list[Floats] = []
    first, steps = np.zeros(size, np.int64), 0
    for x in np.unique(symbol).tolist():
        first[x] = sum(map(len, hazards))
        hazard, found = _hazard(np.bincount(lengths[symbol == x])[1:], price)
        hazards.append(hazard)
        steps += found
    parameters += steps
    offset = np.arange(covered) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    current, at = np.repeat(symbol, lengths), np.repeat(starts, lengths) + offset + 1
    ending = np.concatenate(hazards)[first[current] + offset]
    surprise, expected = elsewhere.surprise.copy(), elsewhere.expected.copy()
    stays = codes[at] == current
    surprise[at] = -np.log2(np.where(stays, 1 - ending, ending * switches[current, codes[at]]))
    for column, x in enumerate(sample.watched.tolist()):
        expected[at, column] = np.where(current == x, 1 - ending, ending * switches[current, x])

    def measure() -> Measures:
        """The past matters through the run's age, and the future through what is left of it."""
        survival = [np.r_[0, np.cumsum(np.log2(1 - hazard[:-1]))] for hazard in hazards]
        last = first[symbol] + lengths - 1
        duration = np.concatenate(survival)[last] + np.log2(np.concatenate(hazards)[last])
        ages = np.concatenate([np.cumsum(each) for each in survival])[last]
        onset = np.log2(pairs.sum(1)[symbol] / covered)
        switch = np.log2(switches[symbol, following])
        # Σ log2 p(age, rest) / p(age) p(rest) over the positions of each run.
        shared = (lengths + 1) * duration + switch - lengths * onset - 2 * ages
        rate, excess = ratio(-duration - switch, lengths + 0.0), ratio(shared, lengths + 0.0)
        optimism = sample.optimism(parameters)
        # The fit's optimism enters I_pred once for each position of a run.
        corrected = max(0.0, excess.value - sample.optimism(steps) * covered / len(starts))
        return Measures(
            Measured(rate.value + optimism, rate.error), Measured(corrected, excess.error)
        )

    penalty = parameters / 2 * math.log2(len(starts)) + _BITS_PER_STEP * steps + naming_bits(pairs)
    return Rival(surprise, expected, penalty, "runs", measure)


def _hazard(ended: Ints, price: float) -> tuple[Floats, int]:
    """From the runs of each length, the chance of ending at each age, and its number of levels."""
    at_risk = np.cumsum(ended[::-1])[::-1]
    spacing = np.arange(_EXACT_AGES * math.log(max(len(ended) / _EXACT_AGES, 1))) / _EXACT_AGES
    ages = np.r_[: min(_EXACT_AGES, len(ended)), _EXACT_AGES * np.exp(spacing), len(ended)]
    cuts = np.unique(ages.astype(np.int64))
    counts, widths = best_steps(np.c_[ended, at_risk - ended], cuts, price)
    return np.repeat(counts[:, 0] / counts.sum(1), widths), len(widths)
