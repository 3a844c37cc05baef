"""Turns the streams' alarm events into reports, with the readings before and after each."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from predinf_service.incidents.clues import READINGS_BEFORE, find_clues
from predinf_service.incidents.devices import Devices
from predinf_service.incidents.records import Clues, EventReport, ExcerptReport, Place, Report
from predinf_stream import AlarmEvent

from .excerpts import pack_machine
from .summary import readable_machine
from .tracked import Tracked

_READINGS_AFTER_START, _READINGS_AFTER_END = 100, 20


@dataclass(slots=True)
class _Awaited:
    """An excerpt that is still filling. Its bounds count the rows of the stream's history."""

    alarm_id: str
    part: str
    first: int
    last: int
    began: float
    reported: int = 0
    next_time: float = 0.0


class Reporter:
    def __init__(self, send: Callable[[Report, float], None]) -> None:
        self._send = send
        self.devices = Devices()
        self.following: dict[Tracked, list[_Awaited]] = {}

    def add(self, tracked: Tracked) -> None:
        self.devices.add(tracked.name, tracked.topic)

    def remove(self, tracked: Tracked) -> None:
        self.devices.remove(tracked.name)
        self.following.pop(tracked, None)

    def note(
        self,
        tracked: Tracked,
        events: Iterable[AlarmEvent],
        now: float,
        linked: Sequence[str] = (),
        imported_from: Place | None = None,
    ) -> None:
        """`linked` names the streams that predict this one."""
        name, history = tracked.name, tracked.history
        place, imported = imported_from or self.devices.place(name), imported_from is not None
        for event in events:
            assert event.time is not None
            row = history.rows_recorded - (tracked.n - event.n)
            if event.event == "start":
                before = history.excerpt(row - READINGS_BEFORE, row)
                clues = find_clues(
                    place, event, before.time, before.value, linked, tracked.last_seen
                )
                self._send(EventReport(name, event, event.time, clues, imported), now)
                self._send(ExcerptReport(name, event.id, "before", before.to_bytes()), now)
                if event.kind != "silent" and (machine := readable_machine(tracked.stream)):
                    self._send(ExcerptReport(name, event.id, "machine", pack_machine(machine)), now)
                awaited = _Awaited(event.id, "after", row, row + _READINGS_AFTER_START, now, row)
                self.following.setdefault(tracked, []).append(awaited)
            else:
                self._send(EventReport(name, event, event.time, Clues(place), imported), now)
                self._await_end(tracked, event.id, row, now)

    def _await_end(self, tracked: Tracked, alarm_id: str, row: int, now: float) -> None:
        following, last = self.following.setdefault(tracked, []), row + _READINGS_AFTER_END
        for awaited in following:
            if awaited.alarm_id == alarm_id and last <= awaited.last:
                awaited.last, awaited.began, awaited.next_time = last, now, now
                return
        following.append(_Awaited(alarm_id, "end", row - READINGS_BEFORE, last, now))

    def follow(self, tracked: Tracked, now: float, unfinished_too: bool = False) -> None:
        """Report the excerpts that are full, before the history's ring loses their rows."""
        history, following = tracked.history, self.following[tracked]
        rows = history.rows_recorded
        for each in following:
            is_due = rows >= each.last or (unfinished_too and now >= each.next_time)
            if is_due and rows > each.reported:
                readings = history.excerpt(each.first, each.last).to_bytes()
                self._send(ExcerptReport(tracked.name, each.alarm_id, each.part, readings), now)
                # Ever more seldom, since each one is written again in full.
                each.reported, each.next_time = rows, now + (now - each.began) / 2
        following[:] = [each for each in following if rows < each.last]
        if not following:
            del self.following[tracked]

    def tick(self, streams: Iterable[Tracked], now: float) -> None:
        for tracked in streams:
            if tracked in self.following:
                self.follow(tracked, now, unfinished_too=True)

    def note_past(self, tracked: Tracked, now: float) -> None:
        """Report the alarms that a stream from before the fleet's history kept for itself."""
        place, opened = self.devices.place(tracked.name), tracked.info().incident
        events = tracked.history.alarms
        if opened and all(event.id != opened.id for event in events):
            events.append(opened)
        ended = {event.id for event in events if event.event == "end"}
        for event in events:
            event = replace(event, time=tracked.last_seen) if event.time is None else event
            assert event.time is not None
            is_open = opened is not None and event.id == opened.id
            if is_open or event.id in ended:
                clues = find_clues(place, event, (), ())
                self._send(EventReport(tracked.name, event, event.time, clues, True, is_open), now)
