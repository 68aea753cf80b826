"""When a start becomes a lease, for how long, and to whom leases must give way."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable

import numpy as np
from msgspec.structs import replace

from quarterdeck.engine.core.allocations import Attempt
from quarterdeck.engine.core.jobs import Job, Leasing, TaskState
from quarterdeck.engine.policy.bookings import Bookings
from quarterdeck.engine.policy.feasibility import allowed_nodes
from quarterdeck.engine.policy.priority import Entry
from quarterdeck.engine.policy.queue import Queue
from quarterdeck.engine.policy.survey import Survey
from quarterdeck.engine.policy.want import Slot, Want

SHORT_MS = 5000
"""An attempt of its own costs a longer task under a hundredth of its time."""
ENOUGH_TASKS = 16
WINDOWS_S = (120, 20, 3)
"""The longest that fits is taken. It bounds what a lease starts while the engine is away."""
_RIVALS = 64


def lengthened(bookings: Bookings, want: Want, slot: Slot) -> Slot:
    """A lease in place of a slot that fits now, if one is called for.

    It is placed like any job whose limit is its window and then one task's, so it delays nothing
    that is reserved.
    """
    job = slot.job
    if len(slot.placement.rows) > 1 or not calls_for_lease(job):
        return slot
    if job.limit_s is None:
        tenures, row = bookings.survey.tenures, slot.placement.rows[0]
        left_s = int(tenures.closes[row]) - slot.start if tenures else slot.limit_s
        return replace(slot, window_s=min(WINDOWS_S[0], slot.limit_s, left_s))
    for window_s in WINDOWS_S:
        longer = bookings.fit_now(replace(want, limit_s=job.limit_s + window_s))
        if longer and longer.limit_s > job.limit_s and len(longer.placement.rows) == 1:
            return replace(longer, window_s=longer.limit_s - job.limit_s)
    return replace(slot, window_s=0) if job.leasing is Leasing.ALWAYS else slot


def first_in_line(survey: Survey, now: int) -> list[Entry]:
    """The best few of the jobs that wait only for room."""
    survey.turn_to(now)
    queue, jobs, found = Queue(survey), survey.state.jobs, list[Entry]()
    deque(queue.fill(), maxlen=0)
    for _ in range(_RIVALS):
        if not queue:
            break
        entry = queue.pop()
        queue.admit_alike(entry)
        if jobs[entry[3]].not_before <= now:
            found.append(entry)
    return found


def outranked(survey: Survey, leases: Iterable[Attempt], rivals: list[Entry]) -> list[Attempt]:
    """The leases on nodes that a rival with a higher priority than their job's could use."""
    state, rows = survey.state, survey.layout.rows
    wanted = [
        (rival, allowed_nodes(survey, state.jobs[rival[3]].for_task().shape)) for rival in rivals
    ]
    claimed: dict[int, np.ndarray] = {}
    found = []
    for lease in leases:
        if lease.job not in claimed:
            job = state.jobs[lease.job]
            own = survey.priorities.entry(job.terms, job.eligible_time, job.id)[:4]
            claimed[job.id] = np.zeros(len(rows), bool)
            for rival, nodes in wanted:
                if rival[:4] < own:
                    claimed[job.id] |= nodes
        if claimed[lease.job][rows[lease.node]]:
            found.append(lease)
    return found


def calls_for_lease(job: Job) -> bool:
    if job.leasing is Leasing.ALWAYS:
        return True
    to_come = job.tasks.count(TaskState.PENDING, TaskState.AWAITING, TaskState.DEALT)
    short = job.pace is not None and job.pace.mean_ms < SHORT_MS
    return short and (to_come >= ENOUGH_TASKS or job.is_open or job.leases > 0)
