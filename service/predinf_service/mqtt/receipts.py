"""Tells a broker's redelivery from a new message that happens to be equal.

After a reconnection a broker sends again every QoS 1 message whose acknowledgement it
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
PACKET_IDS = 65_535


def receipt_for(packet_id: int, topic: str, payload: bytes) -> int:
    return packet_id << 32 | zlib.crc32(payload, zlib.crc32(topic.encode()))


class Receipts:
    """Messages are numbered from 1 in the order in which this process accepted them."""

    def __init__(self, saved: bytes = b"") -> None:
        stored = struct.unpack_from(f"<{len(saved) // 8}Q", saved)
        self._held: deque[int] = deque(stored, maxlen=_MAX_HELD)
        self._suspects: set[int] = set()
        self._newest_suspect = 0
        # Suspects that have not come, by packet id. nats-server resends them when a timer runs out.
        self._overdue: dict[int, int] = {}
        self._may_resend_late = False
        self.resending = False  # Whether everything so far on this connection has had the flag.
        self.accepted_at_connection = 0
        self.accepted = 0

    def connected(self, session_present: bool, may_resend_late: bool = False) -> None:
        if not session_present:
            self._held.clear()
            self._overdue.clear()
        self._suspects = set(self._held)
        self._newest_suspect = self._held[-1] if self._held else 0
        self.resending, self._may_resend_late = session_present, may_resend_late
        self.accepted_at_connection = self.accepted

    def accept(self, receipt: int, flagged: bool) -> bool:
        """Note a message. False if it is one that we have already."""
        if not flagged:
            self.resending = False
        elif self._is_repeat(receipt):
            return False
        self._suspects.discard(receipt)
        self._overdue.pop(receipt >> 32, None)
        self._held.append(receipt)
        self.accepted += 1
        return True

    def _is_repeat(self, receipt: int) -> bool:
        if self._overdue.get(receipt >> 32) == receipt:
            return True
        if not self.resending:
            return receipt in self._held
        if receipt not in self._suspects:
            return False
        self._suspects.remove(receipt)
        if receipt == self._newest_suspect:  # What follows it is new, whatever its id.
            self._suspects.clear()
        return self.accepted - self.accepted_at_connection < _SUSPICION_ENDS_AFTER

    def confirm(self, number: int) -> bool:
        """The broker has our acknowledgements up to this message. True if that is news."""
        count = len(self._held) - (self.accepted - number)
        if count <= 0:
            return False
        for _ in range(count):
            receipt = self._held.popleft()
            if self._may_resend_late and receipt in self._suspects:
                self._overdue[receipt >> 32] = receipt
        self._overdue = {  # Each is given up long before its id can come round again.
            packet_id: each
            for packet_id, each in self._overdue.items()
            if ((receipt >> 32) - packet_id) % PACKET_IDS < MAX_UNACKNOWLEDGED
        }
        return True

    def save(self, number: int) -> bytes:
        """What to store along with the messages up to this one."""
        count = max(0, len(self._held) - (self.accepted - number))
        receipts = [*self._overdue.values(), *islice(self._held, count)]
        return struct.pack(f"<{len(receipts)}Q", *receipts)
