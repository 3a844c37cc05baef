"""`predinf restore`."""

from pathlib import Path

import click

from predinf_service.cli import options
from predinf_service.common.text import printable


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@options.config_option
@options.state_option
def restore(file: Path, state: Path) -> None:
    """Go back to the backup in FILE. Stop the daemon first."""
    from predinf_service.store import backup

    replaced, damage = backup.restore(file, state)
    click.echo(f"Restored {click.format_filename(state)}.")
    if damage:
        click.echo(f"The backup is damaged ({printable(damage)}); the rest is sound.", err=True)
    if replaced:
        click.echo(f"What was there is now in {click.format_filename(replaced)}.")
