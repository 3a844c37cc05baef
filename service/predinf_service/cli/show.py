"""`predinf show`."""

from typing import TYPE_CHECKING, Any

import click

from predinf_service.cli import options
from predinf_service.cli.asking import client_options, json_option, print_json, seconds_in
from predinf_service.cli.hierarchy import hierarchy_options

if TYPE_CHECKING:
    from predinf_service.client.http import Client


@click.command()
@click.argument("stream")
@click.option(
    "--after", type=seconds_in, metavar="DURATION", help="Forecast so far ahead: 30m, 2h."
)
@click.option("--until", metavar="VALUE", help="Say when this is next crossed, or next comes.")
@hierarchy_options
@json_option
@options.config_option
@client_options
def show(
    stream: str,
    after: float | None,
    until: str | None,
    hierarchy: dict[str, Any] | None,
    as_json: bool,
    client: "Client",
) -> None:
    """Show what has been learned of one stream."""
    detail = client.ask("stream", name=stream)
    if after is not None or until is not None:
        detail["forecast"] = client.ask("forecast", name=stream, after=after, until=until)
    models = None if hierarchy is None else client.ask("hierarchy", name=stream, **hierarchy)
    if as_json:
        print_json(detail if models is None else detail | {"hierarchy": models})
    else:
        from rich.console import Console

        from predinf_service.terminal import render

        render.print_stream(Console(), detail, models)
