"""Robust and logistic regression by reweighted least squares, with cross-validation."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from predinf_stream.kernel import Floats, Ints
from predinf_stream.links.model import DEGREES_OF_FREEDOM, NOISE_RATE, noise_factor, relative_noise

BLOCKS = 12
_NONE = np.zeros(0, np.int64)
_MOST_ROUNDS = 12
_SETTLED_NATS = 2.0
_LEFT_OUT_OF_SCALE = 0.005


def block_bounds(rows: int) -> Ints:
    return np.linspace(0, rows, BLOCKS + 1).astype(np.int64)


def running_mean(values: Floats, rate: float) -> Floats:
    """For each row, the exponentially weighted mean of those before it."""
    memory = rate * (1 - rate) ** np.arange(round(6 / rate))
    return np.convolve(np.append(0, values), memory)[: len(values)]


@dataclass(frozen=True)
class Outcome:
    """What is predicted: numbers, or with `least_scale` 0 answers of 0 or 1.

    `precision` multiplies each number's error. For answers it is 1, or 0 if the row does not count.
    """

    values: Floats
    precision: Floats
    least_scale: float

    def part(self, rows: Ints) -> "Outcome":
        return Outcome(self.values[rows], self.precision[rows], self.least_scale)

    def allowing_for_noise(self, predicted: Floats) -> "Outcome":
        """With less weight on each number where the errors just before it were large."""
        if not (scale := self.scale(predicted)):
            return self
        noise = relative_noise(self.values - predicted, scale, self.least_scale)
        recent = 1 + running_mean(noise - 1, NOISE_RATE)
        return Outcome(self.values, 1 / noise_factor(np.maximum(recent, 0)), self.least_scale)

    def scale(self, predicted: Floats) -> float:
        if not self.least_scale:
            return 0.0
        squares = ((self.values - predicted) ** 2 + self.least_scale**2) * self.precision**2
        kept = int(len(squares) * (1 - _LEFT_OUT_OF_SCALE))
        return float(np.sqrt(np.partition(squares, kept)[:kept].mean()))

    def loss(self, predicted: Floats, scale: float = 0.0) -> Floats:
        """Each row's negative log likelihood, up to a constant. By default the scale is fitted."""
        if not (scale := scale or self.scale(predicted)):
            return self.precision * np.logaddexp(0, (1 - 2 * self.values) * predicted)
        squares = ((self.values - predicted) ** 2 + self.least_scale**2) * self.precision**2
        spread = DEGREES_OF_FREEDOM * scale**2
        return np.asarray(np.log(scale) + (DEGREES_OF_FREEDOM + 1) / 2 * np.log1p(squares / spread))

    def linearised(self, predicted: Floats) -> tuple[Floats, Floats]:
        """The weights and errors of the least squares problem that matches the loss here."""
        if scale := self.scale(predicted):
            errors, spread = self.values - predicted, (scale / self.precision) ** 2
            return (DEGREES_OF_FREEDOM + 1) / (DEGREES_OF_FREEDOM * spread + errors**2), errors
        chance = (1 + np.tanh(predicted / 2)) / 2
        errors = self.values - chance
        # The floor keeps a step short where a confident prediction is wrong.
        weights = np.maximum(chance * (1 - chance), np.abs(errors) / 8) + 1e-12
        return self.precision * weights, errors / weights


def standardised(regressors: Floats) -> tuple[Floats, Floats, Floats]:
    """With a row of ones first. Also gives the means and deviations of the rest."""
    design = np.ones((len(regressors) + 1, regressors.shape[1]))
    means = regressors.mean(axis=1)
    centred = np.subtract(regressors, means[:, None], out=design[1:])
    deviations = np.sqrt(np.einsum("ij,ij->i", centred, centred) / centred.shape[1])
    deviations[deviations <= 1e-12 * np.abs(means)] = np.inf
    centred /= deviations[:, None]
    return design, means, deviations


