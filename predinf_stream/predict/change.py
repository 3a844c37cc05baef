"""Notices a change of pattern, as a run over which a rival beats the established prediction.

One rival predicts from the last symbols seen in each short context, and so wins where a new
pattern appears. The other hedges toward the symbols' frequencies, and wins where an old one goes.
Page's cumulative sum of each one's log odds is a test martingale: while the established prediction
is right, it reaches b bits at most once in 2^b symbols on average.
"""

import math

import numpy as np

from predinf_stream.kernel import Record, signed, subkernel
from predinf_stream.state.arrays import within

_CONTEXTS = 32
_MEMORY = 16
_INPUT_STRIDE = 11  # Each input has other contexts, as far as they go round.
CUSUM = np.dtype(
    [
        ("odds", "f8", 2),  # in bits, for each rival
        ("run", "i8", 2),  # symbols since the odds were last 0
        ("context", "u4"),
        ("seen", "u1", _CONTEXTS),  # up to 2 × _MEMORY, then round and round the upper half
        ("recent", "u2", (_CONTEXTS, _MEMORY)),  # codes plus 1
    ]
)

THRESHOLD_BITS = 20.0
_SHRINKAGE = 12.0
_HEDGE = 0.25
# No single symbol counts for more, so that a few corrupt ones are no change of pattern.
_MOST_ODDS = 8.0


@subkernel
def _accrue(cusum: Record, which: int, odds: float) -> float:
    if odds <= 1 and cusum["odds"][which] == 0:  # This spares a logarithm.
        return 0.0
    total = max(0.0, cusum["odds"][which] + math.log2(min(odds, _MOST_ODDS)))
    cusum["odds"][which] = total
    cusum["run"][which] = cusum["run"][which] + 1 if total else 0
    return float(total)


@subkernel
def reset(cusum: Record) -> None:
    for which in range(2):
        cusum["odds"][which] = cusum["run"][which] = 0


@subkernel
def update(
    cusum: Record, symbol: int, given: int, symbols: int, base: float, established: float
) -> float:
    """Take in a symbol, and return the evidence for a change as a share of the threshold."""
    past = signed(cusum["context"])
    context = (past + _INPUT_STRIDE * given) % _CONTEXTS
    recent, seen, matches = cusum["recent"], cusum["seen"][context], 0
    for i in range(_MEMORY):
        matches += recent[context, i] == symbol + 1
    odds = (matches / established + _SHRINKAGE) / (min(seen, _MEMORY) + _SHRINKAGE)
    recent[context, seen % _MEMORY] = symbol + 1
    cusum["seen"][context] = seen + 1 if seen + 1 < 2 * _MEMORY else _MEMORY
    if symbols <= 2:
        cusum["context"] = (2 * past + symbol) % 16
    elif symbols <= 4:
        cusum["context"] = (4 * past + symbol) % 16
    else:
        cusum["context"] = symbol % _CONTEXTS
    hedged = 1 - _HEDGE + _HEDGE * base / established
    return max(_accrue(cusum, 0, odds), _accrue(cusum, 1, hedged)) / THRESHOLD_BITS


def is_sound(cusum: Record) -> bool:
    odds, run, context = cusum["odds"], cusum["run"], cusum["context"]
    return within(odds, 0, THRESHOLD_BITS) and within(run, 0, 1e18) and bool(context < _CONTEXTS)
