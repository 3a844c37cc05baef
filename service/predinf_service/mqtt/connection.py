"""One connection to the broker: a paho client, driven from the event loop."""

import asyncio
import contextlib
import socket
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from predinf_service.config.settings import Broker

from .gathering import GATHER_SECONDS, Gathering
from .inbox import MAX_BYTES
from .receipts import MAX_UNACKNOWLEDGED

SESSION_SECONDS = 7 * 86_400
KEEPALIVE_SECONDS = 30
PING_SECONDS = 5
STALL_SECONDS = 15
_CONNECT_SECONDS = 10.0
_READ_SECONDS = 0.03

OnReply = Callable[[ReasonCode], object]


class Lost(Exception):
    """The connection ended. `code` is the broker's reason, if it gave one."""

    def __init__(self, cause: str = "the broker closed it", code: int = 0) -> None:
        super().__init__(cause)
        self.code = code


class Unreadable(Lost):
    """paho could not parse what came."""


class BrokerLimits(NamedTuple):
    receive_maximum: int = 65_535
    maximum_qos: int = 1
    retain_available: bool = True
    maximum_packet_size: int = 1 << 28
    keepalive: int = KEEPALIVE_SECONDS
    identifiers_available: bool = False


def _properties(packet_type: int, **values: int) -> Properties:
    properties = Properties(packet_type)  # type: ignore[no-untyped-call]
    for name, value in values.items():
        setattr(properties, name, value)
    return properties


