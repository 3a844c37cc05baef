"""The routes under /api. Whatever takes long runs in one thread, beside the event loop."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from typing import Annotated, TypeVar

import msgspec
from aiohttp import web

from predinf_service.engine import Tracked
from predinf_service.web import views
from predinf_service.web.imports import ImportRoutes
from predinf_service.web.incidents import IncidentRoutes
from predinf_service.web.outlook import outlook
from predinf_service.web.replies import answer, read_query
from predinf_service.web.skipped import describe_skipped
from predinf_service.web.source import Source, summaries_in_turns
from predinf_stream import Stream

Result = TypeVar("Result")
LONGEST_FORECAST = 1e9  # seconds
Positive = Annotated[int, msgspec.Meta(ge=1)]


class _Named(msgspec.Struct, forbid_unknown_fields=True):
    name: str


class _HierarchyQuery(_Named):
    past: Positive | None = None
    future: Positive | None = None
    states: Positive | None = None


class _LinksQuery(msgspec.Struct, forbid_unknown_fields=True):
    name: str | None = None


class _ForecastQuery(_Named):
    after: Annotated[float, msgspec.Meta(ge=0, le=LONGEST_FORECAST)] | None = None
    until: str | None = None


class Api:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._version = version("predinf-stream")
        # One thread, so that any number of viewers take at most one core from learning.
        self._thread = ThreadPoolExecutor(1, "predinf-web")

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/status", self._status),
            web.get("/api/streams", self._streams),
            web.get("/api/stream", self._stream),
            web.delete("/api/stream", self._forget),
            web.get("/api/forecast", self._forecast),
            web.get("/api/outlook", self._outlook),
            web.get("/api/hierarchy", self._hierarchy),
            web.get("/api/links", self._links),
            web.get("/api/skipped", self._skipped),
            *ImportRoutes(self._source).routes(),
            *IncidentRoutes(self._source, self._aside).routes(),
        ]

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)

    async def _aside(self, work: Callable[[], Result]) -> Result:
        return await asyncio.get_running_loop().run_in_executor(self._thread, work)

    def _find(self, name: str) -> Tracked:
        tracked = self._source.engine.streams.get(name)
        if tracked is None:
            raise web.HTTPNotFound(text=f"There is no stream named {name!r}.")
        return tracked

    async def _status(self, _: web.Request) -> web.Response:
        engine, problem = self._source.engine, self._source.problem
        return answer(
            {
                "ready": problem is None,
                "problem": problem,
                "loading": self._source.loading,
                "now": time.time(),
                "version": self._version,
                "streams": len(engine.streams),
                "prefix": engine.settings.prefix,
            }
        )

    async def _streams(self, request: web.Request) -> web.Response:
        selection = read_query(request, views.Selection)
        rows = [row async for turn in summaries_in_turns(self._source.engine) for row in turn]
        return answer(views.listing(rows, selection))

    async def _stream(self, request: web.Request) -> web.Response:
        tracked = self._find(read_query(request, _Named).name)
        given = self._source.engine.given(tracked)
        moment = views.Moment.of(tracked.summary(), tracked.stream, tracked.history, given=given)
        waited = max(0.0, time.time() - tracked.last_seen)
        moment.facts["remaining"] = views.time_left(tracked.stream, waited)
        measured = moment.snapshot, tracked.estimate
        return answer(await self._aside(lambda: moment.describe(views.measure(*measured))))

    async def _forecast(self, request: web.Request) -> web.Response:
        query = read_query(request, _ForecastQuery)
        tracked = self._find(query.name)
        given = self._source.engine.given(tracked)
        stream, asked = tracked.stream, (query.after, query.until, given)
        if query.until is not None and stream.kind == "number":  # It forecasts many distances.
            stored = stream.to_bytes()
            found = await self._aside(lambda: views.forecast(Stream.from_bytes(stored), *asked))
        else:
            found = views.forecast(stream, *asked)
        return answer({"stream": query.name} | found)

    async def _outlook(self, request: web.Request) -> web.Response:
        tracked, points = self._find(read_query(request, _Named).name), []
        for point in outlook(tracked.stream, tracked.history):
            points.append(point)
            await asyncio.sleep(0)
        return answer({"time": tracked.last_seen, "points": points})

    async def _hierarchy(self, request: web.Request) -> web.Response:
        query = read_query(request, _HierarchyQuery)
        snapshot = self._find(query.name).stream.snapshot()
        lengths = (query.past, query.future, query.states)
        return answer(await self._aside(lambda: views.describe_hierarchy(snapshot, *lengths)))

    async def _forget(self, request: web.Request) -> web.Response:
        name = self._find(read_query(request, _Named).name).name
        # A client that hangs up must not leave the stream half forgotten.
        await asyncio.shield(self._source.forget(name))
        return answer({"forgotten": name})

    async def _links(self, request: web.Request) -> web.Response:
        if (name := read_query(request, _LinksQuery).name) is not None:
            self._find(name)
        return answer({"links": await self._aside(self._source.engine.links.listing_job(name))})

    async def _skipped(self, _: web.Request) -> web.Response:
        return answer(describe_skipped(self._source.engine))
