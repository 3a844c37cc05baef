"""Ising chains whose couplings change, so that no finite machine describes them."""

import math
from dataclasses import dataclass

import numpy as np

from predinf_stream.kernel import Floats, kernel

_SWEEPS = 24


@dataclass(frozen=True)
class IsingChain:
    """Every `interval` spins, the coupling at each distance d ≤ `reach` is drawn anew.

    It is Gaussian, with mean 0 and standard deviation `strength` / d.
    """

    interval: int
    reach: int
    strength: float

    def __post_init__(self) -> None:
        if self.interval < 1 or self.reach < 1:
            raise ValueError("the interval and the reach of a chain must be at least 1")

    def sample(self, n: int, seed: int = 0) -> list[str]:
        """`n` spins, each "+" or "-". The same seed gives the same spins."""
        if n < 0:
            raise ValueError(f"cannot sample {n} symbols")
        rng = np.random.default_rng(seed)
        stretches = [np.zeros(0)]
        for start in range(0, n, self.interval):
            couplings = self.strength * rng.normal(size=self.reach) / np.arange(1, self.reach + 1)
            stretches.append(sample_spins(couplings, min(self.interval, n - start), rng))
        up = np.concatenate(stretches) > 0
        spins: list[str] = np.array(["-", "+"], object)[up.astype(np.uint8)].tolist()
        return spins


def sample_spins(couplings: Floats, n: int, rng: np.random.Generator) -> Floats:
    """±1 with probability ∝ exp(Σ couplings[d − 1] σ[i] σ[i + d]), by heat-bath sweeps.

    The first sweep sees only the spins to its left, which is already exact for nearest neighbours.
    """
    reach = len(couplings)
    spins = np.zeros(n + 2 * reach)
    for _ in range(1 if reach == 1 else _SWEEPS):
        _sweep(spins, couplings, rng.random(n))
    return spins[reach:-reach]


@kernel
def _sweep(spins: Floats, couplings: Floats, draws: Floats) -> None:
    reach = len(couplings)
    for i in range(reach, reach + len(draws)):
        field = 0.0
        for d in range(reach, 0, -1):
            field += couplings[d - 1] * (spins[i - d] + spins[i + d])
        spins[i] = 1.0 if draws[i - reach] * (1 + math.exp(-2 * field)) < 1 else -1.0
