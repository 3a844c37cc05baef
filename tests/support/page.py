"""Looking at the page in a Playwright tab."""

from playwright.sync_api import expect

CHARTS = ["readings", "information-history", "subextensive", "learning", "hierarchy"]
FITS = "document.documentElement.scrollWidth <= innerWidth"
BLUE, RED = "b > r + 100 && a > 200", "r > b + 100 && g < 60 && a > 200"

_COLUMNS = """canvas => {{
    const {{ width, height }} = canvas, found = new Set();
    const levels = canvas.getContext("2d").getImageData(0, 0, width, height).data;
    for (let i = 0; i < levels.length; i += 4) {{
        const r = levels[i], g = levels[i + 1], b = levels[i + 2], a = levels[i + 3];
        if ({colour}) found.add((i / 4) % width);
    }}
    return found.size ? [...found].sort((x, y) => x - y).map(x => x / width) : null;
}}"""


def listed(page):
    return page.locator("#streams td.name a")


def drawn_in(page, chart, colour):
    """Waits for the colour on a chart, and gives where it is, in fractions of the width."""
    look = f"chart => (found => found && ({_COLUMNS.format(colour=colour)})(found))"
    look += "(document.querySelector(chart + ' canvas'))"
    return page.wait_for_function(look, arg=chart, polling=100).json_value()


def expect_text_drawn(page, pattern):
    page.wait_for_function("it => [...drawnText].some((text) => text.match(it))", arg=pattern)


def expect_every_chart(page):
    for card in CHARTS:
        expect(page.locator(f"#{card} canvas").first).to_be_visible()
        drawn_in(page, f"#{card}", "b > r + 100")


def legend_at(page, chart, fraction):
    """The values that a chart gives with the pointer so far along it."""
    plot = page.locator(f"{chart} .u-over").first
    plot.hover(position={"x": fraction * (plot.bounding_box()["width"] - 1), "y": 20})
    values = page.locator(f"{chart} .u-legend").first.locator(".u-value")
    expect(values.first).not_to_have_text("–")
    return values.all_inner_texts()
