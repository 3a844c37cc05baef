"""A lasting link to the broker. It reconnects, resubscribes, and says what is wrong meanwhile."""

import asyncio
import contextlib
import logging
import os
import ssl
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from paho.mqtt.client import MQTTMessage

from predinf_service.common.errors import UserError
from predinf_service.common.health import Health
from predinf_service.common.publication import Publication
from predinf_service.config.settings import Broker
from predinf_service.decode import is_own_topic

from .connection import Connection, Lost, Unreadable
from .inbound import Inbound
from .outbound import RETRIES_SKIPPED_AFTER_HANG_UP, OnDelivered, Outbound
from .presence import OFFLINE, ONLINE, Peers, Status
from .subscriptions import Subscriptions

log = logging.getLogger("predinf")

RETRY_SECONDS = 2.0
ECHO_SECONDS = 6.0
_FIRST_DELAY, _LONGEST_DELAY = 0.25, 4.0
_CLASH_OVER_SECONDS = 10.0
_LONG_BEHIND_SECONDS = 60.0
_WITHOUT_PROPERTIES_SECONDS = 600.0
_WRONG_VERSION, _TAKEN_OVER, _NO_RETAIN, _LOGIN_REFUSALS = 0x84, 0x8E, 0x9A, (0x86, 0x87)


@dataclass(frozen=True)
class Session:
    """What the link asks of the broker. `receipts` come from the last stored `Mark`."""

    client_id: str
    prefix: str
    filters: Sequence[str]
    former_filters: Sequence[str] = ()
    receipts: bytes = b""
    direct: bool = True  # Whether to add `<prefix>/in/#` to the filters.
    group: str = ""  # Shared by the links that are meant to share the prefix.


