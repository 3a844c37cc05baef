"""Evidence that reaches the incidents without the detector: the modes, and set limits."""

import math
from collections.abc import Iterable

import msgspec

from predinf_stream import phrases
from predinf_stream.detect.episodes import CALM
from predinf_stream.detect.incidents import ALARM, NOTICE, Finding, Incidents, Origin
from predinf_stream.modes import habits
from predinf_stream.modes.habits import ModeFinding

_KINDS = {habits.NEW_MODE: "level", habits.TOO_LONG: "stuck", habits.DUTY_CYCLE: "change"}


def report_modes(
    incidents: Incidents, findings: Iterable[ModeFinding], time: float | None, n: int
) -> bool:
    """Returns whether an alarm has started."""
    started = False
    for found in findings:
        if found.cause == habits.RECOVERED:
            incidents.finish(Origin.MODES, found.reason, time, n)
        else:
            kind, severity = _KINDS.get(found.cause, "surprise"), ALARM if found.habit else NOTICE
            source = Origin.MODES if found.ongoing else Origin.MOMENT
            started |= incidents.begin(source, Finding(kind, found.reason, severity), time, n)
    return started


class LimitCheck(msgspec.Struct):
    """The user's own bounds. An alarm outlasts a reading that only just slips back inside."""

    inside: int = 0

    def check(
        self,
        incidents: Incidents,
        value: float,
        limits: tuple[float, float],
        unit: str,
        time: float | None,
        n: int,
    ) -> bool:
        """Returns whether an alarm has started."""
        low, high = limits
        if low <= value <= high:
            self.inside += Origin.LIMITS in incidents.causes
            if self.inside >= CALM // 2:
                incidents.finish(Origin.LIMITS, "Recovered: it is within its limits.", time, n)
            return False
        self.inside = 0
        side, limit = ("below its minimum", low) if value < low else ("above its maximum", high)
        scale = abs(value - limit) if math.isfinite(limit) else 0.0
        reads, bound = (phrases.number(x, unit, min(scale, abs(x) / 10)) for x in (value, limit))
        finding = Finding("level", f"Reads {reads}, {side} of {bound}.")
        return incidents.begin(Origin.LIMITS, finding, time, n)
