"""`apply(state, fact)`: the only code that changes the state, live and in replay alike."""

from __future__ import annotations

from collections.abc import Callable
from copy import deepcopy
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from quarterdeck.engine.core import facts
from quarterdeck.engine.core.allocations import Attempt, PastAttempt
from quarterdeck.engine.core.jobs import ENDED, Job, Span, Tasks, TaskState
from quarterdeck.engine.core.nodes import Node
from quarterdeck.engine.core.state import State


class SendLaunch(Struct):
    attempt: Attempt


class SendStop(Struct):
    attempt: Attempt


class ArchiveAttempt(Struct):
    past: PastAttempt


class ArchiveJob(Struct):
    job: Job


class UnarchiveJob(Struct):
    job: Job


Effect = SendLaunch | SendStop | ArchiveAttempt | ArchiveJob | UnarchiveJob


def apply(state: State, fact: facts.Fact) -> list[Effect]:
    """Change the state, and return what must follow outside it. Replay ignores that."""
    return _APPLY[type(fact)](state, fact) or []


def _configured(state: State, fact: facts.Configured) -> None:
    before, state.nodes = state.nodes, {}
    for config in fact.cluster.nodes:
        node = before.pop(config.name, None) or Node(config)
        state.nodes[config.name] = replace(node, config=config, retired=False)
    for name, node in before.items():
        if state.usage[name].allocations:
            state.nodes[name] = replace(node, retired=True)
    state.cluster, state.layout = fact.cluster, object()


def _restored(state: State, fact: facts.Restored) -> None:
    state.next_job, state.next_attempt = fact.next_job, fact.next_attempt
    # An agent that doesn't know an attempt may have run and forgotten it since the backup.
    for node in state.nodes.values():
        node.ledger_id = ""


def _node_found(state: State, fact: facts.NodeFound) -> None:
    node = state.nodes[fact.node]
    node.found, node.boot_id, node.ledger_id = fact.hardware, fact.boot_id, fact.ledger_id
    state.layout = object()


def _node_drained(state: State, fact: facts.NodeDrained) -> None:
    state.nodes[fact.node].drain = fact.reason


def _node_resumed(state: State, fact: facts.NodeResumed) -> None:
    state.nodes[fact.node].drain = None


def _job_submitted(state: State, fact: facts.JobSubmitted) -> None:
    job = replace(fact.job, tasks=Tasks.pending(len(fact.job.array) if fact.job.array else 1))
    state.next_job = job.last_id + 1
    _enter(state, job)


def _job_revived(state: State, fact: facts.JobRevived) -> list[Effect]:
    job = replace(fact.job, tasks=deepcopy(fact.job.tasks), end_time=None, hold=None)
    _move(job, fact.spans, facts.Move.REQUEUE)
    _enter(state, job)
    return [UnarchiveJob(job)]


def _job_held(state: State, fact: facts.JobHeld) -> None:
    job = state.jobs[fact.job]
    job.hold = fact.reason
    state.update_line(job)


def _job_released(state: State, fact: facts.JobReleased) -> None:
    job = state.jobs[fact.job]
    job.hold = None
    _move(job, job.whole, facts.Move.RELEASE)
    state.update_line(job)


def _tasks_moved(state: State, fact: facts.TasksMoved) -> list[Effect]:
    job = state.jobs[fact.job]
    _move(job, fact.spans, fact.move)
    return _settle(state, job, fact.time)


def _attempt_started(state: State, fact: facts.AttemptStarted) -> list[Effect]:
    allocation, position = fact.allocation, fact.position
    job = state.jobs[allocation.job]
    restarts = job.tasks.attempts.get(position, 0)
    attempt = Attempt(fact.attempt, job.id, position, allocation.id, allocation.nodes[0], restarts)
    job.tasks[position] = TaskState.RUNNING
    if job.start_time is None:
        job.start_time = fact.time
    state.next_attempt = attempt.id + 1
    state.allocations[allocation.id] = allocation
    state.attempts[attempt.id] = attempt
    state.running.setdefault(job.id, {})[position] = attempt
    state.occupy(allocation)
    state.update_line(job)
    return [SendLaunch(attempt)]


def _attempt_began(state: State, fact: facts.AttemptBegan) -> None:
    state.attempts[fact.attempt].paths = fact.paths


def _stop_ordered(state: State, fact: facts.StopOrdered) -> list[Effect]:
    attempt = state.attempts[fact.attempt]
    attempt.stop, attempt.stop_reason = fact.intent, fact.reason
    return [SendStop(attempt)]


def _attempt_ended(state: State, fact: facts.AttemptEnded) -> list[Effect]:
    attempt = state.attempts.pop(fact.attempt)
    allocation = state.allocations.pop(attempt.allocation)
    job, position = state.jobs[attempt.job], attempt.position
    state.vacate(allocation)
    del state.running[job.id][position]
    if not state.running[job.id]:
        del state.running[job.id]
    if fact.requeue:
        job.tasks[position] = TaskState.PENDING
        job.tasks.attempts[position] = attempt.restarts + 1
        _forget_start(job)
    else:
        job.tasks[position] = fact.state
        if fact.exit_code is not None:
            job.exit_code = max(fact.exit_code, job.exit_code or 0)
    past = PastAttempt(
        attempt,
        allocation,
        label=job.label(position),
        name=job.name,
        state=fact.state,
        end_time=fact.time,
        exit_code=fact.exit_code,
        message=fact.message,
    )
    return [ArchiveAttempt(past), *_settle(state, job, fact.time)]


def _enter(state: State, job: Job) -> None:
    state.jobs[job.id] = job
    state.task_total += len(job.tasks)
    state.update_line(job)


def _move(job: Job, spans: tuple[Span, ...], move: facts.Move) -> None:
    tasks = job.tasks
    for span in spans:
        if move is facts.Move.REQUEUE:
            for position in (each for ended in ENDED for each in tasks.positions(ended, span)):
                tasks.attempts[position] = tasks.attempts.get(position, 0) + 1
        tasks.move(span, *facts.MOVES[move])
    if move is facts.Move.REQUEUE:
        _forget_start(job)


def _forget_start(job: Job) -> None:
    """Drop what a job's summary says of tasks that are to run again."""
    counts = job.tasks.counts
    if counts[TaskState.PENDING] == len(job.tasks):
        job.start_time = None
    if job.tasks.count(*ENDED) == counts[TaskState.COMPLETED]:
        job.exit_code = 0 if counts[TaskState.COMPLETED] else None


def _settle(state: State, job: Job, time: int) -> list[Effect]:
    """Put the job in its line after a change, or let it leave memory if its last task has ended."""
    state.update_line(job)
    job.end_time = max(time, job.end_time or 0)
    if job.active:
        return []
    del state.jobs[job.id]
    state.task_total -= len(job.tasks)
    return [ArchiveJob(job)]


_APPLY: dict[type, Callable[[State, Any], list[Effect] | None]] = {
    facts.Configured: _configured,
    facts.Restored: _restored,
    facts.NodeFound: _node_found,
    facts.NodeDrained: _node_drained,
    facts.NodeResumed: _node_resumed,
    facts.JobSubmitted: _job_submitted,
    facts.JobRevived: _job_revived,
    facts.JobHeld: _job_held,
    facts.JobReleased: _job_released,
    facts.TasksMoved: _tasks_moved,
    facts.AttemptStarted: _attempt_started,
    facts.AttemptBegan: _attempt_began,
    facts.StopOrdered: _stop_ordered,
    facts.AttemptEnded: _attempt_ended,
}
