"""A parent can be killed at any moment, even before its child has run at all."""

import subprocess
import sys

import pytest

PARENT = """
import os, signal, time
from quarterdeck.agents import forking, log
from quarterdeck.agents.enclosure import chores
from quarterdeck.agents.errands import run_errand
from quarterdeck.agents.loop import Loop
from quarterdeck.wire.record import Record

class Done(Record):
    pass

def work():
    open("worked", "w").close()
    return Done()

def call_a_peer_that_has_gone(_):
    raise BrokenPipeError("not the parent")

def wait_to_be_orphaned():
    while os.getppid() == parent:
        time.sleep(0.005)

def die_at_the_fork():
    os.register_at_fork(
        after_in_parent=lambda: os.kill(parent, signal.SIGKILL), after_in_child=wait_to_be_orphaned
    )

log.log_to("log")
parent = os.getpid()
"""


def run_parent(folder, code):
    """Return the log, once the parent and its child have both let go of stderr."""
    command = [sys.executable, "-c", PARENT + code]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.stderr == ""
    return (folder / "log").read_text() if (folder / "log").exists() else ""


@pytest.mark.parametrize(
    ("start", "works"),
    [
        ("chores.run(Loop(), work, Done, lambda: 60)", False),
        ("chores.run(Loop(), work, Done, lambda: 60, may_outlast=True)", True),
        ("run_errand(Loop(), work, Done, print)", True),
    ],
    ids=["chore", "chore that may outlast", "errand"],
)
def test_a_child_whose_parent_died_at_the_fork_ends_quietly(tmp_path, start, works):
    assert run_parent(tmp_path, f"die_at_the_fork(); {start}") == ""
    assert (tmp_path / "worked").exists() == works


def test_any_other_broken_connection_is_logged(tmp_path):
    code = "pid, line = forking.fork_on_socket(call_a_peer_that_has_gone); os.waitpid(pid, 0)"
    assert "BrokenPipeError: not the parent" in run_parent(tmp_path, code)
