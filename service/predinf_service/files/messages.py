"""Files of messages, MQTT logs and JSON lines, which go through the daemon's own decoder."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec
import numpy as np
import polars as pl
from msgspec.structs import replace

from predinf_service.common.errors import UserError
from predinf_service.decode import Decoded, Decoder, Outcome, Reason, Reception, Value, receive
from predinf_service.decode.availability import read_availability
from predinf_service.decode.keys import Role, key_role, snake_case
from predinf_service.decode.payloads import read_json
from predinf_service.decode.results import Refusal

from .columns import find
from .dates import STAMP, to_seconds
from .grid import TIME_HEADING, Grid
from .series import MAX_STREAMS, FileContents, Options, Series

_LOG_LINE = re.compile(
    rf"(?:\[?(?P<time>{STAMP}|\d{{9,}}(?:\.\d+)?)\]? *(?P<mark>[\t ,;|])\s*)?(?P<message>.*)",
    re.IGNORECASE,
)
_TOPIC = re.compile(r'(?=.*[^\W\d])[^,;"{}\t]*/[^,;"{}\t]*')
_JSON_START = re.compile(r" (\[ ?)?\{")
_PAYLOAD_HEADINGS = ("payload", "message")


_MOST_PASSES = 4


class _Logged(NamedTuple):
    topic: str | None  # None for a JSON record that is no MQTT message.
    payload: bytes
    retained: bool = False


@dataclass
class _Gathered:
    topic: str
    reception: Reception = field(default_factory=Reception)
    values: list[Value] = field(default_factory=list)
    times: list[float | None] = field(default_factory=list)
    merge_repeats: bool = True


def is_mqtt_log(lines: list[str]) -> bool:
    """Whether most lines are a topic and a payload, perhaps after a time, and with no heading."""
    found = [_is_message(line) for line in lines]
    return 2 * sum(found) > len(lines) and (found[0] or not re.search("[\t,;|]", lines[0]))


def _is_message(line: str) -> bool:
    _, topic, payload = _split_log_line(line)
    if payload.startswith(('{"', '[{"')) and payload.endswith(("}", "}]")):
        return "," not in topic
    blank_separated = not re.search("[,;|]", line.rpartition(payload or line)[0])
    return bool(payload and "\t" not in payload and blank_separated and _TOPIC.fullmatch(topic))


def read_mqtt_log(text: str, options: Options, contents: FileContents) -> None:
    """Lines of `[time] topic payload`, as `mosquitto_sub -v` and most loggers write them."""
    lines = (_split_log_line(line) for line in text.split("\n") if line.strip())
    _read_messages(lines, options, contents)


def read_mqtt_table(grid: Grid, options: Options, contents: FileContents) -> bool:
    """Reads a table as a log of messages, if it has a topic and a payload column."""
    names = {snake_case(name): name for name in grid.cells.columns}
    payload = next((names[name] for name in _PAYLOAD_HEADINGS if name in names), None)
    if "topic" not in names or not payload:
        return False
    time = options.time or next((name for name in names.values() if name in grid.timed), None)
    stamps = (
        grid.cells[find(grid, time, "--time")].to_list()
        if time and time != "none"
        else [None] * grid.cells.height
    )
    texts = (grid.cells[name].fill_null("") for name in (names["topic"], payload))
    _read_messages(zip(stamps, *texts, strict=True), options, contents)
    return True


def read_json_records(text: str, name: str, options: Options, contents: FileContents) -> None:
    """One JSON record on each line, or one JSON array of them."""
    time_keys: dict[tuple[str, ...], str | None] = {}

    def take_time(record: Any) -> str | None:
        if not isinstance(record, dict):
            return None
        if (keys := tuple(record)) not in time_keys:
            time_keys[keys] = options.time or _time_key(record)
        time = record.pop(time_keys[keys], None)
        return None if time is None else str(time)

    records = list(_records(text, contents))
    stamps = list(map(take_time, records))
    if options.time not in (None, "none") and not any(stamps):
        raise UserError(f"--time {options.time}: no record has that key")
    direct_topic = f"{options.prefix}/in/{name}"
    _gather(stamps, [_as_message(record, direct_topic) for record in records], options, contents)


def _split_log_line(line: str) -> tuple[str | None, str, str]:
    found = _LOG_LINE.match(line.strip())
    assert found  # the pattern matches any line
    time, message = found["time"], found["message"]
    if found["mark"] in (",", ";", "|"):
        topic, _, payload = message.partition(found["mark"])
    elif "\t" in message:
        topic, _, payload = message.partition("\t")
    else:
        # A topic may hold spaces: it ends before the JSON, or with the last level before the end.
        end = json.start() if (json := _JSON_START.search(message)) else -1
        if end < 0:
            end = message.find(" ", max(0, message.rpartition(" ")[0].rfind("/")))
        topic, payload = (message, "") if end < 0 else (message[:end], message[end:])
    payload = payload.strip().rstrip(found["mark"] or "")
    if payload.startswith('"{""'):  # as a spreadsheet quotes it
        payload = payload[1:-1].replace('""', '"')
    return time, topic.strip(), payload


def _read_messages(
    messages: Iterable[tuple[str | None, str, str]], options: Options, contents: FileContents
) -> None:
    listed = list(messages)
    logged = [_Logged(topic, payload.encode()) for _, topic, payload in listed]
    _gather([stamp for stamp, _, _ in listed], logged, options, contents)


def _records(text: str, contents: FileContents) -> Iterator[Any]:
    try:
        document = msgspec.json.decode(text)
    except (ValueError, RecursionError):
        yield from _json_lines(text, contents)
        return
    if isinstance(document, dict):  # {"data": [...]}
        lists = [value for value in document.values() if isinstance(value, list)]
        document = lists[0] if len(lists) == 1 else document
    yield from document if isinstance(document, list) else [document]


def _json_lines(text: str, contents: FileContents) -> Iterator[Any]:
    bad, good = [], 0
    for number, line in enumerate(text.split("\n"), 1):
        if line := line.strip().removesuffix(","):
            try:
                yield read_json(line.encode())
                good += 1
            except Refusal:
                bad.append(number)
    if len(bad) > good:
        raise UserError(f"line {bad[0]} is not JSON: pass --format if the file is something else")
    if bad:
        contents.skipped[f"line {bad[0]}", Reason.MALFORMED] += len(bad)
        contents.warnings.append(f"line {bad[0]} is not JSON; {len(bad):,} such left out")


def _time_key(record: dict[str, Any]) -> str | None:
    for key, value in record.items():
        words = snake_case(key)
        if key_role(key) is Role.CLOCK and "up" not in words:
            return key
        large = isinstance(value, str) or (isinstance(value, int | float) and value > 9e8)
        if large and (TIME_HEADING.search(words) or words == "t"):
            return key
    return None


def _as_message(record: Any, direct_topic: str) -> _Logged:
    if not isinstance(record, dict):
        return _Logged(direct_topic, msgspec.json.encode(record))
    topic, payload = record.get("topic"), record.get("payload", record.get("message"))
    if isinstance(topic, str) and topic and payload is not None:
        data = payload.encode() if isinstance(payload, str) else msgspec.json.encode(payload)
        return _Logged(topic, data, record.get("retain") in (1, "true"))
    return _Logged(None, msgspec.json.encode(record))


def _gather(
    stamps: list[str | None],
    messages: list[_Logged],
    options: Options,
    contents: FileContents,
) -> None:
    """Sorts the messages' readings into series."""
    arrivals = _arrivals(stamps, options, contents).tolist()
    streams: dict[str, _Gathered] = {}
    decoder = Decoder(options.rules, options.prefix)
    # Where a topic proves to be shared, its first messages too are then read under the right names.
    for _ in range(_MOST_PASSES):
        decoder.corrections.clear()
        streams.clear()
        contents.availability.clear()
        skipped: Counter[tuple[str, Reason]] = Counter()
        for message, time in zip(messages, arrivals, strict=True):
            topic, payload, retained = message
            if topic is None:
                _add(decoder.decode_record(payload, time), "", time, streams, skipped)
                continue
            decoded = decoder.decode(topic, payload, retained, time)
            _add(decoded, topic, time, streams, skipped)
            said = not decoded.readings and read_availability(
                topic, payload, retained, options.rules
            )
            if said and not math.isnan(time):
                contents.availability.append((*said, time))
        if not decoder.corrections:
            break
        decoder.restart()
    for name, stream in streams.items():
        _keep(name, stream, stream.reception.release(), skipped)
        times = np.array(stream.times, dtype=np.float64)
        numeric = str not in map(type, stream.values)
        values = np.array(stream.values, dtype=np.float64) if numeric else stream.values
        timed = not np.isnan(times).any()
        merge = timed and stream.merge_repeats
        topic, unit = stream.topic, stream.reception.unit
        contents.series.append(Series(name, values, times if timed else None, merge, topic, unit))
    contents.skipped.update(skipped)


