"""Groups of values on a line that stand clearly apart."""

import math

import numpy as np

from predinf_stream.kernel import Floats, Ints, kernel, subkernel

SEPARATION = 3.0  # In summed spreads. The two halves of a sine wave reach 2.
_ONE_SIGMA = 0.16


@subkernel
def _describe(points: Floats, first: int, end: int, out: Floats) -> None:
    """The weighted median and a spread from quantiles, which a few wild values do not move."""
    total = 0.0
    for i in range(first, end):
        total += points[i, 1]
    below = inner = low = high = 0.0
    for i in range(first, end):
        if below <= _ONE_SIGMA * total:
            low = points[i, 0]
        if below <= total / 2:
            out[first, 0] = points[i, 0]
        if below <= (1 - _ONE_SIGMA) * total:
            high = points[i, 0]
            if below + points[i, 1] > _ONE_SIGMA * total:
                inner += points[i, 1] * points[i, 2]
        below += points[i, 1]
    inner /= (1 - 2 * _ONE_SIGMA) * total
    out[first, 1] = math.sqrt((high - low) * (high - low) / 4 + inner)


@kernel
def _merge(points: Floats, following: Ints, out: Floats) -> None:
    count = len(points)
    for i in range(count):
        _describe(points, i, following[i], out)
    while True:
        best, least, i = -1, SEPARATION, 0
        while following[i] < count:
            j = following[i]
            ratio = (out[j, 0] - out[i, 0]) / (out[i, 1] + out[j, 1] + 1e-300)
            if ratio < least:
                best, least = i, ratio
            i = j
        if best < 0:
            return
        following[best] = following[following[best]]
        _describe(points, best, following[best], out)


def cluster(values: Floats, weights: Floats, variances: Floats) -> Ints:
    """Each value's group, numbered upward. The closest neighbours merge first."""
    order = np.argsort(values, kind="stable")
    points = np.column_stack((values, weights, variances))[order]
    following = np.arange(1, len(values) + 1)
    _merge(points, following, np.zeros((len(values), 2)))
    groups, first, group = np.zeros(len(values), np.int64), 0, 0
    while first < len(values):
        groups[order[first : following[first]]] = group
        first, group = following[first], group + 1
    return groups
