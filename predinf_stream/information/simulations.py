"""Two textbook learners whose learning curves Λ(N) are known: a straight line, and a density."""

import math
from typing import NamedTuple

import numpy as np

from predinf_stream.kernel import Floats

_FOLDS = 10
_NEWTON_STEPS = 8


class LineCheck(NamedTuple):
    trained_on: int
    chi_squared_excess: float
    """Cross-validated χ² − 1, with the intercept, the slope and σ all fitted."""
    code_length_excess: float
    """2 ln 2 Λ(N). It adds ln(σ̂²/σ²) to χ² − 1, since a code also pays for its width."""


class DensityCheck(NamedTuple):
    excess: float
    """Λ(N) in bits."""
    theory: float
    """∫√Q / (4 ln 2 √N), which sums to an S1 that grows as √N."""


def learn_line(points: int, trials: int, seed: int = 0) -> LineCheck:
    """Fit y = a + bx + noise to `points` pairs by tenfold cross-validation, `trials` times over."""
    if points < 2 * _FOLDS or points % _FOLDS:
        raise ValueError(f"the number of points must be 20, 30, 40..., not {points}")
    x, noise = np.random.default_rng(seed).normal(size=(2, trials, _FOLDS, points // _FOLDS))
    y, n = 1 + 2 * x + noise, points - points // _FOLDS

    def training_mean(values: Floats) -> Floats:
        folds = values.sum(2, keepdims=True)
        result: Floats = (folds.sum(1, keepdims=True) - folds) / n
        return result

    mean_x, mean_y = training_mean(x), training_mean(y)
    covariance = training_mean(x * y) - mean_x * mean_y
    slope = covariance / (training_mean(x * x) - mean_x**2)
    # Least squares divides by N − 2, for the two coefficients fitted.
    variance = (training_mean(y * y) - mean_y**2 - slope * covariance) * n / (n - 2)
    chi_squared = np.mean((y - mean_y - slope * (x - mean_x)) ** 2 / variance)
    # The true line's χ² on the same points stands in for 1, so that their luck cancels.
    code_length = chi_squared + np.log(variance).mean() - np.mean(noise**2)
    return LineCheck(n, float(chi_squared - 1), float(code_length))


def learn_density(samples: int, trials: int, seed: int = 0, bins: int = 400) -> DensityCheck:
    """Learn a density Q on a circle, knowing only that ln Q was drawn as a Brownian bridge."""
    rng = np.random.default_rng(seed)
    difference = np.eye(bins) - np.roll(np.eye(bins), 1, axis=1)
    roughness = bins * difference.T @ difference
    excess = theory = 0.0
    for _ in range(trials):
        steps = rng.normal(size=bins) / math.sqrt(bins)
        truth = np.exp(np.cumsum(steps - steps.mean()))
        truth /= truth.sum()
        counts, logs = rng.multinomial(samples, truth), np.full(bins, math.log(samples / bins))
        for _ in range(_NEWTON_STEPS):
            slope = counts - np.exp(logs) - roughness @ logs
            logs += np.linalg.solve(roughness + np.diag(np.exp(logs)), slope).clip(-1, 1)
        excess += truth @ np.log2(truth * np.exp(logs).sum() / np.exp(logs))
        theory += np.sqrt(truth / bins).sum() / (4 * math.log(2) * math.sqrt(samples))
    return DensityCheck(float(excess / trials), float(theory / trials))
