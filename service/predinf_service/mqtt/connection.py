"""One connection to the broker: requests and their replies, and proof that it is alive."""

import asyncio
import time
from collections import deque
from collections.abc import Callable

from predinf_service.decode import MAX_PAYLOAD_BYTES

from . import packets
from .gathering import GATHER_SECONDS, Gathering
from .wire import Wire

KEEPALIVE_SECONDS = 30
PING_SECONDS = 5
STALL_SECONDS = 15
_MAX_PACKET_BYTES = MAX_PAYLOAD_BYTES + (1 << 17)  # Room for the longest topic, and properties.

OnPublish = Callable[[int, bytes, bool], bool]


class Lost(Exception):
    """The connection ended. `code` is the broker's reason, if it gave one."""

    def __init__(self, cause: str, code: int = 0) -> None:
        super().__init__(cause)
        self.code = code


class Connection:
    """`on_publish(flags, body, cut)` returns False to stop the reading until `resume`."""

    wire: Wire

    def __init__(self, v5: bool, on_publish: OnPublish, on_read: Callable[[], None]) -> None:
        self.v5 = v5
        self.paused = False
        self.welcome: packets.Welcome | None = None
        self._on_publish, self._on_read = on_publish, on_read
        self._framer = packets.Framer(_MAX_PACKET_BYTES)
        self._replies: dict[int, Callable[[int], None]] = {}
        self._pings: deque[Callable[[], None] | None] = deque()
        self._gathering = Gathering()
        self._last_id = 0
        self._silent_seconds = 0
        self._greeted: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._ended: asyncio.Future[Lost] = asyncio.get_running_loop().create_future()

    def write(self, data: bytes) -> None:
        if not self._ended.done():
            self.wire.write(data)

    def expect_reply(self, on_reply: Callable[[int], None]) -> int:
        """A free packet id. `on_reply` gets the reason code of the answer that carries it."""
        self._last_id = self._last_id % 65_535 + 1
        while self._last_id in self._replies:
            self._last_id = self._last_id % 65_535 + 1
        self._replies[self._last_id] = on_reply
        return self._last_id

    async def request(self, build: Callable[[int], bytes]) -> int:
        reply: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        self.write(build(self.expect_reply(reply.set_result)))
        await asyncio.wait((reply, self._ended), return_when=asyncio.FIRST_COMPLETED)
        if not reply.done():
            raise self._ended.result()
        return reply.result()

    def ping(self, on_reply: Callable[[], None] | None = None, after: bytes = b"") -> None:
        """The reply proves that the broker has dealt with everything sent before it."""
        self._pings.append(on_reply)
        self.write(after + packets.PING)

    async def greet(self, hello: bytes) -> packets.Welcome:
        """Log in. Nothing after the answer is read until `resume`."""
        self.write(hello)
        await asyncio.wait(
            (self._greeted, self._ended), timeout=STALL_SECONDS, return_when=asyncio.FIRST_COMPLETED
        )
        if self.welcome:
            return self.welcome
        raise self._ended.result() if self._ended.done() else TimeoutError

    async def keep_alive(self) -> Lost:
        """Runs until the connection ends. It counts turns, so a frozen process blames no one."""
        keepalive = (self.welcome and self.welcome.keepalive) or KEEPALIVE_SECONDS
        interval, seconds = max(1, min(PING_SECONDS, keepalive // 2)), 0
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
        self._on_publish = lambda *_: True
        self.resume()
        self.write(packets.GOODBYE)
        await asyncio.wait((self._ended,))

    def end(self, cause: BaseException | None) -> None:
        if not self._ended.done():
            text = getattr(cause, "strerror", None) or str(cause or "") or "the broker closed it"
            self._ended.set_result(cause if isinstance(cause, Lost) else Lost(text))

    def end_with(self, task: asyncio.Task[None]) -> None:
        self.end(None if task.cancelled() else task.exception())

    def receive(self, data: bytes) -> None:
        self._silent_seconds = 0
        self._framer.feed(data)
        if not self.paused and not self._ended.done():
            count = self._read()
            if self._gathering.is_worthwhile(count, time.monotonic()) and not self.paused:
                self.wire.pause_reading()
                asyncio.get_running_loop().call_later(GATHER_SECONDS, self._read_on)

    def _read_on(self) -> None:
        if not self.paused and not self._ended.done():
            self.wire.resume_reading()

    def resume(self) -> None:
        if self.paused and not self._ended.done():
            self.paused = False
            self.wire.resume_reading()
            self._read()

    def _read(self) -> int:
        """Returns the number of messages."""
        count = 0
        try:
            for first_byte, body, cut in self._framer:
                if first_byte >> 4 == packets.PUBLISH and self.welcome:
                    count += 1
                    go_on = self._on_publish(first_byte, body, cut)
                else:
                    go_on = self._handle(first_byte >> 4, body)
                if not go_on:
                    self.paused = True
                    self.wire.pause_reading()
                    break
        except packets.ProtocolError as error:
            self.end(Lost(f"it does not speak MQTT here ({error})"))
        self._on_read()
        return count

    def _handle(self, kind: int, body: bytes) -> bool:
        if (kind == packets.CONNACK) != (self.welcome is None):
            raise packets.ProtocolError("a packet out of turn")
        if kind == packets.CONNACK:
            self.welcome = packets.read_welcome(self.v5, body)
            self._greeted.set_result(None)
            return False
        if kind in (packets.PUBACK, packets.SUBACK, packets.UNSUBACK):
            packet_id, code = packets.read_reply(kind, body)
            if on_reply := self._replies.pop(packet_id, None):
                on_reply(code)
        elif kind == packets.PINGRESP:
            if self._pings and (on_ping := self._pings.popleft()):
                on_ping()
        elif kind == packets.DISCONNECT:
            code = body[0] if body else 0
            self.end(Lost(f"the broker closed it ({packets.describe(code)})", code))
        else:
            raise packets.ProtocolError(f"a packet of type {kind}")
        return True
