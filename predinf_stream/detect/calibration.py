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
WIDEST_SPREAD = 0.15  # Wider than this is real bursts, unless the readings are independent.
HEAVY = 2.0  # Then a wide spread is a heavy tail, which every view will see at once.
YOUTH = 2.5  # A view is doubted until it has seen many times its own length.
VOTE = 2.0  # More than this from one view counts for little, so that two must agree.
ALARM_CREDIT = 0.5  # of a spread: how far past the bar an alarm's peak is remembered

TAIL = layout(
    blocks="f8",
    peak="f8",  # The highest size in the block being filled,
    waiting="f8",  # and in the one before, which joins late so that a ramp cannot hide.
    logs=f"{PEAKS}f8",  # of the highest peaks, in falling order
    bar="f8",  # A size; 0 until there is one.
    spread="f8",
)


@subkernel
def excess(tail: Record, size: float) -> float:
    """In spreads. What an earlier peak has reached counts half."""
    if not (tail.bar > 0 and size > tail.bar):
        return 0.0
    log, bar = np.log(size), np.log(tail.bar)
    return float((log - (bar + min(log, tail.logs[0])) / 2) / tail.spread)


@subkernel
def vote(excess: float) -> float:
    return excess if excess <= VOTE else float(VOTE + np.log1p(excess - VOTE) / 4)


@subkernel
def note_size(tail: Record, size: float) -> None:
    tail.peak = max(tail.peak, size)


@subkernel
def note_alarm(tail: Record, size: float) -> None:
    """Remember an alarm as barely past the bar: what keeps coming will raise it, but slowly."""
    if tail.bar > 0:
        tail.peak = min(size, tail.bar * np.exp(ALARM_CREDIT * tail.spread))


@subkernel
def close_block(tail: Record, length: float, floor: float, independent: bool, fade: float) -> None:
    """`length` is the view's, in readings, and `floor` its least spread."""
    if not tail.peak > 0:
        return
    waiting, tail.waiting, tail.peak = tail.waiting, tail.peak, 0.0
    if not waiting > 0:
        return
    tail.blocks += 1
    logs, new = tail.logs, np.log(waiting)
    count = int(min(max(tail.blocks, 1), PEAKS))
    for i in range(count):
        logs[i] -= fade
    if tail.blocks <= PEAKS or new > logs[-1]:
        at = count - 1
        while at and logs[at - 1] < new:
            logs[at] = logs[at - 1]
            at -= 1
        logs[at] = new
    if tail.blocks >= LEAST_BLOCKS:
        high = logs[int(min(RANK, tail.blocks / 20))]
        spread = high - logs[int(min(PEAKS - 1, 0.75 * tail.blocks))]
        youth = length / (tail.blocks * BLOCK)
        tail.bar = np.exp(high)
        tail.spread = spread * (1 + HEAVY * spread) if independent else min(spread, WIDEST_SPREAD)
        tail.spread = (tail.spread + floor + YOUTH * youth) * (1 + 2 * youth)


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
