"""`predinf demo`."""

from functools import partial

import click
from click.core import ParameterSource

from predinf_service.cli import options
from predinf_service.common.errors import UserError
from predinf_service.config.settings import Broker


@click.command()
@click.option(
    "--rate",
    type=click.IntRange(1, 1_000),
    default=30,
    show_default=True,
    help="Readings a second from each sensor of symbols. The appliances send a sixth as many.",
)
@click.option(
    "--sensors-only",
    is_flag=True,
    help="Only publish the sensors, to the broker that the options below name.",
)
@options.broker_options
@options.prefix_option
def demo(rate: int, sensors_only: bool, broker: Broker, prefix: str) -> None:
    """Watch simulated sensors being learned. It needs no set-up.

    This starts a broker, the sensors and the daemon on free loopback ports, and keeps nothing.
    """
    from predinf_service.demo import stage
    from predinf_service.runtime import process

    if sensors_only:
        process.run(partial(stage.run_sensors, broker=broker, prefix=prefix, rate=rate), "error")
    elif click.get_current_context().get_parameter_source("broker") is ParameterSource.COMMANDLINE:
        raise UserError("the demo starts a broker of its own; add --sensors-only to use yours")
    else:
        child = f"{__package__}.demo_child"
        process.run(partial(stage.run_demo, rate=rate, child_module=child), "error")
