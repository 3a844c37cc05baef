"""The user's choices about streams. Every pattern is an MQTT filter, with + and #."""

from typing import Annotated, Literal

import msgspec
from paho.mqtt.client import topic_matches_sub as matches

Kind = Literal["auto", "symbol", "number"]


class StreamRule(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Settings for the streams that `match` selects."""

    match: str
    kind: Kind = "auto"
    bins: Annotated[int, msgspec.Meta(ge=2)] | None = None
    step: Annotated[float, msgspec.Meta(gt=0)] | None = None
    timestamp: str | None = None


class Rules(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Which streams to learn, what to call them and how to read them."""

    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    rename: dict[str, str] = {}
    streams: tuple[StreamRule, ...] = ()

    def for_stream(self, name: str) -> StreamRule:
        """The settings of a stream, by the name that it is published under."""
        return next((rule for rule in self.streams if matches(rule.match, name)), StreamRule(name))
