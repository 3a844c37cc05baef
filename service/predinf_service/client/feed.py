"""Following what a daemon or a cluster publishes, as any MQTT client would."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any

import aiomqtt
import msgspec

from predinf_service.common.errors import UserError
from predinf_service.common.text import printable
from predinf_service.config.settings import Broker

Json = dict[str, Any]

# What reading or describing a message raises if it is not one of the daemon's.
FOREIGN = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)

RECONNECT_SECONDS = 2.0
_QUEUED_MESSAGES = 10_000
_SYMBOLS_SHOWN = 3


async def stay_connected(
    broker: Broker, job: Callable[[aiomqtt.Client], Awaitable[None]], say: Callable[[str], None]
) -> None:
    """Run `job` again after each lost connection. If the first one fails, raise UserError."""
    was_connected = False
    while True:
        try:
            async with _client(broker) as client:
                was_connected = True
                return await job(client)
        except aiomqtt.MqttError as error:
            if not was_connected:
                raise UserError(f"cannot connect to {broker}: {error}") from None
            say(f"Lost {broker} ({error}); trying again.")
        await asyncio.sleep(RECONNECT_SECONDS)


def _client(broker: Broker) -> aiomqtt.Client:
    versions = aiomqtt.ProtocolVersion
    return aiomqtt.Client(
        broker.host,
        broker.port,
        username=broker.username,
        password=broker.password,
        protocol=versions.V5 if broker.version == "5" else versions.V311,
        transport="tcp" if broker.websocket_path is None else "websockets",
        websocket_path=broker.websocket_path,
        tls_context=broker.ssl_context(),
        max_queued_incoming_messages=_QUEUED_MESSAGES,
    )


async def subscribe(client: aiomqtt.Client, *filters: str) -> None:
    codes = await client.subscribe([(topics, 0) for topics in filters])
    for topics, code in zip(filters, codes, strict=True):
        if getattr(code, "is_failure", False):
            raise UserError(f"the broker refuses the subscription to {topics}")


def read(payload: bytes) -> Json:
    """Raises ValueError unless it is one of the daemon's messages, in either format."""
    codec = msgspec.json if payload.startswith(b"{") else msgspec.msgpack
    message: Json = codec.decode(payload, type=Json)
    return message


def describe_prediction(message: Json) -> str:
    if message.get("expected") is not None:
        low, high = message["interval"]
        upcoming = f"{message['expected']:.6g} ({low:.6g} to {high:.6g})"
    else:
        likeliest = sorted(message["next"].items(), key=lambda item: -item[1])[:_SYMBOLS_SHOWN]
        upcoming = ", ".join(f"{symbol} {p:.0%}" for symbol, p in likeliest)
    value = message["value"]
    return _line(
        message,
        f"{value:.6g}" if isinstance(value, float) else str(value),
        f"surprise {message['surprise_bits']:.2f} bits",
        f"next {upcoming}",
        *["(learning)"] * (message["status"] == "learning"),
    )


def describe_alarm(message: Json) -> str:
    what = "ALARM" if message["event"] == "start" else "alarm over"
    return _line(message, f"{what} ({message['kind']})", message["reason"])


def _line(message: Json, *parts: str) -> str:
    clock = time.strftime("%H:%M:%S", time.localtime(message["time"]))
    return printable("  ".join((clock, message["stream"], *parts)))
