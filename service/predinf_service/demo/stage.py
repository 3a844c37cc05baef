"""Starts the demo's parts, keeps the screen current, and stops them again."""

import asyncio
import contextlib
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable

import aiomqtt

from predinf_service.client import feed
from predinf_service.client.http import Client
from predinf_service.common.errors import UserError
from predinf_service.common.tasks import first_of
from predinf_service.config.settings import DEFAULT_PREFIX, Broker, Http

from .screen import Screen
from .sensors import Simulation

_HOST = "127.0.0.1"
_POLL_SECONDS = 0.1
_REFRESH_SECONDS = 0.5


class _Child:
    def __init__(self, role: str, module: str, *arguments: str) -> None:
        self._role = role
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (closed by `stop`)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", module, *arguments],
            # The user's own settings are for their real broker and state.
            env={key: value for key, value in os.environ.items() if not key.startswith("PREDINF_")},
            stdin=subprocess.PIPE,
            stdout=self._log,
            stderr=self._log,
            start_new_session=True,
        )

    async def watch(self) -> None:
        while self._process.poll() is None:
            await asyncio.sleep(_POLL_SECONDS)
        self._log.seek(0)
        last_words = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
        raise UserError(f"the demo's {self._role} has stopped: {last_words or 'it was killed'}")

    def stop(self) -> None:
        with self._log:
            self._process.communicate()  # Closing its input tells it to end.


async def run_demo(stopping: asyncio.Event, rate: float, child_module: str) -> None:
    """`child_module` is the program that runs the broker and the daemon."""
    with socket.create_server((_HOST, 0)) as first, socket.create_server((_HOST, 0)) as second:
        broker = Broker(_HOST, first.getsockname()[1])
        http = Http(_HOST, second.getsockname()[1])
    client, simulation = Client(http), Simulation(DEFAULT_PREFIX, rate)
    with contextlib.ExitStack() as stack:
        screen = stack.enter_context(Screen(broker, client.url))
        children = [_Child("broker", child_module, "broker", f"{_HOST}:{broker.port}")]
        stack.callback(children[0].stop)
        options = f"--broker={broker}", f"--http={_HOST}:{http.port}", "--mqtt-version=3.1.1"
        children.append(_Child("daemon", child_module, "serve", *options))
        stack.callback(children[1].stop)

        async def perform() -> None:
            await _wait_until_ready(client, screen.say)
            screen.announce()
            await first_of(
                feed.stay_connected(broker, lambda mqtt: _listen(mqtt, screen), screen.say),
                feed.stay_connected(broker, simulation.publish, screen.say),
                _refresh(client, screen, simulation),
            )

        await first_of(stopping.wait(), perform(), *(child.watch() for child in children))


async def run_sensors(stopping: asyncio.Event, broker: Broker, prefix: str, rate: float) -> None:
    def say(sentence: str) -> None:
        print(sentence, flush=True)

    say(f"Publishing simulated sensors under demo/ to {broker}. Ctrl-C stops.")
    await first_of(
        stopping.wait(), feed.stay_connected(broker, Simulation(prefix, rate).publish, say)
    )


async def _wait_until_ready(client: Client, say: Callable[[str], None]) -> None:
    while True:
        with contextlib.suppress(UserError):
            status = await asyncio.to_thread(client.ask, "status")
            if status["ready"]:
                return
            if "compiling" in status["problem"]:
                say(f"The daemon is {status['problem']}.")
        await asyncio.sleep(_POLL_SECONDS)


async def _listen(mqtt: aiomqtt.Client, screen: Screen) -> None:
    alarms, machines = f"{DEFAULT_PREFIX}/alarm/#", f"{DEFAULT_PREFIX}/machine/#"
    await feed.subscribe(mqtt, alarms, machines)
    async for message in mqtt.messages:
        with contextlib.suppress(*feed.FOREIGN):
            if message.topic.matches(alarms):
                screen.note_alarm(feed.describe_alarm(feed.read(message.payload)))
            elif message.topic.matches(machines):
                screen.note_machine(feed.read(message.payload))


async def _refresh(client: Client, screen: Screen, simulation: Simulation) -> None:
    while True:
        await asyncio.sleep(_REFRESH_SECONDS)
        listing = await asyncio.to_thread(client.ask, "streams")
        screen.show(listing["streams"], simulation.readings)
