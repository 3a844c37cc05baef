"""The measures of a live stream, from its learner's snapshot."""

import math
from functools import cached_property

import msgspec
import numpy as np

from predinf_stream.information import posterior
from predinf_stream.information.entropy import EntropyCurve
from predinf_stream.information.growth import Growth, GrowthClass, classify, extrapolated_rate
from predinf_stream.information.learning import LearningCurve, trace_learning
from predinf_stream.information.posterior import Measured
from predinf_stream.information.words import count_words
from predinf_stream.kernel import Codes
from predinf_stream.machine.snapshot import Snapshot

# Student's t at 95%, for an error that is itself estimated from a few probes.
_T95 = 2.2
_MIN_SYMBOLS, _SYMBOLS_PER_PARAMETER = 100, 20
# From the suite: about when the learner finds a small machine, and the I_pred at stake before then.
_DISCOVERY_SYMBOLS, _MOST_UNDISCOVERED = 400, 3.0
_USUAL_MEMORY = 8
# With this many recent changes of pattern, changing is the pattern.
_RESTLESS = 3
_JUST_CHANGED = 1000
# What the mixture must save over the machine to count: in bits a symbol, as a share of all that it
# predicts, and in bits overall besides one for each parameter.
_CLEAR_GAIN, _CLEAR_SHARE, _CLEAR_BITS = 0.003, 0.005, 40.0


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


def _restless(snapshot: Snapshot) -> bool:
    return snapshot.changes >= _RESTLESS and 3 * len(snapshot.window) < len(snapshot.recent)


def described_codes(snapshot: Snapshot) -> Codes:
    """The present pattern's symbols, or all recent ones if no pattern lasts."""
    return snapshot.recent if _restless(snapshot) else snapshot.window


