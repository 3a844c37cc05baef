import math
import re
from datetime import datetime, timedelta

import pytest
from click.testing import CliRunner
from playwright.sync_api import expect

from predinf_service.cli.analyze import analyze
from predinf_service.web import report
from predinf_stream import processes
from tests.support.browser import box_of
from tests.support.page import BLUE, RED, drawn_in, expect_every_chart, legend_at
from tests.support.site import daily_cycle

FAULT_AT = 1500
VALUES = [*daily_cycle(FAULT_AT), 90.0, 91.0, 92.0, *daily_cycle(1700)[FAULT_AT + 3 :]]


@pytest.fixture
def open_report(page, tmp_path):
    def open_report(lines, name="file.csv"):
        file, saved = tmp_path / name, tmp_path / "report.html"
        file.write_text("\n".join(lines), "utf-8")
        result = CliRunner().invoke(analyze, [str(file), "--html", str(saved)])
        assert result.exit_code == 0, result.output
        page.goto(saved.as_uri())
        return saved.as_uri()

    return open_report


def dated(start, zone=""):
    rows = (f"{start + timedelta(minutes=i)}{zone},{value}" for i, value in enumerate(VALUES))
    return ["time,level", *rows]


def test_a_report_is_one_file_with_the_same_view_and_needs_no_storage(page, open_report):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.add_init_script("Object.defineProperty(window, 'localStorage', {get() { throw Error() }})")
    address = open_report(processes.even().sample(5000, seed=2), "even.txt")
    expect(page.locator("#machine-now .state")).to_have_count(2)
    expect_every_chart(page)
    expect(page.locator("#forget")).to_have_count(0)
    page.locator("#theme").click()
    expect(page.locator("body")).to_have_css("background-color", "rgb(15, 19, 26)")
    assert [url for url in asked if not url.startswith("data:")] == [address]


@pytest.mark.parametrize(
    ("lines", "fault", "note"),
    [
        (dated(datetime(2015, 2, 4, 9)), r"Feb 5, 2015, 10:0[0-2]:00\sAM UTC", "in UTC"),
        (dated(datetime(2015, 2, 4, 9), "+09:00"), r"5, 2015, 10:0[0-2]:00\sAM GMT\+9", "UTC+9"),
        (dated(datetime(1968, 10, 27)), r"Oct 28, 1968, 1:0[0-2]:00\sAM UTC", "in UTC"),
        (["seconds,level", *(f"{60 * i},{v}" for i, v in enumerate(VALUES))], r"25:0[0-2]:00 ", ""),
        (["level", *VALUES[:700], *["nan"] * 5, *VALUES[700:]], r"reading 1,50[6-8] ", ""),
    ],
    ids=["no zone", "offset", "1968", "elapsed", "gaps and no times"],
)
def test_an_incident_has_the_files_own_time_and_a_click_zooms_to_it(
    page, open_report, lines, fault, note
):
    open_report(map(str, lines))
    incident = page.locator("#incidents li", has_text=re.compile(fault)).first
    incident.get_by_role("button", name="Zoom to it").click()
    expect(page.locator("#readings")).to_contain_text("Zoomed in")
    expect(page.locator("footer")).to_contain_text(note)
    canvas, plot = (box_of(page.locator(f"#readings {x}").first) for x in ("canvas", ".u-over"))
    # The mark is a pixel wide, and the reading is on its far side.
    mark = drawn_in(page, "#readings", RED)[-1] * canvas["width"] + canvas["x"] + 2
    when, value, *_ = legend_at(page, "#readings", (mark - plot["x"]) / plot["width"])
    assert re.search(fault, f"{when} ")
    assert float(value) >= 90


def test_a_report_of_several_streams_leads_with_its_alarms(page, open_report):
    header, *rows = dated(datetime(2015, 2, 4, 9))
    open_report([f"{header},Küche", *(f"{row},{i % 2}" for i, row in enumerate(rows))])
    expect(page.locator("#attention h2")).to_contain_text(re.compile(r"\d alarms? in this file"))
    expect(page.locator("#streams td.status").first).to_contain_text("alarm")
    page.get_by_role("searchbox").fill("kuche")
    expect(page.locator("#streams td.name")).to_have_text(["Küche"])
    page.locator("#attention li a").first.click()
    expect(page.locator("#members")).to_contain_text("Zoomed in")
    drawn_in(page, "#members", RED)


def test_zooming_shows_the_true_symbols(page, open_report):
    symbols = processes.even().sample(8000, seed=2)
    open_report([{"0": "rest", "1": "work"}[each] for each in symbols], "even.txt")
    for _ in range(9):
        page.locator("#readings .zoomable").press("+")
    seen = dict(legend_at(page, "#readings", i / 20) for i in range(1, 20))
    places = [int(re.sub(r"\D", "", where)) for where in seen]
    assert places == list(range(places[0], places[0] + len(places)))
    assert len(places) > 10
    assert [value == "work" for value in seen.values()] == [symbols[i - 1] == "1" for i in places]


def test_symbols_that_were_left_out_are_not_drawn_as_held(page, open_report, monkeypatch):
    monkeypatch.setattr(report, "READINGS_IN_ALL", 200)
    open_report(["on", "off"] * 2500, "long.txt")
    expect(page.locator("#readings")).to_contain_text("too long to keep whole")
    width = box_of(page.locator("#readings canvas").first)["width"]
    assert len(drawn_in(page, "#readings", "b > r + 100")) < width / 3


def test_a_silence_is_a_gap(page, open_report):
    times = [*range(600), *range(1200, 1800)]
    open_report(["seconds,level", *(f"{60 * t},{20 + math.sin(t / 50):.3f}" for t in times)])
    expect(page.locator("#incidents")).to_contain_text("but they stopped")
    drawn = drawn_in(page, "#readings", BLUE)
    assert drawn[0] < 0.2 and drawn[-1] > 0.9
    assert not any(0.45 < x < 0.6 for x in drawn)
