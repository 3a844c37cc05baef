"""Whether the readings are abnormal: evidence joined into episodes, and episodes into habits.

Time here is the detector's own clock. Where readings have no times, or come too fast for their
times to mean anything, each stands for five minutes.
"""

import numpy as np

from predinf_stream.detect.numbers import VIEWS
from predinf_stream.kernel import Record, subkernel
from predinf_stream.phrases import DAY, HOUR
from predinf_stream.state.records import layout
from predinf_stream.symbolise.timing import MIN_CADENCE, PAUSE_MEMORY

WARM_UP = 150  # readings
WEEK = 7 * DAY
NOMINAL_TICK = 300.0

NORMAL, HABIT, NOTICE, ALARM = range(4)  # What the present readings are taken for.
NOTHING, STARTED, RECOVERED, ACCEPTED = range(4)  # What a reading did to a notice or an alarm.
UNLABELLED, LABELLED_NORMAL, LABELLED_FAULT = range(3)

NOTEWORTHY = 0.3  # The strength that scores 0.5. It takes 1 to start an episode,
LASTING = 0.7  # and this to keep one going.
POWER = 4  # of the strength, which gives the score's odds
CALM = 24  # Readings without evidence that end an episode.
ECHO = 50  # Readings after an alarm for which weaker evidence is its aftermath.
NEWS, NEWS_MEMORY = 1.5, 96  # For so many readings, only evidence so much stronger is news.
PRECEDENTS = 16
OFTEN_WITHIN = 3 * DAY
ALIKE, ROUGHLY = 1.15, 2.0  # Sizes within these factors are alike, and roughly so.
RESTLESS_STEP, MOST_RESTLESS, RESTLESS_MEMORY = 1.0, 3.0, 2 * WEEK
STEADY_PERIODS = 2  # days for which abnormal readings must hold still to become normal

EPISODE = layout(
    n="i8",
    odds_factor="f8",  # The sensitivity,
    threshold="f8",  # and the strength that it asks for.
    score="f8",
    news="f8",  # The last strength that was scored in full, and the reading at which it lapses.
    news_until="i8",
    time="f8",
    tick="f8",  # The usual seconds between readings.
    paced="f8",  # The share of readings whose times mean something.
    clock="f8",
    state="i8",
    lead="i8",  # The evidence that started it.
    calm_left="i8",
    alarm_strength="f8",
    echo_until="i8",
    present="i8",  # Its place among the precedents, which the next five describe.
    started=f"{PRECEDENTS}f8",
    incident=f"{PRECEDENTS}i8",
    label=f"{PRECEDENTS}u1",
    onsets=f"({PRECEDENTS},{VIEWS})f4",
    peaks=f"({PRECEDENTS},{VIEWS})f4",
    period_start="f8",  # An alarm's readings, a day at a time.
    period_total="f8",
    period_readings="i8",
    periods="i8",
    period_mean="f8",
)


@subkernel
def is_timed(episode: Record) -> bool:
    return bool(episode["paced"] > 0.2)


@subkernel
def pass_time(episode: Record, time: float) -> float:
    """Count a reading, and return the seconds that it adds to the clock."""
    episode.n = max(episode.n, 0) + 1
    pause = time - episode.time
    if not np.isnan(time):
        episode.time = time
        if episode.n > 1 and 0 <= pause < PAUSE_MEMORY:
            rate = 1 / min(episode.n - 1, 64)
            episode.paced += rate * ((pause >= MIN_CADENCE) - episode.paced) + 1e-200
            episode.tick += rate * (min(pause, 8 * episode.tick or pause) - episode.tick)
    tick = NOMINAL_TICK
    if is_timed(episode):
        tick = pause if 0 <= pause < PAUSE_MEMORY else episode.tick
    episode.clock += tick
    return float(tick)


@subkernel
def score(episode: Record, strength: float, novel: bool, alarm: bool) -> None:
    odds = episode.odds_factor * (strength / NOTEWORTHY) ** POWER
    episode.score = odds / (1 + odds)
    if odds >= 1:
        if novel and (episode.n > episode.news_until or strength > NEWS * episode.news):
            episode.news, episode.news_until = strength, episode.n + NEWS_MEMORY
        else:  # More of the same trouble, or of trouble seen before.
            episode.score = 0.5 if alarm else episode.score / 2


@subkernel
def is_echo(episode: Record, strength: float) -> bool:
    return bool(episode.n < episode.echo_until and strength < episode.alarm_strength)


