import json

from tests.support.linked import breaking
from tests.support.programs import run_predinf
from tests.support.waiting import wait_until


def test_a_devices_links_are_listed_by_any_worker_and_outlive_their_own(deployment):
    workers = deployment.worker(), deployment.worker()
    deployment.connected_bridge()
    wait_until(lambda: [w.metric("predinf_worker_partitions") for w in workers] == [2, 2])
    rows = zip(*breaking("numbers", 600, 600, seed=3).values(), strict=True)
    deployment.broker.publish(("pump", json.dumps({"a": a, "b": b})) for a, b in rows)
    wait_until(lambda: any(worker.counts() for worker in workers))
    owner, other = workers if workers[0].counts() else workers[::-1]

    def listed(*stream):
        answer = run_predinf("links", *stream, "--json", "--http", other.url).stdout
        return [(k["source"], k["target"]) for k in json.loads(answer or "{}").get("links", ())]

    assert wait_until(listed) == listed("pump/a") == [("pump/a", "pump/b")]
    owner.stop()
    wait_until(other.counts)
    assert listed() == [("pump/a", "pump/b")]
