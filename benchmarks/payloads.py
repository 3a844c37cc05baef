"""The decoder's cost for each message."""

import timeit
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import msgspec

from benchmarks.report import Row
from predinf_service.decode import Decoder, Rules

_MESSAGES = {
    "a bare number": ("home/temperature", b"21.5"),
    "JSON with 50 fields": ("plant/line", msgspec.json.encode({f"f{n}": n / 7 for n in range(50)})),
    "a msgpack array of 1,000 symbols": ("predinf/in/s", msgspec.msgpack.encode(["a", "b"] * 500)),
}


def run(shared: Path, quick: bool) -> Iterator[Row]:
    decoder, count = Decoder(Rules()), 200 if quick else 10_000
    for work, message in _MESSAGES.items():
        seconds = min(timeit.repeat(partial(decoder.decode, *message), number=count, repeat=3))
        yield Row(f"Decode {work}", f"{seconds / count * 1e6:.1f} µs")
