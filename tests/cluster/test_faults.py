"""Every fault in turn, under load, on three NATS servers, beside a single daemon."""

import signal

from predinf_service.store.database import open_database
from predinf_service.store.recovery import Recovery
from predinf_stream.machine.limits import BREAK
from tests.support.cluster import Deployment, stored_streams
from tests.support.daemon import Served
from tests.support.jetstream import NatsCluster
from tests.support.traffic import Traffic
from tests.support.waiting import wait_until

PARTITIONS = 8


def learned(stream):
    snapshot = stream.snapshot()
    return stream.n, [snapshot.symbols[code] for code in snapshot.window if code != BREAK]


def test_no_fault_loses_repeats_or_reorders_a_reading(tmp_path, start_mosquitto, compiled_kernels):
    broker, solo_broker = start_mosquitto(), start_mosquitto()
    traffic = Traffic([broker, solo_broker], streams=24, rate=500)

    def settle(*workers):
        """Wait until these workers share all the partitions, and have learned all sent so far."""
        wanted = traffic.counts()

        def caught_up():
            shares = [worker.metric("predinf_worker_partitions") for worker in workers]
            if sum(shares) != PARTITIONS or max(shares) - min(shares) > 1:
                return False
            counts = {name: n for worker in workers for name, n in worker.counts().items()}
            return all(counts.get(name, 0) > n for name, n in wanted.items())

        wait_until(caught_up, "the workers have caught up")

    with (
        NatsCluster(tmp_path / "nats", size=3) as nats,
        Deployment(broker, nats, "--partitions", PARTITIONS, "--lease-seconds", 2) as cluster,
        Served(solo_broker.url, tmp_path / "state") as solo,
    ):
        first, second, bridge = cluster.worker(), cluster.worker(), cluster.connected_bridge()
        solo.ready()
        with traffic:
            settle(first, second)
            third = cluster.worker()
            for _ in range(3):
                bridge.kill()
                bridge = cluster.connected_bridge()
            settle(first, second, third)

            first.kill()
            settle(second, third)

            second.send(signal.SIGSTOP)
            settle(third)
            second.send(signal.SIGCONT)
            second.wait_for_output("taken over while we were away")
            settle(second, third)

            nats.leader_of("predinf_log").stop(signal.SIGKILL)
            settle(second, third)

        wait_until(lambda: second.fleet_counts() == solo.counts() == traffic.counts())
        assert [each.stop() for each in (solo, bridge, second)] == [0, 0, 0]
        wait_until(lambda: third.counts() == traffic.counts(), "the last worker has everything")
        assert third.stop() == 0
        in_cluster = {name: learned(stream) for name, stream in stored_streams(nats).items()}

    with open_database(tmp_path / "state") as database:
        alone = {tracked.name: learned(tracked.stream) for tracked in Recovery(database)}
    assert in_cluster == alone == {name: (len(sent), sent) for name, sent in traffic.sent().items()}
