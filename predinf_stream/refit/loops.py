"""Unrolls a state's loop into a chain, for sources whose memory is how long they have waited.

Each step of such a wait tells too little for a test or a clustering to notice.
"""

import math
from collections.abc import Iterator

import numpy as np

from predinf_stream.kernel import Codes, States, kernel, subkernel
from predinf_stream.machine.limits import BREAK, MAX_STATES
from predinf_stream.refit.evidence import Candidate, assess

_LEAST_STAY = 0.75  # Shorter waits show in short words.
_MOST_LOOPS = 3


@subkernel
def _coin_evidence(heads: float, tails: float) -> float:
    if heads == 0 or tails == 0:
        return 0.0
    return math.lgamma(heads + 1) + math.lgamma(tails + 1) - math.lgamma(heads + tails + 2)


@kernel
def best_length(codes: Codes, path: States, symbol: int, state: int, most: int, cost: float) -> int:
    """How many turns of a loop, up to `most`, repay `cost` each by their own chance of leaving."""
    stays, leaves = np.zeros(most + 1), np.zeros(most + 1)
    turns, from_start = 0, False
    for t in range(len(codes)):
        if codes[t] == symbol and path[t] == state:
            stays[turns] += from_start
            turns = min(turns + 1, most)
        else:
            leaves[turns] += from_start and path[t] == state and codes[t] != BREAK
            turns, from_start = 0, codes[t] != BREAK
    gain, best, length = 0.0, 0.0, 0
    for turn in range(most, 0, -1):  # From here on, each entry counts the later turns too.
        stays[turn - 1] += stays[turn]
        leaves[turn - 1] += leaves[turn]
    for turn in range(most):
        gain += _coin_evidence(stays[turn] - stays[turn + 1], leaves[turn] - leaves[turn + 1])
        gain += _coin_evidence(stays[turn + 1], leaves[turn + 1])
        gain -= _coin_evidence(stays[turn], leaves[turn]) + cost
        if gain > best:
            best, length = gain, turn + 1
    return length


def unrolled(start: Candidate, codes: Codes) -> Iterator[Candidate]:
    """Candidates in which one more of the commonest loops has become a chain."""
    loops = (start.table == np.arange(start.states)) * start.counts
    sticky = np.argwhere(loops > _LEAST_STAY * start.counts.sum(axis=0)).tolist()
    table, cost = start.table, 2 * math.log(len(start.table)) + 1
    for symbol, state in sorted(sticky, key=lambda edge: -loops[*edge])[:_MOST_LOOPS]:
        size = table.shape[1]
        if length := best_length(codes, start.path, symbol, state, MAX_STATES - size, cost):
            table = np.hstack([table, table[:, [state]].repeat(length, axis=1)])
            chain = [*range(size, size + length)]
            table[symbol, [state, *chain]] = [*chain, chain[-1]]
            yield assess(table, codes, start.path, start.inputs)
