import contextlib
import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from predinf_service.common.errors import UserError
from predinf_service.decode import Reason
from predinf_service.files import Options
from predinf_service.files.reader import read_text


@pytest.mark.parametrize(
    "symbols",
    [
        ["0", "1", "1", "0"],
        ["Y", "a", "y", "a"],
        ["start", "a", "b", "a"],
        ["end", "26", "5", "5", "26", "end"],
        ["unknown", "None", "NA", "on", "on"],
        ["a", ",", '"', "b", ";", "#", "a"],
        ["door open", "door shut", "door open"],
        ["hall,on", "hall,off", "hall,on"],
        ["[", "a", "{", "a"],
        ["00", "01", "10", "01"],
        ["a"],
    ],
)
def test_every_line_of_a_symbol_file_counts(values, symbols):
    assert values("\r\n".join(symbols) + "\r\n\r\n", "song.txt") == {"song": symbols}


@pytest.mark.parametrize(
    ("text", "name", "expected"),
    [
        ("1.5\n2\nnan\n3\n", "a.txt", {"a": [1.5, 2, None, 3]}),
        ("".join(f"{n}\n" for n in range(40)), "a.txt", {"a": list(range(40))}),
        ("value\n86\n141\n", "a.txt", {"value": [86, 141]}),
        ("A title\n\nlevel\n86\n141\n", "a.csv", {"level": [86, 141]}),
        ("level\n21,5\n22\n21,75\n", "a.csv", {"level": [21.5, 22, 21.75]}),
        ('"state"\n"on"\n"off"\n', "a.csv", {"state": ["on", "off"]}),
        ("on\noff\non\n", "a.csv", {"a": ["on", "off", "on"]}),
        ("0\n1\n1\n", "a.csv", {"a": ["0", "1", "1"]}),
    ],
)
def test_one_column(values, text, name, expected):
    assert values(text, name) == expected


def test_header_option_on_one_column(values):
    assert values("state\non\n", "a.txt", header=1) == {"state": ["on"]}
    assert values("start\n1\n0\n", "a.txt", header=0) == {"a": ["start", "1", "0"]}


def test_lines_that_never_repeat_are_not_taken_for_symbols(values):
    text = "".join(f"entry~{number}\n" for number in range(200))
    with pytest.raises(UserError, match=r"--delimiter.*--format lines"):
        values(text, "a.txt")
    assert len(values(text, "a.txt", format="lines")["a"]) == 200


def test_symbols_that_look_alike_are_pointed_out(read):
    [warning] = read("open\nOpen\nopen\n", "a.txt").warnings
    assert "'Open' and 'open'" in warning


MESSAGES = [
    (1773480400, "home/living room/climate", '{"temp": 21.5, "id": 4}'),
    (1773480460, "home/front door/state", "not shut"),
    (1773480520, "cmnd/lamp/POWER", "1"),
    (1773480580, "home/living room/climate", '{"temp": 22, "id": 4}'),
]
LOGS = {
    "tabs": lambda t, topic, payload: (
        f"2026-03-14T09:{26 + (t - 1773480400) // 60}:40Z\t{topic}\t{payload}\t"
    ),
    "spaces": lambda t, topic, payload: f"{t}.000 {topic} {payload}",
    "json": lambda t, topic, payload: json.dumps(
        {"tst": t, "topic": topic, "retain": 0, "payload": payload}
    ),
    "csv": lambda t, topic, payload: '{},{},"{}"'.format(t, topic, payload.replace('"', '""')),
}


@pytest.mark.parametrize("style", LOGS)
def test_mqtt_log(read, style):
    heading = "time,topic,payload\n" if style == "csv" else ""
    contents = read(heading + "\n".join(LOGS[style](*message) for message in MESSAGES), "mqtt.log")
    temperature, door = contents.series
    assert (temperature.name, list(temperature.values)) == (
        "home/living room/climate/temp",
        [21.5, 22],
    )
    assert temperature.times.tolist() == [1773480400, 1773480580]
    assert temperature.merge_repeats
    assert (door.name, door.values) == ("home/front door/state", ["not shut"])
    assert contents.skipped["cmnd/lamp/POWER", Reason.COMMAND] == 1


