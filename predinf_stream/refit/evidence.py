"""Scores a complete transition table on a sample.

A table is indexed `[symbol, state]`. A sample starts with BREAK, and `path[t]` is the state before
symbol t. The state after each BREAK cannot be derived, so it is read from `path`.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from predinf_stream.kernel import Codes, Floats, Ints, States, kernel, subkernel
from predinf_stream.machine.inputs import Inputs, members
from predinf_stream.machine.limits import BREAK, MAX_SYMBOLS, WINDOW
from predinf_stream.refit.starts import choose_start, many_short, weigh_starts

_ROUNDS_OF_STARTS = 5


class Candidate(NamedTuple):
    evidence: float  # log probability of the sample and the graph, in nats
    table: States
    path: States
    counts: Ints  # [symbol, state]
    inputs: Inputs

    @property
    def states(self) -> int:
        return int(self.table.shape[1])


def log_factorials(codes: Codes) -> Floats:
    """A table that is long enough for any count in the sample."""
    return _log_factorials(-(-(len(codes) - 1) // WINDOW) or 1)


@functools.lru_cache(2)
def _log_factorials(windows: int) -> Floats:
    return np.fromiter(map(math.lgamma, range(1, windows * WINDOW + 2 * MAX_SYMBOLS)), np.float64)


@subkernel
def log_likelihood(counts: Ints, groups: Ints, log_factorial: Floats) -> float:
    """Each state's probabilities are integrated out, under a flat prior on the edges it uses."""
    total = 0.0
    for group in groups:
        for state in range(counts.shape[1]):
            visits, edges = 0, 0
            for symbol in group:
                count = counts[np.uint64(symbol), state] if symbol >= 0 else 0
                visits += count
                edges += count > 0
                total += log_factorial[np.uint64(count)]
            if visits:
                total += log_factorial[edges - 1] - log_factorial[visits + edges - 1]
    return total


@subkernel
def log_prior(counts: Ints, groups: Ints, log_factorial: Floats) -> float:
    """Minus the cost of naming the graph."""
    total, states, all_edges = 0.0, 0, 0
    for state in range(counts.shape[1]):
        before = all_edges
        for group in groups:
            edges, symbols = 0, 0
            for symbol in group:
                symbols += symbol >= 0
                edges += symbol >= 0 and counts[symbol, state] > 0
            if edges:
                all_edges += edges
                total += log_factorial[edges] + log_factorial[symbols - edges]
                total += log_factorial[symbols - 1] - 2 * log_factorial[symbols]
        states += all_edges > before
    return float(total - all_edges * math.log(states) + log_factorial[states])


@subkernel
def clear(counts: Ints) -> None:
    for symbol in range(counts.shape[0]):
        for state in range(counts.shape[1]):
            counts[symbol, state] = 0


@subkernel
def retrace(table: States, codes: Codes, path: States, counts: Ints) -> int:
    """Fill in `path` and `counts`, and return the number of segments."""
    clear(counts)
    state, segments = np.uint8(0), 0
    for t in range(len(codes)):
        symbol = codes[t]
        if symbol == BREAK:
            state = path[t + 1]
            segments += 1
        else:
            counts[symbol, state] += 1
            state = table[symbol, state]
            path[t + 1] = state
    return segments


@subkernel
def _estimate(counts: Ints, groups: Ints, chances: Floats) -> None:
    for group in groups:
        for state in range(counts.shape[1]):
            visits = 0
            for symbol in group:
                visits += counts[symbol, state] if symbol >= 0 else 0
            for symbol in group:
                if symbol >= 0:
                    # An edge seen once or twice may exist only because a start was wrong.
                    count = counts[symbol, state]
                    chances[symbol, state] = count / visits if count > 2 else (count + 0.01) * 1e-3


@kernel
def _align(
    table: States, codes: Codes, path: States, counts: Ints, groups: Ints, log_factorial: Floats
) -> float:
    """Start each segment in a state that its first symbols favour, and return the evidence.

    The starts come from a Pólya urn, and are summed out: p(x) = p(x, starts) / p(starts | x).
    """
    segments, states = retrace(table, codes, path, counts), table.shape[1]
    draw = many_short(segments, len(codes))
    chances, weights = np.zeros(table.shape), np.zeros(states)
    urn, reached, log_posterior = np.zeros(states), np.zeros(states, np.uint8), 0.0
    for _ in range(_ROUNDS_OF_STARTS if draw and states > 1 else 1):
        _estimate(counts, groups, chances)
        for state in range(states):
            urn[state] = 1
        log_posterior, segment = 0.0, 0
        for t in range(len(codes)):
            if codes[t] == BREAK:
                weigh_starts(table, chances, urn, codes, t + 1, weights, reached)
                path[t + 1] = choose_start(weights, segment, draw)
                log_posterior += math.log(weights[path[t + 1]])
                urn[path[t + 1]] += 1
                segment += 1
        retrace(table, codes, path, counts)
    used, log_starts = 0, 0.0
    for state in range(states):
        visits = 0
        for symbol in range(len(table)):
            visits += counts[symbol, state]
        used += visits > 0
        log_starts += log_factorial[int(urn[state]) - 1]
    log_starts += log_factorial[used - 1] - log_factorial[used + segments - 1]
    graph = log_likelihood(counts, groups, log_factorial) + log_prior(counts, groups, log_factorial)
    return float(graph + log_starts - log_posterior)


def assess(
    table: States, codes: Codes, path: States | None = None, inputs: Inputs = ()
) -> Candidate:
    """Score a table, dropping the states that it never visits. `path` suggests the starts."""
    path = np.zeros(len(codes) + 1, np.uint8) if path is None else path.copy()
    counts = np.zeros(table.shape, np.int64)
    evidence = _align(
        table, codes, path, counts, members(inputs, len(table)), log_factorials(codes)
    )
    visited = counts.any(axis=0)
    if visited.all():
        return Candidate(evidence, table, path, counts, inputs)
    renumber = np.where(visited, np.cumsum(visited) - 1, 0).astype(np.uint8)
    return Candidate(
        evidence,
        renumber[table.compress(visited, axis=1)],
        renumber.take(path),
        counts.compress(visited, axis=1),
        inputs,
    )
