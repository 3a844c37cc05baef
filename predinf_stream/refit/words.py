"""Labels each position of a sample by its past or its future, and tabulates the labels.

The label -1 marks a position that has none, as when its word would cross a break.
"""

import math
from typing import NamedTuple

import numpy as np

from predinf_stream.kernel import Codes, Floats, Ints, kernel
from predinf_stream.machine.limits import BREAK

_FEWEST_TO_SPLIT = 12


class Futures(NamedTuple):
    labels: Ints  # by position
    inputs: Ints  # by label: the input under which that future came, or 0


@kernel
def label_words(codes: Codes, symbols: int, backward: bool, leaves: int, depth: int) -> Ints:
    """Label by words of varying length, lengthening the commonest first so that all are well seen.

    Once there are `leaves` words no more are split, and the rarer branches of a split share one.
    """
    n = len(codes)
    labels, order, spare = np.empty(n, np.int64), np.empty(n, np.int64), np.empty(n, np.int64)
    first, size = np.zeros(leaves, np.int64), np.zeros(leaves, np.int64)
    length = np.zeros(leaves, np.int64)
    seen, slot = np.zeros(symbols, np.int64), np.zeros(symbols, np.int64)
    for t in range(n):
        labels[t], order[t] = -1, t
    size[0], used = n, 1
    while used < leaves:
        word, most = -1, _FEWEST_TO_SPLIT - 1
        for other in range(used):
            if size[other] > most and length[other] < depth:
                word, most = other, size[other]
        if word < 0:
            break
        offset = -length[word] - 1 if backward else length[word]
        start, kept, longer = first[word], 0, length[word] + 1
        for symbol in range(symbols):
            seen[symbol] = 0
        for i in range(start, start + most):
            t = order[i]
            if 0 <= t + offset < n and codes[t + offset] != BREAK:
                seen[codes[t + offset]] += 1
                spare[kept] = t
                kept += 1
        size[word], at = 0, start
        while at < start + kept:
            commonest = 0
            for symbol in range(symbols):
                if seen[symbol] > seen[commonest]:
                    commonest = symbol
            if at > start and used < leaves:
                word, used = used, used + 1
                first[word] = at
            slot[commonest], length[word] = at, longer
            size[word] += seen[commonest]
            at += seen[commonest]
            seen[commonest] = 0
        for i in range(kept):
            symbol = codes[spare[i] + offset]
            order[slot[symbol]] = spare[i]
            slot[symbol] += 1
    for word in range(used):
        for i in range(first[word], first[word] + size[word]):
            labels[order[i]] = word
    return labels


@kernel
def extend_pasts(labels: Ints, codes: Codes, symbols: int, most: int) -> Ints:
    """Label by the previous position's label and symbol. Keeps at most `most` common pairs."""
    rows = 0
    for label in labels:
        rows = max(rows, label + 1)
    pairs = np.zeros(rows * symbols, np.int64)
    for t in range(len(codes) - 1):
        if labels[t] >= 0 and codes[t] != BREAK:
            pairs[labels[t] * symbols + codes[t]] += 1
    fewest, common = 0, most + 1
    while common > most:
        fewest, common = fewest + 1 + fewest // 4, 0
        for count in pairs:
            common += 1 if count >= fewest else 0
    used = 0
    for pair in range(len(pairs)):
        keep = pairs[pair] >= fewest
        pairs[pair] = used if keep else -1
        used += keep
    longer = np.empty(len(codes), np.int64)
    longer[0] = -1
    for t in range(len(codes) - 1):
        known = labels[t] >= 0 and codes[t] != BREAK
        longer[t + 1] = pairs[labels[t] * symbols + codes[t]] if known else -1
    return longer


@kernel
def tabulate(pasts: Ints, futures: Ints) -> Floats:
    """Count how often each past meets each future."""
    rows, columns = 1, 1
    for t in range(len(futures)):
        rows, columns = max(rows, pasts[t] + 1), max(columns, futures[t] + 1)
    joint = np.zeros((rows, columns))
    for t in range(len(futures)):
        if pasts[t] >= 0 and futures[t] >= 0:
            joint[pasts[t], futures[t]] += 1
    return joint


@kernel
def dependence(joint: Floats, inputs: Ints, state_of_past: Ints) -> float:
    """How far the futures of pasts that share a state differ, in standard deviations of chance.

    This is Pearson's test of causal shielding, I[z;h|s,x] = 0, where x is the input.
    """
    pasts, futures = joint.shape
    states, kinds = 1, 1
    for state in state_of_past:
        states = max(states, state + 1)
    for given in inputs:
        kinds = max(kinds, given + 1)
    pooled, mass = np.zeros((states, futures)), np.zeros((pasts, kinds))
    state_mass = np.zeros((states, kinds))
    for past in range(pasts):
        for future in range(futures):
            pooled[state_of_past[past], future] += joint[past, future]
            mass[past, inputs[future]] += joint[past, future]
            state_mass[state_of_past[past], inputs[future]] += joint[past, future]
    excess, variance = 0.0, 8.0
    for past in range(pasts):
        state = state_of_past[past]
        for future in range(futures):
            row, whole = mass[past, inputs[future]], state_mass[state, inputs[future]]
            if row > 0 and pooled[state, future] > 0:
                share = pooled[state, future] / whole
                expected = row * share
                spread = expected * (1 - share) * (1 - row / whole)
                # The 1 keeps one stray count in a nearly empty cell from deciding the test.
                excess += ((joint[past, future] - expected) ** 2 - spread) / (expected + 1)
                variance += (2 * spread + 1) * spread / (expected + 1) ** 2
    return excess / math.sqrt(variance)
