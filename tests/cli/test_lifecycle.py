import contextlib
import json
import os
import pty
import signal
import subprocess
import sys

from support.deck import Deck
from support.waiting import wait_for

# An engine of another release, which answers every request with what we can't read.
STRANGER = """
import socket, sys
server = socket.create_server(sys.argv[1], family=socket.AF_UNIX)
print(flush=True)
while True:
    with server.accept()[0] as client:
        if client.recv(1 << 16):
            client.sendall(b"\\0\\0\\0\\2{}")
"""


def engine_pid(deck):
    done = deck.run("status", "--json", check=False)
    pid = json.loads(done.stdout)["pid"]
    assert done.returncode == (0 if pid else 3)
    return pid


def test_status_and_down_start_no_engine(deck):
    assert engine_pid(deck) is None
    assert "not running" in deck.run("down").stdout
    assert "not running" in deck.run("down", "--agents").stdout
    assert not os.path.exists(deck.home.store_file)


def test_up_waits_for_nodes_and_applies_a_changed_cluster_file(deck):
    first = deck.json("up")
    assert (first["pid"], first["summary"]["nodes_up"]) == (engine_pid(deck), 1)
    assert deck.json("up", "--take-over")["pid"] == first["pid"]
    deck.local_nodes("n[1-2]")
    assert "has changed" in deck.run("status").stderr
    assert "2 of 2 up" in deck.run("up").stdout
    assert engine_pid(deck) == first["pid"]
    deck.run("down")
    assert engine_pid(deck) is None


def test_down_leaves_jobs_running_and_needs_force_to_stop_their_agents(deck, gate):
    job = deck.submit("--wrap", gate.wait)
    deck.wait_for_state(job, "RUNNING")
    deck.run("down")
    refused = deck.run("down", "--agents", check=False)
    assert (refused.returncode != 0, "--force" in refused.stderr) == (True, True)
    assert deck.json("show", job)["state"] == "RUNNING"
    deck.run("down", "--agents", "--force")
    assert engine_pid(deck) is None
    assert deck.json("show", job)["state"] == "CANCELLED"


def test_stopping_the_agents_of_a_stopped_cluster_starts_no_job(deck, gate):
    first = deck.submit("-c2", "--wrap", f"{gate.wait}; touch ended")
    deck.wait_for_state(first, "RUNNING")
    second = deck.submit("-c2", "--", "touch", "ran")
    deck.run("down")
    gate.open()
    wait_for((deck.work / "ended").exists)
    deck.run("down", "--agents", "--force")
    assert (engine_pid(deck), (deck.work / "ran").exists()) == (None, False)
    deck.run("wait", second, "--timeout=60")


def test_wait_and_down_give_up_on_a_frozen_engine(deck):
    job, pid = deck.submit("--hold", "--", "true"), engine_pid(deck)
    os.kill(pid, signal.SIGSTOP)
    try:
        assert "no answer in 5 s" in deck.run("wait", job, "--timeout=1", check=False).stderr
    finally:
        assert "could not be spoken to" in deck.run("down").stdout
    assert engine_pid(deck) is None


def test_a_backup_of_another_cluster_does_not_stop_the_engine(deck, tmp_path):
    other = Deck(tmp_path / "other")
    other.local_nodes()
    with contextlib.closing(other):
        other.run("backup", str(deck.work / "theirs.sqlite"))
    pid = deck.json("up")["pid"]
    assert "another cluster" in deck.run("restore", "theirs.sqlite", "-y", check=False).stderr
    assert engine_pid(deck) == pid


def test_down_stops_an_engine_that_cannot_be_spoken_to(deck):
    os.mkdir(deck.home.state_dir)
    command = [sys.executable, "-c", STRANGER, deck.home.socket_file]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as stranger:
        try:
            stranger.stdout.readline()
            assert "SIGTERM" in deck.run("down").stdout
            assert stranger.wait(60) == -signal.SIGTERM
        finally:
            stranger.kill()


def test_restore_brings_back_what_the_backup_held(deck):
    kept = deck.submit("--hold", "--", "true")
    deck.run("backup", "saved.sqlite")
    forgotten = deck.submit("--hold", "--", "true")
    unconfirmed = deck.run("restore", "saved.sqlite", check=False)
    assert (unconfirmed.returncode, "--yes" in unconfirmed.stderr) == (2, True)
    assert len(deck.json("jobs")) == 2
    deck.run("restore", "saved.sqlite", "--yes")
    assert engine_pid(deck)
    assert [job["id"] for job in deck.json("jobs")] == [kept]
    assert int(deck.submit("--hold", "--", "true")) > int(forgotten)


def test_a_file_that_is_no_backup_does_not_stop_the_engine(deck):
    pid = deck.json("up")["pid"]
    (deck.work / "notes.txt").write_text("not a store")
    assert deck.run("restore", "notes.txt", "--yes", check=False).returncode != 0
    assert engine_pid(deck) == pid


def test_restore_asks_on_a_terminal_and_takes_no_for_an_answer(deck):
    deck.run("backup", "saved.sqlite")
    job = deck.submit("--hold", "--", "true")
    keyboard, terminal = pty.openpty()
    with open(keyboard), open(terminal):
        os.write(keyboard, b"n\n")
        done = deck.run("restore", "saved.sqlite", stdin=terminal, check=False)
    assert (done.returncode, "[y/N]" in done.stderr) == (1, True)
    assert deck.json("show", job)["state"] == "PENDING"
