"""Evidence that any stream can give, and the rule that turns evidence into incidents.

All evidence is on one scale, called strength: 1 is just enough for an alarm.
"""

import numpy as np

from predinf_stream.kernel import Record, subkernel
from predinf_stream.state.records import layout

WARM_UP = 150  # readings
CALM = 12  # Readings without evidence that end an incident.
ECHO, CHANGE_ECHO = 30, 1000  # Readings for which no stronger evidence is the same trouble.

NOTHING, STARTS, ENDS = range(3)
NUMBER, SYMBOL, SEQUENCE, CHANGE, STUCK, DURATION = range(6)  # What gave the evidence.

SLOTS = 8  # The first symbols have their own runs and durations; the rest share the last slot.
RECENT = 128
MIN_SURPRISE, MIN_GAIN, SURPRISE_MARGIN, CLIMB = 7.0, 9.0, 4.5, 1.5  # bits
AT_RANDOM, LEAK = 0.25, 0.03  # The rival's share of random symbols, and its fee in bits a reading.
MIN_RUNS = 20

WATCH = layout(
    n="i8",
    odds_factor="f8",  # The sensitivity.
    threshold="f8",  # The strength at which the odds are even.
    score="f8",
    strength="f8",
    cause="i8",
    open="i8",
    calm_left="i8",  # Readings until the last evidence is over.
    peak="f8",
    alarmed_at="i8",  # The last reading with evidence for an incident, and its strongest.
    alarm_peak="f8",
    excused="i8",  # The next duration has had its alarm already.
    recent=f"{RECENT}u2",  # A ring of codes, from which reasons are written.
    surprise="f8",
    total_surprise="f8",
    top_surprise="f8",
    change="f8",
    relearning="i8",  # The learner has declared a change since the last incident started.
    symbols="i8",
    gain="f8",
    gain_peak="f8",
    top_gain="f8",
    run="i8",
    slot="i8",
    runs=f"{SLOTS}i8",
    longest_run=f"{SLOTS}i8",
    all_runs="i8",
    longest_of_all="i8",
    held="f8",
    held_slot="i8",
    holds=f"{SLOTS}i8",  # This and the next four describe the logarithms of durations.
    hold_mean=f"{SLOTS}f8",
    hold_squares=f"{SLOTS}f8",
    hold_least=f"{SLOTS}f8",
    hold_most=f"{SLOTS}f8",
)


@subkernel
def note(watch: Record, cause: int, strength: float) -> None:
    """Keep the strongest evidence about the present reading."""
    if strength > watch.strength:
        watch.strength, watch.cause = strength, cause


@subkernel
def weigh_surprise(watch: Record, code: int, surprise: float, fade: float) -> None:
    """A symbol, or a stretch of them, much less likely than any before.

    A stretch is judged by the bits that a rival gains on the learner, if the rival holds that
    some symbols are now drawn at random. While the learner is right, 2^gain is a martingale.
    """
    watch.symbols = max(watch.symbols, code + 1, 2)
    if watch.n < WARM_UP // 3:  # So far, the surprise is the learner's ignorance.
        return
    limit = max(MIN_SURPRISE, watch.top_surprise + SURPRISE_MARGIN)
    note(watch, SYMBOL, surprise / limit)
    # Records climb by steps, so that a fault is still a fault the second time.
    watch.top_surprise = max(
        watch.top_surprise * (1 - fade / 8), min(surprise, watch.top_surprise + CLIMB)
    )
    odds = 1 - AT_RANDOM + AT_RANDOM * np.exp2(min(surprise, limit)) / watch.symbols
    if watch.gain or odds > 1:
        watch.gain = max(watch.gain + np.log2(odds) - LEAK, 0.0)
        limit = max(MIN_GAIN, watch.top_gain + SURPRISE_MARGIN)
        note(watch, SEQUENCE, watch.gain / limit)
        watch.gain_peak = max(watch.gain_peak, watch.gain)
        if watch.gain >= limit or not watch.gain:
            climbed = min(watch.gain_peak, watch.top_gain + 2 * CLIMB)
            watch.top_gain = max(watch.top_gain, climbed)
            watch.gain_peak = watch.gain = watch.gain / 2
    watch.top_gain *= 1 - fade / 8


