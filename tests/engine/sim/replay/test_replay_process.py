import os
import signal
import uuid

import pytest

from quarterdeck.engine.api.errors import UnavailableError
from quarterdeck.engine.sim.replay.replay_process import ReplayProcess
from quarterdeck.engine.sim.replay.run import replay
from support.agent import processes_with
from support.traces import habitual_jobs, swf_trace
from support.waiting import wait_for

TRACE = swf_trace(16, habitual_jobs(200, 16, seed=1))


def started():
    return ReplayProcess.started(TRACE.machine, TRACE.jobs[0].submit_time)


def schedule_of(process):
    for job in TRACE.jobs:
        process.arrive(job)
    process.end_arrivals()
    return process.schedule()


@pytest.fixture
def find_pid(monkeypatch):
    monkeypatch.setenv("REPLAY", mark := uuid.uuid4().hex)
    return lambda: wait_for(lambda: processes_with(f"REPLAY={mark}"))[0]


def test_it_gives_the_schedule_of_a_replay_here_whatever_its_python_prints(tmp_path, monkeypatch):
    noise = "import sys; print('x' * 200_000); print('y' * 200_000, file=sys.stderr)"
    (tmp_path / "sitecustomize.py").write_text(noise)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    with started() as process:
        served = schedule_of(process).served
    assert any(job.wait_s for job in served)
    assert served == replay(TRACE, TRACE.machine).served


def test_one_that_was_killed_says_so(find_pid):
    with started() as process:
        os.kill(find_pid(), signal.SIGKILL)
        with pytest.raises(UnavailableError, match=r"failed \(signal 9\); try again"):
            schedule_of(process)


def test_one_that_fails_gives_its_last_words(tmp_path, monkeypatch):
    (tmp_path / "numpy.py").write_text("raise MemoryError('no room')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    with started() as process, pytest.raises(UnavailableError, match="MemoryError: no room"):
        schedule_of(process)


def test_leaving_early_leaves_no_process(find_pid):
    with started() as process:
        process.arrive(TRACE.jobs[0])
        pid = find_pid()
    assert not os.path.exists(f"/proc/{pid}")


def test_one_that_cannot_start_says_why(monkeypatch):
    monkeypatch.setattr("sys.executable", "/no/such/python")
    with pytest.raises(UnavailableError, match="No such file"), started():
        pass
