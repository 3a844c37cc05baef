"""The command-line options of a cluster. Nothing here needs nats-py, which is optional."""

import re
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import unquote

import click

from predinf_service.cli.options import FILE, option, option_group, read_secret, read_text
from predinf_service.cluster import settings
from predinf_service.common.errors import UserError
from predinf_service.config.settings import tls_context

_JWT = re.compile(r"BEGIN NATS USER JWT-*\n[A-Za-z0-9_.-]+\n")
_SEED = re.compile(r"BEGIN USER NKEY SEED-*\nSU[A-D][A-Z2-7]{55}\n")


@option_group(
    "nats",
    option(
        "--nats",
        metavar="URL",
        multiple=True,
        default=["nats://localhost:4222"],
        help="A NATS server, nats:// or tls://. Repeat it, or separate URLs with commas.",
    ),
    option("--nats-username", help="The user to log in to NATS as."),
    option("--nats-password-file", type=FILE, help="Its password; or PREDINF_NATS_PASSWORD."),
    option("--nats-token-file", type=FILE, help="A token instead; or PREDINF_NATS_TOKEN."),
    option("--nats-creds-file", type=FILE, help="A NATS credentials file (JWT and seed) instead."),
    option("--nats-ca-file", type=FILE, help="Use TLS, and trust these certificates."),
    option("--nats-cert-file", type=FILE, help="A client certificate to present to NATS."),
    option("--nats-key-file", type=FILE, help="That certificate's private key."),
)
def nats_options(
    nats: tuple[str, ...],
    nats_username: str | None,
    nats_password_file: Path | None,
    nats_token_file: Path | None,
    nats_creds_file: Path | None,
    nats_ca_file: Path | None,
    nats_cert_file: Path | None,
    nats_key_file: Path | None,
) -> settings.Nats:
    if not find_spec("nats"):
        raise UserError("a cluster needs the extra `nats`: in a checkout, pip install '.[nats]'")
    urls = " ".join(nats).replace(",", " ").split() or [""]
    servers, parts = zip(*map(settings.parse_server, urls), strict=True)
    # As in NATS's own tools, a URL may hold user:password@ or token@.
    login = next((part for part in parts if part.username), parts[0])
    first, second = (text and unquote(text) for text in (login.username, login.password))
    password = read_secret(nats_password_file, "PREDINF_NATS_PASSWORD") or second
    username = nats_username or (first if password else None)
    token = read_secret(nats_token_file, "PREDINF_NATS_TOKEN") or (None if password else first)
    if bool(username) != bool(password):
        raise UserError("--nats-username and its password must be given together")
    if nats_key_file and not nats_cert_file:
        raise UserError("--nats-key-file was given with no --nats-cert-file")
    secure = nats_ca_file or nats_cert_file or any(part.scheme == "tls" for part in parts)
    tls = tls_context(nats_ca_file, nats_cert_file, nats_key_file) if secure else None
    credentials = _read_credentials(nats_creds_file) if nats_creds_file else None
    return settings.Nats(servers, username, password, token, credentials, tls)


def _read_credentials(path: Path) -> str:
    """Checked here, because nats-py loops for ever on a file that lacks a JWT."""
    text = f"{read_text(path)}\n"
    if not (_JWT.search(text) and _SEED.search(text)):
        raise UserError(f"{path} is not a NATS credentials file, with a user's JWT and seed")
    return text


def _check_name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,32}", text):
        raise ValueError("use 1 to 32 letters, digits, - or _")
    return text


@option_group(
    "shape",
    option(
        "--cluster",
        type=_check_name,
        metavar="NAME",
        default=settings.Shape.name,
        help="The start of every stream, bucket and subject name in NATS.",
    ),
    option(
        "--partitions",
        type=click.IntRange(1, settings.MAX_PARTITIONS),
        help=f"Fixed when the cluster is created.  [default: {settings.DEFAULT_PARTITIONS}]",
    ),
    option(
        "--replicas",
        type=click.IntRange(1, 5),
        help="Copies in JetStream; fixed likewise.  [default: 3, or 1 on a lone server]",
    ),
    option(
        "--lease-seconds",
        type=click.IntRange(2, 600),
        help="How long a lost worker keeps its partitions; fixed likewise.  "
        f"[default: {settings.DEFAULT_LEASE_SECONDS}]",
    ),
    option(
        "--device-levels",
        type=click.IntRange(settings.GUESS_LEVELS, settings.ALL_LEVELS),
        metavar="N",
        help="Topics that share their first N levels are one device, and are learned together; "
        "fixed likewise.  [default: 0, which guesses]",
    ),
    option(
        "--log-megabytes",
        type=click.IntRange(1, 1 << 30),
        help=f"Set the size of the log.  [default: {settings.DEFAULT_LOG_MEGABYTES}]",
    ),
)
def shape_options(
    cluster: str,
    partitions: int | None,
    replicas: int | None,
    lease_seconds: int | None,
    device_levels: int | None,
    log_megabytes: int | None,
) -> settings.Shape:
    return settings.Shape(
        cluster, partitions, replicas, log_megabytes, lease_seconds, device_levels
    )
