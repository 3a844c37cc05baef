"""The stored form: damage, versions and copies."""

import copy
import pickle
import zlib

import msgspec
import numpy as np
import pytest
import zstandard

from predinf_stream import Stream
from predinf_stream.state import NewerFormatError, codec

TIMES = 1.7e9 + 60.0 * np.arange(1200)
VALUES = 10 * np.sin(np.arange(1200) / 15) + np.random.default_rng(0).normal(size=1200)
STAGES = ["timing", "symbols", "detector", "incidents"]


@pytest.fixture
def stream():
    stream = Stream(auto_refit=False)
    stream.extend(VALUES[:600], TIMES[:600])
    stream.refit(full=False)
    return stream


def sections(stream):
    return msgspec.msgpack.decode(stream.to_bytes())["sections"]


def stored(sections):
    return msgspec.msgpack.encode({"version": 2, "sections": sections})


def test_no_flipped_bit_loads_as_something_else(stream):
    good = stream.to_bytes()
    for place in [*range(400), *range(400, len(good), 37), *range(len(good) - 200, len(good))]:
        bad = bytearray(good)
        bad[place] ^= 1 << place % 8
        with pytest.raises(ValueError, match=r"damaged|newer"):
            Stream.from_bytes(bytes(bad))


@pytest.mark.parametrize("stage", STAGES)
def test_a_damaged_section_costs_its_stage_alone(stream, stage):
    saved, reported = sections(stream), []
    saved[stage][2] = saved[stage][2][:-1]
    restored = Stream.from_bytes(stored(saved), on_damage=reported.append)
    assert reported == [stage]
    assert [name for name, kept in sections(restored).items() if kept != saved[name]] == [stage]
    steps = restored.extend(VALUES[600:], TIMES[600:])
    assert (restored.n, steps.alarm.sum()) == (1200, 0)
    assert restored.predict().expected == pytest.approx(VALUES[-1], abs=4)


def test_fields_that_pass_the_checksum_are_still_refused_or_harmless(stream):
    saved, rng, refused = sections(stream), np.random.default_rng(0), 0
    for stage in ("timing", "detector"):
        original = saved[stage]
        plain = msgspec.msgpack.decode(zstandard.decompress(original[2]))
        parts = [part for part in plain.values() if isinstance(part, dict)] or [plain]
        for fields, name, good in [(p, *item) for p in parts for item in p.items()]:
            for bad in (good[:-1], rng.bytes(len(good)), b"\xff" * len(good)):
                fields[name] = bad
                body = zstandard.compress(msgspec.msgpack.encode(plain))
                saved[stage] = [1, zlib.crc32(body, 1), body]
                try:
                    restored = Stream.from_bytes(stored(saved))
                except ValueError:
                    refused += 1
                else:
                    assert restored.extend([1.0, 1e6, 2.0], [1.8e9, 1.9e9, 2e9]).learned.all()
                    restored.predict()
            fields[name] = good
        saved[stage] = original
    assert refused > 50


def test_a_newer_section_is_refused_and_not_taken_for_damage(stream):
    saved = sections(stream)
    saved["timing"][:2] = 9, zlib.crc32(saved["timing"][2], 9)
    with pytest.raises(NewerFormatError, match="timing"):
        Stream.from_bytes(stored(saved), on_damage=pytest.fail)


def test_a_section_is_migrated_from_its_own_version():
    double, add_one = (lambda n: 2 * n), (lambda n: n + 1)
    latest = codec.Section("stage", int, (double, add_one))
    for migrations, expected in [((), 11), ((double,), 6), ((double, add_one), 5)]:
        old = codec.encode({codec.Section("stage", int, migrations): 5})
        assert codec.Reader(old, None).require(latest) == expected


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda s: pickle.loads(pickle.dumps(s))])
def test_a_copy_continues_exactly_and_apart(stream, duplicate):
    twin = duplicate(stream)
    theirs = twin.extend(VALUES[600:], TIMES[600:])
    assert stream.n == 600
    np.testing.assert_array_equal(stream.extend(VALUES[600:], TIMES[600:]), theirs)
