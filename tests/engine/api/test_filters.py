import contextlib
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from quarterdeck.engine.api import filters
from quarterdeck.engine.api.completion import stem_of
from quarterdeck.engine.api.errors import InvalidError
from quarterdeck.engine.api.events import EVENT_KEYS
from quarterdeck.engine.api.job_keys import JOB_KEYS

NOW = int(time.mktime((2025, 3, 4, 12, 0, 0, 0, 0, -1)))
ROWS = {
    "a": {"name": "fold-1", "user": "u01", "state": "RUNNING", "gpu": 4, "model": "a100"},
    "b": {"name": "Unfold", "user": "u02", "state": "PENDING", "gpu": 0, "mem": 16384},
    "c": {"name": "two words, 漢", "user": "u01", "state": "FAILED", "time": 5400},
    "d": {"name": "a[b]?", "user": "u03", "ended": NOW - 3600, "node": ("n1", "n2"), "watts": 1500},
}


def passing(words):
    clauses = filters.parse(words, JOB_KEYS, "u01", NOW)
    return "".join(name for name, row in ROWS.items() if filters.passes(clauses, row.get))


@pytest.mark.parametrize(
    ("words", "wanted"),
    [
        ("", "abcd"),
        ("FOLD", "ab"),
        ("fold*", "a"),
        ("[b]?", "d"),
        ("node:n[2-4,7]", "d"),
        ("node:n[3-4],m1", ""),
        ("user:me", "ac"),
        ("USER=U02", "b"),
        ("state:pend,fail", "bc"),
        ("user:me state:running gpu>0 fold*", "a"),
        ("-user:me", "bd"),
        ("!fold", "cd"),
        ("state!=running", "bcd"),
        ('"two words,"', "c"),
        ('name:"two words, 漢",unfold', "bc"),
        ('"user:me"', ""),
        ("gpu>0 | mem>1G", "ab"),
        ("user:me gpu>0|time>1h", "ac"),
        ("gpu:a100", "a"),
        ("gpu:0,4", "ab"),
        ("mem>=16G", "b"),
        ("mem>16GiB", ""),
        ("mem<16385", "b"),
        ("time<2h", "c"),
        ("time:1h30m", "c"),
        ("time:90", "c"),
        ("time:1:30:00", "c"),
        ("watts>=1.5kW", "d"),
        ("node:n2", "d"),
        ("ended<2h", "d"),
        ("ended>2h", ""),
        ("ended:2025-03-04", "d"),
        ("ended>2025-03-04", ""),
        ("ended<2025-03-04T11:01", "d"),
        ("user: - gpu> |", "abcd"),
    ],
)
def test_what_a_filter_lets_through(words, wanted):
    assert passing(words) == wanted


def test_an_unknown_value_is_neither_above_nor_below():
    assert (passing("gpu<1"), passing("gpu>=1"), passing("-gpu>=1")) == ("b", "a", "bcd")


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("usr:me", "no filter key 'usr'; did you mean user"),
        ("zzz>1", "there are id, name"),
        ("state:runing", "did you mean running"),
        ("mem>lots", "such as 512M or 16G"),
        ("time<1h5x", "such as 90s"),
        ("ended<2025-13-01", "such as 2h"),
        ("user>me", "write user:me"),
        ("x " * 201, "over 200 terms"),
    ],
)
def test_an_error_says_what_to_write(words, said):
    with pytest.raises(InvalidError, match=said):
        passing(words)


_PIECES = [*'-!|":,<>=* 19.[\\\n\udc80²', "mem", "ended", "state", "gpu", "user", "h", "2025-01-01"]


@given(st.lists(st.sampled_from(_PIECES), max_size=8).map("".join))
def test_any_text_is_a_filter_or_is_refused_in_words(words):
    assert words.startswith(stem_of(words, JOB_KEYS).before)
    with contextlib.suppress(InvalidError):
        assert set(passing(words)) <= set(ROWS)


def test_a_key_is_completed_and_then_its_value():
    stem = stem_of("gpu>0 -us", JOB_KEYS)
    assert [stem.with_key(key) for key in stem.keys(JOB_KEYS)] == ["gpu>0 -user:"]
    stem = stem_of("name:x,TW", JOB_KEYS)
    values = stem.values(["between", "two words", "one"])
    assert [stem.with_value(each) for each in values] == ['name:x,"two words"', "name:x,between"]
    assert stem_of("gpu:a1", JOB_KEYS).key.name == "model"


@pytest.mark.parametrize(("month", "day"), [(3, 28), (10, 31)])
def test_a_day_on_which_the_clocks_change_lasts_until_its_midnight(monkeypatch, month, day):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        midnight = int(time.mktime((2027, month, day + 1, 0, 0, 0, 0, 0, -1)))
        clauses = filters.parse(f"ended:2027-{month:02}-{day}", JOB_KEYS, "u01", NOW)
    time.tzset()
    assert filters.passes(clauses, {"ended": midnight - 1}.get)
    assert not filters.passes(clauses, {"ended": midnight}.get)


def test_me_is_the_caller_as_the_one_who_asked_too():
    clauses = filters.parse("by:me", EVENT_KEYS, "u01", NOW)
    assert [by for by in ("u01", "me") if filters.passes(clauses, {"by": by}.get)] == ["u01"]
