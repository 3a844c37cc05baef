"""Finds the links among streams. Each is compared with a bounded number of others."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from predinf_stream.links.model import Found, Link
from predinf_stream.links.proof import prove
from predinf_stream.links.screen import screen
from predinf_stream.links.series import TimedSeries, as_numbers
from predinf_stream.links.target import targets_of
from predinf_stream.symbolise.readings import as_times

TARGETS_AT_ONCE = 64
NEIGHBOURS = 256


def links(
    streams: Mapping[str, Iterable[Any]],
    times: Iterable[Any] | Mapping[str, Iterable[Any]] | None = None,
) -> list[Link]:
    """Which streams predict which, strongest first.

    `streams` gives each name's numbers or symbols, with None or NaN for gaps. `times` are seconds
    or datetimes: one sequence for all, or one for each name. Without them, lags count readings.

    >>> noise = np.random.default_rng(0).normal(size=(2, 1000))
    >>> [link] = links({"a": noise[0], "b": np.roll(noise[0], 3) + noise[1]}, 60 * np.arange(1000))
    >>> link.source, link.target, link.lag
    ('a', 'b', 180.0)
    """
    return survey(as_series(streams, times))[0]


def as_series(
    streams: Mapping[str, Iterable[Any]],
    times: Iterable[Any] | Mapping[str, Iterable[Any]] | None,
) -> dict[str, TimedSeries]:
    if times is not None and not isinstance(times, Mapping) and not hasattr(times, "__array__"):
        times = list(times)
    series = {}
    for name, values in streams.items():
        try:
            numbers = as_numbers(values)
            own = times[name] if isinstance(times, Mapping) else times
            seconds = as_times(np.arange(len(numbers)) if own is None else own, len(numbers))
        except KeyError:
            raise ValueError(f"{name}: there are no times for it") from None
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
        series[str(name)] = TimedSeries(seconds, numbers)
    return series


def survey(series: Mapping[str, TimedSeries]) -> tuple[list[Link], set[str]]:
    """The links, and the streams that passed the screen: a link that broke leaves that much."""
    names = sorted(name for name in series if series[name].varies)
    found: list[Link] = []
    screened: set[str] = set()
    for first in range(0, len(names), TARGETS_AT_ONCE):
        near = {name: series[name] for name in neighbours(names, first, NEIGHBOURS)}
        results, passed = search(names[first : first + TARGETS_AT_ONCE], near, {})
        found += (link for each in results.values() for link in each.links)
        screened |= passed
    return strongest_first(found), screened


def strongest_first(found: Iterable[Link]) -> list[Link]:
    return sorted(found, key=lambda link: (-link.bits, link.target, link.source))


def neighbours(names: Sequence[str], first: int, count: int) -> Sequence[str]:
    """The `count` names around the targets that start at `first`. In order, topics are near."""
    start = max(0, min(first - (count - TARGETS_AT_ONCE) // 2, len(names) - count))
    return names[start : start + count]


def search(
    names: Iterable[str], series: Mapping[str, TimedSeries], sources: Mapping[str, list[str]]
) -> tuple[dict[str, Found], set[str]]:
    """The links to each of these streams from any in `series`, and who passed the screen.

    Known `sources` skip the screen.
    """
    found = {name: Found([]) for name in names}
    targets = [target for name in found for target in targets_of(name, series[name])]
    shortlists = screen(targets, series)
    for target in sorted(targets, key=lambda target: target.period):
        if not found[target.name].links:
            # At a slower pace, a stream's echo would seem to lead it.
            echoes = _reached_from(target.name, found) if target.period else ()
            shortlist = {
                name: series[name]
                for name in [*sources.get(target.name, ()), *shortlists[target]]
                if name not in echoes and name in series and series[name].varies
            }
            found[target.name] = prove(target, shortlist)
    pairs = ((target.name, name) for target, names in shortlists.items() for name in names)
    return found, {name for pair in pairs for name in pair}


def _reached_from(source: str, found: Mapping[str, Found]) -> list[str]:
    reached = [source]
    for name in reached:
        links = (link for each in found.values() for link in each.links if link.source == name)
        reached += [link.target for link in links if link.target not in reached]
    return reached
