"""The learning curve Λ(N) = ℓ(N) − ℓ_ideal: what a stream still pays for not knowing its source."""

import math
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from predinf_stream.information import plots
from predinf_stream.kernel import Floats
from predinf_stream.machine.snapshot import Snapshot

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Learning has finished once it costs less than this many bits a symbol, plus this share of ℓ_ideal.
_FINISHED_BITS, _FINISHED_SHARE = 0.003, 0.005
_MIN_SYMBOLS, _FIRST_ASYMPTOTIC = 500, 50
# Checkpoints are a third apart: three span a doubling of N, and twenty a factor of 300.
_DOUBLING, _FITTED = 3, 20
# A step in the regret beyond K plus these, in all and for each symbol, is a new machine.
_JUMP_BITS, _JUMP_RATE = 6.0, 0.01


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
    """The K that Λ(N) corresponds to; None while the curve is too short or too rough to tell."""
    efficiency: float | None
    """(K/2) log2 N over the total paid for learning; None if K is 0 or no small machine fits."""
    finished: bool

    def plot(self, axes: "Axes | None" = None, label: str = "measured") -> "Axes":
        """Λ(N) and its limit against N. The scale is logarithmic down to the limit's end."""
        axes = plots.prepare(axes, "examples seen, N", "Λ(N) (bits)")
        (line,) = axes.plot(self.n, self.excess, ".-", label=label)
        axes.plot(self.n, self.limit, "--", color=line.get_color(), label="K / (2 N ln 2)")
        axes.set_xscale("log")
        axes.set_yscale("symlog", linthresh=min(filter(None, self.limit), default=1e-4))
        axes.legend(frameon=False)
        return axes


def trace_learning(snapshot: Snapshot, rate: float, parameters: int, fits: bool) -> LearningCurve:
    """`rate` is the entropy rate, and `fits` says whether the machine is the whole story."""
    n, paid = snapshot.curve_n.astype(np.float64), snapshot.curve_bits
    regret, settled = paid - n * rate, len(n)
    if fits and len(n):
        regret, settled = _paired_regret(n, paid, snapshot.curve_ideal_bits, parameters)
    effective, efficiency, finished = _recent_parameters(n, regret), None, False
    if len(n) - settled > _DOUBLING:
        effective = _settled_parameters(n[settled:][:_FITTED], regret[settled:][:_FITTED])
        cost = parameters / (2 * math.log(2) * n[-1])
        finished = n[-1] >= _MIN_SYMBOLS and cost < _FINISHED_BITS + _FINISHED_SHARE * rate
    if fits and parameters and effective is not None:
        last = min(len(n), settled + _FITTED) - 1
        least = parameters / 2 * math.log2(n[last])
        efficiency = least / max(float(regret[last]), least)
    stretch = np.diff(n, prepend=0)
    middle, excess = n - stretch / 2, np.diff(regret, prepend=0) / stretch
    return LearningCurve(
        n=tuple(middle.tolist()),
        code_length=tuple((rate + excess).tolist()),
        excess=tuple(excess.tolist()),
        limit=tuple((parameters / (2 * math.log(2) * middle)).tolist()),
        ideal=rate,
        parameters=parameters,
        effective_parameters=effective,
        efficiency=efficiency,
        finished=bool(finished),
    )


def _paired_regret(
    n: Floats, paid: Floats, hindsight: Floats, parameters: int
) -> tuple[Floats, int]:
    """The bits paid beyond the ideal, and the checkpoint since which the machine has held.

    The luck of the draw moves the bits paid by √N, which would swamp (K/2) log N. It cancels
    against what the machine would have paid for the same symbols, once that machine is right.
    """
    allowed = parameters + _JUMP_BITS + _JUMP_RATE * np.diff(n)
    jumps = np.abs(np.diff(paid - hindsight)) > allowed
    unsettled = np.flatnonzero(jumps | (n[:-1] < _FIRST_ASYMPTOTIC))
    settled = int(unsettled[-1]) + 1 if len(unsettled) else 0
    ideal = np.r_[n[:settled] * hindsight[settled] / n[settled], hindsight[settled:]]
    return paid - ideal, settled


def _settled_parameters(n: Floats, regret: Floats) -> float | None:
    """Fit Λ = K / (2 N ln 2) + c, where c is what staying alert to change costs for ever."""
    half_doublings = np.diff(np.log2(n)) / 2
    parameters, reach = np.diff(regret) / half_doublings, np.diff(n) / half_doublings
    first, second = np.triu_indices(len(reach), 1)
    slopes = (parameters[second] - parameters[first]) / (reach[second] - reach[first])
    alertness = np.clip(np.median(slopes), 0, _FINISHED_BITS / 10)
    effective = float(np.median(parameters - alertness * reach))
    return effective if effective > 0 else None


def _recent_parameters(n: Floats, regret: Floats) -> float | None:
    """The slope of the regret against ½ log2 N over the last two doublings."""
    back = 1 + 2 * _DOUBLING
    if len(n) < back or n[-1] < _FIRST_ASYMPTOTIC or regret[-1] <= regret[-back]:
        return None
    return float(2 * (regret[-1] - regret[-back]) / math.log2(n[-1] / n[-back]))
