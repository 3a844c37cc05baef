"""The HTTP API, a scrape and the page, with 10 streams and with 10,000."""

import asyncio
import shutil
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.report import Row
from predinf_service.engine import Engine, Tracked
from predinf_service.runtime.process import favour_the_loop
from predinf_stream import processes
from predinf_stream.links.model import Found, Link
from predinf_stream.links.watch import LinkState
from tests.support import appliances
from tests.support.browser import chromium
from tests.support.incidents import Fleet
from tests.support.network import fetch
from tests.support.site import Site, daily_cycle

REPEATS = 7
REQUESTS = {
    "Every stream, `/api/streams`": "/api/streams",
    "The overview's 50 streams, by attention": "/api/streams?sort=attention&limit=50",
    "One stream in detail": "/api/stream?name=symbols",
    "One stream's hierarchy": "/api/hierarchy?name=symbols",
}

LIMITED = (  # Each to 100 ms, with 10,000 streams.
    "/api/forecast?name=numbers&after=3600&until=22",
    "/api/forecast?name=fridge&after=3600&until=50",
    "/api/outlook?name=numbers",
    "/api/outlook?name=fridge",
    "/api/links",
    "/api/links?name=numbers",
    "/api/incidents",
    "/api/groups?limit=50",
)


def multiply(engine: Engine, count: int) -> None:
    """More names for two learned streams, since learning each would take most of the run.

    Each is linked to the one before it.
    """
    learned = [engine.streams[name] for name in ("symbols", "numbers")]
    for index in range(len(engine.streams), count):
        name, like = f"plant/line{index // 100}/sensor{index % 100}", learned[index % 2]
        links = LinkState(
            Found([Link(next(reversed(engine.streams)), name, 60.0, index % 97 / 100)])
        )
        engine.adopt(
            Tracked(name, like.stream, name, like.last_seen, estimate=like.estimate, links=links)
        )


def fill_history(engine: Engine) -> None:
    """As full as it gets: 10,000 separate notices, one outage of every stream, and then another."""
    fleet = Fleet(dict.fromkeys(engine.streams, ()))
    for name in engine.streams:
        fleet.start(name, severity="notice"), fleet.end(), fleet.wait(3000)
    for _ in range(2):
        fleet.end(), fleet.wait(3000)
        for name in engine.streams:
            fleet.go_silent(name)
    fleet.wait(3000)
    engine.incidents.restore((key, row) for key, row in fleet.stored.items() if row)


def median_seconds(work: Callable[[], object]) -> float:
    def once() -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    work()
    return statistics.median(once() for _ in range(REPEATS))


def get(site: Site, path: str) -> str:
    status, text = fetch(site.url + path)
    assert status == 200, text
    return text


def longest_stall(site: Site, path: str) -> float:
    """The longest that a reading would have waited for the event loop during a request."""
    waits = []

    async def watch() -> None:
        while True:
            start = time.perf_counter()
            await asyncio.sleep(0)
            waits.append(time.perf_counter() - start)

    watcher = site.call(lambda: asyncio.create_task(watch()))
    get(site, path)
    site.call(watcher.cancel)
    return max(waits)


def usual_stall(site: Site, path: str) -> float:
    return statistics.median(longest_stall(site, path) for _ in range(REPEATS))


def peer_scrape(text: str) -> float:
    """prometheus_client writing out the same samples, which it is handed ready made."""

    class Ready:
        def collect(self):
            return families

    families, registry = list(text_string_to_metric_families(text)), CollectorRegistry()
    registry.register(Ready())
    return median_seconds(lambda: generate_latest(registry))


def page_rows(site: Site, size: str) -> Iterator[Row]:
    if (program := shutil.which("chromium")) is None:
        yield Row(f"The page, {size}", "not run: needs chromium")
        return
    with chromium(program) as browser:
        page = browser.new_page()
        for what, address, sign in (
            ("overview", "/", "#streams td"),
            ("view of one stream", "/#/stream?name=numbers", "#hierarchy canvas"),
        ):

            def load(address: str = address, sign: str = sign) -> None:
                page.goto("about:blank")
                page.goto(site.url + address)
                page.wait_for_function("sign => document.querySelector(sign)", arg=sign)

            yield Row(f"Loading the page's {what}, {size}", ms(median_seconds(load)))


def ms(seconds: float) -> str:
    return f"{1000 * seconds:,.1f} ms"


def run(shared: Path, quick: bool) -> Iterator[Row]:
    with Site() as site:
        site.feed("symbols", processes.even().sample(10_000, seed=1))
        site.feed("numbers", daily_cycle(2000), every=60)
        site.feed("fridge", appliances.report(appliances.fridge(40), 60)[0].tolist(), every=60)
        for count in (10, 1000 if quick else 10_000):
            site.call(multiply, site.engine, count)
            favour_the_loop()
            size = f"{count:,} streams"
            for work, path in REQUESTS.items():
                yield Row(f"{work}, {size}", ms(median_seconds(lambda path=path: get(site, path))))
            scrape = median_seconds(lambda: get(site, "/metrics"))
            peer = peer_scrape(get(site, "/metrics"))
            beside = f"prometheus_client, formatting alone: {ms(peer)}"
            yield Row(f"A scrape, {size}", ms(scrape), beside, "under 1 s", scrape < 1)
        for path in ("/metrics", "/api/streams"):
            stall = usual_stall(site, path)
            yield Row(f"The longest hold on the event loop during `{path}`, {size}", ms(stall))
        site.call(fill_history, site.engine)
        favour_the_loop()
        for path in LIMITED:
            seconds = median_seconds(lambda path=path: get(site, path))
            beside = f"holds the event loop {ms(usual_stall(site, path))}"
            yield Row(
                f"`{path}`, {size}, a full history", ms(seconds), beside, "100 ms", seconds < 0.1
            )
        yield from page_rows(site, size)
