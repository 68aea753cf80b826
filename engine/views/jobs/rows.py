"""A job, an array or one task, as a row or in detail."""

from __future__ import annotations

import shlex
from functools import lru_cache

from quarterdeck.engine.api.jobs import ArrayProgress, JobDetail, JobRow, JobState, NodeShare
from quarterdeck.engine.api.spec import IndexRange
from quarterdeck.engine.control.assignment import assignment_of
from quarterdeck.engine.control.engine import Engine
from quarterdeck.engine.core.allocations import Allocation, Attempt, PastAttempt, Share
from quarterdeck.engine.core.jobs import (
    NOT_BEGUN,
    UNSUCCESSFUL,
    Dependency,
    Job,
    TaskState,
)
from quarterdeck.engine.core.selection import Selection
from quarterdeck.engine.core.state import State
from quarterdeck.engine.slurm.arrays import format_ranges
from quarterdeck.engine.views import checkpoints, scaling, slices
from quarterdeck.engine.views.attempts import Attempts
from quarterdeck.engine.views.tasks.skips import why_skipped
from quarterdeck.engine.views.why.waiting import Waits

_END_REASONS: dict[str, str] = {
    JobState.FAILED: "NonZeroExitCode",
    JobState.TIMEOUT: "TimeLimit",
    JobState.NODE_FAIL: "NodeDown",
    JobState.DEADLINE: "DeadLine",
    JobState.OUT_OF_MEMORY: "OutOfMemory",
}
_RANGES_SHOWN = 8
_asks = lru_cache(maxsize=4096)(str)


def job_state(state: State, job: Job) -> JobState:
    states = {attempt_state(state, each) for each in state.running.get(job.id, {}).values()}
    return states.pop() if len(states) == 1 else job.state


def attempt_state(state: State, attempt: Attempt) -> JobState:
    if attempt.stop:
        return JobState.COMPLETING
    suspended = state.allocations[attempt.allocation].suspended_at is not None
    return JobState.SUSPENDED if suspended else JobState.RUNNING


def out_of_reach(engine: Engine, attempt: Attempt) -> list[str]:
    contacts = engine.links.contacts
    return [node for node in engine.state.nodes_of(attempt) if contacts[node].fault is not None]


def reason_of(
    engine: Engine, state: str, attempt: Attempt | None, past: PastAttempt | None
) -> str | None:
    """Slurm's word, for a task that is not pending."""
    if attempt and not past:
        if out_of_reach(engine, attempt):
            return "NodeUnreachable"
        return slices.REASON if engine.state.allocations[attempt.allocation].rota else None
    if past and state == JobState.FAILED and past.exit_code is None:
        return "JobLaunchFailure"
    return _END_REASONS.get(state)


def standing(dependency: Dependency) -> str:
    if dependency.met_at is not None:
        return "met"
    return "can't be met" if dependency.doomed else "waiting"


def depended_on(state: State, dependency: Dependency) -> str:
    """The job or task. It is empty for a singleton that had no namesake."""
    parent, position = state.jobs.get(dependency.job), dependency.position
    return parent.label(position) if parent and position is not None else str(dependency.job or "")


def dependency_words(state: State, job: Job) -> list[str]:
    words = []
    for each in job.after.each if job.after else ():
        other = depended_on(state, each)
        words.append(f"{each.kind}{f':{other}' if other else ''} ({standing(each)})")
    return words


