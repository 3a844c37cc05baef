"""Reading a request's query, and answering in JSON."""

from typing import TypeVar

import msgspec
from aiohttp import web

from predinf_service.common.errors import UserError

Shape = TypeVar("Shape")


def answer(body: object, status: int = 200) -> web.Response:
    return web.Response(
        status=status, body=msgspec.json.encode(body), content_type="application/json"
    )


def refusal(status: int, sentence: str) -> web.Response:
    return answer({"error": sentence}, status)


def read_query(request: web.Request, shape: type[Shape]) -> Shape:
    try:
        return msgspec.convert(dict(request.query), shape, strict=False)
    except msgspec.ValidationError as error:
        raise UserError(f"bad query: {error}") from error
