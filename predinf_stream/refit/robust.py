"""Searches a sample that may hold noise, by also searching it with the noise cut out."""

from typing import NamedTuple

import numpy as np

from predinf_stream.kernel import Codes
from predinf_stream.machine.graph import Graph
from predinf_stream.machine.inputs import Inputs, conditional
from predinf_stream.machine.limits import BREAK
from predinf_stream.refit.search import Plan, Search
from predinf_stream.refit.trace import (
    common_graph,
    completed,
    recurrent_graph,
    trace,
    without_noise,
)

_ROUNDS = 2


class SearchResult(NamedTuple):
    graph: Graph
    evidence: float  # of the whole sample, cuts included
    underfit: bool
    work: int


def robust_search(
    raw: Codes,
    clean: Codes | None,
    starts: list[Graph],
    plan: Plan,
) -> SearchResult:
    """`clean` is the sample less what the present machine takes for noise.

    That may be just where the machine is wrong, so the raw sample gets a search too.
    """
    results, work = [], 0
    for codes in [raw] if clean is None or clean is raw else [clean, raw]:
        search = Search(codes, len(starts[0].table), starts[0].inputs, plan, work)
        for graph in starts:
            if len(graph.ids) > 1:
                search.offer(completed(graph, codes))
        if plan.attempt is None:
            search.thorough()
        else:
            search.routine(plan.attempt)
        results.append(_result(_drop_noise(search, raw), raw))
        work = results[-1].work
    return max(results, key=lambda result: result.evidence)._replace(work=work)


def _result(search: Search, raw: Codes) -> SearchResult:
    evidence = search.best.evidence - _cost_of_cuts(
        raw, search.codes, search.symbols, search.inputs
    )
    return SearchResult(
        recurrent_graph(search.best, latest=not search.plan.stationary),
        evidence,
        search.underfit(),
        search.work,
    )


def _drop_noise(search: Search, raw: Codes) -> Search:
    for _ in range(_ROUNDS):
        common = common_graph(search.best)
        cleaner = None if common is None else without_noise(trace(common, raw), raw)
        if common is None or cleaner is None:
            break
        search = search.on(cleaner)
        search.offer(completed(common, cleaner))
        search.recurse(search.best)
    return search


def _cost_of_cuts(raw: Codes, clean: Codes, symbols: int, inputs: Inputs) -> float:
    """What it takes to spell out the symbols that were cut, with no machine."""
    whole, kept = (np.bincount(codes[codes != BREAK], minlength=symbols) for codes in (raw, clean))
    return float(-((whole - kept) * np.log(conditional(whole + 1, inputs))).sum())
