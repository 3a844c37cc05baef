"""A learned machine in codes: its table, its counts and the ids of its states."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import msgspec
import numpy as np

from predinf_stream.kernel import Floats, Ints, States, step_kernel
from predinf_stream.machine.epsilon import EpsilonMachine
from predinf_stream.machine.inputs import Inputs, conditional, members
from predinf_stream.machine.limits import MAX_STATES, NO_STATE
from predinf_stream.machine.pasts import shortest_pasts
from predinf_stream.state.arrays import require, unpack, within
from predinf_stream.state.records import Fields, pack_fields, unpack_fields

_CELL = np.dtype([("symbol", "u2"), ("state", "u1"), ("target", "u1"), ("count", "f8")])


class SavedGraph(msgspec.Struct, frozen=True):
    ids: tuple[int, ...]
    # Only those with a count, which every edge has. Journals of format 1 hold packed records.
    cells: Fields | bytes
    size: int = 0  # of `cells`


def state_name(state_id: int) -> str:
    return f"S{state_id}"


@step_kernel
def _fitted_bits(counts: Floats, groups: Ints) -> float:
    bits = seen = 0.0
    for state in range(counts.shape[1]):
        for group in groups:
            visits = 0.0
            for symbol in group:
                count = counts[symbol, state] if symbol >= 0 else 0.0
                visits += count
                bits -= count * math.log2(count) if count else 0.0
            bits += visits * math.log2(visits) if visits else 0.0
            seen += visits
    return max(bits, 0.0) / max(seen, 1.0)


@dataclass(frozen=True)
class Graph:
    ids: tuple[int, ...]
    table: States  # [symbol, state]; NO_STATE where there is no edge
    counts: Floats  # a count with no edge is noise
    inputs: Inputs = ()

    @classmethod
    def memoryless(cls, symbols: int = 0, inputs: Inputs = ()) -> Self:
        return cls((0,), np.zeros((symbols, 1), np.uint8), np.zeros((symbols, 1)), inputs)

    @property
    def edge_counts(self) -> Floats:
        return np.where(self.table == NO_STATE, 0.0, self.counts)

    @property
    def probabilities(self) -> Floats:
        return conditional(self.edge_counts, self.inputs)

    @property
    def fitted_bits(self) -> float:
        """Bits for each symbol counted, at the probabilities that fit those counts best."""
        counts = np.ascontiguousarray(self.counts, np.float64)
        return _fitted_bits(counts, members(self.inputs, len(counts)))

    @staticmethod
    def unseen_target(states: int) -> int:
        """Where a symbol leads that has not been seen yet. A lone state accepts them all."""
        return 0 if states == 1 else NO_STATE

    def widened(self, symbols: int, inputs: Inputs = ()) -> Self:
        """With room for more symbols."""
        shape = symbols - len(self.table), len(self.ids)
        blank = np.full(shape, self.unseen_target(len(self.ids)), np.uint8)
        table, counts = np.vstack([self.table, blank]), np.vstack([self.counts, np.zeros(shape)])
        return type(self)(self.ids, table, counts, inputs)

    def restricted(self, codes: Ints) -> Self:
        """With only these codes, in this order, and only the states that can go on with them."""
        inputs = tuple(self.inputs[code] for code in codes.tolist()) if self.inputs else ()
        graph = replace(self, table=self.table[codes], counts=self.counts[codes], inputs=inputs)
        while len(graph.ids) > 1 and not (alive := graph.edge_counts.any(axis=0)).all():
            if alive.sum() < 2:
                counts = graph.counts.sum(axis=1, keepdims=True)
                return replace(self.memoryless(len(codes), inputs), counts=counts)
            renumber = np.full(NO_STATE + 1, NO_STATE, np.uint8)
            renumber[np.flatnonzero(alive)] = np.arange(alive.sum())
            table, counts = graph.table.compress(alive, 1), graph.counts.compress(alive, 1)
            ids = tuple(np.compress(alive, graph.ids).tolist())
            graph = type(self)(ids, renumber[table], counts, inputs)
        return graph

    def machine(self, symbols: Sequence[str]) -> EpsilonMachine:
        names, probabilities = [state_name(state_id) for state_id in self.ids], self.probabilities
        states, codes = np.nonzero(probabilities.T)
        edges = zip(
            [names[state] for state in states.tolist()],
            [symbols[code] for code in codes.tolist()],
            probabilities[codes, states].tolist(),
            [names[target] for target in self.table[codes, states].tolist()],
            strict=True,
        )
        pasts = shortest_pasts(self.table, self.edge_counts)
        return EpsilonMachine(
            edges,
            {
                name: [[symbols[code] for code in past] for past in found]
                for name, found in zip(names, pasts, strict=True)
            },
        )

    def save(self) -> SavedGraph:
        symbols, states = np.nonzero(self.counts)
        cells = np.empty(len(symbols), _CELL)
        cells["symbol"], cells["state"] = symbols, states
        cells["target"], cells["count"] = self.table[symbols, states], self.counts[symbols, states]
        return SavedGraph(self.ids, pack_fields(cells), len(cells))

    @classmethod
    def load(cls, saved: SavedGraph, symbols: int) -> Self:
        size = len(saved.ids)
        if isinstance(saved.cells, bytes):
            cells = unpack(saved.cells, _CELL)
        else:
            require(0 <= saved.size <= symbols * size, "machine")
            cells = np.zeros(saved.size, _CELL)
            unpack_fields(saved.cells, cells)
        real = cells[cells["target"] != NO_STATE]
        require(
            0 < len(set(saved.ids)) == size <= MAX_STATES
            and within(saved.ids, 0, 2**62)
            and within(cells["symbol"], 0, symbols - 1)
            and within(cells["state"], 0, size - 1)
            and within(real["target"], 0, size - 1)
            and within(real["count"], 1e-300, 1e18)
            and within(cells["count"], 0, 1e18),
            "machine",
        )
        graph = cls(saved.ids, np.zeros((0, size), np.uint8), np.zeros((0, size))).widened(symbols)
        graph.table[cells["symbol"], cells["state"]] = cells["target"]
        graph.counts[cells["symbol"], cells["state"]] = cells["count"]
        require(size == 1 or graph.edge_counts.any(axis=0).all(), "machine")
        return graph
