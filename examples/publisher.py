"""Publish a washing machine's cycle for a daemon to learn: python publisher.py [HOST [PORT]]"""

import asyncio
import json
import random
import sys

import aiomqtt

NEXT = {"idle": ["idle", "wash"], "wash": ["rinse"], "rinse": ["rinse", "spin"], "spin": ["idle"]}


async def main(host: str = "localhost", port: str = "1883") -> None:
    async with aiomqtt.Client(host, int(port)) as client:
        phase = "idle"
        while True:
            # On predinf/in/ every reading counts, even a quick repeat of the one before.
            await client.publish("predinf/in/washer", json.dumps(phase), qos=1)
            phase = random.choice(NEXT[phase])
            await asyncio.sleep(0.05)


asyncio.run(main(*sys.argv[1:]))
