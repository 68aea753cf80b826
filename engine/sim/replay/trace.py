"""What every source of jobs is read into."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from msgspec import Struct

from quarterdeck.engine.api.spec import JobSpec, Resources
from quarterdeck.engine.sim.replay.machine import Machine

ANY_PARTITION = "*"
BLANK_SPEC = JobSpec("replayed", "#!/bin/sh", "/")


@dataclass(frozen=True, eq=False)
class Request:
    """Who asks for what. Jobs that are alike share one, so that it is admitted only once."""

    user: str
    spec: JobSpec


class TraceJob(Struct, frozen=True, gc=False):
    request: Request
    submit_time: int
    ids: Sequence[str]
    """As the source names them: one, or one for each task of an array."""
    runs_s: Sequence[int]
    """The true run time of each. Only the replay reads these, never a policy."""


@dataclass(frozen=True)
class Trace:
    name: str
    jobs: list[TraceJob]
    """In order of arrival."""
    machine: Machine | None
    """Where they ran, if the source tells."""
    skipped: Counter[str] = field(default_factory=Counter)
    """How many of the source's jobs are left out, by reason."""

    @property
    def tasks(self) -> int:
        return sum(len(job.ids) for job in self.jobs)


@lru_cache(maxsize=4096)
def cpus_anywhere(cpus: int, limit_s: int | None) -> JobSpec:
    return BLANK_SPEC.replace(
        resources=Resources(tasks=cpus), time_limit_s=limit_s, partition=ANY_PARTITION
    )
