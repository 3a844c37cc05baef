"""Checks a file's streams, sends them one by one, and says what became of each."""

import secrets
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import msgspec
import numpy as np

from predinf_service.client.http import Client
from predinf_service.common.errors import UserError
from predinf_service.common.text import counted, printable
from predinf_service.decode.limits import MAX_IMPORTED_READINGS
from predinf_service.decode.times import EARLIEST
from predinf_service.files import Series
from predinf_service.incidents.devices import Devices
from predinf_service.incidents.records import Place

_PART_READINGS, _PART_BYTES = 20_000, 500_000
_CLOCK_SKEW_SECONDS = 600.0


def check_times(streams: Sequence[Series]) -> None:
    """Times tell which readings the daemon has already, and line up the daily cycle."""
    for series in streams:
        if series.times is None or series.times.max() < EARLIEST:
            raise UserError(f"{series.name} has no dates, which an import needs; see --time")
        if np.median(series.times[-3:]) > time.time() + _CLOCK_SKEW_SECONDS:
            raise UserError(f"{series.name} ends in the future; see --timezone and --date-order")


def send_all(
    client: Client,
    streams: Sequence[Series],
    live: Mapping[str, str],
    dry_run: bool,
    say: Callable[[str], None],
) -> None:
    devices = Devices()
    for series in streams:
        devices.add(series.name, series.topic)
    failures = []
    for series in streams:
        try:
            outcome = _send(client, series, devices, series.name not in live, dry_run)
        except UserError as error:
            client.ask("status")  # If the daemon has gone, there is no use in going on.
            outcome = f"not imported: {error}"
            failures.append(series.name)
        say(printable(f"{series.name}: {outcome}"))
    if new := sum(series.name not in live and series.name not in failures for series in streams):
        say(f"{counted(new, 'stream')} not yet live. If a name is wrong, see --as and --under.")
    if failures:
        raise UserError(f"{counted(len(failures), 'stream')} could not be imported")


def _send(client: Client, series: Series, devices: Devices, is_new: bool, dry_run: bool) -> str:
    whole = len(series.values)
    series = series.part(max(0, whole - MAX_IMPORTED_READINGS), whole)
    total = len(series.values)
    notes = ["new"] if is_new else []
    if total < whole:
        notes.append(f"the {whole - total:,} oldest are left out")
    if dry_run:
        return ", ".join([counted(total, "reading"), *notes])
    ticket = {"name": series.name, "upload": secrets.token_hex(8)}
    for offset, body in _parts(series, devices.place(series.name)):
        client.send("import", body, **ticket, offset=offset, total=total, create=int(is_new))
    outcome: dict[str, Any] = {}
    while not outcome.get("done"):
        outcome = client.ask("import", "GET", **ticket)
    if known := total - outcome["added"]:
        notes.append(f"{known:,} known already")
    if outcome["incidents"]:
        notes.append(counted(outcome["incidents"], "old incident"))
    return ", ".join([f"{counted(outcome['added'], 'reading')} learned", *notes])


def _parts(series: Series, place: Place) -> Iterator[tuple[int, bytes]]:
    assert series.times is not None
    offset, size = 0, _PART_READINGS
    while offset < len(series.values):
        rows = slice(offset, offset + size)
        values = series.values[rows]
        export = {
            "topic": series.topic,
            "place": place,
            "times": series.times[rows].tolist(),
            "values": values if isinstance(values, list) else values.tolist(),
            "merge_repeats": series.merge_repeats,
            "unit": series.unit,
        }
        if len(body := msgspec.msgpack.encode(export)) > _PART_BYTES:
            size //= 2
        else:
            yield offset, body
            offset += size