class BrokerLink:
    """Take messages from `inbound.inbox`, store them, then `inbound.acknowledge` a mark.

    `on_messages()` is called when some may be waiting, `on_up(session_present)` once subscribed,
    and `on_down()` when that ends. The link keeps `<prefix>/status` true, and does not pass on our
    own output.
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
        wanted = [*session.filters, *[f"{session.prefix}/in/#"] * session.direct]
        self._subscriptions = Subscriptions(wanted, session.former_filters, health)
        self._connection: Connection | None = None
        self._delay = _FIRST_DELAY
        self._heard = False
        self._had_session = bool(session.former_filters)
        self._v5_again_at = self.up_to_date_at = 0.0
        self.inbound = Inbound(self._wanted, health, session.receipts)
        self.outbound = Outbound(health)
        self._status = Status(session.prefix, self.outbound, health)
        group = session.group or session.client_id
        self._peers = Peers(session.prefix, session.client_id, group, health, self._report_clash)
        health.expect("connection", f"connecting to {broker}")

    def publish(self, publications: Iterable[Publication], then: OnDelivered = None) -> None:
        """`then` is called for each QoS 1 or retained one, when the broker has accepted it."""
        self.outbound.publish(publications, then)

    async def run(self) -> None:
        """Runs until it is cancelled."""
        while not self._status.leaving:
            try:
                connection = await self._log_in()
            except (OSError, Lost, UserError) as error:
                self._health.report("connection", self._explain(error))
            else:
                await self._serve(connection)
            await asyncio.sleep(self._delay)
            self._delay = min(2 * self._delay, _LONGEST_DELAY)

    async def leave(self, seconds: float = 1.0) -> None:
        """Send what can be sent in this time, say `offline`, and disconnect in good order."""
        self._status.leaving = True
        if (connection := self._connection) is None:
            return
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds / 2):
                while self.outbound.waiting:
                    await asyncio.sleep(0.01)
        connection.publish(self._status.topic, OFFLINE, connection.limits.retain_available)
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(connection.say_goodbye(), seconds / 2)

    async def _log_in(self) -> Connection:
        """With MQTT 5, unless the user or the broker says otherwise."""
        if self._broker.version == "3.1.1" or time.monotonic() < self._v5_again_at:
            return await self._log_in_v3()
        try:
            return await self._open(v5=True, retain=True)
        except Lost as refusal:
            if refusal.code == _NO_RETAIN:
                return await self._open(v5=True, retain=False)
            if refusal.code != _WRONG_VERSION or self._broker.version == "5":
                raise
            try:
                return await self._log_in_v3()
            except Unreadable:  # This is how paho tells of a second refusal of the version.
                raise refusal from None

    async def _log_in_v3(self) -> Connection:
        """A broker without retained messages hangs up on a retained will, and gives no reason.

        A cut link looks the same, so it must twice refuse that will and twice accept the other.
        """
        for last_try in (False, True):
            try:
                return await self._open(v5=False, retain=True)
            except Lost as loss:
                if loss.code or isinstance(loss, Unreadable):
                    raise
            connection = await self._open(v5=False, retain=False)
            if not last_try:
                connection.end(Lost())
        return connection

    async def _open(self, v5: bool, retain: bool) -> Connection:
        connection = Connection(
            self._session.client_id,
            v5,
            f"{self._session.prefix}/ping",
            self.inbound.receive,
            self._after_reading,
        )
        try:
            await connection.open(self._broker, self._status.topic, OFFLINE, retain)
        except BaseException:
            connection.end(Lost())
            raise
        return connection

    async def _serve(self, connection: Connection) -> None:
        self._connection = connection
        self._heard = self._status.echoed = False
        self._note_connection(connection.session_present)
        self._subscriptions.connected()
        self.inbound.attach(connection, len(self._session.filters))
        upkeep = asyncio.create_task(self._keep_up(connection))
        upkeep.add_done_callback(connection.end_with)
        try:
            connection.resume()
            self._note_loss(connection, await connection.keep_alive())
        finally:
            upkeep.cancel()
            connection.end(Lost())
            self._connection = None
            self.inbound.detach()
            self.outbound.detach()
            self._on_down()
        self._on_messages()

    async def _keep_up(self, connection: Connection) -> None:
        await self._subscriptions.ensure(connection)
        await connection.subscribe(self._peers.topic, echo=True)
        if (await connection.subscribe(self._status.topic, echo=True)).value == 0:
            # Granting only QoS 0 is MQTT 3.1.1's one way to tell of this limit.
            connection.limits = connection.limits._replace(maximum_qos=0)
        log.info(
            "connected to %s with MQTT %s as %s",
            *(self._broker, "5" if connection.v5 else "3.1.1", self._session.client_id),
        )
        self._on_up(connection.session_present)
        await self._status.go_online(connection, RETRY_SECONDS * RETRIES_SKIPPED_AFTER_HANG_UP)
        self._peers.announce(connection)
        self.outbound.attach(connection)
        self._health.clear("connection")
        self._delay, age, behind_for = _FIRST_DELAY, 0.0, 0.0
        while not 0 < self._v5_again_at <= time.monotonic():
            await asyncio.sleep(RETRY_SECONDS)
            age += RETRY_SECONDS
            self.outbound.retry()
            if self._subscriptions.refused:
                await self._subscriptions.ensure(connection)
            behind = self.inbound.backlog.behind
            # If readings arrive on MQTT 5, it would also tell us of a refused message.
            if age >= ECHO_SECONDS and not (
                self._status.echoed or behind or (connection.v5 and self._heard)
            ):
                self._status.report_no_echo()
            if age >= _CLASH_OVER_SECONDS:
                self._health.clear("client id")
            behind_for = behind_for + RETRY_SECONDS if behind else 0.0
            if behind_for >= _LONG_BEHIND_SECONDS:
                behind_for = 0.0
                self._health.warn("behind", "still behind the broker, so silence alarms must wait")
        self._v5_again_at = 0.0
        raise Lost("we closed it, to return to MQTT 5")

    def _wanted(self, topic: str, message: MQTTMessage) -> bool:
        if is_own_topic(self._session.prefix, topic):
            self._note_own(topic, message)
            return False
        if self._subscriptions.is_unasked(topic):
            return False
        if not self._heard:
            self._heard = True
            if self._connection and self._connection.v5:
                self._health.clear("access")
        return not self._subscriptions.is_extra_copy(topic, message)

    def _note_own(self, topic: str, message: MQTTMessage) -> None:
        if topic == self._status.topic:
            self._status.note(bytes(message.payload))
            if message.payload == ONLINE and message.qos and not (message.retain or message.dup):
                self.inbound.backlog.note_end_of_outage()
        elif topic == self._peers.topic and self._connection:
            self._peers.note(self._connection, bytes(message.payload), message.retain)

    def _after_reading(self) -> None:
        if self._connection and not self.inbound.backlog.behind:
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

    def _note_loss(self, connection: Connection, loss: Lost) -> None:
        if self._status.leaving:
            return
        self._health.report("connection", f"lost the connection to {self._broker}: {loss}")
        if loss.code == _TAKEN_OVER:
            self._report_clash()
        elif isinstance(loss, Unreadable) and connection.v5:
            # paho refuses some properties that brokers pass on, and the message would come again.
            self._v5_again_at = time.monotonic() + _WITHOUT_PROPERTIES_SECONDS
            sentence = "a message's MQTT 5 properties are unreadable; using 3.1.1 for ten minutes"
            self._health.warn("properties", sentence)

    def _report_clash(self) -> None:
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
        elif type(error) is Lost and not error.code and self._broker.version == "auto":
            cause += "; if it has no MQTT 5, pass --mqtt-version 3.1.1"
        elif isinstance(error, ssl.SSLCertVerificationError):
            cause = f"its certificate is not trusted ({error.verify_message}); see --ca-file"
        elif isinstance(error, ssl.SSLError):
            cause = f"TLS failed ({error.reason})"
        elif isinstance(error, TimeoutError):
            cause = "it does not answer"
        elif isinstance(error, OSError) and error.errno:
            cause = (os.strerror(error.errno) if error.errno > 0 else str(error.strerror)).lower()
        return f"cannot connect to {self._broker}: {cause or 'it closed the connection'}"
