"""One scheduling pass. The four backfill policies are one algorithm.

Jobs are taken in order of priority. One that fits now, around all that is reserved, starts. One
that doesn't is given a reservation at its earliest start, up to a depth in each partition:

- fcfs: one, and nothing behind it starts;
- easy: one;
- conservative: many;
- predictive: one, which jobs may pass on their predicted run times unless its holder is overdue.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from enum import Enum, auto

from msgspec.structs import replace

from quarterdeck.engine.core.cluster import Backfill, Scheduling
from quarterdeck.engine.core.facts import Fact
from quarterdeck.engine.core.jobs import Job
from quarterdeck.engine.policy.bookings import Bookings
from quarterdeck.engine.policy.displacing import Displacing
from quarterdeck.engine.policy.layout import CPUS, Mask
from quarterdeck.engine.policy.priority import Entry, Lane, Standing
from quarterdeck.engine.policy.queue import Queue
from quarterdeck.engine.policy.survey import Survey
from quarterdeck.engine.policy.want import FOREVER, Slot, Want

Step = Slot | Fact | None
"""A task to start, a decision to record, or a good moment to serve clients."""

SLICE_US = 15_000
_START_US = 400
_EXTRA_RESERVATIONS = 32
"""Beyond the depth, for jobs that have a deadline or may preempt."""


class _Chance(Enum):
    """Who may yet start or be reserved for, after a job has had its turn."""

    LINE = auto()
    """The next job on the same terms, and others of its kind."""
    ALIKE = auto()
    """Only other owners' jobs of its kind."""
    NONE = auto()


def is_strict(job: Job, settings: Scheduling, now: int) -> bool:
    """Whether the job's reservation is kept clear by limits, and not by predictions."""
    overdue = now - job.eligible_time > settings.overdue_s
    return settings.backfill is not Backfill.PREDICTIVE or overdue or job.terms.deadline is not None


