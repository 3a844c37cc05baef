"""The links among a file's streams."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec

from predinf_service.files import Series
from predinf_stream.links.model import STRONG_BITS
from predinf_stream.links.replay import Replayed, replay
from predinf_stream.links.search import as_series, strongest_first, survey
from predinf_stream.links.series import MIN_CHANGES
from predinf_stream.links.target import MAX_ROWS


@dataclass(frozen=True)
class FileLinks:
    rows: list[dict[str, Any]] = field(default_factory=list)  # As in /api/links.
    replayed: dict[str, Replayed] = field(default_factory=dict)
    timed: bool = True

    def sources(self) -> dict[str, list[str]]:
        """Each stream's strong sources."""
        found: dict[str, list[str]] = {}
        for row in self.rows:
            if row["bits"] >= STRONG_BITS:
                found.setdefault(row["target"], []).append(row["source"])
        return found


def find_links(series: Sequence[Series]) -> FileLinks:
    """The list comes from the whole file. Forecasts and alarms use only what came before them."""
    times = {each.name: each.times for each in series if each.times is not None}
    values = {each.name: each.values for each in series if each.name in times or not times}
    # Without times, only the columns of one table are known to be in step.
    if len(values) < 2 or (not times and len(set(map(len, values.values()))) > 1):
        return FileLinks()
    if max(map(len, values.values())) < 2 * MIN_CHANGES:
        return FileLinks(timed=bool(times))
    whole, screened = survey(as_series(values, times or None))
    if max(map(len, values.values())) <= MAX_ROWS:  # Else the screen saw only the end.
        values = {name: values[name] for name in values if name in screened}
    replayed, broke = replay(values, times) if times and values else ({}, {})
    # A link that broke may not show in the file as a whole.
    found = {(link.source, link.target): link for link in (*broke, *whole)}
    still_broken = {(link.source, link.target) for link in broke if broke[link]}
    rows = [
        msgspec.structs.asdict(link) | {"broken": (link.source, link.target) in still_broken}
        for link in strongest_first(found.values())
    ]
    return FileLinks(rows, replayed, bool(times))