class Connection:
    """`on_message` returns False to stop the reading until `resume`. `on_read` follows each run."""

    def __init__(
        self,
        client_id: str,
        v5: bool,
        ping_topic: str,
        on_message: Callable[[paho.MQTTMessage], bool],
        on_read: Callable[[], None],
    ) -> None:
        self.v5 = v5
        self.paused = self.congested = self.session_present = False
        self.limits = BrokerLimits()
        self._ping_topic, self._on_message, self._on_read = ping_topic, on_message, on_read
        self._loop = asyncio.get_running_loop()
        self._logged_in: asyncio.Future[None] = self._loop.create_future()
        self._ended: asyncio.Future[Lost] = self._loop.create_future()
        self._socket: socket.socket | None = None
        self._reader = self._read
        self._replies: dict[tuple[int, int | None], OnReply] = {}
        self._gathering = Gathering()
        self._silent_seconds = 0
        self._client = client = paho.Client(
            CallbackAPIVersion.VERSION2,
            client_id,
            clean_session=None if v5 else False,
            protocol=paho.MQTTv5 if v5 else paho.MQTTv311,
            reconnect_on_failure=False,
            manual_ack=True,
        )
        client.max_inflight_messages = 0  # Outbound keeps to the broker's window.
        client.connect_timeout = _CONNECT_SECONDS
        # paho's callbacks only take note, so that an exception from paho is about the packet.
        self._events: list[tuple[Callable[..., None], tuple[Any, ...]]] = []
        client.on_message = self._deferred(self._message)
        client.on_connect = self._deferred(self._connack)
        client.on_subscribe = self._deferred(self._suback)
        client.on_unsubscribe = self._deferred(lambda *_: None)
        client.on_disconnect = self._deferred(self._disconnect)
        client.on_socket_register_write = lambda *_: None

    def _deferred(self, handler: Callable[..., None]) -> Callable[..., None]:
        return lambda _client, _userdata, *arguments: self._events.append((handler, arguments))

    async def open(self, broker: Broker, will_topic: str, will: bytes, retain: bool) -> None:
        """Log in, or raise OSError or Lost. Nothing after the answer is read until `resume`."""
        client = self._client
        self.limits = BrokerLimits(retain_available=retain)
        client.will_set(will_topic, will, qos=0, retain=retain)
        await asyncio.to_thread(self._connect, broker)
        # Our own handle, since paho closes its socket before the broker has read our last packets.
        self._socket = socket.socket(fileno=socket.dup(self._paho_socket.fileno()))
        self._socket.setblocking(False)
        client.on_socket_register_write = self._write_soon
        self._write()
        self._listen()
        async with asyncio.timeout(STALL_SECONDS):
            await self._outcome(self._logged_in)

    def _connect(self, broker: Broker) -> None:
        client, (username, password) = self._client, broker.login()
        if username or password:
            secret = password and password.encode(errors="surrogateescape")
            client.username_pw_set(username or "", secret)  # type: ignore[arg-type]
        if context := broker.ssl_context():
            client.tls_set_context(context)
        if broker.websocket_path is not None:
            client.transport = "websockets"
            client.ws_set_options(broker.websocket_path)
        options: dict[str, Any] = {}
        if self.v5:
            options["clean_start"] = False
            options["properties"] = _properties(
                PacketTypes.CONNECT,
                SessionExpiryInterval=SESSION_SECONDS,
                ReceiveMaximum=MAX_UNACKNOWLEDGED,  # Wide, so that the broker drops no burst.
                MaximumPacketSize=MAX_BYTES,
            )
        try:
            client.connect(broker.host, broker.port, KEEPALIVE_SECONDS, **options)
        except paho.WebsocketConnectionError:
            raise Lost("it did not accept a websocket at that path") from None
        self._paho_socket: Any = client.socket()

    async def _outcome(self, future: asyncio.Future[Any]) -> None:
        await asyncio.wait((future, self._ended), return_when=asyncio.FIRST_COMPLETED)
        if not future.done():
            raise self._ended.result()

    def publish(
        self, topic: str, payload: bytes, retain: bool = False, on_reply: OnReply | None = None
    ) -> None:
        """At QoS 1 if there is an `on_reply`."""
        if on_reply is None:
            self._client.publish(topic, payload, 0, retain)
            return
        while (
            sent := self._client.publish(topic, payload, 1, retain)
        ).rc == paho.MQTT_ERR_QUEUE_SIZE:
            pass  # That packet id is still in flight; paho takes the next.
        self._replies[PacketTypes.PUBACK, sent.mid] = on_reply

    def acknowledge(self, packet_id: int) -> None:
        self._client.ack(packet_id, 1)

    async def subscribe(self, topics: str, *, echo: bool, identifier: int = 0) -> ReasonCode:
        """Ask for one filter at QoS 1. Without `echo`, MQTT 5 leaves out what we publish."""
        if self.v5 and not echo:
            only_if_new = SubscribeOptions.RETAIN_SEND_IF_NEW_SUB
            options = SubscribeOptions(1, noLocal=True, retainHandling=only_if_new)
            named = {"SubscriptionIdentifier": identifier} if identifier else {}
            properties = _properties(PacketTypes.SUBSCRIBE, **named)
            _, packet_id = self._client.subscribe(topics, options=options, properties=properties)
        else:
            _, packet_id = self._client.subscribe(topics, 1)
        reply: asyncio.Future[ReasonCode] = self._loop.create_future()
        self._replies[PacketTypes.SUBACK, packet_id] = reply.set_result
        await self._outcome(reply)
        return reply.result()

    def unsubscribe(self, topics: str) -> None:
        """The reply is not awaited: some brokers send none."""
        self._client.unsubscribe(topics)

    def ping(self, on_reply: Callable[[], object] | None = None) -> None:
        """The reply proves that the broker has dealt with everything sent before it.

        paho does not tell of a PINGREQ's reply, so this subscribes to a topic that is never used.
        """
        _, packet_id = self._client.subscribe(self._ping_topic)
        if on_reply:
            self._replies[PacketTypes.SUBACK, packet_id] = lambda _: on_reply()

    async def keep_alive(self) -> Lost:
        """Runs until the connection ends. It counts turns, so a frozen process blames no one."""
        interval, seconds = max(1, min(PING_SECONDS, self.limits.keepalive // 2)), 0
        while not self._ended.done():
            await asyncio.wait((self._ended,), timeout=1)
            seconds += 1
            self._silent_seconds += not self.paused
            if self._silent_seconds >= STALL_SECONDS:
                self.end(Lost(f"nothing came for {STALL_SECONDS} s, not even a ping's reply"))
            elif seconds % interval == 0:
                self.ping()
        return self._ended.result()

    async def say_goodbye(self) -> None:
        """Wait for the broker to hang up: closing first could discard our last packets."""
        self._reader, self.paused = self._discard, False
        self._listen()
        self._client.disconnect()
        await asyncio.wait((self._ended,))

    def _discard(self) -> None:
        with contextlib.suppress(OSError):
            if self._socket and self._socket.recv(1 << 16):
                return
        self.end(Lost())

    def end(self, loss: Lost) -> None:
        if self._ended.done():
            return
        self._ended.set_result(loss)
        if self._socket:
            self._loop.remove_reader(self._socket)
            self._loop.remove_writer(self._socket)
            self._socket.close()
            self._paho_socket.close()
            self._socket = None

    def end_with(self, task: asyncio.Task[None]) -> None:
        if not task.cancelled():
            self.end(Lost(str(task.exception())))

    def _write_soon(self, *_: object) -> None:
        self._loop.call_soon(self._write)

    def _write(self) -> None:
        if self._socket is None:
            return
        client = self._client
        client.on_publish = None  # Else paho builds a costly reply for each QoS 0 message.
        # paho sends packet by packet. Nagle's algorithm joins them, and turning it off sends them.
        self._set_no_delay(False)
        failed = client.loop_write()
        self._set_no_delay(True)
        client.on_publish = self._deferred(self._puback)
        was_congested, self.congested = self.congested, client.want_write()
        if failed:
            self.end(Lost())
        elif self.congested:
            self._loop.add_writer(self._socket, self._write)
        elif was_congested:
            self._loop.remove_writer(self._socket)
            self._on_read()

    def _set_no_delay(self, on: bool) -> None:
        assert self._socket
        with contextlib.suppress(OSError):  # Refused by macOS once the peer has gone.
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, on)

    def resume(self) -> None:
        if self.paused:
            self.paused = False
            self._listen()

    def _listen(self) -> None:
        if self._socket and not self.paused:
            self._loop.add_reader(self._socket, self._reader)
            self._read_decrypted()

    def _read_decrypted(self) -> None:
        """TLS may hold bytes that the event loop cannot see."""
        if hasattr(self._paho_socket, "pending") and self._paho_socket.pending():
            self._loop.call_soon(self._read)

    def _read(self) -> None:
        if self._socket is None or self.paused or self._reader != self._read:
            return
        self._silent_seconds = self._messages_read = 0
        deadline = time.monotonic() + _READ_SECONDS
        while self._read_packet() and not self.paused and time.monotonic() < deadline:
            pass
        self._on_read()
        if self._socket is None:
            return
        if self.paused:
            self._loop.remove_reader(self._socket)
        elif self._gathering.is_worthwhile(self._messages_read, time.monotonic()):
            self._loop.remove_reader(self._socket)
            self._loop.call_later(GATHER_SECONDS, self._listen)
        else:
            self._read_decrypted()

    def _read_packet(self) -> bool:
        """False if none was ready."""
        try:
            error = self._client.loop_read()
        except Exception:  # paho raises whatever its parsing happens to meet.
            error = paho.MQTT_ERR_PROTOCOL
        events, self._events = self._events, []
        for handler, arguments in events:
            handler(*arguments)
        if error == paho.MQTT_ERR_PROTOCOL:
            what = "a packet is unreadable" if self._logged_in.done() else "it does not speak MQTT"
            self.end(Unreadable(what))
        elif error:
            self.end(Lost())
        return bool(events and self._socket)

    def _message(self, message: paho.MQTTMessage) -> None:
        self._messages_read += 1
        if self._logged_in.done() and not self._on_message(message):
            self.paused = True

    def _connack(self, flags: paho.ConnectFlags, reason: ReasonCode, told: Properties) -> None:
        if reason.is_failure:
            self.end(Lost(f"it refused us ({str(reason).lower()})", reason.value))
        elif not self._logged_in.done():
            plain = self.limits
            self.limits = BrokerLimits(
                getattr(told, "ReceiveMaximum", plain.receive_maximum),
                getattr(told, "MaximumQoS", plain.maximum_qos),
                bool(getattr(told, "RetainAvailable", plain.retain_available)),
                getattr(told, "MaximumPacketSize", plain.maximum_packet_size),
                getattr(told, "ServerKeepAlive", 0) or plain.keepalive,
                self.v5 and bool(getattr(told, "SubscriptionIdentifierAvailable", True)),
            )
            self.session_present, self.paused = flags.session_present, True
            self._logged_in.set_result(None)

    def _suback(self, packet_id: int, reasons: list[ReasonCode], _: Properties) -> None:
        if reasons and (on_reply := self._replies.pop((PacketTypes.SUBACK, packet_id), None)):
            on_reply(reasons[0])

    def _puback(self, packet_id: int, reason: ReasonCode, _: Properties) -> None:
        if on_reply := self._replies.pop((PacketTypes.PUBACK, packet_id), None):
            on_reply(reason)

    def _disconnect(self, flags: paho.DisconnectFlags, reason: ReasonCode, _: Properties) -> None:
        if flags.is_disconnect_packet_from_server:
            self.end(Lost(f"the broker closed it ({str(reason).lower()})", reason.value))
