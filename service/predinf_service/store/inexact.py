"""Replays a journal that cannot give the same alarms again: one with a gap, or an older release's.

Users were told of the alarms that were raised at the time, so those are the ones that stand. Each
batch of the journal notes the incident that was open when it was written.
"""

from collections.abc import Iterator
from itertools import pairwise

from msgspec.structs import replace

from predinf_service.engine import Tracked
from predinf_service.engine.records import InfoCached
from predinf_stream import AlarmEvent


def replay_keeping_alarms(tracked: Tracked, notes: list[InfoCached]) -> None:
    """`notes` are the stream's info at its checkpoint, and then after each batch."""
    earlier = tracked.history.alarms
    stream = tracked.stream
    replayed = [alarm for alarm in tracked.history.alarms if alarm not in earlier]
    alarms = list(earlier)
    for before, after in pairwise(notes):
        alarms += _between(before, after, replayed)
    tracked.history.replace_alarms(alarms)
    start = None
    if incident := notes[-1].info.incident:
        n = next((a.n for a in alarms if a.id == incident.id and a.n), stream.n)
        start = replace(incident, n=n)
    stream.restore_incident(start)
    tracked.pack()


def _between(
    before: InfoCached, after: InfoCached, replayed: list[AlarmEvent]
) -> Iterator[AlarmEvent]:
    was, now, n = before.info.incident, after.info.incident, after.info.n
    if was is None and now is None:
        # One that began and ended within the batch left no note, so the replay must speak for it.
        inside = [alarm for alarm in replayed if before.info.n < alarm.n <= n]
        for start, end in pairwise(inside):
            if start.id == end.id:
                yield from (start, end)
    elif (was and was.id) != (now and now.id):
        if was:
            yield replace(was, event="end", time=after.last_seen, reason="It has ended.", n=n)
        if now:
            yield replace(now, n=now.n or n)
