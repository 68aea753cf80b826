"""What more of each resource would buy: the ledger's jobs, replayed on larger clusters."""

from __future__ import annotations

import math
import time
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from functools import cache
from typing import Any, NamedTuple

from quarterdeck.engine.api.nodes import NodeRow
from quarterdeck.engine.api.spec import UNLIMITED, WHOLE_GPU, Resources
from quarterdeck.engine.core.cluster import (
    Backfill,
    Cluster,
    NodeConfig,
    Partition,
    Priority,
    Scheduling,
    Weights,
)
from quarterdeck.engine.core.nodes import UNKNOWN_GPU_MODEL, Hardware
from quarterdeck.engine.sim.replay.machine import AMPLE_MEMORY_MIB, Machine
from quarterdeck.engine.sim.replay.measures import Schedule
from quarterdeck.engine.sim.replay.replay_process import ReplayProcess
from quarterdeck.engine.sim.replay.run import Replay
from quarterdeck.engine.sim.replay.trace import BLANK_SPEC, Request, Trace, TraceJob


class Trial(NamedTuple):
    more_of: str | None
    """"cpus", "memory" or "gpus" in each node, "nodes", or None for the cluster as it is."""
    added: int
    jobs: int
    mean_wait_s: float | None
    p99_wait_s: int | None


def trace_of(runs: Iterable[Any]) -> Trace:
    """Each run has the fields of a ledger's entry, and its `arrival`. They are in that order."""
    request, jobs = cache(_request), []
    for run in runs:
        size = run.nodes, run.cpus, run.memory_mib, run.gpu_percent, run.gpu_model
        asked = request(run.user, run.partition, run.limit_s, *size)
        jobs.append(TraceJob(asked, int(run.arrival), (str(run.job),), (max(1, run.run_s),)))
    return Trace("the ledger", jobs, None)


def try_growing(
    trace: Trace, nodes: Sequence[NodeRow], policy: Backfill, more: float, cpu_s: float
) -> tuple[list[Trial], int]:
    """The cluster as it is and then each larger one, and how many of the jobs they all took.

    A pass costs more as the queue grows, so arrivals stop once the first has had so much CPU time.
    The others run beside it.
    """
    now, plans = trace.jobs[0].submit_time, _plans(nodes, more)
    with ExitStack() as stack:
        others = [
            stack.enter_context(ReplayProcess.started(_machine(plan.nodes, policy), now))
            for plan in plans
        ]
        present, arrived = Replay(_machine(nodes, policy), now), 0
        until_s = time.thread_time() + cpu_s
        for job in trace.jobs:
            for other in others:
                other.arrive(job)
            present.arrive(job)
            arrived += 1
            if time.thread_time() > until_s:
                break
        for other in others:
            other.end_arrivals()
        trials = [_trial(None, 0, present.finish())]
        for plan, other in zip(plans, others, strict=True):
            trials.append(_trial(plan.more_of, plan.added, other.schedule()))
    return trials, arrived


class _Plan(NamedTuple):
    more_of: str
    added: int
    nodes: list[NodeRow]


def _plans(sized: Sequence[NodeRow], more: float) -> list[_Plan]:
    """`more` is the part to add, which is rounded up in each node."""

    def extra(amount: int | None) -> int:
        return math.ceil((amount or 0) * more)

    plans = []
    for resource, field in (("cpus", "cpus"), ("memory", "memory_mib"), ("gpus", "gpus")):
        amounts = [getattr(node, field) for node in sized]
        larger = [
            node.replace(**{field: amount and amount + extra(amount)})
            for node, amount in zip(sized, amounts, strict=True)
        ]
        plans.append(_Plan(resource, sum(map(extra, amounts)), larger))
    kinds: dict[tuple[object, ...], list[NodeRow]] = {}
    for node in sized:
        kinds.setdefault((node.cpus, node.gpus, node.gpu_models, node.partitions), []).append(node)
    copies = [
        alike[0].replace(name=f"{alike[0].name}+{number}")
        for alike in kinds.values()
        for number in range(extra(len(alike)))
    ]
    plans.append(_Plan("nodes", len(copies), [*sized, *copies]))
    return [plan for plan in plans if plan.added]


def _trial(more_of: str | None, added: int, schedule: Schedule) -> Trial:
    summary = schedule.summary() if schedule.served else None
    waits = (summary.mean_wait_s, summary.p99_wait_s) if summary else (None, None)
    return Trial(more_of, added, len(schedule.served), *waits)


def _request(
    user: str,
    partition: str,
    limit_s: int,
    nodes: int,
    cpus: int,
    memory_mib: int,
    gpu_percent: int,
    gpu_model: str,
) -> Request:
    nodes, gpus = max(1, nodes), -(-gpu_percent // WHOLE_GPU)
    resources = Resources(
        nodes=nodes,
        tasks=max(cpus, nodes),
        memory_mib=memory_mib // nodes or None,
        gpus=gpus or None,
        gpu_model=gpu_model or None,
        gpu_percent=gpu_percent if 0 < gpu_percent < WHOLE_GPU else None,
    )
    time_limit_s = limit_s or UNLIMITED
    return Request(
        user,
        BLANK_SPEC.replace(resources=resources, time_limit_s=time_limit_s, partition=partition),
    )


def _machine(nodes: Sequence[NodeRow], policy: Backfill) -> Machine:
    members: dict[str, list[str]] = {}
    found = {}
    for node in nodes:
        for partition in node.partitions:
            members.setdefault(partition, []).append(node.name)
        models = node.gpu_models or (UNKNOWN_GPU_MODEL,)
        gpus = sorted(models[place % len(models)] for place in range(node.gpus or 0))
        found[node.name] = Hardware(node.cpus or 0, node.memory_mib or AMPLE_MEMORY_MIB, (*gpus,))
    cluster = Cluster(
        "grown",
        tuple(map(NodeConfig, found)),
        tuple(Partition(name, tuple(names)) for name, names in members.items()),
        scheduling=Scheduling(policy),
        # With neither the accounts nor their earlier usage, shares would be costly guesses.
        priority=Priority(Weights(fair_share=0)),
    )
    return Machine(cluster.name, cluster, found)
