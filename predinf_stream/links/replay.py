"""Runs recorded streams through the linker in time order, as a daemon would have met them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from predinf_stream.kernel import Floats
from predinf_stream.links.model import Link
from predinf_stream.links.online import Linker
from predinf_stream.links.watch import LinkEvent
from predinf_stream.symbolise.readings import as_reading, as_readings

_READINGS_AT_ONCE = 65_536


@dataclass
class Replayed:
    """For a target: each reading's `given` (NaN for none), and the events after its readings."""

    given: Floats
    events: list[tuple[int, LinkEvent]] = field(default_factory=list)


def replay(
    values: Mapping[str, Sequence[Any] | Floats], times: Mapping[str, Floats]
) -> tuple[dict[str, Replayed], dict[Link, bool]]:
    """Also gives each link that broke, and whether it stayed so. A search sees only the past."""
    linker, names = Linker(), list(values)
    for name in names:
        linker.add(name)
    columns = [as_readings(values[name], symbols=False) for name in names]
    results: dict[str, Replayed] = {}
    broken: dict[tuple[str, str], Link] = {}
    before = math.nan
    for owner, at, time in _in_time_order([times[name] for name in names]):
        while time != before and (job := linker.next_job(time)):
            linker.adopt(job, job.run())
        name, column, before = names[owner], columns[owner], time
        value = as_reading(column[at]) if isinstance(column, list) else column.item(at)
        value = value if value == value else None
        linker.record(name, value, time)
        if not (state := linker.states.get(name)):
            continue
        given, event = state.next_given(linker.states), linker.observe(name, value, time).event
        if name not in results and (given is not None or event):
            results[name] = Replayed(np.full(len(column), np.nan))
        if given is not None:
            results[name].given[at] = given
        if event:
            results[name].events.append((at, event))
            broken |= {(k.source, k.target): k for k, is_broken in linker.links() if is_broken}
    still = {(link.source, link.target) for link, is_broken in linker.links() if is_broken}
    return results, {link: pair in still for pair, link in broken.items()}


def _in_time_order(times: list[Floats]) -> Iterator[tuple[int, int, float]]:
    """Each reading's stream, its place there, and its time."""
    # A clock that was set back must not put a stream's own readings out of order.
    order = np.argsort(np.concatenate([np.fmax.accumulate(each) for each in times]), kind="stable")
    starts, seconds = np.cumsum([0, *map(len, times)]), np.concatenate(times)
    for part in np.split(order, range(_READINGS_AT_ONCE, len(order), _READINGS_AT_ONCE)):
        owners = np.searchsorted(starts, part, "right") - 1
        columns = owners, part - starts[owners], seconds[part]
        yield from zip(*(column.tolist() for column in columns), strict=True)
