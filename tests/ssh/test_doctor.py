import json
import os
import signal
from pathlib import Path

from support.waiting import wait_for


def findings(deck, *hosts):
    done = deck.run("doctor", *hosts, "--json", check=False)
    found = json.loads(done.stdout)
    assert done.returncode == any(each["status"] == "error" for each in found)
    return [(each["subject"], each["status"], each["text"]) for each in found]


def troubles(deck, *hosts):
    return [each for each in findings(deck, *hosts) if each[1] == "error"]


def declare(deck, agents, names):
    deck.configure(f'[[nodes]]\nnames = "{names}"\nagent_dir = "{agents}"\n')


def test_each_host_is_judged_and_no_engine_is_started(site, deck, agents):
    site.host("good")
    site.host("new", trusted=False)
    site.dead_host("off")
    site.dead_host("other")
    declare(deck, agents, "good,new,off")
    (new, _, unknown), (off, _, refused) = troubles(deck)
    assert (new, off) == ("new", "off")
    assert "is not known" in unknown
    assert "refused" in refused
    assert troubles(deck, "good") == []
    assert [subject for subject, _, _ in troubles(deck, "other")] == ["other"]
    assert "see that sshd runs there" in deck.run("doctor", "off", check=False).stdout
    assert not os.path.exists(deck.home.state_dir)


def test_declared_resources_that_the_node_lacks_are_warnings(deck):
    deck.local_nodes(cpus=100_000, more='memory = "900T"\ngpus = "a100:64"\n')
    warnings = " ".join(text for _, status, text in findings(deck) if status == "warning")
    assert all(f"declares {what}" in warnings for what in ("100,000 CPUs", "900T", "64 GPUs"))
    assert troubles(deck) == []


def test_a_bad_cluster_file_and_state_folder_are_both_named(deck):
    deck.configure("[[nodes]]\nnmes = 'a'\n")
    Path(deck.home.state_dir).touch()
    (_, _, file), (_, _, folder) = troubles(deck)
    assert "cluster.toml:2" in file
    assert f"{deck.home.state_dir} can't be written" in folder


def test_an_engine_with_an_older_cluster_file_is_noted(deck):
    deck.local_nodes()
    deck.run("up")
    deck.local_nodes(cpus=1)
    assert ("engine", "warning", "the cluster file has changed since it was applied") in findings(
        deck
    )


def test_the_store_of_an_engine_that_is_down_is_checked_and_left_alone(deck):
    deck.submit("--hold", "--", "true")
    store = Path(deck.home.store_file)
    os.kill(deck.json("status")["pid"], signal.SIGKILL)  # Its commits are still in the log.
    wait_for(lambda: ("store", "ok", f"{store} is whole") in findings(deck))
    assert len(deck.json("jobs")) == 1
    deck.run("down", "--agents")
    damaged = store.read_bytes()[:4096] + b"?" * 8192
    store.write_bytes(damaged)
    ((subject, _, text),) = troubles(deck)
    assert (subject, "is damaged" in text, store.read_bytes()) == ("store", True, damaged)
    store.unlink()
    assert "is missing" in troubles(deck)[0][2]
