"""The real engine and HTTP server in a thread of this process, fed by hand instead of by MQTT."""

import asyncio
import json
import math
import random
import threading
import time
from concurrent.futures import Future
from urllib.parse import urlencode

from predinf_service.config.settings import Learning
from predinf_service.decode import Rules
from predinf_service.engine import Engine
from predinf_service.runtime.runtime import Runtime
from predinf_service.web.server import serve_http
from tests.support.network import fetch_json


def daily_cycle(count, seed=0):
    noise = random.Random(seed)
    return [round(20 + 3 * math.sin(i / 8) + noise.gauss(0, 0.2), 2) for i in range(count)]


def feed(engine, name, values, every=1.0, until=None):
    """One message a reading, the last of them now."""
    start = (until or time.time()) - every * (len(values) - 1)
    for index, value in enumerate(values):
        payload = json.dumps(value).encode()
        engine.ingest(f"predinf/in/{name}", payload, False, start + every * index)
        if index % 100 == 99:
            settle(engine, start + every * index, paused=False)
    settle(engine, start + every * (len(values) - 1))


def settle(engine, now, paused=True):
    """Do the refits and estimates that the daemon would do in the background."""
    engine.tick(now + 2 * paused)
    while work := engine.next_work():
        engine.finish(work, work.run(), 0.01, now)
    engine.take_publications()
    engine.take_journal()


class MemoryStore:
    """Stands in for the daemon's host, and keeps the incidents' rows in a dictionary."""

    def __init__(self, engine):
        self._rows, self.stored = engine.incidents.rows, {}
        self._rows.fetch = lambda key: self.stored.get(key) or b""

    def flush(self):
        self.stored |= self._rows.take()
        self._rows.note_stored()


class Site:
    def __init__(self, token=None, **settings):
        self.engine = Engine(Learning(Rules(), **settings))
        self.runtime = Runtime(self.engine, asyncio.Event())
        self.runtime.health.clear("start")
        self.runtime._host = MemoryStore(self.engine)
        self._token = token

    def call(self, function, *arguments, **options):
        """Run a function on the server's loop, where the engine may be touched."""

        async def run():
            return function(*arguments, **options)

        return asyncio.run_coroutine_threadsafe(run(), self._loop).result()

    def feed(self, name, values, **options):
        self.call(feed, self.engine, name, values, **options)

    def address(self, path, **query):
        return f"{self.url}{path}?{urlencode(query)}"

    def get(self, path, **query):
        return fetch_json(self.address(path, **query))

    async def _serve(self, started):
        self._loop = asyncio.get_running_loop()
        async with serve_http(self.runtime, "127.0.0.1", 0, self._token) as port:
            started.set_result(port)
            await self.runtime.stopping.wait()

    def __enter__(self):
        started = Future()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve(started)))
        self._thread.start()
        self.port = started.result(60)
        self.url = f"http://127.0.0.1:{self.port}"
        return self

    def __exit__(self, *_):
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self.runtime.stopping.set)
            self._thread.join()
