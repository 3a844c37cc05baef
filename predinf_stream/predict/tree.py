"""The context tree: counts of what followed each recent past, blended over all lengths of past.

A node stands for a word. It counts how often its last symbol followed the rest, and is in turn the
context of its children. Each context shrinks toward the next shorter one, as in a Pitman–Yor
hierarchy, and learns how far to trust the longer ones, as in context-tree switching.
"""

import msgspec
import numpy as np
from numpy.typing import NDArray

from predinf_stream.kernel import Codes, Record, Records, signed, step_kernel, subkernel
from predinf_stream.machine.limits import BREAK, MAX_SYMBOLS, MAX_TREE_NODES
from predinf_stream.state.arrays import require, within
from predinf_stream.state.records import Fields, pack_fields, unpack_fields

Index = NDArray[np.uint32]

DEPTH = 16
NODE = np.dtype(
    [
        ("key", "u4"),  # parent × MAX_SYMBOLS + symbol
        ("seen", "f4"),  # how often the word occurred
        ("count", "f4"),  # the same, less the occurrences that longer contexts accounted for
        ("total", "f4"),  # of the children's counts
        ("kinds", "f4"),  # how many children
        ("trust", "f4"),  # the chance that no longer past helps
    ]
)
CURSOR = np.dtype(
    [
        ("nodes", "i8"),  # in use
        ("gate", "f8"),  # how often a word must be seen before it gets children
        ("depth", "i8"),  # how many contexts are active
        ("context", "u4", DEPTH + 2),  # by length of past
        # Scratch, from `chance` to `count`.
        ("child", "u4", DEPTH + 2),
        ("own", "f8", DEPTH + 2),
        ("blend", "f8", DEPTH + 2),
        ("escape", "f8", DEPTH + 2),
    ]
)

_DISCOUNT = 0.6
_STRENGTH = 2.0  # pseudo-counts for the shorter context, for each kind of symbol seen
_CERTAINTY = 0.2
_FIRST_TRUST = 0.3
_SWITCH_RATE = 0.3
_ALWAYS_PASSED = 0.03  # the part of a count that shorter contexts get even when they did not help
_FIRST_CAPACITY = 64
_ROOT_KEY = 0xFFFF_FFFF


@subkernel
def _slot(nodes: Records, index: Index, key: int) -> int:
    """Where a key is or belongs in the open-addressed index. Empty slots hold 0, the root."""
    mask = len(index) - 1
    slot = ((key * 0x9E37_79B1) >> 13) & mask
    while index[np.uint64(slot)] and nodes[index[np.uint64(slot)]]["key"] != key:
        slot = (slot + 1) & mask
    return slot


@subkernel
def chance(cursor: Record, nodes: Records, index: Index, symbol: int, base: float) -> float:
    """The probability of a symbol, given its probability `base` with no counts at all."""
    own, depth = base, cursor["depth"]
    for length in range(depth):
        context = nodes[cursor["context"][length]]
        child, escape = 0, 1.0
        if context["kinds"]:
            key = signed(cursor["context"][length]) * MAX_SYMBOLS + symbol
            child = index[np.uint64(_slot(nodes, index, key))]
            total = context["total"]
            # The longer a context has had one successor, the likelier it is to have no other.
            boost = 1 + _CERTAINTY * total if context["kinds"] == 1 else 1.0
            scale = 1 / (boost * total + _STRENGTH * context["kinds"])
            escape = (_STRENGTH + _DISCOUNT) * context["kinds"] * scale
            own *= escape
            if child:
                own += (boost * nodes[np.uint64(child)]["count"] - _DISCOUNT) * scale
        cursor["child"][length], cursor["own"][length] = child, own
        cursor["escape"][length] = escape
    for length in range(depth - 1, -1, -1):
        own += nodes[cursor["context"][length]]["trust"] * (cursor["own"][length] - own)
        cursor["blend"][length] = own
    return own


