"""`predinf analyze`"""

import sys
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from predinf_service.cli.file_options import file_options
from predinf_service.cli.hierarchy import hierarchy_options
from predinf_service.cli.options import config_option, load_rules, prefix_option, sensitivity_option

_OUTPUT = click.Path(dir_okay=False, path_type=Path)


@click.command()
@click.argument("file", type=click.Path(allow_dash=True, path_type=Path), default="-")
@click.option("--json", "as_json", is_flag=True, help="Print the results as JSON.")
@click.option("--html", type=_OUTPUT, help="Write a self-contained web page.")
@click.option("--readings", type=_OUTPUT, help="Write each reading's results as CSV.")
@click.option("--details", is_flag=True, help="Show the machine of every stream.")
@click.option("--trials", is_flag=True, help="Fit one model to trials, one on each line.")
@click.option(
    "--end", metavar="SYMBOL", help="Trials are whole, as songs are: put this after each."
)
@click.option(
    "--compare",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Test whether these trials differ.",
)
@hierarchy_options
@click.option(
    "--stream", "wanted", metavar="FILTER", multiple=True, help="Only these. May be repeated."
)
@click.option("--kind", type=click.Choice(["symbol", "number"]), help="How to take the values.")
@click.option("--bins", type=click.IntRange(min=2), help="How many bins numbers fall into.")
@click.option(
    "--step",
    type=click.FloatRange(min=0, min_open=True),
    metavar="SECONDS",
    help="Learn one reading this often.",
)
@sensitivity_option
@file_options
@prefix_option
@config_option
def analyze(
    file: Path,
    as_json: bool,
    html: Path | None,
    readings: Path | None,
    details: bool,
    trials: bool,
    end: str | None,
    compare: Path | None,
    hierarchy: dict[str, int] | None,
    wanted: tuple[str, ...],
    kind: Any,
    bins: int | None,
    step: float | None,
    sensitivity: float,
    **reading: Any,
) -> None:
    """Learn the streams in a file, and list their incidents.

    FILE has one symbol or number on each line, or is CSV, TSV, JSON lines or an MQTT log.
    With no FILE, or with -, standard input is read.
    """
    path = None if str(file) == "-" else file
    if path is None and sys.stdin.isatty():
        raise click.UsageError("give a FILE to analyze, or pipe one in")

    from concurrent.futures import ThreadPoolExecutor

    import msgspec

    from predinf_service.decode import StreamRule
    from predinf_service.files import Options, read_file

    rules = load_rules()
    if forced := {key: v for key, v in {"kind": kind, "bins": bins, "step": step}.items() if v}:
        streams = (*rules.streams, StreamRule("#"))
        changed = tuple(msgspec.structs.replace(rule, **forced) for rule in streams)
        rules = msgspec.structs.replace(rules, streams=changed)
    options = Options(rules=rules, **reading)
    if trials or end is not None or compare:
        if html or readings or wanted or bins or step or kind == "number":
            raise click.UsageError(
                "trials are symbols with no times: leave out --html, --readings, --stream, "
                "--bins, --step and --kind"
            )
        from predinf_service.analyze.trials import analyze_trials

        analyze_trials([path, compare] if compare else [path], options, end, hierarchy, as_json)
        return
    with ThreadPoolExecutor(1) as pool:  # The compiler takes as long to load as a big file to read.
        pool.submit(import_module, "predinf_service.analyze.run")
        contents = read_file(path, options)

    from predinf_service.analyze import run

    request = run.Request(wanted, sensitivity, as_json, details, hierarchy, html, readings)
    run.analyze(path, contents, options, request)
