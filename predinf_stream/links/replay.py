"""Runs recorded streams through the linker in time order, as a daemon would have met them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from predinf_stream.kernel import Floats
from predinf_stream.links.model import Link
from predinf_stream.links.online import Linker
from predinf_stream.links.watch import LinkEvent
from predinf_stream.symbolise.readings import as_readings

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
    # A clock that was set back must not put a stream's own readings out of order.
    ordered = np.concatenate([np.fmax.accumulate(times[name]) for name in names])
    starts = np.cumsum([0, *map(len, columns)])
    order, seconds = np.argsort(ordered, kind="stable"), np.concatenate([times[n] for n in names])
    results: dict[str, Replayed] = {}
    broken: dict[tuple[str, str], Link] = {}
    for part in np.split(order, range(_READINGS_AT_ONCE, len(order), _READINGS_AT_ONCE)):
        owners = np.searchsorted(starts, part, "right") - 1
        places, before = part - starts[owners], math.nan
        for owner, at, time in zip(
            owners.tolist(), places.tolist(), seconds[part].tolist(), strict=True
        ):
            while time != before and (job := linker.next_job(time)):
                linker.adopt(job, job.run())
            name, column, before = names[owner], columns[owner], time
            value = column[at] if isinstance(column, list) else column.item(at)
            if value != value:
                value = None
            linker.record(name, value, time)
            if name not in linker.states:
                continue
            forecast = linker.forecast(name, time)
            given = linker.given(name, forecast)
            event = linker.observe(name, value, time, forecast).event
            if given is not None or event:
                result = results.get(name) or Replayed(np.full(len(column), np.nan))
                results[name], result.given[at] = result, math.nan if given is None else given
                if event:
                    result.events.append((at, event))
                    broken |= {
                        (k.source, k.target): k for k, is_broken in linker.links() if is_broken
                    }
    still = {(link.source, link.target) for link, is_broken in linker.links() if is_broken}
    return results, {link: pair in still for pair, link in broken.items()}
