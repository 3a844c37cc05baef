"""`predinf import`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from predinf_service.cli import options
from predinf_service.cli.asking import client_options
from predinf_service.cli.file_options import file_options
from predinf_service.common.filters import check_prefix
from predinf_service.common.text import printable

if TYPE_CHECKING:
    from predinf_service.client.http import Client

_WARNINGS_SHOWN = 10


def _renaming(text: str) -> tuple[str, str]:
    old, _, new = text.rpartition("=")
    if not (old and new):
        raise ValueError("give the file's name, then =, then the live name")
    return old, new


@click.command("import")
@click.argument("file", type=click.Path(allow_dash=True, path_type=Path))
@click.option(
    "--as",
    "renames",
    type=_renaming,
    metavar="OLD=NEW",
    multiple=True,
    help="The live name of one of the file's streams. May be repeated.",
)
@click.option("--under", type=check_prefix, metavar="TOPIC", help="The columns are its fields.")
@click.option(
    "--stream", "wanted", metavar="FILTER", multiple=True, help="Only these. May be repeated."
)
@click.option("--dry-run", is_flag=True, help="Only show the names that would be taught.")
@file_options
@options.config_option
@client_options
def import_(
    file: Path,
    renames: tuple[tuple[str, str], ...],
    under: str | None,
    wanted: tuple[str, ...],
    dry_run: bool,
    client: "Client",
    **reading: Any,
) -> None:
    """Teach a running daemon from an export or an MQTT log.

    Readings that it already has are skipped. Old incidents go to the history and alert nobody.
    """
    import msgspec

    from predinf_service.decode import Rules
    from predinf_service.files import Options, read_file
    from predinf_service.files.series import choose_series
    from predinf_service.importer import run
    from predinf_service.importer.names import live_names

    daemon = client.ask("rules")
    rules = msgspec.convert(daemon["rules"], Rules)
    path = None if str(file) == "-" else file
    contents = read_file(path, Options(rules=rules, prefix=daemon["prefix"], **reading))
    for warning in contents.warnings[:_WARNINGS_SHOWN]:
        click.echo(f"predinf: warning: {printable(warning)}", file=sys.stderr)
    live = {row["stream"]: row["kind"] for row in client.ask("streams")["streams"]}
    streams = live_names(choose_series(contents.series, wanted), dict(renames), under, live)
    run.check_times(streams)
    run.send_all(client, streams, live, dry_run, click.echo)
