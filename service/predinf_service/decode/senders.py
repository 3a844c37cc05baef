"""Keeps apart the devices, or the quantities, that take turns on one topic."""

from collections.abc import Callable

from .documents import Descriptor, Document, Field, Record, flatten
from .identity import counter_key, model_identity, radio_channel, sender_identity
from .limits import MAX_NAME_BYTES
from .memory import NamingField, TopicMemory

_SENDERS_REMEMBERED = 1_000
_NAMES_REMEMBERED = 2_000


class Senders:
    """Names the fields of one message, and notes in `memory` who has sent on the topic.

    While a path has one sender, its streams have the plain names. From the second on, each has
    its sender's in between, and `moves` says where the first sender's streams must go.
    """

    def __init__(self, topic: str, memory: TopicMemory, exists: Callable[[str], bool]) -> None:
        self._topic, self._memory, self._exists = topic, memory, exists
        self.moves: list[tuple[str, str]] = []
        self.changed = self._has_only_sender = False

    def fields(self, document: Document, now: float) -> list[Field]:
        fields = self._flatten(document, now)
        if self.changed:  # The first sender may be in this same message.
            fields = self._flatten(document, now)
        for naming in self._memory.naming_fields:
            fields = _named_by(naming, fields)
        names = self._memory.plain_names
        if self._has_only_sender and (known := len(names)) < _NAMES_REMEMBERED:
            names.update(name for name, _, _ in fields if len(name) <= MAX_NAME_BYTES)
            self.changed |= len(names) > known
        return fields

    def _flatten(self, document: Document, now: float) -> list[Field]:
        path = self._topic
        if isinstance(document, dict):
            if model := model_identity(path, document):
                path = self._qualify(path + model, radio_channel(document))
            else:
                path = self._qualify(path, self._sender(document), document)
        return flatten(path, document, self._qualify, now)

    def _sender(self, message: Record) -> str:
        topic, memory = self._topic, self._memory
        sender = sender_identity(topic, message, memory.counter)
        first = memory.senders.get(topic)
        if first and first != sender and (key := counter_key(message, first)):
            memory.counter, self.changed = key, True
            del memory.senders[topic]
            return sender_identity(topic, message, key)
        return sender

    def _qualify(self, path: str, sender: str, record: Record | None = None) -> str:
        senders = self._memory.senders
        if not sender:
            return path
        if path not in senders:
            if len(senders) >= _SENDERS_REMEMBERED:
                del senders[next(iter(senders))]
            # State from before topics had a memory shows a shared topic only by its names.
            names = flatten(path + sender, record) if record else ()
            shared = not path or any(self._exists(name) for name, _, _ in names)
            senders[path], self.changed = None if shared else sender, True
        elif (first := senders[path]) and first != sender:
            self._move(path, path + first)
        self._has_only_sender |= bool(senders[path])
        return path if senders[path] else path + sender

    def _move(self, old: str, new: str) -> None:
        def moved(path: str) -> str:
            return new + path[len(old) :] if f"{path}/".startswith(f"{old}/") else path

        senders, naming_fields = self._memory.senders, self._memory.naming_fields
        del senders[old]
        for path in list(senders):
            senders[moved(path)] = senders.pop(path)
        naming_fields[:] = [NamingField(moved(f.path), f.key, f.in_list) for f in naming_fields]
        senders[old], self.changed = None, True
        names = self._memory.plain_names
        self.moves += [(name, moved(name)) for name in sorted(names) if moved(name) != name]
        self._memory.plain_names = set(map(moved, names))


def _named_by(naming: NamingField, fields: list[Field]) -> list[Field]:
    start = len(naming.path) + 1

    def head(name: str) -> str:
        if not name.startswith(f"{naming.path}/"):
            return name
        return name[:start] + name[start:].partition("/")[0] if naming.in_list else naming.path

    labels = {}
    for name, raw, context in fields:
        if name == head(name) + naming.key:
            label = raw.raw if type(raw) is Descriptor else raw
            if type(label) in (str, int) and label != "":
                labels[id(context.record), head(name)] = label
    named: list[Field] = []
    for name, raw, context in fields:
        if (label := labels.get((id(context.record), head(name)))) is not None:
            rest = name[len(head(name)) :]
            name = f"{naming.path}/{label}{rest}"
            raw = Descriptor(label) if rest == naming.key else raw
        named.append((name, raw, context))
    return named
