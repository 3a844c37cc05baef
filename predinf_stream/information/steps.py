"""Cuts a table of counts into stretches of rows, each with one distribution of its own."""

import math

import numpy as np

from predinf_stream.kernel import Floats, Ints, kernel


def best_steps(counts: Floats, cuts: Ints, price: float) -> tuple[Floats, Ints]:
    """The counts and the length of each stretch. Stretches end at some of the `cuts`.

    A stretch costs the bits of its counts, and `price` for each probability that it needs.
    """
    totals = np.vstack([np.zeros(counts.shape[1]), np.cumsum(counts, axis=0)])[cuts]
    previous, kept = _cheapest_path(totals, price), [len(cuts) - 1]
    while kept[0]:
        kept.insert(0, int(previous[kept[0]]))
    return np.diff(totals[kept], axis=0), np.diff(cuts[kept])


def probabilities_needed(counts: Floats) -> int:
    """What `best_steps` charges for: even a stretch with one outcome has to be stated."""
    return int(np.maximum(np.count_nonzero(counts, axis=1) - 1, 1).sum())


@kernel
def _cheapest_path(totals: Floats, price: float) -> Ints:
    cost, previous = np.zeros(len(totals)), np.zeros(len(totals), np.int64)
    for end in range(1, len(totals)):
        cost[end] = np.inf
        for start in range(end):
            bits, size, outcomes = cost[start], 0.0, 0
            for column in range(totals.shape[1]):
                count = totals[end, column] - totals[start, column]
                if count > 0:
                    bits -= count * math.log2(count)
                    size, outcomes = size + count, outcomes + 1
            bits += size * math.log2(max(size, 1.0)) + price * max(outcomes - 1, 1)
            if bits < cost[end]:
                cost[end], previous[end] = bits, start
    return previous
