from datetime import datetime
from zoneinfo import ZoneInfo

from predinf_service.web.report import Report, Subject, render_report
from tests.support.firefox import firefox
from tests.support.page import CHARTS
from tests.support.programs import need_program

DRAWN = """document.querySelector("#%s canvas")?.getContext("2d")
    .getImageData(0, 0, 400, 200).data
    .some((level, i, all) => i %% 4 == 2 && level > all[i - 2] + 100)"""


async def test_the_page_and_a_report_work_in_firefox_outside_utc(home, tmp_path):
    tank = home.engine.streams["tank/level"]
    subject = Subject(tank.summary(), tank.stream, tank.history)
    saved = tmp_path / "report.html"
    saved.write_text(render_report(Report("tank", [subject], "Asia/Tokyo")), "utf-8")

    def clock(zone):
        return f"{datetime.fromtimestamp(tank.last_seen, ZoneInfo(zone)):%-I:%M:%S}"

    async with firefox(need_program("firefox-esr"), tmp_path, "Asia/Kathmandu") as tab:
        await tab.open(home.url)
        await tab.press("#attention li a")
        await tab.expect("#group", tank.stream.incident.reason)
        await tab.until(DRAWN % "members")
        await tab.press("#members h3 a")
        await tab.expect("#now", clock("Asia/Kathmandu"))
        for card in CHARTS:
            await tab.until(DRAWN % card)
        await tab.until("document.querySelector('#machine .state.lit')?.getBBox().width")
        await tab.press("#readings .u-over", drag=80)
        await tab.expect("#readings", "Paused")
        await tab.press("nav a[href='#/skipped']")
        await tab.expect("#skipped", "lamp/set")

        await tab.open(saved.as_uri())
        await tab.expect("#now", clock("Asia/Tokyo"))
        await tab.expect("footer", "Asia/Tokyo")
        await tab.until(DRAWN % "readings")
