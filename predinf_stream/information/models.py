"""The hierarchy of optimal models: what each number of states predicts, and how many to trust."""

import math
from typing import TYPE_CHECKING, Literal

import msgspec
import numpy as np

from predinf_stream.information import plots
from predinf_stream.information.anneal import Annealer, Solution
from predinf_stream.information.partitions import best_partitions, pooled
from predinf_stream.information.small import SmallMachine
from predinf_stream.information.table import Move, Table
from predinf_stream.kernel import Floats, Ints, kernel
from predinf_stream.machine.epsilon import Past
from predinf_stream.machine.unifilar import entropy

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Compressibility = Literal["none", "weak", "strong"]

# The prior's weight per future: Jeffreys', and sparser ones for near-certain futures.
_CONCENTRATIONS = (0.5, 0.03, 0.002)
_BITS_PER_STATE = 2.0
_DIAGONAL = 0.98
_STRONG_CURVATURE = 0.3


class Point(msgspec.Struct, frozen=True):
    coding_rate: float
    """I[s;h]"""
    predicted: float
    """I[s;z]"""
    states: int
    temperature: float
    """The λ it was solved at; 0 for a hard partition."""


class Model(msgspec.Struct, frozen=True):
    """The best model found with this many states. Each history has one state, so I[s;h] = H[s]."""

    states: int
    coding_rate: float
    predicted: float
    gives_up: float
    """The shielding loss I[z;h|s]: bits that the whole history predicts and the state does not."""
    efficiency: float
    """I[s;z] / I[h;z]"""
    corrected: float
    """I[s;z] less what chance and the search would gain on this many samples."""
    first_order: float
    """I[s;z] less only its first-order bias, which lets too many states through."""
    assignment: tuple[int, ...]
    """The state of each history."""


class Group(msgspec.Struct, frozen=True):
    """One state of a model. Pasts and futures come likeliest first."""

    probability: float
    pasts: tuple[Past, ...]
    futures: tuple[tuple[Past, float], ...]


class Hierarchy(msgspec.Struct, frozen=True):
    past: int
    future: int
    samples: int | None
    curve: tuple[Point, ...]
    models: tuple[Model, ...]
    """With 1, 2, 3... states, up to the number of distinct rows of the table."""
    best_states: int
    compressibility: Compressibility
    fully_compressible: bool
    """Whether there is something to predict, and all of it takes less than H[h] to keep."""
    curvature: float
    """Up to the best model: 0 for a straight line, 1 for a right angle."""
    history_entropy: float
    """H[h]"""
    available: float
    """I[h;z], as counted."""
    histories: tuple[Past, ...]
    futures: tuple[Past, ...]
    joint: list[list[float]]
    moves: tuple[Move, ...] = ()

    def at_most(self, states: int) -> Model:
        """The best model with no more than `states` states, and none that are due to chance."""
        if states < 1:
            raise ValueError(f"a model needs at least 1 state, not {states}")
        return max(self.models[:states], key=lambda model: model.corrected)

    def machine(self, model: Model, like: SmallMachine | None = None) -> SmallMachine:
        """The model's graph. Its states take their ids from those of `like` that they match."""
        names = self.histories, self.futures
        table = Table(
            np.array(self.joint), *names, self.past, self.future, self.samples, self.moves
        )
        return SmallMachine.of(table, np.array(model.assignment), like)

    def plot(self, axes: "Axes | None" = None) -> "Axes":
        """The curve, with the best model of each size up to the best of all."""
        axes = plots.prepare(axes, "kept of the past, I[s;h] (bits)", "predicted, I[s;z] (bits)")
        for points, style, label in (
            (self.curve, "-", "the most that can be predicted"),
            (self.models[: self.best_states], "o", f"models of up to {self.best_states} states"),
        ):
            rates, heights = zip(*((p.coding_rate, p.predicted) for p in points), strict=True)
            axes.plot(rates, heights, style, label=label)
        axes.legend(frameon=False)
        return axes

    def groups(self, model: Model) -> list[Group]:
        """The model's states, likeliest first, with their histories and p(z|s)."""
        joint, labels = np.array(self.joint), np.array(model.assignment)
        likeliest = np.argsort(-joint.sum(1), kind="stable")
        groups = []
        for state, row in enumerate(pooled(joint, labels)):
            pasts = tuple(self.histories[h] for h in likeliest[labels[likeliest] == state])
            seen = np.argsort(-row, kind="stable")[: np.count_nonzero(row)]
            futures = tuple((self.futures[z], float(row[z] / row.sum())) for z in seen)
            groups.append(Group(float(row.sum()), pasts, futures))
        return sorted(groups, key=lambda group: -group.probability)


