"""`predinf serve`."""

from functools import partial
from pathlib import Path

import click

from predinf_service.cli import options
from predinf_service.config.settings import DEFAULT_COMMIT_SECONDS, Broker, Http, Learning


@click.command()
@options.config_option
@options.broker_options
@options.subscribe_option
@options.client_id_option
@options.state_option
@options.option(
    "--commit-seconds",
    type=options.positive,
    metavar="SECONDS",
    default=DEFAULT_COMMIT_SECONDS,
    help="The longest that a reading waits to be stored. More spares an SD card.",
)
@options.http_options
@options.learning_options
@options.log_option
def serve(
    broker: Broker,
    subscribe: tuple[str, ...],
    client_id: str | None,
    state: Path,
    commit_seconds: float,
    http: Http,
    learning: Learning,
    log_level: str,
) -> None:
    """Run the daemon: learn every stream on a broker.

    Each option can also be a variable, such as PREDINF_BROKER, or a line of the --config file.
    """
    from predinf_service.runtime import process
    from predinf_service.serve import daemon

    main = partial(
        daemon.serve,
        broker=broker,
        filters=subscribe,
        client_id=client_id,
        state=state,
        learning=learning,
        http=http,
        commit_seconds=commit_seconds,
    )
    process.run(main, log_level)
