"""Streams with inputs: the transducer, predictions given an input, and active learning."""

import math

import numpy as np
import pytest

from predinf_stream import Stream, Transducer, processes
from predinf_stream.learn import explore
from predinf_stream.machine.limits import BREAK, MAX_INPUTS, NO_STATE
from predinf_stream.processes.driven import Plant, corridor, random_transducer

INPUTS = ["0", "1", "2"]
DELAY = Transducer((old, new, old, 1, new) for old in "ab" for new in "ab")


def run(transducer, inputs, **options):
    stream, plant = Stream(**options), Plant(transducer)
    stream.extend([plant(given) for given in inputs], given=inputs)
    return stream


def at_random(n, inputs=INPUTS):
    return np.random.default_rng(0).choice(inputs, n).tolist()


@pytest.mark.parametrize("states", [4, 6])
def test_random_inputs_reveal_the_transducer(states):
    truth = random_transducer(states, 3)
    found = run(truth, at_random(5000)).transducer
    assert truth.match(found)
    assert found.entropy_rate == pytest.approx(truth.entropy_rate, abs=0.03)
    assert found.excess_entropy == pytest.approx(truth.excess_entropy, abs=0.15)


def test_how_the_inputs_are_chosen_adds_no_state():
    lamp = Transducer(("S", x, y, 0.9 if x == y else 0.1, "S") for x in "01" for y in "01")
    stream = run(lamp, processes.rrxor().sample(4000, 1))
    assert lamp.match(stream.transducer) and len(stream.machine.states) > 1


def test_a_constant_input_is_the_plain_case():
    stream = Stream()
    stream.extend(processes.even().sample(2000, 0), given=["idle"] * 2000)
    assert {edge[:1] + edge[2:] for edge in stream.transducer.edges} == set(stream.machine.edges)
    assert Stream().transducer.edges == ()


def test_numbers_and_booleans_serve_as_inputs_and_symbols():
    stream, inputs = Stream(), at_random(600, [False, True])
    stream.extend([0, *map(int, inputs[:-1])], given=inputs)
    assert set(stream.transducer.inputs) == {"false", "true"}
    assert len(stream.transducer.states) == 2
    assert stream.predict(2, given=True).expected == pytest.approx(1, abs=0.02)
    assert stream.predict(2, given=False).expected == pytest.approx(0, abs=0.02)


def test_a_measured_input_is_left_to_the_forecast_of_a_number():
    stream, random = Stream(), np.random.default_rng(0)
    stream.extend(random.integers(2, size=300), given=random.normal(size=300))
    assert stream.transducer.edges == ()


def test_the_surprise_is_that_of_the_prediction_and_a_copy_continues_exactly():
    inputs = [*at_random(400), None, "1", "new", "2", *(f"id {i}" for i in range(400)), "0"]
    plant, stream = Plant(random_transducer(4, 3)), Stream()
    symbols = [plant(given) if given in INPUTS else f"odd {len(given or '')}" for given in inputs]
    symbols[300], surprises = "odd 3", []
    for t, (given, symbol) in enumerate(zip(inputs, symbols, strict=True)):
        stream = Stream.from_bytes(stream.to_bytes()) if t % 90 == 0 else stream
        prediction = stream.predict(given=given)
        assert sum(prediction.probabilities.values()) + prediction.new_symbol == pytest.approx(1)
        chance = dict(prediction.probabilities).get(symbol, prediction.new_symbol)
        surprises.append(stream.update(symbol, given=given).surprise_bits)
        assert surprises[-1] == pytest.approx(-math.log2(chance))
    whole = Stream()
    assert whole.extend(symbols, given=inputs).surprise_bits.tolist() == surprises
    assert whole.to_bytes() == stream.to_bytes() and len(whole.transducer.inputs) <= MAX_INPUTS


def test_refits_of_both_models_may_run_elsewhere():
    stream = run(DELAY, at_random(500, ["a", "b"]), auto_refit=False)
    while stream.refit_due:
        stream.adopt(stream.refit_job().run())
    assert DELAY.match(stream.transducer) and len(stream.machine.states) == 1


def test_a_plant_that_stops_responding_raises_an_alarm_and_is_relearned():
    stream = run(DELAY, at_random(2000, ["a", "b"]))
    assert not stream.take_events()
    coin = np.random.default_rng(1).choice(["a", "b"], 1000).tolist()
    assert stream.extend(coin, given=at_random(1000, ["a", "b"])).alarm[:50].any()
    assert len(stream.transducer.states) == 1


def test_suggestions_reach_the_end_of_a_corridor_that_chance_does_not():
    truth, stream = corridor(6, 3), Stream()
    plant = Plant(truth)
    for _ in range(8000):
        given = stream.suggest(INPUTS)
        stream.update(plant(given), given=given)
    assert truth.match(stream.transducer)
    assert not truth.match(run(truth, at_random(8000)).transducer)


def test_a_suggestion_is_one_of_the_choices_and_changes_nothing():
    stream = run(random_transducer(4, 3), at_random(300, ["0", "1"]))
    before = stream.to_bytes()
    assert stream.suggest([0, 1, 2]) == 2 and stream.suggest([1]) == 1
    assert stream.to_bytes() == before and Stream().suggest(["heat", "idle"]) == "heat"
    for wrong in [], [None]:
        with pytest.raises(ValueError, match="input"):
            stream.suggest(wrong)


def test_input_values_are_those_of_the_best_plan():
    rng = np.random.default_rng(0)
    table, inputs = rng.integers(0, 3, (4, 3), np.uint8), np.array([0, 1, 0, 1])
    table[0, 0], chances = NO_STATE, rng.uniform(0, 0.5, (4, 3))
    codes = np.array([BREAK, *rng.integers(0, 4, 60)], np.uint16)
    path = rng.integers(0, 3, 62, np.uint8)
    steps = [(codes[t - 1], path[t - 1], path[t], inputs[codes[t]]) for t in range(1, 61)]

    def after(code, state, given):
        return 1 / (1 + sum((s[0], s[1], s[3]) == (code, state, given) for s in steps))

    worth = np.zeros((3, 2))
    for _ in range(24):
        later, worth = worth, np.zeros((3, 2))
        for state, given in np.ndindex(3, 2):
            worth[state, given] = 1 / (1 + sum(s[2:] == (state, given) for s in steps))
            for code in np.flatnonzero((inputs == given) & (table[:, state] != NO_STATE)):
                best = max(after(code, state, x) + later[table[code, state], x] for x in (0, 1))
                worth[state, given] += 0.9 * chances[code, state] * best
    expected = [after(codes[-1], path[-2], x) + worth[path[-1], x] for x in (0, 1)]
    values = explore.input_values(table, chances, inputs, np.array([0, 1]), codes, path)
    assert values == pytest.approx(expected)


def test_measures_drawings_and_the_saved_form():
    assert (DELAY.entropy_rate, DELAY.input_information) == (0, 0)
    biased = DELAY.with_inputs({"a": 3, "b": 1})
    assert biased.excess_entropy == biased.statistical_complexity == pytest.approx(0.8113, abs=1e-4)
    wire = Transducer(("S", x, x, 1, "S") for x in "ab")
    assert (wire.input_information, wire.excess_entropy) == (1, 0)
    saved = Transducer.from_json(biased.to_json())
    assert saved == biased and saved.inputs == {"a": 0.75, "b": 0.25}
    assert "a → b | 1" in DELAY.to_dot() and "a → b | 1" in DELAY.to_svg()
    with pytest.raises(ValueError, match=r"sums to 0\.5"):
        Transducer([("S", "a", "x", 0.5, "S")])
