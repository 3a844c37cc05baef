"""The entropy S(T) of words of length T, and its part S1(T) that does not grow in step with T."""

from typing import TYPE_CHECKING, Self

import msgspec
import numpy as np

from predinf_stream.information import plots
from predinf_stream.information.growth import Growth, GrowthClass
from predinf_stream.kernel import Floats
from predinf_stream.machine import unifilar
from predinf_stream.machine.epsilon import EpsilonMachine

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BELIEFS = 4096


class EntropyCurve(msgspec.Struct, frozen=True):
    """In bits, for T = 1, 2... up to the longest length that the data supports."""

    lengths: tuple[int, ...]
    entropy: tuple[float, ...]
    """S(T)"""
    subextensive: tuple[float, ...]
    """S1(T) = S(T) − T × entropy_rate, which is I_pred(T): what T symbols tell of the future."""
    predictive_share: tuple[float, ...]
    """I_pred(T) / S(T)"""
    entropy_rate: float
    growth: GrowthClass
    growth_coefficient: float | None
    growth_exponent: float | None

    def predictive_information(self, past: int, future: int) -> float | None:
        """I_pred(T, T′) = S(T) + S(T′) − S(T + T′), or None if the data cannot support T + T′."""
        if past < 1 or future < 1:
            raise ValueError(f"lengths must be at least 1, not {min(past, future)}")
        if past + future > len(self.entropy):
            return None
        entropy = (0.0, *self.entropy)
        return max(0.0, entropy[past] + entropy[future] - entropy[past + future])

    def plot(self, axes: "Axes | None" = None, label: str | None = None) -> "Axes":
        """S1(T) against T."""
        axes = plots.prepare(axes, "word length T", "S1(T) (bits)")
        axes.plot(self.lengths, self.subextensive, ".-", label=label)
        axes.locator_params("x", integer=True)
        return axes

    @classmethod
    def from_surprise(cls, surprise: Floats, entropy_rate: float, growth: Growth) -> Self:
        """From the steps S(T) − S(T − 1). S1 cannot truly fall, so it is not shown to."""
        entropy = np.cumsum(surprise)
        subextensive = np.maximum.accumulate(np.cumsum(surprise - entropy_rate).clip(0))
        return cls(
            tuple(range(1, len(surprise) + 1)),
            tuple(entropy.tolist()),
            tuple(subextensive.tolist()),
            tuple((subextensive / np.maximum(entropy, 1e-300)).tolist()),
            entropy_rate,
            *growth,
        )

    @classmethod
    def from_machine(cls, machine: EpsilonMachine, longest: int = 32) -> Self:
        """The curve of the process that the machine generates."""
        if longest < 0:
            raise ValueError(f"the longest length cannot be {longest}")
        gains = np.zeros(longest if machine.edges else 0)
        if len(machine.states) > 1:
            found = unifilar.information_gains(*machine.tables, machine.shares, _BELIEFS, longest)
            gains[: len(found)] = found
        rate = machine.entropy_rate
        return cls.from_surprise(gains + rate, rate, Growth("finite"))
