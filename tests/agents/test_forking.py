"""A parent can be killed at any moment, even before its child has run at all."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support import needs
from support.agent import alive, processes_with, stat_fields
from support.waiting import wait_for

PARENT = """
import os, signal, time
from quarterdeck.agents import forking, log, tools
from quarterdeck.agents.enclosure import chores
from quarterdeck.agents.errands import run_errand
from quarterdeck.agents.helper import Helper
from quarterdeck.agents.loop import Loop
from quarterdeck.agents.privileged import accounts
from quarterdeck.wire.record import Record

class Done(Record):
    pass

def work():
    open("worked", "w").close()
    return Done()

def change_user_as_the_parent_dies():
    def setresuid(*ids, real=os.setresuid):
        real(*ids)
        open("changed", "w").close()
        wait_to_be_orphaned()

    os.setresuid = setresuid
    accounts.become(accounts.Account("nobody", 65534, 65534, (), "/", "/bin/sh"))
    return work()

def die_once_changed():
    if os.path.exists("changed"):
        os.kill(parent, signal.SIGKILL)
    return 0.01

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
    env = {**os.environ, "TEST_NODE": str(folder)}
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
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


def test_a_chore_dies_with_a_parent_that_died_while_it_changed_user(tmp_path):
    needs.root()
    tmp_path.chmod(0o777)
    code = "chores.run(Loop(), change_user_as_the_parent_dies, Done, die_once_changed)"
    assert run_parent(tmp_path, code) == ""
    assert os.listdir(tmp_path) == ["changed"]


def test_a_tool_does_not_outlive_an_agent_that_died_at_its_helpers_fork(tmp_path):
    tool = "lambda: tools.run('sleep', '100') or work()"
    run_parent(tmp_path, f"die_at_the_fork(); Helper(Loop(), Done).ask({tool}, 90, print, print)")
    wait_for(lambda: not processes_with(f"TEST_NODE={tmp_path}"), what="helper and tool to end")


@pytest.mark.parametrize("at_the_gate", [False, True])
def test_a_script_is_not_blamed_for_the_death_of_its_keeper(node, link, at_the_gate):
    os.mkfifo(node.work / "input")  # Opening it holds the job up, just before it says Began.
    link.send(node.launch(1, "touch ran", gated=True, stdin="input"))
    wait_for((node.work / "1.out").exists)
    job = int((node.state / "attempts/1/leader").read_text().split()[1])
    keeper = int(stat_fields(job)[1])
    node.kill_agent()  # Or it would sweep the job away.
    os.kill(keeper, signal.SIGSTOP if at_the_gate else signal.SIGKILL)
    wait_for(lambda: not alive(keeper) or stat_fields(keeper)[0] == "T")
    (node.work / "input").write_text("")
    if at_the_gate:
        wait_for(lambda: Path(f"/proc/{job}/fd/0").is_fifo() and stat_fields(job)[0] == "S")
        node.kill(keeper)
    wait_for(lambda: not alive(job))
    assert node.output(1) == ""
    assert not (node.work / "ran").exists()
