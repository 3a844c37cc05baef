"""The ε-machine: states, and for each state the symbols that may follow and where they lead."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeVar

import msgspec
import numpy as np

from predinf_stream.kernel import Floats, Ints
from predinf_stream.machine import drawing, unifilar
from predinf_stream.machine.limits import BREAK
from predinf_stream.machine.symbols import encode, symbol_name

if TYPE_CHECKING:
    import networkx

Past = tuple[str, ...]
Record = TypeVar("Record")

_SUM_TOLERANCE = 1e-6
# Beliefs followed at once for the excess entropy: fewer where each costs states × symbols.
_MIN_BELIEFS, _MAX_BELIEFS, _BELIEF_WORK = 2048, 16_384, 1 << 22
_COMPARISON_LENGTH = 100_000


class Edge(NamedTuple):
    state: str
    symbol: str
    probability: float
    next_state: str


class Tables(NamedTuple):
    """Rows follow `states` and columns `symbols`. A missing edge has probability 0."""

    probability: Floats
    next_state: Ints


class Comparison(NamedTuple):
    same_graph: bool
    """The recurrent parts are the same labelled graph, whatever the states are called."""
    states: dict[str, str]
    """The other machine's name for each state; empty unless the graphs are the same."""
    probability_gap: float | None
    """The largest difference between matching edges; None unless the graphs are the same."""
    divergence: float
    """Extra bits per symbol that the other pays on a long sample of this one; may be infinite."""


class _StateRecord(msgspec.Struct):
    id: str
    probability: float = 0.0
    pasts: tuple[Past, ...] = ()


class _EdgeRecord(msgspec.Struct, rename={"state": "from", "next_state": "to"}):
    state: str
    symbol: str
    probability: float
    next_state: str


class _MachineRecord(msgspec.Struct, kw_only=True):
    states: list[_StateRecord] = []
    edges: list[_EdgeRecord]


