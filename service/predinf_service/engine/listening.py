"""The time for which we have really listened. Only that time counts against a quiet sensor."""

import math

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
