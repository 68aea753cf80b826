"""`why`, and the preview of a submission: the plan in plain sentences."""

from __future__ import annotations

from quarterdeck.engine.api import text
from quarterdeck.engine.api.spec import JobSpec
from quarterdeck.engine.api.views import Explanation, JobRow, JobState, Prospect
from quarterdeck.engine.control.engine import Engine
from quarterdeck.engine.core.jobs import WAITING, Job
from quarterdeck.engine.core.selection import Selection
from quarterdeck.engine.policy.backfill import Slot
from quarterdeck.engine.policy.feasibility import allowed_nodes
from quarterdeck.engine.views.job_rows import JobRows
from quarterdeck.engine.views.nodes import node_state
from quarterdeck.engine.views.waiting import Reason, Wait


class Explainer:
    """Serves one request."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._state, self._now = engine, engine.state, engine.clock.now()
        self._rows = JobRows(engine, fresh=True)
        self._waits = self._rows.waits

    def explain(self, chosen: Selection) -> Explanation:
        job, position, row = chosen.job, chosen.position, self._rows.of(chosen)
        sentences = [] if row.state is JobState.PENDING else self._progress(chosen, row)
        if not job.tasks.count(*WAITING, within=chosen.spans):
            return Explanation(row.id, row.state, row.reason, " ".join(sentences))
        wait = self._waits.of(job, position)
        if sentences:
            sentences.append("As for its next task:")
        if self._engine.recorder.trouble:
            sentences.append(f"Nothing starts for now: {self._engine.recorder.trouble}.")
        sentences += self._waiting(job, row.id, wait)
        slot = wait.slot
        blockers = self._blockers(slot) if slot else []
        start = max(slot.start, self._now) if slot else None
        words = " ".join(sentences)
        return Explanation(row.id, row.state, wait.reason.value, words, start, tuple(blockers))

    def preview(self, spec: JobSpec, user: str) -> Prospect:
        job, _ = self._engine.commands.admit(spec, user)
        asks, forecast = str(job.shape), self._waits.forecast
        if job.hold:
            return Prospect(asks, None, "It would be held until released.")
        if self._waits.obstacle(job.shape):
            return Prospect(asks, None, self._nodes_down(job))
        if forecast.scheduled.fit_now(job):
            return Prospect(asks, self._now, "Starts now.")
        slot = forecast.next_slot(job)
        when = f"Starts about {self._when(slot.start)}." if slot else self._unplanned(job)
        return Prospect(asks, slot.start if slot else None, " ".join([when, *self._sooner(job)]))

    def _progress(self, chosen: Selection, row: JobRow) -> list[str]:
        if array := row.array:
            counts = {name: getattr(array, name) for name in _ARRAY_COUNTS}
            parts = [f"{count:,} {name}" for name, count in counts.items() if count]
            return [f"Of its {text.plural(array.tasks, 'task')}: {', '.join(parts)}."]
        attempt, _, past = self._rows.last_attempt(chosen.job, chosen.position or 0)
        if attempt is None or row.start_time is None:
            return ["It was cancelled before it started."]
        where, took = text.listed(row.nodes), text.duration(row.elapsed_s or 0)
        if past:
            code = "" if row.exit_code is None else f" with exit code {row.exit_code}"
            detail = f" ({past.message})" if past.message else ""
            return [f"It {_ENDINGS[row.state]}{code} after {took} on {where}{detail}."]
        sentences = [f"It has run for {took} on {where}."]
        if attempt.stop:
            sentences.append(f"It is being stopped ({attempt.stop_reason}).")
        elif row.time_limit_s:
            end = self._when(row.start_time + row.time_limit_s)
            sentences.append(f"It reaches its time limit at {end}.")
        if self._engine.links.contacts[attempt.node].fault:
            sentences.append(
                f"{attempt.node} is out of reach, so this is the last that is known. If the node "
                f"is gone for good, run `qdeck lost {attempt.node}`."
            )
        return sentences

    def _waiting(self, job: Job, label: str, wait: Wait) -> list[str]:
        match wait.reason:
            case Reason.HELD:
                return [f"It is {job.hold or 'held'}. `qdeck release {label}` lets it start."]
            case Reason.NEVER:
                return [f"No nodes can hold {job.shape} any more. Cancel it, and ask for less."]
            case Reason.NODES_DOWN:
                return [self._nodes_down(job)]
            case Reason.THROTTLED:
                most = text.plural(job.array.throttle or 0 if job.array else 0, "task")
                return [f"The array may run {most} at once, so it waits for one to end."]
        start = self._start(job, wait.slot, wait.firm) if wait.slot else [self._unplanned(job)]
        return [self._room(job), *start, *self._sooner(job)]

    def _room(self, job: Job) -> str:
        scheduled = self._waits.forecast.scheduled
        need, free = scheduled.needs(job.shape)[0], scheduled.plan.free[0]
        needs = f"It needs {_in_words(job)}"
        if need.fits(free):
            return f"{needs}. That is free now, but promised to a job ahead of it."
        causes = [
            f"{text.plural(count, 'node')} {_LACKS[cause][count > 1]}"
            for cause, count in need.rejections(free).most_common()
        ]
        if down := int((need.allowed & ~scheduled.usable).sum()):
            causes.append(f"{text.plural(down, 'node')} can't take jobs")
        return f"{needs}; in {need.partition}, {text.listed(causes) or 'too little is free'}."

    def _start(self, job: Job, slot: Slot, firm: bool) -> list[str]:
        where, when = text.listed(self._waits.nodes(slot)), self._when(slot.start)
        if not slot.reserved:
            first = self._waits.forecast.scheduled.reservations.get(slot.placement.partition)
            behind = f"Job {first.job.id} is first in line. " if first and first.job != job else ""
            how = "to backfill" if slot.backfilled else "to start"
            return [f"{behind}It is expected {how} on {where} at {when}."]
        blockers = self._blockers(slot)
        waits_for = f" It waits for {text.listed(blockers)} to end." if blockers else ""
        if firm:
            return [
                f"It starts on {where} by {when}.{waits_for}",
                "It is first in line: nothing of lower priority can delay it.",
            ]
        return [
            f"It is first in line for {where}.{waits_for}",
            f"Not all of those have a time limit, so {when} is only a guess.",
        ]

    def _sooner(self, job: Job) -> list[str]:
        scheduled = self._waits.forecast.scheduled
        gap_s = max(scheduled.plan.longest_now(each) or 0 for each in scheduled.needs(job.shape))
        gap_s -= self._now - scheduled.plan.now
        if gap_s < 60:
            return []
        # `duration` rounds down, so the limit that it prints does fit.
        return [f"With a time limit of {text.duration(gap_s // 60 * 60)} it would start now."]

    def _unplanned(self, job: Job) -> str:
        last = self._waits.forecast.blind_behind.get(job.shape.partitions[0])
        ahead = f", which ends in the midst of job {last.id}" if last else ""
        return f"Its start lies beyond the plan{ahead}."

    def _nodes_down(self, job: Job) -> str:
        scheduled, contacts = self._waits.forecast.scheduled, self._engine.links.contacts
        down = allowed_nodes(scheduled.layout, job.shape) & ~scheduled.usable
        names = [scheduled.layout.names[row] for row in down.nonzero()[0]]
        states = (
            f"{name} ({node_state(self._state, name, contacts[name]).replace('_', ' ')})"
            for name in names
        )
        return (
            f"It needs {_in_words(job)}, which takes some of {text.listed(states)}. "
            "`qdeck nodes` says what is wrong."
        )

    def _blockers(self, slot: Slot) -> list[str]:
        attempts = (self._state.attempt_in(each.id) for each in self._waits.blockers(slot))
        return [self._state.jobs[each.job].label(each.position) for each in attempts]

    def _when(self, time: int) -> str:
        return f"{text.moment(time, self._now)} (in {text.duration(time - self._now)})"


def _in_words(job: Job) -> str:
    shape, total = job.shape, job.shape.total
    if shape.exclusive:
        return text.plural(shape.min_nodes, "whole node")
    parts = [text.plural(total.cpus, "CPU")]
    if total.memory_mib:
        parts.append(f"{text.memory(total.memory_mib)} of memory")
    if total.gpus:
        parts.append(text.plural(total.gpus, f"{shape.gpu_model or ''} GPU".strip()))
    return text.listed(parts) + (f" on {shape.min_nodes} nodes" if shape.min_nodes > 1 else "")


_ARRAY_COUNTS = ("completed", "failed", "cancelled", "running", "pending")
_ENDINGS = {
    JobState.COMPLETED: "completed",
    JobState.FAILED: "failed",
    JobState.CANCELLED: "was cancelled",
    JobState.TIMEOUT: "was ended at its time limit",
    JobState.NODE_FAIL: "was lost",
}
_LACKS = {
    "GPUs": ("lacks free GPUs", "lack free GPUs"),
    "CPUs": ("lacks free CPUs", "lack free CPUs"),
    "memory": ("lacks free memory", "lack free memory"),
    "idleness": ("is in use", "are in use"),
}
