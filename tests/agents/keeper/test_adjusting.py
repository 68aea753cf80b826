import hashlib
import io
import resource
import shlex
import subprocess
import tarfile
import time

import pytest

from quarterdeck.agents.folder import AttemptFolder
from quarterdeck.agents.keeper import journal
from quarterdeck.agents.messages.attempts import Adjust, Began, Cause, Ended, Parcel, Stop
from quarterdeck.agents.messages.files import CheckFolder, ParcelData, WantParcel
from support import needs
from support.agent import alive, stat_fields
from support.waiting import wait_for

TREE = """
wait='echo $$ >> pids; exec sleep 300'
setsid sh -c "$wait" &
( ( setsid sh -c "$wait" & ) & )
env -i TEST_NODE="$TEST_NODE" sh -c "$wait" &
until [ "$(cat pids 2>/dev/null | wc -l)" = 3 ]; do sleep 0.02; done
echo $$ >> pids; echo $PPID > keeper; wait
"""
STUBBORN = "trap 'echo >> termed' TERM; echo $PPID > keeper; while :; do sleep 0.05; done"


def suspend(serial=1, limit_s=None):
    return Adjust(1, serial, limit_s, suspended=True)


def run(serial=2, limit_s=None):
    return Adjust(1, serial, limit_s, suspended=False)


def start_tree(node, link, **fields):
    link.start(1, TREE, **fields)
    node.written("keeper")
    return node.written("pids").split()


def wait_until_stopped(*pids):
    wait_for(lambda: all(stat_fields(pid)[0] == "T" for pid in pids), what="all to stop")


def wait_until_running(*pids):
    wait_for(lambda: all(stat_fields(pid)[0] in "RS" for pid in pids), what="all to run")


def tell(link, *messages):
    """Return once the agent has passed them on."""
    link.send(*messages)
    link.ask(CheckFolder(1, "/"))


def let_pass(link, seconds):
    """Let time pass on the node, and see that attempt 1 has not ended."""
    link.finish(99, f"sleep {seconds}")
    assert not [message for message in link.inbox if isinstance(message, Ended)]


@pytest.mark.parametrize("oldest_python", [False, True])
def test_the_whole_tree_is_suspended_and_continued_across_agents(node, oldest_python):
    if oldest_python:
        node.python = needs.python38()
    link = node.connect()
    pids = start_tree(node, link)
    tell(link, suspend())
    node.kill_agent()
    wait_until_stopped(*pids)
    link = node.connect()
    link.send(suspend(), run())
    wait_until_running(*pids)
    link.send(run(3, limit_s=0))
    assert link.expect(Ended).cause is Cause.TIMED_OUT


def test_a_process_that_keeps_forking_and_exiting_is_suspended(node, link):
    hopper = (
        "import os, time\n"
        "for _ in range(20000):\n"
        "    if os.fork(): os._exit(0)\n"
        "    os.setsid(); print(os.getpid(), flush=True); time.sleep(0.001)\n"
    )
    link.start(1, f'{node.python} -c "$1" > hops & exec sleep 300', arguments=(hopper,))
    node.written("hops")

    def hops_in_a_while():
        before = (node.work / "hops").stat().st_size
        time.sleep(0.2)
        return (node.work / "hops").stat().st_size - before

    link.send(suspend())
    wait_for(lambda: not hops_in_a_while())
    wait_for(lambda: all(stat_fields(pid)[:1] == ["T"] for pid in node.job_processes(1)))
    link.send(run())
    wait_for(hops_in_a_while)


def test_an_adjust_that_is_not_the_latest_is_ignored_by_the_next_agent_too(node, link):
    pids = start_tree(node, link)
    tell(link, suspend(5), run(5, limit_s=0), run(4, limit_s=0))
    wait_until_stopped(*pids)
    node.kill_agent()
    link = node.connect()
    link.send(run(4, limit_s=0), run(5, limit_s=0), Adjust(7, 1, 0, suspended=True))
    let_pass(link, 0.2)
    assert {stat_fields(pid)[0] for pid in pids} == {"T"}
    assert node.connect().welcome.held == (1, 99)


def test_suspended_time_does_not_count_and_the_rest_runs_out_with_no_agent(node, link):
    link.send(node.launch(1, "sleep 300", limit_s=2), suspend(limit_s=2))
    let_pass(link, 2.2)
    continued_s = time.monotonic()
    tell(link, run(limit_s=2))
    node.kill_agent()
    folder = AttemptFolder(f"{node.state}/attempts/1")
    assert wait_for(lambda: journal.read(folder).ended).cause is Cause.TIMED_OUT
    assert time.monotonic() - continued_s > 1


@pytest.mark.parametrize("limit_s", [None, 300])
def test_a_limit_is_lifted_or_raised_from_the_launch_on(node, link, limit_s):
    link.send(node.launch(1, "sleep 1.3", limit_s=1), run(limit_s=limit_s))
    assert link.expect(Ended).cause is Cause.EXITED


