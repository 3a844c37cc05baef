"""`predinf incidents`."""

import time
from typing import TYPE_CHECKING

import click

from predinf_service.cli import options
from predinf_service.cli.asking import client_options, json_option, print_json, seconds_in

if TYPE_CHECKING:
    from predinf_service.client.http import Client


@click.command()
@click.argument("name", metavar="[ID]", required=False)
@click.option("--stream", metavar="FILTER", help="Only these streams, or those below them.")
@click.option("--since", type=seconds_in, metavar="DURATION", help="Such as 12h or 7d.")
@click.option("--open", "only_open", is_flag=True, help="Only those that have not ended.")
@click.option("--alarms", is_flag=True, help="Leave out the notices.")
@click.option("--limit", type=click.IntRange(1, 5000), help="The most to list.  [default: 50]")
@json_option
@options.config_option
@client_options
def incidents(
    name: str | None,
    stream: str | None,
    since: float | None,
    only_open: bool,
    alarms: bool,
    limit: int | None,
    as_json: bool,
    client: "Client",
) -> None:
    """List what has gone wrong, newest first, one entry for each event.

    With an ID, show that group's incidents, or that incident's readings.
    """
    from rich.console import Console

    from predinf_service.terminal import incidents as render

    console = Console(highlight=False, soft_wrap=True)
    query = {
        "stream": stream,
        "since": since and time.time() - since,
        "open": "true" if only_open else None,
        "severity": "alarm" if alarms else None,
        "limit": limit,
    }
    if name and (detail := client.ask("incident", id=name))["group"] != name:
        return print_json(detail) if as_json else render.print_readings(console, detail)
    if as_json or name:
        found = client.ask("incidents", "GET", **query, group=name)
        return print_json(found) if as_json else render.print_members(console, found)
    found = client.ask("groups", "GET", **query | {"limit": limit or 50})
    return render.print_history(console, found, client.ask("mutes"))
