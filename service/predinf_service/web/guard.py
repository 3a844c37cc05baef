"""Who may ask. Sensor data shows when people are at home, so the answer is: few."""

import hmac
import ipaddress
import re

from aiohttp import web

from predinf_service.common.errors import UserError

SHORTEST_TOKEN = 16

_TOKEN = re.compile(r"[!-~]+")
_HOST = re.compile(r"(?:\[(?P<six>[0-9a-f:.]+)\]|(?P<name>[^:]+))(?::\d+)?", re.IGNORECASE)
_HOW = "set PREDINF_HTTP_TOKEN or pass --http-token-file"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def check_exposure(host: str, token: str | None) -> None:
    """Refuse to listen where other machines could read without a token, or with a weak one."""
    if token is not None and not _TOKEN.fullmatch(token):
        raise UserError("the HTTP token must be printable ASCII with no spaces")
    if is_loopback(host):
        return
    if token is None:
        raise UserError(f"HTTP on {host} is open to other machines, so it needs a token: {_HOW}")
    if len(token) < SHORTEST_TOKEN:
        raise UserError(f"the HTTP token is too easy to guess: use {SHORTEST_TOKEN} characters")


def has_token(request: web.Request, token: str | None) -> bool:
    if token is None:
        return True
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    return scheme.lower() == "bearer" and given.isascii() and hmac.compare_digest(given, token)


def names_loopback(request: web.Request) -> bool:
    """False when a site has pointed its own name at 127.0.0.1, to pass as the same origin."""
    host = _HOST.fullmatch(request.headers.get("Host", "localhost"))
    return host is not None and is_loopback(host["six"] or host["name"])


def is_from_another_site(request: web.Request) -> bool:
    """Whether a browser says that a page other than ours made this request."""
    # A reverse proxy may rewrite Host, so the browser's own verdict is better where it gives one.
    if site := request.headers.get("Sec-Fetch-Site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("Origin")
    return origin is not None and origin.partition("://")[2] != request.headers.get("Host")