@subkernel
def is_habit(episode: Record, view: int, size: float, by_itself: bool) -> bool:
    """Whether the user has called its like normal or, `by_itself`, it comes on time or often."""
    often = punctual = 0
    fault = False
    start = episode.started[episode.present % PRECEDENTS] if episode.state else episode.clock
    for i in range(PRECEDENTS):
        if episode.label[i] == LABELLED_NORMAL and size < ROUGHLY * episode.peaks[i, view]:
            return True
        if size > ALIKE * episode.peaks[i, view] or (episode.state and i == episode.present):
            continue
        alike, age = ALIKE * size > episode.onsets[i, view], start - episode.started[i]
        fault |= alike and episode.label[i] == LABELLED_FAULT
        often += alike and age < OFTEN_WITHIN
        days = np.rint(age / DAY)
        on_time = is_timed(episode) and abs(age - days * DAY) < 1.5 * HOUR
        punctual += on_time and (1 <= days <= 3 or days == 7 or days == 14)
    return bool(by_itself and not fault and (often >= 3 or punctual >= 2))


@subkernel
def restlessness(episode: Record) -> float:
    """The factor by which gradual evidence must be stronger where episodes keep coming.

    Without it, a stream whose every day is a little odd would alarm for ever, since it learns
    little from an alarm. Plain faults are far stronger than this can ask.
    """
    recent = 0
    for i in range(PRECEDENTS):
        earlier = episode.started[i] > 0 and not (episode.state and i == episode.present)
        lately = episode.clock - episode.started[i] < RESTLESS_MEMORY
        recent += earlier and lately and episode.label[i] == UNLABELLED
    return float(min(1 + RESTLESS_STEP * max(recent - 1, 0), MOST_RESTLESS))


@subkernel
def has_come_before(episode: Record, view: int, size: float) -> bool:
    """Whether two earlier episodes, of any age, were roughly as large."""
    found = 0
    for i in range(PRECEDENTS):
        earlier = not (episode.state and i == episode.present)
        found += (
            earlier
            and episode.label[i] != LABELLED_FAULT
            and ROUGHLY * episode.peaks[i, view] > size
        )
    return found >= 2


@subkernel
def is_much_of_life(episode: Record) -> bool:
    """Whether the present episode is too large a part of all readings to be an exception."""
    return bool(episode.started[episode.present % PRECEDENTS] < 0.8 * episode.clock)


@subkernel
def begin(episode: Record, state: int, sizes: Record) -> None:
    """Start an episode, or make the present one worse."""
    if not episode.state:
        oldest, least = 0, np.inf
        for i in range(PRECEDENTS):  # What the user has labelled goes last.
            rank = episode.started[i] + 1e15 * (episode.label[i] != UNLABELLED)
            if rank < least:
                oldest, least = i, rank
        episode.present, episode.started[oldest] = oldest, episode.clock
        episode.incident[oldest] = episode.label[oldest] = 0
        for view in range(VIEWS):
            episode.onsets[oldest, view] = min(sizes[view], 1e38)
            episode.peaks[oldest, view] = 0.0
    episode.state, episode.calm_left = state, CALM
    if state == ALARM:
        episode.alarm_strength, episode.period_start = 0.0, episode.clock
        episode.period_total = episode.period_readings = episode.periods = 0


@subkernel
def goes_on(episode: Record, sizes: Record, strength: float, abnormal: bool) -> bool:
    """Follow the present episode through a reading, and say whether it lasts."""
    peaks = episode.peaks[episode.present % PRECEDENTS]
    for view in range(VIEWS):
        peaks[view] = max(peaks[view], min(sizes[view], 1e38))
    if episode.state == ALARM:
        episode.alarm_strength = max(episode.alarm_strength, strength)
        episode.echo_until = episode.n + ECHO
    episode.calm_left = CALM if abnormal else episode.calm_left - 1
    return bool(episode.calm_left > 0)


@subkernel
def period_length(episode: Record) -> float:
    """A day; but what lasts as long as all that came before it is just as normal."""
    age = episode["started"][episode["present"] % PRECEDENTS]
    return float(min(DAY, age / STEADY_PERIODS))


@subkernel
def has_settled(episode: Record, offset: float, tolerance: float) -> bool:
    """Whether an alarm's readings, `offset` from the usual level, have long stopped moving away."""
    episode.period_total += offset
    episode.period_readings = max(episode.period_readings, 0) + 1
    if (
        episode.clock - episode.period_start < period_length(episode)
        or episode.period_readings < CALM
    ):
        return False
    mean = episode.period_total / episode.period_readings
    drifts = episode.periods > 0 and abs(mean) - abs(episode.period_mean) > tolerance
    episode.periods = 1 if drifts else episode.periods + 1
    episode.period_mean, episode.period_start = mean, episode.clock
    episode.period_total = episode.period_readings = 0
    fault = episode.label[episode.present % PRECEDENTS] == LABELLED_FAULT
    return bool(episode.periods >= STEADY_PERIODS and not fault)
