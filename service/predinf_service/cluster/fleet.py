"""The routes under /api/fleet: the API of one worker, answered for them all.

A question goes to the workers over NATS, and each puts it to its own HTTP server. So workers need
not reach one another, and their HTTP tokens go nowhere.
"""

import asyncio
import re
from collections import Counter
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import aiohttp
import msgspec
from aiohttp import web
from nats.aio.msg import Msg

from predinf_service.client.http import authorisation, url_of
from predinf_service.config.settings import Http
from predinf_service.engine import Summary
from predinf_service.web import views
from predinf_service.web.replies import answer, read_query, refusal

from .bridges import Bridges
from .connection import NATS_ERRORS
from .layout import ClusterLayout
from .lease import Lease
from .records import Versioned, decode, encode

_ACCEPT_SECONDS, _ANSWER_SECONDS = 5.0, 60.0
_PATH = r"(?!fleet)[a-z][a-z/_-]*"
# Lists whose rows come largest first, and the field that orders them.
_ORDERED_BY = {"links": "bits"}
_FROM_THE_KEEPER = ("incidents", "incident", "groups", "mutes")


class _Question(Versioned):
    method: str
    path: str
    query: dict[str, str]
    body: bytes = b""
    content_type: str = "application/json"


class _Piece(Versioned):
    """Part of an answer, which may be too long for one message. The last has the HTTP status."""

    body: bytes = b""
    status: int = 0


@dataclass
class _Answers:
    given: dict[str, _Piece]
    missing: list[str]

    def bodies(self) -> dict[str, Any]:
        for piece in self.given.values():
            if piece.status != 200:
                raise web.HTTPBadRequest(text=msgspec.json.decode(piece.body)["error"])
        return {worker: msgspec.json.decode(piece.body) for worker, piece in self.given.items()}


class Fleet:
    _layout: ClusterLayout
    _lease: Lease
    _bridges: Bridges
    _own: Http

    def __init__(self) -> None:
        self._joined = False
        self._answering: set[asyncio.Task[None]] = set()

    async def join(self, layout: ClusterLayout, lease: Lease, bridges: Bridges, own: Http) -> None:
        self._layout, self._lease, self._bridges, self._own = layout, lease, bridges, own
        await layout.connection.client.subscribe(layout.subject("ask", lease.name), cb=self._accept)
        self._joined = True

    def routes(self) -> list[web.RouteDef]:
        return [web.route("*", f"/api/fleet/{{path:{_PATH}}}", self._handle)]

    async def _handle(self, request: web.Request) -> web.Response:
        if not self._joined:
            return refusal(503, "This worker has not joined the cluster yet.")
        path, query = request.match_info["path"], dict(request.query)
        if path == "streams":  # Any worker may hold every row up to the last that is wanted.
            selection = read_query(request, views.Selection)
            query.pop("offset", None)
            if selection.limit is not None:
                query["limit"] = str(selection.offset + selection.limit)
        try:
            workers = await asyncio.wait_for(self._lease.holders(), _ACCEPT_SECONDS)
        except TimeoutError:
            return refusal(503, "NATS does not say which workers there are.")
        method = "GET" if request.method == "HEAD" else request.method
        question = _Question(method, path, query, await request.read(), request.content_type)
        if len(encode(question)) > self._layout.connection.room:
            return refusal(413, "The request is above NATS's max_payload.")
        answers = await self._ask_all(workers, question)
        if method != "GET" or "name" in query or path in _FROM_THE_KEEPER:
            return _from_its_owner(answers)
        bodies = answers.bodies()
        if path == "streams":
            merged = _merge_streams(bodies, selection)
        elif path == "skipped":
            merged = _merge_skipped(bodies)
        elif path == "status":
            heard = self._bridges.heard.items()
            merged = {"workers": bodies, "bridges": {n: {"problem": h.problem} for n, h in heard}}
        else:
            merged = _merge_lists(bodies, query.get("limit"))
        return answer(merged | {"missing": answers.missing})

    async def post(
        self, path: str, query: dict[str, str], body: bytes = b""
    ) -> tuple[list[Any], bool]:
        """The answers of the workers that accept a request, and whether all of them did."""
        workers = await self._lease.holders()
        answers = await self._ask_all(workers, _Question("POST", path, query, body))
        given = [msgspec.json.decode(p.body) for p in answers.given.values() if p.status == 200]
        return given, len(given) == len(workers)

    async def _ask_all(self, workers: list[str], question: _Question) -> _Answers:
        replies = await asyncio.gather(*(self._ask(worker, question) for worker in workers))
        given = {worker: reply for worker, reply in zip(workers, replies, strict=True) if reply}
        return _Answers(given, [worker for worker in workers if worker not in given])

    async def _ask(self, worker: str, question: _Question) -> _Piece | None:
        client = self._layout.connection.client
        inbox, body, patience = client.new_inbox(), bytearray(), _ACCEPT_SECONDS
        subscription = await client.subscribe(inbox)
        try:
            await client.publish(self._layout.subject("ask", worker), encode(question), inbox)
            while True:
                # With nobody listening NATS sends an empty message, which does not decode.
                piece = decode((await subscription.next_msg(patience)).data, _Piece)
                body += piece.body
                if piece.status:
                    return _Piece(bytes(body), piece.status)
                patience = _ANSWER_SECONDS
        except (ValueError, *NATS_ERRORS):
            return None
        finally:
            await subscription.unsubscribe()

    async def _accept(self, message: Msg) -> None:
        question = decode(message.data, _Question)
        if re.fullmatch(_PATH, question.path):
            await message.respond(encode(_Piece()))
            task = asyncio.create_task(self._answer(question, message.reply))
            self._answering.add(task)
            task.add_done_callback(self._answering.discard)

    async def _answer(self, question: _Question, inbox: str) -> None:
        url, connection = f"{url_of(self._own)}/api/{question.path}", self._layout.connection
        headers = authorisation(self._own) | {"Content-Type": question.content_type}
        try:
            async with aiohttp.request(
                question.method,
                url,
                params=question.query,
                data=question.body,
                headers=headers,
                allow_redirects=False,
            ) as response:
                status, body = response.status, await response.read()
        except aiohttp.ClientError:
            await connection.broadcast(inbox, b"")
            return
        for start in range(0, len(body), connection.room):
            await connection.broadcast(inbox, encode(_Piece(body[start : start + connection.room])))
        await connection.broadcast(inbox, encode(_Piece(status=status)))


