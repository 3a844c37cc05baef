"""The web page as one self-contained file, for streams that were read from a file."""

from collections.abc import Sequence
from typing import NamedTuple, get_args

import msgspec

from predinf_service.common.errors import UserError
from predinf_service.engine import Summary
from predinf_service.engine.history import RECENT_READINGS, History
from predinf_service.web import views
from predinf_service.web.page import saved_page
from predinf_stream import Stream

_POINTS_IN_ALL = 100_000  # About 10 MB, however many streams share them.


class Subject(NamedTuple):
    summary: Summary
    stream: Stream
    history: History


def render_report(title: str, subjects: Sequence[Subject], skipped: Sequence[object] = ()) -> str:
    """`skipped` holds records with a name, a reason and a count."""
    by_name = {subject.summary.stream: subject for subject in subjects}
    listing = views.listing([subject.summary for subject in subjects], views.Selection())
    rows: list[Summary] = listing["streams"]
    place = {row.stream: index for index, row in enumerate(rows)}
    points = max(RECENT_READINGS, min(views.POINTS_DRAWN, _POINTS_IN_ALL // max(1, len(rows))))
    data = {
        "title": title,
        "listing": listing,
        "orders": {
            sort: [place[row.stream] for row in views.in_order(rows, sort)]
            for sort in get_args(views.Sort)
        },
        "details": [views.describe(*by_name[row.stream], points) for row in rows],
        "hierarchies": [_hierarchy(by_name[row.stream].stream) for row in rows],
        "skipped": {"skipped": skipped},
    }
    return saved_page(msgspec.json.encode(data))


def _hierarchy(stream: Stream) -> views.Json:
    try:
        return views.describe_hierarchy(stream.snapshot())
    except UserError as error:
        return {"error": str(error)}
