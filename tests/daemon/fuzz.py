"""A longer fuzz run over the checkpoint reader: `python -m tests.daemon.fuzz ROUNDS`.

The damage is put inside sound checksums, so it reaches every check behind them.
"""

import logging
import random
import sys
import zlib
from collections import Counter

from predinf_service.engine import Tracked
from predinf_stream import processes
from tests.daemon.driving import make_engine, pass_time, regularly


def sealed(formats, body):
    return formats + zlib.crc32(formats + body).to_bytes(4, "little") + body


def checkpoints():
    engine = make_engine()
    regularly(engine, "symbols", [f"s{symbol}" for symbol in processes.even().sample(300, seed=0)])
    regularly(engine, "numbers", [i * i % 101 / 7 for i in range(300)])
    pass_time(engine, 3_000, 2)
    return [engine.save(name) for name in engine.streams]


def spoiled(chance, original):
    place, size = chance.randrange(len(original)), chance.randint(1, 4)
    cut = size if chance.random() < 0.9 else chance.randrange(5)
    return original[:place] + chance.randbytes(size) + original[place + cut :]


def try_one(chance, original):
    """Says whether the damage was "refused", cost the stream ("afresh"), or left it "working"."""
    if chance.random() < 0.2:
        end = 10 + int.from_bytes(original[6:10], "little")
        fields = spoiled(chance, original[10:end])
        blob = sealed(original[:2], len(fields).to_bytes(4, "little") + fields) + original[end:]
    else:
        inner = Tracked.from_bytes(original)
        inner.state.checkpoint = spoiled(chance, inner.state.checkpoint)
        blob = inner.to_bytes()
    try:
        tracked = Tracked.from_bytes(blob)
    except ValueError:
        return "refused"
    value, stream = tracked.summary().value, tracked.stream
    outcome = "working" if stream.n else "afresh"
    stream.update(value, 3_000.0)
    stream.predict()
    tracked.to_bytes()
    return outcome


def fuzz(rounds):
    chance, originals = random.Random(0), checkpoints()
    return Counter(try_one(chance, chance.choice(originals)) for _ in range(rounds))


if __name__ == "__main__":
    logging.disable()
    print(dict(fuzz(int(sys.argv[1]))))
