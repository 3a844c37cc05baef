"""Finds and watches links as readings come, within a fixed memory. No I/O and no clock.

A bounded number of streams are recorded at a time. Each is searched whenever its readings have
doubled, so the work for a reading is bounded too. Records are not saved: they fill again.
"""

import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from predinf_stream import phrases
from predinf_stream.links.model import Found, Link
from predinf_stream.links.search import NEIGHBOURS, TARGETS_AT_ONCE, neighbours, search
from predinf_stream.links.series import DAY, SeriesRecorder, as_number, first_of_each
from predinf_stream.links.watch import (
    ACCEPTED_AFTER,
    PAST,
    Evidence,
    LinkEvent,
    LinkState,
)
from predinf_stream.symbolise.readings import Reading

RECORDED_STREAMS = 1_024
RECORDED_READINGS = 3_072  # 48 kB a stream.
FIRST_SEARCH = 256
_ENOUGH_READINGS = 2_048
_TAIL_READINGS = 384
_FAR_STREAMS = 64  # Of the neighbours, these are from afar, and others each time.
_TURN_SECONDS = 14 * DAY


@dataclass(slots=True)
class _Recording:
    recorder: SeriesRecorder
    due: int
    count: int = 0


@dataclass(frozen=True)
class SearchJob:
    """`run` touches nothing that the linker changes, so another thread may call it."""

    targets: dict[str, _Recording]
    recorders: dict[str, SeriesRecorder]
    sources: dict[str, list[str]]  # Those that the targets have now.

    def run(self) -> dict[str, Found]:
        series = {name: recorder.series() for name, recorder in self.recorders.items()}
        return search(self.targets, series, self.sources)[0]


class Observed(NamedTuple):
    """`evidence` is what `LinkState.note` was given. `replaced` says that more has changed."""

    evidence: Evidence | None
    event: LinkEvent | None = None
    replaced: bool = False


