"""What the daemon's benchmarks share: a broker, a cheap source of load, and /proc readings."""

import itertools
import select
import socket
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import paho.mqtt.client as paho

from tests.support.daemon import Served
from tests.support.mosquitto import Mosquitto

Message = tuple[str, bytes]


@contextmanager
def broker() -> Iterator[Mosquitto]:
    with tempfile.TemporaryDirectory() as folder, Mosquitto(folder) as mosquitto:
        yield mosquitto


def serve(mosquitto: Mosquitto, *options: str, env: dict[str, str] | None = None) -> Served:
    return Served(mosquitto.url, mosquitto.folder / "state", *options, env=env)


class Probe:
    """Publishes at QoS 1 and notes when each reply comes."""

    def __init__(self, port: int, replies: str | None = "predinf/prediction/#") -> None:
        self.sent = self.accepted = 0
        self.replies: list[tuple[str, float]] = []
        self._client = client = paho.Client(paho.CallbackAPIVersion.VERSION2)
        client.max_inflight_messages = 0
        client.on_message, client.on_publish = self._note_reply, self._note_accepted
        client.connect("127.0.0.1", port, keepalive=0)
        self._socket = client.socket()
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.poll(5)
        if replies:
            client.subscribe(replies, 1)
            self.poll(5)

    def _note_reply(self, _client, _userdata, message: paho.MQTTMessage) -> None:
        count = self.answers(message.topic, message.payload)
        self.replies += [(message.topic, time.perf_counter())] * count

    def _note_accepted(self, *_) -> None:
        self.accepted += 1

    def send(self, messages: Iterable[Message]) -> None:
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, 1)
        for topic, payload in messages:
            self._client.publish(topic, payload, 1)
            self.sent += 1
        while self._client.want_write():
            select.select([], [self._socket], [])
            self._client.loop_write()
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, 0)

    def poll(self, seconds: float) -> bool:
        if not select.select([self._socket], [], [], max(0.0, seconds))[0]:
            return False
        if self._client.loop_read():
            raise ConnectionError("the broker closed the probe's connection")
        return True

    def answers(self, topic: str, payload: bytes) -> int:
        """How many messages a reply stands for."""
        return 1

    def await_replies(self, count: int) -> None:
        while len(self.replies) < count:
            if not self.poll(60):
                raise TimeoutError(f"only {len(self.replies)} of {count} replies came")

    def in_step(self, messages: Iterable[Message], ahead: int, replies_each: int = 1) -> None:
        """Send as fast as replies come, staying at most `ahead` messages in front of them."""
        expected, remaining = len(self.replies), iter(messages)
        while batch := list(itertools.islice(remaining, max(1, ahead // 2))):
            self.send(batch)
            self.await_replies(expected)
            expected += len(batch) * replies_each
        self.await_replies(expected)

    def flood(self, messages: Iterable[Message]) -> None:
        """Send as fast as the broker accepts."""
        remaining = iter(messages)
        while batch := list(itertools.islice(remaining, 1_000)):
            self.send(batch)
            while self.accepted < self.sent:
                self.poll(60)


def cpu_seconds(pid: int) -> float:
    """Of all the process's threads."""
    return time.clock_gettime(~pid << 3 | 2)  # Linux's clock id for another process's CPU time.


def megabytes(pid: int, field: str = "VmRSS") -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split(f"{field}:")[1].split()[0]) * 1024 / 1e6


def bytes_written(pid: int) -> int:
    return int(Path(f"/proc/{pid}/io").read_text().split("\nwrite_bytes:")[1].split()[0])


def folder_megabytes(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.iterdir()) / 1e6


def settle(pid: int, at_most: float = 600) -> float:
    """Wait until the work put off under load is done too. Returns the CPU time used so far."""
    deadline, before = time.monotonic() + at_most, -1.0
    while (used := cpu_seconds(pid)) - before > 0.06 and time.monotonic() < deadline:
        before = used
        time.sleep(2.1)
    return used
