"""Ended jobs and attempts. They are on disk only."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from quarterdeck.engine.api.jobs import Used
from quarterdeck.engine.core.allocations import PastAttempt
from quarterdeck.engine.core.jobs import Job
from quarterdeck.engine.core.terms import Terms
from quarterdeck.engine.store.database import Database, pack

Outline = tuple[Any, ...]
"""What a job is searched by: the columns of _OUTLINE, `run_s`, and then those of _USED."""

_OUTLINE = (
    "id, name, state, nodes, submit_time, start_time, end_time, tasks, exit_code,"
    " user, partitions, account, qos, limit_s, cpus, memory_mib, gpus, gpu_model, node_count"
)
_USED = "cpu_percent, memory_percent, gpu_percent, energy_kwh"
_OUTLINES = f"SELECT {_OUTLINE}, run_s, {_USED} FROM jobs LEFT JOIN job_usage ON job = id"
_NODES = "(SELECT group_concat(DISTINCT nodes) FROM attempts WHERE job = ?)"
_RUN_S = "(SELECT run_s FROM attempts WHERE job = ? AND position = 0 ORDER BY id DESC LIMIT 1)"
_ADD_JOB = (
    f"INSERT INTO jobs ({_OUTLINE}, body, run_s) VALUES (?, ?, ?, {_NODES}{', ?' * 16}, {_RUN_S})"
)
_LATEST_FIRST = "ORDER BY end_time DESC, id DESC"


def outline_terms(terms: Terms) -> Outline:
    """The part of an outline that a job's terms settle."""
    owner, shape = terms.owner, terms.shape
    return (
        *(owner.user, _joined(shape.partitions), owner.named_account, owner.qos, terms.limit_s),
        *(terms.cpus, shape.total.memory_mib or None, shape.gpu_count, shape.gpu_model),
        shape.min_nodes,
    )


class History:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add_job(self, job: Job) -> None:
        ran_alone = job.array is None and job.start_time is not None
        self._database.write(
            _ADD_JOB,
            *(job.id, job.name, job.state.value, job.id, job.submit_time, job.start_time),
            *(job.end_time, len(job.tasks) if job.array else None, job.exit_code),
            *(*outline_terms(job.terms), pack(job), job.id if ran_alone else None),
        )

    def remove_job(self, job: Job) -> None:
        self._database.write("DELETE FROM jobs WHERE id = ?", job.id)

    def add_attempt(self, past: PastAttempt) -> None:
        attempt = past.attempt
        self._database.write(
            "INSERT INTO attempts VALUES (?, ?, ?, ?, ?, ?, ?)",
            *(attempt.id, attempt.job, attempt.position, past.end_time),
            *(_joined(past.allocation.nodes), past.allocation.run_s(past.end_time), pack(past)),
        )

    def job(self, number: int) -> Job | None:
        """The job with this id, or the array that has a task with it."""
        found = self._jobs("WHERE id <= ? ORDER BY id DESC LIMIT 1", number)
        return found[0] if found and number <= found[0].last_id else None

    def jobs(self, since: int | None = None) -> list[Job]:
        """Latest first."""
        return self._jobs(f"WHERE end_time >= ? {_LATEST_FIRST}", since or 0)

    def outlines_of(self, numbers: Sequence[int]) -> list[Outline]:
        among = "WHERE id IN (SELECT value FROM json_each(?))"
        return self._database.read(f"{_OUTLINES} {among}", str(list(numbers)))

    def outlines_before(self, last: tuple[int, int] | None, limit: int) -> list[Outline]:
        """Latest first, from after the job with this end time and id."""
        read, page = self._database.read, f"{_LATEST_FIRST} LIMIT ?"
        if last is None:
            return read(f"{_OUTLINES} {page}", limit)
        # As one comparison, each page would step over all the jobs that ended in that second.
        ties = read(f"{_OUTLINES} WHERE end_time = ? AND id < ? {page}", *last, limit)
        return ties + read(f"{_OUTLINES} WHERE end_time < ? {page}", last[0], limit - len(ties))

    def used(self, job: int) -> Used | None:
        rows = self._database.read(f"SELECT {_USED} FROM job_usage WHERE job = ?", job)
        return Used(*rows[0]) if rows else None

    def attempt(self, number: int) -> PastAttempt | None:
        return next(iter(self._attempts("WHERE id = ?", number)), None)

    def last_attempt(self, job: int, position: int) -> PastAttempt | None:
        where = "WHERE job = ? AND position = ? ORDER BY id DESC LIMIT 1"
        return next(iter(self._attempts(where, job, position)), None)

    def attempts_since(self, time: int, limit: int) -> list[PastAttempt]:
        return self._attempts("WHERE end_time >= ? ORDER BY end_time DESC LIMIT ?", time, limit)

    def attempts_between(self, since: int, until: int, limit: int) -> list[PastAttempt]:
        """By their ends, the latest first."""
        where = "WHERE end_time BETWEEN ? AND ? ORDER BY end_time DESC LIMIT ?"
        return self._attempts(where, since, until, limit)

    def attempts_after(self, time: int, limit: int) -> list[PastAttempt]:
        """The first that ended after it."""
        return self._attempts("WHERE end_time > ? ORDER BY end_time LIMIT ?", time, limit)

    def _jobs(self, clauses: str, *values: object) -> list[Job]:
        rows = self._database.read(f"SELECT body FROM jobs {clauses}", *values)
        return [self._database.unpack(body, Job) for (body,) in rows]

    def _attempts(self, clauses: str, *values: object) -> list[PastAttempt]:
        rows = self._database.read(f"SELECT body FROM attempts {clauses}", *values)
        return [self._database.unpack(body, PastAttempt) for (body,) in rows]


def _joined(names: Iterable[str]) -> str:
    return f",{','.join(names)},"
