"""Improves a transition table by local moves under the evidence."""

import math

import numpy as np

from predinf_stream.kernel import Codes, Floats, Ints, States, kernel, subkernel
from predinf_stream.machine.inputs import members
from predinf_stream.machine.limits import BREAK, MAX_INPUTS, NO_STATE
from predinf_stream.refit.evidence import (
    Candidate,
    assess,
    clear,
    log_factorials,
    log_likelihood,
    log_prior,
)
from predinf_stream.refit.words import Futures

# Most moves are ruinous, so each is tried on ever longer prefixes and dropped once it lags.
_FIRST_STAGE = 96
_STAGES = 16
_LAG_ALLOWED = 7.0
_TARGETS_TRIED = 3


@subkernel
def _trial(
    table: States,
    codes: Codes,
    path: States,
    merged: int,
    kept: int,
    counts: Ints,
    stages: Floats,
    groups: Ints,
    log_factorial: Floats,
) -> tuple[float, int]:
    """The evidence of a table, or -inf once it lags `stages[0]`; and the work done.

    Segments that started in `merged` start in `kept`. Likelihoods by stage go to `stages[1]`.
    """
    clear(counts)
    state, start, end = np.uint8(0), 0, _FIRST_STAGE
    for stage in range(_STAGES):
        end = len(codes) if 3 * end > 2 * len(codes) else end
        for t in range(start, end):
            symbol = codes[np.uint64(t)]
            if symbol == BREAK:
                state = np.uint8(kept) if path[t + 1] == merged else path[t + 1]
            else:
                counts[symbol, state] += 1
                state = table[symbol, state]
        stages[1, stage] = log_likelihood(counts, groups, log_factorial)
        work = end + (2 * stage + 4) * counts.size
        if end == len(codes):
            return stages[1, stage] + log_prior(counts, groups, log_factorial), work
        if stages[1, stage] - stages[0, stage] < -_LAG_ALLOWED:
            break
        start, end = end, 3 * end
    return -np.inf, work


@subkernel
def _copy(source: States, target: States) -> None:
    for symbol in range(source.shape[0]):
        for state in range(source.shape[1]):
            target[symbol, state] = source[symbol, state]


@subkernel
def _merge(table: States, merged: int, kept: int) -> None:
    for symbol in range(table.shape[0]):
        for state in range(table.shape[1]):
            if table[symbol, state] == merged:
                table[symbol, state] = kept


@kernel
def _climb(
    table: States,
    codes: Codes,
    path: States,
    moves: Ints,
    budget: int,
    groups: Ints,
    log_factorial: Floats,
) -> int:
    """Make those moves that raise the evidence, in `table` and `path`, and return the work done.

    A move is (symbol, state, target), where the symbol -1 means a merge.
    """
    trial, counts = np.zeros(table.shape, np.uint8), np.zeros(table.shape, np.int64)
    stages, evidence, work = np.zeros((2, _STAGES)), -np.inf, 0
    for stage in range(_STAGES):
        stages[0, stage] = -np.inf
    for step in range(-1, len(moves)):  # The first trial is of the table as it is.
        _copy(table, trial)
        merged, kept = NO_STATE, NO_STATE
        if step >= 0 and moves[step, 0] >= 0:
            trial[moves[step, 0], moves[step, 1]] = moves[step, 2]
        elif step >= 0:
            merged, kept = moves[step, 1], moves[step, 2]
            _merge(trial, merged, kept)
        found, cost = _trial(
            trial, codes, path, merged, kept, counts, stages, groups, log_factorial
        )
        if found > evidence + 1e-9:
            evidence = found
            _copy(trial, table)
            for stage in range(_STAGES):
                stages[0, stage] = stages[1, stage]
            for t in range(len(path) if merged != NO_STATE else 0):
                path[t] = kept if path[t] == merged else path[t]
        work += cost
        if work > budget:
            break
    return work


@kernel
def _rank_moves(
    table: States, codes: Codes, path: States, futures: Ints, inputs: Ints
) -> tuple[Ints, Floats]:
    """For each state and each edge, the other states that its futures fit best, and how well."""
    (symbols, states), kinds = table.shape, len(inputs)
    # The first rows are the states. An edge gets a row when it is first taken.
    rows = states + min(table.size, len(codes))
    row_of, joint = np.zeros((symbols, states), np.int64), np.zeros((rows, kinds))
    sources, visits = np.zeros((rows, 2), np.int64), np.zeros((states, MAX_INPUTS))
    used = states
    for t in range(1, len(codes)):
        symbol, state = codes[t - 1], path[t - 1]
        if symbol != BREAK and futures[t] >= 0:
            if row_of[symbol, state] == 0:
                row_of[symbol, state], sources[used, 0], sources[used, 1] = used, symbol, state
                used += 1
            joint[row_of[symbol, state], futures[t]] += 1
            joint[path[t], futures[t]] += 1
    log_morphs, fit = np.zeros((kinds, states)), np.zeros(states)
    for state in range(states):
        sources[state, 0], sources[state, 1] = -1, state
        for kind in range(kinds):
            visits[state, inputs[kind]] += joint[state, kind] + 0.1
        for kind in range(kinds):
            smoothed = (joint[state, kind] + 0.1) / visits[state, inputs[kind]]
            log_morphs[kind, state] = math.log(smoothed)
    tried = min(_TARGETS_TRIED, states - 1)
    moves, losses = np.zeros((used * tried, 3), np.int64), np.zeros(used * tried)
    for row in range(used):
        symbol, state = sources[row, 0], sources[row, 1]
        for other in range(states):
            fit[other] = 0
        for kind in range(kinds):
            if joint[row, kind]:
                for other in range(states):
                    fit[other] += joint[row, kind] * log_morphs[kind, other]
        target = state if symbol < 0 else table[symbol, state]
        present = fit[target]
        for move in range(row * tried, (row + 1) * tried):
            fit[target] = -np.inf
            for other in range(states):
                target = other if fit[other] > fit[target] else target
            moves[move, 0], moves[move, 1], moves[move, 2] = symbol, state, target
            losses[move] = present - fit[target]
    return moves, losses


def polish(start: Candidate, codes: Codes, futures: Futures, budget: int) -> tuple[Candidate, int]:
    """Merge states and redirect edges while that helps. Also returns the work done."""
    work, groups = 0, members(start.inputs, len(start.table))
    while start.states > 1 and work < budget:
        moves, losses = _rank_moves(start.table, codes, start.path, *futures)
        moves, table, path = (
            moves[losses.argsort(kind="stable")],
            start.table.copy(),
            start.path.copy(),
        )
        work += _climb(table, codes, path, moves, budget - work, groups, log_factorials(codes))
        work += 8 * len(codes) + 20 * len(moves) * start.states + 40_000
        found = assess(table, codes, path, start.inputs)
        if found.evidence <= start.evidence + 1e-6:
            break
        start = found
    return start, work