@subkernel
def count(cursor: Record, nodes: Records, index: Index, symbol: int) -> None:
    """Learn the symbol that `chance` was last asked about, and move on."""
    depth = cursor["depth"]
    # The blend's backward pass: how much of the prediction came from each context or a shorter one.
    reach = 1 / cursor["blend"][0]
    for length in range(depth):
        context = nodes[cursor["context"][length]]
        trust = context["trust"]
        posterior = trust * cursor["own"][length] / cursor["blend"][length]
        switch = _SWITCH_RATE / (context["total"] + 10)
        context["trust"] = posterior + switch * (_FIRST_TRUST - posterior)
        cursor["blend"][length] = reach * trust if length < depth - 1 else reach
        reach *= 1 - trust
    credit = 0.0
    for length in range(depth - 1, -1, -1):
        context = nodes[cursor["context"][length]]
        credit += cursor["blend"][length]
        share = _ALWAYS_PASSED + (1 - _ALWAYS_PASSED) * credit * cursor["own"][length]
        credit *= cursor["escape"][length]
        if cursor["child"][length] == 0:
            key, share = signed(cursor["context"][length]) * MAX_SYMBOLS + symbol, 1.0
            index[_slot(nodes, index, key)] = cursor["child"][length] = cursor["nodes"]
            born = nodes[cursor["nodes"]]
            born["key"], born["count"], born["trust"] = key, 0, _FIRST_TRUST
            born["seen"] = born["total"] = born["kinds"] = 0
            cursor["nodes"] += 1
            context["kinds"] += 1
        nodes[cursor["child"][length]]["count"] += share
        nodes[cursor["child"][length]]["seen"] += 1
        context["total"] += share
    advance(cursor, nodes)


@subkernel
def advance(cursor: Record, nodes: Records) -> None:
    """Move on past the symbol that `chance` was last asked about."""
    length = 0
    while length < min(cursor["depth"], DEPTH) and cursor["child"][length]:
        word = nodes[cursor["child"][length]]
        if word["seen"] < cursor["gate"] and not word["kinds"]:
            break
        cursor["context"][length + 1] = cursor["child"][length]
        length += 1
        if not word["kinds"]:  # The tree deepens one level at a time.
            break
    cursor["depth"] = length + 1


