"""`predinf streams`."""

from typing import TYPE_CHECKING

import click

from predinf_service.cli import options
from predinf_service.cli.asking import client_options, json_option, print_json
from predinf_service.common.text import printable

if TYPE_CHECKING:
    from predinf_service.client.http import Client, Json

_SORTS = ("name", "attention", "n", "predictive_information", "entropy_rate", "states")
# Laying out a table takes about a millisecond a row, and nobody reads more than this.
_ROWS = 500


@click.command()
@click.option("--skipped", is_flag=True, help="List what was not learned, and why.")
@click.option("--search", metavar="TEXT", default="", help="Only names that hold this text.")
@click.option("--sort", type=click.Choice(_SORTS), default="name", help="Numbers: largest first.")
@click.option(
    "--limit", type=click.IntRange(min=1), help=f"The most rows.  [default: {_ROWS}; all in JSON]"
)
@json_option
@options.config_option
@client_options
def streams(
    skipped: bool, search: str, sort: str, limit: int | None, as_json: bool, client: "Client"
) -> None:
    """List the streams of a running daemon, or of a whole cluster."""
    limit = limit or (None if as_json else _ROWS)
    if skipped:
        body = client.ask("skipped")
        rows = [row for row in body["skipped"] if search.casefold() in row["name"].casefold()]
        body |= {
            "skipped": sorted(rows, key=lambda row: -row["count"])[:limit],
            "matched": len(rows),
        }
    else:
        body = client.ask("streams", search=search, sort=sort, limit=limit)
    if as_json:
        print_json(body)
    elif skipped:
        _print_skipped(body)
    else:
        _print_streams(body)
    for problem in client.problems():
        click.echo(printable(problem), err=True)


def _print_streams(body: "Json") -> None:
    from rich.console import Console

    from predinf_service.terminal import render

    if not body["total"]:
        click.echo("No streams yet. `predinf streams --skipped` lists what came and was left out.")
        return
    if body["streams"]:
        Console().print(render.streams_table(body["streams"]))
    counts = f"{body['total']:,} in all, {body['learning']:,} still learning"
    click.echo(f"Streams: {counts}, {body['incidents']:,} with an open incident.")
    _print_remainder(len(body["streams"]), body["matched"])


def _print_skipped(body: "Json") -> None:
    from rich.console import Console

    from predinf_service.terminal import render

    if not any(body["totals"].values()):
        click.echo("Nothing has been skipped.")
        return
    if body["skipped"]:
        Console().print(render.skipped_table(body["skipped"]))
    totals = (f"{count:,} {reason}" for reason, count in body["totals"].items() if count)
    click.echo(printable(f"Skipped in all: {', '.join(totals)}."))
    _print_remainder(len(body["skipped"]), body["matched"])


def _print_remainder(shown: int, matched: int) -> None:
    if not matched:
        click.echo("No name matches.")
    elif shown < matched:
        click.echo(f"Showing {shown:,} of {matched:,}; narrow with --search, or raise --limit.")
