"""`predinf show`."""

from typing import TYPE_CHECKING, Any

import click

from predinf_service.cli import options
from predinf_service.cli.asking import client_options, json_option, print_json
from predinf_service.cli.hierarchy import hierarchy_options

if TYPE_CHECKING:
    from predinf_service.client.http import Client


@click.command()
@click.argument("stream")
@hierarchy_options
@json_option
@options.config_option
@client_options
def show(stream: str, hierarchy: dict[str, Any] | None, as_json: bool, client: "Client") -> None:
    """Show what has been learned of one stream."""
    detail = client.ask("stream", name=stream)
    models = None if hierarchy is None else client.ask("hierarchy", name=stream, **hierarchy)
    if as_json:
        print_json(detail if models is None else detail | {"hierarchy": models})
    else:
        from rich.console import Console

        from predinf_service.terminal import render

        render.print_stream(Console(), detail, models)
