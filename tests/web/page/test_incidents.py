import re
import time
from itertools import islice
from random import Random

from playwright.sync_api import expect

from predinf_service.demo.sensors import CHANGE_AFTER_READINGS, valve
from tests.support.page import BLUE, FITS, RED, drawn_in, expect_every_chart, listed
from tests.support.site import daily_cycle

A_TIME = re.compile(r"\d{4}, \d+:\d\d:\d\d\s[AP]M P[SD]T")
FAULTY = [*daily_cycle(1500), 90.0, 91.0]


def test_an_incident_is_explained_and_fits_a_phone_in_the_dark(phone, home):
    phone.emulate_media(color_scheme="dark")
    phone.goto(home.url)
    reason = home.engine.streams["tank/level"].stream.incident.reason
    expect(phone.locator("#attention li").first).to_contain_text(f"tank/level: {reason}")
    expect(phone.locator("#attention li").first).to_contain_text(A_TIME)
    expect(listed(phone)).to_have_count(5)
    assert phone.evaluate(FITS)
    listed(phone).first.click()
    expect(phone.get_by_role("alert")).to_have_text(reason)
    expect(phone.locator("#incidents")).to_contain_text("still open")
    expect_every_chart(phone)
    assert phone.evaluate(FITS)
    expect(phone.locator("body")).to_have_css("background-color", "rgb(15, 19, 26)")
    phone.locator("#theme").click()
    phone.reload()
    expect(phone.locator("body")).to_have_css("background-color", "rgb(245, 246, 248)")


def test_a_change_of_pattern_can_be_found_and_seen_long_afterwards(page, site):
    site.feed("valve", list(islice(valve(Random(1)), CHANGE_AFTER_READINGS + 1000)))
    first = site.get("/api/incidents", severity="alarm")["incidents"][-1]
    assert not first["open"]
    page.goto(site.url)
    expect(page.locator("#attention li", has_text=first["reason"])).to_contain_text(A_TIME)
    page.get_by_role("link", name=first["reason"]).click()
    expect(page.locator("#members")).to_contain_text(first["end_reason"])
    assert drawn_in(page, "#members", BLUE)[0] < drawn_in(page, "#members", RED)[0]
    page.locator("#members h3 a").first.click()
    assert 0.5 < drawn_in(page, "#information-history", RED)[0] < 0.7
    for when, loop in (("before", "shut"), ("now", "open")):
        labels = page.locator(f"#machine-{when} .label text")
        expect(labels).to_have_count(3)
        # Only the door rests at "shut", and only the press at "open".
        loops = page.locator(f"#machine-{when} .label.loop text")
        expect(loops).to_contain_text(loop)


def test_the_newest_alarm_comes_first_and_can_be_acknowledged_muted_and_labelled(page, site):
    site.feed("boiler/flow", FAULTY, every=60, until=time.time() - 7200)
    site.feed("tank/level", FAULTY, every=60)
    page.goto(site.url)
    expect(listed(page)).to_have_text(["tank/level", "boiler/flow"])
    alarms = page.locator("#attention li.alarm")
    expect(alarms.last).to_contain_text("still open after 2 h")
    alarms.first.get_by_role("button", name="Acknowledge").click()
    expect(alarms.first).to_contain_text("acknowledged")
    alarms.first.get_by_role("link").click()
    page.get_by_role("button", name="It was a fault").click()
    expect(page.locator("#group")).to_contain_text("labelled fault")
    page.get_by_role("button", name="Mute…").click()
    page.get_by_label("Stream or filter").fill("tank/le#")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("whole last level")
    page.get_by_label("Stream or filter").fill("tank/#")
    page.keyboard.press("Enter")
    expect(page.locator("#group")).to_contain_text("Muted tank/# until")
    found = site.get("/api/incidents", stream="tank/level", open="true")["incidents"][0]
    assert (found["acknowledged"], found["label"]) == (True, "fault")
    page.get_by_role("link", name="Incidents").click()
    page.get_by_role("searchbox").fill("flow boiler")
    expect(page.locator("#history ol")).not_to_contain_text("tank")
    expect(page.locator("#history li.alarm")).to_contain_text("boiler/flow")
    page.get_by_role("button", name="Unmute").click()
    expect(page.locator("#mutes")).to_have_count(0)
    assert site.get("/api/mutes")["mutes"] == []
