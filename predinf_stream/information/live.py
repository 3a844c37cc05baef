"""The measures of a stream or a fit, from its learner's snapshot."""

import math
from dataclasses import replace
from functools import cached_property

import msgspec
import numpy as np

from predinf_stream.information import posterior
from predinf_stream.information.entropy import EntropyCurve
from predinf_stream.information.growth import (
    Growth,
    GrowthClass,
    classify,
    classify_long_words,
    extrapolated_rate,
)
from predinf_stream.information.learning import LearningCurve, trace_learning
from predinf_stream.information.posterior import Measured
from predinf_stream.information.scored import CodedSample, Measures, ModelKind
from predinf_stream.information.selection import FEWEST_SYMBOLS, recount, select
from predinf_stream.information.words import MAX_LENGTH, count_words
from predinf_stream.kernel import Codes
from predinf_stream.machine.snapshot import Snapshot

Interval = tuple[float, float]

# Standard errors at 95%, for an error that is itself estimated: on both sides, and on one.
_BOTH_SIDES, _ONE_SIDE = 2.0, 1.7
_SYMBOLS_PER_PARAMETER = 20
# From the suite: about when the learner finds a small machine, and the I_pred at stake before then.
_DISCOVERY_SYMBOLS, _MOST_UNDISCOVERED = 400, 3.0
# An error in the entropy rate enters I_pred once for each symbol of memory.
_USUAL_MEMORY = 8
# With this many recent changes of pattern, changing is the pattern.
_MANY_CHANGES = 3
_JUST_CHANGED, _SMALL_SAMPLE = 1000, 2000
# What the mixture must save over the machine to count: in bits a symbol, as a share of all that it
# predicts, and in bits overall besides one for each parameter.
_CLEAR_GAIN, _CLEAR_SHARE, _CLEAR_BITS = 0.003, 0.005, 40.0


class Information(msgspec.Struct, frozen=True):
    """The headline measures, in bits. Intervals are at 95%."""

    predictive_information: float
    """I_pred: what the past tells about the future, corrected for sample size."""
    interval: Interval
    """Where `lower_bound` is set, the upper end is only a guide."""
    growth: GrowthClass
    entropy_rate: float
    statistical_complexity: float
    states: int
    machine_part: float
    """The I_pred of the machine alone."""
    lower_bound: bool
    """No model passes the tests, or the learner has no machine yet. More data may reveal more."""
    representation_efficiency: float
    """I[s;z] / I[h;z]: the share of I_pred that the machine's states hold."""
    growth_coefficient: float | None
    growth_exponent: float | None
    parameters: int
    effective_parameters: float | None
    learning_efficiency: float | None
    finished_learning: bool
    samples: int
    entropy_rate_interval: Interval
    """Where `model` is None, the lower end is only a guide."""
    complexity_interval: Interval
    """For this machine's graph."""
    model: ModelKind | None
    """The model that passed the tests, and gave I_pred and the entropy rate."""


def _keeps_changing(snapshot: Snapshot) -> bool:
    return snapshot.changes >= _MANY_CHANGES and 3 * len(snapshot.window) < len(snapshot.recent)


def described_codes(snapshot: Snapshot) -> Codes:
    """The present pattern's symbols, or all recent ones if no pattern lasts."""
    return snapshot.recent if _keeps_changing(snapshot) else snapshot.window


def _around(found: Measured, below: float = 0.0, above: float = 0.0) -> Interval:
    margin = _BOTH_SIDES * found.error
    return max(0.0, found.value - margin - below), found.value + margin + above


def _at_least(found: Measured) -> float:
    return max(0.0, found.value - _ONE_SIDE * found.error)


