"""Refits and estimates: the slow work, which streams take turns at beside the event loop."""

from collections import OrderedDict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from predinf_stream.machine.limits import WINDOW
from predinf_stream.machine.snapshot import Snapshot
from predinf_stream.refit.job import Fit

from .summary import NO_ESTIMATE, READABLE_STATES, Estimate, estimate
from .tracked import Tracked

FIRST_ESTIMATE_READINGS = 5
BURST_READINGS = 500
PAUSE_SECONDS = 1.0
_CLOCK_STEP_SECONDS = 30.0
# How much a stream must have grown for its estimate to be out of date.
_GROWTH_WHILE_BUSY, _GROWTH_AT_A_PAUSE, _GROWTH_FOR_REFRESH = 4.0, 1.25, 1.002


class Need(Enum):
    """How much a piece of work matters, most first. The caller may ration all but the first."""

    DUE = auto()
    REFRESH = auto()  # An estimate that would change only a little.
    SEARCH = auto()  # A full search after a burst, since no later reading may come to ask for one.


@dataclass(frozen=True, slots=True)
class EstimateResult:
    estimate: Estimate
    machine: dict[str, Any]


@dataclass(frozen=True, slots=True)
class Work:
    """`run` touches nothing that the engine changes, so another thread may call it."""

    tracked: Tracked
    need: Need
    run: Callable[[], Fit | EstimateResult]


def _measure(
    snapshot: Snapshot, n: int, known: Estimate | None, previous: Estimate | None
) -> EstimateResult:
    found = known or estimate(snapshot, n, previous)
    machine = snapshot.machine.to_dict()
    if found.states > READABLE_STATES and (small := found.small()):
        machine["small_machine"] = small.to_dict()
    return EstimateResult(found, machine)


def _machine_is_proven(tracked: Tracked) -> bool:
    """Whether it has just passed every test, on a sample as large as the tests can take."""
    known = tracked.estimate or NO_ESTIMATE
    passed = known.details.get("model") == "machine" and known.details["samples"] >= WINDOW
    return passed and tracked.n < known.n * _GROWTH_AT_A_PAUSE


class WorkQueue:
    """Each stream has at most one place in a queue, so a busy one cannot crowd out the rest."""

    def __init__(self) -> None:
        self._queues: dict[Need, OrderedDict[str, Tracked]] = {need: OrderedDict() for need in Need}
        self.active: dict[str, Tracked] = {}  # Those with readings since they last paused.
        self.unpublished: dict[str, Tracked] = {}

    def discard(self, name: str) -> None:
        for waiting in (*self._queues.values(), self.active, self.unpublished):
            waiting.pop(name, None)

    def review(self, now: float) -> None:
        """Queue the work that recent readings call for."""
        for tracked in list(self.active.values()):
            name, n = tracked.name, tracked.n
            growth_needed = _GROWTH_WHILE_BUSY
            if not -_CLOCK_STEP_SECONDS <= now - tracked.last_seen < PAUSE_SECONDS:
                del self.active[name]
                if n - tracked.n_at_pause >= max(BURST_READINGS, tracked.n_at_pause / 2):
                    self._queues[Need.SEARCH][name] = tracked
                tracked.n_at_pause, growth_needed = n, _GROWTH_AT_A_PAUSE
            if n >= FIRST_ESTIMATE_READINGS:
                estimated = tracked.estimate.n if tracked.estimate else 0
                if n >= estimated * growth_needed:
                    tracked.wants_estimate = True
                elif n > estimated * _GROWTH_FOR_REFRESH or (
                    n > estimated and name not in self.active
                ):
                    self._queues[Need.REFRESH][name] = tracked
            self._enqueue(tracked)

    def _enqueue(self, tracked: Tracked) -> None:
        if tracked.wants_estimate or tracked.refit_due:
            self._queues[Need.DUE][tracked.name] = tracked

    def next(self, needs: Iterable[Need]) -> Work | None:
        for need in needs:
            queue = self._queues[need]
            while queue:
                if work := self._work_for(queue.popitem(last=False)[1], need):
                    return work
        while self.unpublished:
            _, tracked = self.unpublished.popitem()
            if tracked.estimate:
                tracked.pack_after_use |= tracked.is_packed
                return self._measure(tracked, Need.DUE, tracked.estimate)
        return None

    def _work_for(self, tracked: Tracked, need: Need) -> Work | None:
        tracked.pack_after_use |= tracked.is_packed
        if need is Need.SEARCH:
            value = tracked.info().value
            if isinstance(value, float) and not value.is_integer():
                return None  # Binned measurements have no exact machine to find.
            if _machine_is_proven(tracked):
                return None
            return Work(tracked, need, tracked.stream.refit_job(full=True).run)
        # A stream that is always due a refit must still get its turn at an estimate.
        overdue = tracked.wants_estimate and tracked.just_refitted
        if need is Need.DUE and tracked.refit_due and not overdue:
            tracked.just_refitted = True
            return Work(tracked, need, tracked.stream.refit_job().run)
        if need is Need.DUE and not tracked.wants_estimate:
            return None
        self._queues[Need.REFRESH].pop(tracked.name, None)
        tracked.wants_estimate = tracked.just_refitted = False
        return self._measure(tracked, need, None)

    def _measure(self, tracked: Tracked, need: Need, known: Estimate | None) -> Work:
        self.unpublished.pop(tracked.name, None)
        snapshot, n, previous = tracked.stream.snapshot(), tracked.stream.n, tracked.estimate
        return Work(tracked, need, lambda: _measure(snapshot, n, known, previous))

    def finished(self, tracked: Tracked, result: Fit | EstimateResult) -> None:
        if isinstance(result, EstimateResult):
            tracked.wants_estimate &= tracked.n > result.estimate.n
        elif result.graph is not None:
            tracked.wants_estimate = True
        self._enqueue(tracked)
        queue = self._queues[Need.DUE]
        if tracked.pack_after_use and not tracked.refit_due and tracked.name in queue:
            queue.move_to_end(tracked.name, last=False)  # Its estimate, before it is packed again.
