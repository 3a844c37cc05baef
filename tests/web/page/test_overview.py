import re
import time

from playwright.sync_api import expect

from tests.support.browser import box_of
from tests.support.page import FITS, expect_text_drawn, listed


def publish(site, messages):
    site.call(lambda: [site.engine.ingest(*each, False, time.time()) for each in messages])


def test_an_empty_daemon_says_what_to_do_and_then_comes_alive(page, site):
    page.goto(site.url)
    expect(page.locator("#first-steps")).to_contain_text("mosquitto_pub -t predinf/in/door")
    site.feed("door", ["open", "shut"])
    expect(listed(page)).to_have_text(["door"])
    expect(page.locator("#attention")).to_contain_text("No alarm is open")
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
    for _ in range(page.locator("#streams th").count() + 2):
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("hall/door")
    page.go_back()
    expect(listed(page)).to_have_text(["hall/door"])
    assert all(url.startswith(home.url) for url in asked)


def test_search_order_page_and_scroll_survive_a_reload_and_going_back(page, site):
    publish(site, [(f"{room}/pump{i}", b"1") for room in ("Küche", "hall") for i in range(1, 121)])
    page.goto(site.url)
    expect(listed(page)).to_have_count(50)
    page.get_by_role("searchbox").fill("PUMP kuche")
    page.get_by_role("button", name="Stream", exact=True).click()
    expect(listed(page).nth(9)).to_have_text("Küche/pump10")
    page.get_by_role("button", name="Stream", exact=True).click()
    expect(page.locator("th[aria-sort=descending]")).to_have_text("Stream")
    page.get_by_role("button", name="Next").click()
    expect(listed(page).first).to_have_text("Küche/pump70")
    listed(page).last.click()
    expect(page.locator("h1")).to_have_text("Küche/pump21")
    for come_back in (page.go_back, page.reload):
        come_back()
        expect(listed(page).first).to_have_text("Küche/pump70")
        expect(listed(page).last).to_be_in_viewport()
        expect(page.get_by_role("searchbox")).to_have_value("PUMP kuche")
    expect(page.locator(".pager span")).to_have_text("51–100 of 120")


def test_values_keep_their_units_and_digits_on_a_phone(phone, site):
    publish(site, [("free", b"1.27 GiB"), ("meter", b"12345678"), ("washer", b"spinning_fast")])
    site.feed("disk", [82_600_000_000 + 1e9 * (i % 3 - 1) for i in range(20)])
    phone.goto(site.url)
    values = phone.locator("#streams .value")
    expect(values).to_have_text(["82,600,000,000", "1.27 GiB", "12,345,678", "spinning_fast"])
    assert values.evaluate_all("all => all.every(cell => cell.scrollWidth <= cell.clientWidth)")
    assert phone.locator("#streams .scroll").evaluate("box => box.scrollWidth <= box.clientWidth")
    listed(phone).first.click()
    expect_text_drawn(phone, r"^8\d,\d00,000,000$")
    axis = phone.locator("#readings .u-axis").nth(1)
    assert box_of(axis)["width"] > 100
    assert phone.evaluate(FITS)


def test_ages_go_by_the_daemons_clock(page, site):
    site.feed("door", ["open"], until=time.time() - 600)
    page.clock.set_system_time(time.time() + 5 * 86_400)
    page.goto(site.url)
    expect(page.locator("#streams td.number small")).to_have_text(re.compile("1[01] min ago"))


def test_skipped_gives_a_sample_a_time_and_advice_for_what_is_still_skipped(page, site):
    site.call(site.engine.ingest, "plug", b"{}", True, time.time())
    publish(site, [("plug", b'{"power": 3, "serial": "<b>A1</b>"}')])
    page.goto(site.url)
    page.get_by_role("link", name="Skipped").click()
    rows = page.locator("#skipped > ul > li")
    expect(rows).to_have_count(1)
    expect(rows).to_contain_text(re.compile(r"plug/serial.*1 time, last (just now|\d+ s ago)"))
    expect(rows.locator("samp")).to_have_text('"<b>A1</b>"')
    expect(rows.locator("pre")).to_have_text('include = ["plug/serial"]')
    expect(page.locator("#skipped summary")).to_contain_text("1 more")
