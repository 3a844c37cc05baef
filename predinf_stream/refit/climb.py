"""Improves a transition table by local moves under the evidence."""

import math

import numpy as np

from predinf_stream.kernel import Codes, Floats, Ints, States, kernel, subkernel
from predinf_stream.machine.inputs import members
from predinf_stream.machine.limits import BREAK, MAX_INPUTS, MAX_STATES, NO_STATE
from predinf_stream.refit.evidence import (
    Candidate,
    assess,
    clear,
    log_factorials,
    log_likelihood,
    log_prior,
    retrace,
)
from predinf_stream.refit.words import Futures

# Most moves are ruinous, so each is tried on ever longer prefixes and dropped once it lags.
_FIRST_STAGE = 96
_STAGES = 16
_LAG_ALLOWED = 7.0
_SPARE_STATES = 4
_FINAL_TEMPERATURE = 0.7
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
    floor: float,
    groups: Ints,
    log_factorial: Floats,
) -> tuple[float, int]:
    """The evidence of a table, or -inf once it lags `stages[0]` by `floor`; and the work done.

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
        if stages[1, stage] - stages[0, stage] < floor - _LAG_ALLOWED:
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


@subkernel
def _clone(table: States, symbol: int, state: int, spare: int) -> None:
    """Give an edge its own copy of the state that it leads to."""
    for other in range(table.shape[0]):
        table[other, spare] = table[other, table[symbol, state]]
    table[symbol, state] = spare


@subkernel
def _accept(
    trial: States, table: States, starts: Ints, path: States, merged: int, kept: int, stages: Floats
) -> None:
    _copy(trial, table)
    for stage in range(_STAGES):
        stages[0, stage] = stages[1, stage]
    for t in starts:
        if path[t] == merged:
            path[t] = kept


@subkernel
def _draw(generator: Ints, below: int) -> int:
    """A linear congruential generator, so that results depend on no library's version."""
    generator[0] = (generator[0] * 48_271) % 2_147_483_647
    return int((generator[0] * below) >> 31)


@subkernel
def _mutate(table: States, order: Ints, used: int, generator: Ints) -> tuple[int, int]:
    """Make one random move. `order` lists the `used` states, then the spare ones."""
    symbols, capacity = table.shape
    move, symbol = _draw(generator, 100), _draw(generator, symbols)
    state, target = order[_draw(generator, used)], order[_draw(generator, used)]
    if move < 3:  # start elsewhere
        return state, target
    if move < 15:
        _merge(table, state, target)
        return state, target
    if move < 40 and used < capacity:
        _clone(table, symbol, state, order[used])
        if move < 25 and used + 1 < capacity:
            _clone(table, _draw(generator, symbols), order[used], order[used + 1])
        elif move < 33:
            table[_draw(generator, symbols), order[used]] = target
    else:
        table[symbol, state] = target
        if move >= 80:
            other = order[_draw(generator, used)]
            table[_draw(generator, symbols), other] = order[_draw(generator, used)]
    return NO_STATE, NO_STATE


@subkernel
def _visited_first(counts: Ints, order: Ints) -> int:
    used, spare = 0, len(order)
    for state in range(len(order)):
        visits = 0
        for symbol in range(len(counts)):
            visits += counts[symbol, state]
        if visits:
            order[used] = state
            used += 1
        else:
            spare -= 1
            order[spare] = state
    return used


@kernel
def _climb(
    table: States,
    codes: Codes,
    path: States,
    starts: Ints,
    moves: Ints,
    temperature: float,
    budget: int,
    generator: Ints,
    groups: Ints,
    log_factorial: Floats,
) -> int:
    """Leave the best table found in `table` and `path`, and return the work done.

    At temperature 0 it tries the listed moves, each (symbol, state, target), where the symbol -1
    means a merge. Otherwise it anneals with random moves until the budget is spent.
    """
    symbols, capacity = table.shape
    current, trial = np.zeros((symbols, capacity), np.uint8), np.zeros(table.shape, np.uint8)
    counts, order = np.zeros((symbols, capacity), np.int64), np.zeros(capacity, np.int64)
    stages, best_starts = np.zeros((2, _STAGES)), np.zeros(len(starts), np.int64)
    _copy(table, trial)
    evidence, best, work, step, used = -np.inf, -np.inf, 0, 0, 0
    merged, kept, floor = NO_STATE + step, NO_STATE + step, -np.inf
    while True:
        found, cost = _trial(
            trial, codes, path, merged, kept, counts, stages, floor, groups, log_factorial
        )
        work += cost
        if found > evidence + floor:
            evidence = found
            _accept(trial, current, starts, path, merged, kept, stages)
            used = _visited_first(counts, order)
            if evidence > best + 1e-9:
                best = evidence
                _copy(current, table)
                for i in range(len(starts)):
                    best_starts[i] = path[starts[i]]
        if work > budget or (temperature == 0 and step == len(moves)):
            break
        _copy(current, trial)
        if temperature > 0:
            merged, kept = _mutate(trial, order, used, generator)
            heat = _FINAL_TEMPERATURE + temperature * (1 - work / budget)
            floor = heat * math.log((_draw(generator, 65_536) + 1) / 65_536)
        else:
            symbol, state, kept = moves[step, 0], moves[step, 1], moves[step, 2]
            merged, floor, step = NO_STATE if symbol >= 0 else state, 1e-9, step + 1
            if symbol >= 0:
                trial[symbol, state] = kept
            else:
                _merge(trial, merged, kept)
    for i in range(len(starts)):
        path[starts[i]] = best_starts[i]
    retrace(table, codes, path, counts)
    return work


def _run(
    table: States,
    start: Candidate,
    codes: Codes,
    moves: Ints,
    temperature: float,
    budget: int,
    seed: int,
) -> tuple[Candidate, int]:
    path, starts = start.path.copy(), np.flatnonzero(codes == BREAK) + 1
    generator = np.array([1 + (seed * 2_654_435_761 + 40_503) % 2_147_483_646])
    rest = generator, members(start.inputs, len(table)), log_factorials(codes)
    work = _climb(table, codes, path, starts, moves, temperature, budget, *rest)
    found = assess(table, codes, path, start.inputs)
    return (found if found.evidence > start.evidence + 1e-6 else start), work


def anneal(start: Candidate, codes: Codes, temperature: float, budget: int, seed: int) -> Candidate:
    """Search by random moves for `budget` steps of work."""
    table = np.zeros((len(start.table), min(start.states + _SPARE_STATES, MAX_STATES)), np.uint8)
    table[:, : start.states] = start.table
    return _run(table, start, codes, np.zeros((0, 3), np.int64), temperature, budget, seed)[0]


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
    work = 0
    while start.states > 1 and work < budget:
        moves, losses = _rank_moves(start.table, codes, start.path, *futures)
        moves = moves[losses.argsort(kind="stable")]
        found, cost = _run(start.table.copy(), start, codes, moves, 0.0, budget - work, 0)
        work += cost + 8 * len(codes) + 20 * len(moves) * start.states + 40_000
        if found is start:
            break
        start = found
    return start, work
