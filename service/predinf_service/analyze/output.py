"""Prints what was found in a file, as text or as JSON."""

import sys
from dataclasses import dataclass
from typing import Any

import msgspec
from rich.console import Console

from predinf_service.common.errors import UserError
from predinf_service.engine import Skipped
from predinf_service.terminal import render
from predinf_service.terminal.incidents import print_file_incidents
from predinf_service.terminal.links import print_links
from predinf_service.web import views

from .incidents import FileIncidents
from .learning import AnalyzedStream
from .links import FileLinks

_SKIPS_SHOWN = 50


@dataclass(frozen=True)
class Findings:
    streams: list[AnalyzedStream]
    incidents: FileIncidents
    links: FileLinks
    skipped: list[Skipped]
    hierarchy: dict[str, int] | None
    """The lengths and the size asked for, or None if no hierarchy is wanted."""

    def describe(self, learned: AnalyzedStream) -> dict[str, Any]:
        """As /api/stream, with no recent readings or alarms."""
        detail = views.describe(learned.summary, learned.stream, learned.snapshot, learned.measures)
        detail["mean_surprise_bits"] = learned.stream.mean_surprise_bits
        if self.hierarchy is not None:
            try:
                detail["hierarchy"] = views.describe_hierarchy(learned.snapshot, **self.hierarchy)
            except UserError as error:
                if len(self.streams) == 1:
                    raise
                detail["hierarchy_error"] = str(error)
        return detail


def print_json(findings: Findings, warnings: list[str]) -> None:
    empty = ("recent", "alarms", "information_history")
    streams = [
        {key: value for key, value in findings.describe(learned).items() if key not in empty}
        for learned in findings.streams
    ]
    document = {
        "streams": streams,
        "incidents": findings.incidents.incidents,
        "groups": findings.incidents.groups,
        "links": findings.links.rows,
        "skipped": findings.skipped,
        "warnings": warnings,
    }
    sys.stdout.buffer.write(msgspec.json.encode(document) + b"\n")


def print_text(findings: Findings, details: bool) -> None:
    console = Console(highlight=False)
    if len(findings.streams) == 1 or details or findings.hierarchy is not None:
        for detail in map(views.as_received, map(findings.describe, findings.streams)):
            render.print_stream(console, detail, detail.get("hierarchy"))
            if "hierarchy_error" in detail:
                console.print(render.plain(f"No hierarchy: {detail['hierarchy_error']}"))
            console.print()
    if len(findings.streams) > 1:
        summaries = msgspec.to_builtins([learned.summary for learned in findings.streams])
        console.print(render.streams_table(summaries), "")
    if findings.links.rows:
        print_links(console, findings.links.rows, findings.links.timed)
        console.print()
    if skipped := findings.skipped:
        console.print(render.skipped_table(msgspec.to_builtins(skipped[:_SKIPS_SHOWN])))
        more = len(skipped) - _SKIPS_SHOWN
        console.print(f"and {more:,} more, which --json lists\n" if more > 0 else "")
    print_file_incidents(console, findings.incidents.groups, findings.incidents.incidents)
