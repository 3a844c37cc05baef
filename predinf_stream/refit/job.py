"""One refit: a pure function of a copy of the learner's tables, which may run in any thread."""

import math
from dataclasses import dataclass, replace
from enum import IntEnum

import msgspec
import numpy as np
from msgspec.structs import replace as update

from predinf_stream.kernel import Codes, Floats, Ints
from predinf_stream.machine.graph import Graph, SavedGraph
from predinf_stream.machine.limits import BREAK, MAX_STATES, NO_STATE, WINDOW
from predinf_stream.refit.drift import still_current
from predinf_stream.refit.evidence import assess
from predinf_stream.refit.naming import inherit_ids
from predinf_stream.refit.robust import SearchResult, robust_search
from predinf_stream.refit.search import FULL_BUDGET, Plan
from predinf_stream.refit.trace import (
    Trace,
    completed,
    recurrent_graph,
    trace,
    without_noise,
)
from predinf_stream.refit.words import dependence

_OVERHEAD = 150_000  # the work that a refit's bookkeeping is worth
_FULL_FOR_A_SYMBOL = 60_000  # Each look at a larger sample costs more.
_COMMON = 30
_SHORTEST_RETURN, _LONGEST_RETURN = 96, 2048
_MOST_OFF_PATH = 0.05
_STICKY_BITS = 0.15
_ONSET_DOUBT = 256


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
    # Whether the machine still misses something; None if there was no search.
    underfit: bool | None = msgspec.field(name="leaky")  # as journals have it
    work: int
    bits: float = math.inf  # for each symbol, by the evidence of the graph
    transducer: bool = False  # whether the codes had inputs


