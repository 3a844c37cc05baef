"""Mutates real messages and checks the decoder's promises.

For a long run: python -m tests.decode.fuzz 1000000
"""

import json
import math
import random
import sys
from pathlib import Path

import msgspec

from predinf_service.decode import Decoder, Reason, Rules, StreamRule
from predinf_service.decode.limits import MAX_FIELDS, MAX_SYMBOL_LENGTH, name_fault

DECODERS = [
    Decoder(Rules()),
    Decoder(Rules(include=("#",), streams=(StreamRule("#", "symbol", decimal=","),))),
    Decoder(Rules(streams=(StreamRule("#", timestamp="time"),))),
]
SPLINTERS = [
    *(bytes([byte]) for byte in b'{}[]",:=; \\\n\x00-.e\xc0\xc1\xd6\xff\x81\x91'),
    *(b"nan", b"1e999", b"9" * 400, b"\\ud800", b"\\u0000", b"null", b'"value"', b"\xdd\xff\xff"),
    *("²".encode(), "٣".encode(), b"0001-01-01", b"\xc7\x0c\xff", b"\xcb\x7f\xf0"),
]


def seeds():
    yield "spBv1.0/g/DDATA/n", b"\x12\x0c\x0a\x04Temp\x20\x02\x50\xfe\xff\x03"
    yield "t", b"a=1&b=2;c: 3"
    yield "t", b'[{"name":"a","tags":{"k":1},"fields":{"v":[1,2]},"time":"2026-03-14T09:26:40"}]'
    yield "predinf/in/s", b'[1,"a",null,true,{"value":2,"time":1773480400}]'
    for line in Path(__file__).with_name("payloads.jsonl").read_text("utf-8").splitlines():
        case = json.loads(line)
        payload = case.get("payload", "").encode() or bytes.fromhex(case.get("payload_hex", ""))
        yield case["topic"], payload
        if case["readings"] and payload[:1] in (b"{", b"["):
            yield case["topic"], msgspec.msgpack.encode(json.loads(payload))


def check(topic, payload):
    for decoder in DECODERS:
        readings, skips = decoder.decode(topic, payload)
        assert readings or skips, "a message vanished uncounted"
        assert len(readings) <= MAX_FIELDS
        assert all(type(skip.reason) is Reason and skip.name.encode() for skip in skips)
        for name, value, time, *_ in map(msgspec.structs.astuple, readings):
            assert name_fault(name) is None
            assert time is None or math.isfinite(time)
            for item in value if isinstance(value, list) else [value]:
                if type(item) is str:
                    assert 0 < len(item) <= MAX_SYMBOL_LENGTH and item.encode()
                else:
                    assert item is None or (type(item) is float and math.isfinite(item))


def fuzz(rounds, seed=0):
    rng, corpus = random.Random(seed), list(seeds())
    for _ in range(rounds):
        topic, original = rng.choice(corpus)
        payload = bytearray(original)
        for _ in range(rng.randint(1, 3)):
            start = rng.randint(0, len(payload))
            splinter = rng.choice([b"", rng.randbytes(1), rng.choice(SPLINTERS)])
            payload[start : start + rng.choice([0, 1, 1, 5, 40])] = splinter
        try:
            check(rng.choice([topic, topic, "t", "predinf/in/s"]), bytes(payload))
        except Exception as error:
            error.add_note(f"topic {topic!r}, payload {bytes(payload)!r}")
            raise


if __name__ == "__main__":
    fuzz(int(sys.argv[1]), seed=1)
    print("no fault found")
