"""Looks further than the next symbol, by running the belief forward through the machine."""

import numpy as np

from predinf_stream.kernel import Floats
from predinf_stream.machine.graph import Graph
from predinf_stream.machine.inputs import conditional
from predinf_stream.machine.limits import NO_STATE
from predinf_stream.predict.tracker import SMOOTHING


class Lookahead:
    def __init__(self, graph: Graph, belief: Floats, frequencies: Floats, given: int = 0) -> None:
        """The input `given` is taken to hold from now on."""
        self._graph, self._belief = graph, belief
        visits = graph.counts.sum(axis=0) + SMOOTHING
        self._shares = visits / visits.sum()
        self._emits = conditional(graph.counts + SMOOTHING * frequencies[:, None], graph.inputs)
        if graph.inputs:
            self._emits[np.array(graph.inputs) != given] = 0

    def _moves(self, emits: Floats) -> Floats:
        """[s, t]: the chance of a step from s to t. A symbol with no edge may lead anywhere."""
        table = self._graph.table
        symbols, states = np.nonzero(table != NO_STATE)
        moves = np.outer(np.where(table == NO_STATE, emits, 0).sum(axis=0), self._shares)
        np.add.at(moves, (states, table[symbols, states]), emits[symbols, states])
        return moves

    def symbol_after(self, horizon: int) -> Floats:
        """The distribution of the symbol `horizon` readings from now."""
        # Past this, rounding errors would outgrow what is left of the belief.
        steps = np.linalg.matrix_power(self._moves(self._emits), min(horizon - 1, 10**9))
        chances = self._emits @ (self._belief @ steps)
        return np.asarray(chances / chances.sum())

    def wait_for(self, code: int) -> float:
        """The expected number of readings up to and including the next `code`."""
        others = self._emits.copy()
        others[code] = 0
        waits = np.linalg.solve(
            np.eye(len(self._belief)) - self._moves(others), np.ones(len(self._belief))
        )
        return float(self._belief @ waits)
