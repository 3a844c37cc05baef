"""`predinf migrate`."""

from pathlib import Path

import click

from predinf_service.cli import options
from predinf_service.cli.cluster_options import nats_options, shape_options
from predinf_service.cluster.settings import Nats, Shape
from predinf_service.common.text import printable


@click.command()
@options.config_option
@options.state_option
@options.subscribe_option
@options.client_id_option
@options.prefix_option
@nats_options
@shape_options
def migrate(
    state: Path,
    subscribe: tuple[str, ...],
    client_id: str | None,
    prefix: str,
    nats: Nats,
    shape: Shape,
) -> None:
    """Copy a stopped daemon's state into a cluster.

    Run it before starting the bridge and the workers. Give it and the bridge the daemon's
    --subscribe and --client-id, and the bridge picks up what the broker has queued meanwhile.
    """
    import asyncio

    from predinf_service.cluster import migration

    outcome = asyncio.run(migration.migrate(state, nats, shape, prefix, subscribe, client_id))
    click.echo(f"Copied {outcome.copied} streams into the cluster {shape.name}.")
    if outcome.already_there:
        click.echo(f"Left {outcome.already_there} as they are, since the cluster has them already.")
    for sentence in outcome.damage:
        click.echo(f"Warning: {printable(sentence)}.")
    if outcome.client_id:
        click.echo(f"The bridge will carry on the daemon's MQTT session, {outcome.client_id}.")
    else:
        click.echo("The bridge has an MQTT session of its own already, and keeps it.")
