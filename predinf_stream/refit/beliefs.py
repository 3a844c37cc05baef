"""Labels pasts by the state of a hidden Markov model, for machines that no short past pins down.

The model is fitted by expectation–maximisation on small random batches. The noise of the batches
wipes out what fits one part of the sample only, where whole-sample updates would memorise it.
"""

import numpy as np

from predinf_stream.kernel import Codes, Ints, Singles, kernel, subkernel
from predinf_stream.machine.inputs import Inputs, members
from predinf_stream.machine.limits import BREAK

_MOST_SMALL = 32
_BATCH_PER_SMALL_STATE = 4
_BATCH_PER_LARGE_STATE = 10
_SMALL_SMOOTHING = 3e-3
_BATCH_WEIGHT = 0.7
_LARGE_SMOOTHING = 4e-3  # the mass spread over all transitions, relative to the counts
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
def _expect(steps: Singles, codes: Codes, beliefs: Singles, gradient: Singles, labels: Ints) -> int:
    """One forward–backward pass, which returns the work done.

    `steps[x, s, t]` is P(x, t | s), and `gradient` gains the gradient of the log likelihood in it.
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
                row = gradient[codes[t], i]
                for j in range(states):
                    row[j] += weight * later[j]
        for i in range(states):
            later[i] = earlier[i] * scale + np.float32(1e-6)
    return int(rows * (3 + states // 20) + 4 * states * len(codes))


@subkernel
def _normalise(flow: Singles, groups: Ints, smoothing: float, steps: Singles) -> None:
    states, extra = flow.shape[1], np.float32(smoothing / flow.size)
    for group in groups:
        for i in range(states):
            total = np.float32(0)
            for symbol in group:
                for j in range(states if symbol >= 0 else 0):
                    total += flow[symbol, i, j] + extra
            for symbol in group:
                for j in range(states if symbol >= 0 else 0):
                    steps[symbol, i, j] = (flow[symbol, i, j] + extra) / total


@kernel
def _train(
    flow: Singles,
    groups: Ints,
    smoothing: float,
    codes: Codes,
    batch: int,
    starts: Ints,
    budget: int,
    labels: Ints,
) -> int:
    """Blend each batch's expected transitions into `flow`, within a budget. Returns the work."""
    symbols, states = flow.shape[0], flow.shape[1]
    steps, gradient = np.zeros(flow.shape, np.float32), np.zeros(flow.shape, np.float32)
    beliefs, work = np.zeros((batch + 1, states), np.float32), 0
    keep, weight = np.float32(1 - _BATCH_WEIGHT), np.float32(_BATCH_WEIGHT / batch)
    for start in starts:
        _normalise(flow, groups, smoothing, steps)
        work += 2 * flow.size + _expect(
            steps, codes[start : start + batch], beliefs, gradient, labels
        )
        for symbol in range(symbols):
            for i in range(states):
                for j in range(states):
                    seen = gradient[symbol, i, j] * steps[symbol, i, j]
                    # The last term keeps clear of denormals, which are slow.
                    flow[symbol, i, j] = (
                        keep * flow[symbol, i, j] + weight * seen + np.float32(1e-12)
                    )
                    gradient[symbol, i, j] = 0
        if work >= budget:
            break
    return work


class HiddenModel:
    def __init__(self, symbols: int, inputs: Inputs, states: int, seed: int) -> None:
        self._groups = members(inputs, symbols)
        self._random = np.random.Generator(np.random.PCG64(seed))
        self._flow = self._random.standard_exponential((symbols, states, states), np.float32)
        self._flow /= self._flow.sum()
        self.large = large = states > _MOST_SMALL
        self._batch = states * (_BATCH_PER_LARGE_STATE if large else _BATCH_PER_SMALL_STATE)
        self._smoothing = _LARGE_SMOOTHING if large else _SMALL_SMOOTHING

    def train(self, codes: Codes, budget: int) -> None:
        batch, states = min(len(codes), self._batch), self._flow.shape[1]
        starts = self._random.integers(len(codes) - batch + 1, size=1 + budget // (batch * states))
        no_labels = np.zeros(0, np.int64)
        _train(self._flow, self._groups, self._smoothing, codes, batch, starts, budget, no_labels)

    def label(self, codes: Codes) -> Ints:
        """The likeliest state before each code."""
        labels, starts = np.zeros(len(codes), np.int64), np.zeros(1, np.int64)
        flow = self._flow.copy()
        _train(flow, self._groups, self._smoothing, codes, len(codes), starts, 0, labels)
        return labels
