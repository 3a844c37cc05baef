"""A stream's forecast at a row of times ahead, for drawing."""

from collections.abc import Iterator
from itertools import pairwise
from statistics import median

from predinf_service.engine.history import RECENT_READINGS, History
from predinf_service.web.views import Json
from predinf_stream import Stream
from predinf_stream.phrases import DAY

_POINTS = 48
_MOST_READINGS = 2000


def outlook(stream: Stream, history: History) -> Iterator[Json]:
    """Each point is worked out as it is taken. There are none for a stream that has no times."""
    if stream.status != "ready" or stream.time is None or not (reach := _reach(stream, history)):
        return
    for point in range(1, _POINTS + 1):
        if (found := stream.predict(after=(after := reach * point / _POINTS))) is None:
            return
        if found.interval:
            yield {"after": after, "expected": found.expected, "interval": found.interval}
        else:
            yield {"after": after, "probabilities": found.probabilities}


def _reach(stream: Stream, history: History) -> float:
    """A round and a half of its modes; or else a day, if it has been watched for long enough."""
    if modes := stream.modes:
        return 1.5 * sum(mode.duration for mode in modes)
    rows = history.rows_recorded
    times = history.excerpt(rows - RECENT_READINGS, rows).time if stream.kind == "number" else []
    pause = median(b - a for a, b in pairwise(times)) if len(times) > 1 else 0.0
    reach = max(pause, 0.0) * min(stream.n / 4, _MOST_READINGS)
    return min(reach, max(DAY, _POINTS * pause))
