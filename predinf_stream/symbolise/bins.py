"""Where to cut a number's range into symbols."""

import functools
import math
from itertools import pairwise

import numpy as np

from predinf_stream.kernel import Floats
from predinf_stream.machine.symbols import number_name as number_name

GROWTH = 0.7  # Far from the middle, each bin is e^0.7 times, or twice, as wide as the last.
EDGES_EACH_SIDE = 15
FINEST = 1 / 128  # of the sample's range
_SHIFTS = np.array([0, 1, -1, 2, -2, 3, -3, 4, -4]) / 10  # in bins, nearest first


def natural_edges(sample: Floats, precision: float = 0.0) -> list[float]:
    """About four bins across the bulk of the sample, and ever wider ones beyond it.

    The outer bins are there before any reading needs them, so a new level gets a new symbol and
    changes the meaning of no old one. An edge that would cut through a level moves off it.
    Differences below the share `precision` of the median are not worth a bin.
    """
    ordered = np.sort(sample)
    low, middle, high = (ordered[len(ordered) * quarter // 4] for quarter in (1, 2, 3))
    spread = (high - low) / 1.35  # The standard deviation, were the sample normal.
    scale = max(spread, FINEST * (ordered[-1] - ordered[0]), precision * abs(middle))
    scale = max(scale or abs(middle) / 10 or 1.0, 1e-14 * abs(middle))

    def value_at(position: Floats) -> Floats:
        return np.asarray(middle + scale * np.sinh(GROWTH * position))

    places = np.arange(-EDGES_EACH_SIDE, EDGES_EACH_SIDE + 1)[:, None] + _SHIFTS
    starts, ends = (np.searchsorted(ordered, value_at(places + side)) for side in (-0.12, 0.12))
    crowd = ends - starts
    on_level = crowd[:, 0] > 0.5 * (ends.max(axis=1) - starts.min(axis=1))
    crowd[:, 1:] = 4 * crowd[:, 1:] + 8  # Move only to a place that is clearly emptier.
    chosen = places[np.arange(len(places)), crowd.argmin(axis=1) * on_level]
    return _rounded(value_at(chosen), value_at(chosen + 0.04) - value_at(chosen))


def equal_edges(sample: Floats, bins: int) -> list[float]:
    """Edges of up to `bins` bins that share the sample as evenly as its ties allow."""
    values, counts = np.unique(sample, return_counts=True)
    if len(values) == 1:
        return natural_edges(sample)[EDGES_EACH_SIDE:][:1]
    shares = np.cumsum(counts[:-1]) / len(sample)
    cuts = np.unique(np.abs(shares - np.arange(1, bins)[:, None] / bins).argmin(axis=1))
    return _rounded((values[cuts] + values[cuts + 1]) / 2, np.diff(values)[cuts] / 2)


def _rounded(edges: Floats, tolerances: Floats) -> list[float]:
    """Round each edge within its tolerance, since people read them in the symbols' names."""
    digits = (-math.floor(math.log10(max(tolerance, 1e-300))) for tolerance in tolerances)
    return sorted({round(e, d) + 0.0 for e, d in zip(edges.tolist(), digits, strict=True)})


def bin_names(edges: list[float], unit: str) -> list[str]:
    """A name for each bin, such as "120..240", which holds its lower edge and not its upper."""
    return list(_bin_names(tuple(edges), unit))


@functools.lru_cache(16)  # Bins are named several times soon after they are drawn.
def _bin_names(edges: tuple[float, ...], unit: str) -> list[str]:
    texts = [number_name(edge) for edge in edges]
    names = [f"<{texts[0]}", *(f"{a}..{b}" for a, b in pairwise(texts)), f">={texts[-1]}"]
    return [name + unit for name in names]


def entropy(edges: list[float], sample: Floats) -> float:
    """Bits per reading that these bins keep of the sample."""
    counts = np.bincount(np.searchsorted(edges, sample, side="right"))
    shares = counts[counts > 0] / len(sample)
    return float(-shares @ np.log2(shares))
