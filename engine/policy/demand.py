"""How many nodes the waiting work calls for from each pool.

The queue is packed, in order, into what will be free by the time that a new node could have booted:
fixed nodes first, then the pools' nodes that are there or coming, then new ones, cheapest first.
"""

from __future__ import annotations

import math
from collections import Counter, deque
from itertools import islice

import numpy as np
from msgspec import Struct, field

from quarterdeck.engine.api.spec import WHOLE_GPU
from quarterdeck.engine.core.jobs import Job
from quarterdeck.engine.core.quotas import least_use
from quarterdeck.engine.policy.holdings import expected_end
from quarterdeck.engine.policy.layout import Mask
from quarterdeck.engine.policy.limits import Allowance
from quarterdeck.engine.policy.placement import Need, Placement
from quarterdeck.engine.policy.queue import Queue
from quarterdeck.engine.policy.survey import Survey
from quarterdeck.engine.policy.want import FOREVER

_MOST_JOBS = 2000
_LEAST_WORK_S = 60
"""A slot is worth having only for so much work, or for as long as its node takes to boot."""


class Offer(Struct):
    """What a pool could add now."""

    count: int
    life_s: int
    """The longest time limit that such a node could serve."""


class Demand(Struct):
    new: Counter[str] = field(default_factory=Counter)
    """By pool, as is `longest_s`."""
    longest_s: Counter[str] = field(default_factory=Counter)
    """The longest time limit of the work that is meant for its nodes."""
    wanted: set[str] = field(default_factory=set)
    """The nodes that there is work for, of those that are there or coming."""


def demand(survey: Survey, present: Mask, offers: dict[str, Offer], now: int) -> Demand:
    """`present` are the nodes that take jobs, or soon will."""
    survey.turn_to(now)
    packing = _Packing(survey, present, offers, now)
    queue = Queue(survey)
    deque(queue.fill(), maxlen=0)
    for entry in islice(queue.drain(), _MOST_JOBS):
        packing.add(survey.state.jobs[entry[3]])
    return packing.result()


