"""A permutation test of whether two conditions come from the same process."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from predinf_stream.kernel import Codes, Floats, Ints
from predinf_stream.machine.limits import BREAK

_SHUFFLES = 1999
# With fewer trials than this in a condition, the trials are cut into blocks to shuffle.
_FEWEST_TRIALS, _BLOCKS = 5, 48
# Neighbouring trials are pooled, and the rarest cells left out, to stay within these.
_MOST_UNITS, _MOST_CELLS = 2000, 2000
_FEWEST_SYMBOLS, _EDGES_SHOWN = 20, 10


class EdgeDifference(msgspec.Struct, frozen=True):
    """A symbol's chance under each condition, by likeliest state of a machine fitted to both."""

    state: str
    past: tuple[str, ...]
    """A short past that leads to the state."""
    symbol: str
    first: float
    second: float


class Difference(msgspec.Struct, frozen=True):
    p_value: float
    """The chance of a difference this large if both are one process. It is at least 0.0005."""
    bits: float
    """What knowing the condition saves on each symbol, beyond chance."""
    edges: tuple[EdgeDifference, ...]
    """Those that differ most clearly, first."""
    units: tuple[int, int]
    """How many trials, or blocks, of each condition were shuffled."""


class _Counts(NamedTuple):
    """How often each unit has each cell: a context and a symbol. Cells are sorted by context."""

    by_unit: Floats
    context: Ints
    symbol: Ints


def permutation_test(
    codes: Sequence[Codes],
    paths: Sequence[Ints],
    pasts: dict[str, tuple[tuple[str, ...], ...]],
    symbols: Sequence[str],
) -> Difference:
    """`paths` has the state after each code, in a machine fitted without knowing the conditions.

    Three things are compared: what follows each state, what follows each symbol, and how often
    each state comes. The test is on whichever stands out most.
    """
    units = _units(codes)
    sizes = [int(each.max()) + 1 for each in units]
    unit = np.r_[units[0], -1, np.where(units[1] < 0, -1, units[1] + sizes[0])]
    symbol = np.r_[codes[0], BREAK, codes[1]].astype(np.int64)
    # Context 0 is the start of a trial.
    state = np.r_[0, paths[0] + 1, 0, paths[1][:-1] + 1]
    last = np.r_[0, (symbol[:-1] + 1) % (BREAK + 1)]
    by_state, by_last = (_count(unit, context, symbol) for context in (state, last))
    visits = _count(unit, np.zeros_like(state), state)

    labels = np.tile(np.repeat([1.0, 0.0], sizes), (_SHUFFLES + 1, 1))
    labels[1:] = np.random.default_rng(0).permuted(labels[1:], axis=1)
    saved = np.array([_bits_saved(counts, labels) for counts in (by_state, by_last, visits)])
    beyond = saved - saved.mean(axis=1, keepdims=True)
    spread = saved.std(axis=1, keepdims=True)
    standing = np.where(spread > 1e-6, beyond / (spread + 1e-9), -np.inf).max(axis=0)
    return Difference(
        p_value=float(np.mean(standing >= standing[0] - 1e-4)),
        bits=max(0.0, float(beyond[:2, 0].max())) / int(np.count_nonzero(unit >= 0)),
        edges=_clearest_edges(by_state, labels[0], pasts, symbols),
        units=(sizes[0], sizes[1]),
    )


def _units(codes: Sequence[Codes]) -> list[Ints]:
    """For each condition, the unit of each position, or −1 at a gap."""
    present = [each != BREAK for each in codes]
    lengths = [int(each.sum()) for each in present]
    if min(lengths) < _FEWEST_SYMBOLS:
        raise ValueError(f"each condition needs at least {_FEWEST_SYMBOLS} symbols")
    trials = [np.cumsum(each & ~np.r_[False, each[:-1]]) - 1 for each in present]
    counts = [int(each[-1]) + 1 for each in trials]
    if min(counts) < _FEWEST_TRIALS:
        size = min(sum(lengths) / _BLOCKS, min(lengths) / _FEWEST_TRIALS)
        size = max(size, sum(lengths) / _MOST_UNITS, 1)
        blocks = [max(round(length / size), 1) for length in lengths]
        units = [
            (np.cumsum(p) - 1) * b // n for p, b, n in zip(present, blocks, lengths, strict=True)
        ]
    else:
        units = [each // math.ceil(sum(counts) / _MOST_UNITS) for each in trials]
    return [np.where(*pair, -1) for pair in zip(present, units, strict=True)]


def _count(unit: Ints, context: Ints, symbol: Ints) -> _Counts:
    keys, unit = (context * (BREAK + 1) + symbol)[unit >= 0], unit[unit >= 0]
    cells, counts = np.unique(keys, return_counts=True)
    cells = np.sort(cells[np.argsort(-counts, kind="stable")[:_MOST_CELLS]])
    kept, table = np.isin(keys, cells), np.zeros((unit.max() + 1, len(cells)))
    np.add.at(table, (unit[kept], np.searchsorted(cells, keys[kept])), 1)
    return _Counts(table, *np.divmod(cells, BREAK + 1))


def _bits_saved(counts: _Counts, labels: Floats) -> Floats:
    """For each labelling, by giving the conditions their own probabilities in each context."""
    starts = np.flatnonzero(np.diff(counts.context, prepend=-1))

    def bits(cells: Floats) -> Floats:
        visits = np.add.reduceat(cells, starts, axis=1)
        whole, parts = (np.vecdot(each, np.log2(np.maximum(each, 1))) for each in (visits, cells))
        return np.asarray(whole - parts)

    first, both = labels @ counts.by_unit, counts.by_unit.sum(axis=0, keepdims=True)
    return bits(both) - bits(first) - bits(both - first)


def _clearest_edges(
    counts: _Counts,
    labels: Floats,
    pasts: dict[str, tuple[tuple[str, ...], ...]],
    symbols: Sequence[str],
) -> tuple[EdgeDifference, ...]:
    seen = np.array([labels, 1 - labels]) @ counts.by_unit
    visits = np.array([np.bincount(counts.context, each)[counts.context] for each in seen])
    chances, pooled = seen / np.maximum(visits, 1), seen.sum(0) / visits.sum(0)
    clarity = (chances[0] - chances[1]) ** 2 * visits.prod(0) / visits.sum(0)
    clarity *= (counts.context > 0) / (pooled * (1 - pooled) + 1e-9)
    states, edges = list(pasts), []
    for cell in np.argsort(-clarity, kind="stable")[: min(_EDGES_SHOWN, int(np.sum(clarity > 0)))]:
        state, (first, second) = states[counts.context[cell] - 1], chances[:, cell].tolist()
        past = next(iter(pasts[state]), ())
        edges.append(EdgeDifference(state, past, symbols[counts.symbol[cell]], first, second))
    return tuple(edges)
