"""Streams in a terminal, from the JSON of /api/streams, /api/stream and /api/hierarchy."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from predinf_service.common.text import printable
from predinf_service.decode.times import EARLIEST, LATEST
from predinf_service.terminal import modes
from predinf_stream import phrases

Json = Mapping[str, Any]

_STATES_SHOWN = 16
_WORDS_SHOWN = 4
_RARE = 0.005


def plain(value: object, style: str = "") -> Text:
    """A cell or a line that is never read as markup or as a control code."""
    return Text(printable(_number(value) if isinstance(value, float) else str(value)), style)


def moment(time: float | None) -> str:
    """A time in UTC, or in seconds where a file counts from its own start."""
    if time is None:
        return ""
    if not EARLIEST <= abs(time) < LATEST:
        return f"{time:,.10g} s"
    return f"{datetime(1970, 1, 1) + timedelta(seconds=time):%Y-%m-%d %H:%M:%S}"


def table(headings: str, rows: Iterable[Iterable[object]]) -> Table:
    """`headings` are separated by |, and one that ends in > is right-aligned."""
    result = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading in headings.split("|"):
        right = heading.endswith(">")
        result.add_column(
            heading.rstrip(">"), justify="right" if right else "left", overflow="fold"
        )
    for row in rows:
        result.add_row(*(cell if isinstance(cell, Text) else plain(cell) for cell in row))
    return result


def streams_table(summaries: Iterable[Json]) -> Table:
    """One row for each stream."""
    return table(
        "Stream|Readings>|Last>|Status|States>|I_pred>|Entropy rate>",
        (
            (
                row["stream"],
                f"{row['n']:,}",
                "" if row["value"] is None else row["value"],
                plain(row["incident"]["kind"], "bold red")
                if row.get("incident")
                else row["status"],
                row["states"],
                _bits(row["predictive_information"]),
                _bits(row["entropy_rate"]),
            )
            for row in summaries
        ),
    )


def skipped_table(rows: Iterable[Json]) -> Table:
    """What was not learned, and why."""
    cells = ((row["name"], row["reason"], f"{row['count']:,}") for row in rows)
    return table("Skipped|Reason|Count>", cells)


def print_stream(console: Console, detail: Json, hierarchy: Json | None = None) -> None:
    """Everything known about one stream."""
    console.print(plain(detail["stream"], "bold"))
    console.print(_facts([*_now(detail), *_measures(detail["information"])]))
    if detail["modes"]:
        rows = zip(
            (_share(mode["share"]) for mode in detail["modes"]),
            modes.mode_lines(detail),
            strict=True,
        )
        _section(console, "Modes", table("Time>|Mode, length (90%) and what follows", rows))
    _print_machines(console, detail)
    if detail["alarms"]:
        alarms = ((moment(a["time"]), a["event"], a["kind"], a["reason"]) for a in detail["alarms"])
        _section(console, "Alarms", table("Time (UTC)|Event|Kind|Reason", alarms))
    if hierarchy is not None:
        _print_blocks(console, detail["entropy_curve"])
        print_hierarchy(console, hierarchy)


def print_fits(console: Console, document: Json) -> None:
    """The model of each file of trials, and the test between two."""
    for detail in document["streams"]:
        kinds = detail["symbols"]
        shown = " ".join(kinds[:_STATES_SHOWN] + ["…"] * (len(kinds) > _STATES_SHOWN))
        size = f"{detail['trials']:,}, with {detail['n']:,} symbols of {len(kinds)} kinds: {shown}"
        measures = (fact for fact in _measures(detail["information"]) if fact[0] != "Learning")
        console.print(plain(detail["stream"], "bold"))
        console.print(_facts([("Trials", size), *measures]))
        _print_machines(console, detail)
        if "hierarchy" in detail:
            _print_blocks(console, detail["entropy_curve"])
            print_hierarchy(console, detail["hierarchy"])
        console.print()
    if found := document.get("difference"):
        verdict = f"p = {found['p_value']:.4f} if both are one process"
        gain = f"{_bits(found['bits'])} bits a symbol"
        console.print(_facts([("Difference", verdict), ("Knowing which saves", gain)]))
        rows = (
            (_word(edge["past"]), edge["symbol"], _share(edge["first"]), _share(edge["second"]))
            for edge in found["edges"]
        )
        _section(console, "Where they differ most", table("After|Comes|First>|Second>", rows))


def _print_machines(console: Console, detail: Json) -> None:
    if small := detail.get("small_machine"):
        title = (
            f"Small machine, which holds {_share(small['efficiency'])} of what"
            f" the last {small['past']} tell about the next {small['future']}"
        )
        _section(console, title, _machine(small, small.get("state")))
    if detail["machine"]["edges"]:
        _section(console, "Machine", _machine(detail["machine"], detail.get("state")))


def print_hierarchy(console: Console, hierarchy: Json) -> None:
    """The best model of each size, then the states of the one asked for, or else of the best."""
    best = hierarchy["best_states"]
    rows = (
        (
            model["states"],
            *(_bits(model[key]) for key in ("coding_rate", "predicted", "corrected", "gives_up")),
            "best" if model["states"] == best else "",
        )
        for model in hierarchy["models"]
    )
    _section(
        console,
        f"Models that predict the next {hierarchy['future']} from the last {hierarchy['past']}",
        table("States>|Keeps I(s;h)>|Predicts I(s;z)>|Corrected>|Gives up>|", rows),
    )
    fully = "less than" if hierarchy["fully_compressible"] else "all of"
    sentence = f"Compressibility: {hierarchy['compressibility']}."
    if best > 1:
        sentence += (
            f" Full prediction takes {fully} the past's {_bits(hierarchy['history_entropy'])} bits."
        )
    console.print(plain(sentence))
    model = hierarchy.get("model") or next(m for m in hierarchy["models"] if m["states"] == best)
    groups = (
        (
            _share(group["probability"]),
            ", ".join(map(_word, group["pasts"][:_WORDS_SHOWN])),
            _chances((_word(future), chance) for future, chance in group["futures"]),
        )
        for group in model["groups"][:_STATES_SHOWN]
    )
    _section(
        console,
        f"The {model['states']}-state model, which gives up {_bits(model['gives_up'])} bits",
        table("Share>|After|Comes", groups),
    )


def _section(console: Console, title: str, body: Table) -> None:
    console.print()
    console.print(plain(title, "bold"))
    console.print(body)


def _facts(facts: Iterable[tuple[str, str]]) -> Table:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="dim", no_wrap=True)
    grid.add_column(overflow="fold")
    for label, text in facts:
        grid.add_row(plain(label), plain(text))
    return grid


def _now(detail: Json) -> Iterable[tuple[str, str]]:
    prediction = detail["prediction"]
    yield "Readings", f"{detail['n']:,} ({detail['kind']}, {detail['status']})"
    if detail["value"] is not None:
        when = f" at {moment(detail['time'])}" if detail["time"] is not None else ""
        yield "Last", f"{plain(detail['value'])}{when}"
    if prediction["next"]:
        yield "Next", _outcome(prediction, prediction["next"])
    if detail["mode"]:
        yield "Mode", f"{detail['mode']}, with {modes.wait(detail['time_left'])} left"
    if forecast := detail.get("forecast"):
        yield from _forecast(forecast)
    if detail.get("mean_surprise_bits") is not None:
        yield "Mean surprise", f"{_bits(detail['mean_surprise_bits'])} bits a reading"
    if detail["incident"]:
        yield "Open incident", detail["incident"]["reason"]


def _forecast(found: Json) -> Iterable[tuple[str, str]]:
    unknown = "not known yet"
    if found["after"] is not None:
        text = _outcome(found, found["probabilities"]) if found["probabilities"] else unknown
        yield f"In {phrases.duration(found['after'])}", text
    if found["until"] is not None:
        wait = found["time_until"]
        yield f"Until {found['until']}", modes.wait(wait) if wait else unknown


def _outcome(prediction: Json, chances: Json) -> str:
    if prediction["expected"] is None or not prediction["interval"]:
        return _chances(chances.items())
    low, high = map(_number, prediction["interval"])
    return f"{_number(prediction['expected'])} (90% between {low} and {high})"


def _measures(found: Json) -> Iterable[tuple[str, str]]:
    low, high = map(_bits, found["interval"])
    bound = "at least " if found["lower_bound"] else ""
    yield "I_pred", f"{bound}{_bits(found['predictive_information'])} bits (95%: {low} to {high})"
    growth = found["growth"]
    if growth == "logarithmic" and found["growth_coefficient"] is not None:
        growth += f", {found['growth_coefficient']:.2f} log2 T"
    elif growth == "power" and found["growth_exponent"] is not None:
        growth += f", T^{found['growth_exponent']:.2f}"
    yield "Growth", growth
    rate = "{} to {}".format(*map(_bits, found["entropy_rate_interval"]))
    yield "Entropy rate", f"{_bits(found['entropy_rate'])} bits a reading (95%: {rate})"
    yield "Complexity", f"{_bits(found['statistical_complexity'])} bits in {found['states']} states"
    yield "States hold", f"{_share(found['representation_efficiency'])} of I_pred"
    learning = ["finished" if found["finished_learning"] else "not finished"]
    if found["effective_parameters"] is not None:
        learning.append(f"{found['effective_parameters']:.1f} effective parameters")
    if found["learning_efficiency"] is not None:
        learning.append(f"{_share(found['learning_efficiency'])} efficient")
    yield "Learning", ", ".join(learning)


def _machine(machine: Json, current: str | None) -> Table:
    states = sorted(machine["states"], key=lambda state: -state["probability"])
    rows: list[tuple[object, ...]] = [
        (
            plain(f"{state['id']} (now)", "bold") if state["id"] == current else state["id"],
            _share(state["probability"]),
            ", ".join(map(_word, state["pasts"][:2])),
            _chances(
                (f"{edge['symbol']} → {edge['to']}", edge["probability"])
                for edge in machine["edges"]
                if edge["from"] == state["id"]
            ),
        )
        for state in states[:_STATES_SHOWN]
    ]
    if len(states) > _STATES_SHOWN:
        rows.append((f"and {len(states) - _STATES_SHOWN} more",))
    return table("State|Share>|Typically after|Comes", rows)


def _print_blocks(console: Console, curve: Json) -> None:
    if not curve["lengths"]:
        return
    columns = (curve[key] for key in ("lengths", "entropy", "subextensive", "predictive_share"))
    rows = (
        (length, _bits(entropy), _bits(part), _share(share))
        for length, entropy, part, share in zip(*columns, strict=True)
    )
    _section(console, "Blocks of T symbols", table("T>|S(T)>|S1(T)>|I_pred/S>", rows))


def _chances(items: Iterable[tuple[str, float]]) -> str:
    likeliest = sorted(items, key=lambda item: -item[1])
    shown = [
        f"{name} {_share(chance)}" for name, chance in likeliest[:_WORDS_SHOWN] if chance >= _RARE
    ]
    return ", ".join(shown + ["…"] * (len(likeliest) > len(shown)))


def _word(symbols: Sequence[str]) -> str:
    return ("" if all(len(symbol) == 1 for symbol in symbols) else " ").join(symbols)


def _number(value: float) -> str:
    return f"{value:,.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:.6g}"


def _bits(value: float | None) -> str:
    return "" if value is None else f"{value:z.3f}"


def _share(value: float) -> str:
    return f"{value:.0%}" if value >= _RARE or value <= 0 else "<1%"
