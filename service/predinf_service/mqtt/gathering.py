"""When to let messages gather in the socket for a moment before reading on.

Waking up costs several times what a message does, so at a brisk pace a short wait saves most of
the CPU time. It is not done where it would slow a sender that waits for each reply.
"""

GATHER_SECONDS = 0.003
_ENOUGH_MESSAGES = 16
_READS_BEFORE_ANOTHER_TRY = 50


class Gathering:
    def __init__(self) -> None:
        self._last_read = 0.0
        self._waited = False
        self._misses = self._reads_to_skip = 0

    def is_worthwhile(self, messages: int, now: float) -> bool:
        """Call after each read, with the number of messages that it brought."""
        if not messages:
            return False
        brisk = self._waited or now - self._last_read < GATHER_SECONDS
        if self._waited:
            self._misses = self._misses + 1 if messages == 1 else 0
            if self._misses > 1:
                self._reads_to_skip = _READS_BEFORE_ANOTHER_TRY
        self._last_read, self._reads_to_skip = now, self._reads_to_skip - 1
        self._waited = brisk and self._reads_to_skip < 0 and messages < _ENOUGH_MESSAGES
        return self._waited
