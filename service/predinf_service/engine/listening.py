"""The time for which we have really listened. Only that time counts against a quiet sensor."""

import math

from .tracked import Tracked

BRIEF_WAIT_SECONDS = 15.0
# A wait is stored in steps of this, so that restarts cannot hide a slow sensor's silence.
_STORED_WAIT_SECONDS = 3_600.0
# Ticks further apart than this mean that the clock was set, or the machine slept.
_LONGEST_TICK_SECONDS = 30.0


class Listening:
    def __init__(self) -> None:
        self.seconds = 0.0
        self.lag = math.inf  # How far behind we were at the last tick.
        self._until: float | None = None
        self._last_tick = 0.0

    def start(self, now: float) -> None:
        self._until = self._last_tick = now

    def stop(self) -> None:
        self._until, self.lag = None, math.inf

    def advance(self, now: float, heard_until: float) -> bool:
        """We have all that was sent before `heard_until`. False while the source is down."""
        if self._until is None:
            return False
        if not 0 <= now - self._last_tick <= _LONGEST_TICK_SECONDS:
            self._until = now
        self._last_tick, self.lag = now, now - heard_until
        if heard_until > self._until:
            self.seconds += heard_until - self._until
            self._until = heard_until
        return True

    def count_wait(self, tracked: Tracked, now: float, heard_until: float) -> bool:
        """Bring the stream's `waited` up to date, and say whether that is now worth storing."""
        before = tracked.reception.waited
        waited, tracked.checked_at = before + self.seconds - tracked.checked_at, self.seconds
        if now >= tracked.last_seen:  # Else the clock has been set back.
            waited = min(waited, max(heard_until - tracked.last_seen, 0.0))
        tracked.reception.waited = waited
        return waited // _STORED_WAIT_SECONDS > before // _STORED_WAIT_SECONDS


def time_in_backlog(tracked: Tracked) -> float | None:
    """When a reading was taken that came while we were not listening, if we can tell."""
    stream, arrived = tracked.stream, tracked.last_seen
    if (last := stream.time) is None:
        return arrived
    # After a silence, there is no telling how many readings were missed.
    if not tracked.reception.lost_time and stream.silent_at is not None and stream.period:
        return min(last + stream.period, arrived)
    return arrived if arrived - last <= BRIEF_WAIT_SECONDS else None
