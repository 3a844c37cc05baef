"""Refits and estimates: the slow work, which streams take turns at beside the event loop."""

from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from predinf_stream.learner import Fit, Snapshot

from .summary import Estimate, estimate
from .table import Table
from .tracked import Tracked

FIRST_ESTIMATE_READINGS = 5
FIRST_SEARCH_READINGS = 100
PAUSE_SECONDS = 1.0
_CLOCK_STEP_SECONDS = 30.0
_GROWTH_FOR_SEARCH = 1.25
_GROWTH_WHILE_BUSY = 2.0
_GROWTH_AT_LEISURE = 1.002


@dataclass(frozen=True, slots=True)
class Measured:
    estimate: Estimate
    machine: dict[str, Any]


@dataclass(frozen=True, slots=True)
class Work:
    """`run` touches nothing that the engine changes, so another thread may call it."""

    tracked: Tracked
    run: Callable[[], Fit | Measured]


def _measure(snapshot: Snapshot, n: int) -> Measured:
    return Measured(estimate(snapshot, n), snapshot.machine.to_dict())


class Schedule:
    """Each stream has at most one place in the queue, so a busy one cannot crowd out the rest."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._queue: OrderedDict[str, Tracked] = OrderedDict()
        self._leisure: OrderedDict[str, Tracked] = OrderedDict()
        self.active: dict[str, Tracked] = {}  # Those with readings since they last paused.

    def discard(self, name: str) -> None:
        for waiting in (self._queue, self._leisure, self.active):
            waiting.pop(name, None)

    def review(self, now: float) -> None:
        """Queue the work that recent readings call for."""
        for tracked in list(self.active.values()):
            n = tracked.stream.n
            estimated = tracked.estimate.n if tracked.estimate else 0
            growth_needed = _GROWTH_WHILE_BUSY
            if not -_CLOCK_STEP_SECONDS <= now - tracked.last_seen < PAUSE_SECONDS:
                del self.active[tracked.name]
                # After a burst no later reading may come to trigger a refit, so search now.
                if n - tracked.rested_at >= max(FIRST_SEARCH_READINGS, n - n / _GROWTH_FOR_SEARCH):
                    tracked.wants_search = True
                tracked.rested_at, growth_needed = n, _GROWTH_FOR_SEARCH
            if n >= FIRST_ESTIMATE_READINGS:
                if n >= estimated * growth_needed:
                    tracked.wants_estimate = True
                elif n > estimated * _GROWTH_AT_LEISURE:
                    self._leisure[tracked.name] = tracked
            self._enqueue(tracked)

    def _enqueue(self, tracked: Tracked) -> None:
        if tracked.wants_search or tracked.wants_estimate or tracked.stream.refit_due:
            self._queue[tracked.name] = tracked

    def next(self, at_leisure: bool) -> Work | None:
        """`at_leisure` also allows estimates that would change only a little."""
        while self._queue:
            _, tracked = self._queue.popitem(last=False)
            stream = tracked.stream
            # A stream that is always due a refit must still get its turn at an estimate.
            overdue = tracked.wants_estimate and tracked.just_refitted and not tracked.wants_search
            if (tracked.wants_search or stream.refit_due) and not overdue:
                job = stream.refit_job(full=True) if tracked.wants_search else stream.refit_job()
                tracked.wants_estimate |= tracked.wants_search or tracked.name not in self.active
                tracked.wants_search, tracked.just_refitted = False, True
                return Work(tracked, job.run)
            if tracked.wants_estimate:
                return self._estimate(tracked)
        if at_leisure and self._leisure:
            return self._estimate(next(iter(self._leisure.values())))
        return None

    def _estimate(self, tracked: Tracked) -> Work:
        self._leisure.pop(tracked.name, None)
        tracked.wants_estimate = tracked.just_refitted = False
        snapshot, n = tracked.stream.snapshot(), tracked.stream.n
        return Work(tracked, lambda: _measure(snapshot, n))

    def finished(self, tracked: Tracked, result: Fit | Measured) -> None:
        if isinstance(result, Measured):
            tracked.wants_estimate &= tracked.stream.n > result.estimate.n
        elif tracked.estimate and len(tracked.stream.machine.states) != tracked.estimate.states:
            tracked.wants_estimate = True
        self._enqueue(tracked)
