import pytest
from playwright.sync_api import expect

from tests.support.browser import chromium
from tests.support.programs import need_program
from tests.support.waiting import DEADLINE_SECONDS

expect.set_options(timeout=1000 * DEADLINE_SECONDS)

# Charts are canvases, so their text is noted as it is drawn.
NOTE_DRAWN_TEXT = """
    const fillText = CanvasRenderingContext2D.prototype.fillText;
    window.drawnText = new Set();
    CanvasRenderingContext2D.prototype.fillText = function (text, ...rest) {
        drawnText.add(String(text));
        fillText.call(this, text, ...rest);
    };
"""


# Playwright holds this thread's event loop, so it must end before the asyncio tests begin.
@pytest.fixture(scope="package")
def browser():
    with chromium(need_program("chromium")) as started:
        yield started


def open_tab(browser, **device):
    """A tab, which fails the test if a script throws or the security policy is broken."""
    place = {"locale": "en-US", "timezone_id": "America/Los_Angeles"}
    with browser.new_context(**place, **device) as context:
        context.set_default_timeout(1000 * DEADLINE_SECONDS)
        context.add_init_script(NOTE_DRAWN_TEXT)
        tab, faults = context.new_page(), []
        tab.on("pageerror", lambda error: faults.append(error.stack))
        tab.on("console", lambda line: "script-src" in line.text and faults.append(line.text))
        tab.on("console", lambda line: "style-src" in line.text and faults.append(line.text))
        yield tab
        assert faults == []


@pytest.fixture
def page(browser):
    yield from open_tab(browser, viewport={"width": 1280, "height": 900})


@pytest.fixture
def phone(browser):
    yield from open_tab(browser, viewport={"width": 360, "height": 740}, has_touch=True)
