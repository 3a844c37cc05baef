"""The page and the saved report, in a real Chromium."""

import functools
import http.server
import itertools
import math
import threading

import pytest
from playwright.sync_api import expect

from predinf_service.web.report import Subject, render_report
from predinf_stream import processes
from tests.support.browser import chromium
from tests.support.programs import need_program, run_predinf
from tests.support.site import Site
from tests.support.waiting import DEADLINE_SECONDS

MARKUP = "<img src=x onerror=alert(1)></script><!--&amp;\"'"
CHARTS = ["readings", "information-history", "subextensive", "learning", "hierarchy"]
ARRANGE = 'async (given) => (await import("predinf/layout")).arrange(...given)'
expect.set_options(timeout=1000 * DEADLINE_SECONDS)


@pytest.fixture(scope="module")
def browser():
    with chromium(need_program("chromium")) as started:
        yield started


@pytest.fixture
def page(browser):
    """A tab, which fails the test if a script throws or the security policy is broken."""
    with browser.new_context(locale="en-US", viewport={"width": 1280, "height": 900}) as context:
        context.set_default_timeout(1000 * DEADLINE_SECONDS)
        tab, faults = context.new_page(), []
        tab.on("pageerror", lambda error: faults.append(error.stack))
        tab.on("console", lambda line: "script-src" in line.text and faults.append(line.text))
        tab.on("console", lambda line: "style-src" in line.text and faults.append(line.text))
        yield tab
        assert faults == []


def listed(page):
    return page.locator("#streams td.name a")


def expect_every_chart(page):
    for card in CHARTS:
        canvas = page.locator(f"#{card} canvas").first
        expect(canvas).to_be_visible()
        coloured = """canvas => canvas.getContext("2d")
            .getImageData(0, 0, canvas.width, canvas.height)
            .data.some((level, i, all) => i % 4 == 2 && level > all[i - 2] + 100)"""
        page.wait_for_function(coloured, arg=canvas.element_handle())


def test_an_empty_daemon_says_what_to_do_and_then_comes_alive(page, site):
    page.goto(site.url)
    expect(page.locator("#first-steps")).to_contain_text("mosquitto_pub -t predinf/in/door")
    site.feed("door", ["open", "shut"])
    expect(listed(page)).to_have_text(["door"])
    site.feed("door", ["ajar"])
    expect(page.locator("#streams .value")).to_have_text("ajar")


