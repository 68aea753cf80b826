import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from quarterdeck.engine.api.errors import InvalidError
from quarterdeck.engine.api.spec import UNLIMITED, Resources
from quarterdeck.engine.sim.replay.sacct import is_sacct, read_sacct
from quarterdeck.engine.sim.replay.trace_file import TraceFile

DAY = "2025-03-04T"
JOB = {
    "JobID": "7",
    "JobName": "train",
    "User": "u01",
    "Account": "physics",
    "Partition": "gpu",
    "QOS": "normal",
    "Submit": f"{DAY}09:00:00",
    "Eligible": f"{DAY}09:00:00",
    "Start": f"{DAY}09:10:00",
    "End": f"{DAY}10:10:00",
    "Timelimit": "1-02:00:00",
    "AllocTRES": "billing=8,cpu=8,gres/gpu:a100=4,gres/gpu=4,mem=62.50G,node=2",
    "State": "COMPLETED",
}


def lines(*changes):
    rows = [JOB | change for change in changes]
    return ["|".join(rows[0]), *("|".join(row.values()) for row in rows)]


def read(text, as_pool=False):
    file = TraceFile("jobs.txt", text)
    assert is_sacct(file)
    return read_sacct(file, as_pool=as_pool)


def told(trace):
    return [(j.ids, j.submit_time, j.runs_s, j.request.user, j.request.spec) for j in trace.jobs]


def test_a_job_asks_for_what_it_held():
    (job,) = read(lines({})).jobs
    spec = job.request.spec
    assert (job.ids, job.runs_s, job.request.user) == (("7",), (3600,), "u01")
    assert (spec.partition, spec.account, spec.qos) == ("gpu", "physics", "normal")
    assert spec.time_limit_s == 26 * 3600
    assert spec.resources == Resources(
        nodes=2, tasks=8, memory_mib=32000, gpus_per_node=2, gpu_model="a100"
    )


def test_steps_are_no_jobs_and_unfinished_jobs_are_counted():
    trace = read(
        lines(
            {"JobID": "3_1", "State": "CANCELLED by 1001"},
            {"JobID": "3_1.batch", "User": "", "Timelimit": ""},
            {"JobID": "3_[2-9]", "Start": "Unknown", "End": "Unknown", "State": "PENDING"},
            {"JobID": "4", "Start": "None", "AllocTRES": "", "State": "CANCELLED by 0"},
            {"JobID": "5", "End": "Unknown", "State": "RUNNING"},
            {"JobID": "6", "End": JOB["Start"], "AllocTRES": "", "State": "CANCELLED by 0"},
        )
    )
    assert [job.ids for job in trace.jobs] == [("3_1",)]
    assert trace.skipped == {"never started": 2, "not ended": 1, "no run time": 1}


@pytest.mark.parametrize(
    ("text", "limit_s"), [("UNLIMITED", UNLIMITED), ("Partition_Limit", None), ("00:05:00", 300)]
)
def test_time_limits(text, limit_s):
    assert read(lines({"Timelimit": text})).jobs[0].request.spec.time_limit_s == limit_s


def test_a_job_arrives_when_it_became_eligible():
    trace = read(lines({"JobID": "1", "Eligible": f"{DAY}09:05:00"}, {"Eligible": "Unknown"}))
    first, second = trace.jobs
    assert (second.ids, second.submit_time - first.submit_time) == (("1",), 300)


def test_other_columns_serve_as_well():
    header = "jobidraw|uid|submit|start|elapsedraw|timelimitraw|ncpus|nnodes|"
    (job,) = read([header, "9|1001|1741078800|1741078860|0|5|2K|16|"]).jobs
    assert (job.submit_time, job.runs_s, job.request.spec.time_limit_s) == (1741078800, (1,), 300)
    assert job.request.spec.resources == Resources(nodes=16, tasks=2048)


def test_with_no_cluster_the_pool_is_the_most_cpus_ever_in_use():
    later = {"Start": JOB["End"], "End": f"{DAY}11:00:00"}
    trace = read(lines({}, {"AllocTRES": "cpu=3"}, later), as_pool=True)
    assert trace.machine.found["pool"].cpus == 11
    assert trace.jobs[0].request.spec.resources == Resources(tasks=8)


def test_an_export_that_a_spreadsheet_saved_reads_the_same():
    saved = io.StringIO()
    csv.writer(saved, lineterminator="\n").writerows([["Jobs in March"], JOB, JOB.values(), []])
    assert told(read(saved.getvalue().split("\n"))) == told(read(lines({})))


def test_missing_columns_are_named_with_the_command_that_gives_them():
    with pytest.raises(InvalidError, match=r"jobs.txt:1: .* User, Submit, .*--format=JobID,"):
        read(["JobID|JobName|Partition|Account|AllocCPUS|State|ExitCode"])


@pytest.mark.parametrize(
    "change", [{"Start": "03/04/25"}, {"Timelimit": "soon"}, {"User": ""}, {"End": JOB["Submit"]}]
)
def test_a_bad_row_is_named(change):
    with pytest.raises(InvalidError, match=r"^jobs\.txt:3: "):
        read(lines({}, change))


def test_a_delimiter_that_could_belong_to_either_of_two_columns_is_refused():
    with pytest.raises(InvalidError, match="15 fields, and the header 14"):
        read(lines({"Constraints": "a100|h100"}))


@given(st.text(st.sampled_from('a|," ')))
def test_a_jobs_name_never_shifts_its_columns(name):
    assert told(read(lines({"JobName": name}))) == told(read(lines({})))


@given(
    st.sampled_from(list(JOB)), st.text() | st.from_regex(r"[a-z/:]+=[-0-9.KG]*", fullmatch=True)
)
def test_any_cell_is_read_or_refused_by_its_line(column, cell):
    try:
        trace = read(lines({column: cell}))
    except InvalidError as error:
        outcome = error.cause.startswith("jobs.txt:2: ")
    else:
        outcome = all(job.runs_s[0] > 0 for job in trace.jobs)
    assert outcome
