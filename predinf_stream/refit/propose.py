"""Turns a labelling of pasts into transition tables, by the information bottleneck."""

import math
from collections.abc import Iterator

import numpy as np

from predinf_stream.kernel import Codes, Floats, Ints, States, kernel, subkernel
from predinf_stream.machine.bottleneck import blahut_arimoto_given
from predinf_stream.machine.limits import BREAK, MAX_INPUTS, MAX_STATES
from predinf_stream.refit.starts import LOOKAHEAD

# Cold enough that the partition is nearly hard, as the causal states are.
_TEMPERATURE = 0.004
_ROUNDS = 5
_TOLERANCE = 0.05
_PRIOR = 8.0  # counts that draw each state's futures toward the average


@kernel
def misfits(joint: Floats, inputs: Ints, partition: Ints, states: int) -> Floats:
    """The nats that each past would save as a state of its own, less what chance would give."""
    pasts, futures = joint.shape
    pooled, totals = np.zeros((states, futures)), np.zeros((states, MAX_INPUTS))
    savings, mass = np.zeros(pasts), np.zeros(MAX_INPUTS)
    for past in range(pasts):
        for future in range(futures):
            pooled[partition[past], future] += joint[past, future]
            totals[partition[past], inputs[future]] += joint[past, future]
    for past in range(pasts):
        for future in range(futures):
            mass[inputs[future]] = 0
        for future in range(futures):
            mass[inputs[future]] += joint[past, future]
        for future in range(futures):
            count = joint[past, future]
            if count:
                shared = pooled[partition[past], future] / totals[partition[past], inputs[future]]
                savings[past] += count * math.log(count / mass[inputs[future]] / shared) - 0.5
    return savings


def refine(joint: Floats, inputs: Ints, partition: Ints, states: int) -> Ints:
    """Improve a partition of pasts by Blahut–Arimoto updates that start from it."""
    assignment = np.zeros((len(partition), states))
    assignment[np.arange(len(partition)), partition] = 1
    blahut_arimoto_given(joint, inputs, assignment, _TEMPERATURE, _ROUNDS, _TOLERANCE, _PRIOR)
    return np.asarray(assignment.argmax(axis=1), np.int64)


def partitions(joint: Floats, inputs: Ints, partition: Ints) -> Iterator[Ints]:
    """The pasts as they are, and then `partition` grown to more and more states.

    The pasts that fit worst found new states, and Blahut–Arimoto goes on from there.
    """
    if len(joint) <= MAX_STATES:
        yield np.arange(len(joint))
    most, states = min(len(joint) - 1, MAX_STATES), int(partition.max()) + 1
    while states < most:
        worst = np.argsort(-misfits(joint, inputs, partition, states), kind="stable")
        added = min(most - states, 1 + states // 4)
        partition = partition.copy()
        partition[worst[:added]] = np.arange(states, states + added)
        states += added
        yield (partition := refine(joint, inputs, partition, states))


@subkernel
def _choose_starts(table: States, pasts: Ints, codes: Codes, path: States) -> None:
    """Start each segment in the state from which the table agrees most with the voters' path."""
    for t in range(len(codes)):
        if codes[t] != BREAK:
            continue
        most = 0
        for first in range(table.shape[1]):
            state, agreed = first, 0
            for ahead in range(t + 1, min(t + 1 + LOOKAHEAD, len(codes) - 1)):
                if codes[ahead] == BREAK:
                    break
                state = table[codes[ahead], state]
                agreed += pasts[ahead + 1] >= 0 and state == path[ahead + 1]
            if agreed > most:
                most, path[t + 1] = agreed, first


@kernel
def vote(pasts: Ints, partition: Ints, codes: Codes, symbols: int) -> tuple[States, States]:
    """The unifilar table that most steps agree with, and the path of states that voted."""
    states = 1
    for state in partition:
        states = max(states, state + 1)
    path = np.zeros(len(codes) + 1, np.uint8)
    # Steps are chained by symbol, so that one square of ballots serves any alphabet.
    previous, last = np.zeros(len(codes), np.int64), np.zeros(symbols, np.int64)
    for t in range(1, len(codes) - 1):
        if pasts[t] >= 0:
            path[t] = partition[pasts[t]]
            if pasts[t + 1] >= 0 and codes[t] != BREAK:
                previous[t], last[codes[t]] = last[codes[t]], t
    table = np.zeros((symbols, states), np.uint8)
    ballots, arrivals = np.zeros((states, states), np.int64), np.zeros((symbols, states), np.int64)
    for symbol in range(symbols):
        t, usual = last[symbol], 0
        while t:
            state, target = path[t], partition[pasts[t + 1]]
            ballots[state, target] += 1
            arrivals[symbol, target] += 1
            if ballots[state, target] > ballots[state, table[symbol, state]]:
                table[symbol, state] = target
            if arrivals[symbol, target] > arrivals[symbol, usual]:
                usual = target
            t = previous[t]
        for state in range(states):
            if ballots[state, table[symbol, state]] == 0:
                table[symbol, state] = usual
        t = last[symbol]
        while t:
            ballots[path[t], partition[pasts[t + 1]]] = 0
            t = previous[t]
    _choose_starts(table, pasts, codes, path)
    return table, path
