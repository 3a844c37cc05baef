"""The measures of a live stream, from its learner's snapshot."""

import math
from functools import cached_property

import msgspec
import numpy as np

from predinf_stream.information import posterior
from predinf_stream.information.entropy import EntropyCurve
from predinf_stream.information.growth import Growth, GrowthClass, classify
from predinf_stream.information.learning import LearningCurve
from predinf_stream.information.source import Snapshot
from predinf_stream.information.words import count_words

# Student's t at 95%, for an error that is itself estimated from a few probes.
_T95 = 2.2
_MIN_SYMBOLS, _SYMBOLS_PER_PARAMETER = 100, 20


class Information(msgspec.Struct, frozen=True):
    """The headline measures, in bits."""

    predictive_information: float
    """I_pred: what the past tells about the future, corrected for sample size."""
    interval: tuple[float, float]
    """95%. Where `lower_bound` is set, the upper end is only a guide."""
    growth: GrowthClass
    entropy_rate: float
    statistical_complexity: float
    states: int
    machine_part: float
    """The I_pred of the machine alone."""
    lower_bound: bool
    """No small machine fits, so more data may reveal more."""
    representation_efficiency: float
    """I[s;z] / I[h;z]: the share of I_pred that the machine's states hold."""
    growth_coefficient: float | None
    growth_exponent: float | None
    parameters: int
    effective_parameters: float | None
    learning_efficiency: float | None
    finished_learning: bool
    samples: int


class Analysis:
    """Weighs the machine, which sees any distance back, against words, which assume nothing."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot, self.machine = snapshot, snapshot.machine
        self.words = count_words(snapshot.window, len(snapshot.symbols))
        visits = dict.fromkeys(self.machine.states, 0.0)
        for (state, _), count in snapshot.edge_counts.items():
            if state in visits:
                visits[state] += count
        self.visits = np.array(list(visits.values()))
        self.samples = max(round(self.visits.sum()), self.words.samples)
        self.parameters = len(self.machine.edges) - len(self.machine.states)

    def information(self) -> Information:
        part = self.machine_part
        value, error = self.word_bound if self.words_know_more else part
        missed = value - part.value
        learning = self.learning_curve()
        return Information(
            predictive_information=value,
            interval=(max(0.0, value - _T95 * error), value + _T95 * error + missed + self.hidden),
            growth=self.growth.kind,
            entropy_rate=self.entropy_rate,
            statistical_complexity=self.machine.statistical_complexity,
            states=len(self.machine.states),
            machine_part=part.value,
            lower_bound=not self.fits,
            representation_efficiency=part.value / value if missed else 1.0,
            growth_coefficient=self.growth.coefficient,
            growth_exponent=self.growth.exponent,
            parameters=self.parameters,
            effective_parameters=learning.effective_parameters,
            learning_efficiency=learning.efficiency,
            finished_learning=learning.finished,
            samples=self.samples,
        )

    def entropy_curve(self) -> EntropyCurve:
        longest = self.words.supported
        if self.growth.kind == "finite" and self.fits:
            return EntropyCurve.from_machine(self.machine, longest)
        surprise = self.words.surprise[:longest]
        return EntropyCurve.from_surprise(surprise, self.entropy_rate, self.growth)

    def learning_curve(self) -> LearningCurve:
        n = np.asarray(self.snapshot.curve_n, np.float64)
        regret = np.asarray(self.snapshot.curve_bits) - n * self.entropy_rate
        return LearningCurve.from_regret(n, regret, self.entropy_rate, self.parameters, self.fits)

    @cached_property
    def machine_part(self) -> posterior.Measured:
        return posterior.excess_entropy(self.machine, self.visits)

    @cached_property
    def word_bound(self) -> posterior.Measured:
        """I_pred ≥ S(T) − T h at every T, and any predictor's held-out rate is at least h."""
        words = self.words
        bounds = np.r_[0, np.cumsum(words.surprise - words.held_out_rate)]
        length = int(bounds.argmax())
        if length == 0:
            return posterior.Measured(0.0, 0.0)
        # Neighbouring words overlap, so there are only about n / T independent ones.
        spread = math.sqrt(np.sum(words.spread[:length] ** 2) * min(length, 4) / words.samples)
        return posterior.Measured(float(bounds[length]), math.hypot(spread, 2 / words.samples))

    @cached_property
    def words_know_more(self) -> bool:
        bound, part = self.word_bound, self.machine_part
        return bound.value - part.value > 2 * max(bound.error, part.error)

    @cached_property
    def fits(self) -> bool:
        return not self.words_know_more

    @cached_property
    def entropy_rate(self) -> float:
        rate = self.machine.entropy_rate
        return rate if self.fits else min(rate, self.words.held_out_rate)

    @cached_property
    def hidden(self) -> float:
        """What could be there and still be too faint to earn the machine another state."""
        symbols = max(len(self.snapshot.symbols), 2)
        n = self.samples + 2
        return (symbols + len(self.machine.states)) * math.log2(n) / n

    @cached_property
    def growth(self) -> Growth:
        if self.samples < max(_MIN_SYMBOLS, _SYMBOLS_PER_PARAMETER * self.parameters):
            return Growth("undecided")
        return Growth("finite") if self.fits else classify(self.words)
