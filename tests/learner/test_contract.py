"""Properties that hold for any codes at all."""

import copy
import pickle
from pathlib import Path

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from predinf_stream import processes
from predinf_stream.learn.learner import Learner, SavedLearner
from predinf_stream.learn.upgrade import from_format_1
from predinf_stream.machine.limits import BREAK
from predinf_stream.refit.job import Fit
from tests.support.learning import encode

# Repeated motifs make structure, changes and new symbols, which single draws rarely would.
MOTIFS = st.tuples(st.lists(st.integers(-1, 9), min_size=1, max_size=12), st.integers(1, 120))


def spelled(motifs):
    values = np.array([value for motif, repeats in motifs for value in motif * repeats])
    codes = np.full(len(values), BREAK, np.uint16)
    codes[values >= 0] = encode(values[values >= 0].tolist())
    return codes


def stored(learner):
    return msgspec.msgpack.encode(learner.save())


def restored(blob):
    return Learner.load(msgspec.msgpack.decode(blob, type=SavedLearner))


def exercise(learner):
    for horizon in 1, 3:
        chances = learner.distribution(horizon)
        assert chances.sum() == pytest.approx(1, abs=1e-4) and chances.min() > 0
    machine = learner.machine([str(code) for code in range(learner.size)])
    assert len(machine.states) == learner.states


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(MOTIFS, min_size=1, max_size=8), st.integers(0, 3000))
def test_batches_single_steps_and_a_restored_copy_agree(motifs, cut):
    codes, whole, stepped, steps = spelled(motifs), Learner(), Learner(), []
    surprises, changes = whole.learn_many(codes)
    for t, code in enumerate(codes):
        if t == cut % len(codes):
            exercise(stepped)
            stepped = restored(stored(stepped))
        steps.append(stepped.learn(code))
    assert steps == list(zip(surprises, changes, strict=True))
    assert np.isfinite(surprises).all() and surprises.min() >= 0
    assert stored(whole) == stored(stepped) and whole.n == (codes != BREAK).sum()
    whole.refit()
    exercise(restored(stored(whole)))


def test_a_code_may_not_skip_ahead():
    learner = Learner()
    with pytest.raises(ValueError, match="skips ahead"):
        learner.learn(3)
    assert learner.learn(0) == (0, 0) and learner.n == 1


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_damaged_learner_is_refused_or_carries_on():
    codes, learner = encode(processes.nemo().sample(500, 0)), Learner()
    learner.learn_many(codes[:200])
    rng, refused = np.random.default_rng(0), 0
    for _ in range(400):
        blob = np.frombuffer(stored(learner), np.uint8).copy()
        blob[rng.integers(len(blob), size=3)] = rng.integers(256, size=3)
        try:
            damaged = restored(blob.tobytes())
        except (ValueError, msgspec.DecodeError):
            refused += 1
            continue
        before = damaged.n
        damaged.learn_many(codes[200:])
        assert damaged.n == before + 300
    assert refused > 100


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_a_copy_continues_as_the_original_does(clone):
    codes, learner = encode(processes.nemo().sample(3000, 0)), Learner()
    learner.learn_many(codes[:200])
    other = clone(learner)
    assert np.array_equal(other.learn_many(codes[200:]), learner.learn_many(codes[200:]))
    assert stored(other) == stored(learner)


def test_a_learner_and_a_fit_of_format_1_open():
    """The fixture was written by release 0.1.0, after 600 symbols of the Nemo process."""
    old = msgspec.msgpack.decode((Path(__file__).parent / "fixtures/format_1.msgpack").read_bytes())
    learner = restored(stored(Learner.load(from_format_1(old["learner"]))))
    assert learner.n == 600 and learner.distribution() == pytest.approx(old["next"])
    assert list(map(list, learner.machine(old["alphabet"]).edges)) == old["edges"]
    fresh = Learner(auto_refit=False)
    fresh.learn_many(encode(processes.nemo().sample(700, 0)))
    fresh.adopt(msgspec.convert(old["fit"], Fit))
    assert processes.nemo().match(fresh.machine(old["alphabet"]))
    with pytest.raises(ValueError, match="damaged"):
        from_format_1(old["learner"] | {"predictor": {}})


def test_a_fit_counts_a_sample_longer_than_the_window_and_scores_without_learning():
    even = processes.even()
    symbols = even.sample(45_000, 0)
    codes, names = encode(symbols), list(dict.fromkeys(symbols))
    learner = Learner.fit(codes[:40_000])
    assert even.match(learner.machine(names)) and learner.graph().counts.sum() == 40_000
    before, bits = stored(learner), learner.score(codes[40_000:])
    assert bits.mean() == pytest.approx(even.score(symbols[40_000:]), abs=0.002)
    odd = learner.score(np.array([7, BREAK, 0, 1, 0, 1, 0], np.uint16))
    assert np.isfinite(odd).all() and odd[0] > 15 and odd[1] == 0 and stored(learner) == before


def test_a_batch_tells_the_state_after_each_code():
    codes, whole, stepped = encode(processes.nemo().sample(600, 0)), Learner(), Learner()
    codes[300], ids, expected = BREAK, np.empty(600, np.int64), []
    whole.learn_many(codes, ids)
    for code in codes:
        stepped.learn(code)
        expected.append(stepped.state)
    assert [None if i < 0 else f"S{i}" for i in ids] == expected and len(set(expected)) > 3
