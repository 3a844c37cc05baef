"""Keeps the best small model of the hierarchy current, by Blahut–Arimoto from the last one."""

import msgspec
import numpy as np

from predinf_stream.information.models import corrected_information
from predinf_stream.information.partitions import merge_ladder, pooled
from predinf_stream.information.small import SmallMachine
from predinf_stream.information.table import Table
from predinf_stream.kernel import Floats, Ints
from predinf_stream.machine.bottleneck import blahut_arimoto

MOST_STATES = 8
# So cold that the partition is nearly hard, as the hierarchy's models are.
_TEMPERATURE, _ROUNDS, _TOLERANCE = 1e-4, 50, 0.5
# A change of states must raise the objective by this share, which keeps the picture steady.
_WORTHWHILE = 0.002
_POWER_STEPS = 6


def best_small(
    table: Table, previous: SmallMachine | None = None, most: int = MOST_STATES
) -> SmallMachine:
    """Iterate from `previous`, or from one state; then split or merge states while that pays."""
    if most < 1:
        raise ValueError(f"a model needs at least 1 state, not {most}")
    labels, iterations = np.zeros(len(table.histories), np.int64), 0
    if previous and len(previous.states) <= most:
        start = previous.assign(table.histories)
        if start.max() > 0:
            labels, iterations = _iterate(table, start)
    best = objective(table, labels)
    while proposals := _proposals(table.joint, labels, most):
        scores = [objective(table, proposal) for proposal in proposals]
        if max(scores) <= best + _WORTHWHILE * abs(best) + 1e-9:
            break
        labels, best = proposals[int(np.argmax(scores))], max(scores)
        settled, used = _iterate(table, labels)
        iterations += used
        if (score := objective(table, settled)) > best:
            labels, best = settled, score
    return msgspec.structs.replace(SmallMachine.of(table, labels, previous), iterations=iterations)


def objective(table: Table, labels: Ints) -> float:
    """I[s;z] less what chance would give, by which the hierarchy picks its best model."""
    return corrected_information(table, labels, pooled(table.joint, labels))


def _iterate(table: Table, labels: Ints) -> tuple[Ints, int]:
    """A history labelled −1 has no say in the first round, which then places it."""
    assignment = (labels[:, None] == np.unique(labels[labels >= 0])).astype(np.float64)
    prior = 1 / table.samples if table.samples else 0.0
    used = blahut_arimoto(table.joint, assignment, _TEMPERATURE, _ROUNDS, _TOLERANCE, prior)
    return np.unique(assignment.argmax(axis=1), return_inverse=True)[1], used


def _proposals(joint: Floats, labels: Ints, most: int) -> list[Ints]:
    """One state fewer, and each state split: at the limit, with a merge to make room."""
    states = int(labels.max()) + 1
    splits = []
    for state in range(states):
        members = np.flatnonzero(labels == state)
        if len(leaving := members[_one_side(joint[members])]) not in (0, len(members)):
            splits.append(labels.copy())
            splits[-1][leaving] = states
    merged = [_merged(joint, labels)] if states > 1 else []
    return merged + (splits if states < most else [_merged(joint, split) for split in splits])


def _merged(joint: Floats, labels: Ints) -> Ints:
    """With the two most alike states as one, and any others that are the same."""
    ladder = merge_ladder(pooled(joint, labels))
    return np.asarray(ladder[int(ladder[0].max() == labels.max())][labels])


def _one_side(rows: Floats) -> Ints:
    """The rows on one side of the direction in which their futures differ most."""
    expected = np.outer(rows.sum(1), rows.sum(0)) / rows.sum()
    residual = (rows - expected) / np.sqrt(expected + 1e-300)
    side = residual @ residual[np.vecdot(residual, residual).argmax()]
    for _ in range(_POWER_STEPS):
        side = residual @ (side @ residual) / (np.abs(side).max() + 1e-300)
    return np.flatnonzero(side > 0)
