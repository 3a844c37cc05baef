"""Turns a device's own word that it is offline into an incident."""

import math
from bisect import bisect_right
from collections.abc import Container, Iterable, Sequence

import msgspec

from predinf_stream import AlarmEvent

from .devices import prefixes
from .records import AvailabilityReport, Clues, EventReport, Place, short_hash
from .rows import Rows

_GRACE_SECONDS = 20.0  # A device that is back by then has only restarted.
_STRAGGLER_SECONDS = 5.0  # A last reading may arrive just after the word.
_WILL_SECONDS = 120.0  # A broker notices a lost client only after its keep-alive.
_ABSENCES_KEPT = 8
_MOST_DEVICES = 20_000


class DeviceState(msgspec.Struct, gc=False):
    device: str
    offline_since: float | None = None
    raised: bool = False
    absences: list[float] = []
    back_at: float = -math.inf

    @property
    def overdue_at(self) -> float:
        """An absence that has come twice is a habit, as when a device sleeps between readings."""
        assert self.offline_since is not None
        usual = sorted([0.0, 0.0, *self.absences])[-2]
        return self.offline_since + max(_GRACE_SECONDS, 2 * usual)

    def report(self, event: str, time: float, reason: str) -> EventReport:
        since = self.offline_since
        assert since is not None
        clues = Clues(Place(self.device, ""), onset=(since - _WILL_SECONDS, since))
        alarm = AlarmEvent(f"offline-{int(since)}", event, "offline", time, reason)
        return EventReport(self.device, alarm, time, clues)


class Availability:
    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self._states: dict[str, DeviceState] = {}  # Longest unchanged first.
        self._offline: dict[str, DeviceState] = {}

    def restore(self, state: DeviceState) -> None:
        self._states[state.device] = state
        if state.offline_since is not None:
            self._offline[state.device] = state

    def note(self, report: AvailabilityReport) -> list[EventReport]:
        state = self._states.get(report.device) or DeviceState(report.device)
        if report.online:
            return self._back(state, report.time, "It is online again.")
        if state.offline_since is None and report.time > state.back_at and self._has_room(state):
            state.offline_since = report.time
            self._offline[state.device] = state
            self._save(state)
        return []

    def overdue(self, now: float) -> set[str]:
        """The devices that `review` needs to know of."""
        return {name for name, s in self._offline.items() if s.raised or now >= s.overdue_at}

    def review(self, devices: set[str], heard: dict[str, float]) -> list[EventReport]:
        """`heard` has the last reading's time for each of `devices` that has learned streams."""
        reports = []
        for state in [self._offline[name] for name in sorted(devices) if name in self._offline]:
            since, last = state.offline_since, heard.get(state.device)
            assert since is not None
            if last is None:
                reports += self._back(state, state.overdue_at, "It is no longer watched.", False)
            elif last > since + _STRAGGLER_SECONDS:
                reports += self._back(state, last, "Its readings have come back.")
            elif not state.raised:
                state.raised = True
                self._save(state)
                reports.append(state.report("start", since, "It has said that it is offline."))
        return reports

    def play(self, device: str, readings: Sequence[float], until: float) -> list[EventReport]:
        """For a recording: what reviews up to `until` would have found. `readings` are times."""
        state = self._offline.get(device)
        if not state or state.offline_since is None or readings[0] > state.offline_since:
            return self.review({device}, {})
        after = bisect_right(readings, state.offline_since + _STRAGGLER_SECONDS)
        resumed = float(readings[after]) if after < len(readings) else math.inf
        reports = []
        if state.overdue_at < min(resumed, until):
            reports += self.review({device}, {device: state.offline_since})
        if resumed < until:
            reports += self.review({device}, {device: resumed})
        return reports

    def accept(self, device: str, seconds: float) -> None:
        """The user says that an absence this long is normal."""
        if state := self._states.get(device):
            state.absences = [*state.absences, seconds, seconds][-_ABSENCES_KEPT:]
            self._save(state)

    def _back(
        self, state: DeviceState, time: float, reason: str, learn: bool = True
    ) -> list[EventReport]:
        if state.offline_since is None or time < state.offline_since:
            return []
        reports = [state.report("end", time, reason)] if state.raised else []
        if learn:
            state.back_at = time
            state.absences = [*state.absences, time - state.offline_since][-_ABSENCES_KEPT:]
        state.offline_since, state.raised = None, False
        del self._offline[state.device]
        self._save(state)
        return reports

    def _has_room(self, state: DeviceState) -> bool:
        if state.device in self._states or len(self._states) < _MOST_DEVICES:
            return True
        if len(self._offline) == len(self._states):
            return False
        idlest = next(name for name in self._states if name not in self._offline)
        del self._states[idlest]
        self._rows.remove(_key(idlest))
        return True

    def _save(self, state: DeviceState) -> None:
        self._states.pop(state.device, None)
        self._states[state.device] = state
        self._rows.put(_key(state.device), state)


def _key(device: str) -> str:
    return f"device.{short_hash(device)}"


def last_heard(devices: Container[str], streams: Iterable[tuple[str, float]]) -> dict[str, float]:
    """For each device, the latest time among the streams at or below its name."""
    heard: dict[str, float] = {}
    for name, time in streams:
        for device in prefixes(name):
            if device in devices:
                heard[device] = max(time, heard.get(device, time))
    return heard
