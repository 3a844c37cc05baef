"""The HTTP server: the guard around every route, the page, the health checks and the metrics."""

import os
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from functools import partial
from logging import getLogger

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware
from prometheus_client.registry import Collector

from predinf_service.common.errors import UserError
from predinf_service.web import guard
from predinf_service.web.api import Api
from predinf_service.web.metrics import CONTENT_TYPE, Metrics
from predinf_service.web.page import assets, served_page
from predinf_service.web.replies import refusal
from predinf_service.web.source import Source

# aiohttp logs a traceback for each malformed request, which anyone on the network could send.
_unheard = getLogger(f"{__name__}.malformed")
_unheard.disabled = True
log = getLogger("predinf")

_SECONDS_TO_FINISH = 0.5


@asynccontextmanager
async def serve_http(
    source: Source,
    host: str,
    port: int,
    token: str | None,
    fleet_routes: Sequence[web.RouteDef] = (),
    collectors: Iterable[Collector] = (),
) -> AsyncIterator[int]:
    """Serve until the block ends, and yield the port. A worker brings its own /api/fleet."""
    guard.check_exposure(host, token)
    api = Api(source)
    app = web.Application(middlewares=[_explain_failures, _guard(token)])
    app.on_response_prepare.append(partial(_add_headers, source))
    metrics = Metrics(source, collectors)
    fleet = fleet_routes or _as_fleet(api.routes())
    app.add_routes([*fleet, *api.routes(), *_plain_routes(source, metrics, token)])
    runner = web.AppRunner(
        app,
        access_log=None,
        logger=_unheard,
        handler_cancellation=True,
        shutdown_timeout=_SECONDS_TO_FINISH,
    )
    await runner.setup()
    try:
        await _listen(runner, host, port)
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()
        api.close()


def _as_fleet(routes: Iterable[web.RouteDef]) -> list[web.RouteDef]:
    """A daemon is a fleet of one, so clients use the same root for it as for a cluster."""
    return [
        web.route(r.method, r.path.replace("/api/", "/api/fleet/", 1), r.handler, **r.kwargs)
        for r in routes
    ]


async def _listen(runner: web.AppRunner, host: str, port: int) -> None:
    try:
        await web.TCPSite(runner, host, port).start()
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error
        raise UserError(
            f"cannot serve HTTP on {host}:{port}: {cause}; choose another address with --http"
        ) from error


def _plain_routes(source: Source, metrics: Metrics, token: str | None) -> list[web.RouteDef]:
    async def page(_: web.Request) -> web.Response:
        return _page(200)

    async def asset(request: web.Request) -> web.Response:
        found = assets().get(request.match_info["name"])
        if found is None:
            raise web.HTTPNotFound
        return web.Response(body=found.body, content_type=found.content_type, charset="utf-8")

    async def health(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def readiness(request: web.Request) -> web.Response:
        if source.problem is None:
            return web.Response(text="ready\n")
        # The cause may name the broker or a folder, which is not for strangers.
        cause = source.problem if guard.has_token(request, token) else "not ready"
        return web.Response(status=503, text=f"{cause}\n")

    async def scrape(_: web.Request) -> web.Response:
        return web.Response(body=await metrics.text(), headers={"Content-Type": CONTENT_TYPE})

    return [
        web.get("/", page),
        web.get("/static/{name:.+}", asset),
        web.get("/healthz", health),
        web.get("/readyz", readiness),
        web.get("/metrics", scrape),
    ]


def _page(status: int) -> web.Response:
    return web.Response(status=status, text=served_page().html, content_type="text/html")


def _guard(token: str | None) -> Middleware:
    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        if token is None and not guard.names_loopback(request):
            return refusal(403, "Use localhost in the address, or give the daemon an HTTP token.")
        # Other sites may link to the page. It holds no data until its own script asks.
        followed_link = request.path == "/" and request.headers.get("Sec-Fetch-Mode") == "navigate"
        if guard.is_from_another_site(request) and not followed_link:
            return refusal(403, "Requests from other sites are refused.")
        public = request.path in ("/healthz", "/readyz") or request.path.startswith("/static/")
        if public or guard.has_token(request, token):
            return await handler(request)
        # A browser shows the page even with this status, and the page asks for the token.
        response = (
            _page(401)
            if request.path == "/"
            else refusal(401, "The HTTP token is missing or wrong.")
        )
        response.headers["WWW-Authenticate"] = 'Bearer realm="predinf"'
        return response

    return check


@web.middleware
async def _explain_failures(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except UserError as error:
        return refusal(400, str(error))
    except web.HTTPError as error:
        return refusal(error.status, error.text or error.reason)
    except (web.HTTPException, ConnectionError):
        raise
    except Exception as error:
        log.error("failed to answer %s: %r", request.path, error)
        return refusal(500, "The daemon failed to answer. Its log says why.")


async def _add_headers(source: Source, _: web.Request, response: web.StreamResponse) -> None:
    if source.loading:  # What the answer lacks may yet be there.
        response.headers["Predinf-Loading"] = "true"
    response.headers.update(
        {
            "Cache-Control": "no-store",
            "Content-Security-Policy": f"{served_page().policy}; frame-ancestors 'none'",
            "Cross-Origin-Opener-Policy": "same-origin",
            "Cross-Origin-Resource-Policy": "same-origin",
            "Referrer-Policy": "same-origin",
            "Server": "predinf",
            "X-Content-Type-Options": "nosniff",
        }
    )
