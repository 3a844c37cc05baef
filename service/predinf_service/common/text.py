"""Showing, searching and sorting other people's text."""

import re
import unicodedata
from functools import lru_cache

_NAMES_CACHED = 131_072


def printable(text: str) -> str:
    """Spell out control characters, so that a name or a symbol cannot drive the terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


@lru_cache(_NAMES_CACHED)
def folded(text: str) -> str:
    """Without case or accents, for searching.

    >>> folded("Küche/Straße")
    'kuche/strasse'
    """
    letters = unicodedata.normalize("NFKD", text.casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


@lru_cache(_NAMES_CACHED)
def natural_key(name: str) -> str:
    """
    >>> sorted(["pump10", "Pump2", "éclair"], key=natural_key)
    ['éclair', 'Pump2', 'pump10']
    """
    padded = re.sub("[0-9]+", lambda digits: f"0{chr(len(digits[0]))}{digits[0]}", folded(name))
    return f"{padded}\0{name}"