class EpsilonMachine:
    """A unifilar machine: a state and a symbol fix the next state. States and symbols are text.

    >>> even = EpsilonMachine([("A", "0", 0.5, "A"), ("A", "1", 0.5, "B"), ("B", "1", 1, "A")])
    >>> round(even.excess_entropy, 3)
    0.918
    """

    def __init__(
        self,
        edges: Iterable[tuple[Any, Any, float, Any]],
        pasts: Mapping[str, Iterable[Sequence[str]]] | None = None,
    ) -> None:
        self.edges = tuple(edge for edge in map(_read_edge, edges) if edge.probability > 0)
        self.states = tuple(dict.fromkeys(edge.state for edge in self.edges))
        self.symbols = tuple(dict.fromkeys(edge.symbol for edge in self.edges))
        _check_graph(self.edges)
        pasts = pasts or {}
        self.pasts = {state: tuple(map(tuple, pasts.get(state, ()))) for state in self.states}

    @classmethod
    def from_tables(cls, probability: Floats, next_state: Ints) -> Self:
        """Name the rows "S0", "S1"... and the columns "0", "1"..."""
        return cls(
            (f"S{s}", a, probability[s, a], f"S{next_state[s, a]}")
            for s, a in np.argwhere(probability)
        )

    @cached_property
    def tables(self) -> Tables:
        row = {state: s for s, state in enumerate(self.states)}
        probability = np.zeros((len(self.states), len(self.symbols)))
        next_state = np.zeros(probability.shape, np.int64)
        for edge in self.edges:
            cell = row[edge.state], self._codes[edge.symbol]
            probability[cell], next_state[cell] = edge.probability, row[edge.next_state]
        return Tables(probability / probability.sum(1, keepdims=True), next_state)

    @cached_property
    def shares(self) -> Floats:
        """`stationary` as an array in the order of `states`."""
        return unifilar.stationary(*self.tables)

    @cached_property
    def stationary(self) -> dict[str, float]:
        """The long-run share of time spent in each state."""
        return dict(zip(self.states, self.shares.tolist(), strict=True))

    @cached_property
    def entropy_rate(self) -> float:
        """Bits per symbol that nobody can predict."""
        return float(self.shares @ unifilar.entropy(self.tables.probability))

    @cached_property
    def statistical_complexity(self) -> float:
        """Bits of the past that the states hold."""
        return float(unifilar.entropy(self.shares))

    @cached_property
    def excess_entropy(self) -> float:
        """Bits that the whole past tells about the whole future."""
        if len(self.states) < 2:
            return 0.0
        width = np.clip(_BELIEF_WORK // self.tables.probability.size, _MIN_BELIEFS, _MAX_BELIEFS)
        gains = unifilar.information_gains(*self.tables, self.shares, int(width))
        return min(float(gains.sum()), self.statistical_complexity)

    def sample(self, n: int, seed: int = 0) -> list[str]:
        """`n` symbols from a stationary start. The same seed gives the same symbols."""
        if n < 0:
            raise ValueError(f"cannot sample {n} symbols")
        if not self.edges:
            raise ValueError("cannot sample a machine with no edges")
        rng, codes = np.random.default_rng(seed), np.empty(n, np.int64)
        draws, start = rng.random(n), int(rng.choice(len(self.states), p=self.shares))
        unifilar.walk(
            self.tables.probability.cumsum(1), self.tables.next_state, start, draws, codes
        )
        symbols: list[str] = np.array(self.symbols, object)[codes].tolist()
        return symbols

    def score(self, sequence: Iterable[object]) -> float:
        """Bits per symbol to encode a sequence or trials; infinite if the machine forbids them.

        The start is stationary, and so is the state after each gap.
        """
        codes, symbols = encode(sequence, self.symbols)
        if len(symbols) > len(self.symbols):
            return math.inf
        bits = unifilar.code_length(*self.tables, self.shares, codes)
        return bits / max(int(np.count_nonzero(codes != BREAK)), 1)

    def match(self, other: "EpsilonMachine") -> dict[str, str] | None:
        """The other's name for each recurrent state, or None if the labelled graphs differ.

        Where the graph has symmetries, this is the match with the closest probabilities.
        """
        ours, theirs = self._recurrent_edges, other._recurrent_edges
        if len(ours) != len(theirs):
            return None
        if not ours:
            return {}
        matches = filter(None, (_match_from(ours, theirs, start) for start in theirs))
        return min(matches, key=lambda names: self._gap(other, names), default=None)

    def compare(self, other: "EpsilonMachine") -> Comparison:
        names = self.match(other)
        sample = self.sample(_COMPARISON_LENGTH) if self.edges else []
        divergence = max(0.0, other.score(sample) - self.score(sample))
        if names is None:
            return Comparison(False, {}, None, divergence)
        return Comparison(True, names, self._gap(other, names), divergence)

    def to_dict(self) -> dict[str, Any]:
        """`states` (id, probability, pasts) and `edges` (from, symbol, probability, to)."""
        record = _MachineRecord(
            states=[_StateRecord(s, p, self.pasts[s]) for s, p in self.stationary.items()],
            edges=[_EdgeRecord(*edge) for edge in self.edges],
        )
        result: dict[str, Any] = msgspec.to_builtins(record)
        return result

    def to_json(self) -> str:
        return msgspec.json.encode(self.to_dict()).decode()

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """Read what `to_json` writes, which is also what the machine topic carries."""
        record = read_json(text, _MachineRecord, "machine")
        pasts = {state.id: state.pasts for state in record.states}
        return cls(((e.state, e.symbol, e.probability, e.next_state) for e in record.edges), pasts)

    def to_dot(self) -> str:
        """The graph in Graphviz's language, with edges labelled "symbol | probability"."""
        return drawing.dot(self.states, self.edges)

    def to_svg(self) -> str:
        """A drawing, which is also what a notebook shows."""
        return drawing.svg(self.states, self.edges)

    _repr_svg_ = to_svg

    def to_networkx(self) -> "networkx.MultiDiGraph":
        """Nodes have `probability` and `pasts`; edges, keyed by `symbol`, have `probability`."""
        return drawing.to_networkx(self.stationary, self.pasts, self.edges)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, EpsilonMachine) and set(self.edges) == set(other.edges)

    def __hash__(self) -> int:
        return hash(frozenset(self.edges))

    def __repr__(self) -> str:
        return f"<EpsilonMachine: {len(self.states)} states, {len(self.edges)} edges>"

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {symbol: a for a, symbol in enumerate(self.symbols)}

    @cached_property
    def _recurrent_edges(self) -> dict[str, dict[str, Edge]]:
        leaving: dict[str, dict[str, Edge]] = {state: {} for state in self.states}
        for edge in self.edges:
            leaving[edge.state][edge.symbol] = edge
        reach = {state: _reachable(leaving, state) for state in self.states}
        return {s: leaving[s] for s in self.states if all(s in reach[t] for t in reach[s])}

    def _gap(self, other: "EpsilonMachine", names: dict[str, str]) -> float:
        gaps = (
            abs(edge.probability - other._recurrent_edges[names[state]][symbol].probability)
            for state in names
            for symbol, edge in self._recurrent_edges[state].items()
        )
        return max(gaps, default=0.0)


