"""What the link says about itself on the broker, and what it learns by reading that back."""

import asyncio
import secrets
from collections.abc import Callable
from hashlib import blake2b

import msgspec
from paho.mqtt.reasoncodes import ReasonCode

from predinf_service.common.health import Health
from predinf_service.common.publication import Publication

from .connection import Connection
from .outbound import Outbound, explain_refusal

ONLINE, OFFLINE = b"online", b"offline"
_MAX_REMEMBERED = 1_000


class Status:
    """Keeps `<prefix>/status` true. Its echo also shows that access rules let our messages by."""

    def __init__(self, prefix: str, outbound: Outbound, health: Health) -> None:
        self.topic = f"{prefix}/status"
        self.echoed = self.leaving = False
        self._prefix, self._outbound, self._health = prefix, outbound, health
        self._hang_ups = 0

    async def go_online(self, connection: Connection, pause: float) -> None:
        """Say `online`, alone. A broker that hangs up on it must still be listened to."""
        if self._hang_ups >= 2:
            self._health.report("status", explain_refusal(self.topic, "it hangs up"))
            self._health.clear("connection")
            await asyncio.sleep(pause)
        self._hang_ups += 1
        limits = connection.limits
        on_reply = self._note_reply if limits.maximum_qos else None
        connection.publish(self.topic, ONLINE, limits.retain_available, on_reply)
        answered = asyncio.Event()
        connection.ping(answered.set)
        await answered.wait()
        self._hang_ups = 0
        self._health.clear("status")

    def _note_reply(self, reason: ReasonCode) -> None:
        if reason.is_failure:
            self._say_online()  # To be refused again where that is reported and retried.

    def _say_online(self) -> None:
        self._outbound.publish([Publication(self.topic, ONLINE, retain=True)])

    def note(self, payload: bytes) -> None:
        if payload == ONLINE:
            self.echoed = True
            self._health.clear("access")
        elif payload == OFFLINE and self.echoed and not self.leaving:
            self._say_online()  # It was the will of an earlier connection, or of another daemon.

    def report_no_echo(self) -> None:
        self._health.report(
            "access",
            f"our own {self.topic} does not come back, so the broker's access rules may be "
            f"discarding messages; let this user read and write {self._prefix}/# and read the "
            "sensors",
        )
        self._say_online()


class _Announcement(msgspec.Struct):
    """Ids are hashed: whoever knows a client id can take its session."""

    group: str
    client: str
    process: str
    serial: int


def _hashed(text: str) -> str:
    return blake2b(text.encode(), digest_size=8).hexdigest()


class Peers:
    """Finds others on our prefix or client id, through the retained `<prefix>/announce`.

    Members of one `group` may share a prefix.
    """

    def __init__(
        self, prefix: str, client_id: str, group: str, health: Health, on_clash: Callable[[], None]
    ) -> None:
        self.topic = f"{prefix}/announce"
        self._prefix, self._health, self._on_clash = prefix, health, on_clash
        self._own = _Announcement(_hashed(group), _hashed(client_id), secrets.token_hex(8), 0)
        self._serials: dict[str, int] = {}
        self._reported: set[str] = set()

    def announce(self, connection: Connection) -> None:
        self._own.serial += 1
        payload = msgspec.json.encode(self._own)
        connection.publish(self.topic, payload, connection.limits.retain_available)

    def note(self, connection: Connection, payload: bytes, retained: bool) -> None:
        try:
            other = msgspec.json.decode(payload[:1_000], type=_Announcement)
        except ValueError:
            return
        if len(self._serials) > _MAX_REMEMBERED:
            self._serials, self._reported = {}, set()
        # A retained one may be a dead process's, unless it is newer than the last that we saw.
        alive = not retained or other.serial > self._serials.get(other.process, other.serial)
        self._serials[other.process] = other.serial
        if other.process == self._own.process or not alive:
            return
        if other.client == self._own.client:
            self._on_clash()
        elif other.group != self._own.group and other.process not in self._reported:
            self._reported.add(other.process)
            self._health.warn(
                "prefix",
                f"another predinf publishes under the prefix {self._prefix}/ too, so their results "
                "overwrite each other; stop one, or give it another --prefix",
            )
            self.announce(connection)  # So that it knows of us as well.
