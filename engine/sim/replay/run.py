"""The production core and planner on a clock that jumps from one event to the next.

At one instant all ends are handled, then all arrivals, then one scheduling pass.
"""

from __future__ import annotations

from collections.abc import Callable
from heapq import heappop, heappush

from msgspec import Struct

from quarterdeck.engine.api.errors import QuarterdeckError
from quarterdeck.engine.core import facts, outcomes
from quarterdeck.engine.core.allocations import Attempt, Ending
from quarterdeck.engine.core.apply import apply
from quarterdeck.engine.core.effects import SendAdjust, SendLaunch, SendStop
from quarterdeck.engine.core.jobs import WAITING, TaskState
from quarterdeck.engine.core.state import State
from quarterdeck.engine.policy.planner import Planner
from quarterdeck.engine.sim.replay.intake import Intake
from quarterdeck.engine.sim.replay.machine import Machine
from quarterdeck.engine.sim.replay.measures import Holding, Schedule, Served
from quarterdeck.engine.sim.replay.trace import Trace, TraceJob

_NEVER = 1 << 62
_PATIENCE_S = 366 * 86400
"""Jobs that wait this long on an idle cluster will never start."""
_JOBS_PER_REPORT = 100

Progress = Callable[[int], None]
"""Is told that so many more jobs have been served."""


class _Run(Struct, gc=False):
    """An attempt as its node would know it."""

    attempt: Attempt
    run_s: int
    timed_out: bool
    cpus: int
    gpus: int
    left_s: int
    since: int | None = None
    """When it last began to run. None while it is suspended."""
    end_time: int = _NEVER


def replay(trace: Trace, machine: Machine, progress: Progress | None = None) -> Schedule:
    running = Replay(machine, trace.jobs[0].submit_time, progress)
    for job in trace.jobs:
        running.arrive(job)
    return running.finish()


