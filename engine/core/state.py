"""Everything that is not history: nodes, active jobs and what is running."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict

from msgspec import Struct, field

from quarterdeck.engine.core.allocations import Allocation, Attempt
from quarterdeck.engine.core.cluster import Cluster
from quarterdeck.engine.core.jobs import Job
from quarterdeck.engine.core.nodes import Node, Usage
from quarterdeck.engine.core.shape import Shape

Line = tuple[Shape, int | None]
"""Jobs of one shape and time limit. If the first of them can't start, none can."""


class Snapshot(Struct):
    """The part of the state that is stored. The rest is derived from it."""

    cluster: Cluster = Cluster("", (), ())
    nodes: dict[str, Node] = field(default_factory=dict)
    jobs: dict[int, Job] = field(default_factory=dict)
    allocations: dict[int, Allocation] = field(default_factory=dict)
    attempts: dict[int, Attempt] = field(default_factory=dict)
    next_job: int = 1
    next_attempt: int = 1


class State:
    def __init__(self, stored: Snapshot | None = None) -> None:
        stored = stored or Snapshot()
        self.cluster = stored.cluster
        self.nodes = stored.nodes
        self.jobs = stored.jobs
        self.allocations = stored.allocations
        self.attempts = stored.attempts
        self.next_job = stored.next_job
        self.next_attempt = stored.next_attempt

        self.lines: dict[Line, list[int]] = {}
        """The jobs that have a task which may start, in rising order."""
        self.usage: defaultdict[str, Usage] = defaultdict(Usage)
        self.running: dict[int, dict[int, Attempt]] = {}
        """Attempts by job and position."""
        self.task_total = sum(len(job.tasks) for job in self.jobs.values())
        self.layout = object()
        """Replaced whenever the nodes' hardware or partitions change, for caches to notice."""
        for job in self.jobs.values():
            self.update_line(job)
        for allocation in self.allocations.values():
            self.occupy(allocation)
        for attempt in self.attempts.values():
            self.running.setdefault(attempt.job, {})[attempt.position] = attempt

    def snapshot(self) -> Snapshot:
        """Shares its contents with the state."""
        return Snapshot(*(getattr(self, name) for name in Snapshot.__struct_fields__))

    def attempts_of(self, job: Job) -> dict[int, Attempt]:
        return self.running.get(job.id, {})

    def attempts_using(self, node: str) -> list[Attempt]:
        """Those with a share of the node, wherever their scripts run."""
        return [self.attempt_in(each) for each in sorted(self.usage[node].allocations)]

    def attempt_in(self, allocation: int) -> Attempt:
        """An allocation holds one attempt, and has its id."""
        return self.attempts[allocation]

    def update_line(self, job: Job) -> None:
        """Call after any change to a job."""
        key = (job.shape, job.limit_s)
        line = self.lines.setdefault(key, [])
        place = bisect_left(line, job.id)
        listed = place < len(line) and line[place] == job.id
        if not job.room:
            del line[place : place + listed]
        elif not listed:
            line.insert(place, job.id)
        if not line:
            del self.lines[key]

    def occupy(self, allocation: Allocation) -> None:
        for share in allocation.shares:
            usage = self.usage[share.node]
            usage.cpus += share.cpus
            usage.memory_mib += share.memory_mib
            usage.gpus.update(dict.fromkeys(share.gpus, allocation.id))
            usage.allocations.add(allocation.id)

    def vacate(self, allocation: Allocation) -> None:
        for share in allocation.shares:
            usage = self.usage[share.node]
            usage.cpus -= share.cpus
            usage.memory_mib -= share.memory_mib
            for gpu in share.gpus:
                del usage.gpus[gpu]
            usage.allocations.remove(allocation.id)
