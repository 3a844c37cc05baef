"""Computations on a machine held as two tables: `probability[s, a]` and `next_state[s, a]`.

Where there is no edge the probability is 0, and the next state is not read.
"""

import math

import numpy as np

from predinf_stream.kernel import Floats, Ints, kernel

# A faint leak to a uniform restart makes the balance equations solvable for any graph.
_LEAK = 1e-13
_MAX_STEPS = 100_000
_MIN_WIDTH = 4
_NO_GAIN = 1e-11


def entropy(probabilities: Floats) -> Floats:
    """In bits, along the last axis."""
    logs = np.log2(probabilities, out=np.zeros(probabilities.shape), where=probabilities > 0)
    result: Floats = 0.0 - (probabilities * logs).sum(-1)
    return result


def stationary(probability: Floats, next_state: Ints) -> Floats:
    """The long-run share of time spent in each state."""
    size = len(probability)
    if size == 0:
        return np.zeros(0)
    cells = next_state * size + np.arange(size)[:, None]
    flow = np.bincount(cells.ravel(), probability.ravel(), size * size).reshape(size, size)
    shares = np.linalg.solve(np.eye(size) * (1 + _LEAK) - flow, np.ones(size))
    shares /= shares.sum()
    shares[shares < 10 * _LEAK] = 0.0
    result: Floats = shares / shares.sum()
    return result


def information_gains(
    probability: Floats, next_state: Ints, start: Floats, width: int, seed: int = 0
) -> Floats:
    """What each successive symbol of the future reveals about a state drawn from `start`.

    From the stationary start the first T gains sum to S1(T), and all of them to the excess entropy.
    The result is exact while an observer can hold at most about `width` distinct beliefs, and
    beyond that an unbiased estimate that depends only on the arguments.
    """
    gains = np.empty(_MAX_STEPS)
    state_entropy = entropy(probability)
    beliefs = np.empty((2, width + 4, len(start)))
    weights = np.empty((2, width + 4))
    slots = np.empty(4 * width + 1, np.int64)
    beliefs[0, 0], weights[0, 0] = start, 1.0
    doubt = float(entropy(start))
    child = np.zeros(len(start))
    arrays = beliefs, weights, slots, child, np.empty(len(start), np.int64), gains
    steps = _follow_beliefs(probability, next_state, state_entropy, doubt, width, seed, *arrays)
    return gains[:steps].copy()


@kernel
def _follow_beliefs(
    probability: Floats,
    next_state: Ints,
    state_entropy: Floats,
    first_doubt: float,
    width: int,
    seed: int,
    beliefs: Floats,
    weights: Floats,
    slots: Ints,
    child: Floats,
    support: Ints,
    gains: Floats,
) -> int:
    """Advance all the beliefs of an observer who is not yet sure of the state, a symbol at a time.

    A belief can yield no more than its entropy, its "doubt". So beliefs are thinned by stratified
    sampling in proportion to weight times doubt, whose total never grows, and equal ones merge.
    """
    states, symbols = probability.shape
    count, total_doubt, noise = 1, first_doubt, seed * 7919 + 12345
    for step in range(len(gains)):
        if count == 0 or total_doubt <= 0:
            return step
        old, new = step % 2, 1 - step % 2
        allowed = max(_MIN_WIDTH, width / (1 + step / 32))
        stratum = max(total_doubt, math.sqrt(total_doubt * first_doubt)) / allowed
        stratum = min(stratum, max(total_doubt / _MIN_WIDTH, first_doubt / width**2))
        buckets = min(len(slots), 4 * count * symbols + 1)
        for slot in range(buckets):
            slots[slot] = -1
        gain, kept, total_doubt = 0.0, 0, 0.0
        noise = noise * 48271 % 2147483647
        covered, strata, pick = 0.0, 0, noise / 2147483647
        for i in range(count):
            belief, weight, possible = beliefs[old, i], weights[old, i], 0
            for s in range(states):
                if belief[s] > 0:
                    support[possible] = s
                    possible += 1
                    gain -= weight * belief[s] * state_entropy[s]
            for a in range(symbols):
                chance = 0.0
                for j in range(possible):
                    s = support[j]
                    mass = belief[s] * probability[s, a]
                    child[next_state[s, a]] += mass
                    chance += mass
                if chance <= 0:
                    continue
                gain -= weight * chance * math.log2(chance)
                # Written into the next free row, which is only claimed if the belief is kept.
                row, doubt, key = beliefs[new, kept], 0.0, 0.0
                for s in range(states):
                    row[s] = child[s] / chance
                    child[s] = 0.0
                    if 0 < row[s] < 1:
                        doubt -= row[s] * math.log2(row[s])
                        key += row[s] * math.sqrt(s + 2.0)
                mass = weight * chance
                if doubt <= 0:
                    continue
                slot = int(key * 1e9) % buckets
                twin = slots[slot]
                for s in range(states if twin >= 0 else 0):
                    if abs(beliefs[new, twin, s] - row[s]) > 1e-9 * row[s]:
                        twin = -1
                        break
                if twin < 0 and mass * doubt < stratum:
                    covered += mass * doubt / stratum
                    mass = 0.0
                    while pick < covered:
                        mass += stratum / doubt
                        noise, strata = noise * 48271 % 2147483647, strata + 1
                        pick = strata + noise / 2147483647
                total_doubt += mass * doubt
                if twin >= 0:
                    weights[new, twin] += mass
                elif mass > 0 and kept < weights.shape[1] - 1:
                    weights[new, kept], slots[slot] = mass, kept
                    kept += 1
        # The true gains never grow, so nothing follows a zero.
        if gain < _NO_GAIN:
            return step
        gains[step], count = gain, kept
    return len(gains)


@kernel
def walk(cumulative: Floats, next_state: Ints, state: int, draws: Floats, codes: Ints) -> None:
    """Emit one code for each uniform draw. `cumulative` is the running sum of each state's row."""
    for i in range(len(draws)):
        row, code = cumulative[state], 0
        while row[code] <= draws[i] * row[-1]:
            code += 1
        codes[i] = code
        state = next_state[state, code]


@kernel
def code_length(probability: Floats, next_state: Ints, belief: Floats, codes: Ints) -> float:
    """−log2 of the probability of `codes`, from `belief` about the first state, which is spent."""
    following, bits = np.zeros(len(belief)), 0.0
    for code in codes:
        chance = 0.0
        for s in range(len(belief)):
            if belief[s] > 0:
                following[next_state[s, code]] += belief[s] * probability[s, code]
                chance += belief[s] * probability[s, code]
        if chance <= 0:
            return np.inf
        bits -= math.log2(chance)
        for s in range(len(belief)):
            belief[s], following[s] = following[s] / chance, 0.0
    return bits