def _from_its_owner(answers: _Answers) -> web.Response:
    """A worker redirects what is for the keeper of the incidents, if that is another."""
    given = [piece for piece in answers.given.values() if piece.status != 307]
    if answers.given and not given:
        return refusal(503, "The incidents are moving to another worker; try again.")
    best = min(given, key=lambda p: (p.status == 404, p.status), default=None)
    if best is None or (best.status == 404 and answers.missing):
        return refusal(503, "No worker that answers knows of this, and not all of them answer.")
    return web.Response(status=best.status, body=best.body, content_type="application/json")


def _merge_streams(bodies: dict[str, Any], selection: views.Selection) -> dict[str, Any]:
    # While a partition moves, two workers may list a stream. The one further on is right.
    rows = [row for body in bodies.values() for row in body.pop("streams")]
    newest = {row["stream"]: row for row in sorted(rows, key=lambda row: row["n"])}
    summaries = msgspec.convert(list(newest.values()), list[Summary])
    merged = views.listing(summaries, selection)
    for count in ("total", "matched", "learning", "incidents"):
        merged[count] = sum(body[count] for body in bodies.values())
    return merged


def _merge_lists(bodies: dict[str, Any], limit: str | None) -> dict[str, Any]:
    """Lists are joined and counts are added. Any other field is the same on every worker."""
    merged: dict[str, Any] = {}
    for body in bodies.values():
        for key, value in body.items():
            adds_up = key in merged and type(value) in (list, int)
            merged[key] = merged[key] + value if adds_up else value
    for key, field in _ORDERED_BY.items():
        if isinstance(rows := merged.get(key), list):
            rows.sort(key=itemgetter(field), reverse=True)
            merged[key] = rows[: int(limit)] if limit and limit.isdecimal() else rows
    return merged


def _merge_skipped(bodies: dict[str, Any]) -> dict[str, Any]:
    counts: Counter[tuple[str, str]] = Counter()
    totals: Counter[str] = Counter()
    latest, advice = {}, {}
    for body in bodies.values():
        totals.update(body["totals"])
        advice.update(body["advice"])
    rows = [row for body in bodies.values() for row in body["skipped"]]
    for row in sorted(rows, key=itemgetter("time")):
        counts[row["name"], row["reason"]] += row["count"]
        latest[row["name"], row["reason"]] = row
    rows = [latest[key] | {"count": count} for key, count in counts.most_common()]
    return {"skipped": rows, "totals": dict(totals), "advice": advice}
