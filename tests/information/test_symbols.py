import math
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import polars as pl
import pytest

from predinf_stream import EpsilonMachine, Stream, information, processes
from predinf_stream.symbolise.readings import as_readings, as_times, with_times

BITS = np.array(processes.golden_mean().sample(2000), int)


@pytest.mark.parametrize(
    "data",
    [BITS, BITS.astype(bool), BITS.astype(np.float32), pd.Series(BITS), pl.Series(BITS == 1)],
    ids=["int", "bool", "float", "pandas", "polars"],
)
def test_a_machine_scores_what_it_learned_from(data):
    stream = Stream()
    stream.extend(data)
    assert stream.machine.score(data) == pytest.approx(2 / 3, abs=0.02)
    assert {word[0] for word in information.tabulate(data, 1, 1).histories} == set(stream.alphabet)


@pytest.mark.parametrize(
    "data",
    [
        [1, 0, None, 0, 1],
        np.array([1, 0, math.nan, 0, 1]),
        np.ma.masked_equal([1, 0, 9, 0, 1], 9),
        pd.Series(["1", "0", pd.NA, "0", "1"], dtype="string"),
        pl.Series([1, 0, None, 0, 1]),
        [["1", "0"], (0.0, 1.0)],
        np.array([[1, 0], [0, 1]]),
    ],
    ids=["None", "NaN", "masked", "pandas", "polars", "trials", "rows"],
)
def test_every_gap_is_the_same_gap(data):
    # Each half has the probability 1/3, where "00" would be forbidden.
    assert processes.golden_mean().score(data) == pytest.approx(math.log2(3) / 2)
    table = information.tabulate(data, 1, 1)
    assert (table.samples, set(table.histories)) == (2, {("0",), ("1",)})


def test_a_stream_sees_those_gaps_too():
    assert as_readings(pd.Series([True, None], dtype="boolean"), False) == ["true", None]
    assert np.isnan(as_readings(np.ma.masked_equal([1, 9], 9), False)).tolist() == [False, True]


def test_rows_are_trials_and_one_column_is_a_sequence():
    whole = information.entropy_curve(BITS)
    assert information.entropy_curve(BITS[:, None]) == whole
    rows = information.entropy_curve(BITS.reshape(-1, 10))
    assert rows.entropy[:3] == pytest.approx(whole.entropy[:3], abs=0.02)


@pytest.mark.parametrize(
    ("data", "message"),
    [(np.zeros((2, 2, 2)), "3 axes"), ([[1], 2], "mixture"), ([[[1], [2]]], "further sequences")],
)
def test_other_shapes_are_refused(data, message):
    with pytest.raises(ValueError, match=message):
        information.tabulate(data)


HOURS = pd.date_range("2024-03-31 01:00", periods=3, freq="h", tz="Europe/Berlin")


@pytest.mark.parametrize(
    "data",
    [
        pd.Series([1, 2, 3], HOURS),
        pd.Series([1, 2, 3], HOURS.tz_convert(None).to_period("h")),
        pd.DataFrame({"level": [1, 2, 3]}, HOURS),
        pd.DataFrame({"when": HOURS, "level": [1, 2, 3]}),
        pl.DataFrame({"level": [1, 2, 3], "when": list(HOURS.to_pydatetime())}),
    ],
    ids=["series", "periods", "indexed frame", "frame", "polars"],
)
def test_series_bring_their_times(data):
    values, times = with_times(data)
    assert list(values) == [1, 2, 3]
    assert as_times(times, 3).tolist() == [1711843200 + 3600 * hour for hour in range(3)]
    assert with_times(data, [7, 8, 9])[1] == [7, 8, 9]


def test_only_times_are_taken_for_times():
    assert with_times(pd.Series([1, 2], [10, 20]))[1] is None
    assert as_times(pd.to_timedelta([1, 2], "min"), 2).tolist() == [60, 120]
    assert np.isnan(as_times([HOURS[0], pd.NaT], 2)).tolist() == [False, True]
    with pytest.raises(ValueError, match=r"one column of readings.*a, b"):
        with_times(pd.DataFrame({"a": [1, 2, 3], "b": [1, 2, 3]}, HOURS))


def test_a_notebook_draws_symbols_as_typed():
    machine = EpsilonMachine(
        [("<a>", "<b>&\n", 0.25, "B"), ("<a>", 1, 0.75, "<a>"), ("B", 1, 1, "B")]
    )
    texts = {
        text.text for text in ElementTree.fromstring(machine._repr_svg_()).findall(".//{*}text")
    }
    assert texts == {"<a>", "B", "<b>&\\n | 0.25", "1 | 0.75", "1 | 1"}
    assert ElementTree.fromstring(EpsilonMachine([]).to_svg()).findall(".//{*}circle") == []


def test_networkx_gets_every_edge():
    graph = processes.nemo().to_networkx()
    edges = {(s, e["symbol"], e["probability"], t) for s, t, e in graph.edges(data=True)}
    assert edges == set(processes.nemo().edges)
    assert graph.nodes["S0"]["probability"] == pytest.approx(0.5)


def test_a_stream_takes_the_times_of_a_series():
    stream = Stream()
    stream.extend(pd.Series([1.5, 2.5, 3.5], HOURS))
    assert (stream.n, stream.time) == (3, HOURS[-1].timestamp())