class _Packing:
    def __init__(self, survey: Survey, present: Mask, offers: dict[str, Offer], now: int) -> None:
        self._survey, self._state, self._now = survey, survey.state, now
        self._prospects = prospects = survey.prospects
        self._layout = layout = prospects.layout
        books = [book for book in prospects.books if prospects.rows[book.name]]
        boot_s = min((book.config.boot_s for book in books), default=0)
        self._soon, self._worth_s = now + boot_s, max(boot_s, _LEAST_WORK_S)
        self._life_s = np.zeros(len(layout.names), np.int64)
        """The longest time limit that each could serve."""
        self._after_s = np.zeros(len(layout.names), np.int64)
        self._unending = np.zeros(len(layout.names), bool)
        """Which of them would start a job that has no limit."""
        self._set_lives(present, offers)
        self._longest_s = np.zeros(len(layout.names), np.int64)
        layout.close_gpus(self._state.closed_gpus)
        self._free = layout.open.copy()
        self._licenses = Counter(dict(self._state.cluster.licenses))
        self._take_running()
        self._allowance = Allowance(survey.holdings.used)

    def add(self, job: Job) -> None:
        terms = job.terms
        if job.not_before > self._soon or terms.reservation or terms.green:
            return
        ways = range(len(job.agenda.ways)) if job.agenda and terms.mixed else ()
        left: dict[int, int] = {}
        for variant in [job.in_way(way) for way in ways] or [job]:
            kind = job.kind_of(variant.way or 0)
            left[kind] = self._place_all(variant, left.get(kind, self._slots(variant)))
        if any(left.values()) and (slot := self._survey.promised.get(job.id)):
            # What is free on the nodes that are reserved for it serves only jobs that end by then.
            rows = slot.placement.rows
            self._life_s[rows] = np.minimum(self._life_s[rows], slot.start - self._now)
            self._unending[rows] = False

    def result(self) -> Demand:
        found, prospects = Demand(), self._prospects
        for name, rows in prospects.rows.items():
            found.new[name] = int(np.count_nonzero(self._longest_s[rows]))
            found.longest_s[name] = int(self._longest_s[rows].max(initial=0))
        for row in np.flatnonzero(self._longest_s[: prospects.real]).tolist():
            node = self._state.nodes[self._layout.names[row]]
            if node.tenure:
                found.wanted.add(node.name)
                pool = node.tenure.pool
                found.longest_s[pool] = max(found.longest_s[pool], int(self._longest_s[row]))
        return found

    def _set_lives(self, present: Mask, offers: dict[str, Offer]) -> None:
        prospects, tenures, real = self._prospects, self._survey.tenures, self._prospects.real
        self._life_s[:real], self._unending[:real] = present * FOREVER, present
        if tenures is not None:
            np.minimum(self._life_s[:real], tenures.closes - self._now, out=self._life_s[:real])
            self._unending[:real] &= tenures.last_starts >= self._now
        for book in prospects.books:
            for block in book.blocks.values():
                if block.started_at is None and block.limit_s and book.config.time_s:
                    life_s = (prospects.life_s(book) or 0) + block.limit_s - book.config.time_s
                    rows = [self._layout.rows[name] for name in block.nodes]
                    self._life_s[rows] = np.minimum(self._life_s[rows], life_s)
            if offer := offers.get(book.name):
                new = prospects.rows[book.name][: offer.count]
                self._life_s[new], self._unending[new] = offer.life_s, True
                self._after_s[new] = book.config.after_s

    def _take_running(self) -> None:
        state, layout = self._state, self._layout
        for held in state.allocations.values():
            ends_soon = expected_end(held, self._now) <= self._soon
            if not (ends_soon or self._is_brisk(state.jobs[held.job])):
                self._licenses.subtract(dict(held.licenses))
                for share in held.shares:
                    self._free[:, layout.rows[share.node]] -= layout.vector(share)
        for (row, device), _ in self._survey.holdings.shared.items():
            if (column := layout.column_of(layout.names[row], device)) is not None:
                self._free[column, row] -= 1

    def _is_brisk(self, job: Job) -> bool:
        """Whether its tasks are so short that each slot will run one after another."""
        return job.pace is not None and job.pace.mean_ms < 1000 * self._worth_s

    def _slots(self, job: Job) -> int:
        """How many of its tasks are worth running at once."""
        run_s = job.pace.mean_ms / 1000 if job.pace else job.limit_s or FOREVER
        slots = math.ceil(job.room * min(1, run_s / self._worth_s)) or min(job.room, 1)
        return -(-slots // (WHOLE_GPU // job.shape.gpu_percent))

    def _place_all(self, job: Job, count: int) -> int:
        """Return how many found no place."""
        among = self._open_to(job)
        for need in self._prospects.needs(job.shape) if among.any() else ():
            while count and (placement := need.place(self._free, among, self._free, False)):
                taken = self._take(job, need, placement, count)
                if not taken:
                    break
                count -= taken
        return count

    def _open_to(self, job: Job) -> Mask:
        terms, calendar = job.terms, self._survey.calendar
        length_s = terms.time_min_s or terms.limit_s
        among = self._life_s >= length_s if length_s else self._unending.copy()
        among &= self._after_s <= max(0, self._now - job.eligible_time)
        for name in calendar.in_the_way(None, self._soon, self._soon + (length_s or FOREVER)):
            among[: self._prospects.real] &= ~calendar.nodes(name)
        return np.asarray(among)

    def _take(self, job: Job, need: Need, placement: Placement, most: int) -> int:
        """As many tasks as fit where this one does, and as limits and licences allow."""
        shape, rows, vectors = job.shape, placement.rows, np.array(placement.vectors).T
        fitting = self._free[:, rows][vectors > 0] // vectors[vectors > 0]
        licensed = (self._licenses[name] // each for name, each in shape.licenses)
        count = max(0, min([most, int(fitting.min(initial=most)), *licensed]))
        if scopes := self._state.rules.scopes(job.terms.owner, need.partition):
            use, allowance = least_use(shape), self._allowance
            for allowed in range(count):
                if allowance.breach(scopes, use, job.id, self._soon):
                    count = allowed
                    break
                allowance.start(scopes, use)
        if count:
            self._free[:, rows] -= count * vectors
            self._licenses.subtract({name: count * each for name, each in shape.licenses})
            self._longest_s[rows] = np.maximum(self._longest_s[rows], job.terms.shortest_s)
        return count