class Regression:
    """`regressors` has one row for each. `start` is a prediction that is thought to be near."""

    def __init__(self, regressors: Floats, outcome: Outcome, start: Floats | None = None) -> None:
        self._regressors, self._outcome, self._start = regressors, outcome, start
        design, self._means, self._deviations = standardised(regressors)
        bounds = block_bounds(design.shape[1]).tolist()
        self._blocks = [design[:, first:end] for first, end in pairwise(bounds)]
        self.predicted = np.zeros(design.shape[1]) if start is None else start
        for _ in range(_MOST_ROUNDS):
            importance, errors = outcome.linearised(self.predicted)
            root = np.sqrt(importance)
            roots, goals = (np.split(x, bounds[1:-1]) for x in (root, self.predicted + errors))
            weighted = [block * part for block, part in zip(self._blocks, roots, strict=True)]
            self._grams = np.array([block @ block.T for block in weighted])
            self._sums = np.array(
                [b @ (g * r) for b, g, r in zip(weighted, goals, roots, strict=True)]
            )
            # Log odds need a prior, since symbols can be certain.
            ridge = 1e-6 * importance.mean() if outcome.least_scale else 0.5
            self._gram = self._grams.sum(axis=0) + ridge * np.eye(len(design))
            self._weights = np.linalg.solve(self._gram, self._sums.sum(axis=0))
            before, self.predicted = self.predicted, self._weights @ design
            if importance @ (self.predicted - before) ** 2 < 2 * _SETTLED_NATS:
                break

    @property
    def weights(self) -> list[float]:
        """The constant's first."""
        slopes = self._weights[1:] / self._deviations
        return [float(self._weights[0] - slopes @ self._means), *slopes.tolist()]

    def held_out(self, without: Ints = _NONE) -> Floats:
        """Each block of rows as predicted from the other blocks, leaving out some regressors."""
        if (
            len(without) and not self._outcome.least_scale
        ):  # The rows' weights would differ too much.
            rest = np.delete(self._regressors, without, axis=0)
            return Regression(rest, self._outcome, self._start).held_out()
        used = np.delete(np.arange(len(self._gram)), without + 1)
        grams = (self._gram - self._grams)[:, used][:, :, used]
        sums = (self._sums.sum(axis=0) - self._sums)[:, used, None]
        weights = np.zeros_like(self._sums)
        weights[:, used] = np.linalg.solve(grams, sums)[..., 0]
        return np.concatenate([w @ block for w, block in zip(weights, self._blocks, strict=True)])


class CandidateGains:
    """What each candidate regressor would add to the `fixed` ones, which give `predicted`."""

    def __init__(
        self, fixed: Floats, candidates: Floats, outcome: Outcome, predicted: Floats
    ) -> None:
        importance, errors = outcome.linearised(predicted)
        self._root = np.sqrt(importance / importance.mean())
        fixed, errors = fixed * self._root, errors * self._root
        factor = np.linalg.cholesky(fixed @ fixed.T + 1e-6 * np.eye(len(fixed)))
        self._basis = np.linalg.inv(factor) @ fixed  # Orthonormal.
        self._errors = self._residual(errors)
        self._candidates = self._residual(candidates * self._root)

    def _residual(self, rows: Floats) -> Floats:
        return np.asarray(rows - (rows @ self._basis.T) @ self._basis)

    def z_score(self, regressor: Floats) -> float:
        """It holds also where errors differ in size, or a few are huge."""
        products = self._residual(regressor * self._root) * self._errors
        return float(products.sum() / (np.sqrt(products @ products) + 1e-300))

    def forward(self, *stages: NDArray[np.bool_], most: int) -> list[int]:
        """Adds the candidate that lowers the squared error most, while that is beyond chance.

        Each stage says which candidates are allowed, and adds at most `most`.
        """
        candidates, rows = self._candidates, len(self._errors)
        sizes, products = np.einsum("ij,ij->i", candidates, candidates), candidates @ self._errors
        along = np.zeros((0, len(candidates)))  # Inner products with a basis of those picked.
        left = total = float(self._errors @ self._errors)
        picked: list[int] = []
        for allowed in stages:
            for _ in range(most):
                savings = (allowed & (sizes > 1e-5)) * products**2 / np.maximum(sizes, 1e-5)
                best = int(savings.argmax())
                if savings[best] * rows <= 2 * math.log(rows) * max(left, 1e-6 * total):
                    break
                size = math.sqrt(sizes[best])
                new = (candidates @ candidates[best] - along[:, best] @ along) / size
                along, left = np.vstack([along, new]), left - savings[best]
                products, sizes = products - new * products[best] / size, sizes - new**2
                picked.append(best)
        return picked
