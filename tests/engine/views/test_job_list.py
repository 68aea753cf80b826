"""The read model of jobs, against what is worked out plainly from the state."""

import gc
from random import Random

import pytest

from quarterdeck.engine.api.errors import InvalidError
from quarterdeck.engine.api.filters import MOST_VALUES
from quarterdeck.engine.api.jobs import (
    Cancel,
    Continue,
    FindJobs,
    Hold,
    JobState,
    ListDependencies,
    ListJobs,
    Release,
    Requeue,
    SuggestValues,
    Suspend,
)
from quarterdeck.engine.views.answers import Views
from quarterdeck.engine.views.jobs import index as job_index
from quarterdeck.engine.views.jobs import words
from support.simulated import Simulated

EVER = ListJobs(ended_within_s=None, limit=5000)


@pytest.fixture(autouse=True)
def _short_steps(monkeypatch):
    monkeypatch.setattr(job_index, "_AT_ONCE", 7)
    monkeypatch.setattr(words, "_MATCHED_AT_ONCE", 5)
    monkeypatch.setattr(words, "_RANKED_AT_ONCE", 5)


def ids(sim, request=EVER, **changes):
    return [row.id for row in sim.ask(request.replace(**changes)).rows]


def plainly(sim):
    engine = sim.world.engine
    state, priorities = engine.state, engine.scheduler.survey.priorities
    priorities.turn_to(sim.world.now)
    waiting = [job for job in state.jobs.values() if job.id not in state.running]
    waiting.sort(key=lambda job: priorities.entry(job.terms, job.eligible_time, job.id)[:4])
    others = (*waiting, *engine.store.history.jobs())
    return [*map(str, sorted(state.running)), *(str(job.id) for job in others)]


@pytest.mark.parametrize("backfill", ["easy", "predictive"])
def test_the_list_keeps_up_with_whatever_happens(backfill):
    sim = Simulated(f'[scheduling]\nbackfill = "{backfill}"\n[[nodes]]\nnames = "n[1-2]"')
    random, jobs = Random(1), []
    for step in range(60):
        for _ in range(2):
            options = [
                f"-J {random.choice('aBcD')}{random.randrange(30)} -t {random.randint(2, 40)}"
            ]
            options += [f"-c {random.randint(1, 4)} --nice={random.choice((0, 0, 50))}"]
            options += random.choice(
                [[], [], ["--array=1-3"], [f"-d afterany:{j}" for j in jobs[-1:]]]
            )
            user, fate = f"u0{random.randint(1, 3)}", random.randint(30, 400)
            jobs.append(
                sim.submit(" ".join(options), user, run_s=fate, exit_code=step % 2, stop_s=5)
            )
        sim.ask(random.choice((Cancel, Hold, Release, Requeue))((random.choice(jobs),)))
        sim.run(random.choice((0, 20, 200)))
        if step == 30:  # A new engine's, which finds some jobs already in history.
            sim.world.views = Views(sim.world.engine)
        rows = sim.ask(EVER).rows
        assert [row.id for row in rows] == plainly(sim)
        state = random.choice(rows).state
        assert ids(sim, filter=f"state:{state}") == [
            row.id
            for row in rows
            if row.state is state or (state is JobState.PENDING and row.array and row.array.pending)
        ]
        assert ids(sim, filter="b") == [row.id for row in rows if "B" in row.name]
        by_name = [row.name.lower() for row in sim.ask(EVER.replace(sort="name")).rows]
        assert by_name == sorted(row.name.lower() for row in rows)
    assert {row.state for row in rows} >= {JobState.PENDING, JobState.RUNNING, JobState.FAILED}


def test_amounts_filter_and_sort_active_and_ended_jobs_alike_with_the_unknown_last():
    sim = Simulated('[[nodes]]\nnames = "n[1-2]"\ngpus = "t4:2"')
    ended = sim.submit("--gpus=t4:2 --mem=8G -t 10", run_s=300, exit_code=3)
    sim.run(400)
    running, bare = sim.submit("--gpus=1 --mem=2G -t 60"), sim.submit()
    held = sim.submit("--hold --mem=4G -c 2")
    sim.run(60)
    assert ids(sim, sort="mem") == [running, held, ended, bare]
    assert ids(sim, sort="-mem") == [ended, held, running, bare]
    for filter, wanted in {
        "gpu>0": [running, ended],
        "gpu:t4": [ended],
        "mem>=4G -state:held": [ended],
        "state:pending cpu:2": [held],
        "elapsed>2m exit:3 time_use:50% ended<5m": [ended],
        "time>30m | exit>0": [running, ended],
        f"{held}": [held],
    }.items():
        assert ids(sim, filter=filter) == wanted, filter
    assert ids(sim, ended_only=True) == [ended]
    with pytest.raises(InvalidError, match="did you mean elapsed"):
        ids(sim, sort="elapse")


