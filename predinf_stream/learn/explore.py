"""Chooses the input from which most is to be learned, planning ahead through the transducer.

An experiment is an input that follows an edge. It tests both what the state answers to that input
and whether the edge leads to that state. Its nth repetition teaches about 1/n.
"""

import numpy as np

from predinf_stream.kernel import Codes, Floats, Ints, States, kernel
from predinf_stream.machine.graph import Graph
from predinf_stream.machine.limits import BREAK, NO_STATE
from predinf_stream.refit.trace import trace

_DISCOUNT = 0.9
_HORIZON = 24
# Of the best input's value, the difference that makes another input e times less likely.
_TEMPERATURE = 0.02


@kernel
def input_values(
    table: States, chances: Floats, inputs: Ints, allowed: Ints, codes: Codes, path: States
) -> Floats:
    """What each allowed input would teach now and, discounted, through those that follow it."""
    symbols, states = table.shape
    kinds = max(inputs.max(), allowed.max()) + 1
    # The last row of each is for a step whose edge is not known.
    repeats, tried = np.zeros((symbols + 1, states, kinds)), np.zeros((states, kinds))
    for t in range(1, len(codes)):
        if codes[t] != BREAK:
            tried[path[t], inputs[codes[t]]] += 1
            repeats[min(codes[t - 1], symbols), path[t - 1], inputs[codes[t]]] += 1
    later, ahead = np.zeros((states, kinds)), np.zeros((states, kinds))
    for _ in range(_HORIZON):
        for state in range(states):
            for given in allowed:
                ahead[state, given] = 1 / (tried[state, given] + 1)
            for code in range(symbols):
                target, best = table[code, state], 0.0
                if target != NO_STATE:
                    for given in allowed:
                        best = max(
                            best, 1 / (repeats[code, state, given] + 1) + later[target, given]
                        )
                    ahead[state, inputs[code]] += _DISCOUNT * chances[code, state] * best
        later, ahead = ahead, later
    values, last = np.zeros(len(allowed)), min(codes[-1], symbols)
    for i in range(len(allowed)):
        values[i] = 1 / (repeats[last, path[-2], allowed[i]] + 1) + later[path[-1], allowed[i]]
    return values


def choose_input(graph: Graph, recent: Codes, allowed: list[int], seed: int) -> int:
    """A place in `allowed`. Some chance in the choice keeps it from trusting a wrong graph."""
    codes = np.append(np.uint16(BREAK), recent)
    inputs, path = np.array(graph.inputs), trace(graph, codes).path
    values = input_values(graph.table, graph.probabilities, inputs, np.array(allowed), codes, path)
    noise = np.random.default_rng(seed).gumbel(size=len(values))
    return int((values / values.max() + _TEMPERATURE * noise).argmax())
