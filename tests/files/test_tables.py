"""One table, saved in many ways, gives the same readings."""

import gzip

import pytest

from predinf_service.common.errors import UserError
from predinf_service.decode import Reason, Rules, StreamRule

HEAD = "time,Küche °C,door\n"
ROWS = [
    "2024-01-31 23:30:00,1021.5,open\n",
    "2024-01-31 23:45:00,-3.25,shut\n",
    "2024-02-01 00:00:00,7,open\n",
    "2024-02-01 00:15:00,8.5,shut\n",
]
TABLE = HEAD + "".join(ROWS)
SEMICOLONS = TABLE.replace(",", ";")
EXPECTED = {"Küche °C": [1021.5, -3.25, 7, 8.5], "door": ["open", "shut", "open", "shut"]}
TIMES = [1706743800 + 900 * row for row in range(4)]


def each_line(change, table=TABLE):
    return "".join(change(line) + "\n" for line in table.splitlines())


WAYS = {
    "plain": TABLE,
    "windows": ("\ufeff" + TABLE).replace("\n", "\r\n"),
    "old_mac": TABLE.replace("\n", "\r"),
    "no_last_newline": TABLE.rstrip(),
    "windows_1252": TABLE.encode("cp1252"),
    "excel_unicode_text": TABLE.replace(",", "\t").encode("utf-16"),
    "decomposed_accents": TABLE.replace("ü", "u\u0308"),
    "semicolons": SEMICOLONS,
    "pipes": TABLE.replace(",", "|"),
    "spaces_after_commas": TABLE.replace(",", ", "),
    "quoted": each_line(lambda line: '"' + line.replace(",", '","') + '"'),
    "quoted_and_spaced": each_line(lambda line: '"' + line.replace(",", '", "') + '"'),
    "trailing_delimiter": each_line(lambda line: line + ","),
    "trailing_delimiter_on_data": HEAD + each_line(lambda line: line + ",", "".join(ROWS)),
    "reversed_columns": each_line(lambda line: ",".join(reversed(line.split(",")))),
    "newest_first": HEAD + "".join(reversed(ROWS)),
    "shuffled": HEAD + "".join(ROWS[index] for index in (2, 0, 3, 1)),
    "decimal_comma": SEMICOLONS.replace(".", ","),
    "grouped_with_points": SEMICOLONS.replace(".", ",").replace("1021", "1.021"),
    "grouped_with_spaces": SEMICOLONS.replace(".", ",").replace("1021", "1\u00a0021"),
    "grouped_with_commas": TABLE.replace("1021.5", '"1,021.5"'),
    "exponent": TABLE.replace("1021.5", "1.0215E+03"),
    "real_minus": TABLE.replace("-3.25", "−3.25"),
    "ledger_minus": TABLE.replace("-3.25", "(3.25)"),
    "units_in_cells": TABLE.replace(",open", " °C,open").replace(",shut", "°C,shut"),
    "title": "Report for January\n\n" + TABLE,
    "export_details": "Exported,2024-02-02\n2024-02-02,by the office\n\n" + TABLE,
    "comments": "# logger 7\n# time,Küche °C,door\n" + "".join(ROWS) + "# end of file\n",
    "separator_hint": "sep=;\n" + SEMICOLONS,
    "group_row": "When,Readings,\n" + TABLE,
    "units_row": HEAD + ",°C,-\n" + "".join(ROWS),
    "blank_rows": HEAD + ROWS[0] + "\n  \n,,\n" + "".join(ROWS[1:]) + ",,\n\n",
    "joined_files": HEAD + "".join(ROWS[:2]) + HEAD + "".join(ROWS[2:]),
    "totals": TABLE + "Total,1033.75,\n",
    "row_numbers": "," + HEAD + "".join(f"{index},{row}" for index, row in enumerate(ROWS)),
    "date_and_time_apart": "date," + HEAD + "".join(ROWS).replace(" ", ","),
    "code_fence": f"```csv\n{TABLE}```\n",
}


@pytest.mark.parametrize("name", ["data.csv", "data.txt"])
@pytest.mark.parametrize("content", WAYS.values(), ids=WAYS)
def test_saved_another_way(read, content, name):
    contents = read(content, name)
    assert {series.name: list(series.values) for series in contents.series} == EXPECTED
    assert all(series.times.tolist() == TIMES for series in contents.series)
    assert not contents.warnings


def test_compressed(values):
    assert values(gzip.compress(TABLE.encode()), "data.csv.gz") == EXPECTED


