"""Predictive information, and the hierarchy of optimal models.

Each measure takes a live stream's snapshot, a sequence of symbols, or a machine for exact values.
"""

from collections.abc import Iterable

from predinf_stream.information.anneal import Solution, bottleneck
from predinf_stream.information.entropy import EntropyCurve
from predinf_stream.information.growth import (
    Growth,
    classify,
    classify_long_words,
    extrapolated_rate,
)
from predinf_stream.information.learners import learner_curve, regression_curve
from predinf_stream.information.learning import LearningCurve
from predinf_stream.information.live import Analysis, Information, described_codes
from predinf_stream.information.models import Group, Hierarchy, Model, Point, build_hierarchy
from predinf_stream.information.response import ResponseInformation, response_information
from predinf_stream.information.scored import CodedSample
from predinf_stream.information.selection import explain
from predinf_stream.information.small import SmallMachine
from predinf_stream.information.table import Table
from predinf_stream.information.warm import MOST_STATES, best_small
from predinf_stream.information.words import count_words
from predinf_stream.machine.epsilon import EpsilonMachine
from predinf_stream.machine.snapshot import Snapshot
from predinf_stream.machine.symbols import encode

__all__ = [
    "Analysis",
    "EntropyCurve",
    "Group",
    "Hierarchy",
    "Information",
    "LearningCurve",
    "Model",
    "Point",
    "ResponseInformation",
    "SmallMachine",
    "Solution",
    "Table",
    "bottleneck",
    "entropy_curve",
    "estimate",
    "hierarchy",
    "learner_curve",
    "learning_curve",
    "regression_curve",
    "response_information",
    "small_machine",
    "tabulate",
]

Source = Snapshot | EpsilonMachine | Iterable[object]


def estimate(snapshot: Snapshot) -> Information:
    """I_pred with its interval, and the other headline measures."""
    return Analysis(snapshot).information()


def learning_curve(snapshot: Snapshot) -> LearningCurve:
    return Analysis(snapshot).learning_curve()


def entropy_curve(source: Source) -> EntropyCurve:
    """S(T) and S1(T). A sequence is counted whole, however long."""
    if isinstance(source, EpsilonMachine):
        return EntropyCurve.from_machine(source)
    if isinstance(source, Snapshot):
        return Analysis(source).entropy_curve()
    codes, symbols = encode(source)
    words = count_words(codes, len(symbols))
    sample = CodedSample.of(codes, len(symbols))
    growth = classify(words)
    rate = extrapolated_rate(words, growth)
    # At short lengths, slow but finite memory can pass for a logarithm or a power.
    if classify_long_words(words).kind == "undecided" and (found := explain(sample, words)):
        growth, rate = Growth("finite"), found.measure().entropy_rate.value
    return EntropyCurve.from_surprise(words.surprise[: words.supported], rate, growth)


def tabulate(source: Source, past: int | None = None, future: int | None = None) -> Table:
    """The table of histories and futures. Lengths left out are the longest that the data fills."""
    if isinstance(source, EpsilonMachine):
        return Table.from_machine(
            source, 3 if past is None else past, 2 if future is None else future
        )
    if isinstance(source, Snapshot):
        return Table.from_codes(described_codes(source), source.symbols, past, future)
    return Table.from_codes(*encode(source), past, future)


def hierarchy(
    source: Source | Table, past: int | None = None, future: int | None = None
) -> Hierarchy:
    """The rate–distortion curve, and the best model for each number of states."""
    if not isinstance(source, Table):
        return build_hierarchy(tabulate(source, past, future))
    if past is not None or future is not None:
        raise ValueError("a table already has its lengths")
    return build_hierarchy(source)


def small_machine(
    source: Source | Table, previous: SmallMachine | None = None, states: int = MOST_STATES
) -> SmallMachine:
    """The hierarchy's best model of at most so many states, as a graph.

    Given an earlier result, it starts from there, and states that mean the same keep their ids.
    """
    return best_small(source if isinstance(source, Table) else tabulate(source), previous, states)
