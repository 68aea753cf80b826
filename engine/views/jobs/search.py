"""One request's filter and order, on the columns of the index."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from operator import or_
from typing import Any

import numpy as np
from numpy.typing import NDArray

from quarterdeck.engine.api import filters
from quarterdeck.engine.api.filters import Match, Term
from quarterdeck.engine.api.job_keys import JOB_KEYS
from quarterdeck.engine.api.request import Listing
from quarterdeck.engine.control.engine import Engine
from quarterdeck.engine.views.jobs.index import ENDED, QUEUED, RUNNING, JobIndex
from quarterdeck.engine.views.jobs.ordering import Order, Rows

Mask = NDArray[np.bool_]
_ID_DIGITS = 15
_STAGES = {"running": RUNNING, "waiting": QUEUED, "ended": ENDED}


class Search:
    def __init__(self, engine: Engine, index: JobIndex, request: Listing[Any], user: str) -> None:
        self._engine, self.index = engine, index
        self._now = engine.clock.now()
        self.clauses = filters.parse(request.filter, JOB_KEYS, user, self._now)
        self._sort = filters.sort_key(request.sort, JOB_KEYS) if request.sort else None
        matches = (term for terms in self.clauses for term in terms if isinstance(term, Match))
        self._unmatched = [
            (key, term) for term in matches for key in term.keys if key in index.words
        ]

    def prepare_some(self) -> bool:
        """Do a little of the filter's and the sort's work on text. True if there is more."""
        words = self.index.words
        if self._sort and self._sort[0].name in words and words[self._sort[0].name].rank_some():
            return True
        # Each is done once, though `words` may have no room to keep them all.
        if self._unmatched:
            key, term = self._unmatched[-1]
            if not words[key].match_some(term):
                self._unmatched.pop()
        return bool(self._unmatched)

    def matching(self, among: Mask) -> Rows:
        rows = np.flatnonzero(among)
        for terms in self.clauses:
            rows = rows[reduce(or_, (self._holds(term, rows) != term.negated for term in terms))]
        return rows

    def in_the_queue(self) -> Order:
        """Running jobs by id, waiting ones by priority, then ended ones from the latest."""
        index = self.index

        def by_stage(**keys: Callable[[Rows], NDArray[Any]]) -> Callable[[Rows], NDArray[Any]]:
            def key(rows: Rows) -> NDArray[Any]:
                stages, values = index["stage"][rows], np.zeros(len(rows))
                for name, read in keys.items():
                    if (part := stages == _STAGES[name]).all():
                        return read(rows)
                    if part.any():
                        values[part] = read(rows[part])
                return values

            return key

        tier, priority, eligible, number = self._by_priority()
        return [
            *self._asked(),
            lambda rows: index["stage"][rows],
            by_stage(running=number, waiting=tier, ended=lambda rows: -index["ended"][rows]),
            by_stage(waiting=priority, ended=lambda rows: -number(rows)),
            eligible,
            number,
        ]

    def by_priority(self) -> Order:
        """For jobs that have a task waiting."""
        return [*self._asked(), *self._by_priority()]

    def _by_priority(self) -> Order:
        terms, eligible, ranking = self.index["terms"], self.index["eligible"], self.index.ranking
        return [
            lambda rows: -ranking.tiers(terms[rows]),
            lambda rows: -ranking.of(terms[rows], eligible[rows], self._now),
            lambda rows: np.nan_to_num(eligible[rows]),
            lambda rows: self.index["id"][rows],
        ]

    def _asked(self) -> Order:
        if self._sort is None:
            return []
        name, sign = self._sort[0].name, -1 if self._sort[1] else 1

        def key(rows: Rows) -> NDArray[Any]:
            values = self._values(name, rows)
            if name in self.index.words:
                values = self.index.words[name].ranks()[values]
            return np.where(np.isnan(values), np.inf, sign * values)

        return [key]

    def _holds(self, term: Term, rows: Rows) -> Mask:
        if isinstance(term, Match):
            masks = [self._matches(term, key, rows) for key in term.keys]
        else:
            values = self._values(term.key, rows)
            masks = [term.compare(values, bound) for bound in term.bounds]
        return reduce(or_, masks)

    def _matches(self, term: Match, key: str, rows: Rows) -> Mask:
        if key in self.index.words:
            found: Mask = self.index.words[key].matches(term)[self.index[key][rows]]
            return found
        # A bare number is the start of an id, and a task's id stands for its array's.
        found = np.zeros(len(rows), bool)
        for digits in (glob.strip("*") for glob in term.globs):
            if task := filters.TASK_ID.fullmatch(digits):
                found |= self.index[key][rows] == int(task[1])
            elif digits.isascii() and digits.isdecimal() and len(digits) < _ID_DIGITS:
                numbers, first, after = self.index[key][rows], int(digits), int(digits) + 1
                while 0 < first <= numbers.max(initial=0):
                    found |= (numbers >= first) & (numbers < after)
                    first, after = 10 * first, 10 * after
        return found

    def _elapsed_s(self, rows: Rows) -> NDArray[Any]:
        """An array's runs on from its first start. Another job's stands still while it does."""
        index, state = self.index, self._engine.state
        run_s = index["run_s"][rows]
        running = (index["stage"][rows] == RUNNING) & np.isnan(index["tasks"][rows])
        numbers = index["id"][rows[running]].astype(int).tolist()
        for place, number in zip(np.flatnonzero(running).tolist(), numbers, strict=True):
            for attempt in state.running.get(number, {}).values():
                run_s[place] = state.allocations[attempt.allocation].run_s(self._now)
        since_start = np.fmin(index["ended"][rows], self._now) - index["started"][rows]
        return np.where(np.isnan(run_s), since_start, run_s)

    def _values(self, key: str, rows: Rows) -> NDArray[Any]:
        index = self.index
        values: NDArray[Any]
        match key:
            case "elapsed":
                values = self._elapsed_s(rows)
            case "waited":
                until = np.fmin(np.fmin(index["started"][rows], index["ended"][rows]), self._now)
                values = until - index["submitted"][rows]
            case "time_use":
                used = 100 * self._values("elapsed", rows) / index["time"][rows]
                values = np.where(np.isnan(index["tasks"][rows]), used, np.nan)
            case "watts":
                values, running = np.full(len(rows), np.nan), index["stage"][rows] == RUNNING
                numbers = index["id"][rows[running]].astype(int).tolist()
                values[running] = np.array(list(map(self._engine.power.job_w, numbers)), float)
            case _:
                values = index[key][rows]
        return values
