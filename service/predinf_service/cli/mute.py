"""`predinf mute`."""

from typing import TYPE_CHECKING

import click

from predinf_service.cli import options
from predinf_service.cli.asking import client_options, seconds_in
from predinf_service.common.filters import check_filter, matches_or_above
from predinf_service.common.text import counted, printable

if TYPE_CHECKING:
    from predinf_service.client.http import Client


@click.command()
@click.argument("pattern", metavar="[FILTER]", type=check_filter, required=False)
@click.option(
    "--for",
    "seconds",
    type=seconds_in,
    metavar="DURATION",
    default="1h",
    show_default=True,
    help="Such as 30m, 2h or 7d.",
)
@click.option("--off", is_flag=True, help="End this mute now.")
@options.config_option
@client_options
def mute(pattern: str | None, seconds: float, off: bool, client: "Client") -> None:
    """Hold back the alarms of some streams for a while. Learning goes on.

    FILTER is a stream, a device or an MQTT filter. With none, the mutes are listed.
    """
    from predinf_service.terminal.incidents import describe_mute

    if pattern is None:
        if off:
            raise click.UsageError("--off needs the FILTER that was muted")
        mutes = client.ask("mutes")["mutes"]
        click.echo("\n".join(map(describe_mute, mutes)) or "Nothing is muted.")
    elif off:
        client.ask("mutes", "DELETE", filter=pattern)
        click.echo(f"{printable(pattern)} is no longer muted.")
    else:
        click.echo(describe_mute(client.ask("mutes", "POST", filter=pattern, seconds=seconds)))
        names = (row["stream"] for row in client.ask("streams")["streams"])
        covered = sum(matches_or_above(pattern, name) for name in names)
        click.echo(f"It covers {counted(covered, 'stream')} just now.")
