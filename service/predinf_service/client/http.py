"""Asking a running daemon, or through any worker a whole cluster."""

import http.client
import json
from contextlib import closing
from typing import Any
from urllib.parse import urlencode

from predinf_service.common.errors import UserError
from predinf_service.config.settings import Http

Json = dict[str, Any]

_TIMEOUT_SECONDS = 90
# A server's own settings can name every interface, which is no address to connect to.
_LOOPBACK_FOR = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def url_of(address: Http) -> str:
    host = _LOOPBACK_FOR.get(address.host, address.host)
    return f"http://{f'[{host}]' if ':' in host else host}:{address.port}"


def authorisation(address: Http) -> dict[str, str]:
    return {"Authorization": f"Bearer {address.token}"} if address.token else {}


class Client:
    def __init__(self, address: Http) -> None:
        self._address, self.url = address, url_of(address)

    def ask(self, path: str, method: str = "GET", **query: object) -> Json:
        return self._ask(path, method, None, query)

    def send(self, path: str, content: bytes, **query: object) -> Json:
        return self._ask(path, "POST", content, query)

    def _ask(self, path: str, method: str, content: bytes | None, query: dict[str, object]) -> Json:
        given = {key: value for key, value in query.items() if value is not None}
        text = urlencode(given, errors="replace")
        status, body = self._request(method, f"/api/fleet/{path}?{text}", content)
        if status == http.HTTPStatus.UNAUTHORIZED:
            raise UserError(
                f"the token for {self.url} is missing or wrong; "
                "set PREDINF_HTTP_TOKEN or pass --http-token-file"
            )
        if status != http.HTTPStatus.OK:
            raise UserError(str(body.get("error", f"{self.url} answered with status {status}")))
        return body

    def problems(self) -> list[str]:
        """What is wrong with the daemon, or with any worker or bridge."""
        status = self.ask("status")
        if "workers" not in status:
            return [f"The daemon is not ready: {status['problem']}"] if status["problem"] else []
        found = [f"Worker {name} does not answer." for name in status["missing"]]
        for kind, members in (("Worker", status["workers"]), ("Bridge", status["bridges"])):
            troubled = ((name, member["problem"]) for name, member in members.items())
            found += [f"{kind} {name}: {problem}" for name, problem in troubled if problem]
        return found

    def _request(self, method: str, target: str, content: bytes | None) -> tuple[int, Json]:
        try:
            server = self.url.removeprefix("http://")
            with closing(http.client.HTTPConnection(server, timeout=_TIMEOUT_SECONDS)) as link:
                link.request(method, target, content, authorisation(self._address))
                response = link.getresponse()
                ours, body = response.getheader("Server") == "predinf", response.read()
        except OSError as error:
            raise UserError(
                f"cannot reach a daemon at {self.url}: {(error.strerror or str(error)).lower()}; "
                "start `predinf serve`, or pass its --http"
            ) from None
        except (ValueError, http.client.InvalidURL):  # Its text could show the token.
            raise UserError("--http or the HTTP token holds a character that it may not") from None
        except http.client.HTTPException:
            ours = False
        if not ours:
            raise UserError(f"what answers at {self.url} is not predinf; check --http")
        return response.status, json.loads(body)
