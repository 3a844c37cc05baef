"""How the subextensive entropy S1(T) grows: to a limit, as a logarithm, or as a power."""

import math
from typing import Literal, NamedTuple

import numpy as np

from predinf_stream.information.words import Words
from predinf_stream.kernel import Floats

GrowthClass = Literal["finite", "logarithmic", "power", "undecided"]

# Shorter words show a process's quirks and not its class.
_FIRST_LENGTH, _MIN_LENGTHS = 3, 5
# No real curve follows its asymptote better than this at such short lengths.
_ROUGHNESS = 0.06
_MAX_MISFIT = 2.0
_EXPONENTS = np.linspace(-3, 2, 251)
# Fewer parameters than this left to learn count as none.
_NEGLIGIBLE_PARAMETERS = 0.1
# Nearer to 1, most of what the power law claims would lie beyond the lengths that were seen.
_STEEPEST = 0.75
_MIN_DOUBLINGS, _STEADY = 3, 0.35


class Growth(NamedTuple):
    kind: GrowthClass
    coefficient: float | None = None
    """K/2 in S1 = (K/2) log2 T."""
    exponent: float | None = None
    """α in S1 ∝ T^α."""


def classify(words: Words) -> Growth:
    """Judge by the curvature of S(T), which needs no estimate of the entropy rate.

    Scaled by 2 ln 2 T², the curvature is K for (K/2) log2 T, grows as T^α for a power α, and dies
    away where S1 has a limit.
    """
    if (far := classify_long_words(words)).kind != "undecided":
        return far
    if words.supported and words.surprise[words.supported - 1] < 1e-9:
        return Growth("finite")
    lengths, curvature, noise = scaled_curvature(words)
    if len(lengths) < _MIN_LENGTHS:
        return Growth("undecided")
    late = slice(len(lengths) // 3, None)
    level, error = _weighted_mean(curvature[late], noise[late])
    if level + 2 * error < _NEGLIGIBLE_PARAMETERS:
        return Growth("finite")

    noise = np.hypot(noise, _ROUGHNESS * level)
    shapes = (lengths + 0.5) ** _EXPONENTS[:, None] / noise
    sizes = shapes @ (curvature / noise) / (shapes**2).sum(1)
    misfit = ((sizes[:, None] * shapes - curvature / noise) ** 2).sum(1)
    plausible, best = _EXPONENTS[misfit < misfit.min() + 4], float(_EXPONENTS[misfit.argmin()])
    if misfit.min() > _MAX_MISFIT * (len(lengths) - 2) or level < 4 * error:
        return Growth("undecided")
    if abs(best) < 0.2 and plausible[0] > -0.45 and plausible[-1] < 0.45:
        return Growth("logarithmic", coefficient=_weighted_mean(curvature, noise)[0] / 2)
    if plausible[0] > 0.15 and best < _STEEPEST:
        return Growth("power", exponent=round(best, 2))
    return Growth("undecided")


def classify_long_words(words: Words) -> Growth:
    """Where long words recur, h is 0, and S(2T) − S(T) dies away or holds at the coefficient."""
    if len(words.doublings) and words.doublings[-1] == 0:
        return Growth("finite")
    if len(words.doublings) >= _MIN_DOUBLINGS:
        level = float(np.median(words.doublings))
        strays = np.abs(words.doublings - level)
        strays[-1] *= 0.6  # The longest words feel the ends of the sample.
        if strays.max() < _STEADY * level:
            return Growth("logarithmic", coefficient=level)
    return Growth("undecided")


def extrapolated_rate(words: Words, growth: Growth) -> float:
    """The entropy rate, allowing for what S1 has yet to gain beyond the supported lengths."""
    if classify_long_words(words).kind != "undecided":
        return 0.0
    if growth.kind == "finite":  # The longest words would only add noise.
        return words.held_out_rate if words.surprise[-1] > 0 else 0.0
    if growth.kind == "undecided":
        ceilings = (words.surprise + 2 * words.shortfall)[: words.supported]
        return float(ceilings.min(initial=words.held_out_rate))
    lengths, curvature, noise = scaled_curvature(words)
    exponent = growth.exponent or 0.0
    shape = (lengths + 0.5) ** exponent
    size = _weighted_mean(curvature / shape, noise / shape)[0]
    middle = int(lengths[len(lengths) // 2])
    remaining = size * middle ** (exponent - 1) / (1 - exponent) / (2 * math.log(2))
    return min(words.held_out_rate, max(0.0, float(words.surprise[middle - 1] - remaining)))


def scaled_curvature(words: Words) -> tuple[Floats, Floats, Floats]:
    """The lengths T, the curvature of S at each in units of parameters, and its standard error."""
    at = np.arange(_FIRST_LENGTH, words.supported)
    curvature = words.surprise[at - 1] - words.surprise[at]
    nats = max(words.samples, 1) * math.log(2)
    variance = 2 * np.abs(curvature) / nats + words.distinct[at] / (2 * nats**2)
    noise = np.hypot(np.sqrt(variance), words.shortfall[at])
    scale = 2 * math.log(2) * at * (at + 1)
    return at.astype(np.float64), curvature * scale, noise * scale


def _weighted_mean(values: Floats, noise: Floats) -> tuple[float, float]:
    weights = noise**-2
    return float(weights @ values / weights.sum()), float(weights.sum() ** -0.5)
