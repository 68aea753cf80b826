"""The changes to a job's request with which it would start now."""

from __future__ import annotations

from msgspec.structs import replace

from quarterdeck.engine.api import text
from quarterdeck.engine.api.limits import TYPING_S
from quarterdeck.engine.api.spec import Resources
from quarterdeck.engine.core.jobs import Job
from quarterdeck.engine.core.shape import Shape
from quarterdeck.engine.policy.bookings import Bookings
from quarterdeck.engine.policy.feasibility import option_values


def shorter(bookings: Bookings, job: Job, now: int) -> list[str]:
    want = bookings.want(job)
    slots = filter(None, (bookings.longest_now(want, need) for need in want.needs))
    gap_s = max((slot.limit_s for slot in slots if bookings.within_limits(slot)), default=0)
    limit_s = (bookings.plan.now + gap_s - now - TYPING_S) // 60 * 60
    if gap_s >= want.limit_s or limit_s < (job.terms.time_min_s or 1):
        return []
    return [f"--time={text.duration(limit_s)}"]  # That rounds down, so what it prints does fit.


def smaller(bookings: Bookings, job: Job, asked: Resources) -> list[str]:
    return option_values(
        asked, job.shape.partitions, lambda shape: _starts_now(bookings, job, shape)
    )


def more_switches(bookings: Bookings, job: Job) -> list[str]:
    shape = job.shape
    if not (shape.switches and _starts_now(bookings, job, replace(shape, switches=None))):
        return []
    counts = range(shape.switches + 1, shape.max_nodes + 1)
    enough = (n for n in counts if _starts_now(bookings, job, replace(shape, switches=n)))
    return [f"--switches={count}"] if (count := next(enough, None)) else []


def _starts_now(bookings: Bookings, job: Job, shape: Shape) -> bool:
    changed = replace(job, terms=replace(job.terms, shape=shape))
    return bookings.fit_now(bookings.want(changed)) is not None
