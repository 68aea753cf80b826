import gzip
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from quarterdeck.engine.api.spec import ArraySpec, IndexRange, Repeat, Resources
from quarterdeck.engine.core.cluster import (
    Backfill,
    Limits,
    Partition,
    Preemption,
    PreemptMode,
    Qos,
    Reservation,
)
from quarterdeck.engine.sim.replay.machine import Machine
from quarterdeck.engine.sim.replay.run import replay
from quarterdeck.engine.sim.replay.swf import read_swf
from quarterdeck.engine.sim.replay.trace import BLANK_SPEC, Request, Trace, TraceJob
from quarterdeck.engine.sim.replay.trace_file import TraceFile
from support.traces import shared, swf_trace

SIZE = 6
JOBS = st.lists(
    st.tuples(st.integers(0, 25), st.integers(1, 12), st.integers(1, SIZE), st.integers(0, 12)).map(
        lambda job: (job[0], job[1], job[2], job[1] + job[3])
    ),
    min_size=1,
    max_size=20,
).map(sorted)


def oracle_starts(jobs, backfill):
    """Second by second: a job starts if it fits, and doesn't delay the first that waits."""
    starts, now = {}, 0

    def free(time, column):
        return SIZE - sum(
            jobs[n][2]
            for n, at in starts.items()
            if now < at + jobs[n][1] and time < at + jobs[n][column]
        )

    def earliest(number):
        return next(time for time in range(now, now + 99) if free(time, 3) >= jobs[number][2])

    while len(starts) < len(jobs):
        blocked = None
        for number in (n for n, job in enumerate(jobs) if n not in starts and job[0] <= now):
            if jobs[number][2] > free(now, 1):
                blocked = number if blocked is None else blocked
            elif blocked is None:
                starts[number] = now
            elif backfill:
                promised = earliest(blocked)
                starts[number] = now
                if earliest(blocked) > promised:
                    del starts[number]
        now += 1
    return [starts[number] for number in range(len(jobs))]


def starts_under(policy, trace):
    return [job.start_time for job in replay(trace, trace.machine.under(policy)).served]


def job(submit_time, *runs_s, cpus=4, user="u01", **asked):
    spec = BLANK_SPEC.replace(resources=Resources(tasks=cpus), **{"time_limit_s": 1000, **asked})
    return TraceJob(Request(user, spec), submit_time, [f"{user}-{n}" for n in runs_s], runs_s)


def run(*jobs, **rules):
    pool = Machine.pool(4)
    return replay(Trace("t", jobs, None), Machine("m", replace(pool.cluster, **rules), pool.found))


def run_preempted(mode):
    low = Qos("low", preemption=Preemption(mode=mode))
    high = Qos("high", priority=9, preemption=Preemption(preempts=("low",)))
    return run(job(0, 100), job(30, 10, user="u02", qos="high"), qos=(low, high))


@given(JOBS, st.sampled_from([Backfill.EASY, Backfill.FCFS]))
def test_easy_and_fcfs_start_every_job_when_the_textbook_does(jobs, policy):
    assert starts_under(policy, swf_trace(SIZE, jobs)) == oracle_starts(jobs, policy == "easy")


@given(JOBS, st.sampled_from(Backfill))
def test_every_policy_serves_every_job_within_the_machine(jobs, policy):
    spans = list(zip(starts_under(policy, swf_trace(SIZE, jobs)), jobs, strict=True))
    for time, (submit_time, *_) in spans:
        assert time >= submit_time
        assert sum(cpus for at, (_, run_s, cpus, _) in spans if at <= time < at + run_s) <= SIZE


@pytest.mark.parametrize("site", ["KTH", "CTC"])
def test_easy_agrees_with_the_reference_on_a_public_trace(tmp_path, site):
    reference, path = shared("tools/reference-sim"), tmp_path / "slice.swf"
    whole = gzip.decompress(shared(f"data/traces/{site}-*").read_bytes())
    path.write_bytes(b"\n".join(whole.splitlines()[:3000]))
    expected = subprocess.check_output([sys.executable, reference, path, "--starts"], text=True)
    trace = read_swf(TraceFile.open(str(path)))
    served = replay(trace, trace.machine).served
    assert [f"{job.id},{job.start_time}" for job in served] == expected.split()


def test_the_figures_of_a_schedule_worked_by_hand():
    schedule = run(job(0, 100), job(0, 5, user="u02"), job(200, 50, cpus=1))
    assert schedule.summary() == (3, 33.3, 100, 100, 4.17)
    assert schedule.use(*schedule.period) == (105 / 200, None)
    served = (1, 5 / 105)
    assert schedule.fairness() == pytest.approx(sum(served) ** 2 / 2 / sum(x * x for x in served))


def test_an_array_keeps_its_throttle_and_each_task_its_own_run_time():
    schedule = run(job(0, 10, 20, 30, cpus=1, array=ArraySpec((IndexRange(1, 3),), throttle=2)))
    assert [(each.start_time, each.run_s) for each in schedule.served] == [
        (0, 10),
        (0, 20),
        (10, 30),
    ]


def test_a_requeued_job_starts_again_and_its_lost_work_counts_as_waiting():
    schedule = run_preempted(PreemptMode.REQUEUE)
    assert [(each.start_time, each.wait_s) for each in schedule.served] == [(41, 41), (31, 1)]
    assert schedule.preemptions == 1


def test_a_suspended_job_goes_on_where_it_stopped():
    schedule = run_preempted(PreemptMode.SUSPEND)
    assert [(each.start_time, each.wait_s) for each in schedule.served] == [(0, 10), (30, 0)]
    assert schedule.use(0, 110).cpus == 1


def test_a_job_that_preemption_cancels_is_counted():
    schedule = run_preempted(PreemptMode.CANCEL)
    assert [each.user for each in schedule.served] == ["u02"]
    assert schedule.left_out == {"the scheduler cancelled the job": 1}


def test_jobs_that_cannot_fit_are_counted_with_the_reason():
    schedule = run(job(0, 5, cpus=5), job(1, 5, cpus=5), job(2, 5))
    ((reason, count),) = schedule.left_out.items()
    assert (len(schedule.served), count) == (1, 2)
    assert "never fit" in reason


def test_a_limit_on_submissions_holds_for_repeats_of_one_request():
    again = job(0, 5)
    schedule = run(again, again, replace(again, submit_time=9), user_limits=Limits(submitted=1))
    assert [each.start_time for each in schedule.served] == [0, 9]


def test_names_that_the_cluster_lacks_are_dropped_and_told():
    schedule = run(job(0, 5, partition="gpu", qos="long"), qos=(Qos("normal"),))
    assert (len(schedule.served), schedule.unknown) == (1, ["partition gpu", "QoS long"])


def test_a_default_time_limit_cuts_a_longer_job_short():
    partitions = (Partition("pool", ("pool",), default_time_s=60),)
    schedule = run(job(0, 100, time_limit_s=None), partitions=partitions)
    assert (schedule.served[0].run_s, schedule.cut_short) == (60, 1)


def test_an_idle_cluster_wakes_when_maintenance_ends():
    down = Reservation("down", ("pool",), start=500, duration_s=3000, maintenance=True)
    assert run(job(0, 5), reservations=(down,)).served[0].start_time == 3500


def test_the_replay_ends_though_a_job_can_never_start():
    daily = Reservation("down", ("pool",), 3600, 3600, repeat=Repeat.DAILY, maintenance=True)
    schedule = run(job(0, 5, time_limit_s=2 * 86400), job(0, 5), reservations=(daily,))
    assert (len(schedule.served), schedule.left_out.total()) == (1, 1)
