"""Gathers incidents into one group for each event, and says when a group starts and ends."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from operator import itemgetter

from .records import Incident
from .relations import Relations

# A start waits for the rest of the event to show, and an end for it to stay over.
_LEAST_WAIT, _LONGEST_GATHER, _LONGEST_SETTLE = 2.0, 300.0, 900.0


@dataclass(eq=False, slots=True)
class IncidentGroup:
    id: str
    members: dict[str, Incident] = field(default_factory=dict)
    open_alarms: set[str] = field(default_factory=set)
    open_notices: set[str] = field(default_factory=set)
    has_alarm: bool = False
    start: float = math.inf  # Of its first alarm, or of its first notice if it has none.
    announced: bool = False
    acknowledged: bool = False  # As a whole, so that those who join later are too.
    closed: bool = False
    announce_at: float | None = None
    close_at: float | None = None

    def add(self, incident: Incident, is_open: bool) -> None:
        incident.group = self.id
        self.members[incident.id] = incident
        if incident.is_alarm and not self.has_alarm:
            self.has_alarm, self.start = True, incident.start
        elif incident.is_alarm == self.has_alarm:
            self.start = min(self.start, incident.start)
        if is_open:
            (self.open_alarms if incident.is_alarm else self.open_notices).add(incident.id)

    def is_open(self, incident: Incident) -> bool:
        return incident.id in self.open_alarms or incident.id in self.open_notices

    @property
    def active(self) -> bool:
        """A notice that lingers does not hold up the end of an alarm."""
        return bool(self.open_alarms if self.has_alarm else self.open_notices)


class Grouper:
    def __init__(self) -> None:
        self.groups: dict[str, IncidentGroup] = {}
        self._relations = Relations()
        self._waiting: dict[str, IncidentGroup] = {}

    def start(self, incident: Incident) -> tuple[IncidentGroup, list[IncidentGroup]]:
        """The incident's group, and the groups that it has shown to be part of that one."""
        related = {each.group: self.groups[each.group] for each in self._same_event(incident)}
        # Oldest first, but a group that people have been told of keeps its id.
        found = sorted(related.values(), key=lambda group: not group.announced)
        outage = None if found else self._relations.explaining_outage(incident)
        if outage:
            group = self.groups[outage.group]
        else:
            self._relations.add(incident)
            group = found[0] if found else self._new(f"g{incident.id}")
        # A notice is too weak a sign that two alarms are one.
        absorbed = [other for other in found[1:] if incident.is_alarm or not other.has_alarm]
        for other in absorbed:
            self._absorb(group, other)
        group.add(incident, is_open=True)
        if group.active:
            group.close_at = None
        return group, absorbed

    def _same_event(self, incident: Incident) -> list[Incident]:
        return sorted(self._relations.same_event(incident), key=lambda each: each.start)

    def _new(self, name: str) -> IncidentGroup:
        group = self.groups[name] = IncidentGroup(name)
        return group

    def _absorb(self, group: IncidentGroup, other: IncidentGroup) -> None:
        for member in other.members.values():
            group.add(member, other.is_open(member))
        del self.groups[other.id]
        self._waiting.pop(other.id, None)
        if other.announce_at is not None and not group.announced and group.announce_at is None:
            group.announce_at = other.announce_at
        self._waiting[group.id] = group

    def end(self, incident: Incident, now: float) -> None:
        assert incident.end is not None
        group = self.groups[incident.group]
        group.open_alarms.discard(incident.id)
        group.open_notices.discard(incident.id)
        if not group.active and not group.closed and group.close_at is None:
            settle = min(2 * incident.clues.cadence, _LONGEST_SETTLE)
            group.close_at = _after(incident.end, settle, now)
            self._waiting[group.id] = group

    def plan_announcement(self, incident: Incident, now: float) -> None:
        group = self.groups[incident.group]
        if not group.announced and group.announce_at is None:
            # Devices that stop together are missed up to a reading apart.
            clues = incident.clues
            gather = min(clues.cadence, _LONGEST_GATHER) / (1 if clues.onset else 5)
            group.announce_at = _after(incident.start, gather, now)
            self._waiting[group.id] = group

    def due(self, now: float) -> tuple[list[IncidentGroup], list[IncidentGroup]]:
        """The groups to announce now, and those that have now closed."""
        starting, closing = [], []
        for group in list(self._waiting.values()):
            if _has_come(group.announce_at, now):
                group.announce_at = None
                starting.append(group)
            if group.announce_at is None and _has_come(group.close_at, now):
                group.close_at, group.closed = None, True
                closing.append(group)
                for member in group.members.values():
                    self._relations.remove(member)
            if group.announce_at is None and group.close_at is None:
                del self._waiting[group.id]
        return starting, closing

    def discard(self, incident: Incident) -> None:
        """Forget an incident that has ended, and its group if that was the last."""
        group = self.groups[incident.group]
        self._relations.remove(incident)
        del group.members[incident.id]
        if not group.members:
            del self.groups[group.id]

    def restore(self, group: IncidentGroup) -> None:
        self.groups[group.id] = group
        if not group.closed:
            self._waiting[group.id] = group
            for member in group.members.values():
                self._relations.add(member)


def _after(time: float, wait: float, now: float) -> float:
    """`time` is by the stream's clock, which may be ahead of ours or far behind."""
    return max(min(time, now) + wait, now + _LEAST_WAIT)


def _has_come(time: float | None, now: float) -> bool:
    """One further off than any wait means that the clock was set back."""
    return time is not None and not now < time <= now + 2 * _LONGEST_SETTLE


def group_past(incidents: Iterable[Incident]) -> list[IncidentGroup]:
    """Groups recorded incidents as they would have been grouped when they happened."""
    steps: list[tuple[float, bool, Incident]] = []
    for incident in incidents:
        steps.append((incident.start, False, incident))
        if incident.end is not None:
            steps.append((max(incident.end, incident.start), True, incident))
    grouper = Grouper()
    for time, ends, incident in sorted(steps, key=itemgetter(0, 1)):
        grouper.due(time)
        if ends:
            grouper.end(incident, time)
        else:
            grouper.start(incident)
    return list(grouper.groups.values())
