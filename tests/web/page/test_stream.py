import itertools
import math
import re

from playwright.sync_api import expect

from predinf_service.web.report import Report, Subject, render_report
from predinf_stream import processes
from tests.support import appliances
from tests.support.browser import box_of
from tests.support.page import FITS, drawn_in, expect_every_chart, legend_at

MARKUP = "<img src=x onerror=alert(1)></script><!--&amp;\"'"
ARRANGE = 'async (given) => (await import("predinf/layout")).arrange(...given)'
LIT_AMONG_MANY = """async (machine) => {
    const { h, render } = await import("preact");
    const { Graph } = await import("predinf/graph");
    const box = document.body.appendChild(document.createElement("div"));
    const rarest = machine.states.toSorted((a, b) => a.probability - b.probability)[0];
    render(h(Graph, { machine, current: rarest.id }), box);
}"""


def test_the_lit_state_follows_the_stream(page, site):
    site.feed("washer", ["wash", "rinse", "spin"] * 100)
    page.goto(site.url + "/#/stream?name=washer")
    expect(page.locator("#machine-now .state")).to_have_count(3)
    expect(page.locator("#machine-now .label.lit text")).to_have_text("wash 100%")
    site.feed("washer", ["wash"])
    expect(page.locator("#machine-now .label.lit text")).to_have_text("rinse 100%")
    expect(page.locator("#machine-now .state.lit")).to_have_text(
        site.engine.streams["washer"].stream.state
    )
    expect(page.locator("#next li").first).to_contain_text("rinse")


def test_an_appliance_shows_its_modes_the_time_left_and_the_forecast(phone, site):
    values, _ = appliances.report([*appliances.fridge(12), (0, 600)], every=60)
    site.feed("fridge", values.tolist(), every=60)
    phone.goto(site.url + "/#/stream?name=fridge")
    modes = phone.locator("#modes li")
    expect(modes).to_have_text([re.compile(r"off 0 .*about 3\d min"), re.compile(r"on 95 .*→ off")])
    expect(phone.locator("#modes [aria-current=true] strong")).to_have_text("off")
    expect(phone.locator("#now")).to_contain_text(re.compile(r"“off”, about 2\d min .* left"))
    expect(phone.locator("#machine .label.lit.loop text")).to_contain_text("off")
    assert drawn_in(phone, "#next", "b > r + 100 && a < 100")[-1] > 0.7
    site.feed("fridge", [95.0] * 4, every=60, until=site.engine.streams["fridge"].last_seen + 240)
    expect(phone.locator("#modes [aria-current=true] strong")).to_have_text("on")
    assert phone.evaluate(FITS)


def test_a_large_machine_comes_small_first_and_legible_on_a_phone(phone, site):
    site.feed("song", [f"note{i % 15}" for i in range(900)])
    phone.goto(site.url + "/#/stream?name=song")
    states = phone.locator("#machine-now .state")
    expect(phone.locator("#machine")).to_contain_text("Simplified from 15 states")
    expect(phone.locator("#machine-now .state.lit")).to_have_count(1)
    assert states.count() <= 8
    phone.get_by_role("button", name="Show the full machine").click()
    expect(states).to_have_count(15)
    assert box_of(states.first.locator("text"))["height"] >= 11
    assert phone.evaluate(FITS)


def test_a_present_state_that_is_not_drawn_is_lit_among_the_others(page, site):
    page.goto(site.url)
    page.evaluate(LIT_AMONG_MANY, processes.large_machine(28, 3, 1).to_dict())
    expect(page.locator(".state.lit")).to_have_text("…")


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


def test_every_chart_is_drawn_and_the_slider_stays_put_as_it_walks_the_models(page, home):
    page.goto(home.url + "/#/stream?name=even")
    expect_every_chart(page)
    slider, states = page.get_by_role("slider"), page.locator("#hierarchy .state")
    slider.press("End")
    page.locator("footer").scroll_into_view_if_needed()
    place = box_of(slider)
    page.keyboard.press("Home")
    expect(states).to_have_count(1)
    expect(page.locator("#trade")).to_contain_text("predicts 0.00 bits")
    assert box_of(slider) == place
    for _ in range(2):
        page.keyboard.press("ArrowRight")
    expect(states).to_have_count(3)
    expect(page.locator("#hierarchy .scroll tbody tr")).to_have_count(3)


