"""Batches, single readings and a restored stream all give the same results."""

import msgspec
import numpy as np
import pytest

from predinf_stream import Stream, processes

N = 2600


def eventful(name):
    """Readings that reach the unusual paths, and what the stream is made with."""
    rng = np.random.default_rng(1)
    noise, day = rng.normal(size=N), np.sin(np.arange(N) * 2 * np.pi / 96)
    spikes = 40.0 * (np.arange(N) % 700 == 699)
    symbols = list(processes.golden_mean().sample(N, seed=1))
    counter = np.cumsum(rng.poisson(5, N) + spikes).astype(float)
    counter[1500:] -= counter[1499]
    return {
        "symbols": (symbols[:900] + ["new"] + symbols[901:2000] + ["0"] * 600, {}),
        "labels": ([int(symbol) for symbol in symbols[:-1]] + [5], {}),
        "forced symbols": (rng.integers(0, 50, N), {"kind": "symbol"}),
        "cycle": (10 * day + noise + spikes, {}),
        "gaps": (np.where(rng.random(N) < 0.01, np.nan, noise + spikes), {}),
        "late bins": (np.where(np.arange(N) < 1200, noise > 0, 100 + noise), {}),
        "counter": (counter, {}),
        "rise then fall": (np.sin(np.arange(N) / 300) + 2, {}),
        "mixed": (
            ["boot", *[None if x > 2.5 else "bad" if x < -2.5 else x for x in noise[1:]]],
            {},
        ),
        "forced bins": (noise + spikes, {"bins": 3}),
        "step": (np.round(3 * day), {"step": 45.0}),
    }[name]


def clock(name):
    rng = np.random.default_rng(2)
    if name == "none":
        return None
    if name == "irregular":
        return 1.7e9 + np.cumsum(rng.exponential(60, N))
    pauses = rng.choice([60.0, 0.01, 900.0, -500.0], N, p=[0.97, 0.02, 0.006, 0.004])
    return 1.7e9 + np.cumsum(pauses)


CASES = ["symbols", "labels", "forced symbols", "cycle", "gaps", "late bins", "counter"]
CASES += ["rise then fall", "mixed", "forced bins", "step"]


@pytest.mark.parametrize("timing", ["none", "regular", "irregular"])
@pytest.mark.parametrize("name", CASES)
def test_batches_and_restarts_change_nothing(name, timing):
    (values, settings), times = eventful(name), clock(timing)
    single, batched = Stream(**settings), Stream(**settings)
    moments = [None] * N if times is None else times
    steps = [single.update(v, t, merge_repeats=True) for v, t in zip(values, moments, strict=True)]

    parts = []
    for part in map(slice, [0, 20, 130, 1030, 1900], [20, 130, 1030, 1900, N]):
        when = None if times is None else times[part]
        parts.append(np.array(batched.extend(values[part], when, merge_repeats=True)))
        batched.predict(), batched.predict(3)
        batched = Stream.from_bytes(batched.to_bytes())

    np.testing.assert_array_equal(np.hstack(parts).T, [msgspec.structs.astuple(s) for s in steps])
    assert batched.predict() == single.predict()
    assert batched.silent_at == single.silent_at
    ours, theirs = (msgspec.msgpack.decode(s.to_bytes())["sections"] for s in (batched, single))
    assert [key for key in ours if ours[key] != theirs[key]] == []
    assert batched.take_events() == single.take_events()


@pytest.mark.parametrize("stored", [b"", b"junk", b"\x81\xa7version\x01"])
def test_junk_is_refused(stored):
    with pytest.raises(ValueError, match="damaged"):
        Stream.from_bytes(stored)


def test_a_newer_format_is_named():
    with pytest.raises(ValueError, match="newer release"):
        Stream.from_bytes(msgspec.msgpack.encode({"version": 99}))


def test_a_refit_of_replaced_symbols_is_ignored():
    stream = Stream(auto_refit=False)
    stream.extend([0, 1, 1] * 200)
    late = stream.refit_job(full=True).run()
    stream.extend(np.random.default_rng(0).normal(100, 1, 50))
    before = stream.to_bytes()
    stream.adopt(late)
    assert stream.to_bytes() == before
    stream.adopt(stream.refit_job(full=True).run())
    assert stream.to_bytes() != before
