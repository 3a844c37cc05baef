"""The options that ask for the hierarchy of models, shared by `analyze` and `show`."""

from typing import Any

import click

from predinf_service.cli.options import option_group

_LENGTH = click.IntRange(min=1)


@option_group(
    "hierarchy",
    click.option("--hierarchy", is_flag=True, help="Show the best model of each size."),
    click.option("--past", type=_LENGTH, help="How many symbols those models look back."),
    click.option("--future", type=_LENGTH, help="How many symbols they predict."),
    click.option("--states", type=_LENGTH, help="Show the best with at most this many states."),
)
def hierarchy_options(
    hierarchy: bool, past: int | None, future: int | None, states: int | None
) -> dict[str, Any] | None:
    """The lengths and the size that were given, or None if no hierarchy was asked for."""
    given = {"past": past, "future": future, "states": states}
    chosen = {name: value for name, value in given.items() if value is not None}
    return chosen if hierarchy or chosen else None
