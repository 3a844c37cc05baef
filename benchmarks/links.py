"""Links: how many are found and how fast, what they cost a fleet, and their alarms."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
from tigramite.data_processing import DataFrame
from tigramite.independence_tests.parcorr import ParCorr
from tigramite.pcmci import PCMCI

from benchmarks.report import Row
from predinf_service.analyze.incidents import find_incidents
from predinf_service.analyze.learning import learn
from predinf_service.analyze.links import find_links
from predinf_service.decode import StreamRule
from predinf_service.files import Options, read_file
from predinf_stream import links
from predinf_stream.links.replay import replay
from tests.daemon.driving import catch_up, make_engine
from tests.support.linked import breaking, clock, network

FIRST_SEED = 200  # Constants were chosen on lower ones.


def run(shared: Path, quick: bool) -> Iterator[Row]:
    yield networks(
        range(FIRST_SEED, FIRST_SEED + (1 if quick else 20)), with_peer=1 if quick else 3
    )
    yield unlinked(50 if quick else 1000)
    yield engine_cost(20 if quick else 1000, 600 if quick else 2100)
    for kind in ("heater", "dead", "numbers", "symbols", "weak"):
        yield breaks(kind, range(FIRST_SEED, FIRST_SEED + (3 if quick else 50)))
    yield pump_rig(sorted((shared / "data/faults/skab").glob("*.csv"))[: 2 if quick else None])
    yield healthy_home(
        shared, 2 if quick else 28, range(FIRST_SEED, FIRST_SEED + (1 if quick else 3))
    )


def timed(call, *arguments):
    started = time.process_time()
    return call(*arguments), time.process_time() - started


def ours(values, times):
    return {(link.source, link.target) for link in links(values, times)}


def pcmci(values, _times):
    """Partial correlation, lags to 12, Bonferroni at 5%."""
    names = list(values)
    search = PCMCI(DataFrame(np.transpose(list(values.values()))), ParCorr())
    chances = search.run_pcmci(tau_min=1, tau_max=12, pc_alpha=0.01)["p_matrix"][:, :, 1:]
    found = chances.min(axis=2) < 0.05 / (len(names) * (len(names) - 1) * 12)
    return {(names[a], names[b]) for a, b in np.argwhere(found) if a != b}


def recovery(method, seeds):
    right = reported = seconds = 0
    for seed in seeds:
        values, times, truth = network(20, 20, 4032, seed)
        found, took = timed(method, values, times)
        right, reported = right + len(found & truth.keys()), reported + len(found)
        seconds += took
    return right / 20 / len(seeds), right / max(reported, 1), seconds / len(seeds)


def networks(seeds, with_peer) -> Row:
    own, peer = recovery(ours, seeds), recovery(pcmci, seeds[:with_peer])
    told = "{:.1%} found, {:.1%} true, in {:.2g} s".format
    return Row(
        f"20 links among 20 streams of 4,032 readings, {len(seeds)} networks",
        told(*own),
        f"PCMCI, on {with_peer}: {told(*peer)}",
        "85%, 90%, a tenth of the time",
        own[0] >= 0.85 and own[1] >= 0.9 and own[2] <= peer[2] / 10,
    )


def unlinked(count) -> Row:
    values, times, _ = network(count, 0, 4032, FIRST_SEED)
    found, seconds = timed(ours, values, times)
    share = len({name for pair in found for name in pair}) / count
    work = f"{count:,} streams that share only the day"
    return Row(work, f"{share:.1%} in a link, in {seconds:.0f} s", "", "1%", share <= 0.01)


def engine_cost(count, readings) -> Row:
    """The engine alone, with no broker or disk, so the daemon's share is smaller still."""
    values, times, _ = network(count, 0, readings, FIRST_SEED)
    engine, searching, started = make_engine(), 0.0, time.process_time()
    for at, now in enumerate(times.tolist()):
        for name, column in values.items():
            engine.ingest(f"{name}/value", b"%.4f" % column[at], False, now)
        engine.tick(now + 1)
        if at % 256 == 0:  # A daemon rations its refits too.
            catch_up(engine, now)
        while job := engine.links.next_job(now):
            found, seconds = timed(job.run)
            engine.links.finish(job, found)
            searching += seconds
        engine.take_journal(), engine.take_publications(), engine.take_outbox()
    total = time.process_time() - started
    name = f"{next(iter(values))}/value"
    _, recording = timed(lambda: [engine.links.record(name, 1.0, now) for now in times.tolist()])
    added = searching + recording * count
    growth = added / (total - added)
    linked = len({link["target"] for link in engine.links.listing()})
    return Row(
        f"The engine's CPU for those, over their first {readings:,} readings",
        f"+{growth:.0%}: {added / count / readings * 1e6:.1f} µs a reading; {linked} given a link",
        target="+25%",
        met=growth <= 0.25,
    )


