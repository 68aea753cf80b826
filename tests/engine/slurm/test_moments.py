import time
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from quarterdeck.engine.api.errors import InvalidError
from quarterdeck.engine.api.spec import When
from quarterdeck.engine.api.text import visible
from quarterdeck.engine.slurm.moments import parse_moment

NOW = int(datetime(2026, 6, 20, 13, 5).timestamp())
BAD = "soon 16 25:00 13pm 2027-02-30 24.12.26 0001-01-01 now-1hour now+ now+1:30 now+999weeks"


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("now", 0),
        ("NOW+90", 90),
        ("now+1hour", 3600),
        ("now + 5 minutes", 300),
        ("now+1h30m", 5400),
        ("now+2weeks", 14 * 86400),
    ],
)
def test_now_is_left_to_the_engine(text, seconds):
    assert parse_moment(text) == When(seconds, relative=True)


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("16:00", "2026-06-20 16:00"),
        ("13:05", "2026-06-21 13:05"),
        ("4pm", "2026-06-20 16:00"),
        ("12:30 AM", "2026-06-21 00:30"),
        ("midnight", "2026-06-21 00:00"),
        ("noon", "2026-06-21 12:00"),
        ("teatime", "2026-06-20 16:00"),
        ("today 09:00", "2026-06-20 09:00"),
        ("tomorrow", "2026-06-21 00:00"),
        ("tomorrowT16:00", "2026-06-21 16:00"),
        ("fika tomorrow", "2026-06-21 15:00"),
        ("01/15", "2027-01-15 00:00"),
        ("0620", "2026-06-20 00:00"),
        ("12/24-18:00:30", "2026-12-24 18:00:30"),
    ],
)
def test_a_time_or_a_date_is_the_next_such(text, meant):
    assert parse_moment(text, NOW) == When(int(datetime.fromisoformat(meant).timestamp()))


@pytest.mark.parametrize("text", BAD.split())
def test_refuses_what_is_no_moment(text):
    with pytest.raises(InvalidError):
        parse_moment(text, NOW)


def test_tomorrow_keeps_its_hour_when_the_clocks_change(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        saturday_noon = int(datetime(2027, 3, 27, 12).timestamp())
        sunday_noon = parse_moment("noon", saturday_noon).seconds
    time.tzset()
    assert sunday_noon - saturday_noon == 23 * 3600


@given(
    st.datetimes(datetime(2000, 1, 1), datetime(2099, 12, 31)),
    st.sampled_from(["%FT%T", "%F %I:%M:%S %p", "%m/%d/%y-%T", "%m%d%y %T", "%T %m.%d.%y"]),
)
def test_every_spelling_of_a_moment_agrees(moment, form):
    meant = moment.replace(microsecond=0, fold=0)
    assert parse_moment(meant.strftime(form), NOW) == When(int(meant.timestamp()))


words = st.sampled_from(["now", "noon", "tomorrow", "pm", "days", "2027", *"+-:/.T 019\n٣"])


@given(st.lists(words).map("".join) | st.text())
def test_any_text_is_read_or_refused_in_one_line(text):
    try:
        message, seconds = "", parse_moment(text, NOW).seconds
    except InvalidError as error:
        message, seconds = str(error), 0
    assert visible(message) == message
    assert 0 <= seconds < 2**33
