"""Stream names as parts of topics. The decoder has refused control characters and long names."""

import re

# A % is escaped only where it would read as an escape, so that "humidity %" stays as it is.
_UNSAFE = re.compile(r"[+#]|%(?=[0-9A-Fa-f]{2})")


def escape(name: str) -> str:
    """Percent-encode what a published topic may not hold. `urllib.parse.unquote` undoes it."""
    return _UNSAFE.sub(lambda match: f"%{ord(match[0]):02X}", name)
