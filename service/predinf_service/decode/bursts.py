"""Senders that make several messages of one report.

A radio repeats itself. Zigbee2MQTT sends a device's whole cached state once for each attribute, so
a field's old value comes before its new one. Either way the value changes at most once in a burst,
which tells them from a sender that bunches true readings.
"""

import math

import msgspec

LONGEST_BURST_SECONDS = 2.0
MOST_MESSAGES = 12
_SHORTEST_PAUSE = 0.1
"""In a faster stream, timing shows the network and not the sender."""
PROOF = 3
_MOST_TRUST, _DISTRUST = 8.0, -8.0
_MEMORY = 16


class Bursts(msgspec.Struct, array_like=True, gc=False):
    start: float = -math.inf  # Of the present burst, which lasts until `end`.
    end: float = -math.inf
    size: int = 0
    changes: int = 0
    run: int = 0  # Equal values in a row.
    count: int = 0
    long_pause: float = 5 * LONGEST_BURST_SECONDS  # A fading maximum.
    habit: float = 0.0  # Bursts with one change of value raise it, and those with more sink it.
    copies: float = 1.0  # Messages in the usual burst.
    sends_old_first: bool = False

    def arrive(self, time: float, same: bool) -> bool:
        """Whether a message at this time belongs to the burst before it."""
        if self.start <= time < self.end:
            self.size += 1
            self.changes += not same
            if not same and self.changes == 1 and self.count > 1:
                self.sends_old_first = True
            self.run = self.run + 1 if same else 1
            return True
        pause = time - self.start
        if self.size:
            self._learn(slow=pause >= LONGEST_BURST_SECONDS)
        # Conditions stand in for `min` and `max`, since this runs for every reading.
        span = pause if pause < self.long_pause else self.long_pause
        length = span / 5 if span < 5 * LONGEST_BURST_SECONDS else LONGEST_BURST_SECONDS
        self.start, self.end = time, time + length if span >= _SHORTEST_PAUSE else time
        self.long_pause = (
            pause if self.size and 2 * pause > self.long_pause else self.long_pause / 2
        )
        self.changes, self.size = int(not same and self.size > 0), 1
        self.run = self.run + 1 if same else 1
        self.count += self.count < _MEMORY
        return False

    def _learn(self, slow: bool) -> None:
        if self.size > MOST_MESSAGES or self.changes > 1:
            if self.count >= PROOF:  # Until then, the length of a burst is a guess.
                self.habit = _DISTRUST
            return
        self.copies += (self.size - self.copies) / self.count
        # A fast stream is bunched by any stall, so its bursts prove less, and only in a row.
        if self.size > 1:
            self.habit = min(self.habit + self.changes * (1.5 if slow else 1), _MOST_TRUST)
        elif self.habit > 0:
            self.habit = max(self.habit - 0.25, 0.0) if slow else 0.0
        elif self.habit:
            self.habit = min(self.habit + 1, 0.0)

    def is_copy_in_backlog(self, same: bool) -> bool:
        """With no times to go by, each run of the usual length is one report."""
        self.run, self.end = self.run * same + 1, self.start
        if not same or self.habit < 0 or self.copies < 1.5:
            return False
        reports = [max(1, int(run / self.copies + 0.5)) for run in (self.run - 1, self.run)]
        return reports[0] == reports[1]
