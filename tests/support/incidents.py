"""Drives an incident manager with made-up incidents and time."""

import json

from predinf_service.incidents.clues import find_clues
from predinf_service.incidents.devices import Devices
from predinf_service.incidents.manager import IncidentManager
from predinf_service.incidents.records import AvailabilityReport, EventReport, SurveyAnswer
from predinf_service.incidents.rows import EXCERPTS
from predinf_stream import AlarmEvent

MINUTE, HOUR, DAY = 60.0, 3600.0, 86_400.0


class Fleet:
    """`topics` gives the fields of each topic, or () for a bare payload."""

    def __init__(self, topics=None, **options):
        self.devices, self.options = Devices(), options
        for topic, fields in (topics or {}).items():
            for name in [f"{topic}/{field}" for field in fields] or [topic]:
                self.devices.add(name, topic)
        self.now, self.count, self.open, self.stored, self.sent = 100 * DAY, 0, {}, {}, []
        self.manager = IncidentManager("predinf", "json", **options)
        self.manager.notifications.targets = ["phone"]

    def restart(self):
        self.wait(0)
        self.manager = IncidentManager("predinf", "json", **self.options)
        self.manager.notifications.targets = ["phone"]
        rows = [(k, v) for k, v in self.stored.items() if v and not k.startswith(EXCERPTS)]
        return self.manager.restore(rows)

    def wait(self, seconds):
        for _ in range(4):
            self.now += seconds / 4
            self.manager.tick(self.now)
        self.stored |= self.manager.rows.take()
        self.sent += self.manager.take_outbox()

    def start(self, name, kind="level", cadence=600, change=1, severity="alarm", ago=0, linked=()):
        """`ago` is how long before now the last reading came."""
        self.count += 1
        event = AlarmEvent(str(self.count), "start", kind, self.now, "It is odd.", 500, severity)
        times = [self.now - ago - cadence * back for back in (3, 2, 1, 0)]
        clues = find_clues(self.devices.place(name), event, times, [5, 5, 5, 5 + change], linked)
        self.open[name] = report = EventReport(name, event, self.now, clues)
        self.manager.report(report, self.now)
        return self.manager.history.latest(name, event.id)

    def go_silent(self, name, cadence=600, **options):
        return self.start(name, "silent", cadence, **{"ago": 5 * cadence} | options)

    def end(self, *names):
        for name in names or list(self.open):
            start = self.open.pop(name)
            event = AlarmEvent(
                start.event.id,
                "end",
                start.event.kind,
                self.now,
                "Fine.",
                600,
                start.event.severity,
            )
            self.manager.report(EventReport(name, event, self.now, start.clues), self.now)

    def say(self, device, online):
        self.manager.report(AvailabilityReport(device, online, self.now), self.now)

    def survey(self, heard=None, open_ids=None):
        if survey := self.manager.survey(self.now):
            self.manager.review(survey, SurveyAnswer(heard or {}, open_ids or {}), self.now)

    def messages(self, topic="incident"):
        self.wait(0)
        return [json.loads(p.payload) for p in self.sent if p.topic.startswith(f"predinf/{topic}")]

    def events(self, topic="incident"):
        return [message["event"] for message in self.messages(topic)]

    def groups(self):
        """Each group's streams."""
        groups = self.manager.history.grouper.groups.values()
        return sorted(sorted({each.stream for each in group.members.values()}) for group in groups)
