"""Whether QoS 1 messages are waiting at the broker, and where its queue may have lost some."""

from .inbox import Delivery, Inbox

# Below any broker's default queue and window. A longer backlog may have filled the queue.
_SHORT_BACKLOG = 20
_SMALLEST_WINDOW = 10
_LATE_SECONDS = 1.0


class Backlog:
    """Follows one connection. `resumed` says that the broker had kept the session.

    A full queue drops its oldest or its newest messages, depending on the broker, and MQTT tells
    of neither. So both ends of a long backlog are marked as gaps. The first few messages are kept
    back until the first ping's reply shows whether it is long.
    """

    def __init__(self, inbox: Inbox, resumed: bool, gap: bool = False) -> None:
        self.behind = resumed
        self.gap = gap  # Messages may be missing before the next one.
        self.acknowledged = 0
        self._inbox = inbox
        self._complete = self._catching_up = self._end_unmarked = resumed
        self._first: list[Delivery] | None = [] if resumed else None
        self._received = self._most_in_flight = 0
        self._on_time_at = 0.0

    def is_late(self, now: float) -> bool:
        """Whether a message that arrives now may have waited. A brief burst does not count."""
        if not self.behind:
            self._on_time_at = now
        return self._catching_up or now - self._on_time_at > _LATE_SECONDS

    def note_received(self) -> None:
        self._received += 1
        if self._received == _SHORT_BACKLOG:
            self._release_first(gap=True)

    def note_acknowledged(self, count: int) -> None:
        self._most_in_flight = max(self._most_in_flight, self._received - self.acknowledged)
        self.acknowledged += count

    def queue(self, delivery: Delivery) -> None:
        delivery.complete, delivery.after_gap, self.gap = self._complete, self.gap, False
        if self._first is None:
            self._inbox.put(delivery)
        else:
            self._first.append(delivery)

    def _release_first(self, gap: bool) -> None:
        if self._first is not None:
            first, self._first = self._first, None
            if first:
                first[0].after_gap |= gap
            else:
                self.gap |= gap
            for delivery in first:
                self._inbox.put(delivery)

    def fall_behind(self) -> None:
        """We stop reading, so no ping's reply will come until these messages are stored."""
        self.behind = True
        self._release_first(gap=True)

    def note_ping_reply(self, acknowledged_before: int) -> None:
        """A broker holds messages back only while its window is full."""
        self._release_first(gap=False)
        in_flight = self._received - acknowledged_before
        self.behind = in_flight >= max(self._most_in_flight, 1 if self.behind else _SMALLEST_WINDOW)
        self._most_in_flight = max(self._most_in_flight, in_flight)
        if not self.behind:
            if self._end_unmarked:
                self.note_end_of_outage()
            self._catching_up = False

    def note_end_of_outage(self) -> None:
        """Here the messages that were queued while we were away meet those sent since."""
        self._end_unmarked = False
        self.gap |= self._catching_up and self._received >= _SHORT_BACKLOG

    def cut_short(self) -> None:
        self._release_first(gap=bool(self._first))
