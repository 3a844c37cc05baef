"""Finds the shortest pasts that tell an observer which state a machine is in."""

import numpy as np

from predinf_stream.kernel import Floats, States

Word = tuple[int, ...]

_SHOWN = 3
_BEAM = 192  # the commonest words of each length are followed
_LEAST_DEPTH = 16
_NEARLY_SURE = 0.95


def shortest_pasts(table: States, counts: Floats) -> list[list[Word]]:
    """For each state, the commonest of its shortest pasts.

    Where no past makes a state certain, those that make it nearly so stand in.
    """
    size = table.shape[1]
    if size == 1:
        return [[()]]
    visits = counts.sum(axis=0)
    emits, targets = counts / visits, np.minimum(table, size - 1)
    certain: dict[int, list[Word]] = {}
    likely: dict[int, list[Word]] = {}
    words: list[Word] = [()]
    beliefs = visits[None] / visits.sum()  # unnormalised: each row sums to its word's weight
    for _ in range(max(_LEAST_DEPTH, size)):
        weights = np.einsum("ws,xs->wx", beliefs, emits).ravel()
        best = np.argsort(-weights, kind="stable")[: min(_BEAM, np.count_nonzero(weights))]
        stems, symbols = np.divmod(best, len(table))
        cells = np.arange(len(best))[:, None] * size + targets[symbols]
        flow = beliefs[stems] * emits[symbols] / weights[best[0]]
        beliefs = np.bincount(cells.ravel(), flow.ravel(), flow.size).reshape(flow.shape)
        words = [(*words[s], x) for s, x in zip(stems.tolist(), symbols.tolist(), strict=True)]
        sureness, states = beliefs.max(axis=1) / beliefs.sum(axis=1), beliefs.argmax(axis=1)
        for found, least in (certain, 1.0), (likely, _NEARLY_SURE):
            for state in set(states[sureness >= least].tolist()) - set(found):
                rows = np.flatnonzero((states == state) & (sureness >= least))
                found[state] = [words[row] for row in rows[:_SHOWN]]
        if len(certain) == size:
            break
    return [certain.get(state) or likely.get(state, []) for state in range(size)]
