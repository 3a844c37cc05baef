"""A pipe of bytes to the broker: TCP or a websocket, either with or without TLS."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Protocol, cast

import aiohttp

from predinf_service.config.settings import Broker

CONNECT_SECONDS = 10.0
_READ_BYTES = 1 << 17

OnData = Callable[[bytes], None]
OnLost = Callable[[BaseException | None], None]


class Wire(Protocol):
    """The part of asyncio's Transport that MQTT needs."""

    def write(self, data: bytes) -> None: ...
    def pause_reading(self) -> None: ...
    def resume_reading(self) -> None: ...
    def get_write_buffer_size(self) -> int: ...


class _Receiver(asyncio.BufferedProtocol):
    def __init__(self, on_data: OnData, on_lost: OnLost) -> None:
        self._on_data, self._on_lost = on_data, on_lost
        self._buffer = memoryview(bytearray(_READ_BYTES))

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._buffer

    def buffer_updated(self, nbytes: int) -> None:
        self._on_data(bytes(self._buffer[:nbytes]))

    def connection_lost(self, exc: Exception | None) -> None:
        self._on_lost(exc)


class _WebSocket:
    def __init__(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        self._socket = socket
        self._unsent = bytearray()
        self._writable = asyncio.Event()
        self._reading = asyncio.Event()
        self._reading.set()

    def write(self, data: bytes) -> None:
        self._unsent += data
        self._writable.set()

    def pause_reading(self) -> None:
        self._reading.clear()

    def resume_reading(self) -> None:
        self._reading.set()

    def get_write_buffer_size(self) -> int:
        return len(self._unsent)

    async def send(self) -> None:
        while await self._writable.wait():
            self._writable.clear()
            data, self._unsent = bytes(self._unsent), bytearray()
            await self._socket.send_bytes(data)

    async def receive(self, on_data: OnData) -> None:
        async for message in self._socket:
            if message.type is aiohttp.WSMsgType.BINARY:
                on_data(message.data)
            await self._reading.wait()


@asynccontextmanager
async def _open_tcp(broker: Broker, on_data: OnData, on_lost: OnLost) -> AsyncIterator[Wire]:
    async with asyncio.timeout(CONNECT_SECONDS):
        transport, _ = await asyncio.get_running_loop().create_connection(
            lambda: _Receiver(on_data, on_lost), broker.host, broker.port, ssl=broker.ssl_context()
        )
    try:
        yield cast(Wire, transport)
    finally:
        transport.abort()


@asynccontextmanager
async def _open_websocket(broker: Broker, on_data: OnData, on_lost: OnLost) -> AsyncIterator[Wire]:
    async with aiohttp.ClientSession() as session:
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                socket = await session.ws_connect(
                    f"{broker}{broker.websocket_path}",
                    protocols=("mqtt",),
                    ssl=broker.ssl_context() or True,
                    max_msg_size=0,
                )
        except aiohttp.ClientConnectorError as error:
            raise error.os_error from None
        except aiohttp.ClientError:  # Its text has the whole URL, and a query may hold a secret.
            raise ConnectionError("it did not accept a websocket at that path") from None
        wire = _WebSocket(socket)
        tasks = [asyncio.create_task(wire.send()), asyncio.create_task(wire.receive(on_data))]
        for task in tasks:
            task.add_done_callback(lambda t: on_lost(None if t.cancelled() else t.exception()))
        try:
            yield wire
        finally:
            for task in tasks:
                task.cancel()


@asynccontextmanager
async def open_wire(broker: Broker, on_data: OnData, on_lost: OnLost) -> AsyncIterator[Wire]:
    """Raises OSError, which includes TimeoutError and the TLS errors, if it cannot connect."""
    opener = _open_tcp if broker.websocket_path is None else _open_websocket
    async with opener(broker, on_data, on_lost) as wire:
        yield wire
