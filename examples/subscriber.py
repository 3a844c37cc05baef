"""Print a daemon's predictions and alarms: python subscriber.py [HOST [PORT]]"""

import asyncio
import json
import sys

import aiomqtt


async def main(host: str = "localhost", port: str = "1883") -> None:
    async with aiomqtt.Client(host, int(port)) as client:
        await client.subscribe([("predinf/prediction/#", 0), ("predinf/alarm/#", 1)])
        async for message in client.messages:
            body = json.loads(message.payload)
            if message.topic.matches("predinf/alarm/#"):
                print(f"{message.topic.value!r}: {body['event']}: {body['reason']!r}", flush=True)
            else:
                coming = body["expected"] if body.get("interval") else body["next"]
                print(f"{body['stream']!r} was {body['value']!r}; next {coming}", flush=True)


asyncio.run(main(*sys.argv[1:]))
