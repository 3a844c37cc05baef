"""Tells a broker's redelivery from a new message that happens to be equal.

After a reconnection a broker sends again, in order, every QoS 1 message whose acknowledgement it
did not get, each with its first packet id and the DUP flag. So a message is a repeat only if it
has that flag and matches, in packet id, topic and payload, one that we took in and whose
acknowledgement is not known to have arrived. A run of equal readings has neither the flag nor
equal ids.
"""

import struct
import zlib
from collections import deque
from itertools import islice

# Packet ids recur after 65,535 messages. Repeats come first, so the held receipts and the new
# messages during which we look for them fit inside one cycle.
MAX_UNACKNOWLEDGED = 30_000
_MAX_HELD = 60_000
_SUSPICION_ENDS_AFTER = 2_000


def receipt_for(packet_id: int, topic: str, payload: bytes) -> int:
    return packet_id << 32 | zlib.crc32(payload, zlib.crc32(topic.encode()))


class Receipts:
    """Messages are numbered from 1 in the order in which this process accepted them."""

    def __init__(self, saved: bytes = b"") -> None:
        stored = struct.unpack_from(f"<{len(saved) // 8}Q", saved)
        self._held: deque[int] = deque(stored, maxlen=_MAX_HELD)
        self._suspects: set[int] = set()
        self._newest_suspect = 0
        self._resending = False
        self.accepted_at_connection = 0
        self.accepted = 0

    def connected(self, session_present: bool) -> None:
        if not session_present:
            self._held.clear()
        self._suspects = set(self._held)
        self._newest_suspect = self._held[-1] if self._held else 0
        self._resending = session_present
        self.accepted_at_connection = self.accepted

    def accept(self, receipt: int, flagged: bool) -> bool:
        """Note a message. False if it is one that we have already."""
        if not flagged:
            self._resending = False
        elif not self._resending:
            if receipt in self._held:  # Some MQTT 3.1.1 brokers also resend on a timer.
                return False
        elif receipt in self._suspects:
            self._suspects.remove(receipt)
            if receipt == self._newest_suspect:  # What follows it is new, whatever its id.
                self._suspects.clear()
            if self.accepted - self.accepted_at_connection < _SUSPICION_ENDS_AFTER:
                return False
        self._held.append(receipt)
        self.accepted += 1
        return True

    def confirm(self, number: int) -> bool:
        """The broker has our acknowledgements up to this message. True if that is news."""
        count = len(self._held) - (self.accepted - number)
        for _ in range(count):
            self._held.popleft()
        return count > 0

    def save(self, number: int) -> bytes:
        """What to store along with the messages up to this one."""
        count = max(0, len(self._held) - (self.accepted - number))
        return struct.pack(f"<{count}Q", *islice(self._held, count))
