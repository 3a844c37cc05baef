import asyncio

import pytest

from predinf_service.common.health import Counters, Health
from predinf_service.incidents.notifications import Notifications
from predinf_service.incidents.rows import Rows
from predinf_service.notify import sender
from predinf_service.notify.targets import open_targets
from tests.support.programs import error_line, run_predinf
from tests.support.receiver import SECRET, Receiver


@pytest.fixture
def receiver():
    with Receiver() as started:
        yield started


async def deliver_all(url, queue, counters=None):
    [target] = open_targets([url])
    queue.targets = [target.id]
    queue.retarget()
    health = Health(counters or Counters())
    job = sender.deliver(target, queue, lambda: asyncio.sleep(0), asyncio.to_thread, health)
    task = asyncio.create_task(job)
    while queue.waiting and not task.done():
        await asyncio.sleep(0.01)
    task.cancel()


def waiting(*texts):
    queue = Notifications(Rows())
    queue.targets = ["a mistyped URL"]
    for text in texts:
        queue.add("start", sender.time.time(), text)
    return queue


async def test_a_storm_becomes_one_message_that_accounts_for_everything(receiver):
    await deliver_all(receiver.url, waiting(*(f"fault {i}" for i in range(300))))
    [message] = receiver.messages
    assert message["title"] == "predinf: 300 started, 0 over"
    assert "fault 0" in message["message"] and "290 more" in message["message"]


def test_the_allowance_is_a_burst_and_then_a_trickle():
    allowance, sent = sender.Allowance(0.0), 0
    for second in range(3600):
        if allowance.available(second):
            allowance.spend()
            sent += 1
    assert 35 <= sent <= 40


async def test_a_refused_message_is_tried_again_in_order(receiver, monkeypatch, caplog):
    monkeypatch.setattr(sender, "_FIRST_RETRY_SECONDS", 0.01)
    receiver.status, counters = 503, Counters()
    delivery = asyncio.create_task(deliver_all(receiver.url, waiting("one", "two"), counters))
    while receiver.refused < 2:
        await asyncio.sleep(0.01)
    receiver.status = 200
    await delivery
    assert [message["message"] for message in receiver.messages] == ["one", "two"]
    assert counters.failures["notification"] == receiver.refused
    assert "status 503" in caplog.text and SECRET not in caplog.text


@pytest.mark.parametrize(
    ("form", "active"),
    [("text", "@everyone"), ("text", "\r"), ("html", "<a "), ("markdown", "[here](")],
)
async def test_a_sensors_text_stays_text(receiver, form, active):
    await deliver_all(
        f"{receiver.url}?format={form}", waiting("<a href=x> [here](y) @everyone\r\n")
    )
    [message] = receiver.messages
    assert "everyone" in message["message"] and active not in message["message"]


def test_the_test_command_sends_to_each_url_and_never_shows_one(receiver, tmp_path):
    with Receiver() as refusing:
        refusing.status = 401
        (tmp_path / "urls").write_text(f"# phones\r\n{receiver.url}\r\n\r\n {refusing.url} \r\n")
        result = run_predinf("notify", "--notify-file", tmp_path / "urls")
    assert receiver.titles() == ["predinf: test"]
    assert "URL 2 (JSON): it answered with status 401" in error_line(result)
    mistyped = run_predinf("notify", env={"PREDINF_NOTIFY": f"nosuch://{SECRET}"})
    assert "URL 1 is not one" in error_line(mistyped)
    assert SECRET not in result.stdout + result.stderr + mistyped.stderr