def test_zooming_by_keyboard_pauses_and_resets(page, site):
    site.feed("ramp", [float(i) for i in range(100)])
    page.goto(site.url + "/#/stream?name=ramp")
    chart = page.locator("#readings .zoomable")
    chart.press("+")
    expect(chart.get_by_role("status")).to_have_text("Paused")
    assert legend_at(page, "#readings", 0.001)[1] == "25"
    site.feed("ramp", [100.0], until=site.engine.streams["ramp"].last_seen + 1)
    expect(page.locator("#now strong")).to_have_text("100")
    chart.press("ArrowLeft")
    assert legend_at(page, "#readings", 0.99)[1] == "62"
    chart.press("Escape")
    expect(chart.get_by_role("status")).to_be_empty()
    assert legend_at(page, "#readings", 0.99)[1] == "100"


def test_zooming_by_touch_and_tapped_values_keep_off_the_next_chart(phone, home):
    phone.goto(home.url + "/#/stream?name=attic/temperature")
    chart, touch = phone.locator("#readings .zoomable"), phone.context.new_cdp_session(phone)
    plot = chart.locator(".u-over").first
    plot.tap()
    expect(chart.locator(".u-value").first).to_be_visible()
    last_value = box_of(chart.locator(".u-legend").first.locator(".u-value").last)
    assert last_value["y"] + last_value["height"] <= box_of(chart.locator(".chart").last)["y"]

    def slide(*fingers):
        box = box_of(plot)
        for step, kind in enumerate(["touchStart", *["touchMove"] * 4, "touchEnd"]):
            xs = [box["x"] + box["width"] * (a + (b - a) * step / 4) for a, b in fingers]
            points = [{"x": x, "y": box["y"] + 60, "id": i} for i, x in enumerate(xs) if step < 5]
            touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    for gesture in ([(0.2, 0.7)], [(0.4, 0.1), (0.6, 0.9)]):
        slide(*gesture)
        expect(chart.get_by_role("status")).to_have_text("Paused")
        chart.get_by_role("button", name="Back to live").click()
        expect(chart.get_by_role("status")).to_be_empty()


def test_links_are_a_graph_that_leads_to_their_streams(page, site, tmp_path):
    for name in (MARKUP, "constructor"):
        site.feed(name, ["on"])
    subjects = [Subject(t.summary(), t.stream, t.history) for t in site.engine.streams.values()]
    links = [{"source": MARKUP, "target": "constructor", "lag": 300, "bits": 0.5, "broken": True}]
    (tmp_path / "r.html").write_text(render_report(Report("r", subjects, links=links)), "utf-8")
    page.goto(site.url + "/#/links")
    expect(page.locator("#links")).to_contain_text("No link has been found yet")
    page.goto((tmp_path / "r.html").as_uri() + "#/links")
    expect(page.locator("#links")).to_contain_text("predictive, not causal")
    expect(page.locator("#links td")).to_have_text([MARKUP, "constructor broken", "5 min", "0.50"])
    page.locator("#links .node", has_text="constructor").click()
    expect(page.locator("h1")).to_have_text("constructor")
    expect(page.locator("#links .node.lit text")).to_have_text("constructor")


def test_names_and_symbols_stay_text_live_and_in_a_report(page, site, tmp_path):
    site.feed(MARKUP, ["<b>a</b>", "__proto__", "</svg>"] * 100)
    site.feed("other", ["on"])
    subjects = [Subject(t.summary(), t.stream, t.history) for t in site.engine.streams.values()]
    (tmp_path / "report.html").write_text(render_report(Report(MARKUP, subjects)), "utf-8")
    for address in (site.url, (tmp_path / "report.html").as_uri()):
        page.goto(address)
        page.get_by_role("link", name=MARKUP).click()
        expect(page.locator("h1")).to_have_text(MARKUP)
        expect(page.locator("#machine .graph")).to_contain_text("<b>a</b>")
        expect(page.locator("#hierarchy table:not(.u-legend)")).to_contain_text("</svg>")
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