class Analysis:
    """Weighs the machine, which sees any distance back, against words, which assume nothing."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot, self.machine = snapshot, snapshot.machine
        self.words = count_words(described_codes(snapshot), len(snapshot.symbols))
        visits = dict.fromkeys(self.machine.states, 0.0)
        for (state, _), count in snapshot.edge_counts.items():
            visits[state] += count
        self.counted = sum(visits.values())
        # Just after a change, the machine's counts may still be those of the former pattern.
        changed = len(snapshot.window) < min(len(snapshot.recent), _JUST_CHANGED)
        self.stale = changed and self.counted > 2 * self.words.samples
        if self.stale:
            self.counted = self.words.samples
        self.parameters = len(self.machine.edges) - len(self.machine.states)
        self.machine_part = posterior.excess_entropy(self.machine, np.array([*visits.values()]))

    def information(self) -> Information:
        part, learning = self.machine_part, self.learning_curve()
        value, interval = self._headline()
        return Information(
            predictive_information=value,
            interval=interval,
            growth=self.growth.kind,
            entropy_rate=self.entropy_rate,
            statistical_complexity=self.machine.statistical_complexity,
            states=len(self.machine.states),
            machine_part=part.value,
            lower_bound=not self.fits,
            representation_efficiency=part.value / value if value > part.value else 1.0,
            growth_coefficient=self.growth.coefficient,
            growth_exponent=self.growth.exponent,
            parameters=self.parameters,
            effective_parameters=learning.effective_parameters,
            learning_efficiency=learning.efficiency,
            finished_learning=learning.finished,
            samples=max(round(self.counted), self.words.samples),
        )

    def entropy_curve(self) -> EntropyCurve:
        longest = self.words.supported
        if self.growth.kind == "finite" and self.fits:
            return EntropyCurve.from_machine(self.machine, longest)
        surprise = self.words.surprise[:longest]
        return EntropyCurve.from_surprise(surprise, self.entropy_rate, self.growth)

    def learning_curve(self) -> LearningCurve:
        return trace_learning(self.snapshot, self.entropy_rate, self.parameters, self.fits)

    def _headline(self) -> tuple[float, tuple[float, float]]:
        """The best lower estimate of I_pred, and its interval."""
        part = self.machine_part
        value, error = part
        low = value - _T95 * error - (self.misfit if self.fits else 0.0)
        if self.mixture_knows_more:
            value += self.mixture_gain
        if self.words_know_more:
            bound = self.word_bound
            value, error = max(value, bound.value), max(error, bound.error)
            low = max(low, bound.value - _T95 * bound.error)
        # Where the machine is known to miss something, as much again may still be unseen.
        unseen = max(value - part.value, min(value, self.misfit)) + self.hidden
        return value, (0.0 if self.stale else max(0.0, low), value + _T95 * error + unseen)

    @cached_property
    def word_bound(self) -> Measured:
        """I_pred ≥ S(T) − T h at every T, and any predictor's held-out rate is at least h."""
        words = self.words
        bounds = np.cumsum([0, *(np.minimum(words.surprise, words.held_out) - words.held_out_rate)])
        length = int(bounds.argmax())
        if words.far_information.value > bounds[length]:
            return words.far_information
        if length == 0:
            return Measured(0.0, 0.0)
        # The surprises of overlapping words go together, which widens the error of their sum.
        spread = math.sqrt(np.sum(words.spread[:length] ** 2) * min(length, 4) / words.samples)
        return Measured(float(bounds[length]), math.hypot(spread, 2 / words.samples))

    @cached_property
    def words_know_more(self) -> bool:
        bound, part = self.word_bound, self.machine_part
        margin = 2 * max(bound.error, part.error)
        return self.words.samples >= _MIN_SYMBOLS and bound.value - part.value > margin

    @cached_property
    def mixture_gain(self) -> float:
        """Bits about the next symbol that the past holds and the machine's state does not."""
        rates = self.snapshot.rates
        # The recent rate still remembers earlier, poorer machines. The fitted rate does not.
        luck = 2 * float(self.words.spread[-1:].sum()) / math.sqrt(self.words.samples + 1)
        return max(0.0, min(rates.machine, self.snapshot.graph.fitted_bits + luck) - rates.mixture)

    @cached_property
    def mixture_knows_more(self) -> bool:
        rates = self.snapshot.rates
        share = _CLEAR_SHARE * max(0.0, rates.memoryless - rates.mixture)
        learning = (_CLEAR_BITS + self.parameters) / (self.words.samples + 1)
        return self.mixture_gain > _CLEAR_GAIN + share + learning

    @cached_property
    def fits(self) -> bool:
        return not (self.words_know_more or self.mixture_knows_more or _restless(self.snapshot))

    @cached_property
    def entropy_rate(self) -> float:
        if self.fits:  # A fitted machine flatters itself by half a nat for each parameter.
            optimism = self.parameters / (2 * math.log(2) * max(self.counted, 1))
            most = math.log2(max(len(self.machine.symbols), 1))
            return min(self.machine.entropy_rate + optimism, most)
        return extrapolated_rate(self.words, self.growth)

    @cached_property
    def misfit(self) -> float:
        """An error in the entropy rate enters I_pred once for each symbol of memory."""
        return self.mixture_gain * min(self.words.supported, _USUAL_MEMORY)

    @cached_property
    def hidden(self) -> float:
        """What could be there unseen: a state too faint to earn its place, or a whole machine."""
        n = self.counted + 2
        faint = (max(len(self.snapshot.symbols), 2) + len(self.machine.states)) * math.log2(n) / n
        undiscovered = min(_MOST_UNDISCOVERED, (_DISCOVERY_SYMBOLS / n) ** 2)
        return faint + undiscovered * min(1.0, 0.1 + self.entropy_rate)

    @cached_property
    def growth(self) -> Growth:
        if not self.fits:
            return classify(self.words)
        enough = self.counted >= max(_MIN_SYMBOLS, _SYMBOLS_PER_PARAMETER * self.parameters)
        return Growth("finite" if enough else "undecided")
