"""`predinf bridge`."""

from functools import partial

import click

from predinf_service.cli import options
from predinf_service.cli.cluster_options import nats_options, shape_options
from predinf_service.cluster.settings import Nats, Shape
from predinf_service.config.settings import Broker


@click.command()
@options.config_option
@options.broker_options
@options.subscribe_option
@options.client_id_option
@options.option(
    "--take-direct", is_flag=True, help="Take over predinf/in/# from a bridge that is retired."
)
@options.prefix_option
@nats_options
@shape_options
@options.log_option
def bridge(
    broker: Broker,
    subscribe: tuple[str, ...],
    client_id: str | None,
    take_direct: bool,
    prefix: str,
    nats: Nats,
    shape: Shape,
    log_level: str,
) -> None:
    """Carry MQTT messages into a cluster, and its results back.

    Several bridges can share a broker if their --subscribe filters do not overlap.
    """
    from predinf_service.cluster.bridge import carry
    from predinf_service.runtime import process

    main = partial(
        carry,
        broker=broker,
        filters=subscribe,
        client_id=client_id,
        take_direct=take_direct,
        prefix=prefix,
        nats=nats,
        shape=shape,
    )
    process.run(main, log_level)
