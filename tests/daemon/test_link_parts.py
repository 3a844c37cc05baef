"""The parts of the link that do no I/O."""

import itertools

import pytest
from paho.mqtt.client import topic_matches_sub

from predinf_service.common import filters
from predinf_service.mqtt.backlog import Backlog
from predinf_service.mqtt.gathering import GATHER_SECONDS, Gathering
from predinf_service.mqtt.inbox import Delivery, Inbox
from predinf_service.mqtt.packet_ids import PacketIds
from predinf_service.mqtt.receipts import Receipts, receipt_for


def test_covering_and_overlap_agree_with_the_topics_matched():
    def paths(levels, longest):
        lengths = range(1, longest + 1)
        return ["/".join(p) for n in lengths for p in itertools.product(levels, repeat=n)]

    topics = [*paths("abc", 4), "$SYS/a"]
    plain = paths(["a", "b", "+"], 2)
    patterns = ["#", "$SYS/#", *plain, *(f"{start}/#" for start in plain)]
    matched = {each: {t for t in topics if topic_matches_sub(each, t)} for each in patterns}
    for first, second in itertools.product(patterns, repeat=2):
        assert filters.overlap(first, second) == bool(matched[first] & matched[second])
        if filters.covers(first, second):
            assert matched[first] >= matched[second]
        elif (first, second) != ("+/#", "#"):
            assert not matched[first] >= matched[second], (first, second)


@pytest.mark.parametrize("text", ["", "a/#/b", "a+", "a/b#", "a\0", "$share/g/a", "x" * 2_000])
def test_bad_filters_are_refused(text):
    with pytest.raises(ValueError, match=r"topic|level|shared"):
        filters.check_filter(text)


def equal_readings(packet_ids):
    return [receipt_for(packet_id % 65_535 + 1, "door", b"open") for packet_id in packet_ids]


def test_only_what_was_stored_counts_as_a_repeat_after_a_crash():
    before = Receipts()
    assert all(before.accept(receipt, False) for receipt in equal_readings(range(10)))
    after = Receipts(before.save(6))
    after.connected(session_present=True)
    accepted = [after.accept(receipt, True) for receipt in equal_readings(range(3, 10))]
    assert accepted == [False] * 3 + [True] * 4


@pytest.mark.parametrize("stored", [10, 70_000])
def test_a_resent_run_longer_than_the_packet_ids_loses_nothing(stored):
    before = Receipts()
    for receipt in equal_readings(range(stored)):
        before.accept(receipt, False)
    after = Receipts(before.save(stored))
    after.connected(session_present=True)
    resent = equal_readings(range(stored - 5, 200_000))
    assert sum(after.accept(receipt, True) for receipt in resent) == 200_000 - stored


@pytest.mark.parametrize(
    ("confirmed", "session_present", "flagged", "is_new"),
    [(0, True, True, False), (1, True, True, True), (0, False, True, True), (0, True, False, True)],
)
def test_a_broker_may_reuse_a_packet_id_at_once(confirmed, session_present, flagged, is_new):
    receipts, [receipt] = Receipts(), equal_readings([0])
    receipts.accept(receipt, False)
    receipts.confirm(confirmed)
    receipts.connected(session_present)
    assert receipts.accept(receipt, flagged) == is_new


def test_a_repeat_may_come_after_newer_messages_and_after_another_crash():
    [old, new], first = equal_readings([0, 1]), Receipts()
    first.accept(old, False)
    second = Receipts(first.save(1))
    second.connected(session_present=True, may_resend_late=True)
    second.accept(new, False)
    second.confirm(1)
    third = Receipts(second.save(1))
    third.connected(session_present=True, may_resend_late=True)
    assert not second.accept(old, True)
    assert not third.accept(old, True)
    for number, receipt in enumerate(equal_readings(range(2, 40_000, 100)), 2):
        second.accept(receipt, False)
        second.confirm(number)
    assert second.accept(old, True)  # By now the id may have come round again.


@pytest.mark.parametrize(
    ("packet_ids", "dropped"),
    [
        ([*range(1, 20), 50], 30),
        ([*range(65_520, 65_536), 1, 2], 0),
        ([*range(65_500, 65_520), 200], 215),
        ([*range(1, 20), *range(1, 10), 20, 21], 0),  # The lowest free id.
        ([7, 4_000, 950, 31_000], 0),
    ],
)
def test_only_a_jump_in_counted_packet_ids_is_a_loss(packet_ids, dropped):
    ids = PacketIds()
    assert sum(ids.skipped_before(each, False) for each in packet_ids) == dropped


def test_a_full_window_means_behind_and_only_a_lasting_one_means_late():
    backlog, seen = Backlog(Inbox(), resumed=False), []
    for now, refilled in enumerate([20, 20, 20, 20, 3]):
        for _ in range(refilled):
            backlog.note_received()
        late = backlog.is_late(now * 0.4)
        backlog.note_ping_reply(backlog.acknowledged)
        backlog.note_acknowledged(refilled)
        seen.append((late, backlog.behind))
    assert seen == [(False, True)] * 3 + [(True, True), (True, False)]


def test_a_noisy_topic_neither_delays_nor_displaces_a_quiet_one():
    inbox = Inbox(limit=100_000)
    kept = sum(inbox.put(Delivery("noisy", b"%d" % i, False, 0.0)) for i in range(5_000))
    assert 100 < kept < 1_000
    assert inbox.put(Delivery("quiet", b"1", False, 1.0))
    assert inbox.put(Delivery("noisy", b"qos1", False, 1.0, receipt=1))
    assert {b"qos1", b"1"} <= {delivery.payload for delivery in inbox.take(4)}
    rest = [int(delivery.payload) for delivery in inbox.take(10_000)]
    assert rest == sorted(rest)
    assert (len(inbox), inbox.oldest()) == (0, None)


def test_one_off_topics_cannot_fill_memory():
    inbox = Inbox(limit=100_000)
    assert sum(inbox.put(Delivery(f"t/{i}", b"1", False, 0.0)) for i in range(5_000)) < 1_000


def waits(per_read, gap):
    """The share of reads followed by a wait. `per_read(waited)` is how many messages one brings."""
    gathering, now, waited, count = Gathering(), 1.0, False, 0
    for _ in range(1_000):
        now += max(gap, GATHER_SECONDS * waited)
        count += (waited := gathering.is_worthwhile(per_read(waited), now))
    return count / 1_000


def test_messages_are_left_to_gather_only_where_that_pays():
    assert waits(lambda waited: 4 if waited else 1, gap=0.001) > 0.99
    assert waits(lambda _: 1, gap=0.0002) < 0.03  # A sender that waits for each reply.
    assert waits(lambda _: 1, gap=0.1) == 0
    assert waits(lambda _: 500, gap=0.001) == 0
