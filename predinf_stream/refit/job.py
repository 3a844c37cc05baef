"""One refit: a pure function of a copy of the learner's tables, which may run in any thread."""

import math
from dataclasses import dataclass, replace
from enum import IntEnum

import msgspec
import numpy as np

from predinf_stream.graph import Graph, SavedGraph
from predinf_stream.kernel import Codes, Floats, Ints
from predinf_stream.limits import BREAK, NO_STATE
from predinf_stream.refit.drift import still_current
from predinf_stream.refit.evidence import Candidate, assess
from predinf_stream.refit.naming import inherit_ids
from predinf_stream.refit.propose import settle
from predinf_stream.refit.search import LEAKY, Search
from predinf_stream.refit.trace import (
    Trace,
    common_graph,
    completed,
    recurrent_graph,
    trace,
    without_noise,
)
from predinf_stream.refit.words import leakage

_OVERHEAD = 150_000  # the work that a refit's bookkeeping is worth
_NOISE_ROUNDS = 2
_SHORTEST_RETURN = 96


class Effort(IntEnum):
    CHECK = 0  # look for drift only
    WARM = 1  # search if the live history/future table shows a need
    ROUTINE = 2  # search within a budget
    FULL = 3


class Fit(msgspec.Struct, frozen=True):
    """What a refit found. Positions count symbols and breaks since the stream began."""

    position: int  # of the end of the sample
    regime: int  # where the pattern that was fitted began, as the job knew it
    start: int  # and as it now seems
    graph: SavedGraph | None  # None if the machine stands as it is
    leaky: bool | None  # whether the machine still misses something; None if there was no search
    work: int
    bits: float = math.inf  # for each symbol, by the evidence of the graph


@dataclass(frozen=True)
class RefitJob:
    window: Codes  # of the current pattern
    position: int
    regime: int
    graph: Graph
    stale: bool  # the graph was fitted to an earlier pattern
    former: Graph | None  # the last long-lived one, in case its pattern returns
    futures: Floats  # the live table: a row for each of `row_edges`
    row_edges: Ints  # flat indexes into the graph's table
    next_id: int
    effort: Effort
    budget: float
    attempt: int

    def run(self) -> Fit:
        codes = _sample(self.window)
        if (codes == BREAK).all():
            return Fit(self.position, self.regime, self.regime, None, None, 0)
        current, start = trace(self.graph, codes), self.regime
        if not self.stale and (kept := still_current(current, codes)):
            codes, start = _sample(codes[-kept:]), self.position - kept
            current = trace(self.graph, codes)
        recount = self.stale or start != self.regime
        work = _OVERHEAD + 4 * len(codes) + 8 * current.counts.size
        clean = without_noise(current, codes)
        warm = self._warm_start() if self.effort == Effort.WARM else None
        searched = self.effort > Effort.WARM or (
            self.effort == Effort.WARM and (recount or clean is None or warm is not None)
        )
        if not searched:
            graph = _recounted(current).save() if recount and _all_seen(current) else None
            start = start if graph else self.regime
            return Fit(self.position, self.regime, start, graph, None, work)

        starts = [graph for graph in (self.graph, warm, self.former) if graph is not None]
        search = self._search(codes, codes if clean is None else clean, starts)
        found, leaky = recurrent_graph(search.best), search.leaky()
        bits = -search.best.evidence / len(search.codes) / math.log(2)
        # A full search is the caller's own expense, and must not starve later routine ones.
        work = 0 if self.effort == Effort.FULL else work + search.work
        if back := self._return_to_former(codes, found):
            return Fit(self.position, self.regime, back[0], back[1].save(), leaky, work)
        new = trace(found, codes)
        earlier = [current] + ([trace(self.former, codes)] if self.former else [])
        found = _recounted(new, inherit_ids(new, earlier, self.next_id))
        unchanged = not recount and _same_structure(found, self.graph)
        graph = None if unchanged else found.save()
        return Fit(self.position, self.regime, start, graph, leaky, work, bits)

    def _warm_start(self) -> Graph | None:
        """The table that Blahut–Arimoto reaches from the current one; None if that has no leak.

        The live table's pasts are the edges, so their partition into states is the table itself.
        """
        targets = self.graph.table.take(self.row_edges).astype(np.int64)
        if not len(targets) or leakage(self.futures, targets) <= LEAKY + 1:
            return None
        table = self.graph.table.copy()
        table.put(self.row_edges, settle(self.futures, targets))
        return replace(self.graph, table=table)

    def _search(self, raw: Codes, codes: Codes, starts: list[Graph]) -> Search:
        symbols = len(self.graph.table)
        search = Search(codes, symbols, math.inf if self.effort == Effort.FULL else self.budget)
        for graph in starts:
            if len(graph.ids) > 1:
                search.offer(completed(graph, codes))
        if self.effort == Effort.FULL:
            search.thorough()
        else:
            search.routine(self.attempt)
        for _ in range(_NOISE_ROUNDS):
            common = common_graph(search.best)
            cleaner = None if common is None else without_noise(trace(common, raw), raw)
            if common is None or cleaner is None:
                break
            search = Search(cleaner, symbols, search.budget, search.work)
            search.offer(completed(common, cleaner))
            search.recurse(search.best)
        return search

    def _return_to_former(self, codes: Codes, found: Graph) -> tuple[int, Graph] | None:
        """After a passing disturbance, the former graph explains the latter half best."""
        half = len(codes) // 2
        if (
            self.former is None
            or half < _SHORTEST_RETURN
            or len(codes) < self.position - self.regime
        ):
            return None
        latter = _sample(codes[-half:])
        traced = trace(self.former, latter)
        fit = (traced.counts * np.log(self.former.probabilities + 1e-3)).sum()
        rival = completed(found, latter)
        if fit < max(rival.evidence, _memoryless(latter, len(found.table)).evidence):
            return None
        return self.position - half, replace(self.former, counts=self.former.counts + traced.counts)


def _sample(codes: Codes) -> Codes:
    return np.concatenate([np.array([BREAK], np.uint16), codes])


def _memoryless(codes: Codes, symbols: int) -> Candidate:
    return assess(np.zeros((symbols, 1), np.uint8), codes)


def _all_seen(traced: Trace) -> bool:
    return len(traced.graph.ids) == 1 or bool(traced.counts[traced.graph.table != NO_STATE].all())


def _recounted(traced: Trace, ids: tuple[int, ...] = ()) -> Graph:
    graph = traced.graph
    # The search saw every edge, though a path that recovers from slips another way might not.
    least = 0 if len(graph.ids) == 1 else graph.table != NO_STATE
    return Graph(ids or graph.ids, graph.table, np.maximum(traced.counts, least))


def _same_structure(first: Graph, second: Graph) -> bool:
    if sorted(first.ids) != sorted(second.ids):
        return False
    order = [second.ids.index(state_id) for state_id in first.ids]
    renumber = np.full(NO_STATE + 1, NO_STATE)
    renumber[: len(order)] = order
    return bool((renumber[first.table] == second.table[:, order]).all())
