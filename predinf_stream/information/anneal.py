"""Solutions of max I[s;z] − λ I[s;h], followed through λ to trace the rate–distortion curve."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from predinf_stream.information.partitions import SAME, best_partitions, loss_floor, merge_loss
from predinf_stream.information.table import Table
from predinf_stream.kernel import Floats, Ints, kernel
from predinf_stream.machine.bottleneck import blahut_arimoto
from predinf_stream.machine.unifilar import entropy

_LADDER = (np.linspace(0.05, 0.98, 16) ** 2).tolist()
# The objective settles long before p(s|h) does, so a few rounds place a point of the curve.
_MIN_ROUNDS, _SOLVE_WORK, _TOLERANCE = 8, 30_000, 5e-4
_EXACT_ROUNDS, _EXACT_TOLERANCE = 20_000, 1e-9
# Points are added until no chord can lie further below the curve than this share of I[h;z].
_CHORD_ERROR, _MAX_CHORDS = 2e-4, 600
_CHEAP_WORK, _EMPTY = 1200, 1e-18
# The iteration can never revive a zero, so fresh starts are blurred by this much.
_BLUR, _RESTARTED_STATES = 0.15, 20
# Annealing starts from as many states as keep one round within this many products.
_ROUND_WORK, _MIN_START = 2_000_000, 32


@dataclass(frozen=True, eq=False)
class Solution:
    """A soft model of a table at one temperature. All measures are in bits."""

    temperature: float
    assignment: Floats
    """p(s|h), a row for each history."""
    state_futures: Floats
    """p(s, z), a row for each state."""
    coding_rate: float
    """I[s;h]"""
    predicted: float
    """I[s;z]"""
    shielding_loss: float
    """I[z;h|s], which is I[h;z] − I[s;z]."""

    @property
    def states(self) -> int:
        return len(self.state_futures)

    @property
    def morphs(self) -> Floats:
        """p(z|s), a row for each state."""
        result: Floats = self.state_futures / self.state_futures.sum(1, keepdims=True)
        return result

    @property
    def complexity(self) -> float:
        """H[s]"""
        return float(entropy(self.state_futures.sum(1)))

    def objective(self, temperature: float) -> float:
        return self.predicted - temperature * self.coding_rate


class Annealer:
    """Solves one table at any temperature, each time from a neighbouring solution."""

    def __init__(self, joint: Floats) -> None:
        self.joint = joint
        self.history_mass = joint.sum(1)
        self.work = int(np.count_nonzero(joint)) + 8 * sum(joint.shape)
        self.most_states = max(_MIN_START, _ROUND_WORK // self.work)
        self.history_entropy = float(entropy(self.history_mass))
        self.available = max(0.0, _information(joint, np.ones(len(joint))))

    def hard(self, labels: Ints) -> Solution:
        return self._measure(np.eye(labels.max() + 1)[labels], 0.0)

    def solve(self, start: Floats, temperature: float, converge: bool = False) -> Solution:
        """Iterate from p(s|h) = `start`, merging states wherever that raises the objective."""
        assignment, least = start.copy(), _MIN_ROUNDS
        while True:
            rounds = max(least, _SOLVE_WORK // (self.work * assignment.shape[1]))
            effort = (_EXACT_ROUNDS, _EXACT_TOLERANCE) if converge else (rounds, _TOLERANCE)
            blahut_arimoto(self.joint, assignment, temperature, *effort, 0.0)
            members = np.multiply(assignment.T, self.history_mass, order="C")
            mass = members.sum(1)
            if not _merge_states(members, assignment.T @ self.joint, mass, temperature):
                return self._measure(assignment, temperature)
            assignment = np.ascontiguousarray((members[mass > 0] / self.history_mass).T)
            least = _MIN_ROUNDS // 2

    def anneal(self, ladder: list[Ints], temperatures: list[float]) -> list[Solution]:
        """The best solution found at each of the rising temperatures.

        Heating from the causal states only ever merges states, and can cling to a poor grouping.
        So each temperature also gets a fresh, blurred start with states to spare.
        """
        ladder = ladder[: self.most_states]
        heated, best = np.eye(len(ladder))[ladder[-1]], []
        for temperature in temperatures:
            found = self.solve(heated, temperature)
            heated = found.assignment
            if found.states <= _RESTARTED_STATES:
                fresh = self.solve(_blurred(ladder, 2 * found.states + 2), temperature)
                found = max(found, fresh, key=lambda s: s.objective(s.temperature))
            best.append(found)
            if found.states == 1:
                break
        return best

    def curve(self, ladder: list[Ints], models: list[Solution]) -> list[Solution]:
        """The upper concave envelope of all solutions found, by rising coding rate."""
        if len(ladder) == 1:
            return models
        hull = envelope(models + self.anneal(ladder, _LADDER))
        tried: set[tuple[Solution, Solution]] = set()
        while len(tried) < _MAX_CHORDS:
            chords = [pair for pair in pairwise(hull) if pair not in tried]
            tried.update(chords)
            found = [self._above(ladder, *pair) for pair in chords if self._may_bulge(*pair)]
            if not any(found):
                break
            hull = envelope([*hull, *filter(None, found)])
        return hull

    def _above(self, ladder: list[Ints], coarse: Solution, fine: Solution) -> Solution | None:
        """A solution clearly above the chord, sought where the tangent is parallel to it."""
        slope = _slope(coarse, fine)
        floor = fine.objective(slope) + 0.1 * self._chord_error
        best = self.solve(fine.assignment, slope)
        # The two ends may lie on rival branches, so other starts are tried where they are cheap.
        if best.objective(slope) <= floor or self.work * fine.states <= _CHEAP_WORK:
            starts = [coarse.assignment]
            if best.objective(slope) <= floor and 2 * fine.states <= _RESTARTED_STATES:
                starts.append(_blurred(ladder, 2 * fine.states + 2))
            rivals = [self.solve(start, slope) for start in starts]
            best = max(best, *rivals, key=lambda solution: solution.objective(slope))
        return best if best.objective(slope) > floor else None

    @property
    def _chord_error(self) -> float:
        return _CHORD_ERROR * min(max(self.available, 0.35), 1.0)

    def _may_bulge(self, coarse: Solution, fine: Solution) -> bool:
        """The curve lies under the tangents at both ends, whose slopes are the temperatures."""
        slope = _slope(coarse, fine)
        left = (coarse.temperature or 1.0) - slope
        right = slope - fine.temperature
        width = fine.coding_rate - coarse.coding_rate
        if slope <= 0 or fine.states > self.most_states:
            return False
        if left <= 0 or right <= 0:
            return width * abs(left + right) > self._chord_error
        if coarse.states != fine.states:  # Near a split the iteration is slow, and tangents lag.
            return width * (left + right) / 4 > 2 * self._chord_error
        return width * left * right / (left + right) > 2 * self._chord_error

    def _measure(self, assignment: Floats, temperature: float) -> Solution:
        state_futures = assignment.T @ self.joint
        coding_rate = max(0.0, _information(assignment, self.history_mass))
        predicted = _information(state_futures, np.ones(len(state_futures)))
        predicted = min(max(0.0, predicted), self.available, coding_rate)
        loss = self.available - predicted
        return Solution(temperature, assignment, state_futures, coding_rate, predicted, loss)


def bottleneck(table: Table, temperature: float) -> Solution:
    """The optimal model at λ = `temperature`. At 0 its states are the causal states."""
    if not 0 <= temperature < math.inf:
        raise ValueError(f"the temperature must be a finite number ≥ 0, not {temperature}")
    annealer, ladder = Annealer(table.joint), best_partitions(table.joint)
    if temperature == 0:
        return annealer.hard(ladder[-1])
    path = annealer.anneal(ladder, [*(step for step in _LADDER if step < temperature), temperature])
    near = max(path[-2:], key=lambda solution: solution.objective(temperature))
    return annealer.solve(near.assignment, temperature, converge=True)


def envelope(solutions: list[Solution]) -> list[Solution]:
    """Those on the upper concave hull, including any that lie along a straight part of it."""
    hull: list[Solution] = []
    for point in sorted(solutions, key=lambda s: (round(s.coding_rate, 9), s.states)):
        if hull and (
            point.predicted <= hull[-1].predicted + SAME
            or point.coding_rate <= hull[-1].coding_rate
        ):
            continue
        while len(hull) > 1 and _slope(hull[-2], hull[-1]) < _slope(hull[-2], point) - 1e-9:
            hull.pop()
        hull.append(point)
    return hull


def _blurred(ladder: list[Ints], states: int) -> Floats:
    states = min(states, len(ladder))
    return np.eye(states)[ladder[states - 1]] * (1 - _BLUR) + _BLUR / states


def _slope(coarse: Solution, fine: Solution) -> float:
    return (fine.predicted - coarse.predicted) / (fine.coding_rate - coarse.coding_rate)


@kernel
def _merge_states(members: Floats, futures: Floats, mass: Floats, temperature: float) -> bool:
    """Add up rows of p(s, h) and p(s, z) where that pays. A state merged away has mass 0."""
    fewer = False
    for s in range(len(mass)):
        if mass[s] < SAME:
            mass[s], fewer = 0.0, True
        for t in range(s):
            if mass[s] == 0 or mass[t] == 0:
                continue
            most = temperature * (mass[s] + mass[t])
            if loss_floor(futures[s], futures[t], mass[s], mass[t]) > most:
                continue
            loss = merge_loss(futures[s], futures[t], mass[s], mass[t])
            if loss > most:
                continue
            if loss < temperature * merge_loss(members[s], members[t], mass[s], mass[t]) + 1e-9:
                for z in range(futures.shape[1]):
                    futures[t, z] += futures[s, z]
                for h in range(members.shape[1]):
                    members[t, h] += members[s, h]
                mass[t], mass[s], fewer = mass[t] + mass[s], 0.0, True
    return fewer


@kernel
def _information(rows: Floats, weights: Floats) -> float:
    """The mutual information of the joint distribution `weights[i] * rows[i, j]`."""
    columns, bits = np.zeros(rows.shape[1]), 0.0
    for i in range(len(rows)):
        total = 0.0
        for j in range(len(columns)):
            cell = weights[i] * rows[i, j]
            if cell > _EMPTY:
                bits += cell * math.log2(cell)
                total += cell
                columns[j] += cell
        bits -= total * math.log2(total + _EMPTY)
    for total in columns:
        bits -= total * math.log2(total + _EMPTY)
    return bits
