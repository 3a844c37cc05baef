"""`predinf watch`."""

import contextlib
from functools import partial
from typing import TYPE_CHECKING

import click

from predinf_service.cli import options
from predinf_service.cli.asking import json_option, print_json
from predinf_service.config.settings import Broker

if TYPE_CHECKING:
    from aiomqtt import Client


@click.command()
@click.argument("stream", required=False)
@click.option("--alarms", is_flag=True, help="Only alarms.")
@json_option
@options.config_option
@options.broker_options
@options.prefix_option
def watch(stream: str | None, alarms: bool, as_json: bool, broker: Broker, prefix: str) -> None:
    """Follow predictions and alarms on the broker as they come.

    STREAM is a name, and takes in the streams below it, such as a device's fields.
    """
    import asyncio

    from predinf_service.client import feed

    say = partial(click.echo, err=True)
    status, names = f"{prefix}/status", _filter_for(stream)
    describers = {f"{prefix}/alarm/": feed.describe_alarm}
    if not alarms:
        describers[f"{prefix}/prediction/"] = feed.describe_prediction

    def show(topic: str, payload: bytes) -> None:
        for start, describe in describers.items():
            if topic.startswith(start):
                line = describe(message := feed.read(payload))
                print_json(message) if as_json else click.echo(line)

    async def follow(client: "Client") -> None:
        await feed.subscribe(client, status, *(start + names for start in describers))
        say(f"Watching {broker}. Ctrl-C stops.")
        async for message in client.messages:
            if message.topic.value == status:
                say(f"The daemon is {'online' if message.payload == b'online' else 'offline'}.")
            with contextlib.suppress(*feed.FOREIGN):
                show(message.topic.value, message.payload)

    asyncio.run(feed.stay_connected(broker, follow, say))


def _filter_for(stream: str | None) -> str:
    # A trailing /# is what anyone who knows MQTT would type, and means the same.
    if not (name := (stream or "#").removesuffix("#").removesuffix("/")):
        return "#"
    from predinf_service.common.topics import escape

    return f"{escape(name)}/#"
