"""The table of histories and futures that the bottleneck works on."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from predinf_stream.kernel import Codes, Floats, Ints
from predinf_stream.machine.epsilon import EpsilonMachine, Past

MAX_LENGTH = 64
MAX_WORDS = 256  # histories, and futures
# Default lengths grow while the table stays this small and this well filled.
_DEFAULT_CELLS, _SAMPLES_PER_CELL = 768, 40
_DEFAULT_SPAN = 9

Move = tuple[int, str, float, int]
"""A history, the next symbol, their probability, and the history that they make."""


@dataclass(frozen=True, eq=False)
class Table:
    """`joint[h, z]` is the probability of `histories[h]` and then `futures[z]`.

    A word shorter than `past` or `future` pools the rare words that share it.
    """

    joint: Floats
    histories: tuple[Past, ...]
    futures: tuple[Past, ...]
    past: int
    future: int
    samples: int | None
    """None if the probabilities are exact."""
    moves: tuple[Move, ...] = ()

    @cached_property
    def overlap(self) -> float:
        """How many futures each symbol is counted in: their mean length."""
        return max(1.0, float(self.joint.sum(0) @ [len(word) for word in self.futures]))

    @classmethod
    def from_joint(cls, joint: ArrayLike, samples: int | None = None) -> Self:
        """Any table of probabilities or counts; rows and columns are named by their numbers."""
        cells = np.array(joint, np.float64)
        if cells.ndim != 2 or not np.isfinite(cells).all() or (cells < 0).any() or not cells.any():
            raise ValueError("a table needs rows and columns of finite numbers ≥ 0, not all 0")
        if max(cells.shape) > MAX_WORDS:
            raise ValueError(f"a table may have at most {MAX_WORDS} rows and columns")
        if samples is not None and samples < 1:
            raise ValueError(f"a table cannot come from {samples} samples")
        rows, columns = np.flatnonzero(cells.sum(1)), np.flatnonzero(cells.sum(0))
        names = [tuple((str(i),) for i in used) for used in (rows, columns)]
        return cls(cells[np.ix_(rows, columns)] / cells.sum(), names[0], names[1], 1, 1, samples)

    @classmethod
    def from_machine(cls, machine: EpsilonMachine, past: int = 3, future: int = 2) -> Self:
        """The exact distribution."""
        _check_lengths(past, future)
        if not machine.edges:
            return cls.from_codes(np.zeros(0, np.uint16), (), past, future)
        histories, reached = _exact_histories(machine, past)
        futures, chances = _exact_futures(machine, future)
        row, weights = {word: h for h, word in enumerate(histories)}, reached @ machine.tables[0]
        moves = tuple(
            (h, symbol, float(weights[h, a]), row[(*word[1:], symbol)])
            for word, h in row.items()
            for a, symbol in enumerate(machine.symbols)
            if weights[h, a] > 0 and (*word[1:], symbol) in row
        )
        return cls(reached @ chances.T, histories, futures, past, future, None, moves)

    @classmethod
    def from_codes(
        cls, codes: Codes, symbols: Sequence[str], past: int | None, future: int | None
    ) -> Self:
        """Count a sequence. A code that names no symbol is a gap, which no word spans."""
        _check_lengths(past, future)
        past, future = _choose_lengths(codes, len(symbols), past, future)
        now = clear_of_gaps(codes, len(symbols), past, future)
        if len(now) == 0:
            return cls(np.ones((1, 1)), ((),), ((),), past, future, 0)
        row, before = pool_words(codes, now - 1, -1, past)
        column, after = pool_words(codes, now, 1, future)
        counts = np.bincount(row * len(after) + column, minlength=len(before) * len(after))
        histories = tuple(tuple(symbols[code] for code in word[::-1]) for word in before)
        futures = tuple(tuple(symbols[code] for code in word) for word in after)
        joint = counts.reshape(len(before), len(after)) / len(now)
        moves = _count_moves(row, now, codes, symbols)
        return cls(joint, histories, futures, past, future, len(now), moves)


def clear_of_gaps(codes: Codes, alphabet: int, past: int, future: int) -> Ints:
    """The positions with `past` symbols before them, and `future` symbols from them on."""
    gaps, span = np.r_[0, np.cumsum(codes >= alphabet)], past + future
    return np.flatnonzero(gaps[span:] == gaps[: max(len(gaps) - span, 0)]) + past


def _count_moves(row: Ints, now: Ints, codes: Codes, symbols: Sequence[str]) -> tuple[Move, ...]:
    """`row[i]` is the history before position `now[i]`."""
    at, shape = np.flatnonzero(np.diff(now) == 1), (MAX_WORDS, len(symbols), MAX_WORDS)
    keys = np.ravel_multi_index((row[at], codes[now[at]], row[at + 1]), shape)
    cells, counts = np.unique(keys, return_counts=True)
    found = np.c_[(*np.unravel_index(cells, shape), counts)].tolist()
    return tuple((h, symbols[a], count / len(at), after) for h, a, after, count in found)


def _check_lengths(past: int | None, future: int | None) -> None:
    for name, length in (("past", past), ("future", future)):
        if length is not None and length not in range(1, MAX_LENGTH + 1):
            raise ValueError(
                f"{name} must be a whole number from 1 to {MAX_LENGTH}, not {length!r}"
            )


def _choose_lengths(
    codes: Codes, alphabet: int, past: int | None, future: int | None
) -> tuple[int, int]:
    """The longest lengths that fill the table well, with the past a little ahead of the future."""
    if past and future:
        return int(past), int(future)
    limit = min(_DEFAULT_CELLS, len(codes) // _SAMPLES_PER_CELL)
    span, previous = 1, 0
    for length, words in enumerate(islice(_distinct_words(codes, alphabet), MAX_LENGTH), 1):
        if words == previous and length < len(codes) // 2:  # A cycle, and this fixes its phase.
            return int(past or length - 1), int(future or length - 1)
        if words > limit and words > 1.1 * previous > 0:
            break
        span, previous = min(length, _DEFAULT_SPAN), words
    future = future or max(1, span - past if past else min(3, round(span * 0.4)))
    return int(past or max(1, span - future)), int(future)


def _distinct_words(codes: Codes, alphabet: int) -> Iterator[int]:
    start = np.arange(len(codes))
    label = np.zeros(len(codes), np.int64)
    for offset in range(len(codes)):
        whole = start + offset < len(codes)
        whole[whole] = codes[start[whole] + offset] < alphabet
        start = start[whole]
        if len(start) == 0:
            return
        label, counts = _relabel(label[whole] * alphabet + codes[start + offset])
        yield len(counts)


def _relabel(keys: Ints) -> tuple[Ints, Ints]:
    """Number the distinct keys in order, and count each."""
    if keys.max() > 4 * len(keys):
        _, label, counts = np.unique(keys, return_inverse=True, return_counts=True)
        return label, counts
    counts = np.bincount(keys)
    return (np.cumsum(counts > 0) - 1)[keys], counts[counts > 0]


def pool_words(codes: Codes, start: Ints, step: int, length: int) -> tuple[Ints, list[Codes]]:
    """Label the word read from each start, cutting rare ones short to leave at most `MAX_WORDS`."""
    label, levels = np.zeros(len(start), np.int64), []
    for offset in range(length):
        symbol = codes[start + step * offset]
        label, counts = _relabel(label * (int(symbol.max()) + 1) + symbol)
        levels.append((label.astype(np.int32), counts))
    example = _examples(label)
    prefixes = np.array([level[example] for level, _ in levels], np.int64)
    # The nearest symbol breaks ties, or equally common words would all be cut at once.
    weights = np.array([counts[row] for row, (_, counts) in zip(prefixes, levels, strict=True)])
    weights = weights + prefixes[0] / (prefixes[0].max() + 1)

    def cut(least: float) -> tuple[Ints, Ints]:
        depth = (weights >= least).sum(0)
        prefix = np.where(depth > 0, prefixes[depth - 1, np.arange(len(depth))], 0)
        return _relabel(prefix * (length + 1) + depth)[0], depth

    thresholds = np.unique(weights).tolist()
    first = bisect_left(thresholds, True, key=lambda least: cut(least)[0].max() < MAX_WORDS)
    pool, depth = cut(thresholds[min(first, len(thresholds) - 1)])
    words = [codes[start[example[i]] + step * np.arange(depth[i])] for i in _examples(pool)]
    return pool[label], words


def _examples(label: Ints) -> Ints:
    """A position at which each label occurs."""
    example = np.zeros(label.max() + 1, np.int64)
    example[label] = np.arange(len(label))
    return example


def _exact_histories(machine: EpsilonMachine, length: int) -> tuple[tuple[Past, ...], Floats]:
    """Each possible word, and its joint probability with the state that it ends in."""
    probability, next_state = machine.tables
    unit = np.eye(len(machine.states))
    words: dict[Past, Floats] = {(): machine.shares}
    for _ in range(length):
        words = {
            (*word, symbol): (mass * probability[:, a]) @ unit[next_state[:, a]]
            for word, mass in _few(words).items()
            for a, symbol in enumerate(machine.symbols)
            if mass @ probability[:, a] > 0
        }
    return tuple(words), np.array(list(_few(words).values()))


def _exact_futures(machine: EpsilonMachine, length: int) -> tuple[tuple[Past, ...], Floats]:
    """Each possible word, and its probability from each state."""
    probability, next_state = machine.tables
    words: dict[Past, Floats] = {(): np.ones(len(machine.states))}
    for _ in range(length):
        words = {
            (symbol, *word): chance
            for a, symbol in enumerate(machine.symbols)
            for word, rest in _few(words).items()
            if (chance := probability[:, a] * rest[next_state[:, a]]) @ machine.shares > 0
        }
    return tuple(words), np.array(list(_few(words).values()))


def _few(words: dict[Past, Floats]) -> dict[Past, Floats]:
    if len(words) > MAX_WORDS:
        raise ValueError(f"more than {MAX_WORDS} words are possible; use shorter lengths")
    return words
