"""`kill -9` at random moments under load: is any reading lost, or counted twice?"""

import random
import threading
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from benchmarks import rig
from benchmarks.report import Row


def load(probe: rig.Probe, sent: Counter[str], up: threading.Event, stop: threading.Event) -> None:
    """Mostly equal readings, where a redelivery is hardest to tell from the next message."""
    chance = random.Random(0)
    while not stop.wait(0.005 if up.is_set() else 0.1):
        names = [f"s{chance.randrange(20)}" for _ in range(chance.randrange(40))]
        probe.flood(
            (f"predinf/in/{n}", b'"off"' if chance.random() < 0.1 else b'"on"') for n in names
        )
        sent.update(names)


def survive(kills: int, version: str) -> tuple[Counter[str], Counter[str], int]:
    """The readings sent and counted for each stream, and the redeliveries recognised."""
    sent: Counter[str] = Counter()
    chance, up, stop, recognised = random.Random(1), threading.Event(), threading.Event(), 0
    with rig.broker() as mosquitto:
        probe = rig.Probe(mosquitto.port, replies=None)
        sender = threading.Thread(target=load, args=(probe, sent, up, stop), daemon=True)
        for kill in range(kills):
            with rig.serve(mosquitto, "--mqtt-version", version) as served:
                served.wait_for_output("connected" if kill % 10 < 9 else "serving")
                if kill == 0:
                    sender.start()
                up.set()
                time.sleep(chance.uniform(0, 0.3))
                recognised += int(served.metric("predinf_redeliveries_total"))
                time.sleep(chance.uniform(0, 1.5 if kill % 4 == 3 else 0.3))
            up.clear()
        stop.set()
        sender.join()
        probe.flood([("predinf/in/end", b"1")])
        with rig.serve(mosquitto, "--mqtt-version", version) as served:
            served.wait_for("end", 1)
            return sent + Counter(end=1), Counter(served.counts()), recognised


def run(shared: Path, quick: bool) -> Iterator[Row]:
    for version, kills in (("5", 3 if quick else 75), ("3.1.1", 3 if quick else 25)):
        sent, counted, recognised = survive(kills, version)
        yield Row(
            f"{kills} kills under load, MQTT {version}",
            f"of {sent.total():,} readings, {(sent - counted).total()} lost and "
            f"{(counted - sent).total()} counted twice; {recognised:,} redeliveries recognised",
            target="none lost, none twice",
            met=sent == counted,
        )
