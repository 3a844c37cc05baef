"""The connection to NATS, and the retrying of requests over it."""

import asyncio
import contextlib
import json
import logging
import os
import ssl
import time
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import nats.errors
import nats.js.errors
from nats.aio.client import Client, RawCredentials
from nats.js import api

from predinf_service.common.errors import UserError
from predinf_service.common.health import Health
from predinf_service.common.tasks import first_of

from .records import ENVELOPE_BYTES
from .settings import Nats

log = logging.getLogger("predinf")

REQUEST_SECONDS = 2.0
# JetStream takes up to 9 s to elect a leader. A request that fails for less is not yet a fault.
_GRACE_SECONDS = 10.0
_RETRY_SECONDS = 0.25
_PING_SECONDS = 2
_ALREADY_DELETED = (10043, 10057)  # JetStream's error codes.

NATS_ERRORS = (nats.errors.Error, TimeoutError)

Result = TypeVar("Result")


class NatsConnection:
    """Reconnects by itself. Unless `patient`, it gives up where it would report a fault."""

    def __init__(self, settings: Nats, health: Health, patient: bool = True) -> None:
        self._settings = settings
        self.health = health
        self.client = Client()
        self.jetstream = self.client.jetstream(timeout=REQUEST_SECONDS)
        self._failures: asyncio.Queue[str] = asyncio.Queue()
        self._patient = patient
        self._ever_connected = False
        self._refusals = 0

    @property
    def room(self) -> int:
        """The bytes of records that fit in one message."""
        return int(self.client.max_payload) - ENVELOPE_BYTES

    async def during(self, job: Callable[[], Awaitable[None]]) -> None:
        """Connect, do the job, and disconnect. A failure past repair ends it with a UserError."""

        async def connected() -> None:
            await self._connect()
            await self._connected()
            await job()

        async def failure() -> None:
            raise UserError(await self._failures.get())

        self.health.expect("nats", f"connecting to {self._settings}")
        try:
            await first_of(connected(), failure())
        finally:
            if self._ever_connected:
                with contextlib.suppress(OSError, *NATS_ERRORS):
                    await asyncio.wait_for(self.client.close(), 0.5)

    async def retry(self, purpose: str, request: Callable[[], Awaitable[Result]]) -> Result:
        """Repeat a request until it is answered. It must do no harm if it takes effect twice."""
        started = time.monotonic()
        while True:
            if self.client.is_connected:
                try:
                    result = await request()
                except NATS_ERRORS as error:
                    if time.monotonic() - started > _GRACE_SECONDS:
                        self._report(purpose, f"JetStream fails to {purpose}: {explain(error)}")
                else:
                    self.health.clear(purpose)
                    return result
            await asyncio.sleep(_RETRY_SECONDS)

    async def delete(self, stream: str, sequence: int) -> None:
        """Remove one message, if it is still there.

        Nothing here purges: a nats-server such as 2.9.10 replays a partial purge as a full one
        when it restarts (nats-server issue 4196). nats-py's `delete_msg` overwrites the message
        on disk, which is slow.
        """
        subject = f"{api.DEFAULT_PREFIX}.STREAM.MSG.DELETE.{stream}"
        request = json.dumps({"seq": sequence, "no_erase": True}).encode()

        async def delete() -> None:
            reply = await self.client.request(subject, request, REQUEST_SECONDS)
            error = json.loads(reply.data).get("error")
            if error and error["err_code"] not in _ALREADY_DELETED:
                raise nats.js.errors.APIError(**error)

        await self.retry("delete messages", delete)

    async def broadcast(self, subject: str, data: bytes, reply: str = "") -> None:
        """Send what is not worth keeping while NATS is away."""
        if self.client.is_connected:
            with contextlib.suppress(*NATS_ERRORS):
                await self.client.publish(subject, data, reply)

    async def _log_in(self, client: Client, **options: Any) -> None:
        settings = self._settings
        await client.connect(
            list(settings.servers),
            name="predinf",
            user=settings.username,
            password=settings.password,
            token=settings.token,
            user_credentials=RawCredentials(settings.credentials) if settings.credentials else None,
            tls=settings.tls,
            **options,
        )

    async def _connect(self) -> None:
        await self._log_in(
            self.client,
            max_reconnect_attempts=-1,
            reconnect_time_wait=1,
            ping_interval=_PING_SECONDS,
            error_cb=self._errored,
            reconnected_cb=self._connected,
            closed_cb=self._closed,
        )

    async def _connected(self) -> None:
        self._ever_connected, self._refusals = True, 0
        if server := self.client.connected_url:
            log.info("connected to NATS at %s:%s", server.hostname, server.port)
        self.health.clear("nats")

    async def _closed(self) -> None:
        cause = explain(self.client.last_error or nats.errors.ConnectionClosedError())
        self._failures.put_nowait(f"NATS at {self._settings} ended the connection: {cause}")

    async def _errored(self, error: Exception) -> None:
        if self.client.is_connected:
            self.health.warn("nats", f"NATS reports: {explain(error)}")
            return
        if not self._ever_connected and isinstance(error, ConnectionResetError | BrokenPipeError):
            error = await self._hidden_refusal() or error
        sentence = f"cannot connect to NATS at {self._settings}: {explain(error)}"
        self._refusals += 1
        if not self._ever_connected and _is_wrong_setting(error):
            self._failures.put_nowait(sentence)
        elif self._refusals >= len(self._settings.servers):
            self._report("nats", sentence)

    async def _hidden_refusal(self) -> Exception | None:
        """NATS hangs up on a wrong login, and the ping that follows ours can lose its reason.

        A verbose client reads the answer before it pings.
        """

        async def ignore(_: Exception) -> None:
            pass

        probe = Client()
        try:
            async with asyncio.timeout(REQUEST_SECONDS):
                await self._log_in(probe, verbose=True, allow_reconnect=False, error_cb=ignore)
                await probe.close()
        except (OSError, *NATS_ERRORS) as error:
            return error if _is_wrong_setting(error) else None
        return None

    def _report(self, key: str, sentence: str) -> None:
        if self._patient:
            self.health.report(key, sentence)
        else:
            self._failures.put_nowait(sentence)


def _is_wrong_setting(error: Exception) -> bool:
    insecure = (ssl.SSLCertVerificationError, nats.errors.SecureConnWantedError)
    return isinstance(error, insecure) or "authorization violation" in str(error).lower()


def explain(error: BaseException) -> str:
    if isinstance(error, nats.js.errors.APIError):
        return error.description or "it is not enabled, or has no leader"
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({error.verify_message}); see --nats-ca-file"
    if isinstance(error, nats.errors.SecureConnWantedError):
        return "it does not offer TLS"
    if isinstance(error, ssl.SSLError):
        return f"TLS failed ({error.reason})"
    if isinstance(error, TimeoutError):
        return "it does not answer"
    if isinstance(error, OSError) and error.errno:
        return (os.strerror(error.errno) if error.errno > 0 else str(error.strerror)).lower()
    if "authorization violation" in str(error).lower():
        return "it refused the login; check the NATS user, password, token or credentials file"
    return str(error).removeprefix("nats: ")
