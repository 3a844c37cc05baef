"""The options that say how to read a file."""

import click

from predinf_service.cli.options import Command

_DELIMITERS = {"tab": "\t", "\\t": "\t", "space": " "}


def _delimiter(text: str) -> str:
    delimiter = _DELIMITERS.get(text.lower(), text)
    if len(delimiter.encode()) != 1 or delimiter.isalnum() or delimiter in '"\r\n':
        raise ValueError("give one punctuation mark, or tab, or space")
    return delimiter


_OPTIONS = (
    click.option(
        "--format",
        type=click.Choice(["lines", "table", "json", "mqtt"]),
        help="What the file holds.",
    ),
    click.option("--encoding", metavar="NAME", help="Such as shift-jis or cp1251."),
    click.option("--delimiter", type=_delimiter, metavar="MARK", help="Such as , or ; or tab."),
    click.option(
        "--header",
        type=click.IntRange(0, 10_000),
        metavar="LINE",
        help="The heading's line; 0: none.",
    ),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option("--time", metavar="COLUMN", help="The column or key with the time, or none."),
    click.option("--date-order", type=click.Choice(["ymd", "dmy", "mdy"]), help="For 01/02/03."),
    click.option("--timezone", metavar="ZONE", help="For daily habits, and times that give none."),
    click.option(
        "--by", metavar="COLUMN", multiple=True, help="Names the stream. May be repeated."
    ),
    click.option(
        "--column",
        "columns",
        metavar="COLUMN",
        multiple=True,
        help="Has readings. May be repeated.",
    ),
)


def file_options(command: Command) -> Command:
    for add_option in reversed(_OPTIONS):
        command = add_option(command)
    return command