class Replay:
    def __init__(self, machine: Machine, now: int, progress: Progress | None = None) -> None:
        self.state, self._now, self._progress = State(), now, progress
        apply(self.state, facts.Configured(now, machine.cluster))
        for node, found in machine.found.items():
            apply(self.state, facts.NodeFound(now, node, found, "", ""))
        self._planner = Planner(self.state)
        self._intake = Intake(self._planner.survey)
        hardware = [node.hardware for node in self.state.nodes.values() if node.hardware]
        cpus, gpus = sum(each.cpus for each in hardware), sum(len(each.gpus) for each in hardware)
        self._schedule = Schedule(machine.name, machine.policy, cpus, gpus)
        self._jobs: dict[int, TraceJob] = {}
        self._runs: dict[int, _Run] = {}
        self._ends: list[tuple[int, int]] = []
        """A heap of times and attempts. An entry is void once its attempt has another end."""
        self._served: dict[tuple[int, int], Served] = {}
        """By job and position."""

    def arrive(self, traced: TraceJob) -> None:
        self.advance(traced.submit_time)
        self.submit(traced)

    def advance(self, time: int) -> None:
        """Go on to the moment at `time` when jobs arrive: after the ends, before the pass."""
        while self._now < time:
            self._pass()
            self._move_to(min(time, self._next_event()))

    def submit(self, traced: TraceJob) -> int | None:
        """The job's id, unless the cluster refuses it."""
        job = self._intake.job(traced.request, self._now)
        if isinstance(job, QuarterdeckError):
            self._schedule.left_out[job.cause] += len(traced.ids)
            return None
        self._jobs[job.id] = traced
        self._apply(facts.JobSubmitted(self._now, job))
        return job.id

    def finish(self) -> Schedule:
        schedule, busy_at = self._schedule, self._now
        while self.state.jobs and self._now < busy_at + _PATIENCE_S:
            self._pass()
            following = self._next_event()
            if following == _NEVER:
                break
            if self._ends:
                busy_at = following
            self._move_to(following)
        schedule.served = [job for _, job in sorted(self._served.items())]
        schedule.unknown = list(self._intake.unknown)
        waiting = sum(job.tasks.count(*WAITING) for job in self.state.jobs.values())
        cancelled = sum(len(job.ids) for job in self._jobs.values()) - len(self._served) - waiting
        schedule.left_out["the cluster's rules never let the job start"] += waiting
        schedule.left_out["the scheduler cancelled the job"] += cancelled
        schedule.left_out = +schedule.left_out
        return schedule

    def _pass(self) -> None:
        for fact in self._planner.decide(self._now):
            if fact:
                self._apply(fact)

    def _next_event(self) -> int:
        wake_at = self._planner.wake_at
        following = min(self._ends[0][0] if self._ends else _NEVER, wake_at or _NEVER)
        return max(following, self._now + 1)

    def _move_to(self, time: int) -> None:
        self._now = time
        while self._ends and self._ends[0][0] <= time:
            end_time, attempt = heappop(self._ends)
            run = self._runs.get(attempt)
            if run and run.end_time == end_time:
                self._end(run)

    def _apply(self, fact: facts.Fact) -> None:
        for effect in apply(self.state, fact):
            if isinstance(effect, SendLaunch):
                self._launch(effect.attempt)
            elif isinstance(effect, SendStop):
                self._stop(self._runs[effect.attempt.id])
            elif isinstance(effect, SendAdjust):
                self._adjust(self._runs[effect.attempt.id])

    def _launch(self, attempt: Attempt) -> None:
        allocation = self.state.allocations[attempt.allocation]
        needs_s = self._jobs[attempt.job].runs_s[attempt.position]
        run_s = min(needs_s, allocation.limit_s or needs_s)
        cpus = sum(share.cpus for share in allocation.shares)
        gpus = sum(len(share.gpus) for share in allocation.shares)
        run = self._runs[attempt.id] = _Run(attempt, run_s, run_s < needs_s, cpus, gpus, run_s)
        self._resume(run)

    def _resume(self, run: _Run) -> None:
        run.since = self._now
        self._end_at(run, self._now + run.left_s)

    def _pause(self, run: _Run) -> None:
        if run.since is not None:
            self._schedule.holdings.append(Holding(run.since, self._now, run.cpus, run.gpus))
            run.left_s -= self._now - run.since
        run.since, run.end_time = None, _NEVER

    def _adjust(self, run: _Run) -> None:
        """The planner changes no limit, so this is a suspension or its end."""
        self._pause(run)
        if self.state.allocations[run.attempt.allocation].suspended_at is None:
            self._resume(run)
        else:
            self._schedule.preemptions += 1

    def _stop(self, run: _Run) -> None:
        """A job takes a second to obey TERM."""
        self._schedule.preemptions += 1
        self._end_at(run, self._now + 1)

    def _end_at(self, run: _Run, time: int) -> None:
        run.end_time = time
        heappush(self._ends, (time, run.attempt.id))

    def _end(self, run: _Run) -> None:
        attempt, now = run.attempt, self._now
        del self._runs[attempt.id]
        self._pause(run)
        if run.left_s:
            self._apply(outcomes.conclude(self.state, attempt, Ending(now, None)))
            return
        outcome = TaskState.TIMEOUT if run.timed_out else TaskState.COMPLETED
        ended = outcomes.conclude(self.state, attempt, Ending(now, outcome, 0))
        if not ended.requeue:
            self._record(run)
        self._apply(ended)

    def _record(self, run: _Run) -> None:
        attempt = run.attempt
        job = self._jobs[attempt.job]
        self._schedule.cut_short += run.timed_out
        self._served[attempt.job, attempt.position] = Served(
            id=job.ids[attempt.position],
            user=job.request.user,
            submit_time=job.submit_time,
            start_time=self.state.allocations[attempt.allocation].start_time,
            run_s=run.run_s,
            wait_s=self._now - job.submit_time - run.run_s,
        )
        if self._progress and len(self._served) % _JOBS_PER_REPORT == 0:
            self._progress(_JOBS_PER_REPORT)
