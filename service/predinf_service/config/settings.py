"""What the user chose, checked and parsed."""

import os
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self
from urllib.parse import unquote, urlsplit

from predinf_service.common.errors import UserError

if TYPE_CHECKING:
    from predinf_service.decode import Rules

DEFAULT_PREFIX = "predinf"
DEFAULT_COMMIT_SECONDS = 1.0
DEFAULT_MAX_STREAMS = 20_000
DEFAULT_EXPIRY_DAYS = 30.0
SECONDS_PER_DAY = 86_400.0

_LONGEST_LOGIN = 16_000  # Characters, of up to four bytes.
_DEFAULT_PORTS = {"mqtt": 1883, "mqtts": 8883, "ws": 80, "wss": 443}

Output = Literal["json", "msgpack"]
MqttVersion = Literal["auto", "5", "3.1.1"]


def read_text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeError:
        raise UserError(f"cannot read {path}: save it as UTF-8 text") from None


def read_secret(file: Path | None, variable: str) -> str | None:
    """A secret is never an option's value, which other users could see in the process list."""
    if file is None:
        return os.environ.get(variable) or None
    if secret := read_text(file).rstrip("\r\n"):
        return secret
    raise UserError(f"{file} is empty")


def tls_context(
    ca_file: Path | None, cert_file: Path | None, key_file: Path | None
) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise UserError(f"cannot read certificates from {ca_file}: {error}") from None
    if cert_file:
        try:
            # An empty passphrase makes an encrypted key fail instead of prompting.
            context.load_cert_chain(cert_file, key_file, password="")
        except OSError as error:
            raise UserError(
                f"cannot use the client certificate {cert_file}, "
                f"which needs its key in PEM form with no passphrase: {error}"
            ) from None
    return context


@dataclass(frozen=True)
class Broker:
    """Where an MQTT broker is and how to log in. Printing it never shows the password."""

    host: str
    port: int
    tls: bool = False
    websocket_path: str | None = None
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    password_file: Path | None = None
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    version: MqttVersion = "auto"

    @classmethod
    def parse(cls, url: str) -> Self:
        # No message quotes the URL, since it may hold a password.
        try:
            parts = urlsplit(url.strip() if "://" in url else f"mqtt://{url.strip()}")
            port, host = parts.port, parts.hostname or ""
            host.encode("idna")
        except ValueError:
            raise UserError(
                "the broker's URL has a bad host or port; use mqtt://HOST:PORT"
            ) from None
        if parts.scheme not in _DEFAULT_PORTS:
            raise UserError("the broker's URL must start with mqtt://, mqtts://, ws:// or wss://")
        if not host or port == 0:
            raise UserError("the broker's URL lacks a host or port; use mqtt://HOST:PORT")
        websocket = parts.scheme in ("ws", "wss")
        if parts.fragment or "@" in parts.path + parts.query or (parts.path[1:] and not websocket):
            raise UserError(
                "the broker's URL has text after the port; "
                "pass topics with --subscribe and the password with --password-file"
            )
        path = (parts.path or "/mqtt") + (f"?{parts.query}" if parts.query else "")
        return cls(
            host,
            port or _DEFAULT_PORTS[parts.scheme],
            tls=parts.scheme in ("mqtts", "wss"),
            websocket_path=path if websocket else None,
            username=parts.username and unquote(parts.username),
            password=parts.password and unquote(parts.password),
        )

    def __str__(self) -> str:
        scheme = ("mqtt" if self.websocket_path is None else "ws") + "s" * self.tls
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{scheme}://{host}:{self.port}"

    def login(self) -> tuple[str | None, str | None]:
        """The file is read anew, so that a changed password needs no restart."""
        password = self.password
        if self.password_file and self.password_file.is_file():  # A pipe can be read only once.
            password = read_secret(self.password_file, "PREDINF_PASSWORD")
        if max(len(self.username or ""), len(password or "")) > _LONGEST_LOGIN:
            raise UserError("the user name or the password is too long for MQTT")
        return self.username, password

    def ssl_context(self) -> ssl.SSLContext | None:
        """A context that verifies the broker's certificate and name, or None without TLS."""
        return tls_context(self.ca_file, self.cert_file, self.key_file) if self.tls else None


@dataclass(frozen=True)
class Learning:
    """The engine's settings."""

    rules: "Rules"
    prefix: str = DEFAULT_PREFIX
    output: Output = "json"
    sensitivity: float = 1.0
    max_streams: int = DEFAULT_MAX_STREAMS
    expire_after: float = DEFAULT_EXPIRY_DAYS * SECONDS_PER_DAY
    timezone: str | None = None
    subscriptions: tuple[str, ...] = ("#",)
    home_assistant: tuple[str, ...] = ()
    home_assistant_prefix: str = "homeassistant"
    config_file: Path | None = None
    notify_urls: tuple[str, ...] = field(default=(), repr=False)


@dataclass(frozen=True)
class Http:
    host: str
    port: int
    token: str | None = field(default=None, repr=False)

    @classmethod
    def parse(cls, address: str, token: str | None = None) -> Self:
        host, _, port = address.removeprefix("http://").rstrip("/").rpartition(":")
        if not (port.isascii() and port.isdigit() and len(port) <= 5 and int(port) <= 65535):
            raise UserError(f"--http takes HOST:PORT, such as 127.0.0.1:9464, not {address!r}")
        return cls(host.strip("[]") or "127.0.0.1", int(port), token)
