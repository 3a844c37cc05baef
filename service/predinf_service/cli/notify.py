"""`predinf notify`."""

import click

from predinf_service.cli import options
from predinf_service.common.errors import UserError


@click.command()
@options.config_option
@options.notify_options
def notify(notify_urls: tuple[str, ...]) -> None:
    """Send a test message to each notification URL."""
    from predinf_service.notify.targets import open_targets

    if not notify_urls:
        raise UserError("there is no URL to notify; set PREDINF_NOTIFY or pass --notify-file")
    failures = []
    for target in open_targets(notify_urls):
        if problem := target.send("predinf: test", ["Alarms will arrive here."], is_alarm=False):
            failures.append(f"could not notify {target.name}: {problem}")
        else:
            click.echo(f"Sent a test message to {target.name}.")
    if failures:
        raise UserError("; ".join(failures))
