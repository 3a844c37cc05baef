"""Showing other people's text in a terminal or a log."""


def printable(text: str) -> str:
    """Spell out control characters, so that a name or a symbol cannot drive the terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
