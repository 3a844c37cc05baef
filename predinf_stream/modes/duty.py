"""The share of time that a cycling machine works, over blocks of whole cycles."""

import math

import msgspec

from predinf_stream.modes.tails import lower_tail, upper_tail
from predinf_stream.phrases import DAY, HOUR

SHORTEST_BLOCK, LONGEST_BLOCK, MIN_CYCLES = 3 * HOUR, 12 * HOUR, 3
MIN_BLOCKS, MAX_BLOCKS = 12, 120
ACCEPTED_AFTER = 7 * DAY


class Shift(msgspec.Struct):
    share: float
    usual: tuple[float, float]
    span: float
    bits: float


class DutyCycle(msgspec.Struct):
    """Shares are kept as log-odds. Those of a shift wait in `shifted`, apart from the usual."""

    blocks: list[float] = []
    shifted: list[float] = []
    shifted_for: float = 0.0
    faulty: bool = False  # The user says so, and the shift must not become normal.
    working: float = 0.0
    resting: float = 0.0
    cycles: int = 0

    def restart_block(self) -> None:
        self.working, self.resting, self.cycles = 0.0, 0.0, 0

    def add(self, length: float, resting: bool) -> bool:
        """Count a stay, and say whether a block is complete."""
        self.resting += length * resting
        self.working += length * (not resting)
        self.cycles += resting
        if (span := self.working + self.resting) > LONGEST_BLOCK:
            self.restart_block()
        return resting and self.cycles >= MIN_CYCLES and span >= SHORTEST_BLOCK and self.working > 0

    def close_block(self, rare_bits: float) -> Shift | None:
        """The shift, if this block is as rare as that, or has not come halfway back from one."""
        odds, span = math.log(self.working / self.resting), self.working + self.resting
        self.restart_block()
        ordered, bits = sorted(self.blocks), 0.0
        if len(ordered) >= MIN_BLOCKS:
            bits = max(upper_tail(ordered).bits(odds), lower_tail(ordered).bits(-odds))
        if bits < (rare_bits / 2 if len(self.shifted) > 1 else rare_bits):
            self.blocks = [*self.blocks[1 - MAX_BLOCKS :], round(odds, 2)]
            self.shifted, self.shifted_for, self.faulty = [], 0.0, False
            return None
        self.shifted = [*self.shifted[1 - MAX_BLOCKS :], round(odds, 2)]
        self.shifted_for += span
        spare = len(ordered) // 20
        usual = _share(ordered[spare]), _share(ordered[-1 - spare])
        return Shift(_share(sum(self.shifted) / len(self.shifted)), usual, self.shifted_for, bits)

    def accept(self) -> None:
        """The shift is normal from now on, and so is what was normal before."""
        repeats = math.ceil(MIN_BLOCKS / len(self.shifted)) if self.shifted else 0
        self.blocks = (self.blocks + self.shifted * repeats)[-MAX_BLOCKS:]
        self.shifted, self.shifted_for = [], 0.0


def _share(odds: float) -> float:
    return (1 + math.tanh(odds / 2)) / 2
