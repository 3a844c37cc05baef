"""What was not learned, and why."""

import logging
from collections import Counter, OrderedDict
from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from predinf_service.decode import Reason

log = logging.getLogger("predinf")

NAMES_PER_REASON = 1_000
MAX_NAME_CHARACTERS = 256
_PAYLOAD_BYTES_KEPT = 1024
TOO_MANY_STREAMS = "too many streams"
UNUSABLE_VALUE = "unusable value"

# The rest are the everyday traffic of a broker, which is not worth a line in the log.
_LOGGED = {
    Reason.RESERVED,
    Reason.TOO_LARGE,
    Reason.TOO_DEEP,
    Reason.TOO_MANY_FIELDS,
    Reason.NAME_TOO_LONG,
    Reason.BAD_NAME,
    Reason.BAD_TIME,
    Reason.MALFORMED,
    TOO_MANY_STREAMS,
    UNUSABLE_VALUE,
}


class Skipped(msgspec.Struct, frozen=True, gc=False):
    name: str
    reason: str
    count: int


class LastSkip(msgspec.Struct, gc=False):
    times: int
    time: float
    topic: str
    payload: bytes


class SkipRow(NamedTuple):
    name: str
    reason: str
    last: LastSkip


class SkipTable:
    """Exact totals by reason, and counts for the names seen last, so no reason hides another."""

    def __init__(self) -> None:
        self.totals: Counter[str] = Counter()
        self._names: dict[str, OrderedDict[str, LastSkip]] = {}

    def add_message(
        self, skips: Iterable[tuple[str, str]], time: float, topic: str, payload: bytes
    ) -> None:
        topic, payload = topic[:MAX_NAME_CHARACTERS], payload[:_PAYLOAD_BYTES_KEPT]
        for name, reason in skips:
            self.add(name, reason, time, topic, payload)

    def add(
        self, name: str, reason: str, time: float, topic: str = "", payload: bytes = b""
    ) -> None:
        self.totals[reason] += 1
        names = self._names.get(reason) or self._names.setdefault(reason, OrderedDict())
        name = name[:MAX_NAME_CHARACTERS]
        last = names.pop(name, None)
        names[name] = LastSkip(last.times + 1 if last else 1, time, topic, payload)
        if last:
            return
        if len(names) > NAMES_PER_REASON:
            names.popitem(last=False)
        total = self.totals[reason]
        if reason in _LOGGED and (total <= NAMES_PER_REASON or total % 1_000 == 0):
            log.warning("skipped %s: %s", name, reason, extra={"subject": reason})

    def rows(self) -> list[SkipRow]:
        """The most frequent first."""
        rows = [
            SkipRow(name, str(reason), last)
            for reason, names in self._names.items()
            for name, last in names.items()
        ]
        return sorted(rows, key=lambda row: (-row.last.times, row.name))
