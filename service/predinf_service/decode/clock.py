"""A sender's own clock, which is believed once it has kept pace with ours."""

import math

import msgspec

SLACK_SECONDS = 2.0
_PROOF = 3
"""Messages in a row whose stamps were as far apart as their arrivals."""
_MOST_JITTER = 60.0
_OLDEST_REPUBLICATION = 7 * 86_400.0
_HOUR = 3_600.0


class DeviceClock(msgspec.Struct, array_like=True, gc=False):
    stamp: float  # The last message's, and how long after it that message arrived.
    lag: float
    step: float = 0.0  # Between the last two stamps that kept pace.
    agreements: int = 0
    offset: float | None = None  # From its time to ours, as for local time. None until believed.
    latest: float = 0.0  # The newest stamp that was believed.

    def check(self, stamp: float, arrived: float, repeated: bool) -> None:
        """Compare the clocks, on a message that did not wait in a backlog."""
        step, lag = stamp - self.stamp, arrived - stamp
        if not step:
            if lag - self.lag > SLACK_SECONDS:
                self.agreements = 0
                if not repeated:  # New values under an old stamp: it is stuck, or too coarse.
                    self.offset = None
            return
        jitter = min(step / 2, _MOST_JITTER)
        self.agreements = self.agreements + 1 if abs(lag - self.lag) <= jitter else 0
        if self.agreements >= (_PROOF if self.offset is None else 1):
            in_step = -SLACK_SECONDS <= lag <= max(jitter, SLACK_SECONDS)
            self.offset, self.step = 0.0 if in_step else lag, step
            self.latest = min(self.latest, self.stamp)  # It may have been set back.
        self.stamp, self.lag = stamp, lag

    def is_stale(self, stamp: float, arrived: float, repeated: bool, late: bool) -> bool:
        """Whether this reading has been sent before."""
        if self.offset is None or stamp > self.latest:
            return False
        age = arrived - stamp - self.offset
        if not SLACK_SECONDS < age < _OLDEST_REPUBLICATION:
            return False
        if stamp == self.latest:  # A fast sensor gives several readings the same second.
            return repeated and self.step > SLACK_SECONDS
        end_of_summer_time = abs(age - _HOUR) <= SLACK_SECONDS
        return not (late or end_of_summer_time)

    def place(self, stamp: float, arrived: float) -> float | None:
        """The stamp in our time, if it can be believed."""
        if self.offset is None or not self.latest <= stamp <= arrived - self.offset + SLACK_SECONDS:
            return None
        self.latest = stamp
        return stamp + self.offset

    def is_precise(self, stamp: float) -> bool:
        """Whether the stamp says more than a prompt arrival does. Whole seconds may not."""
        return self.step >= 5 * SLACK_SECONDS or math.modf(stamp)[0] != 0
