"""The best hard partition of the histories for each number of states: the bottleneck at λ → 0."""

import math

import numpy as np

from predinf_stream.kernel import Floats, Ints, kernel, subkernel

# Below this many bits two states count as the same.
SAME = 1e-12
# Partitions into more states than this, or than a large table can afford, are left as merged.
_REFINED_STATES, _REFINING_WORK = 32, 20_000_000
# Up to this many states, further starts are tried.
_RESTARTED_STATES, _SPLITS_TRIED = 10, 2


def best_partitions(joint: Floats) -> list[Ints]:
    """Entry k − 1 gives each history one of k states. The last entry is the causal states.

    Merging the closest pair gives a first ladder. Each rung is then improved by moving single
    histories, from its own start, from the rung above merged, and from the rung below split.
    """
    ladder = list(merge_ladder(joint)[::-1])
    affordable = math.isqrt(_REFINING_WORK // (joint.size + 8 * int(np.count_nonzero(joint))))
    refined = min(len(ladder) - 1, _REFINED_STATES, affordable + 2)
    kept = [0.0] + [_improve(joint, ladder[k], k + 1) for k in range(1, refined)]

    def offer(k: int, labels: Ints) -> None:
        if (value := _improve(joint, labels, k + 1)) > kept[k] + SAME:
            ladder[k], kept[k] = labels, value

    restarted = min(refined, _RESTARTED_STATES)
    for k in range(restarted - 2, 0, -1):
        merged = merge_ladder(pooled(joint, ladder[k + 1]))
        if len(merged) > k:
            offer(k, merged[-k - 1][ladder[k + 1]])
    for k in range(1, restarted):
        for history in _worst_fitted(joint, ladder[k - 1]):
            labels = ladder[k - 1].copy()
            labels[history] = k
            offer(k, labels)
    return ladder


def pooled(joint: Floats, labels: Ints) -> Floats:
    """p(s, z)."""
    result: Floats = (labels == np.arange(labels.max() + 1)[:, None]) @ joint
    return result


def merge_ladder(joint: Floats) -> Ints:
    """Partitions from the causal states down to one state, each a cheapest merge of the last."""
    size = len(joint)
    ladder, losses = np.empty((size, size), np.int64), np.zeros(size)
    _merge_all(joint.copy(), joint.sum(1), np.empty((size, size)), ladder, losses)
    return ladder[np.flatnonzero(np.cumsum(losses) <= SAME)[-1] :]


def _worst_fitted(joint: Floats, labels: Ints) -> list[int]:
    """The histories that lose most by sharing their state."""
    states = pooled(joint, labels)
    expected = (states / states.sum(1, keepdims=True))[labels] * joint.sum(1, keepdims=True)
    ratio = np.divide(joint, expected, out=np.ones(joint.shape), where=joint > 0)
    loss = (joint * np.log2(ratio)).sum(1)
    worst = np.argsort(-loss, kind="stable")[:_SPLITS_TRIED]
    return [int(h) for h in worst if loss[h] > SAME]


@subkernel
def _mixing(a: float, b: float) -> float:
    """(a + b) times the entropy of a coin with odds a : b."""
    if a <= 0 or b <= 0:
        return 0.0
    return a * math.log2((a + b) / a) + b * math.log2((a + b) / b)


@subkernel
def merge_loss(one: Floats, other: Floats, one_mass: float, other_mass: float) -> float:
    """The information about the column that is lost by adding two rows of a joint table."""
    loss = _mixing(one_mass, other_mass)
    for z in range(len(one)):
        loss -= _mixing(one[z], other[z])
    return loss


@subkernel
def loss_floor(one: Floats, other: Floats, one_mass: float, other_mass: float) -> float:
    """Pinsker's lower bound on `merge_loss`, which rules out most pairs without a logarithm."""
    distance = 0.0
    for z in range(len(one)):
        distance += abs(one[z] * other_mass - other[z] * one_mass)
    return 0.72 * distance**2 / (one_mass * other_mass * (one_mass + other_mass))


@kernel
def _merge_all(rows: Floats, mass: Floats, cost: Floats, ladder: Ints, losses: Floats) -> None:
    """Row i of `ladder` is the partition after i merges, the last of which cost `losses[i]`."""
    size = len(rows)
    for s in range(size):
        ladder[0, s] = s
        for t in range(s):
            cost[s, t] = merge_loss(rows[s], rows[t], mass[s], mass[t])
    for step in range(1, size):
        last, keep, drop = size - step, 0, 1
        for s in range(last + 1):
            for t in range(s):
                if cost[s, t] < cost[drop, keep]:
                    keep, drop = t, s
        losses[step] = cost[drop, keep]
        # The last state takes the freed number, which keeps the numbers dense.
        mass[keep] += mass[drop]
        mass[drop] = mass[last]
        for z in range(rows.shape[1]):
            rows[keep, z] += rows[drop, z]
            rows[drop, z] = rows[last, z]
        for t in range(last):
            cost[max(drop, t), min(drop, t)] = cost[last, t]
        for t in range(last):
            loss = merge_loss(rows[keep], rows[t], mass[keep], mass[t])
            cost[max(keep, t), min(keep, t)] = loss
        for h in range(size):
            state = ladder[step - 1, h]
            ladder[step, h] = keep if state == drop else drop if state == last else state


def _improve(joint: Floats, labels: Ints, states: int) -> float:
    """Move histories in place while that helps, and return −H[z|s]."""
    rows, members = np.zeros((states, joint.shape[1])), np.zeros(states)
    return _move_histories(joint, labels, rows, np.zeros(states), members)


@kernel
def _move_histories(
    joint: Floats, labels: Ints, rows: Floats, mass: Floats, members: Floats
) -> float:
    histories, futures = joint.shape
    for h in range(histories):
        members[labels[h]] += 1
        for z in range(futures):
            rows[labels[h], z] += joint[h, z]
            mass[labels[h]] += joint[h, z]
    h, unmoved = 0, 0
    while unmoved < histories:
        home, weight = labels[h], 0.0
        unmoved += 1
        if members[home] > 1:
            for z in range(futures):
                rows[home, z] -= joint[h, z]
                weight += joint[h, z]
            mass[home] -= weight
            best, least = home, merge_loss(joint[h], rows[home], weight, mass[home]) - SAME
            for s in range(len(rows)):
                if s == home or loss_floor(joint[h], rows[s], weight, mass[s]) > least:
                    continue
                loss = merge_loss(joint[h], rows[s], weight, mass[s])
                if loss < least:
                    best, least, unmoved = s, loss, 0
            for z in range(futures):
                rows[best, z] += joint[h, z]
            mass[best] += weight
            members[home] -= 1
            members[best] += 1
            labels[h] = best
        h = (h + 1) % histories
    kept = 0.0
    for s in range(len(rows)):
        for z in range(futures):
            if rows[s, z] > 0:
                kept += rows[s, z] * math.log2(rows[s, z] / mass[s])
    return kept
