"""Choosing incidents and groups from the history."""

from collections.abc import Iterable, Sequence
from functools import cache
from operator import attrgetter
from typing import Annotated, Any, Literal

import msgspec

from predinf_service.common.filters import matches_or_above
from predinf_service.common.text import folded

from .groups import IncidentGroup
from .records import Incident
from .summary import summarise_group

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
        for word in folded(self.search).split():
            found = [e for e in found if word in folded(e.stream) or word in folded(e.reason)]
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


def list_groups(
    incidents: Sequence[Incident], groups: Sequence[IncidentGroup], query: IncidentQuery
) -> dict[str, Any]:
    """A group matches if any of its incidents does. It only reads, so any thread may call it."""
    chosen = {each.group for each in query.select(incidents)}
    found = [
        group
        for group in groups
        if group.id in chosen
        and query.accepts("alarm" if group.has_alarm else "notice", group.active)
    ]
    found.sort(key=attrgetter("start"), reverse=True)
    shown = [(g.id, list(g.members.values())) for g in found[query.offset :][: query.limit]]
    return {
        "groups": [summarise_group(name, members) for name, members in shown if members],
        "matched": len(found),
        "total": len(groups),
        "open_alarms": sum(bool(group.open_alarms) for group in groups),
    }