class Pass:
    """The state may change at each pause, so it looks a job up only when its turn comes.

    A dry pass preempts nobody and plans to the end. A real one stops once nothing more can start.
    """

    def __init__(self, survey: Survey, usable: Mask, now: int, *, dry: bool) -> None:
        self._survey, self._state, self._now, self._dry = survey, survey.state, now, dry
        self._settings = settings = survey.state.cluster.scheduling
        self._depth = settings.depth if settings.backfill is Backfill.CONSERVATIVE else 1
        self._in_order_only = settings.backfill is Backfill.FCFS
        self.bookings = Bookings(survey, usable, now)
        self._displacing = Displacing(self.bookings)
        self._full: set[Lane] = set()
        self._extras = 0
        self._spent = False
        self._hopeless: set[object] = set()
        self._own_work_us = self._paused_at_us = 0
        self.wake_at = FOREVER
        """When time alone will next change what can start."""
        self.again = False
        """It has displaced a job, which changes too much to go on with."""

    def steps(self) -> Iterator[Step]:
        queue, bookings = Queue(self._survey), self.bookings
        if len(self._survey.promised) > 1:
            bookings.keep_promises()
        last = None
        if self._survey.priorities.by_age_alone and not self._displacing.suspended:
            last = yield from self._take_oldest(queue)
        if not self._spent:
            yield from self._take_ranked(queue, last)
        if not self._spent:
            bookings.break_promises()  # Any that are left are of jobs which can't have their turn.
        if self._displacing.suspended and not self.again:
            yield from self._continue_suspended(0)

    def _take_oldest(self, queue: Queue) -> Generator[Step, None, Entry | None]:
        """Where age alone decides, go down the queue unranked until a job is blocked.

        Return the last that has had its turn. Mostly, little is then left to rank.
        """
        last = None
        while (entry := queue.oldest(last)) and self._goes_on(entry, self._state.could_use):
            last = entry
            if (yield from self._consider(entry)) is not _Chance.LINE:
                break
            yield from self._pause(15)
        return last

    def _take_ranked(self, queue: Queue, after: Entry | None) -> Iterator[Step]:
        bookings, full_lanes, all_reserved = self.bookings, len(self._full), self._all_reserved()
        if all_reserved and self._in_order_only:
            return
        for work_us in queue.fill(bookings.might_start if all_reserved else list, after):
            yield from self._pause(work_us)
        while queue and not self.again and self._goes_on(entry := queue.pop(), queue.could_use):
            if self._displacing.suspended:
                yield from self._continue_suspended(-entry[0])
            chance = _Chance.NONE if self.again else (yield from self._consider(entry))
            if chance is _Chance.LINE:
                queue.admit_successor(entry)
            if chance is not _Chance.NONE or bookings.has_promises:
                queue.admit_alike(entry)
            if len(self._full) > full_lanes and not bookings.has_promises:
                full_lanes = len(self._full)
                queue.keep_only(self._matters)
            yield from self._pause(15)

    def _all_reserved(self) -> bool:
        """Whether no job that is left could be given a reservation."""
        state = self._state
        special = state.perishable or self._survey.calendar or self.bookings.has_promises
        return not (special or state.rules.preempts) and len(self._full) == len(
            state.rules.partitions
        )

    def _consider(self, entry: Entry) -> Generator[Step, None, _Chance]:
        job, standing, bookings = self._state.jobs.get(entry[3]), entry[4], self.bookings
        room = job.room if job is not None and job.terms == standing.terms else 0
        if job is None or not room:
            return _Chance.LINE
        if job.not_before > self._now:
            self.wake_at = min(self.wake_at, job.not_before)
            return _Chance.ALIKE
        was_promised = bookings.reconsider(job)
        if not (was_promised or self._matters(standing)):
            return _Chance.NONE
        # A job with no limit needs its nodes for ever, so all later promises are in its way.
        if (job.limit_s is None or not was_promised) and self._outranks_promises(job, standing):
            bookings.break_promises()
        for _ in range(room):
            want = self._want(job)
            slot = bookings.fit_now(want)
            if slot is None:
                if self._may_reserve(standing) and (yield from self._blocked(job, standing)):
                    return _Chance.LINE
                return self._chance_of_others(want, standing)
            bookings.start(slot)
            yield slot
            yield from self._pause(_START_US)
            if not (self._dry or job.room):
                break
        return _Chance.LINE

    def _chance_of_others(self, want: Want, standing: Standing) -> _Chance:
        """After a job has not started: might one that differs only in its owner?"""
        shape, bookings = standing.terms.shape, self.bookings
        if shape.switch_wait_s and want.picky_until > self._now:
            self.wake_at = min(self.wake_at, want.picky_until)
        needs = self._survey.needs(shape)
        personal = bookings.predicting or shape.switches or self._state.rules.has_limits
        if self._may_reserve(standing) or (personal and not bookings.roomless.issuperset(needs)):
            return _Chance.ALIKE
        return _Chance.NONE

    def _blocked(self, job: Job, standing: Standing) -> Generator[Step, None, bool]:
        """Reserve or preempt for it. Return whether the next in its line may have a slot too."""
        bookings, terms = self.bookings, job.terms
        if bookings.predicting and is_strict(job, self._settings, self._now):
            bookings.stop_predicting()
        bookings.plan.unfold()
        yield from self._pause(0)
        want = self._want(job)
        if not self._insists(standing):
            want.needs = [
                each for each in want.needs if (each.partition, terms.reservation) not in self._full
            ]
        slot = self._earliest(want)
        if standing.tier and not self._dry:
            yield from self._pause(0)
            for step in self._displacing.make_room(want, slot):
                self.again = True
                yield step
        if slot is None or self.again:
            return False
        lane = (slot.placement.partition, terms.reservation)
        self._extras += lane in self._full
        bookings.reserve(slot)
        if bookings.depths[lane] >= self._depth:
            self._full.add(lane)
        if self._depth > 1:
            self.wake_at = min(self.wake_at, max(slot.start, self._now + 1))
        return self._may_reserve(standing)

    def _earliest(self, want: Want) -> Slot | None:
        terms, plan = want.job.terms, self.bookings.plan
        asked = self._survey.priorities.standing(terms).kind, tuple(want.needs)
        if not want.needs or asked in self._hopeless:
            return None
        slot = plan.earliest(want)
        if slot is None and terms.time_min_s:
            slot = plan.earliest(replace(want, limit_s=terms.time_min_s))
        if slot is None:
            self._hopeless.add(asked)
        return slot if slot and self.bookings.within_limits(slot) else None

    def _want(self, job: Job) -> Want:
        want = self.bookings.want(job)
        if self._in_order_only:
            own = job.terms.reservation
            want.needs = [each for each in want.needs if (each.partition, own) not in self._full]
        return want

    def _outranks_promises(self, job: Job, standing: Standing) -> bool:
        """Whether it will start or get a reservation ahead of those that are pencilled in."""
        if not self.bookings.has_promises or standing.lanes <= self._full:
            return False
        return self.bookings.plan.earliest(self._want(job)) is not None

    def _matters(self, standing: Standing) -> bool:
        return standing.terms.cpus <= self.bookings.plan.pool[CPUS][0] or self._may_reserve(
            standing
        )

    def _may_reserve(self, standing: Standing) -> bool:
        return not standing.lanes <= self._full or self._insists(standing)

    def _insists(self, standing: Standing) -> bool:
        return bool(standing.tier or standing.terms.deadline) and self._extras < _EXTRA_RESERVATIONS

    def _goes_on(self, entry: Entry, could_use: Callable[[int], bool]) -> bool:
        """Once nothing more can start, a reservation would guard against nobody."""
        free = self.bookings.plan.pool[CPUS][0]
        if entry[4].terms.cpus <= free or self._dry or self._state.rules.preempts:
            return True
        self._spent = not (self.bookings.promised_now or could_use(free))
        return not self._spent

    def _continue_suspended(self, tier: int) -> Iterator[Step]:
        for fact in self._displacing.resume(tier):
            if not self._dry:
                self.again = True
                yield fact

    def _pause(self, work_us: int) -> tuple[None, ...]:
        self._own_work_us += work_us
        done_us = self._own_work_us + self.bookings.plan.work_us
        if done_us - self._paused_at_us < SLICE_US:
            return ()
        self._paused_at_us = done_us
        return (None,)
