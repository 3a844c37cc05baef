"""Helpers for the learner's tests."""

import numpy as np

from predinf_stream.machine.limits import BREAK
from predinf_stream.symbolise.alphabet import Alphabet


def encode(symbols):
    return Alphabet().encode(symbols)


def as_sample(machine, n, seed=0, breaks=0):
    """Codes as the search takes them: after a leading break, and with some more scattered in."""
    codes = np.array([BREAK, *map(int, machine.sample(n, seed))], np.uint16)
    codes[np.random.default_rng(seed).choice(n, breaks)] = BREAK
    return codes


def recovered(stream, machine):
    return machine.match(stream.machine) is not None
