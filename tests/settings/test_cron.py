from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from labelstore import InputError
from labelstore.settings import cron
from labelstore.settings.file import SettingsFile


def times(line, start, n, zone="UTC"):
    zone = ZoneInfo(zone)
    found = [datetime.fromisoformat(start).replace(tzinfo=zone).astimezone(UTC)]
    schedule = cron.parse(line)
    for _ in range(n):
        found.append(schedule.after(found[-1], zone))
    return [time.astimezone(zone) for time in found[1:]]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("0 0 * * 0", "Sun 03 00:00, Sun 10 00:00"),
        ("0 0 * * 7", "Sun 03 00:00, Sun 10 00:00"),
        ("0 0 * * 1", "Mon 04 00:00, Mon 11 00:00"),
        ("0 0 * * SAT-sun", "Sat 02 00:00, Sun 03 00:00, Sat 09 00:00"),
        ("0 0 5 * fri", "Tue 05 00:00, Fri 08 00:00"),  # either day
        ("0 0 */2 * fri", "Fri 15 00:00, Fri 29 00:00"),  # but both, after a star
        ("*/20 9-17/8 * * *", "Fri 01 09:00, Fri 01 09:20, Fri 01 09:40, Fri 01 17:00"),
        ("5,35 0 * jan *", "Fri 01 00:05, Fri 01 00:35, Sat 02 00:05"),
        ("*/60 0 1 jan-dec/3 *", "Thu 01 00:00, Thu 01 00:00, Fri 01 00:00"),  # Apr, Jul, Oct
        ("0 12 29 2 *", "Tue 29 12:00, Sun 29 12:00"),  # 2028 and 2032
        ("@daily", "Sat 02 00:00, Sun 03 00:00"),
        ("@every 90m", "Fri 01 01:30, Fri 01 03:00"),
    ],
)
def test_a_line_means_what_it_means_to_cron(line, expected):
    found = times(line, "2027-01-01", expected.count(",") + 1)
    assert ", ".join(f"{time:%a %d %H:%M}" for time in found) == expected


@pytest.mark.parametrize("line", ["0 2 * * *", "30 2 * * *", "0 0 * * *", "30 1 * * *"])
@pytest.mark.parametrize(
    "zone", ["Europe/Berlin", "America/New_York", "America/Santiago", "Australia/Lord_Howe"]
)
def test_daylight_saving_neither_doubles_nor_drops_a_daily_run(line, zone):
    days = [time.timetuple().tm_yday for time in times(line, "2026-12-31 23:00", 365, zone)]
    assert days == list(range(1, 366))


def test_a_skipped_time_is_still_due_just_after_the_clocks_went_forward():
    [found] = times("30 2 * * *", "2027-03-28 03:10", 1, "Europe/Berlin")
    assert f"{found:%d %H:%M}" == "28 03:30"


@pytest.mark.parametrize("start", ["2027-03-27 22:00", "2027-10-30 22:00"])
def test_an_hourly_job_keeps_its_pace_when_the_clocks_change(start):
    found = [time.astimezone(UTC) for time in times("15 * * * *", start, 10, "Europe/Berlin")]
    assert found == [found[0] + timedelta(hours=n) for n in range(10)]


@pytest.mark.parametrize(
    ("setting", "told"),
    [
        ('cron = "30 3 * *"', "minute, hour, day"),
        ('cron = "61 3 * * *"', "minute must be 0 to 59"),
        ('cron = "0 0 30 2 *"', "never comes"),
        ('cron = "*/0 * * * *"', "none of"),
        ('cron = "0 5-2 * * *"', "backwards"),
        ('timezone = "Mars/Olympus"', "time zone such as"),
        ('timezone = "Europe"', "time zone such as"),
        ('time_limit = "soon"', "its unit"),
        ('steps = ["tarin"]', "'train'"),
        ('steps = ["export"]', "needs a folder"),
        ('steps = ["train"]\ninbox = "in"', 'must include "import"'),
    ],
)
def test_a_job_that_cannot_run_is_refused_with_its_name(tmp_path, setting, told):
    (tmp_path / "settings").write_text(f"[jobs.weekly]\n{setting}\n")
    with pytest.raises(InputError, match=f"jobs.weekly.*{told}"):
        SettingsFile(tmp_path / "settings", tmp_path).read()
