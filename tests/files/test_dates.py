from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest

from predinf_service.common.errors import UserError

MOMENTS = [datetime(2021, 4, 8, 11, 30, tzinfo=UTC) + timedelta(hours=7 * row) for row in range(6)]
INDIA = timezone(timedelta(hours=5, minutes=30))


@pytest.fixture
def times(read):
    def times(cells, heading="time", **options):
        rows = (f"{cell}\t{index % 2}.5\n" for index, cell in enumerate(cells))
        return read(f"{heading}\tv\n{''.join(rows)}", **options).series[0].times.tolist()

    return times


@pytest.mark.parametrize(
    "style",
    [
        *("%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S.%fZ", "%Y-%m-%d %H:%M", "%Y/%m/%d %H:%M"),
        *("%Y.%m.%d %H:%M", "%d.%m.%Y %H:%M:%S", "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p"),
        *("%y.%m.%d %H:%M:%S", "%m/%d/%y %I:%M:%S %p", "%d %b %Y %H:%M", "%B %d, %Y %H:%M"),
        *("%d-%b-%y %H:%M", "%a, %d %b %Y %H:%M:%S GMT", "%Y%m%d%H%M%S", "%Y%m%dT%H%M"),
        *("%Y-%m-%d %H:%M:%S,000", "%Y-%m-%d %H:%M:%S UTC", "%d.%m.%Y, %H.%M"),
        lambda moment: moment.astimezone(INDIA).isoformat(),
        lambda moment: f"{moment.astimezone(INDIA):%d.%m.%Y %H:%M %z}",
        lambda moment: moment.astimezone(INDIA if moment.day % 2 else UTC).isoformat(
            " ", "minutes"
        ),
        lambda moment: moment.timestamp(),
        lambda moment: int(moment.timestamp()) * 10**3,
        lambda moment: int(moment.timestamp()) * 10**9,
        lambda moment: f"{moment.timestamp() / 86400 + 25569:.8f}",
    ],
)
def test_style(times, style):
    cells = [style(moment) if callable(style) else moment.strftime(style) for moment in MOMENTS]
    assert times(cells) == [moment.timestamp() for moment in MOMENTS]


def test_a_day_above_twelve_settles_the_order(times):
    assert times(["12/01/2024", "13/01/2024"]) == [1705017600, 1705104000]


@pytest.mark.parametrize(
    "cells", [["01/02/2024 10:00", "01/02/2024 11:00"], ["01/02/2024", "02/02/2024", "03/02/2024"]]
)
def test_an_order_that_nothing_settles_is_asked_for(times, cells):
    with pytest.raises(UserError, match=r"01/02/2024.*--date-order"):
        times(cells)
    assert times(cells, date_order="dmy")[0] - times(cells, date_order="mdy")[0] == 30 * 86400


def test_a_heading_may_give_the_offset_or_the_unit(times):
    assert times(["2021-04-08 02:00", "2021-04-08 03:00"], "Date Time, GMT+02:00")[0] == 1617840000
    assert times([0, 500, 1000], "Time (ms)") == [0, 0.5, 1]
    assert times([30000, 30001, 30002], "time_s") == [30000, 30001, 30002]


def test_times_of_day_run_on_through_midnight(times):
    assert times(["23:58", "23:59", "00:00"]) == [86280, 86340, 86400]


def test_a_zone_untangles_the_hour_that_comes_twice(times):
    cells = [
        f"2024-10-27 {clock}" for clock in ("01:30", "02:00", "02:30", "02:00", "02:30", "03:00")
    ]
    assert times(cells, timezone="Europe/Berlin") == [1729985400 + 1800 * row for row in range(6)]
    with pytest.raises(UserError, match="--timezone Berlin"):
        times(cells, timezone="Berlin")


def test_one_step_back_is_a_clock_being_set_and_keeps_its_place(times):
    seconds = [1700000000 + 60 * row - 600 * (row >= 20) for row in range(40)]
    assert times(seconds) == seconds


@pytest.mark.parametrize(
    ("summer", "winter", "options"),
    [
        (" CEST", " CET", {}),
        ("+02:00", "+01:00", {}),
        (" CEST", " CET", {"timezone": "Asia/Tokyo"}),
    ],
)
def test_zone_letters_and_offsets_give_the_times_and_the_zone(read, summer, winter, options):
    stamps = [f"02:20:00{summer}", f"02:40:00{summer}", f"02:00:00{winter}"]
    found = read("time,x\n" + "".join(f"2025-10-26 {each},1.5\n" for each in stamps), **options)
    assert found.series[0].times.tolist() == [1761438000, 1761439200, 1761440400]
    july = datetime(2025, 7, 1, tzinfo=ZoneInfo(found.timezone))
    assert july.utcoffset() == timedelta(hours=9 if options else 2)


def test_zone_letters_with_several_meanings_need_the_zone(read):
    text = "time,x\n2026-01-01 05:30:00 IST,1.5\n2026-01-01 05:31:00 IST,2.5\n"
    with pytest.raises(UserError, match=r"IST.*--timezone"):
        read(text)
    assert read(text, timezone="Asia/Kolkata").series[0].times[0] == 1767225600
