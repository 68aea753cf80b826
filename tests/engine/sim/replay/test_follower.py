import os
import signal
import uuid
from contextlib import closing

import pytest

from quarterdeck.engine.api.errors import UnavailableError
from quarterdeck.engine.sim.replay.follower import Follower
from quarterdeck.engine.sim.replay.run import replay
from support.agent import processes_with
from support.traces import habitual_jobs, swf_trace
from support.waiting import wait_for

TRACE = swf_trace(16, habitual_jobs(200, 16, seed=1))


@pytest.fixture
def followed(monkeypatch):
    """A follower, and its process id."""
    mark = uuid.uuid4().hex
    monkeypatch.setenv("FOLLOWER", mark)
    with closing(Follower(TRACE.machine, TRACE.jobs[0].submit_time)) as follower:
        (pid,) = wait_for(lambda: processes_with(f"FOLLOWER={mark}"))
        yield follower, pid


def schedule_of(follower):
    for job in TRACE.jobs:
        follower.arrive(job)
    follower.end_arrivals()
    return follower.schedule()


def test_it_gives_the_schedule_of_a_replay_in_this_process(followed):
    served = schedule_of(followed[0]).served
    assert any(job.wait_s for job in served)
    assert served == replay(TRACE, TRACE.machine).served


def test_one_that_was_killed_says_so(followed):
    follower, pid = followed
    os.kill(pid, signal.SIGKILL)
    with pytest.raises(UnavailableError, match=r"failed \(signal 9\); try again"):
        schedule_of(follower)


def test_closing_it_early_leaves_no_process(followed):
    follower, pid = followed
    follower.arrive(TRACE.jobs[0])
    follower.close()
    assert not os.path.exists(f"/proc/{pid}")


def test_one_that_cannot_start_says_why(monkeypatch):
    monkeypatch.setattr("sys.executable", "/no/such/python")
    with pytest.raises(UnavailableError, match="No such file"):
        Follower(TRACE.machine, 0)
