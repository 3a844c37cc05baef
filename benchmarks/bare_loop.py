"""The daemon's peer: an aiomqtt loop that parses each message, replies, and learns nothing."""

import asyncio
import json
import sys

import aiomqtt


async def main(port: int) -> None:
    async with aiomqtt.Client("127.0.0.1", port) as client:
        await client.subscribe([("bench/#", 1), ("predinf/in/#", 1)])
        print("ready", flush=True)
        async for message in client.messages:
            name = message.topic.value.removeprefix("predinf/in/")
            reply = {"stream": name, "value": json.loads(message.payload)}
            await client.publish(f"predinf/prediction/{name}", json.dumps(reply))


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1])))