@dataclass(frozen=True)
class RefitJob:
    recent: Codes  # the last codes, from before the current pattern too
    position: int
    regime: int
    graph: Graph
    follows_changes: bool
    stale: bool  # the graph was fitted to an earlier pattern
    unproven: bool  # the graph is new, or known to miss something
    former: Graph | None  # the last long-lived one, in case its pattern returns
    futures: Floats  # the live table: a row for each of `row_edges`
    row_edges: Ints  # flat indexes into the graph's table
    next_id: int
    effort: Effort
    plan: Plan

    def run(self) -> Fit:
        return update(self._fit(), transducer=bool(self.graph.inputs))

    def _fit(self) -> Fit:
        length = self.position - self.regime
        if self.regime:  # Its first symbols may still belong to the pattern before.
            length -= min(length // 4, _ONSET_DOUBT)
        codes = _sample(self.recent[max(0, len(self.recent) - length) :])
        if (codes == BREAK).all() or (
            not self.follows_changes and self._knows_absent_symbol(codes)
        ):
            return Fit(self.position, self.regime, self.regime, None, None, 0)
        current, start = trace(self.graph, codes), self.regime
        young = length < _LONGEST_RETURN * max(len(set(self.graph.inputs)), 1)
        learning = self.stale or (self.unproven and young)
        if self.follows_changes and not learning and (kept := still_current(current, codes)):
            codes, start = _sample(codes[-kept:]), self.position - kept
            current = trace(self.graph, codes)
        recount = self.stale or start != self.regime
        work = _OVERHEAD + 4 * len(codes) + 8 * current.counts.size
        unchanged = Fit(self.position, self.regime, self.regime, None, None, work)
        clean = without_noise(current, codes)
        adequate = self.effort == Effort.WARM and not recount and clean is not None
        adequate = adequate and self._live_table_fits()
        adequate = adequate and (self.follows_changes or not self._sticky_chain(self.graph))
        if self.effort == Effort.CHECK and recount:
            return update(unchanged, start=start, graph=_recounted(current).save())
        if self.effort == Effort.CHECK or adequate:
            return unchanged

        result = self._search(codes, clean)
        found, unchanged = (
            result.graph,
            update(unchanged, underfit=result.underfit, work=work + result.work),
        )
        if start == self.regime and (back := self._return_to_former(codes, found, unchanged)):
            return back
        if chain := self._sticky_chain(found):
            found, codes, recount = chain, _sample(self.recent), True
            current, start = trace(self.graph, codes), self.position - len(self.recent)
        new = trace(found, codes)
        earlier = [trace(self.former, codes), current] if self.former else [current]
        found = _recounted(new, inherit_ids(new, earlier, self.next_id))
        if not recount and _same_structure(found, self.graph):
            return unchanged
        bits = -result.evidence / len(codes) / math.log(2)
        return update(unchanged, start=start, graph=found.save(), bits=bits)

    def _live_table_fits(self) -> bool:
        """Whether edges that lead to one state have had like futures.

        With inputs the table cannot tell, since its futures also show how inputs were chosen.
        """
        targets = self.graph.table.take(self.row_edges).astype(np.int64)
        alike = np.zeros(self.futures.shape[1], np.int64)
        limit = self.plan.threshold + 1
        return not self.graph.inputs and dependence(self.futures, alike, targets) <= limit

    def _search(self, codes: Codes, clean: Codes | None) -> SearchResult:
        starts = [graph for graph in (self.graph, self.former) if graph is not None]
        if self.effort == Effort.FULL:
            result = robust_search(codes, clean, starts, Plan(_full_budget(codes)))
            return result._replace(work=0)  # the caller's own expense, not the schedule's
        return robust_search(codes, clean, starts, self.plan)

    def _common(self) -> Ints:
        return np.flatnonzero(np.bincount(self.recent[self.recent != BREAK]) > _COMMON)

    def _knows_absent_symbol(self, codes: Codes) -> bool:
        """Whether the graph knows a common symbol that has since scrolled out of the window."""
        present = np.bincount(codes[codes != BREAK], minlength=len(self.graph.table)) > 0
        return len(self.graph.ids) > 1 and bool(
            (self.graph.counts[~present].sum(1) > _COMMON).any()
        )

    def _return_to_former(self, codes: Codes, found: Graph, unchanged: Fit) -> Fit | None:
        """After a passing disturbance, the former graph explains the latter half best."""
        half = len(codes) // 2
        if self.former is None or half > _LONGEST_RETURN:
            return None
        returned = not self.stale and self.former.ids == self.graph.ids
        if half < _SHORTEST_RETURN:
            return unchanged if returned else None
        latter, lone = _sample(codes[-half:]), Graph.memoryless(len(found.table)).table
        traced = trace(self.former, latter)
        fit = (traced.counts * np.log(self.former.probabilities + 1e-3)).sum()
        rivals = completed(found, latter), assess(lone, latter, None, found.inputs)
        if fit < max(rival.evidence for rival in rivals):
            return None
        if trace(self.former, codes).off_path[:half].mean() > _MOST_OFF_PATH:
            unchanged = update(unchanged, start=self.position - half)
        graph = replace(self.former, counts=self.former.counts + traced.counts)
        return unchanged if returned else update(unchanged, graph=graph.save())

    def _sticky_chain(self, found: Graph) -> Graph | None:
        """Long runs of one symbol, as from a door, look like a new constant pattern each time.

        Once the runs recur, they are one pattern: a chain whose state is the last symbol. So are
        the levels of an appliance that has run only once, whose recurrent part is just its rest.
        """
        symbols = len(found.table)
        if found.inputs:
            return None
        constant = len(found.ids) == 1 and found.fitted_bits <= _STICKY_BITS
        lacking = len(found.ids) == 1 or not found.edge_counts[self._common()].any(axis=1).all()
        if not (constant if self.follows_changes else lacking) or not 1 < symbols <= MAX_STATES:
            return None
        table = np.arange(symbols, dtype=np.uint8).repeat(symbols).reshape(symbols, symbols)
        chain = recurrent_graph(assess(table, _sample(self.recent)))
        stays = chain.counts.sum(axis=0) > _SHORTEST_RETURN
        loops = (chain.table == np.arange(len(chain.ids))) & (chain.probabilities > 0.98)
        sticky = (stays & loops.any(axis=0)).sum() > 1 and chain.fitted_bits < _STICKY_BITS
        return chain if sticky else None


def fit_whole(codes: Codes, symbols: int) -> tuple[Graph, bool]:
    """One machine for a whole sample of any length, and whether it still misses something."""
    sample, plan = _sample(codes), Plan(_full_budget(codes), stationary=True)
    result = robust_search(sample, sample, [Graph.memoryless(symbols)], plan)
    return _recounted(trace(result.graph, sample)), result.underfit


def _full_budget(codes: Codes) -> int:
    return FULL_BUDGET + _FULL_FOR_A_SYMBOL * min(len(codes), WINDOW)


def _sample(codes: Codes) -> Codes:
    return np.concatenate([np.array([BREAK], np.uint16), codes])


def _recounted(traced: Trace, ids: tuple[int, ...] = ()) -> Graph:
    graph = traced.graph
    # The search saw every edge, though a path that recovers from slips another way might not.
    least = 0 if len(graph.ids) == 1 else graph.table != NO_STATE
    return replace(graph, ids=ids or graph.ids, counts=np.maximum(traced.counts, least))


def _same_structure(first: Graph, second: Graph) -> bool:
    if sorted(first.ids) != sorted(second.ids):
        return False
    order = [second.ids.index(state_id) for state_id in first.ids]
    renumber = np.full(NO_STATE + 1, NO_STATE)
    renumber[: len(order)] = order
    return bool((renumber[first.table] == second.table[:, order]).all())