def test_time_spent_suspended_is_no_part_of_elapsed_while_a_job_is_active_or_after():
    sim = Simulated()
    paused, steady = sim.submit("-t 10", run_s=200), sim.submit("-t 10", run_s=300)
    sim.run(100)
    sim.ask(Suspend((paused,)))
    sim.run(3600)
    assert ids(sim, filter="elapsed<2m time_use<20%") == [paused]
    sim.ask(Continue((paused,)))
    sim.run(3600)
    assert sim.states(paused, steady) == [JobState.COMPLETED] * 2
    assert ids(sim, sort="elapsed") == [paused, steady]
    assert ids(sim, filter="elapsed>3m elapsed<4m") == [paused]


def test_a_hurried_list_starts_with_the_latest_and_says_that_it_is_partial():
    sim = Simulated()
    jobs = [sim.submit("--hold") for _ in range(30)]
    sim.do(Cancel, *jobs)
    windows = [sim.ask(EVER.replace(hurried=True)) for _ in range(5)]
    assert [(each.total, each.partial) for each in windows[::4]] == [(7, True), (30, False)]
    assert [row.id for row in windows[0].rows] == jobs[:-8:-1]


def test_preparing_in_steps_allows_for_changes_between_them():
    sim = Simulated()
    jobs = [sim.submit(f"--hold -J j{number}") for number in range(40)]
    steps = sim.world.views.prepare(EVER.replace(sort="name"), "u01")
    for job, _ in zip(jobs[::-4], steps, strict=False):
        sim.do(Cancel, job)
    assert ids(sim) == plainly(sim)
    assert 2 < len(ids(sim, ended_only=True)) < 40


@pytest.mark.parametrize("asked", [{"sort": "name"}, {"filter": "j1*"}, {}])
def test_preparing_ends_though_jobs_come_and_go_between_all_of_its_steps(asked):
    sim = Simulated('[scheduling]\nbackfill = "predictive"\n[[nodes]]\nnames = "n[1-2]"')
    for number in range(40):
        sim.submit(f"-J j{number}", run_s=1)
    steps = sim.world.views.prepare(EVER.replace(**asked), "u01")
    for number, _ in enumerate(steps, 40):
        assert number < 140
        sim.submit(f"-J j{number} -t {number}", run_s=1)
        sim.run(1)


def test_the_list_forgets_what_the_engine_has_undone():
    sim = Simulated()
    kept, engine = sim.submit("--hold"), sim.world.engine
    engine.commands.execute(Cancel((kept,)), "u01", "never committed")
    assert ids(sim, filter="state:cancelled") == [kept]
    engine.abandon()
    assert ids(sim, filter="state:held") == [kept]


@pytest.fixture
def arrays():
    sim = Simulated()
    first, plain, second = (sim.submit(f"--hold {x}") for x in ("--array=1-3", "", "--array=5-6"))
    sim.do(Cancel, f"{first}_2")
    return sim, first, plain, second


def test_unfolded_tasks_follow_their_array_in_every_window(arrays):
    sim, first, plain, second = arrays
    request = EVER.replace(unfolded=(second, first, plain, "999"))
    every = [
        first,
        *(f"{first}_{n}" for n in (1, 2, 3)),
        plain,
        second,
        f"{second}_5",
        f"{second}_6",
    ]
    for start, id in enumerate(every):
        assert ids(sim, request, start=start, limit=3) == every[start : start + 3]
        assert ids(sim, request, anchor=id, limit=1) == [id]
    assert ids(sim, request, filter=f"state:held id:{first}") == [first, f"{first}_1", f"{first}_3"]
    assert sim.ask(FindJobs(request, between=(second, f"{first}_3"))).ids == tuple(every[3:6])


