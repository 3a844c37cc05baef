"""Fits one model to a file of trials, and tests it against a second file."""

import sys
from pathlib import Path
from typing import Any

import msgspec
from rich.console import Console

from predinf_service.common.errors import UserError
from predinf_service.engine.summary import READABLE_STATES
from predinf_service.files import Options
from predinf_service.files.trials import Trial, read_trials
from predinf_service.terminal import render
from predinf_service.web import views
from predinf_stream import compare, fit


def analyze_trials(
    paths: list[Path | None],
    options: Options,
    end: str | None,
    hierarchy: dict[str, int] | None,
    as_json: bool,
) -> None:
    """A path of None is standard input. Two paths are two conditions."""
    conditions = [read_trials(path, options) for path in paths]
    document: dict[str, Any] = {"streams": []}
    for path, trials in zip(paths, conditions, strict=True):
        try:
            document["streams"].append(
                _describe(path.stem if path else "stdin", trials, end, hierarchy)
            )
        except ValueError as error:
            raise UserError(f"{path or 'standard input'}: {error}") from None
    if len(conditions) == 2:
        try:
            document["difference"] = compare(conditions[0], conditions[1], end)
        except ValueError as error:
            raise UserError(str(error)) from None
    encoded = msgspec.json.encode(document)
    if as_json:
        sys.stdout.buffer.write(encoded + b"\n")
    else:
        render.print_fits(Console(highlight=False), msgspec.json.decode(encoded))


def _describe(
    name: str, trials: list[Trial], end: str | None, hierarchy: dict[str, int] | None
) -> views.Json:
    model = fit(trials, end)
    found, machine = model.information(), model.machine.to_dict()
    for edge in machine["edges"]:
        edge["interval"] = model.edge_intervals[edge["from"], edge["symbol"]]
    detail = {
        "stream": name,
        "trials": len(trials),
        "n": model.n,
        "symbols": model.symbols,
        "states": found.states,
        "predictive_information": found.predictive_information,
        "entropy_rate": found.entropy_rate,
        "information": found,
        "small_machine": model.small_machine().to_dict()
        if found.states > READABLE_STATES
        else None,
        "machine": machine,
        "entropy_curve": model.entropy_curve(),
    }
    if hierarchy is not None:
        detail["hierarchy"] = views.describe_hierarchy(model.snapshot(), **hierarchy)
    return detail
