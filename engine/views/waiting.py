"""Why a pending job waits, in Slurm's word, and when it is expected to start."""

from __future__ import annotations

from enum import StrEnum

from msgspec import Struct

from quarterdeck.engine.control.engine import Engine
from quarterdeck.engine.core.allocations import Allocation
from quarterdeck.engine.core.jobs import Job, TaskState
from quarterdeck.engine.core.shape import Shape
from quarterdeck.engine.policy.backfill import Slot
from quarterdeck.engine.policy.feasibility import allowed_nodes, fits_when_empty
from quarterdeck.engine.policy.forecast import Forecast
from quarterdeck.engine.policy.plan import expected_end


class Reason(StrEnum):
    HELD = "JobHeldUser"
    THROTTLED = "JobArrayTaskLimit"
    RESOURCES = "Resources"
    PRIORITY = "Priority"
    NODES_DOWN = "ReqNodeNotAvail"
    NEVER = "BadConstraints"


class Wait(Struct, frozen=True):
    reason: Reason
    slot: Slot | None = None
    firm: bool = False


class Waits:
    """Serves one request. The forecast is made only if some row needs it."""

    def __init__(self, engine: Engine, *, fresh: bool = False) -> None:
        self._engine, self._fresh = engine, fresh
        self._forecast: Forecast | None = None
        self._obstacles: dict[Shape, Reason | None] = {}

    @property
    def forecast(self) -> Forecast:
        if self._forecast is None:
            self._forecast = self._engine.scheduler.forecast(fresh=self._fresh)
        return self._forecast

    def of(self, job: Job, position: int | None = None) -> Wait:
        """For one task or, with no position, the job's next."""
        held = job.tasks[position] is TaskState.HELD if position is not None else False
        if held or job.hold or not job.tasks.counts[TaskState.PENDING]:
            return Wait(Reason.HELD)
        if obstacle := self.obstacle(job.shape):
            return Wait(obstacle)
        slot = self.forecast.slot(job, position)
        if not job.room:
            return Wait(Reason.THROTTLED, slot)
        if slot is None or not (slot.reserved or slot.start <= self.forecast.scheduled.plan.now):
            return Wait(Reason.PRIORITY, slot)
        firm = slot.reserved and all(each.limit_s is not None for each in self.blockers(slot))
        return Wait(Reason.RESOURCES, slot, firm)

    def obstacle(self, shape: Shape) -> Reason | None:
        """What would stop this shape even if no other job existed."""
        if shape not in self._obstacles:
            layout, usable = self.forecast.scheduled.layout, self.forecast.scheduled.usable
            reason = None
            if not fits_when_empty(layout, shape, usable):
                unseen = (allowed_nodes(layout, shape) & ~layout.known).any()
                possible = unseen or fits_when_empty(layout, shape, layout.known)
                reason = Reason.NODES_DOWN if possible else Reason.NEVER
            self._obstacles[shape] = reason
        return self._obstacles[shape]

    def nodes(self, slot: Slot) -> list[str]:
        return [self.forecast.scheduled.layout.names[row] for row in slot.placement.rows]

    def blockers(self, slot: Slot) -> list[Allocation]:
        """What runs on the slot's nodes and is to end before it, the last to end first."""
        state, now = self._engine.state, self.forecast.scheduled.plan.now
        numbers = {each for node in self.nodes(slot) for each in state.usage[node].allocations}
        ends = {number: expected_end(state.allocations[number], now) for number in sorted(numbers)}
        latest_first = sorted(ends, key=lambda number: -ends[number])
        return [state.allocations[each] for each in latest_first if ends[each] <= slot.start]