def test_no_heading(values):
    assert values("".join(ROWS)) == {"column 2": EXPECTED["Küche °C"], "column 3": EXPECTED["door"]}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a,b\n1.5,2\n3,4\n", {"a": [1.5, 3], "b": [2, 4]}),
        ("a,b\nx,y\nx,z\n", {"a": ["x", "x"], "b": ["y", "z"]}),
        ("a,a\n5,2\n3,4\n", {"a": [5, 3], "a (2)": [2, 4]}),
        ("a,b\n5,\nNaN,4\n#DIV/0!,-\n2,3\n", {"a": [5, None, None, 2], "b": [None, 4, None, 3]}),
        ("a,b\nabout 5,on\n6,off\n2,on\n", {"a": [None, 6, 2], "b": ["on", "off", "on"]}),
        ("time value\n2024-01-31 10:00 5\n2024-01-31 10:01  6\n", {"value": [5, 6]}),
        ("  1.5  2\n 10.0  7\n", {"column 1": [1.5, 10], "column 2": [2, 7]}),
        ('size,n\n5" nail,7\nbolt,2\n', {"size": ['5" nail', "bolt"], "n": [7, 2]}),
        ("response time,n\n31,1\n12,5\n40,2\n", {"response time": [31, 12, 40], "n": [1, 5, 2]}),
        ("t,count\n0,0\n1,1\n2,2\n", {"count": [0, 1, 2]}),
        ("t,ram\n0,512 MiB\n1,1.5 GiB\n2,2 GiB\n3,0 B\n", {"ram": [0.5, 1.5, 2, 0]}),
        ("t,rate\n0,950\n1,1.5 K\n2,870\n", {"rate": [950, 1500, 870]}),
        ("t,v\n0,20 °C\n1,70 °F\n2,21 °C\n", {"v": [20, None, 21]}),
        (
            "t,v\n0,1\n1,end\n2,end\n3,1\n4,2\n5,end\n6,1\n",
            {"v": ["1", "end", "end", "1", "2", "end", "1"]},
        ),
    ],
)
def test_small_table(values, text, expected):
    assert values(text) == expected


def test_a_logger_with_a_tall_heading(values):
    text = (
        ",Time,1,2\nS/N,,000123,000123\nType,,Probe,Probe\nProperty,,Temperature,Humidity\n"
        "1,2020-01-06 11:26:00,13.1 °C,56.3 %RH\n2,2020-01-06 11:41:00,12.8 °C,57.9 %RH\n"
        "3,2020-01-06 11:56:00,12.9 °C,57.0 %RH\n"
    )
    expected = {"Temperature": [13.1, 12.8, 12.9], "Humidity": [56.3, 57.9, 57]}
    assert values(text.encode("latin-1")) == expected


def test_an_empty_cell_is_no_reading_at_that_time(read):
    a, b = read("time,a,b\n1700000000,1,\n1700000060,,2\n1700000120,n/a,3\n1700000180,4,\n").series
    assert (a.times - 1700000000).tolist() == [0, 120, 180]
    assert (b.values.tolist(), (b.times - 1700000000).tolist()) == ([2, 3], [60, 120])


def test_what_cannot_be_read_is_counted_and_named(read):
    rows = [f"2024-01-31 10:{minute:02},{minute / 7}\n" for minute in range(20)]
    rows[3:6] = ["2024-01-31 10:03,ERR\n", "noon,1\n", "2024-01-31 10:05,1,5\n"]
    contents = read("time,v\n" + "".join(rows))
    assert len(contents.series[0].values) == 18
    assert contents.skipped == {("v", Reason.NOT_A_READING): 1, ("time", Reason.BAD_TIME): 1}
    for fragment in ("'ERR' on line 5", "'noon' on line 6", "line 7 has more cells"):
        assert any(fragment in warning for warning in contents.warnings)


def long_table(heading, *rows):
    lines = (row.format(f"2024-01-31 10:0{minute}", minute) for minute in (1, 2) for row in rows)
    return "\n".join([heading, *lines])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            long_table("entity_id,state,last_changed", "sensor.t,{1}.5,{0}", "light.a,on,{0}"),
            {"sensor.t": [1.5, 2.5], "light.a": ["on", "on"]},
        ),
        (long_table("entity_id,state,last_changed", "sensor.t,{1},{0}"), {"sensor.t": [1, 2]}),
        (
            long_table("time,Gerät,t,unit", "{0},Bad,{1},C", "{0},Flur,1{1},C"),
            {"Bad/t": [1, 2], "Flur/t": [11, 12]},
        ),
        (
            long_table("time,sensor_id,a,b", "{0},7,{1},0", "{0},9,5,{1}"),
            {"7/a": [1, 2], "7/b": [0, 0], "9/a": [5, 5], "9/b": [1, 2]},
        ),
        (
            long_table("time,node,value", "{0}:00,1,{1}", "{0}:30,2,5"),
            {"1": [1, 2], "2": [5, 5]},
        ),
        (long_table("time,sensor", "{0}:00,hall", "{0}:30,door"), {"sensor": ["hall", "door"] * 2}),
        (
            long_table(
                "#datatype,string,long,dateTime,dateTime,double,string,string,string\n"
                ",result,table,_start,_time,_value,_field,_measurement,room",
                ",,0,2024-01-01T00:00:00Z,{0},{1},lux,light,hall",
                ",,1,2024-01-01T00:00:00Z,{0},1{1},lux,light,shed",
            ),
            {"light/hall/lux": [1, 2], "light/shed/lux": [11, 12]},
        ),
    ],
)
def test_long_table(values, text, expected):
    assert values(text) == expected


