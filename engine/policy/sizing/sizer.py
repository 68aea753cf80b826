"""The part of one pass that settles sizes.

A job with a choice takes its turn in the queue at its first size, and its start is held back.
Once every reservation is made:

1. jobs shrink for those that still wait, if they lose less than a start gains;
2. what is free goes to the starts and growths that gain most;
3. jobs shrink for others that would gain much more by their nodes.

All of it is booked in the pass's plan, so it keeps to reservations, limits and power caps.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import islice

from msgspec.structs import replace

from quarterdeck.engine.core import resizing
from quarterdeck.engine.core.cluster import Backfill, SizePolicy
from quarterdeck.engine.core.facts import Fact
from quarterdeck.engine.core.jobs import Job
from quarterdeck.engine.policy.bookings import Bookings
from quarterdeck.engine.policy.holdings import Holding
from quarterdeck.engine.policy.priority import Standing
from quarterdeck.engine.policy.queue import Queue
from quarterdeck.engine.policy.sizing.ascent import Bids, climb
from quarterdeck.engine.policy.sizing.bids import (
    REST_PER_COST,
    Runner,
    Starter,
    gain_of_start,
    rests_until,
)
from quarterdeck.engine.policy.sizing.ceding import Ceding
from quarterdeck.engine.policy.sizing.molding import Molding
from quarterdeck.engine.policy.sizing.trial import Trial
from quarterdeck.engine.policy.want import FOREVER, Slot, Want

MARGIN = 1.5
"""Nodes move between running jobs only for so much more than they are worth where they are."""
_MOST_CLAIMS = 16
"""Of waiting jobs, and of running ones, that are refused in one pass."""
_LOOKED_AT = 256
_LOOK_AGAIN_S = 10
_TIE = 1e-9


class Sizer:
    def __init__(self, bookings: Bookings, *, dry: bool) -> None:
        self._bookings, self._survey, self._dry = bookings, bookings.survey, dry
        self._state, self._now = bookings.survey.state, bookings.plan.now
        self._molding = Molding(bookings)
        self._first_sizes: dict[int, int] = {}
        self._starters: list[Starter] = []
        self.wake_at = FOREVER

    def choose(self, job: Job, standing: Standing, *, may_reserve: bool) -> None:
        """One that may preempt would do so for the size that it waits for, so it waits for none."""
        assert job.terms.sizes is not None
        self._first_sizes[job.id] = self._molding.first_size(
            job, job.terms.sizes, may_reserve=may_reserve, may_wait=not standing.tier
        )

    def want(self, job: Job) -> Want:
        assert job.terms.sizes is not None
        nodes = self._first_sizes.get(job.id, job.terms.sizes.least)
        return self._molding.want(job, nodes)

    def hold_back(self, slot: Slot) -> None:
        starter = self._starter(slot)
        self._starters.append(starter)
        self._trial.enter(starter)
        self._bids.add(starter, starter.size, starter.rungs)

    def grow_before(self, job: Job) -> Iterator[None]:
        """Let the growths go first that gain more than a job which could only backfill."""
        if self._bookings.plan.free_cpus > 0:
            yield from climb(self._trial, self._bids, gain_of_start(self._survey, job))

    def keep_room_for(self, want: Want) -> None:
        """Nodes from several shrinks come one by one, and no later job may take the first."""
        if self._bookings.outgoing and not self._dry:
            self._claim(Ceding(self._bookings, self._trial, []), want)

    def shrinks_instead(self, want: Want) -> Iterator[Fact] | None:
        """For a job that could preempt others, if shrinking some would do."""
        ceding = Ceding(self._bookings, self._trial, self._donors())
        return self._shrinks(ceding) if self._claim(ceding, want) else None

    def starts(self) -> Iterator[Slot]:
        starts, starters, self._starters = self._bookings.starts, self._starters, []
        places = {id(slot): at for at, slot in enumerate(starts)}
        for each in starters:
            slot = replace(
                self._trial.slots[each], reserved=False, backfilled=each.first.backfilled
            )
            starts[places[id(each.first)]] = slot
            yield slot

    def finish(self) -> Iterator[Slot | Fact | None]:
        """A None follows each small step of work."""
        trial = self._trial
        for runner in self._runners:
            nodes, reason = runner.wanted or runner.size, "as asked"
            if not runner.wanted and (step := runner.flattest(nodes)) and step[0] < 0:
                nodes, reason = step[1], "since it runs faster so"
            if runner.fewest <= nodes < runner.size and trial.may_shrink(runner, nodes):
                yield from self._shrink(runner, nodes, reason)
        donors, ceding = self._donors(), None
        if donors or (self._bookings.outgoing and not self._dry):
            ceding = Ceding(self._bookings, trial, donors)
            yield from self._make_room(ceding)
            self._bids.drop(ceding.causes)
        yield from climb(trial, self._bids)
        if ceding:
            ceding.future.follow(trial)
            yield from self._move_nodes(ceding)
            yield from self._shrinks(ceding)
        yield from self.starts()
        for runner in self._runners:
            if slot := trial.slots.get(runner):
                yield from self._grow(runner, slot)

    @cached_property
    def _trial(self) -> Trial:
        return Trial(self._bookings)

    @cached_property
    def _bids(self) -> Bids:
        bids = Bids()
        for runner in self._runners if self._bookings.plan.free_cpus > 0 else ():
            bids.add(runner, runner.size, runner.rungs)
        return bids

    @cached_property
    def _runners(self) -> list[Runner]:
        """Those that may be asked now. A forecast counts on no change, as any may be refused."""
        state, survey, now, runners = self._state, self._survey, self._now, []
        for attempt in (state.attempts[number] for number in sorted(state.malleable)):
            holding = survey.holdings.each.get(attempt.allocation)
            if self._dry or not holding or holding.allocation is not state.allocations[attempt.id]:
                continue
            is_asked = attempt.sizing and attempt.sizing.wanted is not None
            free_at = resizing.rests_until(attempt) if is_asked else rests_until(state, attempt)
            if free_at > now:
                self.wake_at = min(self.wake_at, free_at)
            elif attempt.paths is None or attempt.gated:  # Its beginning brings no pass.
                self.wake_at = min(self.wake_at, now + _LOOK_AGAIN_S)
            elif resizing.is_steady(state, attempt) and self._is_in_reach(holding):
                runners.append(Runner(survey, attempt, holding, now))
        return runners

    def _starter(self, slot: Slot) -> Starter:
        assert slot.job.terms.sizes is not None
        return Starter(self._survey, slot, self._molding.most(slot.job, slot.job.terms.sizes))

    def _is_in_reach(self, holding: Holding) -> bool:
        """As far as a pass can tell: a node that is drained is not usable either."""
        usable, nodes = self._bookings.plan.usable[holding.rows], self._state.nodes
        pairs = zip(usable.tolist(), holding.allocation.shares, strict=True)
        return all(is_usable or not nodes[share.node].takes_jobs for is_usable, share in pairs)

    def _donors(self) -> list[Runner]:
        return [
            each
            for each in self._runners
            if each.wanted is None
            and each.size > each.sizes.least
            and each.span_s(each.size) > REST_PER_COST * each.cost_s  # Or it might leave later so.
            and each not in self._trial.slots
            and self._stands(each)
        ]

    def _make_room(self, ceding: Ceding) -> Iterator[None]:
        """Each job that is served bids for more as well, so that one shrink does for both."""
        refused = 0
        for job, tasks in self._waiting():
            want = self.want(job) if job.terms.sizes else self._bookings.want(job)
            want.needs = want.needs or self._survey.needs(job.shape)  # A shrink may lift a limit.
            while tasks and (slot := self._claim(ceding, want)):
                tasks -= 1
                if job.terms.sizes:
                    ceding.future.enter(self._starter(slot))
                yield None
            refused += tasks > 0
            if refused >= _MOST_CLAIMS:
                return
            yield None

    def _move_nodes(self, ceding: Ceding) -> Iterator[None]:
        least_loss, future = ceding.least_loss(), ceding.future
        if least_loss is None:
            return
        margin = 1 if self._state.cluster.scheduling.sizes is SizePolicy.EQUAL else MARGIN
        bids, refused = Bids(), 0
        for bidder in (*future.slots, *self._runners):
            if bidder not in self._trial.slots:
                bids.add(bidder, bidder.size, bidder.rungs)
        while (gain := bids.best_gain / margin) > least_loss + _TIE and refused < _MOST_CLAIMS:
            bidder, nodes, rungs = bids.pop()
            if bidder in ceding.causes:
                continue
            if not ceding.for_growth(bidder, nodes, gain - _TIE):
                rungs, refused = tuple(each for each in rungs if each < nodes), refused + 1
            bids.add(bidder, ceding.future.size(bidder), rungs)
            yield None

    def _waiting(self) -> Iterator[tuple[Job, int]]:
        """In order of priority, each with how many of its tasks wait only for room."""
        state, queue = self._state, Queue(self._survey)
        held_back = Counter(each.job.id for each in self._starters)
        in_order_only = state.cluster.scheduling.backfill is Backfill.FCFS
        self._bookings.plan.work_us += sum(queue.fill())
        for entry in islice(queue.drain(), len(held_back) + _LOOKED_AT):
            job = state.jobs.get(entry[3])
            if job is None or job.not_before > self._now or job.terms.green or job.terms.mixed:
                continue
            if job.id in self._bookings.reservations or not in_order_only:
                yield job, max(0, min(job.room - held_back[job.id], _LOOKED_AT))

    def _claim(self, ceding: Ceding, want: Want) -> Slot | None:
        slot = ceding.for_start(want, gain_of_start(self._survey, want.job))
        if slot is not None:
            self._bookings.bar_starts(slot.placement.rows)
        return slot

    def _shrinks(self, ceding: Ceding) -> Iterator[Fact]:
        for runner, job in ceding.causes.items():
            yield from self._shrink(runner, ceding.future.size(runner), f"for job {job}")

    def _shrink(self, runner: Runner, nodes: int, reason: str) -> Iterator[Fact]:
        if self._stands(runner):
            self._trial.prolong(runner, nodes)
            limit_s = runner.limit_at(nodes)
            yield resizing.shrink(
                self._state, runner.attempt, nodes, self._now, limit_s=limit_s, reason=reason
            )

    def _grow(self, runner: Runner, slot: Slot) -> Iterator[Fact]:
        state, grants = self._state, slot.placement.grants(self._survey.layout)
        if self._stands(runner) and all(state.nodes[each.node].takes_jobs for each in grants):
            reason = "as asked" if runner.wanted else "onto free nodes"
            limit_s = runner.limit_at(self._trial.size(runner))
            yield resizing.grow(
                state, runner.attempt, grants, self._now, limit_s=limit_s, reason=reason
            )

    def _stands(self, runner: Runner) -> bool:
        """While the pass paused, the job may have been changed or told to stop."""
        is_same = self._state.allocations.get(runner.held.id) is runner.held
        return is_same and resizing.can_resize(self._state, runner.attempt, self._now)
