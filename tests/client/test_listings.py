"""Python does what the command of the same name does, and returns what that prints."""

import json

import pytest

import quarterdeck as qd
from support.in_process import qdeck
from support.simulated import Simulated

CLUSTER = """
[[nodes]]
names = "n[1-3]"
gpus = "a100:2"
[[accounts]]
name = "physics"
"""


@pytest.fixture
def sim(monkeypatch, tmp_path):
    sim = Simulated(CLUSTER)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("QDECK_HOME", str(tmp_path))
    monkeypatch.setattr("quarterdeck.client.connection.EngineClient", lambda _: sim)
    sim.submit("-J over", run_s=60)
    sim.submit("-J runs -c 4 -t 2h")
    sim.submit("-J waits -N 3 -c 4 -t 1h")
    sim.run(600)
    return sim


@pytest.mark.parametrize(
    ("words", "call"),
    [
        ("jobs", lambda c: c.jobs()),
        ("jobs --all --sort=-name -n 2", lambda c: c.jobs(all=True, sort="-name", limit=2)),
        ("jobs state:pending -n 0", lambda c: c.jobs("state:pending", limit=0)),
        ("nodes n[2-3] --sort=-name -n 1", lambda c: c.nodes("n[2-3]", sort="-name", limit=1)),
        ("gpus n1,n3", lambda c: c.gpus("n1,n3")),
        ("priority 3", lambda c: c.priority("3")),
        ("shares", lambda c: c.shares()),
        ("fits", lambda c: c.fits()),
        ("accounts", lambda c: list(c.accounts)),
        ("events 2 -n 0", lambda c: c.events(c.job(2), limit=None)),
        ("audit --action submit -n 2", lambda c: c.audit(action="submit", limit=2)),
        ("power --last 1h -n 0", lambda c: c.power(last="1h", limit=None)),
        ("report capacity --more 50", lambda c: c.capacity(more=50)),
        ("show 2", lambda c: c.job(2).show()),
        ("why 3", lambda c: c.job(3).why()),
        ("efficiency 1", lambda c: c.job(1).efficiency()),
    ],
)
def test_a_method_returns_what_its_command_prints(sim, words, call):
    printed = json.loads(qdeck(*words.split(), "--json", on=sim))
    assert printed
    assert call(qd.Cluster()) == printed


def test_a_preview_is_what_test_only_prints_and_submits_nothing(sim):
    printed = json.loads(
        qdeck("submit", "--test-only", "--json", "-N3", "-c4", "--", "true", on=sim)
    )
    cluster = qd.Cluster()
    assert cluster.preview(["true"], nodes=3, cpus=4) == printed
    assert printed["start_time"] > sim.world.now
    words = "--test-only", "--json", "-c4", "--grid=a=1,2", "--", "echo", "{a}"
    sweep = qdeck("submit", *words, on=sim)
    assert cluster.preview(["echo", "{a}"], grid={"a": [1, 2]}, cpus=4) == json.loads(sweep)
    assert cluster.preview(print, cpus=4)["start_time"] == json.loads(sweep)["start_time"]
    assert len(cluster.jobs(all=True)) == 3


def test_listings_are_sorted_and_cut_short(sim):
    cluster = qd.Cluster()
    assert [job["name"] for job in cluster.jobs(all=True, sort="-name", limit=2)] == [
        "waits",
        "runs",
    ]
    assert [node["name"] for node in cluster.nodes("n[1-2]", sort="-name")] == ["n2", "n1"]


def test_jobs_are_changed_and_a_change_that_fails_raises(sim):
    cluster = qd.Cluster()
    running, waiting = cluster.job(2), cluster.job(3)
    waiting.hold()
    assert waiting.why()["reason"].startswith("JobHeld")
    waiting.edit("--time=+30m", "--comment", "longer")
    waiting.release()
    shown = waiting.show()
    assert (shown["time_limit_s"], shown["comment"], shown["message"]) == (5400, "longer", None)
    assert not shown["reason"].startswith("JobHeld")
    waiting.cancel()
    running.suspend()
    assert running.show()["state"] == "SUSPENDED"
    running.continue_()
    running.requeue()
    sim.run(600)
    assert running.show()["restarts"] == 1
    assert "true" in running.script()
    with pytest.raises(qd.QuarterdeckError, match="1"):
        cluster.job(1).hold()
    with pytest.raises(qd.InvalidError, match="no option"):
        running.edit("--comment=x", "TimeLimit=5")


def test_nodes_are_drained_and_reserved(sim):
    cluster = qd.Cluster()
    cluster.drain("n[2-3]", reason="fans")
    assert [node["drained"]["reason"] for node in cluster.nodes("n2,n3")] == ["fans"] * 2
    cluster.resume("n2", "n3")
    assert not any(node["drained"] for node in cluster.nodes())
    cluster.reserve("class", nodes="n3", duration="2h", repeat="Daily", users="u[1-2]")
    (made,) = cluster.reservations()
    assert (made["end_time"] - made["start_time"], made["users"]) == (7200, ["u1", "u2"])
    cluster.unreserve("class")
    assert cluster.reservations() == []
    with pytest.raises(qd.InvalidError, match="empty"):
        cluster.reserve("all", nodes="", duration="1h")
    for act in (cluster.drain, cluster.lost, cluster.pools.pause):
        with pytest.raises(qd.QuarterdeckError, match="nowhere"):
            act("nowhere")
