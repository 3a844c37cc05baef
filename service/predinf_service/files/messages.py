"""Files of messages, MQTT logs and JSON lines, which go through the daemon's own decoder."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np
import polars as pl

from predinf_service.common.errors import UserError
from predinf_service.decode import Decoded, Decoder, Reading, Reason, Skip, Value
from predinf_service.decode.documents import flatten
from predinf_service.decode.identity import record_identity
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
_PAYLOAD_HEADINGS = ("payload", "message")


@dataclass
class _Gathered:
    values: list[Value] = field(default_factory=list)
    messages: list[int] = field(default_factory=list)
    own_times: list[float | None] = field(default_factory=list)
    merge_repeats: bool = True


def is_mqtt_log(lines: list[str]) -> bool:
    """Whether most lines are a topic and a payload, perhaps after a time, and with no heading."""
    found = [_is_message(line) for line in lines]
    return 2 * sum(found) > len(lines) and (found[0] or not re.search("[\t,;|]", lines[0]))


def _is_message(line: str) -> bool:
    _, topic, payload = _split_log_line(line)
    if payload.startswith('{"') and payload.endswith("}"):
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
    decoder = Decoder(options.rules, options.prefix)
    time_keys: dict[tuple[str, ...], str | None] = {}

    def decode(record: Any) -> tuple[str | None, Decoded]:
        if not isinstance(record, dict):
            return None, decoder.decode(f"{options.prefix}/in/{name}", msgspec.json.encode(record))
        if (keys := tuple(record)) not in time_keys:
            time_keys[keys] = options.time or _time_key(record)
        time = record.pop(time_keys[keys], None)
        return None if time is None else str(time), _decode_record(decoder, record)

    timed = _gather(map(decode, _records(text, contents)), options, contents)
    if options.time not in (None, "none") and not timed:
        raise UserError(f"--time {options.time}: no record has that key")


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
        end = message.find(" {")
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
    decode = Decoder(options.rules, options.prefix).decode
    decoded = ((time, decode(topic, payload.encode())) for time, topic, payload in messages)
    _gather(decoded, options, contents)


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


def _decode_record(decoder: Decoder, record: dict[str, Any]) -> Decoded:
    topic, payload = record.get("topic"), record.get("payload", record.get("message"))
    if isinstance(topic, str) and payload is not None:
        data = payload.encode() if isinstance(payload, str) else msgspec.json.encode(payload)
        return decoder.decode(topic, data, record.get("retain") in (1, "true"))
    try:
        fields = flatten(record_identity(record), record)
    except Refusal as refusal:
        return Decoded([], [Skip("a record", refusal.reason)])
    readings, skips = decoder.select("", [(name[1:], raw, owner) for name, raw, owner in fields])
    return Decoded([Reading(name, value, time, False) for name, value, time, _ in readings], skips)


def _gather(
    messages: Iterable[tuple[str | None, Decoded]], options: Options, contents: FileContents
) -> bool:
    """Sorts the readings into series, and says whether the messages had times."""
    stamps: list[str | None] = []
    streams: dict[str, _Gathered] = {}
    for index, (stamp, (readings, skips)) in enumerate(messages):
        stamps.append(stamp)
        contents.skipped.update(skips)
        for name, value, time, merge_repeats in readings:
            stream = streams.get(name) or streams.setdefault(name, _Gathered())
            values = value if isinstance(value, list) else [value]
            stream.values += values
            stream.messages += [index] * len(values)
            stream.own_times += [time] * len(values)
            stream.merge_repeats &= merge_repeats
        if len(streams) > MAX_STREAMS:
            raise UserError(f"it has over {MAX_STREAMS:,} streams: exclude some with --config")
    arrivals = _arrivals(stamps, options)
    for name, stream in streams.items():
        times = np.array(stream.own_times, dtype=np.float64)
        times = np.where(np.isnan(times), arrivals[stream.messages], times)
        numeric = str not in map(type, stream.values)
        whole = np.array(stream.values, dtype=np.float64) if numeric else stream.values
        if np.isnan(times).any():
            contents.series.append(Series(name, whole))
        else:
            contents.series.append(Series(name, whole, times, stream.merge_repeats))
    return any(stamps)


def _arrivals(stamps: list[str | None], options: Options) -> np.ndarray:
    """Each message's time. One that has none takes its neighbour's."""
    if options.time == "none" or not any(stamps):
        return np.full(len(stamps), np.nan)
    seconds = pl.Series(to_seconds(pl.Series(stamps, dtype=pl.String), options)).fill_nan(None)
    if not seconds.count():
        first = next(filter(None, stamps))
        raise UserError(f"cannot read the time {first[:40]!r}: pass --time KEY, or --time none")
    return seconds.forward_fill().backward_fill().to_numpy()
