"""`predinf analyze --trials`"""

import json

import pytest
from click.testing import CliRunner

from predinf_service.cli.analyze import analyze
from predinf_service.files import Options
from predinf_service.files.trials import read_trials
from predinf_stream import processes

TRIALS = [list(text) for text in ("0110", "011", "1100", "0001", "10", "0111")]
PADDED = [trial + [""] * (4 - len(trial)) for trial in TRIALS]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("\n".join(map("".join, TRIALS)), {}),
        ("\r\n\r\n".join(map("".join, TRIALS)), {}),
        ("\n".join(map(" ".join, TRIALS)), {}),
        ("\ufeff" + "\n".join(map(", ".join, TRIALS)) + "\n\n", {}),
        ("t1;t2;t3;t4\n" + "\n".join(map(";".join, PADDED)), {}),
        (",0,1,2,3\n" + "\n".join(f"{i}," + ",".join(t) for i, t in enumerate(PADDED)), {}),
        ("\n".join(".0\t".join(trial) for trial in TRIALS), {}),
        ("\n\n".join(map("\n".join, TRIALS)), {}),
        (
            "song,note\n" + "".join(f"s{i},{s}\n" for i, t in enumerate(TRIALS) for s in t),
            {"by": ("song",), "columns": ("note",)},
        ),
    ],
    ids=["text", "spaced", "words", "csv", "heading", "pandas", "floats", "blocks", "long"],
)
def test_every_layout_gives_the_same_trials(tmp_path, text, options):
    path = tmp_path / "trials.csv"
    path.write_bytes(text.encode())
    found = read_trials(path, Options(**options))
    assert [[str(int(s)) for s in trial if s is not None] for trial in found] == TRIALS


def test_two_files_are_fitted_and_compared(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, p in (("before", 0.5), ("after", 0.7)):
        lines = ("".join(processes.golden_mean(p).sample(20, seed)) for seed in range(100))
        (tmp_path / name).write_text("\n".join(lines))

    def run(*options):
        return CliRunner().invoke(analyze, ["before", "--trials", *options])

    found = json.loads(run("--compare", "after", "--json").stdout)
    assert [(s["trials"], s["n"], s["states"]) for s in found["streams"]] == [(100, 2000, 2)] * 2
    assert found["difference"]["p_value"] < 0.01
    for edge in found["streams"][0]["machine"]["edges"]:
        assert edge["interval"][0] < edge["probability"] <= edge["interval"][1]
    assert "Where they differ most" in run("--compare", "after", "--hierarchy").stdout
    assert "leave out --html" in run("--html", "page.html").output
