"""Labels pasts by the state of a hidden Markov model, for machines that no short past pins down.

The model is fitted by expectation–maximisation on small random batches. The noise of the batches
wipes out what fits one part of the sample only, where whole-sample updates would memorise it.
"""

import numpy as np

from predinf_stream.kernel import Codes, Ints, Singles, kernel, subkernel
from predinf_stream.limits import BREAK

_BATCH_PER_STATE = 12
_BATCH_WEIGHT = 0.7
_SMOOTHING = 1.3e-3  # the mass spread over all transitions, relative to the counts
_NEGLIGIBLE = 1e-3


@subkernel
def _spread(weights: Singles, relevance: Singles, matrix: Singles, out: Singles) -> int:
    """out = weights @ matrix, over the rows that matter. Returns how many did."""
    rows = 0
    for j in range(len(out)):
        out[j] = 0
    for i in range(len(weights)):
        weight = weights[i]
        if weight * relevance[i] > _NEGLIGIBLE:
            rows += 1
            row = matrix[i]
            for j in range(len(out)):
                out[j] += weight * row[j]
    return rows


@kernel
def _expect(steps: Singles, codes: Codes, beliefs: Singles, tally: Singles, labels: Ints) -> int:
    """One forward–backward pass, which returns the work done.

    `steps[x, s, t]` is P(x, t | s), and `tally` gains the gradient of the log likelihood in it.
    `labels` gets the likeliest state given the past.
    """
    symbols, states = steps.shape[0], steps.shape[1]
    ones = np.zeros(states, np.float32)
    later, earlier = np.zeros(states, np.float32), np.zeros(states, np.float32)
    backward = np.zeros((symbols, states, states), np.float32)
    for i in range(states):
        ones[i], later[i], beliefs[0, i] = 1, 1, 1 / states
        for symbol in range(symbols):
            for j in range(states):
                backward[symbol, j, i] = steps[symbol, i, j]
    rows = 0
    for t in range(len(codes)):
        belief = beliefs[t + 1]
        if codes[t] == BREAK:
            for j in range(states):
                belief[j] = 1 / states
        else:
            rows += _spread(beliefs[t], ones, steps[codes[t]], belief)
        total = np.float32(1e-30)
        for j in range(states):
            total += belief[j]
        for j in range(states):
            belief[j] /= total
    for t in range(len(labels)):
        labels[t] = 0
        for j in range(states):
            if beliefs[t, j] > beliefs[t, labels[t]]:
                labels[t] = j
    for t in range(len(codes) - 1, -1, -1):
        if codes[t] == BREAK:
            for i in range(states):
                later[i] = 1
            continue
        belief = beliefs[t]
        rows += 2 * _spread(later, beliefs[t + 1], backward[codes[t]], earlier)
        total = np.float32(1e-30)
        for i in range(states):
            total += earlier[i] * belief[i]
        scale = np.float32(1) / total
        for i in range(states):
            weight = belief[i] * scale
            if weight * earlier[i] > _NEGLIGIBLE:
                row = tally[codes[t], i]
                for j in range(states):
                    row[j] += weight * later[j]
        for i in range(states):
            later[i] = earlier[i] * scale + np.float32(1e-6)
    return int(rows * (3 + states // 20) + 4 * states * len(codes))


class HiddenModel:
    def __init__(self, symbols: int, states: int, seed: int) -> None:
        self._random = np.random.Generator(np.random.PCG64(seed))
        self._flow = self._random.standard_exponential((symbols, states, states), np.float32)
        self._flow /= self._flow.sum()

    def _steps(self) -> Singles:
        steps = self._flow + np.float32(_SMOOTHING / self._flow.size)
        return np.asarray(steps / steps.sum(axis=(0, 2), keepdims=True))

    def _pass(self, codes: Codes, labels: Ints) -> tuple[Singles, int]:
        steps, tally = self._steps(), np.zeros_like(self._flow)
        beliefs = np.empty((len(codes) + 1, steps.shape[1]), np.float32)
        work = _expect(steps, codes, beliefs, tally, labels)
        return tally * steps / np.float32(len(codes)), work + 3 * steps.size + 12_000

    def train(self, codes: Codes, budget: int) -> None:
        batch = min(len(codes), _BATCH_PER_STATE * self._flow.shape[1])
        while budget > 0:
            start = self._random.integers(len(codes) - batch + 1)
            flow, work = self._pass(codes[start : start + batch], np.zeros(0, np.int64))
            self._flow += np.float32(_BATCH_WEIGHT) * (flow - self._flow)
            self._flow += np.float32(1e-12)  # keeps clear of denormals, which are slow
            budget -= work

    def label(self, codes: Codes) -> Ints:
        labels = np.zeros(len(codes), np.int64)
        self._pass(codes, labels)
        return labels
