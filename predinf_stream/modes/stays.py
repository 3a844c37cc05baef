"""The recent stays, oldest first. Each lasts until the next starts, and the last goes on."""

from array import array
from typing import Self

import msgspec
import numpy as np

from predinf_stream.kernel import Floats, Ints
from predinf_stream.state.arrays import require, within

UNKNOWN, GAP = -1, -2  # In place of a level: one that is not known, and no readings at all.
MAX_STAYS = 256
MAX_VARIANTS = 8  # modes of one level

ModeId = tuple[int, int]  # A level, and which of its modes.


class SavedStays(msgspec.Struct):
    starts: list[float]
    levels: list[int]
    variants: list[int]
    usual: list[int]


class Stays:
    """A stay is `usual` if it was seen from start to end, and nothing was wrong with it."""

    __slots__ = ("levels", "starts", "usual", "variants")

    def __init__(self) -> None:
        self.starts, self.levels = array("d"), array("b")
        self.variants, self.usual = array("b"), array("b")

    def __len__(self) -> int:
        return len(self.starts)

    def append(self, level: int, start: float, variant: int = 0) -> None:
        if level == GAP and self.usual:
            self.usual[-1] = False
        self.usual.append(level >= 0 and len(self) > 0 and self.levels[-1] != GAP)
        self.starts.append(start)
        self.levels.append(level)
        self.variants.append(variant)

    def remove(self, which: slice) -> None:
        for column in (self.starts, self.levels, self.variants, self.usual):
            del column[which]

    def mode(self, place: int) -> ModeId:
        return self.levels[place], self.variants[place]

    def length(self, place: int) -> float:
        return self.starts[place + 1] - self.starts[place]

    def lengths(self) -> Floats:
        """Of all but the last. A moment is the least, so that each has a logarithm."""
        return np.maximum(np.diff(self.starts), 1e-3)

    def ended(self, mode: ModeId, usual_only: bool = True) -> Ints:
        """The places of this mode's stays, but for one that goes on."""
        found = (np.array(self.levels) == mode[0]) & (np.array(self.variants) == mode[1])
        if usual_only:
            found &= np.array(self.usual, bool)
        return np.flatnonzero(found[:-1])

    def save(self) -> SavedStays:
        return SavedStays(
            self.starts.tolist(), self.levels.tolist(), self.variants.tolist(), self.usual.tolist()
        )

    @classmethod
    def load(cls, saved: SavedStays, levels: int) -> Self:
        self, columns = cls(), msgspec.structs.astuple(saved)
        require(
            all(len(column) == len(saved.starts) <= 2 * MAX_STAYS for column in columns)
            and bool(saved.starts) == bool(levels)
            and np.isfinite(saved.starts).all()
            and saved.starts == sorted(saved.starts)
            and within(saved.levels, GAP, levels - 1)
            and within(saved.variants, 0, MAX_VARIANTS - 1)
            and within(saved.usual, 0, 1),
            "list of stays",
        )
        self.starts, self.levels = array("d", saved.starts), array("b", saved.levels)
        self.variants, self.usual = array("b", saved.variants), array("b", saved.usual)
        return self
