"""How the daemon is doing: what it has counted, and what is wrong just now."""

import logging
from collections import Counter
from dataclasses import dataclass, field

log = logging.getLogger("predinf")


@dataclass(slots=True)
class Counters:
    """Totals since the start, and two gauges. Every key comes from a fixed set."""

    messages: int = 0
    readings: int = 0
    redeliveries: int = 0
    refits: int = 0
    refit_seconds: float = 0.0
    checkpoints: int = 0
    connects: int = 0
    notifications: int = 0
    alarms: Counter[str] = field(default_factory=Counter)
    drops: Counter[str] = field(default_factory=Counter)
    failures: Counter[str] = field(default_factory=Counter)
    removals: Counter[str] = field(default_factory=Counter)
    lag_seconds: float = 0.0
    queued: int = 0


class Health:
    """The faults that last. Each is logged when it starts or changes, and when it ends."""

    def __init__(self, counters: Counters) -> None:
        self.counters = counters
        self._faults: dict[str, str] = {}
        self._awaited: dict[str, str] = {}

    @property
    def problem(self) -> str | None:
        """Why the daemon is not ready, or None if it is."""
        return "; ".join((self._faults or self._awaited).values()) or None

    def expect(self, key: str, sentence: str) -> None:
        """Be unready until `clear(key)`, for a step that is no fault."""
        self._awaited[key] = sentence

    def report(self, key: str, sentence: str) -> None:
        self.counters.failures[key] += 1
        if self._faults.get(key) != sentence:
            self._faults[key] = sentence
            log.error("%s", sentence, extra={"subject": key})

    def warn(self, key: str, sentence: str) -> None:
        """Count and log a fault that leaves the daemon ready."""
        self.counters.failures[key] += 1
        log.warning("%s", sentence, extra={"subject": key})

    def clear(self, key: str) -> None:
        self._awaited.pop(key, None)
        if self._faults.pop(key, None):
            log.info("the %s fault is over", key, extra={"subject": f"{key} over"})
