"""An unchanging copy of what a learner knows, for measures that may run in another thread."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from predinf_stream.kernel import Codes, Floats, Ints
from predinf_stream.machine.epsilon import EpsilonMachine
from predinf_stream.machine.graph import Graph, state_name

# Less predictable information than this, in bits a symbol, is within the noise of the rates.
_NEGLIGIBLE_BITS = 0.005


class Rates(NamedTuple):
    """Recent bits for each symbol, each symbol predicted before it was seen."""

    memoryless: float
    machine: float
    mixture: float


class TimedInformation(NamedTuple):
    """What the readings' times tell, which the symbols alone may not show."""

    predictive_information: float  # A lower bound.
    saving: float  # Bits a reading, over a model that knows only the last reading.


@dataclass(frozen=True)
class Snapshot:
    n: int
    symbols: tuple[str, ...]  # by code
    recent: Codes  # the last codes, which may hold BREAK
    window: Codes  # those of them since the pattern last changed
    changes: int  # of pattern, within `recent`
    graph: Graph
    rates: Rates
    # The learning curve since the pattern last changed: symbols seen, bits paid for them, and the
    # bits that the machine of that moment would have paid in hindsight.
    curve_n: Ints
    curve_bits: Floats
    curve_ideal_bits: Floats
    measured: bool = False  # The symbols hold a meter's noise.
    timed: TimedInformation | None = None  # Where the stream has modes.

    @cached_property
    def machine(self) -> EpsilonMachine:
        return self.graph.machine(self.symbols)

    @cached_property
    def edge_counts(self) -> dict[tuple[str, str], float]:
        """By state and symbol, over the whole life of the pattern."""
        counts = self.graph.edge_counts
        return {
            (state_name(self.graph.ids[state]), self.symbols[code]): float(counts[code, state])
            for code, state in np.argwhere(counts).tolist()
        }

    @property
    def captured(self) -> float:
        """The machine's share of all that the past is known to tell about the next symbol."""
        memoryless, machine, mixture = self.rates
        predictable = memoryless - min(machine, mixture)
        if predictable < _NEGLIGIBLE_BITS:
            return 1.0
        return max(0.0, (memoryless - machine) / predictable)
