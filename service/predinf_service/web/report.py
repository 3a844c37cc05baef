"""The web page as one self-contained file, for streams that were read from a file."""

import base64
import gzip
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

import msgspec
import numpy as np

from predinf_service.common.errors import UserError
from predinf_service.engine import Summary
from predinf_service.engine.history import RECENT_READINGS, History
from predinf_service.web import views
from predinf_service.web.outlook import outlook
from predinf_service.web.page import saved_page
from predinf_service.web.views import Json
from predinf_stream import Stream

READINGS_IN_ALL = 400_000  # About 8 MB, however many streams share them.

Axis = Literal["date", "elapsed", "count"]


class Subject(NamedTuple):
    summary: Summary
    stream: Stream
    history: History
    axis: Axis = "date"
    """What its times are: dates, seconds from some start, or the numbers of its readings."""
    machines: Mapping[str, Json] = {}
    """The machine as it was before each incident, by the stream's own id for that."""


@dataclass(frozen=True)
class Report:
    """Its lists hold what the API's do, with `incidents` and `groups` oldest first."""

    title: str
    subjects: Sequence[Subject]
    timezone: str | None = None
    incidents: Sequence[Json] = ()
    groups: Sequence[Json] = ()
    links: Sequence[object] = ()
    skipped: Sequence[object] = ()
    warnings: Sequence[str] = ()


def render_report(report: Report) -> str:
    by_name = {subject.summary.stream: subject for subject in report.subjects}
    listing = views.listing([each.summary for each in report.subjects], views.Selection())
    rows: list[Summary] = listing["streams"]
    place = {row.stream: index for index, row in enumerate(rows)}
    orders = {sort: views.in_order(rows, sort) for sort in get_args(views.Sort)}
    alarms = Counter(each["stream"] for each in report.incidents if each["severity"] == "alarm")
    orders["attention"].sort(key=lambda row: -alarms[row.stream])
    points = max(RECENT_READINGS, READINGS_IN_ALL // max(1, len(rows)))
    data = {
        "title": report.title,
        "timezone": report.timezone or "UTC",
        "listing": listing,
        "orders": {sort: [place[row.stream] for row in order] for sort, order in orders.items()},
        "streams": [_describe(by_name[row.stream], points) for row in rows],
        "incidents": report.incidents[::-1],
        "groups": report.groups[::-1],
        "links": report.links,
        "skipped": report.skipped,
        "warnings": report.warnings,
    }
    return saved_page(msgspec.json.encode(data))


def _describe(subject: Subject, points: int) -> Json:
    summary, stream, history, axis, machines = subject
    moment = views.Moment.of(summary, stream, history, points)
    detail = moment.describe(views.measure(moment.snapshot))
    recent = msgspec.structs.asdict(detail["recent"])
    return {
        "axis": axis,
        "machines": machines,
        "hierarchy": _hierarchy(stream),
        "outlook": list(outlook(stream, history)),
        "packed": _pack(detail | {"recent": _rounded(recent)}),
    }


def _rounded(recent: Json) -> Json:
    """Estimates lose the digits that mean nothing, which would be most of the file."""
    widths = np.subtract(recent["high"], recent["low"])
    widths = widths[np.isfinite(widths) & (widths > 0)]
    decimals = 3 - math.floor(math.log10(np.quantile(widths, 0.1))) if len(widths) else 12
    digits = dict.fromkeys(("expected", "low", "high"), min(max(decimals, 0), 100))
    digits |= {"surprise_bits": 2, "anomaly_score": 2}
    return recent | {name: np.round(recent[name], n).tolist() for name, n in digits.items()}


def _pack(detail: Json) -> str:
    """The browser unpacks a stream when it is opened."""
    return base64.b64encode(gzip.compress(msgspec.json.encode(detail), 5, mtime=0)).decode()


def _hierarchy(stream: Stream) -> Json:
    try:
        return views.describe_hierarchy(stream.snapshot())
    except UserError as error:
        return {"error": str(error)}
