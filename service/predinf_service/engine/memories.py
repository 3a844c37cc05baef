"""Stores what the decoder has learned about a topic with one of that topic's streams.

So it survives a restart, and in a cluster it moves with them.
"""

from collections.abc import Iterator

from predinf_service.decode import Decoder

from .tracked import Tracked

_MOST_WAITING = 100_000


class TopicMemories:
    def __init__(self) -> None:
        self._keepers: dict[str, Tracked] = {}
        self._waiting: set[str] = set()  # Topics with a memory but no stream to keep it.

    def stored(self, topic: str) -> bytes:
        keeper = self._keepers.get(topic)
        return keeper.topic_memory if keeper else b""

    def adopt(self, tracked: Tracked, decoder: Decoder) -> None:
        if tracked.topic_memory:
            self._keepers[tracked.topic] = tracked
            decoder.reload(tracked.topic)
        else:
            self.offer(tracked, decoder)

    def release(self, tracked: Tracked, decoder: Decoder) -> None:
        if self._keepers.get(tracked.topic) is tracked:
            if decoder.memory(tracked.topic):  # This reads it in, while it is still there.
                self._waiting.add(tracked.topic)
            del self._keepers[tracked.topic]

    def offer(self, tracked: Tracked, decoder: Decoder) -> None:
        """This stream can keep its topic's memory if need be."""
        self._keepers.setdefault(topic := tracked.topic, tracked)
        if topic in self._waiting:
            self._waiting.remove(topic)
            decoder.changed_topics.add(topic)

    def take_changed(self, decoder: Decoder) -> Iterator[Tracked]:
        """The streams whose `topic_memory` is now different."""
        if len(self._waiting) > _MOST_WAITING:
            self._waiting.clear()
        while decoder.changed_topics:
            topic = decoder.changed_topics.pop()
            if keeper := self._keepers.get(topic):
                keeper.topic_memory = decoder.memory(topic)
                yield keeper
            else:
                self._waiting.add(topic)
