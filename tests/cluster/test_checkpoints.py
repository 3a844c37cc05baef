import random

import pytest

from predinf_service.cluster.bucket import Fenced
from predinf_service.cluster.checkpoints import BridgePosition, Checkpoints, Head, SlotContents
from predinf_service.cluster.log import LogWriter, trim
from predinf_service.cluster.records import FORMAT_VERSION, NewerClusterFormat, encode
from predinf_service.common.errors import UserError
from tests.support.cluster import always_gone, with_layout
from tests.support.jetstream import NatsCluster


async def never_gone(_worker):
    return False


async def save(checkpoints, sequence, slots):
    staged = {
        slot: await checkpoints.stage(slot, SlotContents([blob]), sequence)
        for slot, blob in slots.items()
    }
    await checkpoints.commit(staged, sequence, {"bridge": BridgePosition(sequence, sequence)})


async def test_a_partition_has_one_owner_until_it_is_released(nats):
    async def check(layout):
        first = await Checkpoints.claim(layout, 0, "first", never_gone)
        assert await Checkpoints.claim(layout, 0, "second", never_gone) is None
        await first.release()
        assert (await Checkpoints.claim(layout, 0, "second", never_gone)).head.owner == "second"

    await with_layout(nats, check)


async def test_a_former_owner_can_neither_overwrite_nor_remove_its_successors_state(nats):
    async def check(layout):
        former = await Checkpoints.claim(layout, 0, "former", always_gone)
        await save(former, 10, {1: b"kept", 2: b"old"})
        successor = await Checkpoints.claim(layout, 0, "successor", always_gone)
        await save(successor, 20, {2: b"new"})
        for attempt in (save(former, 30, {1: b"x", 2: b"x"}), former.release(), former.verify()):
            with pytest.raises(Fenced):
                await attempt
        await former.sweep()

        third = await Checkpoints.claim(layout, 0, "third", always_gone)
        assert (third.head.sequence, third.head.marks) == (20, {"bridge": BridgePosition(20, 20)})
        assert [(await third.read(slot)).streams for slot in (1, 2)] == [[b"kept"], [b"new"]]
        await third.sweep()
        assert len(await layout.states.keys()) == 2

    await with_layout(nats, check)


async def test_state_far_above_the_message_limit_is_saved_and_old_copies_go(nats):
    async def check(layout):
        checkpoints = await Checkpoints.claim(layout, 3, "owner", always_gone)
        for sequence in (1, 2, 3):
            blob = random.Random(sequence).randbytes(5_000_000)
            await save(checkpoints, sequence, {0: blob})
            await checkpoints.sweep()
        assert (await checkpoints.read(0)).streams == [blob]
        stored = await layout.connection.jetstream.stream_info("KV_predinf_states")
        assert stored.state.bytes < 5_100_000

    await with_layout(nats, check)


async def test_a_write_whose_answer_was_lost_is_recognised(nats):
    async def check(layout):
        revision = await layout.heads.swap("key", b"ours", 0)
        assert await layout.heads.swap("key", b"ours", 0) == revision
        with pytest.raises(Fenced):
            await layout.heads.swap("key", b"theirs", 0)

    await with_layout(nats, check)


async def test_a_newer_or_damaged_head_is_refused_and_left_alone(nats):
    async def check(layout):
        newer = encode(Head(version=FORMAT_VERSION + 1, slots="of another shape"))
        for partition, value, error in ((0, newer, NewerClusterFormat), (1, b"\xc1", UserError)):
            await layout.heads.swap(str(partition), value, 0)
            with pytest.raises(error):
                await Checkpoints.claim(layout, partition, "owner", always_gone)
            assert (await layout.heads.get(str(partition))).value == value

    await with_layout(nats, check)


async def test_what_is_kept_survives_a_restart_of_every_server(tmp_path):
    """nats-server 2.9.10 would empty both the log and the bucket here if either were purged."""

    async def write(layout):
        for partition in (0, 1, 0, 1):
            await LogWriter(layout).append(partition, b"batch")
        await trim(layout, [1, 3, 3])
        checkpoints = await Checkpoints.claim(layout, 0, "owner", always_gone)
        await save(checkpoints, 1, {1: b"kept", 2: b"old"})
        await save(checkpoints, 3, {2: b"new"})
        await checkpoints.sweep()

    async def read(layout):
        checkpoints = await Checkpoints.claim(layout, 0, "successor", always_gone)
        assert [(await checkpoints.read(slot)).streams for slot in (1, 2)] == [[b"kept"], [b"new"]]
        assert len(await layout.states.keys()) == 2
        info = await layout.connection.jetstream.stream_info(layout.log, ">")
        assert info.state.subjects == {"predinf.log.1": 2}

    servers = NatsCluster(tmp_path, size=3)
    for job in (write, read):
        with servers:
            await with_layout(servers, job)
