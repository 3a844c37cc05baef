"""What earlier messages on a topic have shown about how to read the next."""

import msgspec


class NamingField(msgspec.Struct, frozen=True, array_like=True):
    """A field that names the sensor of all that lies under `path`."""

    path: str
    key: str  # From `path`, or from one of its items, to the field. It starts with a slash.
    in_list: bool = False


class TopicMemory(msgspec.Struct, omit_defaults=True):
    senders: dict[str, str | None] = {}
    """For each path whose records name a sender: the only one so far, or None for several."""
    plain_names: set[str] = set()
    """The fields that only senders have sent, which move when a second sender appears."""
    counter: str = ""
    """A key that usually names the sender, but here numbers the messages."""
    naming_fields: list[NamingField] = []
    metrics: dict[str, tuple[str, int]] = {}
    """From a Sparkplug birth: the name and data type of each metric, by name or alias."""


encode_memory = msgspec.msgpack.Encoder().encode
decode_memory = msgspec.msgpack.Decoder(TopicMemory).decode
