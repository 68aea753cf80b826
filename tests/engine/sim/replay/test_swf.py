import codecs
import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from quarterdeck.engine.api.errors import InvalidError
from quarterdeck.engine.sim.replay import trace_file
from quarterdeck.engine.sim.replay.swf import read_swf
from quarterdeck.engine.sim.replay.trace_file import TraceFile
from support.traces import swf_line, swf_text, swf_trace

TEXT = swf_text(8, [(0, 50, 2, 60), (5, 10, 8, 20, 2)])


def read(*lines):
    return read_swf(TraceFile("t.swf", list(lines)))


def told(trace):
    """Each job as (submit, run_s, cpus, limit_s, user)."""
    return [
        (job.submit_time, *job.runs_s, spec.resources.tasks, spec.time_limit_s, job.request.user)
        for job in trace.jobs
        for spec in [job.request.spec]
    ]


def test_what_was_allocated_and_used_stands_in_for_an_unknown_request():
    trace = read(swf_line(1, 0, 50, -1, -1, allocated=3), swf_line(2, 0, 50, 2, 60, allocated=3))
    assert told(trace) == [(0, 50, 3, 50, "1"), (0, 50, 2, 60, "1")]


def test_a_run_over_its_limit_is_cut_to_it():
    assert told(read(swf_line(1, 0, 70, 1, 60))) == [(0, 60, 1, 60, "1")]


def test_jobs_that_cannot_be_replayed_are_counted_by_reason():
    trace = swf_trace(4, [(0, 0, 1, 9), (0, -1, 1, 9), (0, 5, 0, 9), (0, 5, 5, 9), (0, 5, 4, 9)])
    assert [job.ids for job in trace.jobs] == [("5",)]
    assert trace.skipped == {"no run time": 2, "no processors": 1, "wider than MaxProcs": 1}


def test_jobs_arrive_by_time_and_then_by_number():
    trace = read(swf_line(10, 7, 1, 1, 1), swf_line(9, 7, 1, 1, 1), swf_line(11, 3, 1, 1, 1))
    assert [job.ids[0] for job in trace.jobs] == ["11", "9", "10"]


@pytest.mark.parametrize(
    "saved",
    [
        gzip.compress(TEXT.encode()),
        codecs.BOM_UTF8 + TEXT.replace("\n", "\r\n").encode(),
        TEXT.encode("utf-16"),
        TEXT.lower().replace(" ", "\t").encode(),
        b"; Computer: caf\xe9\n\n" + TEXT.replace(" 50 ", " 50.00 ").encode().rstrip(),
    ],
    ids=["gzip", "windows", "utf-16", "tabs and lower case", "latin-1 and decimals"],
)
def test_a_trace_reads_the_same_however_it_was_saved(tmp_path, saved):
    (tmp_path / "t").write_bytes(saved)
    trace = read_swf(TraceFile.open(str(tmp_path / "t")))
    assert told(trace) == [(0, 50, 2, 60, "1"), (5, 10, 8, 20, "2")]
    assert trace.machine.found["pool"].cpus == 8


@pytest.mark.parametrize(
    "bad", ["3 9 -1 20", *(swf_line(3, 9, x, 1, 9) for x in ("x", "nan", "1e99"))]
)
def test_a_bad_line_is_named(bad):
    with pytest.raises(InvalidError, match=r"^t\.swf:4: "):
        read(*TEXT.splitlines(), bad)


def test_a_gzip_that_is_cut_short_is_refused(tmp_path):
    (tmp_path / "t.gz").write_bytes(gzip.compress(TEXT.encode())[:-12])
    with pytest.raises(InvalidError, match="cut short"):
        TraceFile.open(str(tmp_path / "t.gz"))


def test_the_size_limit_is_on_what_a_gzip_unpacks_to(tmp_path, monkeypatch):
    monkeypatch.setattr(trace_file, "TRACE_BYTES", 10_000)
    (tmp_path / "t.gz").write_bytes(gzip.compress(bytes(20_000)))
    with pytest.raises(InvalidError, match="holds over"):
        TraceFile.open(str(tmp_path / "t.gz"))


@given(st.lists(st.tuples(*[st.integers(-1, 12)] * 4)))
def test_every_job_is_kept_or_counted(jobs):
    trace = swf_trace(8, jobs)
    assert len(trace.jobs) + trace.skipped.total() == len(jobs)
    assert all(0 < run_s <= limit_s and 0 < cpus <= 8 for _, run_s, cpus, limit_s, _ in told(trace))


@given(st.lists(st.text(max_size=4) | st.floats().map(str) | st.integers().map(str), min_size=11))
def test_any_line_is_read_or_refused_by_its_number(words):
    try:
        trace = read(" ".join(words))
    except InvalidError as error:
        outcome = error.cause.startswith("t.swf:1: ")
    else:
        outcome = len(trace.jobs) + trace.skipped.total() <= 1
    assert outcome
