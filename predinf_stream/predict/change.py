"""Notices a change of pattern, as a run over which the last few occurrences beat the long record.

A challenger predicts from the last symbols seen in each short context. Page's cumulative sum of its
log odds over the established prediction is a test martingale: while the established one is right,
it reaches b bits at most once in 2^b symbols on average.
"""

import math

import numpy as np

from predinf_stream.kernel import Record, subkernel

_CONTEXTS = 32
_MEMORY = 16
CHALLENGER = np.dtype(
    [
        ("odds", "f8"),  # in bits
        ("run", "i8"),  # symbols since the odds were last 0
        ("context", "u4"),
        ("seen", "u1", _CONTEXTS),  # up to 2 × _MEMORY, then round and round the upper half
        ("recent", "u2", (_CONTEXTS, _MEMORY)),  # codes plus 1
    ]
)

THRESHOLD_BITS = 20.0
_SHRINKAGE = 12.0
# No single symbol counts for more, so that a few corrupt ones are no change of pattern.
_MOST_ODDS = 8.0


@subkernel
def challenge(challenger: Record, symbol: int, symbols: int, established: float) -> float:
    """Take in a symbol, and return the evidence for a change as a share of the threshold."""
    context = challenger["context"]
    recent, seen, matches = challenger["recent"], challenger["seen"][context], 0
    for i in range(_MEMORY):
        matches += recent[context, i] == symbol + 1
    odds = (matches / established + _SHRINKAGE) / (min(seen, _MEMORY) + _SHRINKAGE)
    recent[context, seen % _MEMORY] = symbol + 1
    challenger["seen"][context] = seen + 1 if seen + 1 < 2 * _MEMORY else _MEMORY
    if symbols <= 2:
        challenger["context"] = (2 * context + symbol) % 16
    elif symbols <= 4:
        challenger["context"] = (4 * context + symbol) % 16
    else:
        challenger["context"] = symbol % _CONTEXTS
    challenger["odds"] = max(0.0, challenger["odds"] + math.log2(min(odds, _MOST_ODDS)))
    challenger["run"] = challenger["run"] + 1 if challenger["odds"] else 0
    return float(challenger["odds"] / THRESHOLD_BITS)


def is_sound(challenger: Record) -> bool:
    odds, run, context = challenger["odds"], challenger["run"], challenger["context"]
    return bool(0 <= odds < THRESHOLD_BITS and run >= 0 and context < _CONTEXTS)
