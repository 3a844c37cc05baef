"""The life of an incident: one state machine, from none to a notice or an alarm, and back.

Each source of evidence holds at most one cause at a time, and a stream has at most one incident.

| Open   | What happens                                  | Then                              |
| ------ | --------------------------------------------- | --------------------------------- |
| none   | a cause begins                                | an incident of its severity       |
| notice | an alarm's cause begins                       | it ends, and an alarm starts      |
| any    | the readings stop for long enough to alarm    | it ends, and a `silent` starts    |
| any    | another cause begins                          | the cause joins it                |
| any    | the last cause of its severity is over        | it ends, with that cause's reason |
"""

import enum
from typing import NamedTuple

import msgspec

ALARM, NOTICE = "alarm", "notice"
MAX_EVENTS = 1000  # Kept until they are taken; the oldest go first.


class AlarmEvent(msgspec.Struct, frozen=True):
    """The start or the end of an incident. Both carry the same id, kind and severity."""

    id: str
    event: str = "start"  # or "end"
    kind: str = ""
    time: float | None = None
    reason: str = ""
    n: int = 0  # Readings learned by then.
    severity: str = ALARM


def count_of(incident_id: str) -> int:
    """Which of its stream's incidents has this id, or 0 if it is no such id."""
    count = incident_id.partition("-")[0]
    return int(count) if count.isdecimal() and len(count) < 18 else 0


class Finding(NamedTuple):
    kind: str
    reason: str
    severity: str = ALARM


class Origin(enum.IntEnum):
    READINGS = 1  # They are abnormal.
    OVERDUE = 2  # No usable one has come in time.
    OUTSIDE = 3  # The caller has evidence of its own.
    MODES = 4
    MOMENT = 5  # The modes found fault with one moment, so the next reading ends it.
    LIMITS = 6


_ORIGIN_OF_KIND = {"silent": Origin.OVERDUE, "link": Origin.OUTSIDE}


class Incidents(msgspec.Struct):
    count: int = 0
    open: AlarmEvent | None = None
    causes: dict[Origin, str] = {}  # with their severities
    latest: dict[Origin, int] = {}  # The last incident that each was a cause of, by its count.
    events: list[AlarmEvent] = []

    def begin(self, origin: Origin, finding: Finding, time: float | None, n: int) -> bool:
        """Returns whether the cause has started an alarm."""
        kind, reason, severity = finding
        if self.open and severity == ALARM:
            if origin is Origin.OVERDUE and self.open.kind != kind:
                self._end("The readings have stopped.", time, n)
                self.causes = {}
            elif self.open.severity == NOTICE:
                self._end("It has become an alarm.", time, n)
        starts = self.open is None
        if starts:
            self.count += 1
            name = f"{self.count}-{n if time is None else int(time)}"
            self.open = AlarmEvent(name, "start", kind, time, reason, n, severity)
            self._report(self.open)
        if self.causes.get(origin) != ALARM:
            self.causes[origin] = severity
        self.latest[origin] = self.count
        return starts and severity == ALARM

    def finish(self, origin: Origin, reason: str, time: float | None, n: int) -> None:
        held = self.causes.pop(origin, None)
        if held and self.open and self.open.severity not in self.causes.values():
            self._end(reason, time, n)

    def _end(self, reason: str, time: float | None, n: int) -> None:
        if self.open:
            self._report(
                msgspec.structs.replace(self.open, event="end", time=time, reason=reason, n=n)
            )
        self.open = None

    def restore(self, start: AlarmEvent | None) -> None:
        """Make this the open incident, with no events waiting."""
        self.open, self.causes, self.events = start, {}, []
        if start:
            origin = _ORIGIN_OF_KIND.get(start.kind, Origin.READINGS)
            self.causes[origin], self.count = start.severity, max(self.count, count_of(start.id))

    def open_with(self, severity: str) -> AlarmEvent | None:
        return self.open if self.open and self.open.severity == severity else None

    def take_events(self, notices: bool) -> list[AlarmEvent]:
        events, self.events = self.events, []
        return events if notices else [event for event in events if event.severity == ALARM]

    def _report(self, event: AlarmEvent) -> None:
        self.events.append(event)
        if len(self.events) > MAX_EVENTS:  # Notices must not push alarms out.
            oldest_notice = (i for i, old in enumerate(self.events) if old.severity == NOTICE)
            del self.events[next(oldest_notice, 0)]
