"""Searches a sample that may hold noise, by also searching it with the noise cut out."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from predinf_stream.graph import Graph
from predinf_stream.kernel import Codes
from predinf_stream.limits import BREAK
from predinf_stream.refit.search import Search
from predinf_stream.refit.trace import (
    common_graph,
    completed,
    recurrent_graph,
    trace,
    without_noise,
)

_ROUNDS = 2
_NATS_PER_CUT = 5.0


class Finding(NamedTuple):
    graph: Graph
    evidence: float  # of the whole sample, cuts included
    leaky: bool
    work: int


def robust_search(
    raw: Codes,
    clean: Codes | None,
    starts: list[Graph],
    strategy: Callable[[Search], None],
    budget: float,
) -> Finding:
    """`clean` is the sample less what the present machine takes for noise.

    That may be just where the machine is wrong, so the raw sample gets a search too.
    """
    findings, work = [], 0
    for codes in [raw] if clean is None or clean is raw else [clean, raw]:
        search = Search(codes, len(starts[0].table), budget, work)
        for graph in starts:
            if len(graph.ids) > 1:
                search.offer(completed(graph, codes))
        strategy(search)
        search = _drop_noise(search, raw)
        evidence = search.best.evidence - _cost_of_cuts(raw, search.codes, search.symbols)
        findings.append(Finding(recurrent_graph(search.best), evidence, search.leaky(), 0))
        work = search.work
    return max(findings, key=lambda finding: finding.evidence)._replace(work=work)


def _drop_noise(search: Search, raw: Codes) -> Search:
    for _ in range(_ROUNDS):
        common = common_graph(search.best)
        cleaner = None if common is None else without_noise(trace(common, raw), raw)
        if common is None or cleaner is None:
            break
        search = Search(cleaner, search.symbols, search.budget, search.work)
        search.offer(completed(common, cleaner))
        search.recurse(search.best)
    return search


def _cost_of_cuts(raw: Codes, clean: Codes, symbols: int) -> float:
    """What it takes to say where the cuts are, and to spell them out with no machine."""
    whole, kept = (np.bincount(codes[codes != BREAK], minlength=symbols) for codes in (raw, clean))
    cuts = max(0, int((clean == BREAK).sum() - (raw == BREAK).sum()))
    return float(cuts * _NATS_PER_CUT - ((whole - kept) * np.log((whole + 1) / len(raw))).sum())
