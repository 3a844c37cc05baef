"""The range that a moving average has kept to so far, and how far a reading takes it outside."""

import numpy as np

from predinf_stream.kernel import Record, subkernel
from predinf_stream.state.records import layout

BLOCK = 16  # Readings join the envelope one to two blocks late, so a ramp cannot hide in it.
MARGIN = 0.1  # A record counts once it is this share of the half range beyond the last.

VIEW = layout(
    source="i8",  # What is averaged, for the owner to say.
    window="f8",  # Readings in the moving average.
    n="i8",
    value="f8",
    filling="4f8",  # A block's high, low, sum and sum of squares, the sums about `origin`.
    waiting="4f8",
    origin="f8",
    weight="f8",  # Blocks in the envelope.
    high="f8",
    low="f8",
    centre="f8",
    variance="f8",
    trust="f8",  # 0 while too young to judge; then grows, as a record says more.
)


@subkernel
def _absorb(view: Record, fade: float) -> None:
    """Take the waiting block into the envelope, which otherwise shrinks by `fade`."""
    high, low = view.waiting[0], view.waiting[1]
    offset = view.waiting[2] / BLOCK
    if not view.weight:
        view.high, view.low, view.centre = high, low, view.origin + offset
    view.weight = view.weight * (1 - fade) + 1
    view.high = max(high, view.high - fade * (view.high - view.centre))
    view.low = min(low, view.low - fade * (view.low - view.centre))
    share, shift = 1 / view.weight, view.origin + offset - view.centre
    within = max(view.waiting[3] / BLOCK - offset**2, 0.0)
    view.centre += share * shift
    view.variance += share * (within + (1 - share) * shift**2 - view.variance)
    if view.n > max(100, 4 * view.window):
        view.trust = min(np.log(1 + view.n / view.window) / 6, 1.5) ** 2


@subkernel
def observe(view: Record, value: float, fade: float) -> None:
    """Move the average by one reading."""
    view.n += 1
    view.value += (value - view.value) / min(view.n, view.window)
    if abs(view.value) < 1e-100:  # Decaying further would reach denormals, which are slow.
        view.value = 0.0
    place, block = view.n % BLOCK, view.filling
    if view.n <= BLOCK:
        view.origin = view.value
    if place == 1:
        block[0], block[1], block[2], block[3] = view.value, view.value, 0.0, 0.0
    block[0], block[1] = max(block[0], view.value), min(block[1], view.value)
    block[2] += view.value - view.origin
    block[3] += (view.value - view.origin) ** 2
    if place == 0:
        if view.n > 2 * BLOCK:  # The first block is the average settling.
            _absorb(view, BLOCK * fade)
        for i in range(4):
            view.waiting[i] = block[i]


@subkernel
def novelty(view: Record, value: float, slack: float, deviations: float) -> float:
    """1 or more if `value` is a clear record and `deviations` or more from the mean.

    The first `slack` of any excess is put down to the sensor's resolution.
    """
    if not view.trust:
        return 0.0
    excess = max(value - view.high, view.low - value) - slack
    margin = excess / ((view.high - view.low) / 2 + slack + 1e-100)
    record = (1 + (margin * view.trust if margin > 0 else margin)) * (1 / (1 + MARGIN))
    distance = abs(value - view.centre) / (deviations * np.sqrt(view.variance) + 1e-100)
    return float(min(record, distance))


@subkernel
def doubling(view: Record, value: float) -> float:
    """1 or more if `value` is twice as far from the mean as any before, as noise rarely is."""
    reach = view.high - view.centre if value > view.centre else view.centre - view.low
    return float(abs(value - view.centre) / (2 * reach + 1e-100))
