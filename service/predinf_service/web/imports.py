"""The routes of `predinf import`. A stream's readings come in parts, and are then learned aside."""

import asyncio
import time
from dataclasses import dataclass
from typing import Any

import msgspec
from aiohttp import web

from predinf_service.common.errors import UserError
from predinf_service.decode.limits import MAX_IMPORTED_READINGS, name_fault
from predinf_service.engine.importing import Export
from predinf_service.runtime.background import Background
from predinf_service.web.replies import answer, read_query
from predinf_service.web.source import Source

_POLL_SECONDS = 10.0
_read_export = msgspec.msgpack.Decoder(Export).decode


class _Ticket(msgspec.Struct, forbid_unknown_fields=True):
    name: str
    upload: str


class _Part(_Ticket):
    offset: int
    total: int
    create: bool


@dataclass
class _Upload:
    ticket: tuple[str, str]
    export: Export
    task: asyncio.Task[dict[str, Any]] | None = None


class ImportRoutes:
    """One stream at a time, which bounds the memory and the CPU that imports can take."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._upload: _Upload | None = None
        self._thread = Background("import")

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/rules", self._rules),
            web.post("/api/import", self._take_part),
            web.get("/api/import", self._outcome),
        ]

    async def _rules(self, _: web.Request) -> web.Response:
        settings = self._source.engine.settings
        return answer({"rules": settings.rules, "prefix": settings.prefix})

    async def _take_part(self, request: web.Request) -> web.Response:
        query = read_query(request, _Part)
        try:
            part = _read_export(await request.read())
        except ValueError as error:
            raise UserError(f"bad readings: {error}") from None
        if fault := name_fault(query.name) or name_fault(part.topic):
            raise UserError(f"cannot import {query.name[:80]!r}: {fault}")
        if query.total > MAX_IMPORTED_READINGS:
            raise UserError(f"a stream takes at most {MAX_IMPORTED_READINGS:,} readings at once")
        source = self._source
        if not (query.name in source.engine.streams or (query.create and source.owns(part.topic))):
            raise web.HTTPNotFound(text=f"Nobody holds {query.name!r} just now; try again.")
        upload = self._add(query, part)
        if len(upload.export.times) >= query.total:
            upload.task = asyncio.create_task(self._learn(query.name, upload.export))
        return answer({"received": len(upload.export.times)})

    def _add(self, query: _Part, part: Export) -> _Upload:
        upload, ticket = self._upload, (query.name, query.upload)
        if upload and upload.task and not upload.task.done():
            raise UserError("another import is under way; try again when it has finished")
        if query.offset == 0:
            upload = self._upload = _Upload(ticket, part)
        elif upload and (upload.ticket, len(upload.export.times)) == (ticket, query.offset):
            upload.export.times += part.times
            upload.export.values += part.values
        else:
            raise UserError("the import was interrupted; run it again")
        return upload

    async def _learn(self, name: str, export: Export) -> dict[str, Any]:
        engine = self._source.engine
        try:
            job = engine.begin_import(name, export)
            if job.added:
                stream = await self._thread.run(job.run)
                if name not in engine.streams and not self._source.owns(export.topic):
                    raise ValueError("it moved to another worker during the import")
                engine.finish_import(job, stream, time.time())
                await self._source.save(name)
            return {"done": True, "added": job.added, "incidents": job.incidents}
        except (ValueError, UserError) as error:
            return {"error": f"{name}: {error}"}
        finally:
            engine.end_import()
            export.times, export.values = [], []

    async def _outcome(self, request: web.Request) -> web.Response:
        query, upload = read_query(request, _Ticket), self._upload
        if not (upload and upload.task and upload.ticket == (query.name, query.upload)):
            raise web.HTTPNotFound(text="The import was interrupted; run it again.")
        await asyncio.wait([upload.task], timeout=_POLL_SECONDS)
        outcome = upload.task.result() if upload.task.done() else {"done": False}
        return answer(outcome, 400 if "error" in outcome else 200)