@pytest.mark.parametrize(
    ("text", "message", "options", "expected"),
    [
        ('t,v\n0,"1,234"\n1,"5,678"\n', "--decimal", {"decimal": "."}, {"v": [1234, 5678]}),
        ('t,v\n0,"1,234"\n1,"5,678"\n', "--decimal", {"decimal": ","}, {"v": [1.234, 5.678]}),
        ("t;v\n0;987\n1;1.234\n", "--decimal", {"decimal": ","}, {"v": [987, 1234]}),
        ("21,5\n21,7\n", "one number or two", {"decimal": ","}, {"data": [21.5, 21.7]}),
        (
            "time,v\nnoon,5\ndusk,2\n",
            "--time none",
            {"time": "none"},
            {"time": ["noon", "dusk"], "v": [5, 2]},
        ),
        (
            "a,b\n1,2,5\n3,4,5\n",
            "more cells",
            {"header": 0, "columns": ("3",)},
            {"column 3": [None, 5, 5]},
        ),
    ],
)
def test_the_message_names_the_option_that_settles_it(values, text, message, options, expected):
    with pytest.raises(UserError, match=message):
        values(text)
    assert values(text, **options) == expected


def test_options_choose_the_columns(values):
    text = "at,lane,v,w\n5,1,10,0\n6,2,20,0\n7,1,30,0\n"
    assert values(text, time="AT", by=("lane",), columns=("v",)) == {"1/v": [10, 30], "2/v": [20]}
    with pytest.raises(UserError, match="--by road: no such column among at, lane, v, w"):
        values(text, by=("road",))


def test_rules_apply_to_columns(values):
    rules = Rules(exclude=("b",), rename={"a": "code"}, streams=(StreamRule("code", "symbol"),))
    assert values("a,b\n007,1\n9,5\n", rules=rules) == {"code": ["007", "9"]}


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (b"", "a.csv", "empty"),
        (HEAD, "a.csv", "no rows"),
        (b"PK\x03\x04", "a.xlsx", "save the sheet as CSV"),
        (bytes(range(256)) * 8, "a.csv", "not plain text"),
        (b"not gzip", "a.gz", "gzip"),
        ('a,b\n1,"x\n2,y\n', "a.csv", "line 2 has a quotation mark"),
    ],
)
def test_unreadable_file(read, content, name, message):
    with pytest.raises(UserError, match=f"{name}: .*{message}"):
        read(content, name)


def test_a_loggers_station_line_is_not_the_heading_and_its_units_are_kept(read):
    text = (
        '"TOA5","Site","CR1000","1","CR1000.Std.32","CPU:met.CR1","1","Hourly"\n'
        '"TIMESTAMP","RECORD","Air","RH"\n"TS","RN","Deg C","%"\n"","","Avg","Smp"\n'
    ) + "".join(f'"2026-03-14 0{hour}:00:00",44{hour},1{hour}.5,6{hour % 2}\n' for hour in range(5))
    found = read(text, "met.dat").series
    assert [(s.name, s.unit, s.values[-1]) for s in found] == [("Air", "°C", 14.5), ("RH", "%", 60)]


def test_a_table_with_a_column_for_each_time(read):
    times = ",".join(f"2026-03-14T0{hour}:00:00.000Z" for hour in range(3))
    rows = ["sensor.a,grid,kWh,1,3,2", "sensor.b,grid,kWh,4,,6", "sensor.b,cost,EUR,7,8,9"]
    found = read("\n".join([f"entity_id,type,unit,{times}", *rows])).series
    assert [(s.name, s.unit, s.values.tolist()) for s in found] == [
        ("sensor.a", "kWh", [1, 3, 2]),
        ("sensor.b/grid", "kWh", [4, 6]),
        ("sensor.b/cost", "EUR", [7, 8, 9]),
    ]
    assert found[1].times.tolist() == [1773446400, 1773453600]


@pytest.mark.parametrize(
    ("heading", "unit"),
    [
        ("Power (kW)", "kW"),
        ("p_hPa", "hPa"),
        ("temperature_F", "°F"),
        ("power_A", ""),
        ("x_min", ""),
    ],
)
def test_a_unit_in_a_heading(read, heading, unit):
    assert read(f"t,{heading}\n1,5.5\n2,6.5\n3,5.5\n").series[0].unit == unit


def test_a_first_row_with_an_odd_time_is_read_or_warned_of(read):
    rest = "2026-03-14 10:00,2.5\n2026-03-14 11:00,3.5\n2026-03-14 12:00,4.5\n"
    assert len(read(f"time,x\n2026-03-14\u00a09:00\u202fAM,1.5\n{rest}").series[0].values) == 4
    assert "line 2" in read(f"time,x\nmorning,1.5\n{rest}").warnings[0]
