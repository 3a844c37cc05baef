"""The life of an incident. A stream has at most one open at a time.

| Open      | Starts when                         | Ends when                                   |
| --------- | ----------------------------------- | ------------------------------------------- |
| READINGS  | the readings become abnormal        | they recover or are accepted, or they stop  |
| OVERDUE   | no usable reading comes in time     | one comes                                   |
| OUTSIDE   | the caller has evidence of its own  | the caller says so, or the readings stop    |

A notice gives way to an alarm. Nothing gives way to a notice.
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


class Finding(NamedTuple):
    kind: str
    reason: str
    severity: str = ALARM


class Source(enum.IntEnum):
    NONE = 0
    READINGS = 1
    OVERDUE = 2
    OUTSIDE = 3


class Incidents(msgspec.Struct):
    count: int = 0
    open: AlarmEvent | None = None
    source: Source = Source.NONE
    events: list[AlarmEvent] = []

    def start(self, source: Source, finding: Finding, time: float | None, n: int) -> bool:
        """Returns whether the finding started an incident."""
        if self.open:
            worse = finding.severity == ALARM and self.open.severity == NOTICE
            stopped = source is Source.OVERDUE and self.source is not Source.OVERDUE
            if worse:
                self.end(self.source, "It has become an alarm.", time, n)
            elif stopped and finding.severity in (ALARM, self.open.severity):
                self.end(self.source, "The readings have stopped.", time, n)
            else:
                return False
        self.count += 1
        name = f"{self.count}-{n if time is None else int(time)}"
        kind, reason, severity = finding
        self.open, self.source = AlarmEvent(name, "start", kind, time, reason, n, severity), source
        self._report(self.open)
        return True

    def end(self, source: Source, reason: str, time: float | None, n: int) -> None:
        if self.open and source is self.source:
            self._report(
                msgspec.structs.replace(self.open, event="end", time=time, reason=reason, n=n)
            )
            self.open, self.source = None, Source.NONE

    def restore(self, start: AlarmEvent | None) -> None:
        """Make this the open incident, with no events waiting."""
        self.open, self.source, self.events = start, Source.NONE, []
        if start:
            self.source = Source.OVERDUE if start.kind == "silent" else Source.READINGS
            self.count = max(self.count, int(start.id.partition("-")[0]))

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
