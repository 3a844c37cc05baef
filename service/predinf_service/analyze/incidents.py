"""A file's incidents, grouped as the daemon would group them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from predinf_service.files import Series
from predinf_service.incidents.availability import Availability
from predinf_service.incidents.clues import READINGS_BEFORE, find_clues
from predinf_service.incidents.devices import Devices, prefixes
from predinf_service.incidents.groups import group_past
from predinf_service.incidents.records import AvailabilityReport, Clues, EventReport, Incident
from predinf_service.incidents.rows import Rows
from predinf_service.incidents.summary import summarise_group
from predinf_stream import AlarmEvent


@dataclass(frozen=True)
class FileIncidents:
    """As in the API, but oldest first. `start` and `end` are None if the file has no times."""

    incidents: list[dict[str, Any]]
    groups: list[dict[str, Any]]


def find_incidents(
    streams: Sequence[tuple[Series, Sequence[AlarmEvent]]],
    availability: Sequence[AvailabilityReport] = (),
    sources: Mapping[str, Sequence[str]] = {},
) -> FileIncidents:
    """`sources` names the streams that predict each stream."""
    devices = Devices()
    for series, _ in streams:
        devices.add(series.name, series.topic or series.name)
    reports = list(_offline(availability, [series for series, _ in streams]))
    for series, events in streams:
        reports += _reports(series, events, devices, sources.get(series.name, ()))
    incidents = _pair(reports)
    groups = [summarise_group(g.id, list(g.members.values())) for g in group_past(incidents)]
    untimed = {series.name for series, _ in streams if series.times is None}
    no_times = {"start": None, "end": None}
    return FileIncidents(
        [
            each.describe() | (no_times if each.stream in untimed else {})
            for each in sorted(incidents, key=lambda each: each.start)
        ],
        [
            msgspec.structs.asdict(each)
            | (no_times | {"end_reason": None} if each.streams[0] in untimed else {})
            for each in sorted(groups, key=lambda each: each.start)
        ],
    )


def _reports(
    series: Series, events: Sequence[AlarmEvent], devices: Devices, linked: Sequence[str]
) -> Iterator[EventReport]:
    """Where there are no times, a reading's number stands in for its time."""
    if not events:
        return
    place = devices.place(series.name)
    times = series.times
    latest = None if times is None else np.maximum.accumulate(times)
    for event in events:
        time = float(event.n) if event.time is None else event.time
        clues = Clues(place)
        if event.event == "start":
            stop = (
                min(int(time), len(series.values))
                if latest is None
                else int(np.searchsorted(latest, time, "right"))
            )
            rows = slice(max(0, stop - READINGS_BEFORE), stop)
            values = series.values[rows]
            clock = np.arange(rows.start, stop) + 1.0 if times is None else times[rows]
            before = clock.tolist(), values if isinstance(values, list) else values.tolist()
            clues = find_clues(place, replace(event, time=time), *before, linked)
        yield EventReport(series.name, event, time, clues)


def _pair(reports: Iterable[EventReport]) -> list[Incident]:
    found: dict[tuple[str, str], Incident] = {}
    for report in reports:
        key = report.stream, report.event.id
        if report.event.event == "start":
            found[key] = report.incident()
        elif key in found:
            found[key].end, found[key].end_reason = report.time, report.event.reason
    return list(found.values())


def _offline(
    messages: Sequence[AvailabilityReport], streams: list[Series]
) -> Iterator[EventReport]:
    """Plays each device's messages to the daemon's own logic, with the readings between them."""
    by_device: dict[str, list[AvailabilityReport]] = {}
    for message in messages:
        by_device.setdefault(message.device, []).append(message)
    clocks: dict[str, list[Any]] = {}
    for series in streams:
        for device in prefixes(series.name) if series.times is not None else ():
            if device in by_device:
                clocks.setdefault(device, []).append(series.times)
    times = [series.times[-1] for series in streams if series.times is not None]
    file_end = float(max([*times, *(each.time for each in messages)], default=0.0))
    for device, parts in clocks.items():
        heard, own = np.unique(np.concatenate(parts)).tolist(), by_device[device]
        availability = Availability(Rows())
        for message, until in zip(own, [*(each.time for each in own[1:]), file_end], strict=True):
            yield from availability.note(message)
            yield from availability.play(device, heard, until)
