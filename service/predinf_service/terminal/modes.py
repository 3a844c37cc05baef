"""A stream's modes and forecasts in words, from the JSON of /api/stream and /api/forecast."""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

from predinf_stream import phrases

Json = Mapping[str, Any]


def about(seconds: float, low: float, high: float) -> str:
    """
    >>> about(2280, 1800, 2640), about(600, 45, 9000), about(60, 60, 60)
    ('about 38 min (30 to 44)', 'about 10 min (45 s to 2.5 h)', 'about 60 s')
    """
    middle, spread = phrases.duration(seconds), phrases.duration_range(low, high)
    if spread.startswith("about"):
        return f"about {middle}"
    unit = middle[middle.index(" ") :]
    return f"about {middle} ({spread.removesuffix(unit) if spread.count(' ') == 3 else spread})"


def wait(found: Json) -> str:
    return about(found["expected"], *found["interval"])


def mode_lines(detail: Json) -> Iterator[str]:
    """Such as "off, 0 W, about 38 min (30 to 44) → on"."""
    levels = sorted({x for mode in detail["modes"] if not isinstance(x := mode["level"], str)})
    step = min((b - a for a, b in pairwise(levels)), default=0.0)
    for mode in detail["modes"]:
        parts = [mode["name"], about(mode["duration"], *mode["duration_interval"])]
        if levels:
            parts.insert(1, phrases.number(mode["level"], detail["unit"], step))
        following = sorted(mode["next"].items(), key=lambda item: -item[1])
        names = [name if len(following) == 1 else f"{name} {p:.0%}" for name, p in following]
        yield f"{', '.join(parts)} → {' or '.join(names)}"