def _add(
    decoded: Decoded,
    topic: str,
    time: float,
    streams: dict[str, _Gathered],
    skipped: Counter[tuple[str, Reason]],
) -> None:
    readings, skips = decoded
    skipped.update(skips)
    own = [
        streams.get(r.stream) or streams.setdefault(r.stream, _Gathered(topic)) for r in readings
    ]
    if len(streams) > MAX_STREAMS:
        raise UserError(f"it has over {MAX_STREAMS:,} streams: exclude some with --config")
    if readings and isinstance(values := readings[0].value, list):
        own[0].values += values
        own[0].times += [time] * len(values)
        own[0].merge_repeats = False
        return
    untimed = math.isnan(time)
    if not topic:  # The rows of a file are neither a radio's repeats nor stale.
        readings = [replace(r, merge_repeats=False, stamp=None) for r in readings]
    elif untimed:  # The payloads' own times are all we have.
        readings = [replace(r, time=r.time or r.stamp, merge_repeats=False) for r in readings]
    outcomes = receive(readings, [stream.reception for stream in own], time, untimed)
    for reading, stream, outcome in zip(readings, own, outcomes, strict=True):
        _keep(reading.stream, stream, outcome, skipped)


def _keep(
    name: str, stream: _Gathered, outcome: Outcome, skipped: Counter[tuple[str, Reason]]
) -> None:
    for each in outcome:
        if isinstance(each, Reason):
            skipped[name, each] += 1
        else:
            stream.values.append(each.value)
            stream.times.append(each.time)
            stream.merge_repeats &= each.merge_repeats


def _arrivals(stamps: list[str | None], options: Options, contents: FileContents) -> np.ndarray:
    """Each message's time. One that has none takes its neighbour's."""
    if options.time == "none" or not any(stamps):
        return np.full(len(stamps), np.nan)
    times, zone, contents.elapsed = to_seconds(pl.Series(stamps, dtype=pl.String), options)
    seconds, contents.timezone = pl.Series(times).fill_nan(None), contents.timezone or zone
    if not seconds.count():
        first = next(filter(None, stamps))
        raise UserError(f"cannot read the time {first[:40]!r}: pass --time KEY, or --time none")
    return seconds.forward_fill().backward_fill().to_numpy()
