"""Brings what a stream's stages find to its incidents, and the user's labels back to them."""

import math

from predinf_stream.detect import episodes
from predinf_stream.detect.episodes import WARM_UP
from predinf_stream.detect.incidents import ALARM, Finding, Origin, count_of
from predinf_stream.detect.silence import SHORTEST_ALARM, silence
from predinf_stream.detect.sources import report_modes
from predinf_stream.modes.habits import ModeFinding
from predinf_stream.stream.stages import Stages


def report(stages: Stages, event: int, findings: list[ModeFinding], time: float, n: int) -> bool:
    """Bring what the `n`th reading showed to the incidents. True if an alarm started."""
    incidents, detector, when = stages.incidents, stages.detector, or_none(time)
    incidents.finish(Origin.MOMENT, "It has passed.", when, n)
    alarm = n > WARM_UP and report_modes(incidents, findings, when, n)
    if event == episodes.STARTED:
        weekly = bool(stages.smooth and stages.smooth.weekly)
        finding = detector.finding(
            stages.labels, stages.symbols.names, stages.settings.unit, weekly
        )
        alarm |= incidents.begin(Origin.READINGS, finding, when, n)
        detector.link_to(incidents.count)
    elif event:
        incidents.finish(
            Origin.READINGS, detector.ending(event, stages.labels, stages.settings.unit), when, n
        )
        if event == episodes.ACCEPTED and stages.smooth:
            stages.smooth.accept()
    return alarm


def note_unusable(stages: Stages, word: str | None, time: float | None) -> bool:
    """Returns whether this reading starts an alarm."""
    run = stages.state.unusable
    run.add(word, stages.state.time)
    return (
        stages.state.n >= WARM_UP
        and run.is_fault(time, stages.timing.cadence)
        and _start_overdue(stages, run.finding(), time)
    )


def note_usable(stages: Stages, time: float | None) -> None:
    state = stages.state
    if state.unusable.length:
        state.unusable.end()
    stages.incidents.finish(Origin.OVERDUE, "A reading has come again.", time, state.n)


def check_limits(stages: Stages, value: float, time: float) -> bool:
    """Returns whether this reading starts an alarm."""
    low, high = limits = stages.limits or (-math.inf, math.inf)
    if low <= value <= high and Origin.LIMITS not in stages.incidents.causes:
        return False
    state, unit = stages.state, stages.settings.unit
    return state.limits.check(stages.incidents, value, limits, unit, or_none(time), state.n)


def label(stages: Stages, incident_id: str, verdict: str) -> bool:
    if verdict not in ("normal", "fault"):
        raise ValueError(f"an incident is labelled 'normal' or 'fault', not {verdict!r}")
    incidents, count, normal = stages.incidents, count_of(incident_id), verdict == "normal"
    origins = {origin for origin, latest in incidents.latest.items() if latest == count}
    known = count > 0 and stages.detector.label(count, normal)
    if origins & {Origin.MODES, Origin.MOMENT}:
        stages.modes.label(normal)
    if normal and Origin.OVERDUE in origins:
        stages.timing.expect_longest_pause()
    if normal and incidents.open and incidents.open.id == incident_id:
        if stages.smooth:
            stages.smooth.accept()
        for origin in origins - {Origin.OVERDUE, Origin.LIMITS}:
            incidents.finish(origin, "It was labelled normal.", stages.state.time, stages.state.n)
    return known or bool(origins)


def silence_deadline(stages: Stages) -> float:
    overdue = stages.incidents.causes.get(Origin.OVERDUE)
    if stages.state.n < WARM_UP or stages.state.time is None or overdue == ALARM:
        return math.inf
    if stages.incidents.open:  # A notice would add nothing.
        return max(stages.timing.silent_at, stages.timing.heard_at + SHORTEST_ALARM)
    return stages.timing.silent_at


def check_silence(stages: Stages, now: float) -> None:
    stages.modes.check(now)
    if (findings := stages.modes.take_findings()) and stages.state.n > WARM_UP:
        report_modes(stages.incidents, findings, now, stages.state.n)
    if now >= silence_deadline(stages):
        waited = now - stages.timing.heard_at
        _start_overdue(stages, silence(stages.timing.cadence, waited, stages.state.unusable), now)


def _start_overdue(stages: Stages, finding: Finding, time: float | None) -> bool:
    alarm = stages.incidents.begin(Origin.OVERDUE, finding, time, stages.state.n)
    if alarm:
        stages.detector.restore_alarm(False)
    return alarm


def report_pause(stages: Stages, until: float) -> None:
    """Report a recorded pause once, as the notice or alarm that it became."""
    if (deadline := silence_deadline(stages)) < until:
        alarm_at = stages.timing.heard_at + SHORTEST_ALARM
        check_silence(stages, max(deadline, alarm_at) if alarm_at < until else deadline)


def or_none(time: float) -> float | None:
    return None if math.isnan(time) else float(time)
