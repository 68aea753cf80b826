"""The plan carried on past its reservations, for start estimates and the timeline.

The jobs behind the reserved ones are laid out in order, each at its earliest start. These slots
bind nobody: a job that ends early, or a newcomer that backfills, changes them.
"""

from __future__ import annotations

from quarterdeck.engine.core.jobs import Job, TaskState
from quarterdeck.engine.policy.backfill import Pass, Slot
from quarterdeck.engine.policy.plan import expected_end

MAX_SLOTS = 400
MAX_SLOTS_PER_ARRAY = 48
MAX_WORK = 20_000_000


class Forecast:
    def __init__(self, scheduled: Pass) -> None:
        self.scheduled = scheduled
        self.slots: dict[int, list[Slot]] = {}
        """By job, for its next pending tasks."""
        self.blind_behind: dict[str, Job] = {}
        """In each partition, the job after which the forecast says nothing."""
        self._plan = scheduled.plan.copy()
        self._latest_start: dict[str, int] = {}
        self._count = 0
        for slot in (*scheduled.starts, *scheduled.reservations.values()):
            self._add(slot)
        jobs = scheduled.state.jobs
        for number in sorted(jobs):
            job = jobs[number]
            if job.tasks.counts[TaskState.PENDING] and not job.hold:
                self._lay_out(job)
            if len(self.blind_behind) == len(scheduled.state.cluster.partitions):
                break
        self.tasks = {
            (number, position): slot
            for number, slots in self.slots.items()
            for slot, position in zip(
                slots, jobs[number].tasks.positions(TaskState.PENDING), strict=False
            )
        }
        """The slots by job, and position of the task that would take each."""

    def slot(self, job: Job, position: int | None) -> Slot | None:
        """For one pending task or, with no position, the job's next."""
        if position is None:
            position = next(job.tasks.positions(TaskState.PENDING))
        return self.tasks.get((job.id, position))

    def next_slot(self, job: Job, not_before: int = 0) -> Slot | None:
        """Where one more task would go, behind all that is laid out so far."""
        needs = self.scheduled.needs(job.shape)
        needs = [need for need in needs if need.partition not in self.blind_behind]
        if found := self._plan.earliest(needs, job.limit_s, not_before):
            start, placement = found
            overtakes = start < self._latest_start.get(placement.partition, 0)
            return Slot(job, start, placement, backfilled=overtakes)
        return None

    def _lay_out(self, job: Job) -> None:
        pending = job.tasks.counts[TaskState.PENDING]
        throttle = job.array.throttle if job.array else None
        for _ in range(len(self.slots.get(job.id, ())), min(pending, MAX_SLOTS_PER_ARRAY)):
            if self._count >= MAX_SLOTS or self._plan.work > MAX_WORK:
                self._go_blind(job, [each.name for each in self.scheduled.state.cluster.partitions])
                return
            slot = self.next_slot(job, self._throttled_until(job, throttle) if throttle else 0)
            if slot is None:
                return
            self._plan.take(slot.placement, slot.start, slot.end)
            self._add(slot)
        if pending > MAX_SLOTS_PER_ARRAY and throttle is None:
            # The rest of the array would take whatever a later job might be promised.
            self._go_blind(job, list(job.shape.partitions))

    def _throttled_until(self, job: Job, throttle: int) -> int:
        state = self.scheduled.state
        ends = [slot.end for slot in self.slots.get(job.id, ())]
        ends += [
            expected_end(state.allocations[attempt.allocation], self._plan.now)
            for attempt in state.attempts_of(job).values()
        ]
        return sorted(ends)[-throttle] if len(ends) >= throttle else 0

    def _add(self, slot: Slot) -> None:
        self._count += 1
        self.slots.setdefault(slot.job.id, []).append(slot)
        partition = slot.placement.partition
        if not (slot.job.array and slot.job.array.throttle):
            self._latest_start[partition] = max(slot.start, self._latest_start.get(partition, 0))

    def _go_blind(self, job: Job, partitions: list[str]) -> None:
        for partition in partitions:
            self.blind_behind.setdefault(partition, job)
