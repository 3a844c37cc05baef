"""The settings of a stream that may change while it runs."""

from typing import Self

import msgspec

from predinf_service.decode import StreamRule
from predinf_stream import Stream


class StreamOptions(msgspec.Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    timezone: str | None = None
    unit: str = ""
    minimum: float | None = None
    maximum: float | None = None

    @classmethod
    def of(cls, stream: Stream) -> Self:
        return cls(stream.timezone, stream.unit, stream.minimum, stream.maximum)

    @classmethod
    def chosen(cls, rule: StreamRule, timezone: str | None, unit: str) -> Self:
        """`unit` is the one that came with the readings, and the rule's goes before it."""
        return cls(timezone, rule.unit or unit, rule.min, rule.max)

    def apply(self, stream: Stream) -> None:
        stream.timezone, stream.unit = self.timezone, self.unit
        stream.minimum = None  # The new maximum may be below the old minimum.
        stream.maximum, stream.minimum = self.maximum, self.minimum