def test_found_jobs_are_counted_once_with_the_running_last(arrays):
    sim, first, plain, second = arrays
    running = sim.submit(user="u02")
    marked = (running, first, f"{first}_1", f"{second}_5", "999")
    found = sim.ask(FindJobs(EVER, among=marked, states=("pending", "running")))
    assert found.ids == (first, running, f"{second}_5")
    assert (found.states, found.users) == ({"held": 2, "running": 1}, {"u01": 2, "u02": 1})
    assert found.array_tasks == 3
    assert sim.ask(FindJobs(EVER.replace(filter="-tasks>0"), states=("held",))).ids == (plain,)


def test_the_commonest_values_are_suggested_first():
    sim = Simulated()
    for name in ("rare-fold", "Fold", "dock", "Fold"):
        sim.submit(f"-J {name} -N 2")
    assert sim.ask(SuggestValues(EVER, "name", "fo")).values == ("Fold", "rare-fold")
    assert sim.ask(SuggestValues(EVER, "node", "2")).values == ("n2",)


def test_dependencies_are_followed_both_ways_and_a_shared_one_only_once():
    sim = Simulated()
    done = sim.submit(run_s=1)
    sim.run(5)
    top = sim.submit(f"--hold -d afterok:{done}")
    left, right = (sim.submit(f"-d afterok:{top}") for _ in range(2))
    join = sim.submit(f"-d afterany:{left}:{right}")
    above = sim.ask(ListDependencies(join)).waits_for
    assert [(link.id, link.depth, link.standing, link.repeated) for link in above] == [
        (left, 0, "waiting", False),
        (top, 1, "waiting", False),
        (done, 2, "met", False),
        (right, 0, "waiting", False),
        (top, 1, "waiting", True),
    ]
    below = sim.ask(ListDependencies(top)).blocks
    assert [(link.id, link.depth) for link in below] == [
        (left, 0),
        (join, 1),
        (right, 0),
        (join, 1),
    ]


def test_a_long_chain_of_dependencies_is_cut_and_says_so():
    sim = Simulated()
    job = sim.submit("--hold")
    for _ in range(20):
        job = sim.submit(f"-d afterok:{job}")
    *links, rest = sim.ask(ListDependencies(job)).waits_for
    assert (len(links), rest.more) == (12, 1)


def test_an_index_that_nobody_uses_is_freed_and_made_again_when_asked_for():
    cluster = Simulated()
    views, first = cluster.world.views, cluster.submit(run_s=1)

    def indexes():
        gc.collect()
        return sum(isinstance(each, job_index.JobIndex) for each in gc.get_objects())

    others = indexes()
    cluster.ask(EVER)
    cluster.run(500)
    views.drop_unused()
    assert indexes() == others + 1
    cluster.run(200)
    views.drop_unused()
    assert indexes() == others
    second = cluster.submit()
    assert {row.id for row in cluster.ask(EVER).rows} == {first, second}


def test_a_first_sort_by_name_ranks_in_steps_and_leaves_none_to_the_answer(monkeypatch):
    cluster = Simulated()
    for number in range(40):
        cluster.submit(f"-J run{number * 7 % 40:02}", run_s=1)
    cluster.run(60)
    views, request, steps = Views(cluster.world.engine), EVER.replace(sort="name"), []
    rank_some = words.Words.rank_some
    monkeypatch.setattr(
        words.Words, "rank_some", lambda self: rank_some(self) and not steps.append("rank")
    )
    for _ in views.prepare(request, "u01"):
        steps.append("turn")
    names = [row.name for row in views.answer(request, "u01").rows]
    assert names == sorted(names)
    assert steps[-14:] == ["rank", "turn"] * 7


@pytest.mark.parametrize("kept", [2, 400])
def test_a_filter_may_have_more_terms_than_matches_are_kept(monkeypatch, kept):
    monkeypatch.setattr(words, "_MATCHES_KEPT", kept)
    sim = Simulated()
    id, _ = sim.submit("-J run7"), sim.submit("-J other")
    assert ids(sim, filter=" | ".join(f"name:run{n}" for n in range(MOST_VALUES))) == [id]


def test_a_tasks_id_finds_its_array():
    sim = Simulated()
    array, *_ = sim.submit("-a 1-3"), *(sim.submit("--hold") for _ in range(10))
    assert ids(sim, filter=f"{array}_2") == ids(sim, filter=f"id:{array}_2") == [array]
