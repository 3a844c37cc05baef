"""What the commands that ask a running daemon have in common."""

import json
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
