"""What the demo shows: redrawn in place on a terminal, and printed now and then elsewhere."""

import time
from collections import defaultdict, deque
from typing import Self

from rich.console import Console, Group
from rich.live import Live
from rich.table import Column, Table
from rich.text import Text

from predinf_service.client.feed import Json
from predinf_service.common.text import printable
from predinf_service.config.settings import Broker
from predinf_service.terminal.render import streams_table

from .sensors import APPLIANCE_PERIOD, CHANGE_AFTER_READINGS, FAULT_AFTER_READINGS, SENSORS

_PRINT_SECONDS = 5.0
_ALARMS_SHOWN = 2
_PIPED_WIDTH = 120


class Screen:
    def __init__(self, broker: Broker, url: str) -> None:
        self._console = Console(markup=False, emoji=False, highlight=False)
        self._interactive = self._console.is_interactive
        if not self._console.is_terminal:
            self._console.width = _PIPED_WIDTH
        self._live = Live(console=self._console, auto_refresh=False)
        self._alarms: deque[str] = deque(maxlen=_ALARMS_SHOWN)
        self._machines: dict[str, str] = {}
        self._said, self._printed_at = "", 0.0
        self._address = f"Open {url}  (broker {broker}; Ctrl-C stops)"
        self.say("Starting a broker, simulated sensors and the daemon.")

    def announce(self) -> None:
        """Call it once the address answers. On a terminal, it heads each redrawing instead."""
        if not self._interactive:
            self.say(self._address)

    def say(self, sentence: str) -> None:
        if sentence != self._said:
            self._said = sentence
            self._console.print(sentence, soft_wrap=True)

    def note_alarm(self, line: str) -> None:
        if self._interactive:
            self._alarms.append(line)
        else:
            self.say(line)

    def note_machine(self, machine: Json) -> None:
        leaving: defaultdict[str, list[str]] = defaultdict(list)
        for edge in machine["edges"]:
            chance = f" {edge['probability']:.0%}" if edge["probability"] < 1 else ""
            leaving[edge["from"]].append(f"{edge['symbol']}{chance}→{edge['to']}")
        states = (f"{state}: {', '.join(edges)}" for state, edges in leaving.items())
        self._machines[machine["stream"]] = printable("  ".join(states))

    def show(self, summaries: list[Json], readings: int) -> None:
        plot = "demo/valve has changed its pattern, and the door of demo/freezer was left open."
        if (to_go := CHANGE_AFTER_READINGS - readings) > 0:
            plot = (
                f"demo/valve changes its pattern in {to_go} readings, but not how often it opens."
            )
        elif (to_go := FAULT_AFTER_READINGS - readings // APPLIANCE_PERIOD) > 0:
            plot = f"The door of demo/freezer will be left open in {to_go} readings."
        parts = Group(
            streams_table(summaries),
            "",
            self._findings(),
            Text(plot, "bold"),
            *(Text(line, "red") for line in self._alarms),
        )
        if self._interactive:
            self._live.start()
            self._live.update(Group(Text(self._address, "bold"), parts), refresh=True)
        elif time.monotonic() - self._printed_at >= _PRINT_SECONDS:
            self._printed_at = time.monotonic()
            self._console.print(parts)

    def _findings(self) -> Table:
        table = Table(
            Column("The truth", no_wrap=True), "The machine found", box=None, pad_edge=False
        )
        for sensor in SENSORS:
            if sensor.direct:
                found = Text(self._machines.get(sensor.name, ""), no_wrap=True, overflow="ellipsis")
                table.add_row(f"{sensor.name.removeprefix('demo/')}: {sensor.truth}", found)
        return table

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()
