"""The learning curves Λ(N) of other learners: any that gives probabilities, and least squares."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from predinf_stream.information.learning import LearningCurve
from predinf_stream.kernel import Floats
from predinf_stream.machine.epsilon import EpsilonMachine
from predinf_stream.machine.hidden import HiddenMarkov
from predinf_stream.machine.limits import BREAK
from predinf_stream.machine.symbols import as_trials, encode

_FIRST_STRETCH = 8
_POINTS, _REPEATS, _MOST_TESTED, _MOST_TRAINED = 10, 200, 500, 2000
_MOST_FUNCTIONS = 64


def learner_curve(
    sequence: Iterable[Any], probabilities: Iterable[Any], source: EpsilonMachine
) -> LearningCurve:
    """For a learner that gave `sequence[t]` the chance `probabilities[t]` before it saw it.

    With lists of equally long runs, each by a fresh learner, the curve is their mean. Where the
    `source` is not known, pass `fit(sequence).machine`.
    """
    runs, chances = as_trials(sequence), as_trials(probabilities)
    length = len(runs[0])
    if len(runs) != len(chances) or {len(run) for run in (*runs, *chances)} != {length}:
        raise ValueError("every run needs the same length, and one probability for each symbol")
    codes, symbols = encode(runs, source.symbols)
    if len(symbols) > len(source.symbols):
        raise ValueError(f"the source never gives the symbol {symbols[len(source.symbols)]!r}")
    ideal = HiddenMarkov.from_tables(*source.tables).filter(codes).surprise
    present, ideal = (
        np.append(a, 0).reshape(len(runs), -1)[:, :-1] for a in (codes != BREAK, ideal)
    )
    given = np.where(present, np.array(chances, np.float64), 1.0)
    if length < _FIRST_STRETCH or not ((given > 0) & (given <= 1)).all():
        raise ValueError(f"at least {_FIRST_STRETCH} probabilities are needed, above 0 and up to 1")
    regret = np.cumsum((-np.log2(given) - ideal).mean(axis=0))
    doublings = int(math.log2(length / _FIRST_STRETCH))
    ends = np.geomspace(_FIRST_STRETCH, length, doublings + 1).round().astype(np.int64)
    ends[-1], stretch = length, np.diff(ends, prepend=0)
    parameters = len(source.edges) - len(source.states)
    least = parameters / 2 * math.log2(length)
    efficiency = least / max(float(regret[-1]), least) if parameters else None
    excess = np.diff(regret[ends - 1], prepend=0) / stretch
    return _curve(ends - stretch / 2, excess, source.entropy_rate, parameters, efficiency)


def regression_curve(
    x: ArrayLike, y: ArrayLike, basis: int | Sequence[Callable[[Floats], ArrayLike]]
) -> LearningCurve:
    """For y = Σ α φ(x) + Gaussian noise, trained on N of the pairs and tested on others.

    `basis` is K functions φ, or K for the polynomials of degree below K. The noise is learned too,
    so there are K + 1 parameters.
    """
    design, targets = _design(x, y, basis)
    count, size = design.shape
    fewest = 2 * size + 6
    if count < 4 * fewest:
        raise ValueError(f"{size} basis functions need at least {4 * fewest} pairs, not {count}")
    # Orthonormal columns keep each small fit well conditioned.
    if np.linalg.matrix_rank(design / (np.abs(design).max(axis=0) + 1e-300)) < size:
        raise ValueError("at these x, some basis functions are combinations of the others")
    design = np.linalg.qr(design)[0].astype(np.float64)
    errors = targets - design @ (targets @ design)
    variance = float(errors @ errors) / count
    if variance <= 1e-24 * float(targets @ targets):
        raise ValueError("the basis fits y exactly, so there is no noise to measure against")
    # The fit to all the pairs stands in for the truth, and flatters itself by this much.
    ideal = (np.log(math.tau * variance) + errors**2 / variance + (size + 1) / count) / 2
    rng = np.random.default_rng(0)
    sizes = np.unique(np.geomspace(fewest, min(count // 2, _MOST_TRAINED), _POINTS).astype(int))
    excess = np.zeros(len(sizes))
    for at, trained in enumerate(sizes.tolist()):
        for _ in range(_REPEATS):
            drawn = rng.choice(count, min(count, trained + _MOST_TESTED), replace=False)
            paid = _predictive_nats(design[drawn], errors[drawn], trained)
            excess[at] += np.mean(paid - ideal[drawn[trained:]]) / _REPEATS / math.log(2)
    return _curve(sizes.astype(np.float64), excess, ideal.mean() / math.log(2), size + 1, None)


def _design(
    x: ArrayLike, y: ArrayLike, basis: int | Sequence[Callable[[Floats], ArrayLike]]
) -> tuple[Floats, Floats]:
    """The basis functions' values, and y, without the pairs that have a gap."""
    inputs, targets = np.asarray(x, np.float64), np.asarray(y, np.float64)
    if targets.ndim != 1 or inputs.shape[:1] != targets.shape or not len(targets):
        raise ValueError("x and y must have one entry for each pair")
    known = np.isfinite(targets) & np.isfinite(inputs.reshape(len(targets), -1)).all(axis=1)
    inputs, targets = inputs[known], targets[known]
    size = len(basis) if isinstance(basis, Sequence) else basis
    if size not in range(1, _MOST_FUNCTIONS + 1):
        raise ValueError(f"a basis has from 1 to {_MOST_FUNCTIONS} functions, not {size!r}")
    if isinstance(basis, Sequence):
        design = np.column_stack([np.broadcast_to(f(inputs), targets.shape) for f in basis])
    elif inputs.ndim == 1 and known.any():
        scaled = 2 * (inputs - inputs.min()) / (np.ptp(inputs) or 1.0) - 1
        design = np.polynomial.legendre.legvander(scaled, int(size) - 1)
    else:
        raise ValueError("polynomials need one number as each x")
    if not np.isfinite(design).all():
        raise ValueError("a basis function gave a value that is not finite")
    return design.astype(np.float64), targets


def _predictive_nats(design: Floats, targets: Floats, trained: int) -> Floats:
    """The cost of each later row under Student's t, which allows for the error of the fit."""
    train, test, freedom = design[:trained], design[trained:], trained - design.shape[1]
    inverse = np.linalg.pinv(train.T @ train, hermitian=True)
    errors = targets - design @ (inverse @ (targets[:trained] @ train))
    width = (errors[:trained] @ errors[:trained]) * (1 + np.vecdot(test @ inverse, test)) + 1e-300
    scale = math.lgamma(freedom / 2) - math.lgamma((freedom + 1) / 2)
    tails = (freedom + 1) / 2 * np.log1p(errors[trained:] ** 2 / width)
    return np.asarray(scale + np.log(math.pi * width) / 2 + tails)


def _curve(
    n: Floats, excess: Floats, ideal: float, parameters: int, efficiency: float | None
) -> LearningCurve:
    effective = float(np.median((2 * math.log(2) * n * excess)[len(n) // 2 :]))
    return LearningCurve(
        n=tuple(n.tolist()),
        code_length=tuple((ideal + excess).tolist()),
        excess=tuple(excess.tolist()),
        limit=tuple((parameters / (2 * math.log(2) * n)).tolist()),
        ideal=float(ideal),
        parameters=parameters,
        effective_parameters=effective if effective > 0 else None,
        efficiency=efficiency,
        finished=False,
    )
