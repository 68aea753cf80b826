"""Turning a policy's choice into a fact, after checking it against the state once more."""

from __future__ import annotations

from msgspec import Struct

from quarterdeck.engine.core.allocations import Allocation, Share
from quarterdeck.engine.core.facts import AttemptStarted
from quarterdeck.engine.core.jobs import Job, TaskState
from quarterdeck.engine.core.state import State


class Grant(Struct, frozen=True):
    """A share of a node, before its GPUs are picked."""

    node: str
    units: int
    cpus: int
    memory_mib: int
    gpus: dict[str, int]


class PolicyError(AssertionError):
    """A policy gave out something that is not free."""


def start(
    state: State,
    job: Job,
    partition: str,
    grants: list[Grant],
    now: int,
    *,
    backfilled: bool,
) -> AttemptStarted:
    """Start the job's first pending task."""
    if not job.room:
        raise PolicyError(f"job {job.id} has no task that may start")
    position = next(job.tasks.positions(TaskState.PENDING))
    shares = tuple(_share(state, grant) for grant in grants)
    number = state.next_attempt
    allocation = Allocation(number, job.id, partition, shares, now, job.limit_s, backfilled)
    return AttemptStarted(now, number, position, allocation)


def _share(state: State, grant: Grant) -> Share:
    node, usage = state.nodes[grant.node], state.usage[grant.node]
    hardware = node.hardware
    if hardware is None or not node.takes_jobs:
        raise PolicyError(f"{grant.node} takes no jobs")
    gpus: list[int] = []
    for model, count in grant.gpus.items():
        free = [n for n, each in enumerate(hardware.gpus) if each == model and n not in usage.gpus]
        gpus += free[:count]
    if (
        usage.cpus + grant.cpus > hardware.cpus
        or (grant.memory_mib and usage.memory_mib + grant.memory_mib > hardware.memory_mib)
        or len(gpus) < sum(grant.gpus.values())
    ):
        raise PolicyError(f"{grant} does not fit beside {usage}")
    return Share(grant.node, grant.units, grant.cpus, grant.memory_mib, tuple(sorted(gpus)))
