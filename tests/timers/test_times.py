from collections import Counter
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from bdk.errors import InvalidError
from bdk.testing import run
from bdk.times import read_duration, read_instant
from bdk_runtime.timers.times import Cron, read_zone

CLOCK_CHANGES = [
    ("Europe/Paris", date(2025, 3, 30)),
    ("Europe/Paris", date(2025, 10, 26)),
    ("America/New_York", date(2025, 3, 9)),
    ("America/New_York", date(2025, 11, 2)),
    ("Australia/Lord_Howe", date(2025, 4, 6)),
    ("Australia/Lord_Howe", date(2025, 10, 5)),
    ("America/Santiago", date(2025, 4, 6)),
    ("America/Santiago", date(2025, 9, 7)),
]
hours = st.sampled_from([0, 1, 2, 3, 23])


def firings(cron, start, end):
    found = []
    while (start := cron.after(start)) <= end:
        found.append(start)
    return found


def around(day):
    middle = datetime(day.year, day.month, day.day, tzinfo=UTC).timestamp()
    return middle - 2 * 86_400, middle + 2 * 86_400


@settings(max_examples=200)
@given(st.sampled_from(CLOCK_CHANGES), hours, st.integers(0, 59))
def test_a_daily_time_fires_once_a_day_through_a_clock_change(change, hour, minute):
    zone, day = change
    local = [
        datetime.fromtimestamp(at, ZoneInfo(zone)) for at in firings(Cron(f"{minute} {hour} * * *", zone), *around(day))
    ]
    days = Counter(moment.date() for moment in local)
    assert set(days.values()) == {1}
    assert max(days) - min(days) == timedelta(days=len(days) - 1) >= timedelta(days=2)
    assert sum((moment.hour, moment.minute) != (hour, minute) for moment in local) <= 1


@settings(max_examples=100)
@given(
    st.sampled_from(CLOCK_CHANGES),
    st.sampled_from(["30 1 * * *", "0,30 2 * * *", "15 0-3 * * *", "45 23 * * *", "0 * * * *", "*/20 1,2 * * *"]),
    st.integers(900, 5000),
)
def test_the_firings_do_not_depend_on_when_a_server_restarts(change, expression, step):
    zone, day = change
    cron, (start, end) = Cron(expression, zone), around(day)
    expected = firings(cron, start, end + 2 * 86_400)
    assert expected == sorted(set(expected))
    for restart in range(int(start) + 86_400, int(end), step):
        assert cron.after(restart + 0.5) == next(at for at in expected if at > restart)


def test_an_hourly_schedule_keeps_to_elapsed_time():
    times = firings(Cron("@hourly", "europe/paris"), *around(date(2025, 10, 26)))
    assert times == [times[0] + 3600 * number for number in range(96)]


@pytest.mark.parametrize(
    "expression", ["", "* * * *", "* * * * * *", "61 * * * *", "0 0 31 2 *", "@reboot", "*/0 * * * *"]
)
def test_bad_expressions(expression):
    with pytest.raises(InvalidError, match="not a cron expression"):
        Cron(expression)


@pytest.mark.parametrize("zone", ["Mars/Olympus", "../etc/passwd", "", "Europe"])
def test_bad_zones(zone):
    with pytest.raises(InvalidError, match="not a time zone"):
        Cron("@daily", zone)


cron_fields = st.lists(st.sampled_from([*"*/-,#LW0179²", "31", "mon", "feb", "9" * 5000]), min_size=1, max_size=3)


@given(st.lists(st.just("*") | cron_fields.map("".join), min_size=5, max_size=5).map(" ".join) | st.text())
@example("9" * 5000 + " * * * *")
def test_any_cron_expression_fires_or_is_refused(expression):
    try:
        outcome = Cron(expression, "Europe/Paris").after(1.8e9) > 1.8e9
    except InvalidError as error:
        outcome = "is not a cron expression" in error.message
    assert outcome


@given(st.text("0123456789.٣ smhdwM-e") | st.text())
def test_any_duration_is_read_or_refused(text):
    try:
        outcome = read_duration(text) >= 0
    except InvalidError as error:
        outcome = "is not a duration" in error.message
    assert outcome


def test_durations_and_moments():
    given = ["90s", "1H30M", " 2 Days ", "1.5h", "45", 3, timedelta(minutes=1)]
    assert [read_duration(value) for value in given] == [90, 5400, 172_800, 5400, 45, 3, 60]
    for bad in ("", "soon", "-5m", "1h30", "3 months", "3M", "1M15d", True, float("inf"), float("nan"), 10**400):
        with pytest.raises(InvalidError, match="not a duration"):
            read_duration(bad)
    tokyo, paris = read_zone("Asia/Tokyo"), read_zone("Europe/Paris")
    assert read_instant("2030-01-01 09:00", "at", tokyo) == read_instant("2030-01-01t00:00z", "at", paris)
    for bad, cause in [
        ("2030-01-01", "needs a time zone"),
        ("x", "not a time"),
        ("0001-01-01T00:00+14:00", "range"),
    ]:
        with pytest.raises(InvalidError, match=cause):
            read_instant(bad, "at")


@pytest.mark.parametrize("age", ["30", "3M", "999999999w"])
def test_an_ambiguous_age_prunes_nothing(age, tmp_path):
    done = run("sessions", "prune", "--local", "--older-than", age, "--yes", cwd=tmp_path)
    assert (done.returncode, "Say how old" in done.stderr) == (2, True)