class Linker:
    """Call `record` for each reading, and for a stream in `states` call `observe` too.

    Only streams of the same `group` are linked.
    """

    def __init__(self) -> None:
        self.states: dict[str, LinkState] = {}
        self._groups: dict[str, Hashable] = {}
        self._recordings: dict[str, _Recording] = {}
        self._due: dict[str, None] = {}
        self._turn: int | None = None
        self._changes = self._finished = self._jobs = 0

    def add(self, name: str, state: LinkState | None = None, group: Hashable = None) -> None:
        self._groups[name] = group
        self._changes += 1
        if state:
            self.states[name] = state
        if len(self._recordings) < RECORDED_STREAMS:
            self._start_recording(name)

    def _start_recording(self, name: str) -> None:
        # What was found before a restart does not give way to a search of fewer readings.
        searched = state.searched if (state := self.states.get(name)) and state.found.links else 0
        self._recordings[name] = _Recording(
            SeriesRecorder(RECORDED_READINGS), max(FIRST_SEARCH, searched)
        )

    def remove(self, name: str) -> None:
        self._changes += 1
        for table in (self.states, self._groups, self._recordings, self._due):
            table.pop(name, None)

    def links(self) -> Iterator[tuple[Link, bool]]:
        """Each link, and whether it is broken."""
        for state in self.states.values():
            for link in state.found.links:
                if link.source in self._groups:
                    yield link, link.source == state.evidence.broken

    def record(self, name: str, value: Reading, time: float) -> None:
        if recording := self._recordings.get(name):
            recording.recorder.add(time, value if type(value) is float else as_number(value))
            recording.count += 1
            if recording.count >= recording.due:
                self._due[name] = None

    def recorded(self, name: str) -> list[tuple[float, Reading]]:
        """Times and values that `record` would take again."""
        recorder = (
            self._recordings[name].recorder if name in self._recordings else SeriesRecorder(0)
        )
        return list(zip(recorder.times, recorder.values, strict=True))

    def observe(self, name: str, value: Reading, time: float) -> Observed:
        state, number = self.states[name], as_number(value)
        model, old, new = state.found.model, state.evidence, None
        watched = model and model.checks and model.takes(number)
        if regressors := state.regressors(self.states, time, time) if watched else None:
            new = state.weigh(regressors, number, time)
        state.note(value, time, new)
        if regressors and new and new.broken and new.announced != old.announced:
            reason = state.explain(name, self.states[new.broken], regressors, time)
            return Observed(new, LinkEvent("start", reason))
        if not old.broken:
            return Observed(new)
        since = old.sums[old.broken][1]
        if new and new.broken != old.broken:
            self._erase(name, since)
            return Observed(new, LinkEvent("end", f"{name} follows {old.broken} again."))
        if old.broken not in self._groups:
            reason = f"{old.broken} is no longer watched."
        elif time - since >= ACCEPTED_AFTER:
            span = phrases.duration(ACCEPTED_AFTER)
            reason = f"{name} has not followed {old.broken} for {span}, which now counts as normal."
            self._erase(name, -math.inf, since)
        else:
            return Observed(new)
        state.found, state.evidence = Found([]), Evidence()
        return Observed(None, LinkEvent("end", reason), replaced=True)

    def _erase(self, name: str, start: float, end: float = math.inf) -> None:
        """A fault must not be learned as normal, nor the old normal after a lasting change."""
        if recording := self._recordings.get(name):
            recording.recorder.erase(start, end)

    def next_job(self, now: float) -> SearchJob | None:
        """Searches the first stream that is due, and those near it that soon would be."""
        self._take_turns(now)
        if not self._due:
            return None
        name = next(iter(self._due))
        names = sorted(
            each for each in self._recordings if self._groups[each] == self._groups[name]
        )
        first = names.index(name) // TARGETS_AT_ONCE * TARGETS_AT_ONCE
        targets = {}
        for each in names[first : first + TARGETS_AT_ONCE]:
            if (recording := self._recordings[each]).count >= 0.8 * recording.due:
                self._postpone(each, recording)
                targets[each] = recording
        sources = {each: self._sources_of(each) for each in targets}
        self._jobs += 1
        far = self._jobs * _FAR_STREAMS % len(names)
        wanted = {*neighbours(names, first, NEIGHBOURS), *names[far : far + _FAR_STREAMS]}
        wanted = wanted.union(*sources.values()) & self._recordings.keys()
        recorders = {each: self._recordings[each].recorder.copy() for each in sorted(wanted)}
        return SearchJob(targets, recorders, sources)

    def _sources_of(self, name: str) -> list[str]:
        state = self.states.get(name)
        return [link.source for link in state.found.links] if state else []

    def _postpone(self, name: str, recording: _Recording) -> None:
        """Until its readings have doubled, or there are enough new ones over at least a day."""
        self._due.pop(name, None)
        count, times = max(recording.count, recording.due), recording.recorder.times
        recent = times[-FIRST_SEARCH:]
        span = recent[-1] - recent[0] if recent else 0.0
        in_a_day = len(recent) * DAY / span if span > 0 else math.inf
        recording.due = count + int(min(count, max(_ENOUGH_READINGS, in_a_day)))
        self._finished += count >= _ENOUGH_READINGS

    def _take_turns(self, now: float) -> None:
        """In a large fleet, stretches of neighbouring names are recorded one after another."""
        if len(self._groups) <= len(self._recordings):
            return
        number = int(now // _TURN_SECONDS) + self._finished // RECORDED_STREAMS
        # Streams that came or went since the turn began may lie among its own.
        if number == self._turn and self._changes < len(self._groups) / 4:
            return
        self._turn, self._changes, names = number, 0, sorted(self._groups)
        first = number * (RECORDED_STREAMS - NEIGHBOURS // 2) % len(names)
        chosen = set((names[first:] + names[:first])[:RECORDED_STREAMS])
        chosen = chosen.union(*map(self._sources_of, chosen)) & self._groups.keys()
        for name in self._recordings.keys() - chosen:
            del self._recordings[name]
            self._due.pop(name, None)
        for name in chosen - self._recordings.keys():
            self._start_recording(name)

    def adopt(self, job: SearchJob, results: dict[str, Found]) -> list[str]:
        """Take up a search's results. Gives the streams whose state has changed or gone."""
        changed = []
        for name, found in results.items():
            old = self.states.get(name)
            if (recording := self._recordings.get(name)) is None or recording is not job.targets[
                name
            ]:
                continue
            if old and old.in_doubt:
                recording.due = min(recording.due, recording.count + FIRST_SEARCH)
            elif found.links or (old and old.found.links):
                state = self.states.setdefault(name, LinkState())
                state.found, state.searched = found, min(recording.count, _ENOUGH_READINGS)
                self._prime(state, recording.recorder)
                changed.append(name)
        return sorted({*changed, *self._keep_tails()}) if changed else []

    def _prime(self, state: LinkState, recorder: SeriesRecorder) -> None:
        """So that the watch starts at once."""
        state.times, state.values, old = [], [], state.evidence
        state.evidence, state.given = Evidence(), None
        if model := state.found.model:
            watched = {check.source for check in model.checks}
            state.evidence = Evidence(sums={k: v for k, v in old.sums.items() if k in watched})
            times = np.array(recorder.times)
            rows = first_of_each(model.period, times) if model.period else range(len(times))
            for at in rows[-PAST:]:
                state.note_own(recorder.values[at], recorder.times[at])

    def _keep_tails(self) -> Iterator[str]:
        """Gives a tail to each source of a model, and drops the states that serve nothing."""
        models = [state.found.model for state in self.states.values() if state.found.model]
        sources = {name for model in models for name in model.patiences}
        for name in sources & self._recordings.keys():
            if not (state := self.states.setdefault(name, LinkState())).tail:
                state.tail = self._recordings[name].recorder.copy(_TAIL_READINGS)
                yield name
        for name in self.states.keys() - sources:
            if not (state := self.states[name]).found.links:
                del self.states[name]
                yield name
            elif state.tail:
                state.tail = None
                yield name
