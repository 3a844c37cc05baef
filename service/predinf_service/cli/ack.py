"""`predinf ack`."""

from typing import TYPE_CHECKING

import click

from predinf_service.cli import options
from predinf_service.cli.asking import client_options
from predinf_service.common.text import counted

if TYPE_CHECKING:
    from predinf_service.client.http import Client


@click.command()
@click.argument("name", metavar="ID")
@options.config_option
@client_options
def ack(name: str, client: "Client") -> None:
    """Mark an incident, or a whole group, as seen."""
    done = client.ask("ack", "POST", id=name)["acknowledged"]
    click.echo(f"Acknowledged {counted(len(done), 'incident')}.")
