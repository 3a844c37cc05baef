"""A learned machine's measures, with the bias and the errors that its counts imply."""

import functools
import math
from typing import NamedTuple

import numpy as np

from predinf_stream.kernel import Floats, Ints
from predinf_stream.machine import unifilar
from predinf_stream.machine.epsilon import EpsilonMachine

# Beliefs followed for the value and for each probe: fewer where each costs states × symbols.
_VALUE_WORK, _MIN_WIDTH, _MAX_WIDTH, _PROBE_SHARE = 1 << 18, 512, 2048, 16
_PROBE_STEPS = 512
# Rows of a Hadamard matrix: probes along them recover each of 8 edges' effects exactly.
_SIGNS = np.kron(np.kron([[1, 1], [1, -1]], [[1, 1], [1, -1]]), [[1, 1], [1, -1]])
# Probes move √p by about this much at least, to stand clear of the sampling of beliefs.
_PROBE_SIZE = 0.03


class Measured(NamedTuple):
    value: float
    error: float


class MachineMeasures(NamedTuple):
    excess_entropy: Measured
    entropy_rate: Measured
    statistical_complexity: Measured


def excess_entropy(machine: EpsilonMachine, visits: Floats) -> Measured:
    return measure(machine, visits).excess_entropy


def measure(machine: EpsilonMachine, visits: Floats) -> MachineMeasures:
    """`visits` counts the symbols seen in each state.

    Each √p has a standard error of 1 / (2 √visits). Moving them all by that much, both ways,
    gives the slope, and so the error, and the curvature, and so the bias.
    """
    if not machine.edges:
        return MachineMeasures(*[Measured(0.0, 0.0)] * 3)
    rate, complexity = machine.entropy_rate, machine.statistical_complexity
    probability, next_state = machine.tables
    width = min(max(_VALUE_WORK // probability.size, _MIN_WIDTH), _MAX_WIDTH)
    value = float(unifilar.information_gains(probability, next_state, machine.shares, width).sum())
    free = (probability > 0) & (np.count_nonzero(probability, axis=1) > 1)[:, None]
    if not free.any():
        return MachineMeasures(*(Measured(exact, 0.0) for exact in (value, rate, complexity)))

    step = 0.5 / np.sqrt(visits + 1)
    # A probe must stay well short of taking a rare edge's √p to 0.
    room = 0.3 * float((np.sqrt(probability) / step[:, None])[free].min())
    gain = max(1.0, min(room, _PROBE_SIZE / math.sqrt(machine.shares @ step**2)))
    moves = np.zeros((len(_SIGNS), *probability.shape))
    moves[:, free] = _directions(int(free.sum()))
    moves *= gain * step[:, None]
    roots = np.sqrt(probability) + np.vstack([moves, -moves, np.zeros_like(moves[:1])])
    probes = _probe(roots, next_state, width)
    up, down, centre = probes[: len(moves)], probes[len(moves) : -1], probes[-1]
    slopes = np.sqrt(np.mean((up - down) ** 2, axis=0)) / (2 * gain)
    biases = (np.mean(up + down, axis=0) / 2 - centre) / gain**2
    sampling = 0.05 * value / math.sqrt(width) * min(1.0, 100 * slopes[0])
    errors = np.hypot(slopes, biases / 2).tolist()
    corrected = min(max(value - float(biases[0]), 0.0), complexity)
    return MachineMeasures(
        Measured(corrected, math.hypot(errors[0], sampling)),
        Measured(rate, errors[1]),
        # At its maximum the slope is 0, and the whole error is in the curvature.
        Measured(complexity, math.hypot(errors[2], 2 * biases[2])),
    )


@functools.lru_cache(64)
def _directions(edges: int) -> Floats:
    rng = np.random.default_rng(0)
    blocks = [_SIGNS * rng.choice([-1.0, 1.0], (len(_SIGNS), 1)) for _ in range(0, edges, 8)]
    return np.hstack(blocks)[:, :edges]


def _probe(roots: Floats, next_state: Ints, width: int) -> Floats:
    """For each machine in `roots`, the three measures in the order of `MachineMeasures`."""
    machines = roots**2 / np.vecdot(roots, roots)[..., None]
    starts, width = unifilar.stationary(machines, next_state), width // _PROBE_SHARE
    gains = [
        unifilar.information_gains(probability, next_state, start, width, _PROBE_STEPS).sum()
        for probability, start in zip(machines, starts, strict=True)
    ]
    rates = np.vecdot(starts, unifilar.entropy(machines))
    return np.column_stack([gains, rates, unifilar.entropy(starts)])
