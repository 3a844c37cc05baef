"""What the commands that ask a running daemon have in common."""

import json
import re
from pathlib import Path
from typing import TYPE_CHECKING

import click

from predinf_service.cli.options import FILE, option, option_group, read_secret
from predinf_service.config.settings import Http

if TYPE_CHECKING:
    from predinf_service.client.http import Client


@option_group(
    "client",
    option(
        "--http",
        metavar="HOST:PORT",
        default="127.0.0.1:9464",
        help="The daemon's address, or that of any worker in a cluster.",
    ),
    option(
        "--http-token-file",
        type=FILE,
        help="Holds its token; or PREDINF_HTTP_TOKEN.",
    ),
)
def client_options(http: str, http_token_file: Path | None) -> "Client":
    from predinf_service.client.http import Client

    return Client(Http.parse(http, read_secret(http_token_file, "PREDINF_HTTP_TOKEN")))


json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")


def print_json(body: object) -> None:
    click.echo(json.dumps(body))


_SECONDS_IN = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_AMOUNT = (
    r"(\d+(?:\.\d+)?) *(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:ours?)?|d(?:ays?)?|w(?:eeks?)?) *"
)


def seconds_in(text: str) -> float:
    """
    >>> seconds_in("1h30m"), seconds_in("2 days")
    (5400.0, 172800.0)
    """
    plain = text.strip().lower()
    seconds = sum(float(n) * _SECONDS_IN[unit[0]] for n, unit in re.findall(_AMOUNT, plain))
    if not (re.fullmatch(f"({_AMOUNT})+", plain) and seconds > 0):
        raise ValueError(f"{text!r} is not a duration such as 45s, 30m, 2h or 7d")
    return seconds
