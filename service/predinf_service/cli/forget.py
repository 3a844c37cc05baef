"""`predinf forget`."""

from typing import TYPE_CHECKING

import click

from predinf_service.cli import options
from predinf_service.cli.asking import client_options
from predinf_service.common.text import printable

if TYPE_CHECKING:
    from predinf_service.client.http import Client


@click.command()
@click.argument("stream")
@options.config_option
@client_options
def forget(stream: str, client: "Client") -> None:
    """Drop all that was learned of a stream, and its retained topics."""
    name = client.ask("stream", "DELETE", name=stream)["forgotten"]
    click.echo(f"Forgot {printable(name)}. If it reports again, it is learned afresh.")
