"""The one way in which evidence is weighed: against the highest that it has been before.

A view's sizes are cut into blocks, and the highest of the blocks' peaks are kept. A size counts by
how far it is past the fourth highest, on a log scale, in units of the spread among the peaks. So
noise of any kind sets its own bar, and two or three earlier glitches do not raise it.
"""

import numpy as np

from predinf_stream.kernel import Record, subkernel
from predinf_stream.state.records import layout

BLOCK = 32  # readings
PEAKS = 32
RANK = 3
LEAST_BLOCKS = 3
INFANCY = 64  # blocks, at most
YOUTH = 2.5  # A view is doubted until it has seen many times its own length.
VOTE = 2.0  # More than this from one view counts for little, so that two must agree.
ALARM_CREDIT = 0.25  # of a spread: how far past the bar an alarm's peak is remembered

TAIL = layout(
    blocks="f8",
    peak="f8",  # The highest size in the block being filled,
    waiting="f8",  # and in the one before, which joins late so that a ramp cannot hide.
    logs=f"{PEAKS}f8",  # of the highest peaks, in falling order
    ages=f"{PEAKS}i4",  # The stream's, in blocks, at each of them.
    bar="f8",  # A size; 0 until there is one.
    spread="f8",
)


@subkernel
def excess(tail: Record, size: float, least_bar: float) -> float:
    """In spreads. What an earlier peak has reached counts half."""
    if not (tail.bar > 0 and size > max(tail.bar, least_bar)):
        return 0.0
    log, bar = np.log(size), np.log(max(tail.bar, least_bar))
    return float((log - (bar + min(log, max(tail.logs[0], bar))) / 2) / tail.spread)


@subkernel
def vote(excess: float) -> float:
    return excess if excess <= VOTE else float(VOTE + np.log1p(excess - VOTE) / 4)


@subkernel
def note_size(tail: Record, size: float) -> None:
    tail.peak = max(tail.peak, size)


@subkernel
def note_alarm(tail: Record, size: float, least_bar: float) -> None:
    """Remember an alarm as barely past the bar: what keeps coming will raise it, but slowly."""
    if tail.bar > 0:
        tail.peak = min(size, max(tail.bar, least_bar) * np.exp(ALARM_CREDIT * tail.spread))


@subkernel
def close_block(tail: Record, length: float, floor: float, widest: float, fade: float) -> None:
    """`length` is the view's, in readings, and its spread is `floor` plus at most `widest`."""
    if not tail.peak > 0:
        return
    waiting, tail.waiting, tail.peak = tail.waiting, tail.peak, 0.0
    if not waiting > 0:
        return
    tail.blocks += 1
    logs, ages, new = tail.logs, tail.ages, np.log(waiting)
    count = int(min(max(tail.blocks, 1), PEAKS))
    for i in range(count):
        logs[i] -= fade
    if tail.blocks <= PEAKS or new > logs[-1]:
        at = count - 1
        while at and logs[at - 1] < new:
            logs[at], ages[at] = logs[at - 1], ages[at - 1]
            at -= 1
        logs[at], ages[at] = new, min(tail.blocks, 1e9)
    if tail.blocks >= LEAST_BLOCKS:
        high = logs[int(min(RANK, tail.blocks / 20))]
        spread = high - logs[int(min(PEAKS - 1, 0.75 * tail.blocks))]
        youth = length / (tail.blocks * BLOCK)
        tail.bar = np.exp(high)
        tail.spread = (min(spread, widest) + floor + YOUTH * youth) * (1 + 2 * youth)


@subkernel
def forget_infancy(tail: Record) -> None:
    """Peaks from the first quarter of the readings show the model's ignorance, not the sensor."""
    count, kept = int(min(tail.blocks, PEAKS)), 0
    for i in range(count):
        if tail.ages[i] > min(tail.blocks / 4, INFANCY) or (i == count - 1 and not kept):
            tail.logs[kept], tail.ages[kept] = tail.logs[i], tail.ages[i]
            kept += 1
    for i in range(kept, count):
        tail.logs[i], tail.ages[i] = tail.logs[kept - 1], tail.ages[kept - 1]


@subkernel
def move(tail: Record, shift: float, floor: float) -> None:
    """The point that sizes are measured from has moved, so that all of them grow by `shift`."""
    for i in range(int(min(tail.blocks, PEAKS))):
        tail.logs[i] = np.log(max(np.exp(tail.logs[i]) + shift, floor))
    if tail.peak > 0:
        tail.peak = max(tail.peak + shift, floor)
    if tail.waiting > 0:
        tail.waiting = max(tail.waiting + shift, floor)


@subkernel
def restart(tail: Record) -> None:
    tail.blocks = tail.peak = tail.waiting = tail.bar = 0.0
