"""The user's choices about streams. Every pattern is an MQTT filter, with + and #."""

import math
import re
from typing import Annotated, Literal

import msgspec

from predinf_service.common.filters import matches

from .limits import MAX_INPUTS, name_fault
from .numbers import DecimalMark
from .units import LONGEST_UNIT

_FILTER = re.compile(r"((\+|[^+#/]*)/)*(\+|#|[^+#/]*)")


class StreamRule(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Settings for the streams that `match` selects."""

    match: str
    kind: Literal["auto", "symbol", "number"] = "auto"
    bins: Annotated[int, msgspec.Meta(ge=2)] | None = None
    step: Annotated[float, msgspec.Meta(gt=0)] | None = None
    timestamp: str | None = None
    decimal: DecimalMark | None = None
    min: float | None = None
    max: float | None = None
    sensitivity: Annotated[float, msgspec.Meta(gt=0, le=1e100)] | None = None
    unit: Annotated[str, msgspec.Meta(max_length=LONGEST_UNIT)] = ""
    input: str | None = None  # A stream's name, in which each + repeats the one in `match`.
    suggest: Annotated[
        tuple[str | int | float | bool, ...], msgspec.Meta(max_length=MAX_INPUTS - 1)
    ] = ()

    def __post_init__(self) -> None:
        low = -math.inf if self.min is None else self.min
        high = math.inf if self.max is None else self.max
        if not low <= high:
            raise ValueError(f"min and max must be numbers in order, not {low} and {high}")
        if self.suggest and self.input is None:
            raise ValueError("suggest needs an input, the stream that shows what was tried")
        if self.input is not None and (
            "#" in self.input or self.input.count("+") > self.match.count("+")
        ):
            raise ValueError(f"input {self.input!r} may have no #, and no more + than the match")

    def input_of(self, name: str) -> str | None:
        """The stream that drives a stream which this rule matches."""
        if self.input is None:
            return None
        pairs = zip(self.match.split("/"), name.split("/"), strict=False)
        levels = (level for pattern, level in pairs if pattern == "+")
        source = "/".join(next(levels) if own == "+" else own for own in self.input.split("/"))
        return None if source == name else source


_DEFAULT = StreamRule("#")


class Rules(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Which streams to learn, what to call them and how to read them.

    `include` and `exclude` see names before `rename`; `streams` sees them after it.
    """

    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    rename: dict[str, str] = {}
    streams: tuple[StreamRule, ...] = ()

    def __post_init__(self) -> None:
        for pattern in (*self._asked_for, *self.exclude, *(rule.match for rule in self.streams)):
            if not pattern or not _FILTER.fullmatch(pattern):
                raise ValueError(
                    f"{pattern!r} is not an MQTT filter: + stands for one whole level, "
                    "and a last # for all the rest"
                )
        for name in self.rename.values():
            if fault := name_fault(name):
                raise ValueError(f"cannot rename a stream to {name!r}: {fault}")

    @property
    def _asked_for(self) -> tuple[str, ...]:
        """An input is wanted even where it looks like a command."""
        return *self.include, *(rule.input for rule in self.streams if rule.input is not None)

    def for_stream(self, name: str) -> StreamRule:
        """The first rule that matches a stream, by the name that it is published under."""
        return next((rule for rule in self.streams if matches(rule.match, name)), _DEFAULT)

    def includes(self, name: str) -> bool:
        """Whether the user asked for this stream, which overrides every reason to skip it."""
        return any(matches(pattern, name) for pattern in self._asked_for)

    def excludes(self, name: str) -> bool:
        """Whether the user asked to leave this stream out."""
        return any(matches(pattern, name) for pattern in self.exclude) and not self.includes(name)

    def includes_under(self, topic: str) -> bool:
        """Whether an included stream could come from this topic."""
        depth = topic.count("/") + 1
        return any(
            matches("/".join(pattern.split("/")[:depth]), topic) for pattern in self._asked_for
        )

    def renamed(self, name: str) -> str:
        """`name` with the longest leading levels that `rename` lists replaced."""
        starts = [old for old in self.rename if name == old or name.startswith(f"{old}/")]
        if not starts:
            return name
        old = max(starts, key=len)
        return self.rename[old] + name[len(old) :]
