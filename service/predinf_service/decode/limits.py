"""What one message may hold. Each limit is well above what real devices send."""

import re

from .results import Reason

MAX_IMPORTED_READINGS = 1_000_000
MAX_PAYLOAD_BYTES = 1_000_000
MAX_DEPTH = 16
MAX_FIELDS = 1_000
MAX_NAME_BYTES = 512
MAX_NAME_LEVELS = 64
MAX_SYMBOL_LENGTH = 256
# These two repeat the library's limits, since importing it would load the compiler.
MAX_INPUTS = 64
MAX_MAGNITUDE = 1e30
"""A number beyond this is a device's way of saying "no value"."""

# A broker drops a client that publishes to a topic with a control character or a non-character.
_PLANE_ENDS = "".join(chr(plane << 16 | end) for plane in range(17) for end in (0xFFFE, 0xFFFF))
_FORBIDDEN = re.compile(f"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufdd0-\ufdef{_PLANE_ENDS}]")


def name_fault(name: str) -> Reason | None:
    """Why `name` cannot be a stream's name, if it cannot."""
    if not name or _FORBIDDEN.search(name):
        return Reason.BAD_NAME
    if len(name.encode()) > MAX_NAME_BYTES or name.count("/") >= MAX_NAME_LEVELS:
        return Reason.NAME_TOO_LONG
    return None