class JobRows:
    """Serves one request."""

    def __init__(self, engine: Engine, *, fresh: bool = False, hurried: bool = False) -> None:
        self._engine, self._state, self._now = engine, engine.state, engine.clock.now()
        self._attempts = Attempts(engine)
        self.waits = Waits(engine, fresh=fresh, hurried=hurried)

    def of(self, chosen: Selection) -> JobRow:
        position = chosen.position
        return (
            self.job(chosen.job)
            if position is None or not chosen.job.array
            else self.task(chosen.job, position)
        )

    def job(self, job: Job) -> JobRow:
        row = self._array(job) if job.array else self.task(job, 0)
        if row.state.ended:
            return row.replace(used=self._engine.store.history.used(job.id))
        return row

    def task(self, job: Job, position: int) -> JobRow:
        row = self._bare(job.for_task(position), job.label(position), job.tasks[position].shown)
        if row.state is JobState.PENDING:
            return self._waiting(row, job, position)
        attempt, allocation, past = self.last_attempt(job, position)
        if attempt is None or allocation is None:
            return row if job.array else row.replace(end_time=job.end_time)
        end_time = past.end_time if past else None
        row = row.replace(
            nodes=allocation.nodes,
            partition=allocation.partition,
            start_time=allocation.start_time,
            end_time=end_time,
            elapsed_s=allocation.run_s(end_time or self._now),
            time_limit_s=allocation.limit_s,
            reason=reason_of(self._engine, row.state, attempt, past),
        )
        if past:
            return row.replace(exit_code=past.exit_code)
        power_w = self._engine.power.attempt_w(attempt.id)
        return row.replace(state=attempt_state(self._state, attempt), power_w=power_w)

    def last_attempt(
        self, job: Job, position: int
    ) -> tuple[Attempt | None, Allocation | None, PastAttempt | None]:
        """The running attempt, or the one that gave the task its outcome."""
        if running := self._attempts.running(job, position):
            return *running, None
        past = self._attempts.last(job, position)
        if past is None or past.requeued or past.state is not job.tasks[position]:
            return None, None, None
        return past.attempt, past.allocation, past

    def detail(self, chosen: Selection) -> JobDetail:
        job, position = chosen.job, chosen.position
        spec = self._engine.store.specs.get(job.spec)
        attempt, allocation, past = (
            (None, None, None) if position is None else self.last_attempt(job, position)
        )
        paths = attempt.paths if attempt else None
        detail = JobDetail(
            row=self.of(chosen),
            command=spec.command,
            script=spec.script,
            account=job.terms.owner.named_account,
            comment=spec.comment,
            submit_dir=spec.submit_dir,
            workdir=paths.workdir if paths else None,
            stdout=paths.stdout if paths else None,
            stderr=paths.stderr if paths else None,
            shares=tuple(map(self._share, allocation.shares if allocation else ())),
            restarts=0 if position is None else job.tasks.restarts(position),
            backfilled=bool(allocation and allocation.backfilled),
            message=past.message if past else attempt.stop_reason if attempt else "",
            dependencies=tuple(dependency_words(self._state, job)),
            reservation=job.terms.reservation,
            begin=spec.begin.time(job.submit_time) if spec.begin else None,
            deadline=job.terms.deadline,
            checkpoints=checkpoints.describe(self._engine, job, position, spec, self._now),
            progress=scaling.progress_of(self._state, job, attempt, self._now),
            slices=slices.describe(self._state, allocation) if allocation and not past else None,
            sizes=scaling.sizes_of(self._state, job, attempt, allocation),
        )
        if position is None or spec.work is None:
            return detail
        way = allocation.way if allocation else job.for_task(position).way or 0
        return self._as_task(detail, job, position, way)

    def _as_task(self, detail: JobDetail, job: Job, position: int, way: int) -> JobDetail:
        """With what tells it from its job's other tasks."""
        spec, rows = self._engine.store.specs.get(job.spec), self._engine.store.task_rows
        assert spec.work is not None
        task = assignment_of(job, spec, way, position, rows)
        words = task.command or (task.arguments and (spec.script_file or "", *task.arguments))
        (row,) = rows.values(job.id, spec.work, position, 1)
        name, values = rows.names(job.id, position, 1)[0], zip(spec.work.columns, row, strict=True)
        return detail.replace(
            command=shlex.join(words) or detail.command,
            message=detail.message or why_skipped(job, position, rows),
            task_name=name,
            # A graph's task has the other sections' columns too, and those are empty.
            values=tuple((column, value) for column, value in values if value or not name),
        )

    def _share(self, share: Share) -> NodeShare:
        node = self._state.nodes.get(share.node)
        known = len(node.hardware.gpus) if node and node.hardware else 0
        gpus = (
            node.gpu_id(device).rpartition(":")[2] if node and device < known else str(device)
            for device in share.gpus
        )
        return NodeShare(
            share.node, share.cpus, share.memory_mib, tuple(gpus), share.gpu_percent, share.group
        )

    def _array(self, job: Job) -> JobRow:
        assert job.array is not None
        state, tasks, ranges = self._state, job.tasks, job.array.ranges
        indices = format_ranges(IndexRange(*each) for each in ranges[:_RANGES_SHOWN])
        allocations = (
            state.allocations[each.allocation] for each in state.attempts_of(job).values()
        )
        end_time = None if job.active else job.end_time
        row = self._bare(job.for_task(), str(job.id), job_state(state, job)).replace(
            nodes=tuple(sorted({node for each in allocations for node in each.nodes})),
            exit_code=None if job.active else job.exit_code,
            reason=None,  # Its tasks may each have ended for another.
            power_w=self._engine.power.job_w(job.id),
            start_time=job.start_time,
            end_time=end_time,
            elapsed_s=job.start_time and max(0, (end_time or self._now) - job.start_time),
            array=ArrayProgress(
                indices=indices + ",…" * (len(ranges) > _RANGES_SHOWN),
                throttle=job.array.throttle,
                tasks=len(tasks),
                pending=tasks.count(*NOT_BEGUN),
                running=tasks.count(TaskState.RUNNING),
                completed=tasks.count(TaskState.COMPLETED),
                failed=tasks.count(*UNSUCCESSFUL),
                cancelled=tasks.count(TaskState.CANCELLED),
                skipped=tasks.count(TaskState.SKIPPED),
            ),
        )
        return self._waiting(row, job, None) if row.state is JobState.PENDING else row

    def _waiting(self, row: JobRow, job: Job, position: int | None) -> JobRow:
        wait = self.waits.of(job, position)
        start = max(wait.slot.start, self._now) if wait.slot else None
        return row.replace(reason=wait.reason.value, planned_start=start, plan_is_firm=wait.firm)

    def _bare(self, job: Job, label: str, state: JobState) -> JobRow:
        return JobRow(
            id=label,
            name=job.name,
            user=job.user,
            state=state,
            reason=_END_REASONS.get(state),
            exit_code=None,
            nodes=(),
            partition=",".join(job.shape.partitions),
            asks=job.terms.sizes.times(job.shape) if job.terms.sizes else _asks(job.shape),
            time_limit_s=job.limit_s,
            submit_time=job.submit_time,
            start_time=None,
            end_time=None,
            elapsed_s=None,
            account=job.terms.owner.named_account,
            qos=job.terms.owner.qos,
            gpus=job.shape.gpu_count,
        )
