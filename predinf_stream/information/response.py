"""What a response, such as a neuron's, holds about the future of its stimulus."""

from collections.abc import Iterable
from typing import Any

import msgspec
import numpy as np

from predinf_stream.information.models import Hierarchy, build_hierarchy
from predinf_stream.information.posterior import Measured
from predinf_stream.information.scored import ratio
from predinf_stream.information.table import Table, clear_of_gaps, pool_words
from predinf_stream.kernel import Floats, Ints
from predinf_stream.machine.limits import BREAK
from predinf_stream.machine.symbols import as_trials, encode, symbol_name

_FEWEST_SAMPLES, _SHIFTS = 50, 20


class ResponseInformation(msgspec.Struct, frozen=True):
    """In bits, corrected for sample size."""

    about_future: float
    """I[response; the next `hierarchy.future` symbols of the stimulus]"""
    interval: tuple[float, float]
    """95%, for `about_future`."""
    about_past: float
    """I[response; the last `hierarchy.past` symbols, the present one included]"""
    limit: float
    """The most that any code which keeps `about_past` can hold about the future."""
    efficiency: float | None
    """`about_future` over `limit`, or None if there is nothing to predict.

    Well above 1, the response remembers more than `hierarchy.past` symbols.
    """
    hierarchy: Hierarchy
    """The stimulus's own, whose curve gives the limit."""


def response_information(
    stimulus: Iterable[Any],
    response: Iterable[Any],
    past: int | None = None,
    future: int | None = None,
) -> ResponseInformation:
    """`response[t]` is the response once `stimulus[t]` has been shown. Both may be trials.

    Beside one stimulus sequence, each row of a 2-D response is one joint response of many cells.
    """
    stimuli, responses = as_trials(stimulus), as_trials(response)
    if len(stimuli) == 1 < len(responses):
        rows = ([symbol_name(value) for value in row] for row in responses)
        responses = [[None if None in row else repr(row) for row in rows]]
    if [*map(len, stimuli)] != [*map(len, responses)]:
        raise ValueError("the stimulus and the response must have the same lengths")
    (codes, symbols), (answers, _) = encode(stimuli), encode(responses)
    table = Table.from_codes(codes, symbols, past, future)
    now = clear_of_gaps(codes, len(symbols), table.past, table.future)
    now = now[answers[now - 1] != BREAK]
    if len(now) < _FEWEST_SAMPLES:
        raise ValueError(f"{_FEWEST_SAMPLES} responses with a whole past and future are needed")
    answered = answers[now - 1].astype(np.int64)
    ahead, error = _shared(answered, pool_words(codes, now, 1, table.future)[0])
    behind, _ = _shared(answered, pool_words(codes, now - 1, -1, table.past)[0])
    hierarchy = build_hierarchy(table)
    rates, heights = zip(*((p.coding_rate, p.predicted) for p in hierarchy.curve), strict=True)
    limit = float(np.interp(behind, rates, heights))
    efficiency = ahead / limit if limit > 0 and hierarchy.best_states > 1 else None
    interval = max(0.0, ahead - 2 * error), ahead + 2 * error
    return ResponseInformation(ahead, interval, behind, limit, efficiency, hierarchy)


def _shared(first: Ints, second: Ints) -> Measured:
    """Less what is left when one is shifted in time, which keeps the memory of each."""
    counted = ratio(_pointwise(first, second), np.ones(len(first)))
    shifts = np.random.default_rng(0).integers(len(first) // 8, len(first) * 7 // 8, _SHIFTS)
    chance = [_pointwise(np.roll(first, shift), second).mean() for shift in shifts]
    error = float(np.hypot(counted.error, np.std(chance)))
    return Measured(max(0.0, counted.value - float(np.median(chance))), error)


def _pointwise(first: Ints, second: Ints) -> Floats:
    keys = first * (second.max() + 1) + second
    _, pair, together = np.unique(keys, return_inverse=True, return_counts=True)
    apart = np.bincount(first)[first] * (np.bincount(second)[second] / len(first))
    return np.asarray(np.log2(together[pair] / apart))
