"""`predinf links`."""

from typing import TYPE_CHECKING

import click

from predinf_service.cli import options
from predinf_service.cli.asking import client_options, json_option, print_json
from predinf_service.common.text import printable

if TYPE_CHECKING:
    from predinf_service.client.http import Client


@click.command()
@click.argument("stream", required=False)
@json_option
@options.config_option
@client_options
def links(stream: str | None, as_json: bool, client: "Client") -> None:
    """List which streams predict which, or the links to and from STREAM."""
    body = client.ask("links", name=stream)
    if as_json:
        print_json(body)
    elif body["links"]:
        from rich.console import Console

        from predinf_service.terminal.links import print_links

        print_links(Console(highlight=False), body["links"])
    else:
        click.echo("No links so far. The first search comes after a few hundred readings.")
    for problem in client.problems():
        click.echo(printable(problem), err=True)
