"""Where NATS is, and the shape of a new cluster on it."""

import ssl
from dataclasses import dataclass, field
from urllib.parse import SplitResult, urlsplit

from predinf_service.common.errors import UserError

DEFAULT_PARTITIONS = 16
MAX_PARTITIONS = 1_024
DEFAULT_LOG_MEGABYTES = 1_024
DEFAULT_LEASE_SECONDS = 8
GUESS_LEVELS, ALL_LEVELS = 0, 65_535  # How many of a topic's levels name its device.

_DEFAULT_PORT = 4222


@dataclass(frozen=True)
class Nats:
    """`servers` hold no secret, so they may be printed."""

    servers: tuple[str, ...]
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    token: str | None = field(default=None, repr=False)
    credentials: str | None = field(default=None, repr=False)
    tls: ssl.SSLContext | None = None

    def __str__(self) -> str:
        return ",".join(self.servers)


@dataclass(frozen=True)
class Shape:
    """What the user asked for. None leaves it to the existing cluster, or else to the default."""

    name: str = "predinf"
    partitions: int | None = None
    replicas: int | None = None
    log_megabytes: int | None = None
    lease_seconds: int | None = None
    device_levels: int | None = None


def parse_server(url: str) -> tuple[str, SplitResult]:
    """The URL without its login, and its parts. No error quotes it: it may hold a password."""
    try:
        parts = urlsplit(url if "://" in url else f"nats://{url}")
        port, host = parts.port or _DEFAULT_PORT, parts.hostname or ""
        host.encode("idna")
    except ValueError:
        raise UserError("a NATS URL has a bad host or port; use nats://HOST:PORT") from None
    if parts.scheme not in ("nats", "tls"):
        raise UserError("a NATS URL must start with nats:// or tls://")
    if not host or parts.path[1:] or parts.query or parts.fragment:
        raise UserError("a NATS URL must have the form nats://HOST:PORT")
    return f"{parts.scheme}://{f'[{host}]' if ':' in host else host}:{port}", parts
