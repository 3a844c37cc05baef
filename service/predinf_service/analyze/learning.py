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
from predinf_service.engine import Summary
from predinf_service.engine.options import StreamOptions
from predinf_service.engine.summary import StreamInfo
from predinf_service.files import Series
from predinf_service.files.series import Floats
from predinf_service.web import views
from predinf_stream import AlarmEvent, Steps, Stream
from predinf_stream.links.replay import Replayed
from predinf_stream.machine.snapshot import Snapshot

CHUNK = 32_768
"""The most readings between two calls of the listeners."""

_STOPS = 24
_SMALLEST_CHUNK = 100
_SEARCHED_IN_FULL = 250_000
"""On a longer series a full search can cost several times all the learning before it."""

_MOST_LEVELS, _SAMPLE = 16, 5_000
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
    snapshot: Snapshot
    measures: views.Json


class LearningPlan(NamedTuple):
    """How one series is to be learned."""

    rule: StreamRule
    sensitivity: float
    timezone: str | None
    with_forecasts: bool = False
    with_stops: bool = False  # The listeners want to see the stream as it grows.
    is_one_of_many: bool = False


def learn(
    series: Series,
    plan: LearningPlan,
    listeners: Sequence[Listener],
    linked: Replayed | None = None,
) -> AnalyzedStream:
    """Scores and learns every reading in order, then searches once more for the machine."""
    # A stream's clock starts in 1970. Moving older records by whole weeks keeps their cycles.
    shift = 0 if series.times is None else _WEEK * math.ceil(max(0, -series.times.min()) / _WEEK)
    rule = plan.rule
    numeric = not isinstance(series.values, list) and rule.kind != "symbol"
    take = _one_by_one if plan.with_forecasts and numeric else _all_at_once
    size = min(CHUNK, max(_SMALLEST_CHUNK, math.ceil(len(series.values) / _STOPS)))
    size = size if plan.with_stops else CHUNK
    # Measurements have no exact machine to find. Among many, theirs is refitted only at the end,
    # much as a busy daemon's would be.
    sample = np.asarray(series.values[:_SAMPLE] if numeric else [])
    measured = len(np.unique(sample)) > min(_MOST_LEVELS, len(sample) / 2)
    refits = not (measured and plan.is_one_of_many and len(series.values) <= CHUNK)
    sensitivity = rule.sensitivity or plan.sensitivity
    try:
        stream = Stream(
            rule.kind, auto_refit=refits, sensitivity=sensitivity, bins=rule.bins, step=rule.step
        )
        StreamOptions.chosen(rule, plan.timezone, series.unit).apply(stream)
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
    is_binned = measured and rule.bins is None  # Bins that the user chose are taken as symbols.
    if refits or stream.status == "ready":
        stream.refit(full=not (is_binned or plan.is_one_of_many) and stream.n <= _SEARCHED_IN_FULL)
    snapshot = stream.snapshot()
    measures = views.measure(snapshot)
    time = stream.time and stream.time - shift
    summary = StreamInfo.of(stream).summary(series.name, measures["information"], time)
    summary.notice = summary.notice and _earlier(summary.notice, shift)
    summary.incident = summary.incident and _earlier(summary.incident, shift)
    alarms = [_earlier(event, shift) for event in stream.take_events(notices=True)]
    return AnalyzedStream(summary, stream, alarms, snapshot, measures)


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
    count = len(part.values)
    steps, forecasts = Steps.blank(count), np.full((3, count), np.nan)
    times = [None] * count if part.times is None else (part.times + shift).tolist()
    inputs = [None] * count if given is None else given.tolist()
    for at, (value, time, own) in enumerate(zip(part.values, times, inputs, strict=True)):
        prediction = stream.predict(given=own)
        if prediction.interval:
            forecasts[:, at] = prediction.expected, *prediction.interval
        if time is not None:
            stream.report_pause(time)
        step = stream.update(value, time, given=own, merge_repeats=part.merge_repeats)
        steps.surprise_bits[at], steps.anomaly_score[at] = step.surprise_bits, step.anomaly_score
        steps.alarm[at], steps.learned[at] = step.alarm, step.learned
    return steps, forecasts


def _earlier(event: AlarmEvent, shift: float) -> AlarmEvent:
    return msgspec.structs.replace(event, time=event.time and event.time - shift)
