"""Links in a file."""

import json

import polars as pl

from tests.support.linked import breaking, clock
from tests.support.programs import run_predinf


def test_a_link_that_broke_is_listed_and_is_an_incident(compiled_kernels, tmp_path):
    times, page = clock(1500), tmp_path / "report.html"
    table = pl.DataFrame({"time": times} | breaking("numbers", 1500, 900, seed=0)).write_csv()
    found = json.loads(run_predinf("analyze", "--json", "--html", page, input=table).stdout)
    [link] = found["links"]
    assert (link["source"], link["target"], link["lag"], link["broken"]) == (
        "source",
        "target",
        900,
        True,
    )
    [incident] = [each for each in found["incidents"] if each["kind"] == "link"]
    assert (incident["stream"], incident["severity"]) == ("target", "alarm")
    assert times[900] < incident["start"] < times[1000]
    assert '"source":"source","target":"target"' in page.read_text()


def test_a_table_without_times_counts_lags_in_readings(compiled_kernels):
    table = pl.DataFrame(breaking("heater", 900, 900, seed=0)).write_csv()
    rows = [line.split() for line in run_predinf("analyze", input=table).stdout.splitlines()]
    assert ["heater", "room", "3", "back"] in [row[:4] for row in rows]
