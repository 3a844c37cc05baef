"""A lasting link to the broker. It reconnects, resubscribes, and says what is wrong meanwhile."""

import asyncio
import contextlib
import logging
import os
import ssl
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from predinf_service.common.errors import UserError
from predinf_service.common.health import Health
from predinf_service.common.publication import Publication
from predinf_service.config.settings import Broker

from . import packets
from .connection import KEEPALIVE_SECONDS, Connection, Lost
from .inbound import Inbound
from .outbound import OnDelivered, Outbound, explain_refusal
from .receipts import MAX_UNACKNOWLEDGED
from .subscriptions import Subscriptions
from .wire import open_wire

log = logging.getLogger("predinf")

SESSION_SECONDS = 7 * 86_400
RETRY_SECONDS = 2.0
ECHO_SECONDS = 6.0
_FIRST_DELAY, _LONGEST_DELAY = 0.25, 4.0
_RIVAL_KICKS, _RIVAL_PERIOD, _RIVAL_QUIET = 3, 120.0, 10.0
_RETRIES_IN_SILENCE = 10
_WRONG_VERSION, _TAKEN_OVER, _LOGIN_REFUSALS = 0x84, 0x8E, (0x86, 0x87)
_ONLINE, _OFFLINE = b"online", b"offline"


@dataclass(frozen=True)
class Session:
    """What the link asks of the broker. `receipts` come from the last stored `Mark`."""

    client_id: str
    prefix: str
    filters: Sequence[str]
    former_filters: Sequence[str] = ()
    receipts: bytes = b""
    direct: bool = True  # Whether to add `<prefix>/in/#` to the filters.


class _TryOlderVersion(Exception):
    pass


