"""Processes for which no small ε-machine is exact, or whose machine is hard to find."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from predinf_stream.machine.epsilon import EpsilonMachine
from predinf_stream.machine.hidden import HiddenMarkov

_MAX_ORDER = 10


def renewal(hazards: Sequence[float]) -> EpsilonMachine:
    """After k zeros in a row, "1" has the chance `hazards[k]`. The last one holds from then on."""
    fires = np.array(hazards, np.float64)
    if fires.ndim != 1 or not len(fires) or not ((fires >= 0) & (fires <= 1)).all():
        raise ValueError("hazards are one or more probabilities")
    older = np.minimum(np.arange(len(fires)) + 1, len(fires) - 1)
    return EpsilonMachine.from_tables(np.c_[1 - fires, fires], np.c_[older, np.zeros_like(older)])


def markov(order: int = 5, seed: int = 0) -> EpsilonMachine:
    """Binary. Each past of `order` symbols has its own chance of "1", from 0.1 to 0.9."""
    if order not in range(1, _MAX_ORDER + 1):
        raise ValueError(f"the order must be from 1 to {_MAX_ORDER}, not {order}")
    ones = np.random.default_rng([order, seed]).uniform(0.1, 0.9, 2**order)
    next_state = np.arange(2 * len(ones)).reshape(-1, 2) % len(ones)
    return EpsilonMachine.from_tables(np.c_[1 - ones, ones], next_state)


def noisy_periodic(word: Iterable[object] = "00101", noise: float = 0.05) -> EpsilonMachine:
    """`word` over and over, with a share `noise` of its symbols swapped for another of them."""
    symbols = [str(symbol) for symbol in word]
    kinds = list(dict.fromkeys(symbols))
    if len(kinds) < 2:
        raise ValueError("a noisy cycle needs at least two different symbols")
    period = next(k for k in range(1, len(symbols) + 1) if symbols[k:] + symbols[:k] == symbols)
    swap = noise / (len(kinds) - 1)
    return EpsilonMachine(
        (f"S{i}", kind, 1 - noise if kind == symbols[i] else swap, f"S{(i + 1) % period}")
        for i in range(period)
        for kind in kinds
    )


def switching(switch: float = 0.01, rates: Sequence[float] = (0.02, 0.3)) -> HiddenMarkov:
    """Gives "1" at one of the `rates`, and moves to another with the chance `switch`."""
    ones = np.array(rates, np.float64)
    if len(ones) < 2 or not 0 < switch <= 1 or not ((ones >= 0) & (ones <= 1)).all():
        raise ValueError("give a chance of switching, and at least two rates from 0 to 1")
    transition = np.where(np.eye(len(ones)), 1 - switch, switch / (len(ones) - 1))
    return HiddenMarkov.from_matrices(transition, np.c_[1 - ones, ones])


def mess3(x: float = 0.05, alpha: float = 0.85) -> HiddenMarkov:
    """Three states, left for each other with chance `x`, each named truly with chance `alpha`."""
    if not (0 < x <= 0.5 and 0 <= alpha <= 1):
        raise ValueError("x must be above 0 and at most 0.5, and alpha from 0 to 1")
    same = np.eye(3)
    emission = np.where(same, alpha, (1 - alpha) / 2)
    return HiddenMarkov.from_matrices(np.where(same, 1 - 2 * x, x), emission)


@dataclass(frozen=True)
class Trials:
    """A machine that is seen only for `length` symbols at a time, each from a fresh start."""

    machine: EpsilonMachine
    length: int

    @property
    def entropy_rate(self) -> float:
        return self.machine.entropy_rate

    @property
    def excess_entropy(self) -> float:
        return self.machine.excess_entropy

    def sample(self, n: int, seed: int = 0) -> list[str | None]:
        """As many whole trials as `n` symbols make, with None after each."""
        seeds = np.random.default_rng(seed).integers(1 << 62, size=n // self.length).tolist()
        return [s for each in seeds for s in (*self.machine.sample(self.length, each), None)]


def thue_morse(n: int) -> list[str]:
    """The first `n` of 0110100110010110... It never repeats; h is 0, and S1 grows as log2 T."""
    return [str(i.bit_count() % 2) for i in range(n)]


def period_doubling(n: int) -> list[str]:
    """The logistic map at the onset of chaos, cut at ½. Again h is 0, and S1 grows as log2 T."""
    return [str((i & -i).bit_length() % 2) for i in range(1, n + 1)]
