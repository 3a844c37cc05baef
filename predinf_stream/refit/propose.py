"""Turns a labelling of pasts into transition tables, by the information bottleneck."""

from collections.abc import Iterator

import numpy as np

from predinf_stream.kernel import Codes, Floats, Ints, States, kernel, subkernel
from predinf_stream.machine.bottleneck import blahut_arimoto
from predinf_stream.machine.limits import BREAK, MAX_STATES
from predinf_stream.refit.evidence import LOG_FACTORIAL, LOOKAHEAD

# Cold enough that the partition is nearly hard, as the causal states are.
_TEMPERATURE = 0.004
_ROUNDS = 3


@subkernel
def _merge_loss(joint: Floats, mass: Floats, a: int, b: int, log_factorial: Floats) -> float:
    """The log odds against two rows of counts having come from one distribution."""
    loss = log_factorial[int(mass[a] + mass[b])]
    loss -= log_factorial[int(mass[a])] + log_factorial[int(mass[b])]
    for future in range(joint.shape[1]):
        first, second = np.uint64(joint[a, future]), np.uint64(joint[b, future])
        loss += log_factorial[first] + log_factorial[second] - log_factorial[first + second]
    return float(loss)


@kernel
def merge_order(joint: Floats, log_factorial: Floats) -> Ints:
    """Keep joining the two most alike groups of rows. Row k is the partition into k + 1."""
    rows, futures = joint.shape
    pooled, mass = np.zeros((rows, futures)), np.zeros(rows)
    loss, nearest = np.zeros((rows, rows)), np.zeros(rows, np.int64)
    groups = np.zeros((rows, rows), np.int64)
    for a in range(rows):
        groups[rows - 1, a] = a
        for future in range(futures):
            pooled[a, future] = joint[a, future]
            mass[a] += joint[a, future]
        loss[a, a] = np.inf
        for b in range(a):
            loss[a, b] = loss[b, a] = _merge_loss(pooled, mass, a, b, log_factorial)
    kept, gone = -1, -1
    for left in range(rows - 1, 0, -1):
        best, choice = np.inf, 0
        for a in range(rows):
            if groups[left, a] != a:
                continue
            if kept < 0 or a == kept or nearest[a] == kept or nearest[a] == gone:
                for b in range(rows):
                    if loss[a, b] < loss[a, nearest[a]]:
                        nearest[a] = b
            elif loss[a, kept] < loss[a, nearest[a]]:
                nearest[a] = kept
            if loss[a, nearest[a]] < best:
                best, choice = loss[a, nearest[a]], a
        kept, gone = choice, nearest[choice]
        mass[kept] += mass[gone]
        for future in range(futures):
            pooled[kept, future] += pooled[gone, future]
        for a in range(rows):
            groups[left - 1, a] = kept if groups[left, a] == gone else groups[left, a]
            loss[a, gone] = np.inf
            if a != kept and groups[left - 1, a] == a:
                loss[a, kept] = loss[kept, a] = _merge_loss(pooled, mass, a, kept, log_factorial)
    return groups


def refine(joint: Floats, partition: Ints) -> Ints:
    """Improve a partition of pasts by Blahut–Arimoto updates that start from it."""
    assignment = np.zeros((len(partition), partition.max() + 1))
    assignment[np.arange(len(partition)), partition] = 1
    blahut_arimoto(joint, assignment, _TEMPERATURE, _ROUNDS, 0.05, 1.0)
    return np.asarray(assignment.argmax(axis=1), np.int64)


def partitions(joint: Floats) -> Iterator[Ints]:
    """The pasts as they are, and then grouped by their futures into more and more states."""
    groups = merge_order(joint, LOG_FACTORIAL)
    most, states = min(len(joint) - 1, MAX_STATES), 1
    if len(joint) <= MAX_STATES:
        yield np.arange(len(joint))
    while states < most:
        states = min(most, states + 1 + states // 4)
        leaders = groups[states - 1]
        partition = (np.cumsum(leaders == np.arange(len(leaders))) - 1)[leaders]
        yield refine(joint, partition)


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
