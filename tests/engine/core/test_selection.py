import contextlib

from hypothesis import given
from hypothesis import strategies as st

from quarterdeck.engine.api.errors import InvalidError, NotFoundError
from quarterdeck.engine.core.jobs import Array, Job, Tasks
from quarterdeck.engine.core.selection import select
from quarterdeck.engine.core.shape import Amount, Shape

ARRAY = Array(((2, 11, 3), (12, 14, 1), (20, 30, 5)))
INDICES = [2, 5, 8, 11, 12, 13, 14, 20, 25, 30]
JOB = Job(7, "u", "n", "", 0, Shape(("p",), Amount(1)), array=ARRAY, tasks=Tasks.pending(10))


def test_positions_map_to_the_indices_that_the_user_chose():
    assert [ARRAY[position] for position in range(len(ARRAY))] == INDICES


@given(st.lists(st.tuples(st.integers(0, 35), st.integers(0, 35)), min_size=1, max_size=4))
def test_an_id_selects_each_index_in_its_ranges_once(ranges):
    wanted = [index for index in INDICES if any(low <= index <= high for low, high in ranges)]
    chosen = []
    with contextlib.suppress(NotFoundError):
        spans = select(JOB, f"7_[{','.join(f'{low}-{high}' for low, high in ranges)}]").spans
        chosen = [ARRAY[position] for span in spans for position in range(*span)]
    assert chosen == wanted


@given(st.text("0123456789_[],-x ٣", max_size=8))
def test_any_other_text_is_refused_in_words(suffix):
    with contextlib.suppress(InvalidError, NotFoundError):
        assert all(0 <= start < end <= 10 for start, end in select(JOB, f"7_{suffix}").spans)


def test_a_task_is_also_known_by_its_own_job_id():
    assert select(JOB, str(JOB.task_id(3))).label == "7_11"
