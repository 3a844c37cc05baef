"""The learning curve Λ(N) = ℓ(N) − ℓ_ideal: what a stream still pays for not knowing its source."""

import math
from typing import Self

import msgspec
import numpy as np

from predinf_stream.kernel import Floats

# Learning has finished once it costs less than this many bits a symbol, plus this share of ℓ_ideal.
_FINISHED_BITS, _FINISHED_SHARE = 0.003, 0.005
_MIN_SYMBOLS = 500
# The effective number of parameters is read from the last three doublings of N.
_RECENT = 8


class LearningCurve(msgspec.Struct, frozen=True):
    """In bits per symbol. Each entry is a mean over the stretch of symbols around `n`."""

    n: tuple[float, ...]
    code_length: tuple[float, ...]
    """ℓ(N)"""
    excess: tuple[float, ...]
    """Λ(N). Luck can take it below 0."""
    limit: tuple[float, ...]
    """K / (2 N ln 2), the least that any learner of K parameters pays."""
    ideal: float
    parameters: int
    """K, the free probabilities of the machine."""
    effective_parameters: float | None
    """The K that the recent Λ(N) corresponds to."""
    efficiency: float | None
    """(K/2) log2 N over the total paid for learning; None if K is 0 or no small machine fits."""
    finished: bool

    @classmethod
    def from_regret(
        cls, n: Floats, regret: Floats, ideal: float, parameters: int, fits: bool = True
    ) -> Self:
        """`regret[i]` is the bits paid for the first `n[i]` symbols beyond their ideal length."""
        edges = np.r_[0, n]
        middle = (edges[1:] + edges[:-1]) / 2
        excess = np.diff(regret, prepend=0) / np.diff(edges)
        effective, efficiency, finished = _effective_parameters(n, regret), None, False
        if effective is not None:
            cost = max(effective, parameters) / (2 * math.log(2) * n[-1])
            finished = n[-1] >= _MIN_SYMBOLS and cost < _FINISHED_BITS + _FINISHED_SHARE * ideal
            if fits and parameters:
                least = parameters / 2 * math.log2(n[-1])
                efficiency = least / max(float(regret[-1]), least)
        return cls(
            n=tuple(middle.tolist()),
            code_length=tuple((ideal + excess).tolist()),
            excess=tuple(excess.tolist()),
            limit=tuple((parameters / (2 * math.log(2) * middle)).tolist()),
            ideal=ideal,
            parameters=parameters,
            effective_parameters=effective,
            efficiency=efficiency,
            finished=bool(finished),
        )


def _effective_parameters(n: Floats, regret: Floats) -> float | None:
    """The slope of the regret against ½ log2 N."""
    if len(n) < 3 or n[-1] < _RECENT**2:
        return None
    recent = slice(min(int(np.searchsorted(n, n[-1] / _RECENT)), len(n) - 2), None)
    doublings = np.log2(n[recent]) - np.log2(n[recent]).mean()
    return max(0.0, float(2 * doublings @ regret[recent] / (doublings @ doublings)))
