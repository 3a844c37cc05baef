"""What a message turns into: readings, and the reasons for what was left out."""

from enum import StrEnum
from typing import Any, NamedTuple, TypeAlias

import msgspec

Value: TypeAlias = float | str | None
"""A number, a symbol, or None for a gap."""


class Reason(StrEnum):
    """Why a topic or a field is not learned. The set is fixed, so it can label a metric."""

    OWN_OUTPUT = "own output"
    RESERVED = "under our prefix but not in/"
    COMMAND = "command topic"
    AVAILABILITY = "availability topic"
    BRIDGE = "bridge metadata"
    DISCOVERY = "discovery config"
    BROKER = "broker statistics"
    HOMIE = "Homie attribute"
    RETAINED = "retained replay"
    STALE = "stale republication"
    MERGED = "merged with another reading"
    EMPTY = "empty payload"
    MISSING = "missing value"
    BINARY = "binary payload"
    MALFORMED = "malformed JSON"
    NOT_A_READING = "not a reading"
    TIMESTAMP = "timestamp"
    IDENTIFIER = "identifier"
    METADATA = "metadata"
    TEXT = "free text"
    LIST = "unnamed list"
    AMBIGUOUS = "ambiguous comma"
    EXCLUDED = "excluded by config"
    BAD_TIME = "unreadable time"
    BAD_NAME = "unusable name"
    TOO_LARGE = "payload too large"
    TOO_DEEP = "nested too deeply"
    TOO_MANY_FIELDS = "too many fields"
    NAME_TOO_LONG = "name too long"


class Reading(msgspec.Struct, frozen=True, gc=False):
    """One value of a stream, or a list of successive values.

    A gap (None) belongs to a stream that already exists and should not create one.
    `time` is set only where the payload's own time is to be used instead of the arrival time.
    `stamp` is a time that the payload gives, but that has yet to be checked against ours.
    """

    stream: str
    value: Value | list[Any]
    time: float | None = None
    merge_repeats: bool = True
    stamp: float | None = None
    unit: str = ""


class Skip(NamedTuple):
    """A topic or field that was not learned."""

    name: str
    reason: Reason


class Decoded(NamedTuple):
    """Everything that one message held."""

    readings: list[Reading]
    skips: list[Skip]


class Moved(NamedTuple):
    """The stream `old`, if there is one, has proved to be `new`."""

    topic: str
    old: str
    new: str


class Separated(NamedTuple):
    """These streams mixed several sensors. `messages` are their last, by time, under new names."""

    topic: str
    streams: set[str]
    messages: list[tuple[float, list[Reading]]]


class Refusal(Exception):
    """Raised inside the decoder when nothing in a message can be used."""

    def __init__(self, reason: Reason) -> None:
        self.reason = reason
