import functools
import http.server
import threading
import time

from playwright.sync_api import expect

from tests.support.page import listed
from tests.support.site import Site


def test_signing_in_and_out(page):
    with Site("a-token-of-good-length") as site:
        site.feed("door", ["open"])
        page.goto(site.url)
        page.get_by_label("Token").fill("wrong")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("not accepted")
        page.get_by_label("Token").fill("a-token-of-good-length")
        page.keyboard.press("Enter")
        expect(listed(page)).to_have_text(["door"])
        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_label("Token")).to_be_visible()
        assert page.evaluate("localStorage.length") == 0


def test_a_daemon_that_is_unready_or_gone_is_shown_as_such(page, site):
    site.feed("door", ["open"])
    page.goto(site.url)
    expect(listed(page)).to_have_text(["door"])
    site.call(site.runtime.health.report, "connection", "the broker is away")
    expect(page.get_by_role("alert")).to_contain_text("the broker is away")
    site.__exit__()
    expect(page.locator("#connection")).to_have_text("offline")
    expect(listed(page)).to_have_text(["door"])


def test_a_frozen_daemon_is_plain_to_see_and_no_page_shows_anothers_rows(page, site):
    site.call(lambda: [site.engine.ingest(f"s/{i}", b"1", False, time.time()) for i in range(120)])
    page.goto(site.url)
    expect(listed(page)).to_have_count(50)
    frozen, thaw = threading.Event(), threading.Event()
    threading.Thread(target=site.call, args=[lambda: frozen.set() or thaw.wait(90)]).start()
    frozen.wait()
    try:
        page.locator("footer").scroll_into_view_if_needed()
        expect(page.get_by_role("alert")).to_contain_text("does not answer")
        expect(page.get_by_role("alert")).to_be_in_viewport()
        expect(page.locator("main")).to_have_css("filter", "grayscale(1)")
        page.get_by_role("button", name="Next").click()
        expect(listed(page)).to_have_count(0)
    finally:
        thaw.set()
    expect(listed(page).first).to_have_text("s/50")
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_daemon_that_is_reading_its_streams_is_loading_and_not_empty(page, site):
    site.call(site.runtime.health.expect, "start", "reading the saved streams")
    host, site.runtime._host = site.runtime._host, None
    for address, asks in (("/", "streams"), ("/#/stream?name=door", "stream?")):
        with page.expect_response(lambda response, asks=asks: f"fleet/{asks}" in response.url):
            page.goto(site.url + address)
        expect(page.get_by_role("alert")).to_have_text("Loading: reading the saved streams")
        expect(page.locator("main .waiting")).to_have_text("Loading…")
    site.feed("door", ["open"])
    site.runtime._host = host
    expect(page.locator("h1")).to_have_text("door")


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