def build_hierarchy(table: Table) -> Hierarchy:
    annealer, ladder = Annealer(table.joint), best_partitions(table.joint)
    solutions = [annealer.hard(labels) for labels in ladder]
    models = tuple(_model(table, *pair) for pair in zip(ladder, solutions, strict=True))
    curve = tuple(
        Point(s.coding_rate, s.predicted, s.states, s.temperature)
        for s in annealer.curve(ladder, solutions)
    )
    best = max(models, key=lambda model: model.corrected)
    curvature = _curvature(curve, best)
    compressibility: Compressibility = "strong" if curvature >= _STRONG_CURVATURE else "weak"
    if best.states == 1 or best.predicted >= _DIAGONAL * best.coding_rate:
        compressibility = "none"
    return Hierarchy(
        past=table.past,
        future=table.future,
        samples=table.samples,
        curve=curve,
        models=models,
        best_states=best.states,
        compressibility=compressibility,
        fully_compressible=compressibility != "none" and best.states < len(table.histories),
        curvature=curvature,
        history_entropy=annealer.history_entropy,
        available=annealer.available,
        histories=table.histories,
        futures=table.futures,
        joint=table.joint.tolist(),
        moves=table.moves,
    )


def _model(table: Table, labels: Ints, solution: Solution) -> Model:
    corrected = first_order = solution.predicted
    if table.samples and solution.states > 1:
        freedom = (solution.states - 1) * (len(table.futures) - 1)
        first_order -= freedom / (2 * math.log(2) * table.samples)
        corrected = corrected_information(table, labels, solution.state_futures)
    available = solution.predicted + solution.shielding_loss
    return Model(
        states=solution.states,
        coding_rate=solution.coding_rate,
        predicted=solution.predicted,
        gives_up=solution.shielding_loss,
        efficiency=solution.predicted / available if solution.shielding_loss > 1e-9 else 1.0,
        corrected=corrected,
        first_order=first_order,
        assignment=tuple(labels.tolist()),
    )


def corrected_information(table: Table, labels: Ints, state_futures: Floats) -> float:
    """I[s;z] less what chance and the search would gain on the table's samples."""
    margins = entropy(state_futures.sum(0)) + entropy(state_futures.sum(1))
    predicted = float(margins - entropy(state_futures.ravel()))
    if not table.samples or len(state_futures) == 1:
        return predicted
    independent = table.samples / table.overlap
    counts = state_futures * independent
    gain = _evidence(counts) - _evidence(counts.sum(0, keepdims=True)) - _naming_cost(labels)
    return min(gain / independent, predicted)


def _evidence(counts: Floats) -> float:
    """log2 of the probability of the futures given the states, with p(z|s) integrated out."""
    return max(_log_marginal(counts, weight) for weight in _CONCENTRATIONS) / math.log(2)


@kernel
def _log_marginal(counts: Floats, weight: float) -> float:
    states, futures = counts.shape
    result, empty = 0.0, math.lgamma(weight)
    for s in range(states):
        total = weight * futures
        for z in range(futures):
            if counts[s, z] > 0:
                result += math.lgamma(counts[s, z] + weight) - empty
                total += counts[s, z]
        result += math.lgamma(weight * futures) - math.lgamma(total)
    return result


def _naming_cost(labels: Ints) -> float:
    """Bits to say which partition this is, which is what the search could gain by choosing it."""
    sizes = np.bincount(labels).tolist()
    histories, states = len(labels), len(sizes)
    ways = math.lgamma(histories + 1) - sum(math.lgamma(size + 1) for size in sizes)
    ways += math.log(math.comb(histories - 1, states - 1)) - math.lgamma(states + 1)
    return ways / math.log(2) + _BITS_PER_STATE * (states - 1)


def _curvature(curve: tuple[Point, ...], best: Model) -> float:
    """How much of the triangle above the chord the curve fills."""
    if best.states == 1:
        return 0.0
    rates = np.linspace(0, best.coding_rate, 201)
    heights = np.interp(rates, [p.coding_rate for p in curve], [p.predicted for p in curve])
    return max(0.0, float(2 * np.trapezoid(heights / heights[-1], dx=1 / 200) - 1))
