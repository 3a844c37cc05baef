"""Fits the model that uses and watches a target's proved links."""

import math
from collections.abc import Mapping

import msgspec
import numpy as np

from predinf_stream.kernel import Floats, Ints
from predinf_stream.links.model import (
    BIAS_RATE,
    HARMONICS,
    Check,
    LinkModel,
    Term,
    bias_step,
    evidence_of_break,
)
from predinf_stream.links.regression import (
    Regression,
    running_mean,
)
from predinf_stream.links.source import AlignedSource
from predinf_stream.links.target import Target

_NO_LIMITS = (-math.inf, math.inf)
# In nats. Fitted log odds tend to be too sure, so symbols need more.
_LEAST_FOR_NUMBERS, _LEAST_FOR_SYMBOLS = 12.0, 16.0
_THRESHOLD_OVER_PAST = 1.5


def fit_model(
    target: Target,
    kept: Ints,
    terms: list[Term],
    columns: Floats,
    watched: list[str],
    sources: Mapping[str, AlignedSource],
) -> LinkModel:
    """`kept` picks among the target's rows, and `columns` are the terms' values there."""
    rows, (outcome, guess) = target.rows[kept], target.alone[0]
    usual_scale, outcome, guess = target.questions[0].scale(guess), outcome.part(kept), guess[kept]
    # Over less than two days, the harmonics are only a trend, which would not carry on.
    baseline = msgspec.structs.replace(
        target.baseline, harmonics=HARMONICS * target.covers_days(rows)
    )
    own = target.regressors(baseline, rows)
    names = list(dict.fromkeys(term.source for term in terms))
    others = [name for name in names if name != target.name]

    def without(*left_out: str) -> Regression:
        used = np.array([term.source not in left_out for term in terms])
        return Regression(np.concatenate([own, columns * used[:, None]]), outcome, guess)

    whole, alone = without(), without(*others)
    linked = whole.held_out()
    scale, checks = outcome.scale(linked), []

    def unbiased(predicted: Floats) -> Floats:
        return predicted + running_mean(bias_step(outcome.values - predicted, scale), BIAS_RATE)

    for name in watched:
        fit = alone if others == [name] else without(name)
        unlinked = fit.held_out()
        check = Check(name, fit.weights, outcome.scale(unlinked), math.inf)
        evidence = evidence_of_break(
            outcome.values,
            unbiased(linked),
            unbiased(unlinked),
            1 / outcome.precision if scale else 1,
            scale,
            check,
        )
        if evidence.mean() < 0:
            least = _LEAST_FOR_NUMBERS if scale else _LEAST_FOR_SYMBOLS
            threshold = max(least, _THRESHOLD_OVER_PAST * _highest_sum(evidence))
            checks.append(msgspec.structs.replace(check, threshold=threshold))
    ahead = None
    if scale and not target.period:
        foreseen = [sources[term.source].foreseen(term, rows) for term in terms]
        weights = Regression(np.concatenate([own, foreseen]), outcome, guess).weights
        ahead = np.subtract(weights, alone.weights).tolist()
    low, high = columns.min(axis=1), columns.max(axis=1)
    margin = (high - low) / 10
    return LinkModel(
        target.patience,
        target.period,
        baseline,
        terms,
        list(zip((low - margin).tolist(), (high + margin).tolist(), strict=True)),
        (float(target.values.min()), float(target.values.max())) if baseline.knots else _NO_LIMITS,
        {name: sources[name].series.patience for name in names},
        {name: sources[name].series.symbols for name in names},
        whole.weights,
        scale,
        alone.weights,
        ahead,
        usual_scale,
        outcome.least_scale,
        checks,
    )


def _highest_sum(evidence: Floats) -> float:
    """The most that evidence has built up and gone again. What still stands may be a break."""
    totals = np.cumsum(np.append(0, evidence))
    totals = totals[: totals.argmin() + 1]
    return float((totals - np.minimum.accumulate(totals)).max())
