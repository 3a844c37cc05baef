"""A group in a sentence, and as the API gives it."""

from collections.abc import Sequence
from itertools import takewhile
from operator import attrgetter

import msgspec

from predinf_stream.phrases import duration

from .records import OUTAGES, Incident

_STREAMS_LISTED = 1000


class GroupSummary(msgspec.Struct, gc=False):
    id: str
    severity: str
    kind: str
    reason: str
    start: float
    end: float | None
    end_reason: str | None
    open: bool
    streams: list[str]
    devices: int
    incidents: int
    open_incidents: int
    acknowledged: bool
    muted: bool
    imported: bool


def summarise_group(name: str, members: Sequence[Incident]) -> GroupSummary:
    """Its alarms speak for a group, or its notices if it has none."""
    by_start = sorted(members, key=attrgetter("start"))
    main = [each for each in by_start if each.is_alarm] or by_start
    first, is_open = main[0], any(each.end is None for each in main)
    last = None if is_open else max(main, key=attrgetter("end"))
    streams = list(dict.fromkeys(each.stream for each in (*main, *by_start)))
    devices = _devices(by_start)
    return GroupSummary(
        name,
        first.severity,
        first.kind,
        _reason(main, by_start),
        first.start,
        last.end if last else None,
        _end_reason(first, last, len(main)) if last else None,
        is_open,
        streams[:_STREAMS_LISTED],
        len(devices),
        len(members),
        sum(each.end is None for each in members),
        all(each.acknowledged for each in main),
        all(each.muted for each in main),
        first.imported,
    )


def _devices(incidents: Sequence[Incident]) -> list[str]:
    """A gateway that is offline is not one more of the devices behind it."""
    seen = [each for each in incidents if each.kind != "offline"] or incidents
    return list(dict.fromkeys(each.clues.place.device for each in seen))


def _reason(main: Sequence[Incident], members: Sequence[Incident]) -> str:
    first = main[0]
    if first.kind in OUTAGES:
        outages = [each for each in members if each.kind in OUTAGES]
        offline = [each.stream for each in outages if each.kind == "offline"]
        if len(offline) == len(outages):
            return f"{_who(_devices(outages))} went offline."
        if len({each.stream for each in outages}) > 1:
            said = f" {_who(list(dict.fromkeys(offline)))} went offline." if offline else ""
            return f"{_who(_devices(outages))} went silent.{said}"
    detail, devices = f"{first.stream}: {first.reason}", _devices(main)
    if len(devices) == 1:
        return detail
    return f"{_who(devices)} are in trouble together. First was {detail}"


def _who(devices: Sequence[str]) -> str:
    if len(devices) <= 2:
        return " and ".join(devices)
    levels = zip(*(device.split("/") for device in devices), strict=False)
    shared = "/".join(same[0] for same in takewhile(lambda level: len(set(level)) == 1, levels))
    return f"{len(devices):,} devices" + (f" under {shared}" if shared else "")


def _end_reason(first: Incident, last: Incident, count: int) -> str:
    assert last.end is not None
    whose = f"Last was {last.stream}: " if count > 1 else ""
    if onset := first.clues.onset:  # A silence is noticed some time after it begins.
        over = f"Over after {duration(max(0.0, last.end - min(onset[1], first.start)))}."
    else:
        over = f"Over {duration(max(0.0, last.end - first.start))} after it was found."
    return f"{over} {whose}{last.end_reason}"
