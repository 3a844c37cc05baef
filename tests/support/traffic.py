"""A steady flow of readings whose every value is known."""

import threading
import time

import paho.mqtt.client as paho

from predinf_stream import processes
from tests.support.waiting import DEADLINE_SECONDS

_LONGEST = 30_000
_TICK_SECONDS = 0.01


class Traffic:
    """While in a `with`, publishes one symbol a message at QoS 1, to each stream in turn."""

    def __init__(self, brokers, streams, rate, length=_LONGEST):
        self._brokers, self._rate = brokers, rate
        self._symbols = {
            f"plant/{index}": [f"s{each}" for each in processes.golden_mean().sample(length, index)]
            for index in range(streams)
        }
        self._limit = streams * length
        self._stop, self._thread = threading.Event(), threading.Thread(target=self._publish)
        self.published = 0

    def sent(self):
        rounds, extra = divmod(self.published, len(self._symbols))
        streams = enumerate(self._symbols.items())
        return {name: symbols[: rounds + (index < extra)] for index, (name, symbols) in streams}

    def counts(self):
        return {name: len(symbols) for name, symbols in self.sent().items()}

    def _publish(self):
        clients = [_connect(broker) for broker in self._brokers]
        streams, started, last = list(self._symbols.items()), time.monotonic(), []
        while not self._stop.wait(_TICK_SECONDS) and self.published < self._limit:
            due = min(
                self._limit, (time.monotonic() - started) * self._rate, self.published + 2_000
            )
            while self.published < due:
                position, index = divmod(self.published, len(streams))
                name, symbols = streams[index]
                last = [
                    each.publish(f"predinf/in/{name}", symbols[position], 1) for each in clients
                ]
                self.published += 1
            for message in last:
                message.wait_for_publish(DEADLINE_SECONDS)
        for client in clients:
            client.disconnect()
            client.loop_stop()

    def finish(self):
        """Wait until everything has been sent."""
        self._thread.join()

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join()


def _connect(broker):
    client = paho.Client(paho.CallbackAPIVersion.VERSION2)
    client.max_inflight_messages_set(0)
    client.connect("127.0.0.1", broker.port)
    client.loop_start()
    return client