def test_mqtt_log_without_times(values):
    text = 'a/b 1\na/b 1\npredinf/in/s ["x","y"]\n'
    assert values(text, "mqtt.log") == {"a/b": [1, 1], "s": ["x", "y"]}


RECORDS = [
    {"time": "31.01.2024 23:30", "temp": 21.5, "door": {"open": True}},
    {"time": "31.01.2024 23:45", "temp": None},
    {"time": "01.02.2024 00:00", "temp": "22", "door": {"open": False}},
]


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(map(json.dumps, RECORDS)),
        json.dumps(RECORDS, indent=2),
        json.dumps({"count": 3, "data": RECORDS}),
    ],
)
def test_json_records(read, values, text):
    assert values(text, "export") == {"temp": [21.5, None, 22], "door/open": ["true", "false"]}
    door = read(text, "export").series[1]
    assert (door.times.tolist(), door.merge_repeats) == ([1706743800, 1706745600], False)


def test_a_broken_json_line_costs_only_itself(read):
    contents = read('{"v": 1}\n{"v": \n{"v": 3}\n', "a.jsonl")
    assert list(contents.series[0].values) == [1, 3]
    assert "line 2 is not JSON" in contents.warnings[0]


def test_json_values_without_records(values):
    assert values('["a", "b", "1"]', "id.json") == {"id": ["a", "b", "1"]}


CELLS = st.sampled_from(
    [
        *("", " ", "1", "2.5", "1,5", "1.234", "7 kW", "-", "nan", "a", "time", "value", "id"),
        *('"', '"a"', "#", "2024-01-31", "2024-01-31 10:00:00", "01/02/03", "10:00", "1700000000"),
        *(
            "topic",
            "payload",
            "a/b",
            "{",
            '{"time":1e999}',
            '{"ts":[]}',
            "1e999",
            "Total",
            "^a$",
            "*",
        ),
        *("line", "column 1", "_value", "_field", "20240131", "99:99", "0000-00-00 00:00:00"),
    ]
)


@settings(max_examples=400)
@given(
    st.lists(st.lists(CELLS, max_size=4), min_size=1, max_size=6),
    st.sampled_from(",;\t "),
    st.sampled_from(["a.csv", "a.txt", "a.jsonl"]),
)
def test_any_text_gives_series_or_a_message(rows, delimiter, name):
    text = "\n".join(delimiter.join(row) for row in rows)
    with contextlib.suppress(UserError):
        for series in read_text(text, Path(name), Options()).series:
            assert series.times is None or len(series.times) == len(series.values)


@pytest.mark.parametrize("line", ['{},a/b,{{"x":1,"y":2}}', '{};a/b;"{{""x"":1,""y"":2}}";'])
def test_mqtt_log_saved_as_csv_with_no_heading(values, line):
    text = "\n".join(line.format(f"2024-01-31 10:0{minute}:00") for minute in (1, 2))
    assert values(text) == {"a/b/x": [1, 1], "a/b/y": [2, 2]}


def test_a_slash_in_a_table_does_not_make_it_a_log(values):
    text = "time\tunit\tspeed\n2024-01-31 10:01\tkm/h\t5\n2024-01-31 10:02\tkm/h\t7\n"
    assert values(text) == {"speed": [5, 7]}


def test_json_records_of_several_sensors(values):
    text = "".join(f'{{"sensor": "{name}", "value": {n}}}\n' for n, name in enumerate("aba"))
    assert values(text, "a.jsonl") == {"a/value": [0, 2], "b/value": [1]}


@pytest.mark.parametrize("text", ["01" * 100, "0,1," * 100, "0 1 " * 100])
def test_readings_all_on_one_line_are_refused(values, text):
    with pytest.raises(UserError, match="all on one line"):
        values(text, "a.txt")
