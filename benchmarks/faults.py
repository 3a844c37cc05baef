"""Alarms on real series with labelled faults, on healthy appliances, and on a simulated home."""

import json
import runpy
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from benchmarks.report import Row
from predinf_stream import Stream

DAY = 86_400
HOME_SEEDS = (11, 12)  # The detector was developed on 1 and 2.
TARGETS = {  # The least that will do, or minus the most.
    "ucr F1": 0.271,
    "nasa F1": 0.593,
    "wsd F1": 0.506,
    "aiops F1": 0.546,
    "mean F1": 0.62,
    "ucr highest score is the fault": 0.72,
    "home alarms in the first week": -2,
    "home alarms a week later on": -0.4,
}


def run(shared: Path, quick: bool) -> Iterator[Row]:
    score = runpy.run_path(str(shared / "fault_score.py"))["score"]
    # The constants were chosen on three files in four, in the order of their names.
    results = {}

    def detect(values, times):
        if (key := values.tobytes()) not in results:
            steps = Stream().extend(values, times)
            results[key] = steps.anomaly_score, steps.alarm
        return results[key]

    with subset(shared, slice(3, None, 4)) as folder:
        held_out = score(detect, Path(folder))
    whole = held_out if quick else score(detect, shared / "data" / "faults")
    for name, target in TARGETS.items():
        figure = whole[name]
        wanted = f"{target} or more" if target > 0 else f"at most {-target}"
        met = figure >= target if target > 0 else figure <= -target
        yield Row(name, f"{figure:.3f}", f"held-out quarter {held_out[name]:.3f}", wanted, met)
    for seed in HOME_SEEDS[: 1 if quick else None]:
        yield healthy_home(shared, seed)


def subset(shared: Path, part: slice) -> tempfile.TemporaryDirectory:
    """A folder like data/faults, with only this part of each set."""
    folder = tempfile.TemporaryDirectory()
    for source in (shared / "data" / "faults").iterdir():
        (target := Path(folder.name) / source.name).mkdir()
        for path in sorted(source.glob("*.npz"))[part]:
            (target / path.name).symlink_to(path)
    return folder


def healthy_home(shared: Path, seed: int) -> Row:
    series = defaultdict(list)
    with tempfile.NamedTemporaryFile("r") as log:
        command = [sys.executable, shared / "cases" / "home.py", "28", log.name, str(seed)]
        subprocess.run(command, check=True, capture_output=True)
        for line in log:
            time, topic, payload = line.split(" ", 2)
            for field, value in json.loads(payload).items():
                series[topic, field].append((value, float(time)))
    start, alarms = min(readings[0][1] for readings in series.values()), 0
    for readings in series.values():
        stream = Stream()
        stream.extend(*zip(*readings, strict=True), report_silence=True)
        events = stream.take_events()
        alarms += sum(event.event == "start" and event.time > start + 7 * DAY for event in events)
    work = f"Alarms a week in weeks 2 to 4, {len(series)} healthy streams, seed {seed}"
    return Row(work, f"{alarms / 3:.1f}", target="at most 3", met=alarms <= 9)
