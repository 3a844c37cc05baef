"""Scores a complete transition table on a sample.

A table is indexed `[symbol, state]`. A sample starts with BREAK, and `path[t]` is the state before
symbol t. The state after each BREAK cannot be derived, so it is read from `path`.
"""

import math
from typing import NamedTuple

import numpy as np

from predinf_stream.kernel import Codes, Floats, Ints, States, kernel, subkernel
from predinf_stream.machine.limits import BREAK, MAX_SYMBOLS, NO_STATE, WINDOW

LOG_FACTORIAL = np.array([math.lgamma(k + 1) for k in range(WINDOW + 2 * MAX_SYMBOLS)])

_NATS_PER_STATE = 1.0
LOOKAHEAD = 48
_LOST_CHANCE = 1e-3


class Candidate(NamedTuple):
    evidence: float  # log probability of the sample and the graph, in nats
    table: States
    path: States
    counts: Ints  # [symbol, state]

    @property
    def states(self) -> int:
        return int(self.table.shape[1])


@subkernel
def log_likelihood(counts: Ints, log_factorial: Floats) -> float:
    """Each state's probabilities are integrated out, under a flat prior on the edges it uses."""
    total = 0.0
    for state in range(counts.shape[1]):
        visits, edges = 0, 0
        for symbol in range(counts.shape[0]):
            count = counts[symbol, state]
            visits += count
            edges += count > 0
            total += log_factorial[np.uint64(count)]
        if visits:
            total += log_factorial[edges - 1] - log_factorial[visits + edges - 1]
    return total


@subkernel
def log_prior(counts: Ints, segments: int, log_factorial: Floats) -> float:
    """Minus the cost of naming the graph, and the state in which each later segment starts."""
    symbols = counts.shape[0]
    total, states, all_edges = 0.0, 0, 0
    for state in range(counts.shape[1]):
        edges = 0
        for symbol in range(symbols):
            edges += counts[symbol, state] > 0
        if edges:
            states += 1
            all_edges += edges
            total += log_factorial[edges] + log_factorial[symbols - edges] - log_factorial[symbols]
    total -= states * (math.log(symbols) + _NATS_PER_STATE)
    total -= (all_edges + segments - 1) * math.log(states)
    return float(total + log_factorial[states - 1])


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
def likeliest_start(
    table: States, chances: Floats, visits: Floats, codes: Codes, start: int
) -> int:
    """The state that best explains the symbols from `start` on. The table may lack edges."""
    best, choice = -1.0, 0
    for first in range(len(visits)):
        state, chance = first, visits[first]
        for t in range(start, min(start + LOOKAHEAD, len(codes))):
            if codes[t] == BREAK or chance <= best:
                break
            if state != NO_STATE:
                chance *= max(chances[codes[t], state], 1e-5)
                state = table[codes[t], state]
            else:
                chance *= _LOST_CHANCE
        if chance > best:
            best, choice = chance, first
    return choice


@kernel
def _align(table: States, codes: Codes, path: States, counts: Ints, log_factorial: Floats) -> float:
    """Start each segment in the state that its first symbols favour, and return the evidence."""
    retrace(table, codes, path, counts)
    symbols, states = table.shape
    visits, chances = np.zeros(states), np.zeros((symbols, states))
    for state in range(states):
        for symbol in range(symbols):
            visits[state] += counts[symbol, state]
        for symbol in range(symbols):
            # An edge seen once or twice may exist only because the start was wrong.
            count = counts[symbol, state]
            chances[symbol, state] = count / visits[state] if count > 2 else (count + 0.01) * 1e-3
    for t in range(len(codes)):
        if codes[t] == BREAK:
            path[t + 1] = likeliest_start(table, chances, visits, codes, t + 1)
    segments = retrace(table, codes, path, counts)
    return log_likelihood(counts, log_factorial) + log_prior(counts, segments, log_factorial)


def assess(table: States, codes: Codes, path: States | None = None) -> Candidate:
    """Score a table, dropping the states that it never visits. `path` suggests the starts."""
    path = np.zeros(len(codes) + 1, np.uint8) if path is None else path.copy()
    counts = np.zeros(table.shape, np.int64)
    evidence = _align(table, codes, path, counts, LOG_FACTORIAL)
    visited = counts.any(axis=0)
    if visited.all():
        return Candidate(evidence, table, path, counts)
    renumber = np.where(visited, np.cumsum(visited) - 1, 0).astype(np.uint8)
    return Candidate(
        evidence,
        renumber[table.compress(visited, axis=1)],
        renumber.take(path),
        counts.compress(visited, axis=1),
    )