def breaks(kind, seeds) -> Row:
    delays, early = [], 0
    for seed in seeds:
        broken_at = 1500 + 37 * (seed % 40)
        values = breaking(kind, broken_at + 300, broken_at, seed, lag=1 + seed % 7)
        results, _ = replay(values, dict.fromkeys(values, clock(broken_at + 300)))
        starts = [at for r in results.values() for at, e in r.events if e.event == "start"]
        early += any(at < broken_at for at in starts)
        delays.append(min((at - broken_at for at in starts if at >= broken_at), default=np.inf))
    share = np.mean(np.array(delays) <= 100)
    return Row(
        f"A broken link alarms within 100 readings: {kind}",
        f"{share:.0%} of {len(seeds)} runs, median {np.median(delays):.0f}; {early} too early",
        target="90%",
        met=bool(share >= 0.9),
    )


def pump_rig(paths) -> Row:
    """A fault is found by an alarm that starts in it, or within a minute of its end."""
    found, false = [0, 0], [0, 0]
    for path in paths:
        series = {each.name: each for each in read_file(path, Options()).series}
        label, _ = series.pop("anomaly"), series.pop("changepoint")
        first, last = label.times[np.flatnonzero(np.array(label.values, float))[[0, -1]]]
        for index, linked in enumerate((find_links([]), find_links(list(series.values())))):
            events = [
                (
                    each,
                    learn(
                        each, StreamRule("#"), 1.0, None, [], False, linked.replayed.get(name)
                    ).events,
                )
                for name, each in series.items()
            ]
            incidents = find_incidents(events, sources=linked.sources()).incidents
            alarms = [each for each in incidents if each["severity"] == "alarm"]
            true = {each["group"] for each in alarms if first <= each["start"] <= last + 60}
            found[index] += bool(true)
            false[index] += len({each["group"] for each in alarms} - true)
    return Row(
        f"SKAB, {len(paths)} runs, each one's sensors together",
        f"{found[1]} faults found, {false[1]} false groups",
        f"Alone: {found[0]} and {false[0]}",
        "More found, no more false",
        found[1] > found[0] and false[1] <= false[0],
    )


def healthy_home(shared: Path, days, seeds) -> Row:
    count = 0
    for seed in seeds:
        values, times = {}, {}
        with tempfile.TemporaryDirectory() as folder:
            log = Path(folder, "home.log")
            command = [sys.executable, shared / "cases/home.py", str(days), log, str(seed)]
            subprocess.run(command, check=True, capture_output=True)
            for line in log.read_text().splitlines():
                seconds, topic, payload = line.split(" ", 2)
                for key, value in json.loads(payload).items():
                    values.setdefault(f"{topic}/{key}", []).append(value)
                    times.setdefault(f"{topic}/{key}", []).append(float(seconds))
        results, _ = replay(values, {name: np.array(each) for name, each in times.items()})
        for result in results.values():
            kinds = ["end", *(event.event for _, event in result.events)]
            count += list(pairwise(kinds)).count(("end", "start"))
    weeks = days * len(seeds) / 7
    return Row(f"Link alarms in a healthy home of 186 streams, {weeks:.0f} weeks", f"{count}")
