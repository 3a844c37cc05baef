"""Let a daemon choose the experiments on a simulated plant: python closed_loop.py [HOST [PORT]]

Start the daemon first: predinf serve --config closed_loop.toml
The daemon only suggests. It is this program that decides to obey.
"""

import asyncio
import contextlib
import json
import socket
import sys

import aiomqtt

from predinf_stream import Transducer
from predinf_stream.processes.driven import Plant, corridor

LOCK = corridor(states=4, inputs=3)  # Only one sequence of inputs leads to its last state.
MOST_STEPS = 20_000
NO_DELAY = socket.IPPROTO_TCP, socket.TCP_NODELAY, 1  # Else each step waits some 40 ms.


async def main(host: str = "localhost", port: str = "1883") -> None:
    plant, command = Plant(LOCK), "0"
    async with aiomqtt.Client(host, int(port), socket_options=[NO_DELAY]) as client:
        await client.subscribe("predinf/suggestion/plant/lamp")
        await client.subscribe("predinf/transducer/plant/lamp")
        for step in range(1, MOST_STEPS):
            await client.publish("predinf/in/plant/button", json.dumps(command))
            await client.publish("predinf/in/plant/lamp", json.dumps(plant(command)))
            with contextlib.suppress(TimeoutError):  # Without advice, it carries on as before.
                async with asyncio.timeout(2):
                    async for message in client.messages:
                        if message.topic.matches("predinf/suggestion/#"):
                            command = json.loads(message.payload)["input"]
                            break
                        if report(Transducer.from_json(message.payload), step):
                            return


def report(learned: Transducer, step: int) -> bool:
    exact = LOCK.match(learned) is not None
    print(f"step {step}: {len(learned.states)} states", "(exact)" * exact, flush=True)
    return exact


asyncio.run(main(*sys.argv[1:]))
