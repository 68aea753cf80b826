"""A small run of benchmarks/chaos.py, and proof that its checks can fail."""

import importlib.util
import os
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from support.netns import Namespace
from support.waiting import wait_for

CHAOS = Path(__file__).parents[2] / "benchmarks" / "chaos.py"


@pytest.fixture
def chaos(monkeypatch):
    spec = importlib.util.spec_from_file_location("chaos", CHAOS)
    module = importlib.util.module_from_spec(spec)
    monkeypatch.setitem(sys.modules, "chaos", module)
    spec.loader.exec_module(module)
    return module


def test_no_job_is_lost_repeated_or_left_behind(tmp_path):
    Namespace("check").close()  # Skips where there can be none.
    sizes = "--jobs 60 --engine-kills 5 --agent-kills 3 --cuts 2 --cut-s 4 --nodes 3"
    command = [sys.executable, CHAOS, *sizes.split(), "--folder", tmp_path / "run"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as run:
        try:
            report = run.communicate()[0]
        finally:
            run.terminate()  # It then removes its namespaces, which it could not if killed.
    assert run.returncode == 0, report
    counts = {what: int(n) for what, n in (line.split(": ") for line in report.splitlines())}
    assert (counts["engine kills"], counts["agent kills"], counts["link cuts"]) == (5, 3, 2)
    assert counts["ends recorded by jobs"] == counts["jobs acknowledged"] >= 60


ONCE = "start j n1\nend j n1\n"


@pytest.mark.parametrize(
    ("listed", "records", "complaint"),
    [
        ([("7", "FAILED", 3)], ONCE, None),
        ([], "", "is listed as []"),
        ([("7", "FAILED", 3), ("8", "FAILED", 3)], ONCE, "is listed as ['7', '8']"),
        ([("7", "FAILED", 3)], ONCE * 2, "started on ['n1', 'n1']"),
        ([("7", "FAILED", 3)], "start j n1\n", "ended on []"),
        ([("7", "FAILED", 1)], ONCE, "is FAILED with 1"),
        ([("7", "NODE_FAIL", 3)], ONCE, "is NODE_FAIL"),
    ],
)
def test_the_audit_sees_each_kind_of_harm(chaos, listed, records, complaint):
    rows = [SimpleNamespace(name="j", id=i, state=s, exit_code=code) for i, s, code in listed]
    broken = list(chaos.audit([chaos.Job("j", 1, 3, id="7")], rows, chaos.Records.parse(records)))
    assert [complaint in line for line in broken] == ([True] if complaint else [])


def test_the_audit_sees_a_process_that_is_left(chaos, tmp_path):
    script = tmp_path / "job.sh"
    mark = f"CHAOS_RECORDS={tmp_path}/records"
    script.write_text(chaos.SCRIPT.format(mark=mark))
    subprocess.run(["sh", script, "j", "0", "0"], check=True)
    (child,) = wait_for(lambda: chaos.processes_with(mark))
    os.kill(child, signal.SIGKILL)
