"""Owns the arrays that the step kernels work on: grows them, swaps the machine, and saves them."""

from typing import Self

import msgspec
import numpy as np

from predinf_stream.kernel import Codes, Direct, Floats, Ints, Records
from predinf_stream.machine.graph import Graph, SavedGraph
from predinf_stream.machine.inputs import Inputs, conditional
from predinf_stream.machine.limits import BREAK, MAX_SYMBOLS, NO_STATE, WINDOW
from predinf_stream.machine.snapshot import Rates
from predinf_stream.predict import change, step, tracker
from predinf_stream.predict.tree import Index, SavedTree, Tree
from predinf_stream.predict.window import Window
from predinf_stream.state.arrays import pack, require, unpack, within
from predinf_stream.state.records import Fields, pack_fields, unpack_fields

_MOST_ROWS = 255
_MOST_FUTURES = 32
_MOST_RADIX = 16
_CATCH_UP = 64
_NEWCOMER_WEIGHT = 0.2
_FREE_NODES = 512
_FREE_NODES_PER_SYMBOL = 8
_NODES_WHILE_UNDERFIT = 4096
_MODEST_NODES = 1024
_NODES_PER_BIT_SAVED = 4
# Counts that the tree keeps for each symbol of a context: always, and just after a change.
_TREE_MEMORY = 512.0
_MEMORY_AFTER_CHANGE = 8.0
SHORTEST_DECAY = 8192

Batch = tuple[Codes, Floats, Floats, Ints]  # codes; then for surprises, changes and state ids

_LEARN, _DISTRIBUTION = Direct(step.learn), Direct(step.distribution)
_LIKELIEST_STATE = Direct(step.likeliest_state)


class SavedPredictor(msgspec.Struct):
    stats: dict[str, int | float]
    belief: Fields
    believed: list[int]
    weights: list[float]
    visits: bytes
    cusum: Fields
    window: bytes
    frequencies: bytes
    tree: SavedTree
    graph: SavedGraph
    row_edges: bytes
    futures: bytes


