"""The links among a file's streams."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec

from predinf_service.files import Series
from predinf_stream import links
from predinf_stream.links.model import STRONG_BITS
from predinf_stream.links.replay import Replayed, replay
from predinf_stream.links.search import strongest_first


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
    if len(times) > 1:
        values = {each.name: each.values for each in series if each.name in times}
        (replayed, broke), whole = replay(values, times), links(values, times)
    elif not times and len(series) > 1 and len({len(each.values) for each in series}) == 1:
        replayed, broke, whole = {}, {}, links({each.name: each.values for each in series})
    else:
        return FileLinks()
    # A link that broke may not show in the file as a whole.
    found = {(link.source, link.target): link for link in (*broke, *whole)}
    still_broken = {(link.source, link.target) for link in broke if broke[link]}
    rows = [
        msgspec.structs.asdict(link) | {"broken": (link.source, link.target) in still_broken}
        for link in strongest_first(found.values())
    ]
    return FileLinks(rows, replayed, bool(times))
