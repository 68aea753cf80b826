import json
import os
import resource
import signal

from support.waiting import wait_for


def test_exits_with_the_highest_code(deck):
    array = deck.submit("--array=0,4", "--wrap", "exit $SLURM_ARRAY_TASK_ID")
    done = deck.run("wait", "--json", f"{array}_0", array, check=False)
    assert done.returncode == 4
    assert [job["state"] for job in json.loads(done.stdout)] == ["COMPLETED", "FAILED"]


def test_a_job_that_did_not_complete_never_gives_0(deck):
    polite = deck.submit("-t", "1s", "--wrap", "trap 'exit 0' TERM; sleep 100 & wait")
    never_ran = deck.submit("--hold", "--", "true")
    deck.run("cancel", never_ran)
    for job, state in ((polite, "TIMEOUT"), (never_ran, "CANCELLED")):
        done = deck.run("wait", job, check=False)
        assert done.returncode != 0
        assert state in done.stdout


def test_waits_for_only_the_tasks_that_are_named(deck):
    array = deck.submit("--hold", "--array=1-3", "--", "true")
    deck.run("cancel", f"{array}_[2-3]")
    done = deck.run("wait", f"{array}_[2-3]", "--timeout", "0", "--json", check=False)
    assert done.returncode == 1
    assert [job["id"] for job in json.loads(done.stdout)] == [f"{array}_2", f"{array}_3"]


def test_gives_up_after_the_timeout(deck):
    job = deck.submit("--hold", "--", "true")
    done = deck.run("wait", job, "--timeout", "0.2", "--json", check=False)
    assert (done.returncode, json.loads(done.stdout)[0]["state"]) == (124, "PENDING")


def test_outlasts_an_engine_that_is_killed_and_one_that_is_stopped(deck, start, gate):
    waiting = start("submit", "--parsable", "--wait", "--wrap", f"{gate.wait}; exit 5")
    job = waiting.stdout.readline().strip()
    deck.wait_for_state(job, "RUNNING")
    os.kill(deck.json("status")["pid"], signal.SIGKILL)
    deck.run("up")
    deck.run("down")
    assert "still waiting" in waiting.stderr.readline()
    gate.open()
    deck.run("up")
    assert waiting.wait(60) == 5


def test_wait_and_jobs_say_that_states_are_stale_while_the_store_is_unwritable(deck, gate):
    job = deck.submit("--wrap", gate.wait)
    deck.wait_for_state(job, "RUNNING")
    pid = deck.json("status")["pid"]
    before = resource.prlimit(pid, resource.RLIMIT_FSIZE)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (0, before[1]))
    try:
        gate.open()
        wait_for(lambda: "may be out of date" in deck.run("jobs").stderr)
        assert "can't be written" in deck.run("wait", job, "--timeout=0", check=False).stderr
    finally:
        resource.prlimit(pid, resource.RLIMIT_FSIZE, before)
    deck.run("wait", job, "--timeout=60")
