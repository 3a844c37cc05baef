"""The system's Chromium, driven by Playwright and kept off the network."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support.waiting import wait_until

_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    "--no-proxy-server",
    # Names under .test stand for other sites, and lead to this machine. No other name resolves.
    "--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@contextmanager
def chromium(program):
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=_FLAGS) as browser,
    ):
        yield browser


def box_of(locator):
    """A chart is made anew when its data or size changes, and has no box for that moment."""
    return wait_until(locator.bounding_box, f"a box for {locator}")
