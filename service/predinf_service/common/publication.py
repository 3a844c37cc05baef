"""A message on its way out."""

from collections.abc import Callable

import msgspec

REPORTS = "report"
"""The level under the prefix that marks a message from one worker to another."""


class Publication(msgspec.Struct, frozen=True, gc=False):
    topic: str
    payload: bytes
    qos: int = 0
    retain: bool = False


def encoder(output: str) -> Callable[[object], bytes]:
    return (msgspec.json.Encoder() if output == "json" else msgspec.msgpack.Encoder()).encode