@pytest.mark.parametrize(
    ("message", "cause"), [(Stop(1), Cause.STOPPED), (suspend(2, limit_s=0), Cause.TIMED_OUT)]
)
def test_a_suspended_job_is_continued_to_handle_term(node, link, message, cause):
    # The child says when, since one that was still being forked would miss the signal.
    script = "trap 'sleep 0.2; exit 9' TERM; sh -c 'echo $PPID > pid; exec sleep 300' & wait"
    link.start(1, script, kill_wait_s=300)
    pid = node.written("pid")
    link.send(suspend())
    wait_until_stopped(pid)
    link.send(message)
    ended = link.expect(Ended)
    assert (ended.cause, ended.exit_code) == (cause, 9)


@pytest.mark.parametrize("grace_s", [None, 0])
def test_a_grace_replaces_kill_wait_and_a_later_stop_cuts_it(node, link, grace_s):
    link.start(1, STUBBORN, kill_wait_s=0)
    node.written("keeper")
    link.send(Stop(1, 300), suspend())
    node.written("termed")
    let_pass(link, 0.3)
    link.send(Stop(1, grace_s))
    ended = link.expect(Ended)
    assert (ended.cause, ended.exit_code) == (Cause.STOPPED, 137)
    assert (node.work / "termed").read_text() == "\n"


def test_a_later_stop_never_puts_off_the_kill_which_needs_no_agent(node, link):
    link.start(1, STUBBORN, kill_wait_s=300)
    keeper = node.written("keeper")
    tell(link, Stop(1, 1), Stop(1, 300), Stop(1))
    node.kill_agent()
    wait_for(lambda: not alive(keeper))
    assert node.connect().expect(Ended).exit_code == 137


def test_a_grace_does_not_outlast_the_limit(node, link):
    link.start(1, STUBBORN, kill_wait_s=0)
    node.written("keeper")
    link.send(run(limit_s=2), Stop(1, 300))
    assert link.expect(Ended).exit_code == 137


@pytest.mark.parametrize("then", [run(limit_s=1), Stop(1, 300)])
def test_an_attempt_suspended_before_its_parcel_came_does_not_start(node, link, then):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        tar.addfile(tarfile.TarInfo("sent"))
    data = archive.getvalue()
    parcel = Parcel(hashlib.sha256(data).hexdigest(), len(data))
    link.send(node.launch(1, "sleep 300", parcel=parcel), suspend(), run(0))
    link.expect(WantParcel)
    link.send(ParcelData(parcel.digest, 0, data))
    let_pass(link, 0.2)
    assert {each.attempt for each in link.inbox if isinstance(each, Began)} == {99}
    link.send(then)
    ended = link.expect(Ended)
    expected = (Cause.STOPPED, None) if isinstance(then, Stop) else (Cause.TIMED_OUT, 143)
    assert (ended.cause, ended.exit_code) == expected


def test_nothing_need_be_written_to_adjust_or_stop(node, link):
    pids = start_tree(node, link)
    for pid in (int(node.written("keeper")), node.agent_pid()):
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (0, 0))
    link.send(suspend())
    wait_until_stopped(*pids)
    link.send(run())
    wait_until_running(*pids)
    link.send(Stop(1, 300))
    assert link.expect(Ended).cause is Cause.STOPPED


def test_a_killed_keepers_stopped_processes_are_swept(node, link):
    pids = start_tree(node, link)
    link.send(suspend())
    wait_until_stopped(*pids)
    node.kill(int(node.written("keeper")))
    assert link.expect(Ended).cause is Cause.LOST
    assert not any(map(alive, pids))


def test_a_pid_that_was_reused_during_a_suspension_is_not_signalled(node, tmp_path):
    unshare = [needs.program("unshare", "util-linux"), "-rpf", "--mount-proc", "--kill-child"]
    choose_pid = "echo 500 > /proc/sys/kernel/ns_last_pid"
    if subprocess.run([*unshare, "sh", "-c", choose_pid], capture_output=True).returncode:
        needs.missing("pid namespaces")
    command = shlex.join([*unshare, node.python])
    node.python = tmp_path / "python"
    node.python.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    node.python.chmod(0o755)
    link = node.connect()
    link.start(1, "(setsid sh -c 'echo $$ > victim; exec sleep 300' &); sleep 300")
    victim = int(node.written("victim"))
    link.send(suspend())
    stopped = f"grep -q '^State:.T' /proc/{victim}/status"
    usurper = f"""
        until {stopped}; do sleep 0.02; done
        kill -KILL {victim}; while [ -e /proc/{victim} ]; do sleep 0.02; done
        echo {victim - 1} > /proc/sys/kernel/ns_last_pid
        setsid sh -c 'kill -STOP $$' &
        until {stopped}; do sleep 0.02; done; echo $! > usurper
        until [ -e go ]; do sleep 0.02; done; {stopped}
    """
    link.start(2, usurper)
    assert int(node.written("usurper")) == victim
    tell(link, run())
    link.send(Stop(1, 0))
    link.expect(Ended, attempt=1)
    (node.work / "go").touch()
    assert link.expect(Ended, attempt=2).exit_code == 0
