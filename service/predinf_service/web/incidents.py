"""The routes for incidents, their groups and mutes."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Annotated, Any

import msgspec
from aiohttp import web

from predinf_service.common.errors import UserError
from predinf_service.common.filters import check_filter
from predinf_service.engine.excerpts import join_excerpts, unpack_machine
from predinf_service.incidents.history import excerpt_keys
from predinf_service.incidents.listing import IncidentQuery, list_groups, list_incidents
from predinf_service.incidents.mutes import Mute
from predinf_service.incidents.records import Incident, Label, StreamLabel, Survey
from predinf_service.runtime.incidents import IncidentKeeper
from predinf_service.web.replies import answer, read_query
from predinf_service.web.source import Source

_LONGEST_MUTE_SECONDS = 366 * 86_400
_STORE_SECONDS = 20.0

Json = dict[str, Any]
_Action = Callable[[IncidentKeeper, web.Request], Awaitable[Json]]


class _Id(msgspec.Struct, forbid_unknown_fields=True):
    id: str


class _Labelling(_Id):
    label: Label


class _Filter(msgspec.Struct, forbid_unknown_fields=True):
    filter: str


class _Muting(_Filter):
    seconds: Annotated[float, msgspec.Meta(gt=0, le=_LONGEST_MUTE_SECONDS)]


class IncidentRoutes:
    def __init__(
        self, source: Source, aside: Callable[[Callable[[], Any]], Awaitable[Any]]
    ) -> None:
        self._source, self._aside = source, aside

    def routes(self) -> list[web.RouteDef]:
        actions: list[tuple[str, str, _Action]] = [
            ("GET", "incidents", self._list),
            ("GET", "groups", self._list),
            ("GET", "incident", _show),
            ("POST", "ack", _acknowledge),
            ("POST", "label", _label),
            ("GET", "mutes", _mutes),
            ("POST", "mutes", _mute),
            ("DELETE", "mutes", _unmute),
        ]
        return [
            *(web.route(method, f"/api/{path}", self._kept(act)) for method, path, act in actions),
            # What the worker that keeps a cluster's incidents asks of the others.
            web.post("/api/worker/label", self._label_stream),
            web.post("/api/worker/survey", self._survey),
        ]

    def _kept(self, action: _Action) -> Callable[[web.Request], Awaitable[web.Response]]:
        async def handle(request: web.Request) -> web.Response:
            keeper = self._source.incidents
            if keeper is None:  # Another worker has them.
                path = request.path.rpartition("/")[2]
                raise web.HTTPTemporaryRedirect(f"fleet/{path}?{request.rel_url.raw_query_string}")
            if request.method == "GET":
                return answer(await action(keeper, request))
            # A client that hangs up must not leave a change half made.
            return answer(await asyncio.shield(_change(action, keeper, request)))

        return handle

    async def _list(self, keeper: IncidentKeeper, request: web.Request) -> Json:
        query, history = read_query(request, IncidentQuery), keeper.manager.history
        history.group_imported()
        incidents = list(history.incidents.values())
        choose = partial(list_incidents, incidents, query)
        if request.path.endswith("/groups"):
            choose = partial(list_groups, incidents, list(history.grouper.groups.values()), query)
        found: Json = await self._aside(choose)
        return found | {"now": time.time()}

    async def _label_stream(self, request: web.Request) -> web.Response:
        query = read_query(request, StreamLabel)
        if query.name not in self._source.engine.streams:
            raise web.HTTPNotFound(text=f"There is no stream named {query.name!r}.")
        learned = self._source.engine.label(query, time.time())
        await self._source.save(query.name)
        return answer({"learned": learned})

    async def _survey(self, request: web.Request) -> web.Response:
        try:
            survey = msgspec.json.decode(await request.read(), type=Survey)
        except ValueError as error:
            raise UserError(f"bad request: {error}") from None
        return answer(None if self._source.problem else self._source.engine.answer(survey))


async def _change(action: _Action, keeper: IncidentKeeper, request: web.Request) -> Json:
    result = await action(keeper, request)
    try:
        await asyncio.wait_for(keeper.stored(), _STORE_SECONDS)
    except TimeoutError:
        raise web.HTTPServiceUnavailable(text="The change is made, but not yet stored.") from None
    return result


def _find(keeper: IncidentKeeper, name: str) -> list[Incident]:
    if found := keeper.manager.history.find(name):
        return found
    raise web.HTTPNotFound(text=f"There is no incident or group with the id {name!r}.")


async def _show(keeper: IncidentKeeper, request: web.Request) -> Json:
    """For a group, its first alarm."""
    found = _find(keeper, read_query(request, _Id).id)
    incident = min(found, key=lambda each: (not each.is_alarm, each.start))
    *parts, machine = [await keeper.read(key) for key in excerpt_keys(incident)]
    stored = {"readings": join_excerpts(parts), "machine": unpack_machine(machine)}
    return incident.describe() | stored


async def _acknowledge(keeper: IncidentKeeper, request: web.Request) -> Json:
    found = _find(keeper, name := read_query(request, _Id).id)
    keeper.manager.acknowledge(name)
    return {"acknowledged": [each.id for each in found]}


async def _label(keeper: IncidentKeeper, request: web.Request) -> Json:
    query = read_query(request, _Labelling)
    found, learned = _find(keeper, query.id), []
    for incident in found:
        given = StreamLabel(incident.stream, incident.alarm_id, incident.reported_at, query.label)
        if incident.kind == "offline" or await keeper.label_stream(given):
            learned.append(incident.id)
        keeper.manager.label(incident, query.label, time.time())
        await asyncio.sleep(0)
    return {"label": query.label, "labelled": [each.id for each in found], "learned": learned}


async def _mutes(keeper: IncidentKeeper, _: web.Request) -> Json:
    mutes = sorted(keeper.manager.mutes.by_filter.values(), key=lambda mute: mute.until)
    return {"mutes": mutes, "now": time.time()}


async def _mute(keeper: IncidentKeeper, request: web.Request) -> Json:
    query = read_query(request, _Muting)
    try:
        mute = Mute(check_filter(query.filter), time.time() + query.seconds)
    except ValueError as error:
        raise UserError(str(error)) from None
    keeper.manager.mute(mute)
    return msgspec.structs.asdict(mute)


async def _unmute(keeper: IncidentKeeper, request: web.Request) -> Json:
    pattern = read_query(request, _Filter).filter
    if not keeper.manager.unmute(pattern, time.time()):
        raise web.HTTPNotFound(text=f"{pattern!r} is not muted.")
    return {"unmuted": pattern}