def read_json(text: str | bytes, record: type[Record], what: str) -> Record:
    try:
        return msgspec.json.decode(text, type=record)
    except msgspec.DecodeError as error:
        raise ValueError(f"not a {what} in JSON: {error}") from None


def _read_edge(edge: tuple[Any, Any, float, Any]) -> Edge:
    try:
        state, symbol, probability, next_state = edge
        probability = float(probability)
    except (TypeError, ValueError):
        raise ValueError(
            f"an edge is (state, symbol, probability, next_state), not {edge!r}"
        ) from None
    if not 0 <= probability <= 1 + _SUM_TOLERANCE:
        raise ValueError(f"the probability of edge {edge!r} is not between 0 and 1")
    if (name := symbol_name(symbol)) is None:
        raise ValueError(f"the symbol of edge {edge!r} is a gap")
    return Edge(str(state), name, probability, str(next_state))


def _check_graph(edges: Sequence[Edge]) -> None:
    totals: dict[str, float] = {}
    seen = set()
    for state, symbol, probability, _ in edges:
        if (state, symbol) in seen:
            raise ValueError(f"state {state!r} has two edges for symbol {symbol!r}")
        seen.add((state, symbol))
        totals[state] = totals.get(state, 0.0) + probability
    for state, total in totals.items():
        if abs(total - 1) > _SUM_TOLERANCE:
            raise ValueError(f"the probabilities of state {state!r} sum to {total:.7g}, not 1")
    for edge in edges:
        if edge.next_state not in totals:
            raise ValueError(f"state {edge.next_state!r} is entered but has no edges of its own")


def _reachable(leaving: dict[str, dict[str, Edge]], start: str) -> set[str]:
    found, frontier = {start}, {start}
    while frontier:
        frontier = {e.next_state for state in frontier for e in leaving[state].values()} - found
        found |= frontier
    return found


def _match_from(
    ours: dict[str, dict[str, Edge]], theirs: dict[str, dict[str, Edge]], start: str
) -> dict[str, str] | None:
    """Walk both graphs in step, with our first state standing for their `start`."""
    names = {next(iter(ours)): start}
    pending = list(names)
    while pending:
        state = pending.pop()
        twins = theirs[names[state]]
        if twins.keys() != ours[state].keys():
            return None
        for symbol, edge in ours[state].items():
            if edge.next_state not in names:
                names[edge.next_state] = twins[symbol].next_state
                pending.append(edge.next_state)
            elif names[edge.next_state] != twins[symbol].next_state:
                return None
    return names if len(set(names.values())) == len(ours) else None
