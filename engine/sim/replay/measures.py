"""What became of a trace's jobs, and the figures by which schedules are compared."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import NamedTuple

from msgspec import Struct

from quarterdeck.engine.core.cluster import Backfill

SLOWDOWN_BOUND_S = 10
"""A shorter job counts as this long, so that the shortest don't decide the mean."""


class Served(Struct, frozen=True, gc=False):
    """A job, or a task of an array, that ran to its end."""

    id: str
    user: str
    submit_time: int
    start_time: int
    """Of the attempt that finished."""
    run_s: int
    wait_s: int
    """All of its time in the cluster but `run_s`: queued, suspended, or in a preempted attempt."""

    @property
    def slowdown(self) -> float:
        return max(1, (self.wait_s + self.run_s) / max(self.run_s, SLOWDOWN_BOUND_S))


class Holding(Struct, frozen=True, gc=False):
    """Resources that were in use for a time."""

    start_time: int
    end_time: int
    cpus: int
    gpus: int


class Use(NamedTuple):
    """As parts of what the cluster has."""

    cpus: float
    gpus: float | None


class Summary(NamedTuple):
    """The names and the rounding are those of `qdeck simulate --json`."""

    jobs: int
    mean_wait_s: float
    p99_wait_s: int
    max_wait_s: int
    mean_bounded_slowdown: float


@dataclass
class Schedule:
    cluster: str
    policy: Backfill
    cpus: int
    gpus: int
    served: list[Served] = field(default_factory=list)
    """In order of arrival."""
    holdings: list[Holding] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)
    """How many jobs were not served, by reason."""
    unknown: list[str] = field(default_factory=list)
    """What jobs named and the cluster lacks."""
    preemptions: int = 0
    cut_short: int = 0
    """Jobs that ran into a time limit which the cluster gave them."""

    def summary(self) -> Summary:
        waits = sorted(job.wait_s for job in self.served)
        return Summary(
            jobs=len(waits),
            mean_wait_s=round(sum(waits) / len(waits), 1),
            p99_wait_s=int(percentile(waits, 99)),
            max_wait_s=waits[-1],
            mean_bounded_slowdown=round(fmean(job.slowdown for job in self.served), 2),
        )

    @property
    def period(self) -> tuple[int, int]:
        """While jobs arrive, which leaves out the emptying of the cluster after the last."""
        first, last = self.served[0].submit_time, self.served[-1].submit_time
        return first, last if last > first else max(held.end_time for held in self.holdings)

    def use(self, start: float, end: float) -> Use:
        cpu_s = gpu_s = 0.0
        for held in self.holdings:
            if held.start_time < end and start < held.end_time:
                held_s = min(held.end_time, end) - max(held.start_time, start)
                cpu_s += held.cpus * held_s
                gpu_s += held.gpus * held_s
        span_s = end - start
        return Use(cpu_s / self.cpus / span_s, gpu_s / self.gpus / span_s if self.gpus else None)

    def by_user(self) -> dict[str, list[Served]]:
        jobs = defaultdict(list)
        for job in self.served:
            jobs[job.user].append(job)
        return jobs

    def fairness(self) -> float:
        """Jain's index of the part of each user's time in the cluster that was spent running.

        It is 1 if all fare alike, and falls towards 1/n as one user of n is favoured.
        """
        parts = [
            sum(job.run_s for job in jobs) / sum(job.run_s + job.wait_s for job in jobs)
            for jobs in self.by_user().values()
        ]
        return fmean(parts) ** 2 / fmean(part**2 for part in parts)


def percentile(ordered: Sequence[float], percent: float) -> float:
    return ordered[min(int(percent / 100 * len(ordered)), len(ordered) - 1)]