class Predictor:
    def __init__(self) -> None:
        self._registers = np.zeros(1, step.REGISTERS)
        self._stats, self._belief = self._registers["stats"][0], self._registers["belief"][0]
        self._cusum = self._registers["cusum"][0]
        stats = self._registers["stats"]
        # Views are far quicker to read than a record's fields.
        self._symbols, self._n, self._age = stats["symbols"], stats["n"], stats["age"]
        self._odds = self._cusum["odds"]
        self._stats["machine_weight"] = self._stats["settled_weight"] = 0.25
        self._belief["doubt"] = 1
        self.tree = Tree(self._registers["cursor"][0])
        self._window = Window(self._stats)
        self._frequencies = np.zeros(2)
        self.set_inputs(())
        self._install(Graph.memoryless())

    @property
    def symbols(self) -> int:
        return int(self._symbols.item())

    @property
    def n(self) -> int:
        return int(self._n.item())

    @property
    def position(self) -> int:
        """Symbols and breaks so far."""
        return int(self._stats["position"])

    @property
    def age(self) -> int:
        """Symbols since `restart`."""
        return int(self._age.item())

    @property
    def bits(self) -> float:
        """Paid since `restart`."""
        return float(self._stats["bits"])

    @property
    def rates(self) -> Rates:
        return Rates(*(float(self._stats[f"{name}_rate"]) for name in Rates._fields))

    @property
    def underfit(self) -> bool:
        """Whether the machine is known to miss something."""
        return bool(self._stats["underfit"])

    @underfit.setter
    def underfit(self, underfit: bool) -> None:
        self._stats["underfit"] = underfit

    def pause_at(self, n: int) -> None:
        """Have `learn` stop once it has seen `n` symbols."""
        self._stats["pause_at"] = n

    def restart(self) -> None:
        """The pattern has changed, so that old counts say little."""
        self._stats["age"] = self._stats["bits"] = 0
        self._forget(_MEMORY_AFTER_CHANGE)

    def decay(self) -> int:
        """Let old counts fade, and return after how many symbols to do so again."""
        self._forget(_TREE_MEMORY)
        return max(SHORTEST_DECAY, len(self.tree.nodes))

    def set_inputs(self, inputs: Inputs) -> None:
        """Give the input of each code, before the code first comes."""
        self._inputs = inputs
        self._input_table = np.array([inputs, inputs], np.int64)

    @property
    def inputs(self) -> Inputs:
        return self._inputs[: self.symbols]

    def learn(self, batch: Batch, start: int = 0) -> tuple[int, bool]:
        (codes, surprises, changes, visited), tree = batch, self.tree
        return _LEARN.call(
            codes,
            surprises,
            changes,
            visited,
            start,
            self._registers,
            self._window.tail,
            self._frequencies,
            tree.nodes,
            tree.index,
            self._states,
            self._edges,
            self._input_table,
            self.futures,
        )

    def distribution(self, given: int) -> Floats:
        out = np.empty(self.symbols + 1)
        _DISTRIBUTION.call(out, given, *self._model(self._registers, self._states))
        return out

    def score(self, codes: Codes) -> Floats:
        """The surprises of codes that start with a break. Nothing is learned."""
        surprises, registers = np.empty(len(codes)), self._registers.copy()
        registers["stats"]["machine_weight"] = self._stats["settled_weight"]
        step.score(codes, surprises, *self._model(registers, self._states.copy()))
        return surprises

    def _model(
        self, registers: Records, states: Records
    ) -> tuple[Records, Floats, Records, Index, Records, Records, Ints]:
        frequencies, inputs, tree = self._frequencies, self._input_table, self.tree
        return registers, frequencies, tree.nodes, tree.index, states, self._edges, inputs

    @property
    def change_declared(self) -> bool:
        return bool(max(self._odds.tolist()) >= change.THRESHOLD_BITS)

    def dismiss_change(self) -> int:
        """Reset the detector, and return how many symbols ago the change began."""
        run = int(self._cusum["run"][self._cusum["odds"].argmax()])
        change.reset(self._cusum)
        return run

    def frequencies(self) -> Floats:
        return conditional(self._frequencies[: self.symbols], self.inputs)

    def state_weights(self) -> Floats:
        """The belief, with the doubt spread over the states by how often each is visited."""
        entries, visits = self._states[: self._belief["entries"]], self._states["visits"] + 1e-9
        weights = self._belief["doubt"] * visits / visits.sum()
        weights[entries["believed"]] += entries["weight"]
        return np.asarray(weights)

    def likeliest_state(self) -> int:
        """Its id, or -1 after a break."""
        return _LIKELIEST_STATE.call(self._registers, self._states)

    def recent(self, count: int = WINDOW) -> Codes:
        return self._window.recent(count)

    def graph(self) -> Graph:
        edges = self._edges[: self.symbols]
        return Graph(self.ids, edges["target"].copy(), edges["count"].copy(), self.inputs)

    def adopt(self, graph: Graph, unseen: int) -> None:
        """Switch to a graph whose counts lack the last `unseen` codes."""
        self._install(graph)
        codes = self.recent(unseen + _CATCH_UP)
        step.catch_up(
            codes,
            len(codes) - unseen,
            self._registers,
            self._frequencies,
            self._states,
            self._edges,
            self._input_table,
        )

    def _install(self, graph: Graph) -> None:
        """Only the commonest edges get a row in the history/future table."""
        counts = graph.edge_counts.ravel()
        commonest = np.argsort(-counts, kind="stable")[: min(_MOST_ROWS, np.count_nonzero(counts))]
        self._states = np.zeros(len(graph.ids), tracker.STATE)
        self._states["id"], self._states["visits"] = graph.ids, graph.counts.sum(axis=0)
        self._lay_out(graph, commonest)
        radix, span = min(max(self.symbols, 2), _MOST_RADIX), 1
        while radix ** (span + 1) <= _MOST_FUTURES:
            span += 1
        self._belief["radix"], self._belief["span"], self._belief["future"] = radix, span, 0
        self.futures = np.zeros((len(commonest), radix**span))

    def _lay_out(self, graph: Graph, row_edges: Ints) -> None:
        graph = graph.widened(len(self._frequencies))
        self.ids, self.row_edges = graph.ids, row_edges
        self._edges = np.zeros(graph.table.shape, tracker.EDGE)
        self._edges["count"], self._edges["target"] = graph.counts, graph.table
        self._edges["row"] = -1
        self._edges["row"].flat[row_edges] = np.arange(len(row_edges))

    def admit(self, code: int) -> None:
        """Make room for a code at which the kernel stopped."""
        if code != BREAK and code > min(self.symbols, MAX_SYMBOLS - 1):
            raise ValueError(f"code {code} skips ahead of the {self.symbols} symbols seen so far")
        if code == len(self._frequencies):
            self.reserve(min(code + max(min(3 * code, 16), code // 4, 1), MAX_SYMBOLS))

    def reserve(self, symbols: int) -> None:
        more = np.zeros(max(symbols - len(self._frequencies), 0))
        self._frequencies, known = np.concatenate((self._frequencies, more)), self._edges
        self._edges = np.zeros((len(self._frequencies), len(self.ids)), tracker.EDGE)
        self._edges["target"], self._edges["row"] = Graph.unseen_target(len(self.ids)), -1
        self._edges[: len(known)] = known

    def keep_only(self, codes: Ints) -> None:
        """Give these codes the numbers from 0 up, and forget all that involves the others."""
        renumber = np.full(BREAK + 1, BREAK, np.uint16)
        renumber[codes] = np.arange(len(codes))
        graph = self.graph().restricted(codes)
        self.set_inputs(graph.inputs)
        self._window.replace(renumber[self.recent()])
        self.tree.keep_only(renumber)
        self._frequencies = self._frequencies[codes]
        self._stats["symbols"], self._stats["frequency_total"] = len(codes), self._frequencies.sum()
        self._registers["cusum"] = 0
        self.adopt(graph, 0)

    def make_room(self, underfit: bool, generous: bool, in_bulk: bool) -> None:
        self._window.make_room(in_bulk)
        if self.tree.full:
            earned = self._nodes_earned(underfit)
            self.tree.make_room(
                earned if generous else min(earned, _MODEST_NODES + 4 * self.symbols)
            )

    def _nodes_earned(self, underfit: bool) -> float:
        """The tree grows only as it saves bits over the machine, or while that misses something."""
        n, mixture, memoryless = (
            self._stats[name] for name in ("n", "mixture_rate", "memoryless_rate")
        )
        nodes = _FREE_NODES + _FREE_NODES_PER_SYMBOL * self.symbols
        nodes += _NODES_PER_BIT_SAVED * n * max(self._stats["machine_rate"] - mixture, 0)
        if underfit:
            nodes += _NODES_WHILE_UNDERFIT + n * max(1 - mixture / (memoryless + 1e-9), 0)
        return float(nodes)

    def trim_tree(self) -> None:
        self.tree.shrink(2 * self._nodes_earned(underfit=False))

    def credit_machine(self, bits: float) -> None:
        """A new machine need not answer for its forerunners' predictions."""
        self._stats["machine_weight"] = max(self._stats["machine_weight"], _NEWCOMER_WEIGHT)
        self._stats["machine_rate"] = min(self._stats["machine_rate"], bits)
        self._stats["mixture_rate"] = min(self._stats["mixture_rate"], bits)

    def _forget(self, memory: float) -> None:
        """Let the tree and the symbol frequencies keep about `memory` counts for each symbol."""
        self.tree.forget(memory)
        frequencies = self._frequencies[: self.symbols]
        frequencies[:] = 1 + (frequencies - 1) * min(
            1, 8 * memory * self.symbols / frequencies.sum()
        )
        self._stats["frequency_total"] = frequencies.sum()

    def save(self) -> SavedPredictor:
        entries, window = self._states[: self._belief["entries"]], self.recent()
        stats = dict(zip(step.STATS.names or (), self._stats.item(), strict=True))
        return SavedPredictor(
            stats=stats | {"filled": len(window)},
            belief=pack_fields(self._registers["belief"]),
            believed=entries["believed"].tolist(),
            weights=entries["weight"].tolist(),
            visits=pack(self._states["visits"]),
            cusum=pack_fields(self._registers["cusum"]),
            window=pack(window),
            frequencies=pack(self._frequencies[: self.symbols]),
            tree=self.tree.save(),
            graph=self.graph().save(),
            row_edges=pack(self.row_edges),
            futures=pack(self.futures),
        )

    @classmethod
    def load(cls, saved: SavedPredictor) -> Self:
        self = cls()
        require(set(saved.stats) == set(step.STATS.names or ()), "stats")
        # A rate of no bits may round to a little below that.
        require(all(-1e-3 < value < 2**62 for value in saved.stats.values()), "stats")
        for name, value in saved.stats.items():
            self._stats[name] = value
        symbols, stats = self.symbols, self._stats
        require(
            symbols <= min(MAX_SYMBOLS, stats["n"]) and stats["last_new"] <= stats["n"], "stats"
        )
        require(max(stats["machine_weight"], stats["settled_weight"]) <= 1, "stats")
        self._frequencies = unpack(saved.frequencies, np.float64, symbols)
        require(within(self._frequencies, 1, stats["frequency_total"]), "alphabet")
        window = unpack(saved.window, np.uint16)
        require(len(window) <= WINDOW and within(window[window != BREAK], 0, symbols - 1), "window")
        self._window.replace(window)
        self._window.compress()
        self.tree.load(saved.tree)
        unpack_fields(saved.cusum, self._registers["cusum"])
        require(change.is_sound(self._cusum), "change detector")
        self._load_machine(saved)
        return self

    def _load_machine(self, saved: SavedPredictor) -> None:
        graph, rows = Graph.load(saved.graph, self.symbols), unpack(saved.row_edges, np.int64)
        unpack_fields(saved.belief, self._registers["belief"])
        size, belief = len(graph.ids), self._belief
        require(
            len(rows) <= _MOST_ROWS
            and within(rows, 0, graph.table.size - 1)
            and (graph.table.take(rows) != NO_STATE).all()
            and belief["entries"] == len(saved.believed) == len(saved.weights) <= size
            and within(saved.believed, 0, size - 1)
            and within([*saved.weights, belief["doubt"]], 1e-300, 1.001)
            and 2 <= belief["radix"] <= _MOST_RADIX
            and 1 <= belief["span"] <= 5
            and max(int(belief["recent_rows"]).to_bytes(8)) <= len(rows),
            "belief",
        )
        self._lay_out(graph, rows)
        columns = int(belief["radix"]) ** int(belief["span"])
        self.futures = unpack(saved.futures, np.float64, len(rows), columns)
        self._states = np.zeros(size, tracker.STATE)
        self._states["id"] = graph.ids
        self._states["visits"] = unpack(saved.visits, np.float64, size)
        require(within(self.futures, 0, 1e18) and within(self._states["visits"], 0, 1e18), "counts")
        self._states["believed"][: len(saved.believed)] = saved.believed
        self._states["weight"][: len(saved.weights)] = saved.weights
