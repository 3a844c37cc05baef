"""`predinf label`."""

from typing import TYPE_CHECKING

import click

from predinf_service.cli import options
from predinf_service.cli.asking import client_options
from predinf_service.common.text import counted

if TYPE_CHECKING:
    from predinf_service.client.http import Client


@click.command()
@click.argument("name", metavar="ID")
@click.argument("verdict", type=click.Choice(["normal", "fault"]))
@options.config_option
@client_options
def label(name: str, verdict: str, client: "Client") -> None:
    """Say what an incident, or a whole group, really was.

    normal: the like of it no longer alarms. fault: it is never learned as normal.
    """
    done = client.ask("label", "POST", id=name, label=verdict)
    click.echo(f"Labelled {counted(len(done['labelled']), 'incident')} as {verdict}.")
    if unlearned := len(done["labelled"]) - len(done["learned"]):
        click.echo(
            f"For {counted(unlearned, 'incident')} the label is only recorded: "
            "the stream no longer remembers enough to learn from it."
        )
