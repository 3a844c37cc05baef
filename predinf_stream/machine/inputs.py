"""Where a stream has inputs, a code stands for an input and a symbol together.

Chances then sum to 1 over the codes of one input. Without inputs, all codes form one such group.
"""

import functools

import numpy as np

from predinf_stream.kernel import Floats, Ints

Inputs = tuple[int, ...]  # the input of each code; empty if the stream has none


@functools.lru_cache(256)
def members(inputs: Inputs, symbols: int) -> Ints:
    """A row for each input: its codes, padded with -1."""
    of_code = np.array(inputs or (0,) * symbols, np.int64)
    sizes = np.bincount(of_code, minlength=1)
    rows = np.full((len(sizes), sizes.max()), -1)
    rows[np.arange(sizes.max()) < sizes[:, None]] = np.argsort(of_code, kind="stable")
    return rows


def input_totals(counts: Floats | Ints, inputs: Inputs) -> Floats:
    """The sum of the rows that share each row's input, in a shape that broadcasts to `counts`."""
    if not inputs:
        return np.asarray(counts.sum(axis=0, keepdims=True), np.float64)
    totals = np.zeros((max(inputs) + 1, *counts.shape[1:]))
    np.add.at(totals, list(inputs), counts)
    return totals[list(inputs)]


def conditional(counts: Floats | Ints, inputs: Inputs) -> Floats:
    """Counts by code and state, as the chance of each code given its input and the state."""
    return np.asarray(counts / np.maximum(input_totals(counts, inputs), 1e-300))
