"""Notices when several devices, or several quantities, take turns on one topic."""

from collections.abc import Callable

from .documents import Field, Record, flatten
from .identity import model_identity, sender_identity

REMEMBERED_TOPICS = 32_768


class Senders:
    """Names a message's fields after its sender, once its topic is known to have more than one.

    `exists` says whether a name is already a stream, which is how that is known after a restart.
    """

    def __init__(self, exists: Callable[[str], bool]) -> None:
        self._exists = exists
        self._only: dict[str, str | None] = {}  # None: there are several

    def fields(self, topic: str, message: Record) -> list[Field]:
        if model := model_identity(topic, message):
            return flatten(topic + model, message)
        sender = sender_identity(topic, message)
        if not sender or self._only.get(topic) == sender:
            return flatten(topic, message)
        fields = flatten(topic + sender, message)
        if topic in self._only:
            self._only[topic] = None
            return fields
        if len(self._only) >= REMEMBERED_TOPICS:
            self._only.clear()
        shared = any(self._exists(name) for name, _, _ in fields)
        self._only[topic] = None if shared else sender
        return fields if shared else flatten(topic, message)
