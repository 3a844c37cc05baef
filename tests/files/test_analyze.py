"""`predinf analyze` from end to end."""

import csv
import json
import math
import random

import numpy as np
import pytest
from click.testing import CliRunner

from predinf_service.cli.analyze import analyze
from predinf_service.common.errors import UserError
from predinf_stream import Stream, processes
from tests.support.programs import error_line, run_predinf

pytestmark = pytest.mark.usefixtures("compiled_kernels")

START = 1_700_000_000
SPIKE = 1500


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs the command in this process, on a file of the given lines."""
    monkeypatch.chdir(tmp_path)

    def run(name, lines, *options, env=None):
        (tmp_path / name).write_text("".join(f"{line}\n" for line in lines), "utf-8")
        result = CliRunner().invoke(analyze, [name, *options], env=env, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result

    return run


@pytest.fixture
def found(run):
    return lambda *arguments: json.loads(run(*arguments, "--json").stdout)


def levels():
    rng = random.Random(0)
    return [90.0 if row == SPIKE else round(rng.gauss(20, 1), 2) for row in range(2000)]


def table(start=START):
    stamps = np.datetime64(start, "s") + 60 * np.arange(2000)
    return ["time,level,id", *(f"{t},{v},x{t}" for t, v in zip(stamps, levels(), strict=True))]


def test_a_symbol_file_gives_its_machine_and_information(found):
    symbols = processes.even().sample(10_000, seed=1)
    [stream] = found("even.txt", symbols, "--past", "3", "--future", "2", "--states", "2")[
        "streams"
    ]
    assert (stream["stream"], stream["n"], stream["value"]) == ("even", 10_000, symbols[-1])
    assert (stream["status"], stream["states"]) == ("ready", 2)
    assert stream["predictive_information"] == pytest.approx(0.918, abs=0.03)
    assert stream["entropy_rate"] == pytest.approx(2 / 3, abs=0.03)
    assert (stream["hierarchy"]["best_states"], stream["hierarchy"]["model"]["states"]) == (3, 2)


def test_the_text_shows_the_machine_and_the_hierarchy(run):
    text = run("g.txt", processes.golden_mean().sample(5000, seed=1), "--hierarchy").stdout
    for fragment in ("5,000", "I_pred", "in 2 states", "Machine", "The 2-state model"):
        assert fragment in text


@pytest.mark.parametrize("start", [START, -START], ids=["recent", "before_1970"])
def test_incidents_are_listed_at_their_times(found, start):
    result = found("a.csv", table(start))
    [incident] = (each for each in result["incidents"] if each["reading"] == SPIKE + 1)
    assert (incident["stream"], incident["start"]) == ("level", start + 60 * SPIKE)
    assert incident["end"] > incident["start"] and "90" in incident["reason"]
    assert result["streams"][0]["time"] == start + 60 * 1999
    assert result["skipped"] == [{"name": "id", "reason": "identifier", "count": 2000}]


def test_a_long_pause_is_an_incident(run):
    lines = table()
    text = run("a.csv", lines[:800] + lines[1200:1400]).stdout
    assert "to 2023-11-15 18:12:20  level  silent" in text


def test_each_readings_results_are_those_of_the_library(run, tmp_path):
    run("a.csv", table(), "--readings", "out.csv")
    with (tmp_path / "out.csv").open() as file:
        rows = list(csv.DictReader(file))
    steps = Stream().extend(levels(), START + 60 * np.arange(2000))
    assert [float(row["value"]) for row in rows] == levels()
    assert [float(row["surprise_bits"]) for row in rows] == steps.surprise_bits.tolist()
    assert [int(row["alarm"]) for row in rows] == steps.alarm.tolist()
    assert float(rows[SPIKE]["time"]) == START + 60 * SPIKE
    assert 17 < float(rows[SPIKE]["low"]) < float(rows[SPIKE]["high"]) < 23


def test_text_stays_text_in_a_spreadsheet_a_terminal_and_a_page(run, tmp_path):
    symbols = ["=1+1", "@a", "-2+3", "-5", "[bold]x\x1b[31m", "</script><b>"]
    lines = ["=name,n", *(f"{symbol},7" for symbol in symbols)]
    text = run("a.csv", lines, "--readings", "o.csv", "--html", "o.html", "--details").stdout
    with (tmp_path / "o.csv").open() as file:
        rows = list(csv.DictReader(file))[: len(symbols)]
    assert {row["stream"] for row in rows} == {"'=name"}
    assert [row["value"] for row in rows] == ["'=1+1", "'@a", "'-2+3", *symbols[3:]]
    assert "\x1b" not in text
    assert "</script><b>" not in (tmp_path / "o.html").read_text("utf-8")
    assert "[bold]x\\x1b[31m" in run("b.txt", ["a", symbols[4]]).stdout


def test_options_and_rules_reach_the_streams(found, tmp_path):
    lines = ["a,b,c", *(f"{math.sin(row):.3f},1,2" for row in range(50))]
    result = found("a.csv", lines, "--stream", "c", "--kind", "symbol")
    assert [(s["stream"], s["kind"], s["value"]) for s in result["streams"]] == [
        ("c", "symbol", "2")
    ]
    (tmp_path / "p.toml").write_text('exclude = ["b"]\n[rename]\na = "x"')
    assert [s["stream"] for s in found("a.csv", lines, "--config", "p.toml")["streams"]] == [
        "x",
        "c",
    ]


def test_a_long_file_shows_a_progress_bar_in_a_terminal_only(run):
    assert "/30000" in run("a.txt", "ab" * 15_000, env={"FORCE_COLOR": "1", "TERM": "xterm"}).stderr
    assert "Learning" not in run("a.txt", "ab" * 15_000).stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--readings", "a.txt"), "would overwrite a.txt"),
        (("--html", "nowhere/o.html"), "there is no folder"),
        (("--stream", "b"), "no such stream among a"),
        (("--bins", "100000"), "bins must be"),
        (("--encoding", "klingon"), "not a known encoding"),
    ],
)
def test_a_bad_option_is_named_and_harms_nothing(run, tmp_path, options, message):
    with pytest.raises(UserError, match=message):
        run("a.txt", "abab", *options)
    assert (tmp_path / "a.txt").read_text() == "a\nb\na\nb\n"


def test_standard_input_in_an_ascii_locale():
    env = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    result = run_predinf("analyze", "-", input="süß\nsauer\n" * 200, env=env)
    assert result.returncode == 0, result.stderr
    assert "400 (symbol, ready)" in result.stdout


def test_a_missing_file_is_one_line(tmp_path):
    assert "gone.csv: No such file" in error_line(run_predinf("analyze", tmp_path / "gone.csv"))


def test_each_column_of_a_wide_table_is_learned_and_watched(found):
    rng = random.Random(1)
    rows = [[round(rng.gauss(20, 1), 2) for _ in range(25)] for _ in range(400)]
    rows[350][7] = 90.0
    heading = ",".join(["time", *(f"s{column}" for column in range(25))])
    lines = (",".join(map(str, [START + 60 * at, *row])) for at, row in enumerate(rows))
    result = found("wide.csv", [heading, *lines])
    assert [(each["n"], each["value"]) for each in result["streams"]] == [
        (400, x) for x in rows[-1]
    ]
    assert ("s7", START + 60 * 350) in {(i["stream"], i["start"]) for i in result["incidents"]}
