"""`predinf worker`."""

from functools import partial

import click

from predinf_service.cli import options
from predinf_service.cli.cluster_options import nats_options, shape_options
from predinf_service.cluster.settings import Nats, Shape
from predinf_service.config.settings import Http, Learning


@click.command()
@options.config_option
@nats_options
@shape_options
@options.http_options
@options.learning_options
@options.log_option
def worker(nats: Nats, shape: Shape, http: Http, learning: Learning, log_level: str) -> None:
    """Learn a share of a cluster's streams.

    Start and stop workers at any time. Give them all the same settings, but for --http.
    """
    from predinf_service.cluster.worker import work
    from predinf_service.runtime import process

    process.run(partial(work, nats=nats, shape=shape, learning=learning, http=http), log_level)
