"""The recent codes, from which refits and measures work."""

import numpy as np
import zstandard

from predinf_stream.kernel import Codes, Record
from predinf_stream.machine.limits import WINDOW

_LONGEST_TAIL = WINDOW + WINDOW // 8  # The slack makes sliding rare.
_BLOCK = 1024
_LEAST_ROOM = 64


class Window:
    """The kernel appends to `tail`, and counts its codes in `stats["filled"]`.

    Older codes can wait in compressed blocks, since a whole window is most of a stream's memory.
    """

    __slots__ = ("_blocks", "_stats", "tail")

    def __init__(self, stats: Record) -> None:
        self._stats = stats
        self.replace(np.zeros(0, np.uint16))

    def replace(self, codes: Codes) -> None:
        self._blocks: list[tuple[int, bytes]] = []  # each with the number of its codes
        self._start_tail(codes, min(_LEAST_ROOM + len(codes) * 5 // 4, _LONGEST_TAIL))

    def _start_tail(self, codes: Codes, size: int) -> None:
        self.tail = np.zeros(size, np.uint16)
        self.tail[: len(codes)], self._stats["filled"] = codes, len(codes)

    def recent(self, count: int = WINDOW) -> Codes:
        """A copy of the last codes, as far as the window goes."""
        parts = [self.tail[: self._stats["filled"]]]
        surplus = len(parts[0]) - min(count, WINDOW)
        for size, block in reversed(self._blocks):
            if surplus < 0:
                parts.append(np.frombuffer(zstandard.decompress(block), np.uint16))
                surplus += size
        parts[-1] = parts[-1][max(surplus, 0) :]
        return np.concatenate(parts[::-1])

    def make_room(self, in_bulk: bool) -> None:
        """Codes that come in bulk bring refits too often for compression to pay."""
        if self._stats["filled"] == len(self.tail) and (in_bulk or not self.compress()):
            self.replace(self.recent())

    def compress(self) -> bool:
        """False if there are too few codes for that to be worth it."""
        codes, blocks = self.tail[: self._stats["filled"]], self._blocks
        if len(codes) < _BLOCK:
            return False
        older, newest = codes[:-_LEAST_ROOM], codes[-_LEAST_ROOM:]
        block = zstandard.compress(older.tobytes(), 1)
        blocks.append((len(older), bytes(memoryview(block))))  # A copy has no unused room.
        while sum(size for size, _ in blocks[1:]) >= WINDOW:
            del blocks[0]
        self._start_tail(newest, _BLOCK)
        return True
