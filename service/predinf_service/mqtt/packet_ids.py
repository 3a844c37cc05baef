"""What the packet ids of one connection tell about the broker."""

from .receipts import PACKET_IDS

_STEPS_TO_TRUST = 5
_LOW_ID = 100


class PacketIds:
    """mosquitto numbers each message before it queues it, so those that it drops leave a jump.

    Other brokers number as they send, and some take the lowest free id. A jump of up to `slack`
    means nothing: on MQTT 3.1.1 mosquitto spends an id on each filter that matches.
    """

    def __init__(self, slack: int = 0) -> None:
        self._slack = slack
        self._last = self._steps = 0
        self._went_back = self._some_are_free = self._passed_free_ids = False

    @property
    def may_be_reused(self) -> bool:
        """True until the broker has counted on while lower ids were free."""
        return self._went_back or not self._passed_free_ids

    def note_freed(self) -> None:
        self._some_are_free = True

    def skipped_before(self, packet_id: int, redelivered: bool) -> int:
        """Note a message, and return how many the broker has dropped since the last."""
        last, self._last = self._last, packet_id
        skipped = (packet_id - last - 1) % PACKET_IDS
        if skipped <= self._slack:
            self._steps += 1
            self._passed_free_ids |= self._some_are_free
        elif packet_id <= min(last, _LOW_ID) and not redelivered:
            self._went_back = True
        elif redelivered or self._went_back or self._steps < _STEPS_TO_TRUST:
            self._steps = 0
        else:
            return skipped
        return 0
