import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from quarterdeck.engine.api import limits
from quarterdeck.engine.api.errors import InvalidError
from quarterdeck.engine.api.spec import UNLIMITED, WHOLE_NODE
from quarterdeck.engine.slurm.units import (
    Gres,
    parse_count,
    parse_gpus,
    parse_gres,
    parse_memory,
    parse_time,
)

HUGE = "9" * 5000
near_misses = st.text("0159:-.,( )dhmsgbk²٣\x1c")


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("5", 300),
        ("5:30", 330),
        ("1:02:03", 3723),
        ("1-2", 93600),
        ("1-2:30", 95400),
        ("1-2:30:05", 95405),
        ("1-", 86400),
        ("UNLIMITED", UNLIMITED),
        ("infinite", UNLIMITED),
        ("-1", UNLIMITED),
        ("0", UNLIMITED),
        ("2h", 7200),
        ("90s", 90),
        ("1H30M", 5400),
        ("1.1h", 3960),
        ("2 days 30 min", 174600),
        ("0.1s", 1),
    ],
)
def test_reads_a_time(text, seconds):
    assert parse_time(text) == seconds


@pytest.mark.parametrize(
    "text", ["", "-", "-5", "1.5", "1h30", "5:", "1:2:3:4", "2w", "5ms", "3651-0", HUGE]
)
def test_refuses_what_is_not_a_time(text):
    with pytest.raises(InvalidError):
        parse_time(text)


@given(st.integers(1, limits.TIME_LIMIT_S))
def test_every_spelling_of_a_time_agrees(seconds):
    d, h, m, s = seconds // 86400, seconds // 3600 % 24, seconds // 60 % 60, seconds % 60
    spellings = [
        f"{d}-{h:02}:{m:02}:{s:02}",
        f"{seconds // 3600}:{m}:{s}",
        f"{seconds // 60}:{s}",
        f"{d}d{h}h{m}m{s}s",
    ]
    assert set(map(parse_time, spellings)) == {seconds}


@pytest.mark.parametrize(
    ("text", "mib"),
    [
        ("4000", 4000),
        ("4G", 4096),
        ("4g", 4096),
        ("4GB", 4096),
        ("4 GiB", 4096),
        ("1.5G", 1536),
        ("1T", 1 << 20),
        ("1K", 1),
        ("1025k", 2),
        ("0", WHOLE_NODE),
    ],
)
def test_reads_a_size(text, mib):
    assert parse_memory(text) == mib


@pytest.mark.parametrize("text", ["", "G", "-1", "4B", "4,000", "4.000", "1,5G", "4000T", HUGE])
def test_refuses_what_is_not_a_size(text):
    with pytest.raises(InvalidError):
        parse_memory(text)


@given(st.integers(0, 2**20))
def test_every_spelling_of_a_size_agrees(gib):
    spellings = [f"{gib}G", f"{gib}.0gb", f"{gib << 10}", f"{gib << 10}M", f"{gib << 20}K"]
    assert set(map(parse_memory, spellings)) == {gib << 10}


@pytest.mark.parametrize(
    ("text", "gpus"),
    [
        ("2", (None, 2)),
        ("0", (None, 0)),
        ("A100:2", ("a100", 2)),
        ("2080ti", ("2080ti", 1)),
        ("4090:2", ("4090", 2)),
        ("1g.10gb:28", ("1g.10gb", 28)),
    ],
)
def test_reads_gpus(text, gpus):
    assert parse_gpus(text) == gpus


@pytest.mark.parametrize("text", ["", "-1", "1.5", "a100:", ":2", "a100:x", "a:1,b:1", HUGE])
def test_refuses_what_is_not_gpus(text):
    with pytest.raises(InvalidError):
        parse_gpus(text)


def test_reads_gres_as_slurm_prints_it():
    assert parse_gres("gpu:ampere:6(S:0-1),gpu:1g.10gb:28(S:0,2),scratch:10G") == [
        Gres("gpu", "ampere", 6),
        Gres("gpu", "1g.10gb", 28),
        Gres("scratch", None, 10 << 30),
    ]


@given(st.from_regex(r"[a-z][a-z0-9_.]{0,9}", fullmatch=True), st.integers(0, 1000))
def test_a_model_and_a_count_come_back(model, count):
    assert parse_gpus(f"{model}:{count}") == (model, count)
    assert parse_gres(f"gpu:{model}:{count}") == [Gres("gpu", model, count)]


@given(near_misses | st.text())
def test_any_text_is_refused_or_within_limits(text):
    with contextlib.suppress(InvalidError):
        assert 0 <= parse_time(text) <= limits.TIME_LIMIT_S
    with contextlib.suppress(InvalidError):
        assert 0 <= parse_memory(text) <= limits.RESOURCE_COUNT
    with contextlib.suppress(InvalidError):
        assert 1 <= parse_count(text) <= limits.RESOURCE_COUNT
    with contextlib.suppress(InvalidError):
        assert 0 <= parse_gpus(text)[1] <= limits.RESOURCE_COUNT
    with contextlib.suppress(InvalidError):
        assert all(gres.count >= 0 for gres in parse_gres(text))
