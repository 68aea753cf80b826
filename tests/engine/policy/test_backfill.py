from hypothesis import given, settings
from hypothesis import strategies as st

from quarterdeck.engine.api.requests import Preview, Timeline
from quarterdeck.engine.policy.plan import MAX_EDGES
from support.simulated import START, Simulated


def test_a_short_job_backfills_and_a_long_one_does_not():
    sim = Simulated()
    sim.submit("--exclusive -t 60", run_s=3600)
    wide = sim.submit("-N 2 --exclusive -t 10", run_s=600)
    long, endless, short = sim.submit("-t 61"), sim.submit(), sim.submit("-t 60", run_s=3600)
    assert sim.states(long, endless, short) == ["PENDING", "PENDING", "RUNNING"]
    assert sim.show(short).backfilled
    row = sim.row(wide)
    assert (row.reason, row.planned_start - START, row.plan_is_firm) == ("Resources", 3600, True)
    assert (sim.row(long).reason, sim.row(long).planned_start - START) == ("Priority", 4200)
    sim.run(5000)
    assert (sim.started_at(wide), sim.started_at(long)) == (3600, 4200)


def test_why_names_the_blocker_and_the_limit_that_would_start_it():
    sim = Simulated()
    first = sim.submit("--exclusive -t 130")
    wide, late = sim.submit("-N 2 --exclusive -t 10"), sim.submit("-t 3:00:00")
    assert f"It waits for {first} to end" in sim.why(wide)
    assert "nothing of lower priority can delay it" in sim.why(wide)
    for words in (sim.why(late), sim.ask(Preview(sim.spec("-t 5:00:00"))).text):
        assert "It would start now with --time=2h10m" in words
    assert sim.states(sim.submit("-t 2h10m")) == ["RUNNING"]
    (gap,) = sim.ask(Timeline()).gaps
    assert (gap.nodes, gap.cpus, gap.for_s) == (1, 3, 7800)


def test_a_start_that_rests_on_an_estimate_is_marked_and_nothing_is_killed():
    sim = Simulated()
    endless, wide = sim.submit("--exclusive"), sim.submit("-N 2 --exclusive")
    sim.run(30 * 3600)
    assert sim.states(endless) == ["RUNNING"]
    assert sim.row(wide).planned_start > sim.world.now
    assert not sim.row(wide).plan_is_firm


def test_grouping_far_off_ends_does_not_move_the_reservation():
    count = 3 * MAX_EDGES
    sim = Simulated(f'[[nodes]]\nnames = "pool"\ncpus = {count}')
    for minutes in range(1, count + 1):
        sim.submit(f"-t {minutes}")
    assert sim.row(sim.submit("-c 301")).planned_start == START + 301 * 60


def test_a_blocked_job_in_one_partition_does_not_unguard_another():
    sim = Simulated(
        '[[nodes]]\nnames = "a,b"\n[[partitions]]\nname = "pa"\nnodes = "a"\n'
        '[[partitions]]\nname = "pb"\nnodes = "b"'
    )
    sim.submit("-p pa -c 4 -t 10"), sim.submit("-p pa -c 4 -t 10"), sim.submit("-p pb -c 2 -t 10")
    sim.submit("-p pb -c 4 -t 10")
    assert sim.states(sim.submit("-p pb -t 20")) == ["PENDING"]


def test_small_jobs_are_packed_and_kept_off_gpu_nodes():
    sim = Simulated('[[nodes]]\nnames = "g"\ngpus = "t4:1"\n[[nodes]]\nnames = "c[1-2]"')
    assert [sim.row(sim.submit("-c 2")).nodes for _ in range(3)] == [("c1",), ("c1",), ("c2",)]


jobs = st.tuples(
    st.integers(0, 40),
    st.sampled_from(
        ["", "-c 3", "-n 6", "-N 2 -c 2", "--mem=10G", "--gpus=1", "--gpus=3", "-N 3 --exclusive"]
    ),
    st.integers(1, 100),
    st.floats(0, 1),
)


@settings(max_examples=60)
@given(st.lists(jobs, min_size=5, max_size=25))
def test_no_job_starts_later_than_its_reservation(arrivals):
    sim = Simulated('[[nodes]]\nnames = "n[1-2]"\ngpus = "t4:2"\n[[nodes]]\nnames = "n3"')
    promised, submitted = {}, []
    for gap_s, options, limit_s, used in arrivals:
        sim.run(gap_s)
        submitted.append(sim.submit(f"{options} -t {limit_s}s", run_s=int(limit_s * used)))
        for row in map(sim.row, submitted):
            if row.plan_is_firm:
                promised.setdefault(row.id, row.planned_start)
    sim.run(3000)
    assert set(sim.states(*submitted)) == {"COMPLETED"}
    assert all(sim.row(job).start_time <= start for job, start in promised.items())
