"""Topic filters: which are legal, what they match, and how they overlap."""

from collections.abc import Iterable
from itertools import zip_longest

MAX_FILTER_BYTES = 1024


def check_filter(text: str) -> str:
    if not text or not text.isprintable() or len(text.encode()) > MAX_FILTER_BYTES:
        raise ValueError(f"a topic must be 1 to {MAX_FILTER_BYTES} bytes of printable text")
    levels = text.split("/")
    if "#" in levels[:-1] or any(len(level) > 1 and {"+", "#"} & set(level) for level in levels):
        raise ValueError(f"in {text!r}, + must be a whole level and # the whole last level")
    if levels[0] == "$share":
        raise ValueError("a shared subscription would scatter each stream's readings")
    return text


def check_prefix(text: str) -> str:
    if "+" in text or "#" in text or text.startswith("$"):
        raise ValueError(f"{text!r} may not hold + or #, or start with $")
    return check_filter(text.rstrip("/"))


def _apart_by_dollar(first: str, second: str) -> bool:
    """Wildcards do not match the broker's own topics, which start with $."""
    return first.startswith("$") != second.startswith("$")


def matches(pattern: str, name: str) -> bool:
    """Whether a filter selects a stream. Unlike a broker's, # also selects $ names."""
    wanted, levels = pattern.split("/"), name.split("/")
    if wanted[-1] == "#":
        wanted.pop()
        levels = levels[: len(wanted)]
    return len(wanted) == len(levels) and all(
        level in (found, "+") for level, found in zip(wanted, levels, strict=True)
    )


def matches_or_above(pattern: str, name: str) -> bool:
    """Whether a filter selects a stream or a level above it, such as its device."""
    return matches(pattern if pattern.endswith("#") else f"{pattern}/#", name)


def covers(wide: str, narrow: str) -> bool:
    """Whether `wide` matches every topic that `narrow` does. `narrow` may be a plain topic."""
    if narrow.endswith("#") and not (wide.endswith("#") and wide.count("/") <= narrow.count("/")):
        return False
    return matches(wide, narrow) and not _apart_by_dollar(wide, narrow)


def overlap(first: str, second: str) -> bool:
    """Whether some topic matches both."""
    if _apart_by_dollar(first, second):
        return False
    for pair in zip_longest(first.split("/"), second.split("/")):
        if "#" in pair:
            return True
        if None in pair or ("+" not in pair and pair[0] != pair[1]):
            return False
    return True


def widest(filters: Iterable[str]) -> list[str]:
    """Drop each filter that another covers: a broker may send one copy for each that matches."""
    kept: list[str] = []
    for candidate in filters:
        if not any(covers(other, candidate) for other in kept):
            kept = [other for other in kept if not covers(candidate, other)] + [candidate]
    return kept
