import pytest

from quarterdeck.engine.api import limits
from quarterdeck.engine.api.errors import InvalidError, UnavailableError
from quarterdeck.engine.api.jobs import ListJobs
from quarterdeck.engine.api.spec import ArraySpec, IndexRange, Resources
from quarterdeck.engine.api.submission import Submit
from support.simulated import Simulated

CLUSTER = """
[[nodes]]
names = "c[1-3]"
[[nodes]]
names = "g[1-2]"
cpus = 8
gpus = ["a100:2", "t4:1"]
[[partitions]]
name = "cpu"
nodes = "c[1-3]"
max_time = "2h"
[[partitions]]
name = "gpu"
nodes = "g[1-2]"
default_time = "10m"
"""


@pytest.fixture
def sim():
    return Simulated(CLUSTER)


@pytest.mark.parametrize(
    ("options", "shares"),
    [
        ("", [(1, 0, ())]),
        ("-n 6", [(3, 0, ()), (3, 0, ())]),
        ("-N 2 -n 5 --mem-per-cpu=1G", [(3, 3072, ()), (2, 2048, ())]),
        ("-N 3 --ntasks-per-node=2 -c 2 --mem=1G", [(4, 1024, ())] * 3),
        ("-N 3 -n 2", [(1, 0, ())] * 2),
        ("--mem=0", [(1, 16384, ())]),
        ("-p gpu --exclusive", [(8, 16384, (0, 1, 2))]),
        ("-p gpu --gres=gpu:T4:1", [(1, 0, (2,))]),
        ("-p gpu --gpus=3 --cpus-per-gpu=2 --mem-per-gpu=1G", [(6, 3072, (0, 1, 2))]),
        ("-p gpu --gpus=a100:4", [(1, 0, (0, 1))] * 2),
        ("-p gpu -n 2 --gpus-per-task=1", [(2, 0, (0, 1))]),
    ],
)
def test_options_become_shares_as_in_slurm(sim, options, shares):
    given = sim.show(sim.submit(options)).shares
    assert [(each.cpus, each.memory_mib, tuple(map(int, each.gpus))) for each in given] == shares


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("-c 5", "the most that fits is --cpus-per-task=4; as it is, it fits --partition=gpu"),
        ("--mem=1T", "the most that fits is --mem=16G"),
        ("-N 9", "--nodes=3"),
        ("-n 4 -c 4", "--ntasks=3 or --cpus-per-task=2"),
        ("-p gpu --gres=gpu:a100:3", "--gpus-per-node=2"),
        ("-c 99 --mem=1T", "3 nodes with up to 4 CPUs, 16G and no GPUs each"),
        ("-p gpu --gpus=a10:1", "did you mean a100"),
        ("-p gpus", "did you mean gpu"),
        ("-w c9", "there is no node 'c9'"),
        ("-t 3:00:00", "--time=2h"),
        ("-t UNLIMITED", "--time=2h"),
    ],
)
def test_a_job_that_can_never_fit_is_refused_with_the_most_that_would(sim, options, words):
    with pytest.raises(InvalidError) as refusal:
        sim.submit(options)
    assert words in str(refusal.value)
    assert sim.ask(ListJobs(ended_within_s=None)).total == 0


def test_the_limit_is_the_jobs_or_the_partitions_or_none(sim):
    options = ("-t 5", "", "-p gpu", "-p gpu -t 0", "-p cpu,gpu -t 5:00:00")
    rows = [sim.row(sim.submit(each)) for each in options]
    assert [row.time_limit_s for row in rows] == [300, 7200, 600, None, 18000]
    assert rows[-1].partition == "gpu"


@pytest.mark.parametrize(
    "change",
    [
        {"script": "#!/bin/sh\n" + "x" * limits.SCRIPT_BYTES},
        {"script": "echo"},
        {"environment": {"A": "x" * limits.ENVIRONMENT_BYTES}},
        {"environment": {"A=": ""}},
        {"name": "x" * 2000},
        {"submit_dir": "/caf\udce9"},
        {"parcel": "../../etc/passwd"},
        {"time_limit_s": 10**30},
        {"resources": Resources(cpus_per_task=0)},
        {"resources": Resources(tasks=10**30)},
        {
            "resources": Resources(
                tasks=2**31 - 1, cpus_per_task=2**31 - 1, memory_per_cpu_mib=2**31 - 1
            )
        },
        {"array": ArraySpec((IndexRange(0, limits.ARRAY_TASKS),))},
        {"array": ArraySpec((IndexRange(5, 9), IndexRange(0, 6)))},
    ],
    ids=lambda change: next(iter(change)),
)
def test_what_is_past_a_limit_is_refused(sim, change):
    with pytest.raises(InvalidError) as refusal:
        sim.ask(Submit(sim.spec().replace(**change)))
    assert refusal.value.remedy


def test_a_full_queue_refuses_until_it_has_room(sim, monkeypatch):
    monkeypatch.setattr(limits, "QUEUED_JOBS", 2)
    sim.submit(run_s=5), sim.submit()
    with pytest.raises(UnavailableError, match="the queue is full"):
        sim.submit()
    sim.run(5)
    assert sim.submit() == "3"


def test_a_cluster_with_no_nodes_is_named_as_the_cause():
    with pytest.raises(InvalidError, match="has no nodes or pools"):
        Simulated("pools = []").submit()
