"""`predinf backup`."""

from pathlib import Path

import click

from predinf_service.cli import options


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@options.config_option
@options.state_option
def backup(file: Path, state: Path) -> None:
    """Copy what has been learned to FILE. The daemon may be running."""
    from predinf_service.store.backup import await_next_commit, back_up

    await_next_commit(state)
    click.echo(f"Wrote {back_up(state, file):,} bytes to {click.format_filename(file)}.")
