"""Gives each symbol a code, in order of first appearance and within a limit."""

from collections.abc import Iterable
from typing import Self

import msgspec
import numpy as np

from predinf_stream.kernel import Codes
from predinf_stream.machine.limits import MAX_SYMBOLS
from predinf_stream.state.arrays import require

OTHER = "(other)"

# So many symbols get a code at first sight. The other codes go to those that come back.
_OPEN_CODES = MAX_SYMBOLS // 2
_SIGHTINGS_NEEDED = 4
_SIGHTINGS_TO_DISPLACE = 32
_MOST_WAITING = 2048


class SavedAlphabet(msgspec.Struct):
    names: list[str]
    waiting: dict[str, int]


class Alphabet:
    """Symbols without a code of their own share that of `OTHER`."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self.codes: dict[str, int] = {}
        self._waiting: dict[str, int] = {}

    def code(self, symbol: str) -> int:
        code = self.codes.get(symbol)
        return self._admit(symbol) if code is None else code

    def encode(self, symbols: Iterable[str]) -> Codes:
        return np.array(list(map(self.code, symbols)), np.uint16)

    @property
    def full(self) -> bool:
        return len(self.names) == MAX_SYMBOLS

    def is_pressing(self, symbol: str) -> bool:
        """Whether a symbol without a code comes so often that rarer ones should give way."""
        return self._waiting.get(symbol, 0) >= _SIGHTINGS_TO_DISPLACE

    def keep_only(self, codes: Iterable[int]) -> None:
        """Give these codes the numbers from 0 up, and forget the other symbols."""
        self.names, self._waiting = [self.names[code] for code in codes], {}
        self.codes = {name: code for code, name in enumerate(self.names)}

    def _admit(self, symbol: str) -> int:
        if len(self.names) >= _OPEN_CODES and not self._has_earned_code(symbol):
            symbol = OTHER
        if symbol not in self.codes:
            self.codes[symbol] = len(self.names)
            self.names.append(symbol)
        return self.codes[symbol]

    def _has_earned_code(self, symbol: str) -> bool:
        """Counts sightings in bounded memory, after Misra and Gries."""
        sightings = self._waiting.pop(symbol, 0) + 1
        if sightings >= _SIGHTINGS_NEEDED and not self.full:
            return True
        self._waiting[symbol] = sightings
        if len(self._waiting) > _MOST_WAITING:
            self._waiting = {name: seen - 1 for name, seen in self._waiting.items() if seen > 1}
        return False

    def save(self) -> SavedAlphabet:
        return SavedAlphabet(list(self.names), dict(self._waiting))

    @classmethod
    def load(cls, saved: SavedAlphabet) -> Self:
        self = cls()
        self.names, self._waiting = saved.names, saved.waiting
        self.codes = {name: code for code, name in enumerate(saved.names)}
        require(len(self.codes) == len(self.names) <= MAX_SYMBOLS, "alphabet")
        require(not self.full or OTHER in self.codes, "alphabet")
        return self
