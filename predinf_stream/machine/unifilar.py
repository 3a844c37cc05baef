"""Computations on a machine held as two tables: `probability[s, a]` and `next_state[s, a]`.

Where there is no edge the probability is 0, and the next state is not read.
"""

import math

import numpy as np

from predinf_stream.kernel import Codes, Floats, Ints, kernel, subkernel
from predinf_stream.machine.limits import BREAK

# A faint leak to a uniform restart makes the balance equations solvable for any graph.
_LEAK = 1e-13
_MAX_STEPS = 100_000
_MIN_WIDTH = 4
_NO_GAIN = 1e-11
_FAINT = 8
_MODULUS = 2**31 - 1


def entropy(probabilities: Floats) -> Floats:
    """In bits, along the last axis."""
    result: Floats = 0.0 - np.vecdot(probabilities, np.log2(probabilities + 1e-300))
    return result


def stationary(probability: Floats, next_state: Ints) -> Floats:
    """The long-run share of time spent in each state. `probability` may be a stack of tables."""
    *stack, size, _ = probability.shape
    if size < 2:
        return np.ones((*stack, size))
    count = math.prod(stack)
    cells = next_state * size + np.arange(size)[:, None] + size**2 * np.arange(count)[:, None, None]
    flow = np.bincount(cells.ravel(), probability.ravel(), count * size**2)
    system = np.eye(size) * (1 + _LEAK) - flow.reshape(*stack, size, size)
    shares = np.linalg.solve(system, np.ones(size))
    shares /= shares.sum(axis=-1, keepdims=True)
    shares[shares < 10 * _LEAK] = 0.0
    result: Floats = shares / shares.sum(axis=-1, keepdims=True)
    return result


def information_gains(
    probability: Floats, next_state: Ints, start: Floats, width: int, steps: int = _MAX_STEPS
) -> Floats:
    """What each successive symbol of the future reveals about a state drawn from `start`.

    From the stationary start the first T gains sum to S1(T), and all of them to the excess entropy.
    The result is exact while an observer can hold at most about `width` distinct beliefs, and
    beyond that an estimate by sampling that depends only on the arguments.
    """
    if len(start) < 2:
        return np.zeros(0)
    gains = np.empty(steps)
    found = _follow_beliefs(probability, next_state, start, entropy(probability), width, gains)
    return gains[:found].copy()


@kernel
def _follow_beliefs(
    probability: Floats,
    next_state: Ints,
    start: Floats,
    state_entropy: Floats,
    width: int,
    gains: Floats,
) -> int:
    """Advance all the beliefs of an observer who is not yet sure of the state, a symbol at a time.

    A belief can yield no more than its entropy, its "doubt". So beliefs are thinned by stratified
    sampling in proportion to weight times doubt, whose total never grows, and equal ones merge.
    """
    states, symbols = probability.shape
    room = 2 * width + 8
    beliefs, children = np.empty((room, states)), np.empty((room, states))
    weights, child_weights = np.empty((room, 2)), np.empty((room, 2))  # weight, doubt
    chances, slots = np.zeros(symbols), np.zeros(4 * room)
    for s in range(states):
        beliefs[0, s] = start[s]
    first_doubt = total_doubt = _normalise(beliefs[0], 1.0)
    weights[0, 0], weights[0, 1] = 1.0, first_doubt
    count, scale, noise = 1, 1.0, _MODULUS // 3
    for step in range(len(gains)):
        allowed = max(_MIN_WIDTH, width / (1 + step / 32))
        stratum = math.sqrt(total_doubt * first_doubt) / allowed
        stratum = min(stratum, max(total_doubt / _MIN_WIDTH, first_doubt / width**2))
        buckets = min(len(slots), 4 * count * symbols) - 1
        for slot in range(buckets):
            slots[slot] = -1
        gain, kept, total_doubt, kept_doubt = 0.0, 0, 0.0, 0.0
        turn, noise = noise / _MODULUS, _next_noise(noise)
        covered, strata, pick = 0.0, 0, noise / _MODULUS
        for i in range(count):
            belief, weight = beliefs[i], weights[i, 0] * scale
            for s in range(states):
                if belief[s] > 0:
                    gain -= weight * belief[s] * state_entropy[s]
                    for a in range(symbols):
                        chances[a] += belief[s] * probability[s, a]
            for a in range(symbols):
                chance, chances[a] = chances[a], 0.0
                if chance <= 0:
                    continue
                mass = weight * chance
                gain -= mass * math.log2(chance)
                # Of many faint symbols, most are dropped before their belief is even worked out.
                odds = min(1.0, max(chance, mass * weights[i, 1] / stratum) * _FAINT)
                turn += odds
                if turn < 1:
                    continue
                mass, turn = mass / odds, turn - 1
                child = children[kept]
                key = _observe(probability, next_state, belief, a, child) / chance
                doubt = _normalise(child, chance)
                if doubt <= 0:
                    continue
                total_doubt += mass * doubt
                slot = int(key * 1e9) % buckets
                twin = int(slots[slot])
                if twin >= 0 and _same(children[twin], child):
                    child_weights[twin, 0] += mass
                    kept_doubt += mass * doubt
                    continue
                if mass * doubt < stratum:
                    covered += mass * doubt / stratum
                    mass = 0.0
                    while pick < covered:
                        mass += stratum / doubt
                        noise, strata = _next_noise(noise), strata + 1
                        pick = strata + noise / _MODULUS
                if mass > 0 and kept < room - 1:
                    child_weights[kept, 0], child_weights[kept, 1], slots[slot] = mass, doubt, kept
                    kept, kept_doubt = kept + 1, kept_doubt + mass * doubt
        # The true gains never grow, so nothing follows a zero.
        if gain < _NO_GAIN:
            return step
        gains[step], count, scale = gain, kept, total_doubt / kept_doubt
        beliefs, children, weights, child_weights = children, beliefs, child_weights, weights
    return len(gains)


@subkernel
def _observe(
    probability: Floats, next_state: Ints, belief: Floats, symbol: int, child: Floats
) -> float:
    """Fill `child` with p(symbol, next state), and return a linear fingerprint of it."""
    key = 0.0
    for s in range(len(child)):
        child[s] = 0.0
    for s in range(len(belief)):
        if belief[s] > 0:
            mass, target = belief[s] * probability[s, symbol], next_state[s, symbol]
            child[target] += mass
            key += mass * math.sqrt(target + 2.0)
    return key


@subkernel
def _normalise(belief: Floats, total: float) -> float:
    """Divide by `total`, and return the entropy."""
    doubt = 0.0
    for s in range(len(belief)):
        if belief[s] > 0:
            belief[s] /= total
            doubt -= belief[s] * math.log2(belief[s])
    return doubt


@subkernel
def _same(one: Floats, other: Floats) -> bool:
    s = 0
    while s < len(one) and abs(one[s] - other[s]) <= 1e-9 * one[s]:
        s += 1
    return s == len(one)


@subkernel
def _next_noise(noise: int) -> int:
    """Lehmer's generator, which keeps no state outside the call."""
    return noise * 48271 % _MODULUS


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
def code_length(probability: Floats, next_state: Ints, start: Floats, codes: Codes) -> float:
    """−log2 of the probability of `codes`. `start` is the belief at first and after each BREAK."""
    belief, following, bits = start.copy(), np.zeros(len(start)), 0.0
    for code in codes:
        if code == BREAK:
            for s in range(len(belief)):
                belief[s] = start[s]
            continue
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