class Analysis:
    """Takes its numbers from a model that passes the tests, or else gives what words can show."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.sample = CodedSample.of(described_codes(snapshot), len(snapshot.symbols))
        if (graph := recount(snapshot.graph, self.sample)) is not snapshot.graph:
            snapshot = replace(snapshot, graph=graph)
        self.snapshot, self.machine = snapshot, snapshot.machine
        self.words = count_words(self.sample.codes, self.sample.alphabet)
        self.selection = select(self.sample, self.words, graph, snapshot.measured)
        self.visits = dict.fromkeys(self.machine.states, 0.0)
        for (state, _), count in snapshot.edge_counts.items():
            self.visits[state] += count
        self.counted = sum(self.visits.values())
        # Just after a change, the machine's counts may still be those of the former pattern.
        changed = len(snapshot.window) < min(len(snapshot.recent), _JUST_CHANGED)
        self.stale = changed and self.counted > 2 * self.words.samples
        if self.stale:
            self.counted = self.words.samples
        self.parameters = len(self.machine.edges) - len(self.machine.states)
        self.own = posterior.measure(self.machine, np.array([*self.visits.values()]))

    def information(self) -> Information:
        part, learning = self.own.excess_entropy.value, self._learning_curve
        value, (low, high) = self._estimate() if self.model else self._bound()
        lower_bound = not self.model or (not self.fits and len(self.machine.states) == 1)
        if self.model and lower_bound:
            value = _at_least(self.measures.excess_entropy)
        rate, (least_rate, most_rate) = self.entropy_rate, self._rate_interval(high - value)
        # Stays and the clock can reach further than the window of symbols does.
        if (timed := self.snapshot.timed) and (lower_bound or timed.predictive_information > high):
            gain, lower_bound = max(timed.predictive_information - value, 0.0), True
            value, high = value + gain, high + gain
            if len(self.words.surprise) > 1:
                rate = max(0.0, min(rate, float(self.words.surprise[1]) - timed.saving))
        return Information(
            predictive_information=value,
            interval=(0.0 if self.stale else min(low, value), high),
            growth=self.growth.kind,
            entropy_rate=rate,
            statistical_complexity=self.machine.statistical_complexity,
            states=len(self.machine.states),
            machine_part=part,
            lower_bound=lower_bound,
            representation_efficiency=part / value if value > part else 1.0,
            growth_coefficient=self.growth.coefficient,
            growth_exponent=self.growth.exponent,
            parameters=self.parameters,
            effective_parameters=learning.effective_parameters,
            learning_efficiency=learning.efficiency,
            finished_learning=learning.finished,
            samples=max(round(self.counted), self.words.samples),
            entropy_rate_interval=(min(least_rate, rate), most_rate),
            complexity_interval=_around(self.own.statistical_complexity),
            model=self.model,
        )

    def entropy_curve(self) -> EntropyCurve:
        longest = self.words.supported
        if self.growth.kind == "finite" and self.fits:
            return EntropyCurve.from_machine(self.machine, longest)
        surprise = self.words.surprise[:longest]
        return EntropyCurve.from_surprise(surprise, self.entropy_rate, self.growth)

    def learning_curve(self) -> LearningCurve:
        return self._learning_curve

    @cached_property
    def _learning_curve(self) -> LearningCurve:
        return trace_learning(self.snapshot, self.entropy_rate, self.parameters, self.fits)

    @cached_property
    def model(self) -> ModelKind | None:
        """The machine if it passes every test, or else the best other model if that does."""
        rival, residuals = self.selection.rival, self.selection.rival_residuals
        if classify_long_words(self.words).kind == "logarithmic":
            return None
        if self.fits:
            return "machine"
        # Only the machine is searched for states that a short trial does not reveal.
        if not rival or not residuals or not residuals.passed or self.sample.short_trials:
            return None
        return None if self._words_know_more(self.rival_measures.excess_entropy) else rival.kind

    @cached_property
    def fits(self) -> bool:
        """Whether the machine is the whole story, as far as the sample can tell."""
        own, other = self.own.excess_entropy, self.rival_measures.excess_entropy
        # The machine may have counted many more symbols than the sample holds.
        error = own.error * math.sqrt(max(self.counted / (self.sample.n + 1), 1))
        return (
            self.selection.machine.passed
            and abs(own.value - other.value) <= _BOTH_SIDES * error + self._unseen
            and not self._words_know_more(own)
            and not self._mixture_knows_more
            and not _keeps_changing(self.snapshot)
        )

    @cached_property
    def machine_measures(self) -> Measures:
        """A fitted machine flatters its entropy rate by half a nat for each parameter."""
        optimism = self.parameters / (2 * math.log(2) * max(self.counted, 1))
        most = math.log2(max(len(self.machine.symbols), 1))
        rate = min(self.machine.entropy_rate + optimism, most)
        return Measures(Measured(rate, self.own.entropy_rate.error), self.own.excess_entropy)

    @cached_property
    def rival_measures(self) -> Measures:
        """Of the model with the fewest bits, which may be the machine."""
        return self.selection.rival.measure() if self.selection.rival else self.machine_measures

    @property
    def measures(self) -> Measures:
        return self.machine_measures if self.fits else self.rival_measures

    @property
    def _missed_bits(self) -> float:
        machine, rival = self.selection.machine, self.selection.rival_residuals
        return (machine if self.fits or rival is None else rival).missed_bits

    def _estimate(self) -> tuple[float, Interval]:
        """From a model that passed. One that did as well, but differs, widens the interval."""
        found, other = self.measures.excess_entropy, self.rival_measures.excess_entropy
        # In a small sample, each state may lack a rare edge or have a wrong one.
        below = self._faint * (
            1 + len(self.machine.states) * _SMALL_SAMPLE / (self.counted + _SMALL_SAMPLE)
        )
        above = below + self._missed_bits * _USUAL_MEMORY + self._unseen
        lows, highs = zip(*(_around(each, below, above) for each in (found, other)), strict=True)
        return found.value, (min(*lows, self._shown_by_trials), max(highs))

    def _bound(self) -> tuple[float, Interval]:
        """The most that the words or the best model can vouch for."""
        found, words = self.measures.excess_entropy, self._word_bound
        if self._mixture_knows_more and not self.selection.rival:
            found = Measured(found.value + self._mixture_gain, found.error)
        value = max(_at_least(words), min(_at_least(found), self._shown_by_trials))
        # A model that fails the tests may also have too much.
        missed = self._missed_bits * _USUAL_MEMORY
        low = max(_around(words)[0], min(_around(found, missed)[0], self._shown_by_trials))
        # Where something is known to be missing, as much again may still be unseen.
        unseen = max(abs(value - self.own.excess_entropy.value), min(value, missed)) + self._unseen
        return value, (low, max(_around(found)[1], _around(words)[1]) + unseen)

    @cached_property
    def _shown_by_trials(self) -> float:
        """Short trials cannot show the part of I_pred that takes longer than they last."""
        if not self.sample.short_trials:
            return math.inf
        if not self.fits:
            return _at_least(self._word_bound)
        shown = EntropyCurve.from_machine(self.machine, self.sample.longest_stretch).subextensive
        return _around(Measured(shown[-1], self.own.excess_entropy.error))[0]

    @cached_property
    def _word_bound(self) -> Measured:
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

    def _words_know_more(self, found: Measured) -> bool:
        bound = self._word_bound
        margin = _BOTH_SIDES * max(bound.error, found.error)
        return self.words.samples >= FEWEST_SYMBOLS and bound.value - found.value > margin

    @cached_property
    def _mixture_gain(self) -> float:
        """Bits about the next symbol that the past holds and the machine's state does not."""
        rates = self.snapshot.rates
        # The recent rate still remembers earlier, poorer machines. The fitted rate does not.
        luck = 2 * float(self.words.spread[-1:].sum()) / math.sqrt(self.words.samples + 1)
        return max(0.0, min(rates.machine, self.snapshot.graph.fitted_bits + luck) - rates.mixture)

    @cached_property
    def _mixture_knows_more(self) -> bool:
        rates = self.snapshot.rates
        share = _CLEAR_SHARE * max(0.0, rates.memoryless - rates.mixture)
        learning = (_CLEAR_BITS + self.parameters) / (self.words.samples + 1)
        return self._mixture_gain > _CLEAR_GAIN + share + learning

    @cached_property
    def entropy_rate(self) -> float:
        rate = self.measures.entropy_rate.value
        if self.model:
            return rate
        counted = extrapolated_rate(self.words, self.growth)
        # A model's code length bounds the rate too, but its own idea of its rate does not.
        return min(counted, self.selection.bits)

    def _rate_interval(self, unseen: float) -> Interval:
        """Where no model passed, the `unseen` I_pred would come out of the entropy rate."""
        error = self.measures.entropy_rate.error
        if self.model:
            return _around(Measured(self.entropy_rate, error), self._missed_bits + self._faint)
        error = max(error, float(self.words.spread[-1:].sum()) / math.sqrt(self.sample.n + 1))
        return _around(Measured(self.entropy_rate, error), unseen / max(self.words.supported, 1))

    @cached_property
    def _faint(self) -> float:
        """Bits a symbol that a further state could save, and yet not earn its place."""
        return math.log2(self.counted + 2) / (self.counted + 2)

    @cached_property
    def _unseen(self) -> float:
        """I_pred that could be there unseen: in such a state, or in a machine yet to be found."""
        # Where surprises are rare, memory can span the time between them.
        rate = self.machine_measures.entropy_rate.value
        memory = min(1 / rate, MAX_LENGTH) if rate > 0 else 1.0
        undiscovered = min(_MOST_UNDISCOVERED, (_DISCOVERY_SYMBOLS / (self.counted + 2)) ** 2)
        return self._faint * max(memory, 1.0) + undiscovered * min(1.0, 0.1 + rate)

    @cached_property
    def growth(self) -> Growth:
        if not self.model:  # Short words that level off do not explain why every model failed.
            found, far = classify(self.words), classify_long_words(self.words)
            return Growth("undecided") if found.kind == "finite" != far.kind else found
        needed = _SYMBOLS_PER_PARAMETER * self.parameters if self.fits else 0
        return Growth("finite" if self.counted >= max(FEWEST_SYMBOLS, needed) else "undecided")