def test_the_overview_works_from_the_keyboard_and_asks_only_the_daemon(page, home):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(home.url)
    expect(listed(page).first).to_have_text("tank/level")
    page.keyboard.press("/")
    page.keyboard.type("hall/")
    expect(listed(page)).to_have_text(["hall/door"])
    for key in ("Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("h1")).to_have_text("hall/door")
    page.go_back()
    expect(listed(page)).to_have_text(["hall/door"])
    page.get_by_role("link", name="Skipped").click()
    expect(page.locator("#skipped tbody")).to_contain_text("lamp/setcommand topic")
    assert all(url.startswith(home.url) for url in asked)


def test_a_long_list_comes_in_pages(page, site):
    site.call(lambda: [site.engine.ingest(f"s/{i:03}", b"1", False, 1.0) for i in range(120)])
    page.goto(site.url)
    expect(listed(page)).to_have_count(50)
    page.get_by_role("button", name="Next").click()
    expect(listed(page).first).to_have_text("s/050")


def test_the_lit_state_follows_the_stream(page, site):
    site.feed("washer", ["wash", "rinse", "spin"] * 100)
    page.goto(site.url + "/#/stream?name=washer")
    expect(page.locator(".graph .state")).to_have_count(3)
    expect(page.locator(".graph .label.lit text")).to_have_text("wash 100%")
    site.feed("washer", ["wash"])
    expect(page.locator(".graph .label.lit text")).to_have_text("rinse 100%")
    expect(page.locator(".graph .state.lit")).to_have_text(
        site.engine.streams["washer"].stream.state
    )
    expect(page.locator("#next li").first).to_contain_text("rinse")


def test_any_machine_is_laid_out_with_no_circle_on_another(page, site):
    page.goto(site.url)
    for seed in range(12):
        machine = processes.random_machine(2 + seed, 3, seed)
        pairs = {(edge.state, edge.next_state): edge.probability for edge in machine.edges}
        arrows = [{"from": a, "to": b, "share": p, "lines": [["x"]]} for (a, b), p in pairs.items()]
        placed = page.evaluate(ARRANGE, [list(machine.states), arrows, (320, 1200)[seed % 2]])
        centres = [(state["x"], state["y"]) for state in placed["states"]]
        assert min(itertools.starmap(math.dist, itertools.combinations(centres, 2))) > 40
        assert not any("NaN" in route["path"] for route in placed["routes"])


def test_a_long_cycle_is_folded_to_stay_readable(page, site):
    page.goto(site.url)
    ids = [f"S{i}" for i in range(24)]
    pairs = itertools.pairwise([*ids, ids[0]])
    arrows = [{"from": a, "to": b, "share": 1, "lines": [["2.55..3.83"]]} for a, b in pairs]
    assert page.evaluate(ARRANGE, [ids, arrows, 1200])["scale"] >= 0.75


def test_every_chart_is_drawn_and_the_slider_walks_the_hierarchy(page, home):
    page.goto(home.url + "/#/stream?name=hall/door")
    expect_every_chart(page)
    expect(page.locator("#hierarchy .scroll tbody tr")).to_have_count(2)
    page.get_by_role("slider").press("ArrowLeft")
    expect(page.locator("#hierarchy .scroll tbody tr")).to_have_count(1)
    expect(page.locator("#trade")).to_contain_text("predicts 0.00 bits")


def test_an_incident_is_explained_and_fits_a_phone_in_the_dark(page, home):
    page.set_viewport_size({"width": 360, "height": 740})
    page.emulate_media(color_scheme="dark")
    fits = "document.documentElement.scrollWidth <= innerWidth"
    page.goto(home.url)
    expect(listed(page)).to_have_count(5)
    assert page.evaluate(fits)
    listed(page).first.click()
    reason = home.engine.streams["tank/level"].stream.incident.reason
    expect(page.get_by_role("alert")).to_have_text(reason)
    expect(page.locator("#incidents")).to_contain_text("still open")
    expect_every_chart(page)
    assert page.evaluate(fits)
    expect(page.locator("body")).to_have_css("background-color", "rgb(15, 19, 26)")
    page.locator("#theme").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(245, 246, 248)")


def test_names_and_symbols_stay_text_live_and_in_a_report(page, site, tmp_path):
    site.feed(MARKUP, ["<b>a</b>", "__proto__", "</svg>"] * 100)
    site.feed("other", ["on"])
    subjects = [Subject(t.summary(), t.stream, t.history) for t in site.engine.streams.values()]
    (tmp_path / "report.html").write_text(render_report(MARKUP, subjects), "utf-8")
    for address in (site.url, (tmp_path / "report.html").as_uri()):
        page.goto(address)
        page.get_by_role("link", name=MARKUP).click()
        expect(page.locator("h1")).to_have_text(MARKUP)
        expect(page.locator(".graph")).to_contain_text("<b>a</b>")
        expect(page.locator("#hierarchy .scroll")).to_contain_text("</svg>")
        expect(page.locator("img, b")).to_have_count(0)


def test_forgetting_asks_first(page, site):
    site.feed("door", ["open"])
    page.goto(site.url + "/#/stream?name=door")
    page.once("dialog", lambda dialog: dialog.dismiss())
    page.locator("#forget").click()
    assert site.get("/api/streams")["total"] == 1
    page.once("dialog", lambda dialog: dialog.accept())
    page.locator("#forget").click()
    expect(page.locator("#first-steps")).to_be_visible()


def test_signing_in_and_losing_the_daemon(page):
    with Site("a-token-of-good-length") as site:
        site.feed("door", ["open"])
        page.goto(site.url)
        page.get_by_label("Token").fill("wrong")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("not accepted")
        page.get_by_label("Token").fill("a-token-of-good-length")
        page.keyboard.press("Enter")
        expect(listed(page)).to_have_text(["door"])
        site.call(site.runtime.health.report, "connection", "the broker is away")
        expect(page.get_by_role("alert")).to_contain_text("the broker is away")
    expect(page.locator("#connection")).to_have_text("offline")
    expect(listed(page)).to_have_text(["door"])


def test_another_site_in_the_same_browser_gets_nothing(page, site, tmp_path):
    site.feed("bedroom", ["on"])
    files = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    (tmp_path / "index.html").write_text(f'<iframe src="{site.url}/"></iframe>')
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), files) as other:
        threading.Thread(target=other.serve_forever).start()
        try:
            page.goto(f"http://other.test:{other.server_port}/")
        finally:
            other.shutdown()
    assert not page.frames[1].url.startswith(site.url)
    attempt = "([url, method]) => fetch(url, {method}).then(() => 'answered', () => 'refused')"
    for method in ("GET", "DELETE"):
        assert page.evaluate(attempt, [site.url + "/api/stream?name=bedroom", method]) == "refused"
    assert page.goto(f"http://other.test:{site.port}/api/streams").status == 403
    assert site.get("/api/streams")["total"] == 1


def test_the_report_of_a_file_is_one_file_with_the_same_view(page, tmp_path, compiled_kernels):
    symbols, report = tmp_path / "even.txt", tmp_path / "report.html"
    symbols.write_text("\n".join(processes.even().sample(5000, seed=2)))
    assert run_predinf("analyze", symbols, "--html", report).returncode == 0
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(report.as_uri())
    expect(page.locator(".graph .state")).to_have_count(2)
    expect_every_chart(page)
    expect(page.locator("#forget")).to_have_count(0)
    assert [url for url in asked if not url.startswith("data:")] == [report.as_uri()]
