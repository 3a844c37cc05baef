"""Chooses the state in which a stretch of symbols starts, as after a gap or in a new trial."""

import math

import numpy as np

from predinf_stream.kernel import Codes, Floats, States, subkernel
from predinf_stream.machine.limits import BREAK, NO_STATE

LOOKAHEAD = 48
_LEAST_CHANCE = 1e-5
_LOST_CHANCE = 1e-3
_HOPELESS = 1e-8
_SHORT_STRETCH = 64
_FEW_STRETCHES = 8
_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2


@subkernel
def many_short(stretches: int, symbols: int) -> bool:
    """Whether so many symbols follow a break that the likeliest starts would bias the counts."""
    return stretches > _FEW_STRETCHES and stretches * _SHORT_STRETCH > symbols


@subkernel
def weigh_starts(
    table: States,
    chances: Floats,
    prior: Floats,
    codes: Codes,
    start: int,
    weights: Floats,
    reached: States,
) -> None:
    """Put into `weights` each state's posterior of having begun the symbols from `start` on.

    The table may lack edges. `reached` is scratch.
    """
    for first in range(len(weights)):
        weights[first], reached[first] = prior[first] + _HOPELESS, first
    for t in range(start, min(start + LOOKAHEAD, len(codes))):
        if codes[t] == BREAK:
            break
        best = 0
        for first in range(len(weights)):
            state = reached[first]
            if state == NO_STATE:
                weights[first] *= _LOST_CHANCE
            else:
                weights[first] *= max(chances[codes[t], state], _LEAST_CHANCE)
                reached[first] = table[codes[t], state]
            best = first if weights[first] > weights[best] else best
        most, undecided = weights[best], False
        for first in range(len(weights)):
            weights[first] = weights[first] / most if weights[first] > _HOPELESS * most else 0.0
            undecided |= weights[first] > 0 and reached[first] != reached[best]
        if not undecided:  # Paths that have met share the rest.
            break
    total = 0.0
    for weight in weights:
        total += weight
    for first in range(len(weights)):
        weights[first] /= total


@subkernel
def choose_start(weights: Floats, stretch: int, draw: bool) -> np.uint8:
    """The likeliest state, or else one drawn by a sequence that is more even than chance."""
    best, left = 0, (stretch + 0.5) * _GOLDEN_RATIO % 1
    for state in range(len(weights)):
        best = state if weights[state] > weights[best] else best
        left -= weights[state]
        if draw and left < 0:
            return np.uint8(state)
    return np.uint8(best)
