import numpy as np
import pytest

from benchmarks.warm_start import drifting, follow
from predinf_service.engine.summary import estimate
from predinf_service.web import views
from predinf_stream import Stream, information, processes


def edges_by_past(small):
    name = {state.id: "".join(state.pasts[0]) for state in small.states}
    return {(name[e.state], e.symbol, name[e.next_state]): e.probability for e in small.edges}


@pytest.mark.parametrize("source", [processes.golden_mean(), processes.golden_mean().sample(5000)])
def test_the_small_golden_mean_is_its_machine(source):
    small = information.small_machine(source)
    expected = {("1", "1", "1"): 0.5, ("1", "0", "0"): 0.5, ("0", "1", "1"): 1}
    assert edges_by_past(small) == pytest.approx(expected, abs=0.02)
    assert [small.state_after(past) for past in ("0101", "10", "")] == ["G0", "G1", None]


def test_every_model_has_the_graph_that_a_recount_gives():
    sample = processes.random_machine(8, 4).sample(5000)
    models, below = information.hierarchy(sample, 2, 1), None
    for model in models.models[:6]:
        small = models.machine(model, below)
        assert (len(small.states), small.predicted) == pytest.approx(
            (model.states, model.predicted)
        )
        path = [small.state_after(sample[t - 2 : t]) for t in range(2, len(sample))]
        steps = list(zip(path, sample[2:], path[1:], strict=False))
        for state, symbol, probability, target in small.edges:
            counted = steps.count((state, symbol, target)) / path[:-1].count(state)
            assert probability == pytest.approx(counted)
        assert not below or {s.id for s in small.states} & {s.id for s in below.states}
        below = small


def test_a_warm_start_does_as_well_for_a_fraction_of_the_work():
    warm, cold, reached, cold_reached, _, annealed, kept = np.mean([*follow(drifting(0, 24))], 0)
    assert warm < cold / 4
    assert reached > 0.98 * max(cold_reached, annealed)
    assert kept > 0.9


def test_a_new_pattern_or_new_symbols_replace_the_states():
    before = information.small_machine(processes.rrxor().sample(20_000))
    assert len(information.small_machine(processes.coin().sample(5000), before).states) == 1
    after = information.small_machine(list("abc" * 100), before)
    assert len({state.id for state in after.states} - {state.id for state in before.states}) == 3


@pytest.mark.parametrize("sample", [[], ["a"], ["a"] * 500, list(range(700))])
def test_odd_sequences_have_one_state(sample):
    assert len(information.small_machine(sample).states) == 1


def test_ids_are_saved_with_the_stream():
    stream = Stream()
    stream.extend(list("aaab" * 500 + "aaabcd"))
    first = stream.small_machine()
    restored = Stream.from_bytes(stream.to_bytes())
    for each in (stream, restored):
        each.extend(list("aaabcd" * 40))
    assert restored.small_machine() == stream.small_machine()
    assert first.state_after("aaab" * 4) in {state.id for state in stream.small_machine().states}


def test_only_a_large_machine_is_described_by_a_small_one():
    large, little = Stream(), Stream()
    large.extend(list("abcdefghijklmnop" * 200))
    little.extend(list("abc" * 200))
    assert views.measure(little.snapshot())["small_machine"] is None
    kept = estimate(large.snapshot(), large.n)
    large.extend("abc")
    shown = views.measure(large.snapshot(), kept)["small_machine"]
    assert {state["id"] for state in shown["states"]} == {state.id for state in kept.small().states}
    assert len(shown["states"]) == 8
    assert shown["state"] == kept.small().state_after("abc") is not None
