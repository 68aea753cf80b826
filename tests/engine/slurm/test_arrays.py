import contextlib
import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from quarterdeck.engine.api.errors import InvalidError
from quarterdeck.engine.api.spec import ArraySpec, IndexRange
from quarterdeck.engine.slurm.arrays import format_array, format_ranges, parse_array

spans = st.builds(
    lambda first, more, step: IndexRange(first, first + more, step),
    st.integers(0, 60),
    st.integers(0, 20),
    st.integers(1, 4),
)


def indices(ranges):
    return [index for span in ranges for index in range(span.first, span.last + 1, span.step)]


@pytest.mark.parametrize(
    ("text", "normal"),
    [
        ("0-99:2%10", "0-98:2%10"),
        ("1,5,9", "1,5,9"),
        ("[0-4]", "0-4"),
        ("[0-4]%2", "0-4%2"),
        ("3,1,2, 2,", "1-3"),
        ("1-10,5-20", "1-20"),
        ("1-9:2,2-4", "1-5,7,9"),
        ("1-3%0", "1-3"),
        ("7-8:5", "7"),
        ("0-9999999,5-5000000", "0-9999999"),
        ("0-2147483647:1000", "0-2147483000:1000"),
    ],
)
def test_reads_and_normalises(text, normal):
    assert format_array(parse_array(text)) == normal


def test_reads_what_squeue_prints_for_pending_tasks():
    assert parse_array("[9201-10000%500]") == ArraySpec((IndexRange(9201, 10000),), 500)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not an array"),
        ("1-3%x", "not an array"),
        ("-1", "not an index"),
        ("1-$N", "not an index"),
        ("1[2]", "not an index"),
        ("5-1", "holds no index"),
        ("1-5:0", "holds no index"),
        ("2147483648", "too high"),
        ("0-2000000000", "2,000,000,001 tasks"),
        ("0-2000000000:2,1-2000000000:3", "overlap"),
        pytest.param("1," * 100_001, "100,000 ranges", id="many"),
    ],
)
def test_refuses_with_the_cause(text, cause):
    with pytest.raises(InvalidError, match=cause):
        parse_array(text)


@given(st.lists(spans, min_size=1, max_size=6))
def test_keeps_each_index_once_in_rising_ranges(given_ranges):
    array = parse_array(format_ranges(given_ranges))
    assert indices(array.ranges) == sorted(set(indices(given_ranges)))
    assert all(one.last < other.first for one, other in itertools.pairwise(array.ranges))
    assert parse_array(format_array(array)) == array


@given(st.text("0129-:,%[] x"))
def test_any_text_is_refused_or_has_a_task(text):
    with contextlib.suppress(InvalidError):
        assert parse_array(text).ranges
