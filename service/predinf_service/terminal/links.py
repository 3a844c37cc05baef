"""Links in a terminal, from the JSON of /api/links."""

from collections.abc import Sequence

from rich.console import Console

from predinf_service.terminal.render import Json, plain, table
from predinf_stream import phrases

_LINKS_SHOWN = 100


def print_links(console: Console, links: Sequence[Json], timed: bool = True) -> None:
    """Where readings have no times, lags count readings."""
    rows = (
        (
            link["source"],
            link["target"],
            phrases.duration(link["lag"]) if timed else f"{link['lag']:,.0f} back",
            f"{link['bits']:.3f}",
            plain("broken" if link["broken"] else "", "bold red"),
        )
        for link in links[:_LINKS_SHOWN]
    )
    console.print(table("Source|Predicts|Lag>|Bits>|", rows))
    if len(links) > _LINKS_SHOWN:
        console.print(f"and {len(links) - _LINKS_SHOWN:,} weaker ones, which --json lists")
    console.print("Links are predictive: they do not show a cause.", style="dim")