@step_kernel
def _rebuild(cursor: Record, nodes: Records, renumber: Index, memory: float) -> None:
    """Drop the children of words under the gate, and cap the counts."""
    kept = 1
    for old in range(1, cursor["nodes"]):
        parent, symbol = divmod(signed(nodes[old]["key"]), MAX_SYMBOLS)
        renumber[old] = 0
        if parent and (renumber[parent] == 0 or nodes[renumber[parent]]["kinds"] == 0):
            continue
        source, node = nodes[old], nodes[kept]
        context = nodes[renumber[parent]]
        has_children = source["seen"] >= cursor["gate"]
        scale = min(1.0, memory * context["kinds"] / context["total"])
        node["key"] = signed(renumber[parent]) * MAX_SYMBOLS + symbol
        node["count"] = 1 + (source["count"] - 1) * scale
        node["seen"] = min(source["seen"], memory)
        node["total"], node["trust"] = source["total"], source["trust"]
        node["kinds"] = source["kinds"] if has_children else 0
        renumber[old] = kept
        kept += 1
    cursor["nodes"] = kept
    for length in range(cursor["depth"] - 1, 0, -1):
        cursor["context"][length] = renumber[cursor["context"][length]]
        if cursor["context"][length] == 0:
            cursor["depth"] = length
    for number in range(kept):
        nodes[number]["total"] = 0
        if number:
            nodes[nodes[number]["key"] // MAX_SYMBOLS]["total"] += nodes[number]["count"]


@step_kernel
def _fill_index(nodes: Records, used: int, index: Index) -> None:
    for number in range(1, used):
        index[_slot(nodes, index, signed(nodes[number]["key"]))] = number


class SavedTree(msgspec.Struct):
    size: int
    nodes: Fields
    capacity: int
    gate: float
    context: list[int]


class Tree:
    """Owns the arrays that the kernels above work on."""

    def __init__(self, cursor: Record) -> None:
        self.cursor = cursor
        cursor["nodes"] = cursor["gate"] = cursor["depth"] = 1
        self.nodes = np.array([(_ROOT_KEY, 0, 0, 0, 0, _FIRST_TRUST)], NODE)
        self._resize(_FIRST_CAPACITY)

    def _resize(self, capacity: int) -> None:
        used = self.cursor["nodes"]
        if capacity != len(self.nodes):
            old, self.nodes = self.nodes, np.zeros(capacity, NODE)
            self.nodes[:used].view(np.uint8)[:] = old[:used].view(np.uint8)  # far faster as bytes
        self.index = np.zeros(1 << (capacity * 3 // 2).bit_length(), np.uint32)
        _fill_index(self.nodes, used, self.index)

    @property
    def full(self) -> bool:
        return bool(self.cursor["nodes"] + DEPTH + 1 > len(self.nodes))

    def make_room(self, allowed: float) -> None:
        """Grow if `allowed` nodes permit it. Otherwise keep only the better seen half."""
        if 2 * len(self.nodes) <= min(allowed, MAX_TREE_NODES):
            self.cursor["gate"] = max(1.0, self.cursor["gate"] / 4)
            self._resize(2 * len(self.nodes))
        else:
            self._prune()

    def shrink(self, allowed: float) -> None:
        while len(self.nodes) > allowed:
            while self.cursor["nodes"] > len(self.nodes) // 3:
                self._prune()
            self._resize(len(self.nodes) // 2)

    def _prune(self) -> None:
        parents = self.nodes["key"][1 : self.cursor["nodes"]] // MAX_SYMBOLS
        support = np.sort(self.nodes["seen"][parents[parents > 0]])
        self.cursor["gate"] = float(support[len(support) // 2]) * 1.001
        self._compact(np.inf)

    def forget(self, memory: float) -> None:
        """Scale each context down to at most `memory` counts for each kind of symbol."""
        gate, self.cursor["gate"] = self.cursor["gate"], 0
        self._compact(memory)
        self.cursor["gate"] = min(gate, memory)

    def keep_only(self, renumber: Codes) -> None:
        """Renumber the symbols, and drop each word that holds one whose new code is BREAK."""
        nodes, capacity = self.nodes[: self.cursor["nodes"]], len(self.nodes)
        parents, symbols = np.divmod(np.append(0, nodes["key"][1:]), MAX_SYMBOLS)
        kept = np.append(True, renumber[symbols[1:]] != BREAK)
        for _ in range(DEPTH):
            kept &= kept[parents]
        self.nodes, parents = nodes[kept], (np.cumsum(kept) - 1)[parents[kept][1:]]
        self.nodes["key"][1:] = parents * MAX_SYMBOLS + renumber[symbols[kept][1:]]
        self.nodes["kinds"] = np.bincount(parents, minlength=len(self.nodes))
        self.nodes["total"] = np.bincount(parents, self.nodes["count"][1:], len(self.nodes))
        self.cursor["nodes"], self.cursor["gate"], self.cursor["depth"] = len(self.nodes), 1, 1
        self._resize(capacity)

    def _compact(self, memory: float) -> None:
        renumber, used = np.zeros(len(self.nodes), np.uint32), self.cursor["nodes"]
        _rebuild(self.cursor, self.nodes, renumber, memory)
        if self.cursor["nodes"] < used:
            self._resize(len(self.nodes))

    def save(self) -> SavedTree:
        cursor = self.cursor
        context = cursor["context"][: cursor["depth"]].tolist()
        used = self.nodes[: cursor["nodes"]]
        return SavedTree(
            len(used), pack_fields(used), len(self.nodes), float(cursor["gate"]), context
        )

    def load(self, saved: SavedTree) -> None:
        require(
            0 < saved.size < saved.capacity - DEPTH and saved.capacity <= MAX_TREE_NODES,
            "context tree",
        )
        nodes = np.zeros(saved.size, NODE)
        unpack_fields(saved.nodes, nodes)
        parents = nodes["key"][1:] // MAX_SYMBOLS
        require(
            saved.capacity >= _FIRST_CAPACITY
            and (parents < np.arange(1, len(nodes))).all()
            and (np.bincount(parents, minlength=len(nodes)) == nodes["kinds"]).all()
            and within(nodes["count"][1:], 1, 1e9)
            and within(nodes["seen"], 0, 1e9)
            and within(nodes["total"] - nodes["kinds"], 0, 1e9)
            and within(nodes["trust"], 0, 1)
            and within(saved.gate, 1, 1e9)
            and saved.context[:1] == [0]
            and len(saved.context) <= DEPTH + 1
            and within(saved.context, 0, len(nodes) - 1),
            "context tree",
        )
        self.nodes, cursor = nodes, self.cursor
        cursor["nodes"], cursor["gate"], cursor["depth"] = (
            len(nodes),
            saved.gate,
            len(saved.context),
        )
        cursor["context"][: len(saved.context)] = saved.context
        self._resize(saved.capacity)