class Link:
    """Take messages from `inbound.inbox`, store them, then `inbound.acknowledge` a mark.

    `on_messages()` is called when some may be waiting, `on_up(session_present)` once subscribed,
    and `on_down()` when that ends. The link keeps `<prefix>/status` true, and passes on nothing
    from under the prefix but `<prefix>/in/#`.
    """

    def __init__(
        self,
        broker: Broker,
        session: Session,
        health: Health,
        on_messages: Callable[[], None],
        on_up: Callable[[bool], None] = lambda _: None,
        on_down: Callable[[], None] = lambda: None,
    ) -> None:
        self._broker, self._session, self._health = broker, session, health
        self._on_messages, self._on_up, self._on_down = on_messages, on_up, on_down
        self._own, self._input = f"{session.prefix}/", f"{session.prefix}/in/"
        self._status = f"{session.prefix}/status"
        wanted = [*session.filters, *[f"{self._input}#"] * session.direct]
        self._subscriptions = Subscriptions(wanted, session.former_filters, health)
        self._connection: Connection | None = None
        self._kicks: deque[float] = deque(maxlen=_RIVAL_KICKS)
        self._delay = _FIRST_DELAY
        self._unanswered_announcements = 0
        self._heard = self._echoed = self._leaving = False
        self._had_session = bool(session.former_filters)
        self.up_to_date_at = 0.0
        self.inbound = Inbound(self._wanted, health.counters, session.receipts)
        self.outbound = Outbound(health)
        health.expect("connection", f"connecting to {broker}")

    def publish(self, publications: Iterable[Publication], then: OnDelivered = None) -> None:
        """`then` is called for each QoS 1 or retained one, when the broker has accepted it."""
        self.outbound.publish(publications, then)

    async def run(self) -> None:
        """Runs until it is cancelled."""
        while not self._leaving:
            try:
                try:
                    await self._connect(v5=self._broker.version != "3.1.1")
                except _TryOlderVersion:
                    await self._connect(v5=False)
            except (OSError, Lost, UserError) as error:
                self._kicks.clear()
                self._health.report("connection", self._explain(error))
            await asyncio.sleep(self._delay)
            self._delay = min(2 * self._delay, _LONGEST_DELAY)

    async def leave(self, seconds: float = 1.0) -> None:
        """Send what can be sent in this time, say `offline`, and disconnect in good order."""
        self._leaving = True
        if (connection := self._connection) is None:
            return
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds / 2):
                while self.outbound.waiting:
                    await asyncio.sleep(0.01)
        connection.write(packets.publish(connection.v5, self._status, _OFFLINE, self._can_retain()))
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(connection.say_goodbye(), seconds / 2)

    def _can_retain(self) -> bool:
        welcome = self._connection and self._connection.welcome
        return bool(welcome and welcome.retain_available)

    async def _connect(self, v5: bool) -> None:
        connection = Connection(v5, self.inbound.receive, self._after_reading)
        async with open_wire(self._broker, connection.receive, connection.end) as connection.wire:
            welcome = await self._log_in(connection)
            self._connection = connection
            self._heard = self._echoed = False
            self._note_connection(welcome.session_present)
            self._subscriptions.connected()
            self.inbound.attach(connection, welcome.session_present)
            upkeep = asyncio.create_task(self._keep_up(connection, welcome))
            upkeep.add_done_callback(connection.end_with)
            try:
                connection.resume()
                self._note_loss(await connection.keep_alive())
            finally:
                upkeep.cancel()
                connection.end(None)
                self._connection = None
                self.inbound.detach()
                if self.outbound.detach():
                    self._kicks.clear()
                self._on_down()

    async def _log_in(self, connection: Connection) -> packets.Welcome:
        hello = packets.connect(
            connection.v5,
            self._session.client_id,
            self._broker.login(),
            Publication(self._status, _OFFLINE, qos=1, retain=True),
            keepalive=KEEPALIVE_SECONDS,
            session_seconds=SESSION_SECONDS,
            window=MAX_UNACKNOWLEDGED,  # Wide, so that a burst waits here and is not dropped there.
        )
        may_step_down = connection.v5 and self._broker.version == "auto"
        try:
            welcome = await connection.greet(hello)
        except Lost:
            if may_step_down:  # Some older brokers hang up on MQTT 5 without a word.
                raise _TryOlderVersion from None
            raise
        if welcome.code == _WRONG_VERSION and may_step_down:
            raise _TryOlderVersion
        if welcome.code:
            raise Lost(f"it refused us ({packets.describe(welcome.code)})", welcome.code)
        return welcome

    async def _keep_up(self, connection: Connection, welcome: packets.Welcome) -> None:
        await self._subscriptions.ensure(connection)
        await connection.request(
            partial(packets.subscribe, connection.v5, topics=self._status, echo=True)
        )
        log.info(
            "connected to %s with MQTT %s as %s",
            *(self._broker, "5" if connection.v5 else "3.1.1", self._session.client_id),
        )
        self._on_up(welcome.session_present)
        await self._announce(connection, welcome)
        self.outbound.attach(connection, welcome)
        self._health.clear("connection")
        self._delay, age = _FIRST_DELAY, 0.0
        while True:
            await asyncio.sleep(RETRY_SECONDS)
            age += RETRY_SECONDS
            self.outbound.retry()
            if self._subscriptions.refused:
                await self._subscriptions.ensure(connection)
            if age >= ECHO_SECONDS and not self._echoed:
                self._doubt_access(connection.v5)
            if age >= _RIVAL_QUIET:
                self._health.clear("client id")

    async def _announce(self, connection: Connection, welcome: packets.Welcome) -> None:
        """Say `online`, alone. A broker that hangs up on it must still be listened to."""
        if self._unanswered_announcements >= 2:
            self._kicks.clear()
            self._health.report("status", explain_refusal(self._status, "it hangs up"))
            self._health.clear("connection")
            await asyncio.sleep(RETRY_SECONDS * _RETRIES_IN_SILENCE)
        self._unanswered_announcements += 1
        online = partial(
            packets.publish, connection.v5, self._status, _ONLINE, welcome.retain_available
        )
        if not (connection.v5 and welcome.maximum_qos):
            connection.write(online())
        elif await connection.request(online) >= packets.FIRST_FAILURE_CODE:
            self._say_online()  # To be refused again where that is reported and retried.
        answered = asyncio.Event()
        connection.ping(answered.set)
        await answered.wait()
        self._unanswered_announcements = 0
        self._health.clear("status")

    def _say_online(self) -> None:
        self.publish([Publication(self._status, _ONLINE, retain=True)])

    def _doubt_access(self, v5: bool) -> None:
        """Access rules can discard messages without a word. Our own status is the test of that."""
        if v5 and self._heard:  # Readings arrive, and MQTT 5 would tell us of a refused message.
            return
        self._health.report(
            "access",
            f"our own {self._status} does not come back, so the broker's access rules may be "
            f"discarding messages; let this user read and write {self._own}# and read the sensors",
        )
        self._say_online()

    def _wanted(self, topic: str, properties: bytes, payload: bytes) -> bool:
        if topic.startswith(self._own) and not topic.startswith(self._input):
            if topic == self._status:
                self._note_status(payload)
            return False
        if not self._heard:
            self._heard = True
            if self._connection and self._connection.v5:
                self._health.clear("access")
        return not (properties and self._subscriptions.is_extra_copy(topic, properties))

    def _note_status(self, payload: bytes) -> None:
        if payload == _ONLINE:
            self._echoed = True
            self._health.clear("access")
        elif payload == _OFFLINE and self._echoed and not self._leaving:
            self._say_online()  # It was the will of an earlier connection, or of another daemon.

    def _after_reading(self) -> None:
        if not self.inbound.behind:
            self.up_to_date_at = time.time()
        self._on_messages()
        self.inbound.settle()
        self.outbound.send()

    def _note_connection(self, session_present: bool) -> None:
        if self._had_session and not session_present:
            sentence = "the broker has not kept our session, so what was sent meanwhile is lost"
            self._health.warn("session", sentence)
        self._had_session = True
        self._health.counters.connects += 1

    def _note_loss(self, loss: Lost) -> None:
        if self._leaving:
            return
        self._health.report("connection", f"lost the connection to {self._broker}: {loss}")
        # MQTT 3.1.1 gives no reason, but a broker that keeps throwing us out and letting us
        # straight back in is taking turns between two clients.
        self._kicks.append(now := time.monotonic())
        repeated = len(self._kicks) == _RIVAL_KICKS and now - self._kicks[0] < _RIVAL_PERIOD
        if loss.code == _TAKEN_OVER or (repeated and not loss.code):
            self._health.report(
                "client id",
                f"another client seems to use the client id {self._session.client_id}, and the "
                "broker keeps only one of us; stop it, or pass another --client-id",
            )
            self._delay = 1.0

    def _explain(self, error: Exception) -> str:
        cause = str(error)
        if isinstance(error, Lost) and error.code in _LOGIN_REFUSALS:
            cause += "; check --username and the password"
        elif isinstance(error, ssl.SSLCertVerificationError):
            cause = f"its certificate is not trusted ({error.verify_message}); see --ca-file"
        elif isinstance(error, ssl.SSLError):
            cause = f"TLS failed ({error.reason})"
        elif isinstance(error, TimeoutError):
            cause = "it does not answer"
        elif isinstance(error, OSError) and error.errno:
            cause = (os.strerror(error.errno) if error.errno > 0 else str(error.strerror)).lower()
        return f"cannot connect to {self._broker}: {cause or 'it closed the connection'}"
