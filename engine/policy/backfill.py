"""One scheduling pass: EASY backfill, in order of submission.

Jobs start in order while they fit. In each partition, the first job that doesn't fit is given a
reservation at its earliest start. Any later job may start now if it leaves the reservations whole.
"""

from __future__ import annotations

import heapq

from msgspec import Struct

from quarterdeck.engine.core.jobs import Job
from quarterdeck.engine.core.shape import Shape
from quarterdeck.engine.core.state import State
from quarterdeck.engine.policy.layout import Layout, Mask
from quarterdeck.engine.policy.placement import Need, Placement
from quarterdeck.engine.policy.plan import ESTIMATE_S, Plan

MAX_STARTS = 500
"""In one pass, so that clients are served between passes."""


class Slot(Struct, frozen=True):
    """A place in the plan for one task of a job."""

    job: Job
    start: int
    placement: Placement
    backfilled: bool = False
    reserved: bool = False

    @property
    def end(self) -> int:
        return self.start + (self.job.limit_s or ESTIMATE_S)


class Pass:
    def __init__(self, state: State, layout: Layout, usable: Mask, now: int) -> None:
        self.state, self.layout, self.usable = state, layout, usable
        self.plan = Plan(state, layout, now)
        self.starts: list[Slot] = []
        self.reservations: dict[str, Slot] = {}
        """By partition."""
        self._needs: dict[Shape, list[Need]] = {}

    @property
    def cut_short(self) -> bool:
        return len(self.starts) >= MAX_STARTS

    def run(self) -> Pass:
        heads = [(line[0], 0, line) for line in self.state.lines.values()]
        heapq.heapify(heads)
        while heads and not self.cut_short:
            number, place, line = heapq.heappop(heads)
            job = self.state.jobs[number]
            if not self._start(job):
                self._reserve(job)
            elif place + 1 < len(line):
                heapq.heappush(heads, (line[place + 1], place + 1, line))
        return self

    def needs(self, shape: Shape) -> list[Need]:
        """One for each partition that the job may use."""
        if shape not in self._needs:
            self._needs[shape] = [
                Need(self.layout, shape, partition, self.usable) for partition in shape.partitions
            ]
        return self._needs[shape]

    def fit_now(self, job: Job) -> Placement | None:
        fits = (self.plan.fit_now(need, job.limit_s) for need in self.needs(job.shape))
        return next((placement for placement in fits if placement is not None), None)

    def _start(self, job: Job) -> bool:
        """Start as many of the job's tasks as fit, and say whether that was all that may start."""
        for _ in range(min(job.room, MAX_STARTS - len(self.starts))):
            placement = self.fit_now(job)
            if placement is None:
                return False
            backfilled = placement.partition in self.reservations
            self.starts.append(self._take(Slot(job, self.plan.now, placement, backfilled)))
        return True

    def _reserve(self, job: Job) -> None:
        first_in = [
            each for each in self.needs(job.shape) if each.partition not in self.reservations
        ]
        if found := self.plan.earliest(first_in, job.limit_s):
            start, placement = found
            slot = self._take(Slot(job, start, placement, reserved=True))
            self.reservations[placement.partition] = slot

    def _take(self, slot: Slot) -> Slot:
        self.plan.take(slot.placement, slot.start, slot.end)
        return slot
