"""What a file is read with, and what it is read into."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from predinf_service.common.errors import UserError
from predinf_service.decode import Reason, Rules, Value, matches
from predinf_service.decode.numbers import DecimalMark

Floats: TypeAlias = NDArray[np.float64]

MAX_STREAMS = 50_000
_SHUFFLED = 0.1
"""With more than this share of steps going back in time, the rows are in no order at all."""


@dataclass(frozen=True)
class Options:
    """Each settles something that is otherwise worked out from the file."""

    format: Literal["lines", "table", "json", "mqtt"] | None = None
    encoding: str | None = None
    delimiter: str | None = None
    header: int | None = None
    decimal: DecimalMark | None = None
    time: str | None = None
    date_order: Literal["ymd", "dmy", "mdy"] | None = None
    timezone: str | None = None
    by: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    rules: Rules = field(default_factory=Rules)
    prefix: str = "predinf"


@dataclass(frozen=True)
class Series:
    """One stream's readings. NaN and None are gaps."""

    name: str
    values: Floats | list[Value]
    times: Floats | None = None
    merge_repeats: bool = False
    topic: str = ""
    """Where its readings came from, if the file is a log of messages."""
    unit: str = ""

    def part(self, start: int, stop: int) -> "Series":
        times = None if self.times is None else self.times[start:stop]
        return replace(self, values=self.values[start:stop], times=times)

    def in_time_order(self) -> "Series":
        """Oldest first. A few steps back are left in place: they are a clock being set."""
        if self.times is None:
            return self
        steps = np.diff(self.times)
        back, forward = np.count_nonzero(steps < 0), np.count_nonzero(steps > 0)
        if min(back, forward) > _SHUFFLED * len(steps):
            order = np.argsort(self.times, kind="stable")
        elif back > forward:
            order = np.arange(len(self.times))[::-1]
        else:
            return self
        values = self.values
        ordered = (
            [values[at] for at in order.tolist()] if isinstance(values, list) else values[order]
        )
        return replace(self, values=ordered, times=self.times[order])


@dataclass
class FileContents:
    """A file's streams, and a count of everything in it that was left out."""

    series: list[Series] = field(default_factory=list)
    skipped: Counter[tuple[str, Reason]] = field(default_factory=Counter)
    warnings: list[str] = field(default_factory=list)
    """Sentences about rows or cells that were meant as readings but could not be read."""
    timezone: str | None = None
    """The zone that the file's own offsets fit."""
    elapsed: bool = False
    """Its times are seconds from some start, and no dates."""
    availability: list[tuple[str, bool, float]] = field(default_factory=list)
    """Each device that said whether it was online, what it said, and when."""


def choose_series(series: list[Series], wanted: tuple[str, ...]) -> list[Series]:
    for pattern in wanted:
        if not any(matches(pattern, each.name) for each in series):
            names = ", ".join(each.name for each in series[:20])
            raise UserError(f"--stream {pattern}: no such stream among {names}")
    return [each for each in series if any(matches(one, each.name) for one in wanted or "#")]
