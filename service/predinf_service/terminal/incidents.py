"""Incidents in a terminal, from the JSON of /api/groups, /api/incidents and /api/incident."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from rich.console import Console

from predinf_service.common.text import counted, printable
from predinf_service.decode.times import EARLIEST, LATEST
from predinf_stream.phrases import duration

from .render import Json, moment, plain, table

_MEMBERS_SHOWN = 5


def local_moment(time: float) -> str:
    if not EARLIEST <= time < LATEST:
        return moment(time)
    return f"{datetime.fromtimestamp(time, UTC).astimezone():%Y-%m-%d %H:%M:%S %Z}"


def describe_mute(mute: Json) -> str:
    return f"{printable(mute['filter'])} is muted until {local_moment(mute['until'])}."


def print_history(console: Console, found: Json, mutes: Json) -> None:
    for group in found["groups"]:
        count = f", {counted(group['incidents'], 'incident')}" if group["incidents"] > 1 else ""
        _print_entry(console, group, f"{group['kind']}{count}")
    _print_rest(console, found, "groups")
    for mute in mutes["mutes"]:
        console.print(plain(describe_mute(mute)))


def print_members(console: Console, found: Json) -> None:
    for incident in found["incidents"]:
        _print_entry(console, incident, f"{incident['kind']}  {incident['stream']}")
    _print_rest(console, found, "incidents")


def print_readings(console: Console, incident: Json) -> None:
    _print_entry(console, incident, f"{incident['kind']}  {incident['stream']}")
    columns = [incident["readings"][key] for key in ("time", "value", "expected", "low", "high")]
    end = incident["end"]
    rows = [
        (
            local_moment(time),
            *("" if cell is None else cell for cell in cells),
            "*" if time >= incident["start"] and (end is None or time < end) else "",
        )
        for time, *cells in zip(*columns, strict=True)
    ]
    console.print(table("Time|Reading>|Expected>|Low>|High>|", rows) if rows else "No readings.")


def print_file_incidents(
    console: Console, groups: Sequence[Json], incidents: Iterable[Json]
) -> None:
    members: dict[str, list[Json]] = {}
    for incident in incidents:
        members.setdefault(incident["group"], []).append(incident)
    count = sum(map(len, members.values()))
    events = f" in {counted(len(groups), 'group')}" if len(groups) < count else ""
    console.print(
        f"{counted(count, 'incident')}{events}" if count else "No incidents", style="bold"
    )
    for group in groups:
        own = sorted(members[group["id"]], key=lambda each: each["severity"] != "alarm")
        indent = "  " * (len(own) > 1)
        if indent:
            span = _file_span({**own[0], **group})
            _print_lines(console, f"{span}  {group['severity']}", group["reason"])
        for each in own[:_MEMBERS_SHOWN]:
            head = f"{_file_span(each)}  {each['stream']}  {each['kind']}  {each['severity']}"
            _print_lines(console, indent + head, indent + each["reason"])
        if len(own) > _MEMBERS_SHOWN:
            console.print(f"  and {len(own) - _MEMBERS_SHOWN:,} more, which --json lists")


def _file_span(entry: Json) -> str:
    if entry["start"] is None:
        return f"reading {entry['reading']:,}"
    return f"{moment(entry['start'])} to {moment(entry['end']) or 'the end'}"


def _print_entry(console: Console, entry: Json, what: str) -> None:
    lasted = "OPEN" if entry["open"] else f"for {duration(max(0, entry['end'] - entry['start']))}"
    marks = [key for key in ("acknowledged", "muted", "imported") if entry[key]]
    marks += [f"labelled {entry['label']}"] if entry.get("label") else []
    head = f"{entry['id']}  {local_moment(entry['start'])}  {lasted}  {entry['severity']}  {what}"
    needs_attention = entry["open"] and entry["severity"] == "alarm" and not marks
    head += f"  ({', '.join(marks)})" if marks else ""
    console.print(plain(head, "bold red" if needs_attention else "bold"))
    for reason in filter(None, (entry["reason"], entry["end_reason"])):
        console.print(plain(f"  {reason}"))


def _print_lines(console: Console, head: str, reason: str) -> None:
    console.print(plain(head), soft_wrap=True)
    console.print(plain(f"  {reason}", "dim"), soft_wrap=True)


def _print_rest(console: Console, found: Json, key: str) -> None:
    if not found[key]:
        console.print("No incidents match." if found["total"] else "No incidents.")
    elif more := found["matched"] - len(found[key]):
        console.print(f"and {more:,} earlier; --limit shows more")
