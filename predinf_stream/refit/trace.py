"""Follows a sample through a graph that lacks some edges, and tells noise from structure.

A slip is a symbol for which the state has no edge. A few slips are taken for corrupt, lost or
repeated readings, and are cut out of the sample so that no state is added to explain them.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from predinf_stream.kernel import Codes, Floats, States, kernel
from predinf_stream.machine.graph import Graph
from predinf_stream.machine.inputs import conditional, input_totals
from predinf_stream.machine.limits import BREAK, NO_STATE
from predinf_stream.refit.evidence import Candidate, assess
from predinf_stream.refit.starts import choose_start, many_short, weigh_starts

Flags = NDArray[np.bool_]

_MOST_SLIPS = 0.004  # of the sample
_RARE = 0.02  # of a state's visits
_CUT_BEFORE_SLIP = 8  # A corrupt symbol may lead the path off_path for a while before it shows.
# Some machines have no forbidden symbol to show that the path is wrong; only the odds do.
_ODDS_OF_OFF_PATH = 1e4
_MOST_OFF_PATH = 0.2
_LATELY = 64


class Trace(NamedTuple):
    graph: Graph
    path: States
    counts: Floats  # slips included
    off_path: Flags  # the symbols up to each slip, or over which the path was probably wrong

    def slips(self) -> Floats:
        return np.where(self.graph.table == NO_STATE, self.counts, 0.0)


@kernel
def _follow(
    table: States,
    chances: Floats,
    visits: Floats,
    odds_against: Floats,
    codes: Codes,
    path: States,
    counts: Floats,
    off_path: Flags,
) -> None:
    """`odds_against` is how much likelier a symbol is in no particular state than in this one."""
    state, odds, onset, segments = np.uint8(0), 1.0, 0, 0
    weights, reached = np.zeros(len(visits)), np.zeros(len(visits), np.uint8)
    for symbol in codes:
        segments += symbol == BREAK
    draw = many_short(segments, len(codes))
    for t in range(len(codes)):
        symbol = codes[t]
        if symbol != BREAK:
            counts[symbol, state] += 1
            odds *= odds_against[symbol, state]
            state = table[symbol, state]
            if state == NO_STATE or odds > _ODDS_OF_OFF_PATH:
                for earlier in range(max(0, min(onset, t - _CUT_BEFORE_SLIP)), t + 1):
                    off_path[earlier] = True
        if symbol == BREAK or off_path[t]:
            weigh_starts(table, chances, visits, codes, t + 1, weights, reached)
            state, odds = choose_start(weights, segments, draw), 1.0
            segments += 1
        onset = t if odds <= 1 else onset
        odds, path[t + 1] = max(odds, 1.0), state


def trace(graph: Graph, codes: Codes) -> Trace:
    path, counts = np.zeros(len(codes) + 1, np.uint8), np.zeros(graph.table.shape)
    chances, visits = graph.probabilities, graph.counts.sum(axis=0)
    overall = conditional(graph.counts.sum(axis=1, keepdims=True), graph.inputs)
    odds_against, off_path = np.minimum(overall / (chances + 1e-9), 100), np.zeros(len(codes), bool)
    _follow(graph.table, chances, visits, odds_against, codes, path, counts, off_path)
    return Trace(graph, path, counts, off_path)


def completed(graph: Graph, codes: Codes) -> Candidate:
    """The graph as a candidate. A missing edge leads where its symbol usually does."""
    missing = graph.table == NO_STATE
    usual = graph.table[np.arange(len(missing)), graph.edge_counts.argmax(axis=1)]
    table = np.where(missing, np.where(usual == NO_STATE, 0, usual)[:, None], graph.table)
    return assess(table, codes, trace(graph, codes).path, graph.inputs)


def without_noise(traced: Trace, codes: Codes) -> Codes | None:
    """The sample with its slips cut out, or None if they are too many to be noise."""
    slips = traced.slips()
    if not traced.off_path.any():
        return codes
    if (
        slips.sum() > 1 + _MOST_SLIPS * len(codes)
        or traced.off_path.mean() > _MOST_OFF_PATH
        or (slips > _RARE * input_totals(traced.counts, traced.graph.inputs)).any()
        or slips[~traced.graph.edge_counts.any(axis=1)].any()
    ):
        return None
    cut = np.where(traced.off_path, np.uint16(BREAK), codes)
    return np.asarray(cut[np.append(True, (cut[1:] != BREAK) | (cut[:-1] != BREAK))])


def _reachability(table: States, edges: Flags) -> Flags:
    """[s, t] is whether one or more of the given edges lead from s to t."""
    reaches = np.zeros((table.shape[1],) * 2, np.bool_)
    reaches[np.nonzero(edges)[1], table[edges]] = True
    for via in range(len(reaches)):
        reaches |= reaches[:, via, None] & reaches[via]
    return reaches


def recurrent_graph(found: Candidate, edges: Flags | None = None, latest: bool = True) -> Graph:
    """The strongly connected part in which the sample has lately been, or else mostly.

    Its ids are provisional.
    """
    edges = found.counts > 0 if edges is None else edges
    reaches = _reachability(found.table, edges)
    together = reaches & reaches.T
    lately = np.bincount(found.path[-_LATELY * latest :], minlength=found.states)
    keep = together[(together * (lately + 1e-6)).sum(axis=1).argmax()]
    if keep.sum() < 2:
        counts = found.counts.sum(axis=1, keepdims=True) + 0.0
        return Graph((0,), np.zeros(counts.shape, np.uint8), counts, found.inputs)
    renumber = np.where(keep, np.cumsum(keep) - 1, NO_STATE)
    table = np.where(edges, renumber[found.table], NO_STATE).astype(np.uint8).compress(keep, 1)
    return Graph(
        tuple(range(keep.sum())), table, found.counts.compress(keep, 1) + 0.0, found.inputs
    )


def common_graph(found: Candidate) -> Graph | None:
    """The graph without the rare edges that look like noise, or None if it has none.

    A rare edge stays if nothing else emits its symbol, or if it links separate parts.
    """
    used = found.counts > 0
    common = found.counts > _RARE * input_totals(found.counts, found.inputs)
    if (common == used).all():
        return None
    reaches = _reachability(found.table, common)
    closed = (reaches <= reaches.T).all(axis=1) & reaches.diagonal()
    if not closed.any() or not reaches[np.ix_(closed, closed)].all():
        return None
    edges = common | (used & ~common[:, closed].any(axis=1, keepdims=True))
    return None if (edges == used).all() else recurrent_graph(found, edges)
