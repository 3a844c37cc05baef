"""Escapes what a broker will not have in a topic. URL decoding gives the topic back."""

from collections import Counter
from collections.abc import Callable
from functools import partial

from predinf_service.common.health import Health
from predinf_service.common.publication import Publication

from .connection import Connection, OnReply

_MAX_SLASHES = 7


def _flatten(topic: str) -> str:
    *levels, rest = topic.split("/", _MAX_SLASHES)
    return "/".join((*levels, rest.replace("/", "%2F")))


# nats-server hangs up on the first two, and AWS IoT on the third.
_ESCAPES: dict[str, Callable[[str], str]] = {
    "spaces": lambda topic: topic.replace(" ", "%20"),
    "dots": lambda topic: topic.replace(".", "%2E"),
    "more than 8 levels": _flatten,
}


class TopicEscaper:
    """A trait is escaped if the broker has never accepted it, and has twice hung up on it."""

    def __init__(self, health: Health) -> None:
        self._health = health
        self._tried: set[str] = set()
        self._unanswered: list[str] = []
        self._hang_ups: Counter[str] = Counter()

    def publish(
        self, connection: Connection, publication: Publication, on_reply: OnReply | None = None
    ) -> None:
        topic, untried = publication.topic, []
        if " " in topic or "." in topic or topic.count("/") > _MAX_SLASHES:
            for trait, escape in _ESCAPES.items():
                if self._hang_ups[trait] >= 2:
                    topic = escape(topic)
                elif trait not in self._tried and escape(topic) != topic:
                    untried.append(trait)
        retain = publication.retain and connection.limits.retain_available
        connection.publish(topic, publication.payload, retain, on_reply)
        for trait in untried:
            self._tried.add(trait)
            self._unanswered.append(trait)
            connection.ping(partial(self._unanswered.remove, trait))

    def note_hang_up(self) -> None:
        for trait in self._unanswered[:1]:
            self._hang_ups[trait] += 1
            if self._hang_ups[trait] == 2:
                sentence = f"the broker hangs up on topics with {trait}, so they are now escaped"
                self._health.warn("topic", sentence)
        self._tried.difference_update(self._unanswered)
        self._unanswered.clear()
