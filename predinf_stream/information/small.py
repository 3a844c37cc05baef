"""A model of the hierarchy as a graph: its states, and the symbols that lead between them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import takewhile
from typing import TYPE_CHECKING, Any, Self

import msgspec
import numpy as np

from predinf_stream.information.partitions import pooled
from predinf_stream.information.table import Table
from predinf_stream.kernel import Ints
from predinf_stream.machine import drawing
from predinf_stream.machine.epsilon import Edge, Past
from predinf_stream.machine.limits import BREAK
from predinf_stream.machine.snapshot import Snapshot
from predinf_stream.machine.unifilar import entropy

if TYPE_CHECKING:
    import networkx

_PASTS_SHOWN = 3
# Each state keeps its likeliest edges, which bounds the size on a large alphabet.
_MOST_EDGES = 32


class SmallState(msgspec.Struct, frozen=True, array_like=True):
    id: str
    probability: float
    pasts: tuple[Past, ...]
    """The shortest endings that lead here, commonest first. The longest that matches decides."""


class SmallMachine(msgspec.Struct, frozen=True):
    """Groups the last `past` symbols into a few states, by what they tell of the next `future`.

    It gives up some memory, so a state and a symbol may lead to more than one state.
    """

    states: tuple[SmallState, ...]
    edges: tuple[Edge, ...]
    past: int
    future: int
    predicted: float
    """I[s;z]"""
    efficiency: float
    """I[s;z] / I[h;z]"""
    next_id: int
    iterations: int = 0
    """Of Blahut–Arimoto, spent on finding it."""

    @classmethod
    def of(cls, table: Table, labels: Ints, previous: "SmallMachine | None" = None) -> Self:
        """`labels` gives each history's state. A state takes its id from `previous` if it can."""
        mass = table.joint.sum(1)
        shares = np.bincount(labels, mass)
        ids, next_id = _inherit_ids(table, labels, previous)
        pasts = _shortest_endings(table.histories, labels.tolist(), mass.tolist())
        flows: list[defaultdict[tuple[str, str], float]] = [defaultdict(float) for _ in ids]
        for history, symbol, weight, following in table.moves:
            flows[labels[history]][symbol, ids[labels[following]]] += weight
        states, edges = [], []
        for state in np.argsort(-shares, kind="stable").tolist():
            states.append(SmallState(ids[state], float(shares[state]), pasts[state]))
            total = sum(flows[state].values())
            for (symbol, target), weight in Counter(flows[state]).most_common(_MOST_EDGES):
                edges.append(Edge(ids[state], symbol, weight / total, target))
        predicted, available = (
            max(0.0, float(entropy(rows.sum(0)) + entropy(rows.sum(1)) - entropy(rows.ravel())))
            for rows in (pooled(table.joint, labels), table.joint)
        )
        efficiency = predicted / available if available > predicted + 1e-9 else 1.0
        lengths = table.past, table.future
        return cls(tuple(states), tuple(edges), *lengths, predicted, efficiency, next_id)

    def state_after(self, symbols: Sequence[str]) -> str | None:
        """The state that these latest symbols lead to, or None if they do not tell."""
        state = self.assign([tuple(symbols[-self.past :])])[0]
        return None if state < 0 else self.states[state].id

    def state_now(self, snapshot: Snapshot) -> str | None:
        latest = takewhile(lambda code: code != BREAK, snapshot.recent[::-1][: self.past].tolist())
        return self.state_after([snapshot.symbols[code] for code in latest][::-1])

    def assign(self, histories: Sequence[Past]) -> Ints:
        """The index in `states` for each history, or −1."""
        index = {past: s for s, state in enumerate(self.states) for past in state.pasts}
        endings = ((history[i:] for i in range(len(history) + 1)) for history in histories)
        return np.array([next((index[e] for e in each if e in index), -1) for each in endings])

    def to_dict(self) -> dict[str, Any]:
        """`states` and `edges` as an ε-machine gives them, and the measures."""
        return {
            "states": [
                {"id": s.id, "probability": s.probability, "pasts": s.pasts[:_PASTS_SHOWN]}
                for s in self.states
            ],
            "edges": [
                dict(zip(("from", "symbol", "probability", "to"), edge, strict=True))
                for edge in self.edges
            ],
            "past": self.past,
            "future": self.future,
            "predicted": self.predicted,
            "efficiency": self.efficiency,
        }

    def to_svg(self) -> str:
        return drawing.svg([state.id for state in self.states], self.edges)

    def _repr_svg_(self) -> str:
        return self.to_svg()

    def to_networkx(self) -> "networkx.MultiDiGraph":
        shares = {state.id: state.probability for state in self.states}
        return drawing.to_networkx(shares, {s.id: s.pasts for s in self.states}, self.edges)


def _inherit_ids(
    table: Table, labels: Ints, previous: SmallMachine | None
) -> tuple[list[str], int]:
    """A state takes the id of the earlier one that it shares most with, if that is half of one."""
    mass = table.joint.sum(1)
    shares = np.bincount(labels, mass)
    ids: dict[int, str] = {}
    next_id = previous.next_id if previous else 0
    if previous:
        shared = np.zeros((len(shares), len(previous.states) + 1))  # The last is for −1.
        np.add.at(shared, (labels, previous.assign(table.histories)), mass)
        shared = shared[:, :-1]
        close = 2 * shared > np.minimum(shares[:, None], shared.sum(0))
        for state, old in np.argwhere(close)[np.argsort(-shared[close], kind="stable")].tolist():
            if previous.states[old].id not in ids.values():
                ids.setdefault(state, previous.states[old].id)
    for state in np.argsort(-shares, kind="stable").tolist():
        if state not in ids:
            ids[state], next_id = f"G{next_id}", next_id + 1
    return [ids[state] for state in range(len(shares))], next_id


def _shortest_endings(
    histories: Sequence[Past], labels: list[int], mass: list[float]
) -> list[tuple[Past, ...]]:
    reached = defaultdict(set)
    for history, state in zip(histories, labels, strict=True):
        for start in range(len(history) + 1):
            reached[history[start:]].add(state)
    found: list[defaultdict[Past, float]] = [defaultdict(float) for _ in set(labels)]
    for history, state, weight in zip(histories, labels, mass, strict=True):
        endings = (history[start:] for start in range(len(history), -1, -1))
        found[state][next((e for e in endings if len(reached[e]) == 1), history)] += weight
    return [tuple(sorted(weights, key=weights.__getitem__, reverse=True)) for weights in found]
