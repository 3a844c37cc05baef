"""A sensor that sends nothing, or nothing that can be used."""

import msgspec

from predinf_stream.detect.incidents import ALARM, NOTICE, Finding
from predinf_stream.phrases import MINUTE, duration, quoted

SHORTEST_ALARM = MINUTE  # A shorter silence is a notice.
_FEWEST_UNUSABLE = 10


class UnusableRun(msgspec.Struct):
    """Readings in a row that had no value, or were words among numbers."""

    length: int = 0
    longest: int = 0  # of the earlier runs; one that was reported counts only in part
    word: str | None = None
    since: float | None = None  # The time of the last usable reading.

    def add(self, word: str | None, last_time: float | None) -> None:
        if not self.length:
            self.since = last_time
        self.length, self.word = self.length + 1, word

    def end(self) -> None:
        self.longest, self.length = max(self.longest, min(self.length, self._limit)), 0

    @property
    def _limit(self) -> int:
        return max(_FEWEST_UNUSABLE, 2 * self.longest + 1)

    def is_fault(self, time: float | None, cadence: float) -> bool:
        """Other sensors' fields may leave blanks between a slow sensor's readings."""
        if self.length < self._limit:
            return False
        if time is None or self.since is None:
            return True
        return time - self.since >= max(5 * cadence, SHORTEST_ALARM) or time == self.since

    def finding(self) -> Finding:
        sent = "no value" if self.word is None else f"{quoted(self.word)} instead of a number"
        readings = "last reading has" if self.length == 1 else f"last {self.length} readings have"
        return Finding("silent", f"The sensor still reports, but its {readings} {sent}.")


def silence(cadence: float, waited: float, run: UnusableRun) -> Finding:
    severity = ALARM if waited >= SHORTEST_ALARM else NOTICE
    # It says nothing of how long, since it is read for as long as the silence lasts.
    what = "those with a value" if run.length else "they"
    reason = f"Expected a reading about every {duration(cadence)}, but {what} stopped."
    return Finding("silent", reason, severity)
