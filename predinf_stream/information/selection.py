"""Tests the learned machine against the sample and, if it may fall short, tries other models."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from predinf_stream.information.cycle import fit_cycle
from predinf_stream.information.hidden import fit_hidden
from predinf_stream.information.markov import fit_markov
from predinf_stream.information.residuals import Residuals, examine, label_contexts
from predinf_stream.information.runs import fit_runs
from predinf_stream.information.scored import CodedSample, Rival, ScoredModel
from predinf_stream.information.words import Words
from predinf_stream.machine.graph import Graph
from predinf_stream.machine.hidden import HiddenMarkov

FEWEST_SYMBOLS = 100
# A residual this large, in standard deviations, is worth a look at the other models.
_SUSPECT = 2.5
_WELL_VISITED = 100
# The bits by which another model must beat the machine.
_HEAD_START = 10.0
# With fewer gaps than this for each symbol, the states after them hardly matter.
_FEW_GAPS, _RECOUNTS = 0.005, 30


class ModelChoice(NamedTuple):
    machine: Residuals
    bits: float
    """For each symbol, by the best model, with the cost of describing it."""
    rival: Rival | None = None
    """The model that describes the sample in the fewest bits, if that is not the machine."""
    rival_residuals: Residuals | None = None


def select(sample: CodedSample, words: Words, graph: Graph, measured: bool = False) -> ModelChoice:
    """A measurement has no exact model, so the slowest fit is not spent on it."""
    if sample.n < FEWEST_SYMBOLS or not len(sample.watched):
        return ModelChoice(Residuals(0.0, 0.0, 0.0, 0.0), math.inf)
    model, states = _as_hidden(graph), len(graph.ids)
    penalty = sample.penalty(len(model.symbol) - states) + len(model.symbol) * math.log2(states)
    surprise, expected, _ = model.filter(sample.codes, sample.watched)
    best: ScoredModel
    best = machine = ScoredModel(surprise, expected, penalty - _HEAD_START)
    contexts = label_contexts(sample)
    residuals = examine(sample, machine, contexts)
    # Where no state is sure of its next symbol, the states may only be steps along a continuum.
    choices = np.count_nonzero(graph.edge_counts, axis=0)[graph.counts.sum(0) >= _WELL_VISITED]
    if residuals.worst < _SUSPECT and (states == 1 or (choices == 1).any()):
        return ModelChoice(residuals, (best.bits + _HEAD_START) / sample.n)

    def better(found: Rival | None) -> ScoredModel:
        return found if found and found.bits < best.bits else best

    best = better(fit_runs(sample, best))
    best = better(fit_markov(sample, words, best))
    best = better(fit_cycle(sample, best))
    best = best if measured else better(fit_hidden(sample, best))
    if not isinstance(best, Rival):
        return ModelChoice(residuals, (best.bits + _HEAD_START) / sample.n)
    return ModelChoice(residuals, best.bits / sample.n, best, examine(sample, best, contexts))


def explain(sample: CodedSample, words: Words) -> Rival | None:
    """A model with memory that passes the tests, for a sample of which no machine was learned."""
    memoryless = replace(
        Graph.memoryless(sample.alphabet), counts=sample.counts[:, None].astype(float)
    )
    found = select(sample, words, memoryless)
    passed = found.rival_residuals and found.rival_residuals.passed
    return found.rival if passed and not sample.short_trials else None


def recount(graph: Graph, sample: CodedSample) -> Graph:
    """Counts that allow for not knowing the state in which each of many trials began.

    Taking the likeliest start flatters the machine. Expectation–maximisation does not, and its rate
    of convergence is the share of the information that the unknown starts take away.
    """
    if len(graph.ids) == 1 or len(sample.codes) - sample.n <= max(_FEW_GAPS * sample.n, 10):
        return graph
    changes = []
    for _ in range(_RECOUNTS):
        model, counts = _as_hidden(graph), np.zeros(graph.counts.shape)
        counts[model.symbol, model.source] = model.smooth(sample.codes).edge_counts + 1e-6
        before, graph = graph.probabilities, replace(graph, counts=counts)
        changes.append(float(np.abs(graph.probabilities - before).max()))
        if len(changes) > 2 and changes[-1] < 0.01 / math.sqrt(sample.n):
            break
    missing = min(changes[-1] / (changes[-2] + 1e-9), 0.9)
    return replace(graph, counts=graph.counts * (1 - missing))


def _as_hidden(graph: Graph) -> HiddenMarkov:
    return HiddenMarkov.from_tables(graph.probabilities.T, graph.table.T.astype(np.int64))