@subkernel
def weigh_run(watch: Record, slot: int, same: bool) -> None:
    """The same reading for three times as long as ever before."""
    last = watch.slot % SLOTS
    if not same:
        watch.runs[last] += 1
        watch.longest_run[last] = max(watch.longest_run[last], watch.run)
        watch.all_runs += 1
        watch.longest_of_all = max(watch.longest_of_all, watch.run)
        watch.run, watch.slot = 0, slot
    watch.run += 1
    if watch.all_runs >= MIN_RUNS:
        longest = watch.longest_run[slot] if watch.runs[slot] >= MIN_RUNS else watch.longest_of_all
        limit = 3 * longest + 16
        if watch.run < max(10 * limit, 5000):  # In the end even this is the new normal.
            note(watch, STUCK, min(watch.run / limit, 1.4))


@subkernel
def hold_limits(watch: Record, slot: int) -> tuple[float, float]:
    """The logarithms of the shortest and longest durations that need no alarm."""
    if watch.holds[slot] < MIN_RUNS:
        return -np.inf, np.inf
    mean, deviation = watch.hold_mean[slot], np.sqrt(watch.hold_squares[slot] / watch.holds[slot])
    # Waits are more often very short than very long, on this scale.
    shortest = min(watch.hold_least[slot] - np.log(2.0), mean - 10 * deviation)
    longest = max(watch.hold_most[slot] + np.log(2.0), mean + 3 * deviation)
    return shortest, longest


@subkernel
def weigh_duration(watch: Record, held: float) -> None:
    """The last value of a report-on-change stream lasted far more or less than it ever has."""
    slot, logarithm = watch.slot % SLOTS, np.log(held)
    shortest, longest = hold_limits(watch, slot)
    if not watch.excused:
        note(watch, DURATION, np.exp(max(logarithm - longest, shortest - logarithm) / 4))
    watch.held, watch.held_slot = held, slot
    if watch.holds[slot] >= MIN_RUNS:
        logarithm = min(max(logarithm, shortest), longest)
    elif not watch.holds[slot]:
        watch.hold_least[slot] = watch.hold_most[slot] = logarithm
    watch.holds[slot] += 1
    offset = logarithm - watch.hold_mean[slot]
    watch.hold_mean[slot] += offset / watch.holds[slot]
    watch.hold_squares[slot] += offset * (logarithm - watch.hold_mean[slot])
    watch.hold_least[slot] = min(watch.hold_least[slot], logarithm)
    watch.hold_most[slot] = max(watch.hold_most[slot], logarithm)


@subkernel
def _echo(watch: Record, strength: float) -> bool:
    """Whether this evidence is only the aftermath of the last incident."""
    since = watch.n - watch.alarmed_at
    if not watch.alarmed_at:
        return False
    if watch.cause == CHANGE:  # The learner is slow to confirm what surprise showed at once.
        return bool(since < CHANGE_ECHO)
    faint = strength < min(watch.alarm_peak, 1.1 * watch.threshold)
    return bool(since < 5 * ECHO if faint else since < ECHO and strength < 1.2 * watch.alarm_peak)


@subkernel
def _in_doubt(watch: Record) -> bool:
    """Whether surprising symbols may yet turn out to be a change of pattern."""
    suspected = watch.gain > MIN_GAIN / 4 or (watch.gain > 0 and watch.change > 0.25)
    return bool(suspected and watch.n < watch.alarmed_at + CHANGE_ECHO / 2)


@subkernel
def conclude(watch: Record, code: int, surprise: float, novel: float) -> int:
    """Score the reading, and say whether an incident starts or ends with it.

    `novel` is evidence that raises the score but is not sure enough for an alarm.
    """
    watch.recent[watch.n % RECENT], watch.surprise = code, surprise
    watch.n += 1
    watch.total_surprise += surprise
    sure, watch.strength, watch.excused = watch.strength, 0.0, 0
    if watch.n <= WARM_UP:
        watch.score = 0.0
        return NOTHING
    strength = min(max(sure, novel), 50.0)
    odds = watch.odds_factor * strength**8
    watch.score = odds / (1 + odds)
    event = NOTHING
    if sure >= watch.threshold:
        if not watch.open and not _echo(watch, sure):
            watch.open, watch.alarm_peak, event = 1, 0.0, STARTS
        if watch.open:
            watch.alarmed_at, watch.alarm_peak = watch.n, max(watch.alarm_peak, sure)
    if strength >= watch.threshold:
        if not watch.calm_left:
            watch.peak = 0.0
        elif strength < 2 * watch.peak:
            watch.score /= 2  # More of the same trouble is not news.
            if event == STARTS:
                watch.score = 0.5
        watch.calm_left, watch.peak = CALM, max(watch.peak, strength)
    elif watch.calm_left > 0:
        watch.calm_left -= 1
    elif watch.open and not _in_doubt(watch):
        watch.open, event = 0, ENDS
    watch.relearning = (watch.relearning and event != STARTS) or watch.change >= 1
    watch.change = 0.0
    return event
