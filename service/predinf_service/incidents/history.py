"""The fleet's incidents and their groups: kept, found again, and bounded."""

from collections.abc import Iterable
from itertools import islice

import msgspec

from predinf_service.common.errors import UserError

from .groups import Grouper, IncidentGroup, group_past
from .records import EXCERPT_PARTS, Incident
from .rows import EXCERPTS, Rows

KEPT_OF_EACH_SEVERITY = 10_000
"""Ended alarms, and as many ended notices, so that notices never push an alarm out."""


class SavedGroup(msgspec.Struct, gc=False):
    """A group that has not closed. A closed one is known from its members alone."""

    id: str
    announced: bool
    announce_at: float | None
    close_at: float | None
    acknowledged: bool = False


class IncidentHistory:
    def __init__(self, rows: Rows, limit: int = KEPT_OF_EACH_SEVERITY) -> None:
        self._rows, self._limit = rows, limit
        self.incidents: dict[str, Incident] = {}
        self.open: dict[str, Incident] = {}
        self.grouper = Grouper()
        self._latest: dict[tuple[str, str], Incident] = {}
        self._ended: dict[str, dict[str, Incident]] = {}
        self._ungrouped = False

    def latest(self, stream: str, alarm_id: str) -> Incident | None:
        return self._latest.get((stream, alarm_id))

    def find(self, name: str) -> list[Incident]:
        """The incidents that an id names: a group's, an incident's, or that on an alarm topic."""
        self.group_imported()
        if group := self.grouper.groups.get(name):
            return list(group.members.values())
        if incident := self.incidents.get(name):
            return [incident]
        found = [each for each in self._latest.values() if each.alarm_id == name]
        if len(found) > 1:
            choices = ", ".join(f"{each.id} ({each.stream})" for each in found[:5])
            raise UserError(f"several streams have an incident {name}; give one of {choices}")
        return found

    def add(self, incident: Incident) -> None:
        self._index(incident)
        self.save(incident)
        if incident.imported:
            group = IncidentGroup(f"g{incident.id}", closed=True)
            group.add(incident, is_open=True)
            self.grouper.restore(group)
            self._ungrouped = True

    def end(self, incident: Incident, now: float) -> None:
        del self.open[incident.id]
        self._index(incident)
        self.save(incident)
        self.grouper.end(incident, now)
        self.save_group(self.grouper.groups[incident.group])

    def _index(self, incident: Incident) -> None:
        self.incidents[incident.id] = self._latest[incident.stream, incident.alarm_id] = incident
        is_open = incident.end is None
        place = self.open if is_open else self._ended.setdefault(incident.severity, {})
        place[incident.id] = incident

    def save(self, incident: Incident) -> None:
        self._rows.put(f"incident.{incident.id}", incident)

    def save_group(self, group: IncidentGroup) -> None:
        if group.closed or group.id not in self.grouper.groups:
            self._rows.remove(f"group.{group.id}")
        else:
            saved = SavedGroup(
                group.id, group.announced, group.announce_at, group.close_at, group.acknowledged
            )
            self._rows.put(f"group.{group.id}", saved)

    def group_imported(self) -> None:
        """Imported incidents come a stream at a time, so they are grouped afterwards."""
        if not self._ungrouped:
            return
        self._ungrouped = False
        former = {each.id: each.group for each in self.incidents.values() if each.imported}
        for name in set(former.values()):
            del self.grouper.groups[name]
        for group in group_past(self.incidents[name] for name in former):
            group.closed, group.close_at = True, None
            self.grouper.restore(group)
        for name, group_id in former.items():
            if self.incidents[name].group != group_id:
                self.save(self.incidents[name])
        self._sort_ended()

    def _sort_ended(self) -> None:
        for severity, ended in self._ended.items():
            self._ended[severity] = dict(sorted(ended.items(), key=lambda item: item[1].end or 0))

    def trim(self, at_most: int = 1000) -> None:
        """Drop some of the incidents that ended longest ago, if there are too many."""
        for ended in self._ended.values():
            for incident in list(
                islice(ended.values(), max(0, min(len(ended) - self._limit, at_most)))
            ):
                del ended[incident.id]
                self._drop(incident)

    def _drop(self, incident: Incident) -> None:
        group = self.grouper.groups[incident.group]
        if not group.closed and len(group.members) == 1:
            # Its end is still to be told, so it goes to the back of the queue.
            self._index(incident)
            return
        self.grouper.discard(incident)
        del self.incidents[incident.id]
        if self.latest(incident.stream, incident.alarm_id) is incident:
            del self._latest[incident.stream, incident.alarm_id]
        self._rows.remove(f"incident.{incident.id}")
        for key in excerpt_keys(incident):
            self._rows.remove(key)

    def restore(self, incidents: Iterable[Incident], saved_groups: Iterable[SavedGroup]) -> None:
        groups = {
            saved.id: IncidentGroup(
                saved.id,
                announced=saved.announced,
                announce_at=saved.announce_at,
                close_at=saved.close_at,
                acknowledged=saved.acknowledged,
            )
            for saved in saved_groups
        }
        for incident in sorted(incidents, key=lambda each: each.start):
            self._index(incident)
            self._ungrouped |= incident.imported
            if incident.group not in groups:
                groups[incident.group] = IncidentGroup(incident.group, closed=True)
            groups[incident.group].add(incident, incident.end is None)
        for group in groups.values():
            if group.members:
                self.grouper.restore(group)
        self._sort_ended()


def excerpt_key(incident: Incident, part: str) -> str:
    return f"{EXCERPTS}{incident.id}.{part}"


def excerpt_keys(incident: Incident) -> list[str]:
    return [excerpt_key(incident, part) for part in EXCERPT_PARTS]
