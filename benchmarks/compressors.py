"""Context-tree weighting and PPM, the peers for prediction. Each gives P(x[t] | x[:t])."""

import numpy as np
from numba import njit


@njit(cache=True)
def contexts(codes, size, depth):
    """ids[t, d] names the d symbols before t."""
    ids, seen = np.zeros((len(codes), depth + 1), np.int32), {np.int64(-1): np.int32(0)}
    for t in range(len(codes)):
        for d in range(1, depth + 1):
            key = np.int64(ids[t, d - 1]) * size + (codes[t - d] if t >= d else 0)
            if key not in seen:
                seen[key] = np.int32(len(seen))
            ids[t, d] = seen[key]
    return ids


@njit(cache=True)
def ctw(codes, size, ids, prior):
    counts, totals = np.zeros((ids.max() + 1, size), np.float32), np.zeros(ids.max() + 1)
    odds, chances, depth = np.zeros(len(totals)), np.empty(len(codes)), ids.shape[1] - 1
    for t, code in enumerate(codes):
        chance = 0.0
        for d in range(depth, -1, -1):
            node = ids[t, d]
            own = (counts[node, code] + prior) / (totals[node] + size * prior)
            if d == depth:
                chance = own
            else:
                weight = 1 / (1 + np.exp(-min(max(odds[node], -500), 500)))
                odds[node] += np.log(own / chance)
                chance = weight * own + (1 - weight) * chance
            counts[node, code] += 1
            totals[node] += 1
        chances[t] = chance
    return chances


@njit(cache=True)
def ppm(codes, size, ids, order):
    """Method D, with exclusions and update exclusion."""
    counts = np.zeros((ids[:, : order + 1].max() + 1, size), np.float32)
    chances = np.empty(len(codes))
    for t, code in enumerate(codes):
        chance, open_, hit = 1.0, np.ones(size, np.bool_), False
        for d in range(order, -1, -1):
            row, total, kinds = counts[ids[t, d]], 0.0, 0
            for other in range(size):
                if open_[other] and row[other] > 0:
                    total, kinds, open_[other] = total + row[other], kinds + 1, False
            hit = row[code] > 0
            if hit:
                chance *= (row[code] - 0.5 * open_.any()) / total
            elif kinds:
                chance *= kinds / 2 / total
            row[code] += 1
            if hit:
                break
        chances[t] = chance if hit else chance / open_.sum()
    return chances


def best_bits(symbols: list[str]) -> float:
    """Bits per symbol of the better of the two, at its best setting in hindsight."""
    names, codes = np.unique(symbols, return_inverse=True)
    size = len(names)
    ids = contexts(codes, size, 16 if size <= 8 else 8)
    runs = [ctw(codes, size, ids, prior) for prior in (0.5, 1 / size, 0.05, 0.01)]
    runs += [ppm(codes, size, ids, order) for order in (0, 1, 2, 3, 4, 5, 6, 8)]
    return min(float(-np.log2(chances).mean()) for chances in runs)
