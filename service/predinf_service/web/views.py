"""The JSON that describes streams, for the API, the saved report and the terminal alike."""

from collections.abc import Callable, Iterable, Sequence
from typing import Annotated, Any, Literal, NamedTuple, Self

import msgspec

from predinf_service.common.errors import UserError
from predinf_service.common.text import folded, natural_key
from predinf_service.engine import Summary
from predinf_service.engine.history import RECENT_READINGS, History
from predinf_service.engine.summary import Estimate, small_machine
from predinf_stream import Prediction, Stream, information
from predinf_stream.machine.snapshot import Snapshot
from predinf_stream.modes.forecast import Wait
from predinf_stream.symbolise.readings import parsed

Json = dict[str, Any]
Sort = Literal["attention", "name", "time", "n", "states", "predictive_information", "entropy_rate"]

_MODELS_SHOWN = 12
_WORDS_SHOWN = 8


class Selection(msgspec.Struct, forbid_unknown_fields=True):
    """Which streams to list."""

    search: str = ""
    sort: Sort = "name"
    reverse: bool = False
    offset: Annotated[int, msgspec.Meta(ge=0)] = 0
    limit: Annotated[int, msgspec.Meta(ge=0)] | None = None


def _attention(summary: Summary) -> tuple[int, float]:
    """Alarms and then notices, the newest first; then by score."""
    if start := summary.incident or summary.notice:
        return 2 if summary.incident else 1, start.time or start.n
    # Whole tenths, so that the list does not reshuffle with every ordinary reading.
    return 0, max(0.5, round(summary.anomaly_score or 0.0, 1))


def in_order(summaries: Iterable[Summary], sort: Sort) -> list[Summary]:
    """By name, or with the largest first and ties by name."""
    by_name = sorted(summaries, key=lambda summary: natural_key(summary.stream))
    if sort == "name":
        return by_name
    size: Callable[[Summary], Any] = (
        _attention if sort == "attention" else lambda summary: getattr(summary, sort) or 0
    )
    return sorted(by_name, key=size, reverse=True)


def listing(summaries: Sequence[Summary], selection: Selection) -> Json:
    matched = summaries
    for word in folded(selection.search).split():
        matched = [row for row in matched if word in folded(row.stream)]
    ordered = in_order(matched, selection.sort)[:: -1 if selection.reverse else 1]
    return {
        "streams": ordered[selection.offset :][: selection.limit],
        "total": len(summaries),
        "matched": len(matched),
        "learning": sum(row.status == "learning" for row in summaries),
        "incidents": sum(row.incident is not None for row in summaries),
    }


class Moment(NamedTuple):
    """One stream as it is now. Taking it is cheap, and it is then safe in another thread."""

    facts: Json
    snapshot: Snapshot

    @classmethod
    def of(
        cls,
        summary: Summary,
        stream: Stream,
        history: History,
        points: int = RECENT_READINGS,
        given: object = None,
    ) -> Self:
        prediction = stream.predict(given=given)
        facts = msgspec.structs.asdict(summary) | {
            "state": stream.state,
            "modes": [mode._asdict() for mode in stream.modes],
            "time_left": _wait(stream.time_left()),
            "prediction": {
                "next": prediction.probabilities,
                "new_symbol": prediction.new_symbol,
                "expected": prediction.expected,
                "interval": prediction.interval,
            },
            "recent": history.recent(points),
            "alarms": history.alarms,
            "information_history": history.information(),
        }
        return cls(facts, stream.snapshot())

    def describe(self, measures: Json) -> Json:
        return self.facts | {"machine": self.snapshot.machine.to_dict()} | measures


def forecast(stream: Stream, after: float | None, until: str | None, given: object = None) -> Json:
    """What /api/forecast gives. Spans count from `time`, and what is not known yet is None."""
    prediction = stream.predict(after=after, given=given)
    return (prediction._asdict() if prediction else dict.fromkeys(Prediction._fields)) | {
        "time": stream.time,
        "after": after,
        "mode": stream.mode,
        "time_left": _wait(stream.time_left()),
        "until": until,
        "time_until": None if until is None else _wait(stream.time_until(_target(stream, until))),
    }


def _target(stream: Stream, text: str) -> float | str:
    if stream.kind != "number":
        return text
    if not isinstance(number := parsed(text), float):
        raise UserError(f"this stream's readings are numbers, and {text!r} is not one")
    return number


def time_left(stream: Stream, waited: float) -> Json | None:
    """Of the present mode, when no reading has come for `waited` seconds."""
    return None if stream.time is None else _wait(stream.time_left(stream.time + waited))


def _wait(wait: Wait | None) -> Json | None:
    return wait._asdict() if wait else None


def measure(snapshot: Snapshot, previous: Estimate | None = None) -> Json:
    """The slow part of a stream's description."""
    analysis, small = information.Analysis(snapshot), small_machine(snapshot, previous)
    return {
        "small_machine": small and small.to_dict() | {"state": small.state_now(snapshot)},
        "information": analysis.information(),
        "entropy_curve": analysis.entropy_curve(),
        "learning_curve": analysis.learning_curve(),
    }


def describe(summary: Summary, stream: Stream, snapshot: Snapshot, measures: Json) -> Json:
    """What /api/stream gives of a stream with no history."""
    moment = Moment.of(summary, stream, History())._replace(snapshot=snapshot)
    return moment.describe(measures)


def describe_hierarchy(
    snapshot: Snapshot,
    past: int | None = None,
    future: int | None = None,
    states: int | None = None,
) -> Json:
    """What /api/hierarchy gives. With `states`, "model" is the best of at most that many."""
    try:
        hierarchy = information.hierarchy(snapshot, past, future)
        asked = None if states is None else hierarchy.at_most(states)
    except ValueError as error:
        raise UserError(str(error)) from error

    # Each size takes its ids from the size below, so that they hold as states are added.
    machines: dict[int, information.SmallMachine] = {}

    def describe_model(model: information.Model) -> Json:
        if model.states not in machines:
            below = machines[max(machines)] if machines else None
            machines[model.states] = hierarchy.machine(model, below)
        machine = machines[model.states]
        graph = machine.to_dict() | {"state": machine.state_now(snapshot)}
        groups = [
            {
                "probability": group.probability,
                "pasts": group.pasts[:_WORDS_SHOWN],
                "futures": group.futures[:_WORDS_SHOWN],
            }
            for group in hierarchy.groups(model)
        ]
        return _without(model, "assignment") | {"groups": groups, "machine": graph}

    best = hierarchy.at_most(hierarchy.best_states)
    shown = [m for i, m in enumerate(hierarchy.models) if i < _MODELS_SHOWN or m is best]
    answer = _without(hierarchy, "histories", "futures", "joint", "moves")
    answer["models"] = [describe_model(model) for model in shown]
    return as_received(answer | ({"model": describe_model(asked)} if asked else {}))


def _without(record: msgspec.Struct, *fields: str) -> Json:
    return {name: getattr(record, name) for name in record.__struct_fields__ if name not in fields}


def as_received(description: Json) -> Json:
    """As a client of the API would see it: tuples become lists, and NaN becomes None."""
    return msgspec.json.decode(msgspec.json.encode(description), type=Json)
