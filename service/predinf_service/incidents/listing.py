"""Choosing incidents and groups from the history."""

from collections.abc import Iterable, Sequence
from functools import cache
from operator import attrgetter
from typing import Annotated, Any, Literal

import msgspec

from predinf_service.common.filters import matches_or_above

from .records import Incident
from .summary import GroupSummary, summarise_group

_MOST_ROWS = 5000


class IncidentQuery(msgspec.Struct, forbid_unknown_fields=True):
    stream: str | None = None
    group: str | None = None
    severity: Literal["alarm", "notice"] | None = None
    open: bool | None = None
    since: float | None = None
    until: float | None = None
    search: str = ""
    offset: Annotated[int, msgspec.Meta(ge=0)] = 0
    limit: Annotated[int, msgspec.Meta(ge=0, le=_MOST_ROWS)] = 1000

    def select(self, incidents: Iterable[Incident]) -> list[Incident]:
        """Those that match but for `severity` and `open`, which a group has its own of."""
        found = list(incidents)
        if self.group is not None:
            found = [each for each in found if each.group == self.group]
        if (since := self.since) is not None:
            found = [each for each in found if each.end is None or each.end >= since]
        if (until := self.until) is not None:
            found = [each for each in found if each.start <= until]
        if (pattern := self.stream) is not None:
            start = pattern.replace("#", "+").partition("+")[0].rstrip("/")
            chosen = cache(lambda name: name == pattern or matches_or_above(pattern, name))
            found = [
                each for each in found if each.stream.startswith(start) and chosen(each.stream)
            ]
        for word in self.search.casefold().split():
            found = [each for each in found if word in f"{each.stream} {each.reason}".casefold()]
        return found

    def accepts(self, severity: str, is_open: bool) -> bool:
        return self.severity in (None, severity) and self.open in (None, is_open)


def list_incidents(incidents: Sequence[Incident], query: IncidentQuery) -> dict[str, Any]:
    found = [
        each for each in query.select(incidents) if query.accepts(each.severity, each.end is None)
    ]
    found.sort(key=attrgetter("start"), reverse=True)
    shown = found[query.offset : query.offset + query.limit]
    return {
        "incidents": [each.describe() for each in shown],
        "matched": len(found),
        "total": len(incidents),
    }


def list_groups(incidents: Sequence[Incident], query: IncidentQuery) -> dict[str, Any]:
    """A group matches if any of its incidents does."""
    members: dict[str, list[Incident]] = {}
    for each in incidents:
        members.setdefault(each.group, []).append(each)
    found, open_alarms = [], 0
    chosen = {each.group for each in query.select(incidents)}
    for name, group in members.items():
        main = group if len(group) == 1 else [each for each in group if each.is_alarm] or group
        start, is_open = main[0].start, main[0].end is None
        if len(main) > 1:
            start, is_open = min(m.start for m in main), any(m.end is None for m in main)
        open_alarms += is_open and main[0].is_alarm
        if name in chosen and query.accepts(main[0].severity, is_open):
            found.append((start, name))
    found.sort(reverse=True)
    shown = found[query.offset : query.offset + query.limit]
    groups: list[GroupSummary] = [summarise_group(name, members[name]) for _, name in shown]
    return {
        "groups": groups,
        "matched": len(found),
        "total": len(members),
        "open_alarms": open_alarms,
    }
