"""Runs one series through a stream."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import msgspec
import numpy as np

from predinf_service.common.errors import UserError
from predinf_service.decode import StreamRule
from predinf_service.engine import Summary, summarise
from predinf_service.engine.options import StreamOptions
from predinf_service.files import Series
from predinf_service.files.series import Floats
from predinf_stream import AlarmEvent, Steps, Stream
from predinf_stream.links.replay import Replayed

CHUNK = 32_768
"""The most readings between two calls of the listeners."""

_STOPS = 24
_SMALLEST_CHUNK = 100
_SEARCHED_IN_FULL = 250_000
"""On a longer series a full search can cost several times all the learning before it."""

_WEEK = 7 * 86_400


class Chunk(NamedTuple):
    """Part of a series, with each reading's results."""

    stream: Stream
    series: Series
    start: int
    steps: Steps
    forecasts: Floats
    """Rows of expected, low and high, made before each reading. NaN where there is none."""


Listener = Callable[[Chunk], None]


@dataclass(frozen=True)
class AnalyzedStream:
    """A stream that has seen a whole series."""

    summary: Summary
    stream: Stream
    events: list[AlarmEvent]


def learn(
    series: Series,
    rule: StreamRule,
    sensitivity: float,
    timezone: str | None,
    listeners: Sequence[Listener],
    with_forecasts: bool = False,
    linked: Replayed | None = None,
) -> AnalyzedStream:
    """Scores and learns every reading in order, then searches once more for the machine."""
    # A stream's clock starts in 1970. Moving older records by whole weeks keeps their cycles.
    shift = 0 if series.times is None else _WEEK * math.ceil(max(0, -series.times.min()) / _WEEK)
    numeric = not isinstance(series.values, list) and rule.kind != "symbol"
    take = _one_by_one if with_forecasts and numeric else _all_at_once
    size = min(CHUNK, max(_SMALLEST_CHUNK, math.ceil(len(series.values) / _STOPS)))
    try:
        stream = Stream(
            rule.kind, sensitivity=rule.sensitivity or sensitivity, bins=rule.bins, step=rule.step
        )
        StreamOptions.chosen(rule, timezone, series.unit).apply(stream)
        events = {at + 1: event for at, event in linked.events} if linked else {}
        stops = {*range(0, len(series.values), size), *events, len(series.values)}
        for start, stop in pairwise(sorted(stops)):
            part = series.part(start, stop)
            given = linked.given[start:stop] if linked and numeric else None
            chunk = Chunk(stream, part, start, *take(stream, part, shift, given))
            if stop in events and part.times is not None:
                chunk.steps.alarm[-1] |= events[stop].apply(stream, float(part.times[-1]) + shift)
            for listener in listeners:
                listener(chunk)
    except ValueError as error:
        raise UserError(f"{series.name}: {error}") from None
    stream.refit(full=stream.n <= _SEARCHED_IN_FULL)
    summary = summarise(series.name, stream, time=stream.time and stream.time - shift)
    summary.notice = summary.notice and _earlier(summary.notice, shift)
    summary.incident = summary.incident and _earlier(summary.incident, shift)
    return AnalyzedStream(
        summary, stream, [_earlier(event, shift) for event in stream.take_events(notices=True)]
    )


def _extend(stream: Stream, part: Series, shift: float, given: Floats | None) -> Steps:
    times = None if part.times is None else part.times + shift
    return stream.extend(
        part.values, times, given=given, merge_repeats=part.merge_repeats, report_silence=True
    )


def _all_at_once(
    stream: Stream, part: Series, shift: float, given: Floats | None
) -> tuple[Steps, Floats]:
    return _extend(stream, part, shift, given), np.broadcast_to(np.nan, (3, len(part.values)))


def _one_by_one(
    stream: Stream, part: Series, shift: float, given: Floats | None
) -> tuple[Steps, Floats]:
    forecasts = np.full((3, len(part.values)), np.nan)
    steps = []
    for at in range(len(part.values)):
        own = None if given is None else given[at : at + 1]
        prediction = stream.predict(given=None if own is None else own[0])
        if prediction.interval:
            forecasts[:, at] = prediction.expected, *prediction.interval
        steps.append(_extend(stream, part.part(at, at + 1), shift, own))
    return Steps(*map(np.concatenate, zip(*steps, strict=True))), forecasts


def _earlier(event: AlarmEvent, shift: float) -> AlarmEvent:
    return msgspec.structs.replace(event, time=event.time and event.time - shift)
