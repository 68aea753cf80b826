import pytest

from quarterdeck.engine.api.requests import Cancel, Events
from support.simulated import Simulated


def by_qos(mode, nodes="n1"):
    return Simulated(
        f'[[nodes]]\nnames = "{nodes}"\n[[qos]]\nname = "low"\npreempt_mode = "{mode}"\n'
        'grace = "2m"\n'
        '[[qos]]\nname = "safe"\n[[qos]]\nname = "high"\npreempts = ["low"]'
    )


@pytest.mark.parametrize(
    ("mode", "options", "then"),
    [
        ("requeue", "", "PENDING"),
        ("requeue", "--no-requeue", "PREEMPTED"),
        ("cancel", "", "PREEMPTED"),
    ],
)
def test_a_victim_gets_its_grace_and_the_preemptor_its_place(mode, options, then):
    sim = by_qos(mode)
    victim = sim.submit(f"-c 4 {options}", stop_s=10**6)
    sim.run(50)
    urgent, other = sim.submit("-c 4 --qos=high -t 10"), sim.submit("--qos=safe")
    assert sim.states(victim, urgent) == ["COMPLETING", "PENDING"]
    sim.run(120)
    assert sim.states(victim, urgent, other) == [then, "RUNNING", "PENDING"]
    assert sim.started_at(urgent) == 170
    assert any(f"preempted by job {urgent}" in event.text for event in sim.ask(Events(victim)).rows)


def test_nobody_is_preempted_in_vain():
    sim = by_qos("cancel")
    safe, low = sim.submit("-c 2 --qos=safe -t 10"), sim.submit("-c 2 -t 11")
    urgent = sim.submit("-c 3 --qos=high")
    assert sim.states(safe, low) == ["RUNNING", "RUNNING"]
    sim.run(660)  # The victim is due to end within its grace anyway.
    assert sim.states(low, urgent) == ["TIMEOUT", "RUNNING"]


def test_the_victims_are_those_that_lose_least_work():
    sim = by_qos("cancel", "n[1-2]")
    old = sim.submit("-c 4 -w n1")
    sim.run(1000)
    young = [sim.submit("-w n2") for _ in range(4)]
    sim.run(10)
    sim.submit("-c 2 --qos=high")
    assert sim.states(old, *young) == ["RUNNING", "RUNNING", "RUNNING", "PREEMPTED", "PREEMPTED"]


def test_one_dear_victim_is_preferred_to_several_that_lose_more_together():
    sim = by_qos("cancel", "n[1-2]")
    small = [sim.submit("-w n2") for _ in range(4)]
    sim.run(100)
    big = sim.submit("-c 4 -w n1")
    sim.run(100)
    sim.submit("-c 4 --qos=high")
    assert sim.states(big, *small) == ["PREEMPTED", *["RUNNING"] * 4]


def test_a_suspended_job_keeps_its_memory_and_its_time_and_continues_first():
    sim = by_qos("suspend")
    victim = sim.submit("-c 4 --mem=10G -t 200s", run_s=200)
    sim.run(50)
    hungry = sim.submit("--qos=high --mem=10G", run_s=1)
    assert sim.states(victim, hungry) == ["RUNNING", "PENDING"]
    sim.do(Cancel, hungry)
    urgent, waiting = sim.submit("-c 2 --qos=high", run_s=1000), sim.submit("-c 2", run_s=1)
    assert sim.states(victim, urgent, waiting) == ["SUSPENDED", "RUNNING", "PENDING"]
    sim.run(1200)
    row = sim.row(victim)
    assert (row.state, row.elapsed_s, row.end_time - row.start_time) == ("COMPLETED", 200, 1200)
    assert sim.started_at(waiting) == 1200


def test_one_partition_preempts_another_on_the_nodes_that_they_share():
    sim = Simulated(
        '[[nodes]]\nnames = "n[1-2]"\n[[partitions]]\nname = "scavenge"\n'
        '[[partitions]]\nname = "owner"\nnodes = "n2"\npreempts = ["scavenge"]'
    )
    array = sim.submit("--array=1-20 -c 2 -t 60")
    owned = [sim.submit("-p owner -c 2") for _ in range(3)]
    assert sim.states(*owned) == ["RUNNING", "RUNNING", "PENDING"]
    assert (sim.row(array).nodes, sim.row(array).array.pending) == (("n1",), 18)
