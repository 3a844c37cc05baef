"""Takes the engines' reports and the user's commands, and decides who is told what."""

import math
from collections.abc import Iterable
from typing import Any

import msgspec

from predinf_service.common.publication import Publication, encoder
from predinf_service.common.topics import escape
from predinf_service.config.settings import Output
from predinf_stream import AlarmEvent

from .availability import Availability, DeviceState
from .groups import IncidentGroup
from .history import KEPT_OF_EACH_SEVERITY, IncidentHistory, SavedGroup, excerpt_key
from .mutes import Mute, Mutes
from .notifications import Notification, Notifications
from .records import (
    AvailabilityReport,
    EventReport,
    ExcerptReport,
    Incident,
    Label,
    Report,
    Survey,
    SurveyAnswer,
)
from .rows import Rows
from .summary import summarise_group

DAMAGED_HISTORY = "part of the history of incidents is damaged, and is lost"

_AUDIT_SECONDS = 60.0
_ROW_TYPES: dict[str, type[msgspec.Struct]] = {
    "incident": Incident,
    "group": SavedGroup,
    "device": DeviceState,
    "mute": Mute,
    "notification": Notification,
}


class IncidentManager:
    """Store `rows` and `outbox` together, and only then send the outbox and the notifications.

    A report that comes twice counts once.
    """

    def __init__(self, prefix: str, output: Output, limit: int = KEPT_OF_EACH_SEVERITY) -> None:
        self._prefix, self._encode = prefix, encoder(output)
        self.rows = Rows()
        self.outbox: list[Publication] = []
        self.history = IncidentHistory(self.rows, limit)
        self.availability = Availability(self.rows)
        self.mutes = Mutes(self.rows)
        self.notifications = Notifications(self.rows)
        self._grouper = self.history.grouper
        self._importing = False
        self._audited_at = -math.inf
        self._suspects: set[str] = set()

    def restore(self, rows: Iterable[tuple[str, bytes]]) -> int:
        """Takes every row but the excerpts. Returns how many were damaged, and are dropped."""
        found: dict[str, list[Any]] = {name: [] for name in _ROW_TYPES}
        damaged = 0
        for key, value in rows:
            name = key.partition(".")[0]
            try:
                found[name].append(msgspec.msgpack.decode(value, type=_ROW_TYPES[name]))
            except (KeyError, ValueError):
                damaged += 1
                self.rows.remove(key)
        self.history.restore(found["incident"], found["group"])
        for state in found["device"]:
            self.availability.restore(state)
        self.mutes.by_filter = {mute.filter: mute for mute in found["mute"]}
        self.notifications.waiting = {each.number: each for each in found["notification"]}
        return damaged

    def take_outbox(self) -> list[Publication]:
        taken, self.outbox = self.outbox, []
        return taken

    @property
    def urgent(self) -> bool:
        """Whether someone is waiting for the changes to be stored."""
        return bool(self.outbox) or self.rows.urgent

    def report(self, report: Report, now: float) -> None:
        match report:
            case EventReport(event=AlarmEvent(event="start")):
                self._start(report, now)
            case EventReport():
                self._end(report, now)
            case ExcerptReport():
                if incident := self.history.latest(report.stream, report.alarm_id):
                    self.rows.put(excerpt_key(incident, report.part), report.readings)
            case AvailabilityReport():
                for event in self.availability.note(report):
                    self.report(event, now)

    def _start(self, report: EventReport, now: float) -> None:
        incident = report.incident()
        if incident.id in self.history.incidents:
            return
        incident.reported_at = now
        self.history.add(incident)
        if incident.imported:
            self._importing, incident.published = True, report.published
            return
        group, absorbed = self._grouper.start(incident)
        incident.acknowledged = group.acknowledged
        incident.muted = self.mutes.covers(incident.stream)
        self._note_absorbed(group, absorbed, now)
        self._publish_start(incident, now)
        self.history.save_group(group)

    def _note_absorbed(
        self, group: IncidentGroup, absorbed: list[IncidentGroup], now: float
    ) -> None:
        for other in absorbed:
            self.history.save_group(other)
            for member in other.members.values():
                self.history.save(member)
            if other.announced:
                self._publish_group(other, "end", now, f"It is part of {group.id}.")

    def _publish_start(self, incident: Incident, now: float) -> None:
        if incident.is_alarm and not (incident.muted or incident.published or incident.imported):
            incident.published = True
            self._publish_alarm(
                incident, "start", incident.start, incident.reason, incident.reading
            )
            self._grouper.plan_announcement(incident, now)

    def _end(self, report: EventReport, now: float) -> None:
        event, incident = report.event, self.history.latest(report.stream, report.event.id)
        if incident and incident.end is None:
            self._close(incident, report.time, event.reason, event.n, now)
        elif not incident and event.severity == "alarm" and not report.imported:
            # Its start is lost to the history, but subscribers may have seen it.
            self._publish_alarm(report.incident(), "end", report.time, event.reason, event.n)

    def _close(
        self, incident: Incident, time: float, reason: str, n: int | None, now: float
    ) -> None:
        incident.end, incident.end_reason = time, reason
        self.history.end(incident, now)
        if incident.published:
            self._publish_alarm(incident, "end", time, reason, n)

    def tick(self, now: float) -> None:
        for mute in self.mutes.expired(now):
            self.unmute(mute.filter, now)
        starting, closing = self._grouper.due(now)
        for group in starting:
            group.announced = True
            self._announce(group, "start", now)
        for group in closing:
            if group.announced:
                self._announce(group, "end", now)
        for group in (*starting, *closing):
            self.history.save_group(group)
        if not self._importing:
            self.history.group_imported()
            self.history.trim()
        self._importing = False
        self.notifications.expire(now)

    def survey(self, now: float) -> Survey | None:
        troubled: set[str] = set()
        if not 0 <= now - self._audited_at < _AUDIT_SECONDS:
            self._audited_at = now
            troubled = {each.stream for each in self._open_in_streams()}
        offline = self.availability.overdue(now)
        return Survey(offline, troubled) if offline or troubled else None

    def review(self, survey: Survey, answer: SurveyAnswer, now: float) -> None:
        for report in self.availability.review(survey.offline, answer.last_heard):
            self.report(report, now)
        if survey.troubled:
            self._end_orphans(survey.troubled, answer.open_ids, now)

    def _open_in_streams(self) -> list[Incident]:
        return [each for each in self.history.open.values() if each.kind != "offline"]

    def _end_orphans(self, asked: set[str], open_ids: dict[str, str], now: float) -> None:
        """A stream that lost its state will never end its incident.

        It must be missing twice running, since its end may only be on its way.
        """
        suspects, self._suspects = self._suspects, set()
        for each in self._open_in_streams():
            if each.stream in asked and open_ids.get(each.stream) != each.alarm_id:
                if each.id in suspects:
                    self._close(each, now, "Its stream no longer knows of it.", None, now)
                else:
                    self._suspects.add(each.id)

    def acknowledge(self, name: str) -> None:
        """Takes an id as `IncidentHistory.find` does."""
        for incident in self.history.find(name):
            incident.acknowledged = True
            self.history.save(incident)
        if (group := self._grouper.groups.get(name)) and group.has_alarm:
            group.acknowledged = True
            self.history.save_group(group)

    def label(self, incident: Incident, label: Label, now: float) -> None:
        """Records the label. Its stream must be told too."""
        incident.label, incident.acknowledged = label, True
        self.history.save(incident)
        if incident.kind == "offline" and label == "normal":
            self.availability.accept(incident.stream, (incident.end or now) - incident.start)

    def mute(self, mute: Mute) -> None:
        self.mutes.add(mute)
        for incident in self.history.open.values():
            if not incident.muted and mute.covers(incident.stream):
                incident.muted = True
                self.history.save(incident)

    def unmute(self, pattern: str, now: float) -> Mute | None:
        """An alarm that began under the mute, and still goes on, is told now."""
        mute = self.mutes.remove(pattern)
        for incident in self.history.open.values():
            if mute and incident.muted and not self.mutes.covers(incident.stream):
                incident.muted = False
                self._publish_start(incident, now)
                self.history.save(incident)
                self.history.save_group(self._grouper.groups[incident.group])
        return mute

    def _publish_alarm(
        self, incident: Incident, event: str, time: float, reason: str, n: int | None
    ) -> None:
        message = {
            "stream": incident.stream,
            "id": incident.alarm_id,
            "event": event,
            "kind": incident.kind,
            "time": time,
            "reason": reason,
            "n": n,
            "incident": incident.id,
            "group": incident.group,
        }
        self._publish(f"alarm/{escape(incident.stream)}", message)

    def _announce(self, group: IncidentGroup, event: str, now: float) -> None:
        members = list(group.members.values())
        summary = summarise_group(group.id, members)
        starts = event == "start"
        reason = summary.reason if starts else f"{summary.reason} {summary.end_reason}"
        time = summary.start if starts or summary.end is None else summary.end
        self._publish_group(group, event, time, reason)
        if not summary.muted:
            self.notifications.add(event, now, f"{reason} [{group.id}]")

    def _publish_group(self, group: IncidentGroup, event: str, time: float, reason: str) -> None:
        summary = summarise_group(group.id, list(group.members.values()))
        message = {
            "id": group.id,
            "event": event,
            "time": time,
            "streams": summary.streams,
            "reason": reason,
            "kind": summary.kind,
        }
        self._publish("incident", message)

    def _publish(self, topic: str, message: dict[str, Any]) -> None:
        self.outbox.append(Publication(f"{self._prefix}/{topic}", self._encode(message), qos=1))
