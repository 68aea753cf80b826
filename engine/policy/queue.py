"""The waiting jobs in order of priority, without ever sorting them all.

Only the first job of each line is queued, and its successor when it has had its turn. In a long
queue, lines that ask for the same thing also wait behind the best of them, so that one failure
can dismiss them all.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from heapq import heapify, heappop, heappush

from quarterdeck.engine.core.terms import Terms
from quarterdeck.engine.policy.priority import Entry
from quarterdeck.engine.policy.survey import Survey

Sieve = Callable[[Iterable[Terms]], list[Terms]]

_SHORT = 256
_LINE_US, _RANKED_PER_US = 8, 3


class Queue:
    def __init__(self, survey: Survey) -> None:
        self._state, self._lines = survey.state, survey.state.lines
        self._priorities, self._heads = survey.priorities, survey.heads
        self._heap: list[Entry] = []
        self._behind: dict[Terms, Iterator[Terms]] = {}
        """For a line that is queued, the others of its kind that are not yet."""
        self._since = (-1, -1)

    def __bool__(self) -> bool:
        return bool(self._heap)

    def oldest(self, after: Entry | None) -> Entry | None:
        """Where age alone decides, this is the next in order, and it takes no `fill` to know."""
        by_age = self._state.by_age
        place = bisect_right(by_age, after[2:4]) if after else 0
        if place == len(by_age):
            return None
        eligible_time, number = by_age[place]
        return self._priorities.entry(self._state.jobs[number].terms, eligible_time, number)

    def fill(self, among: Sieve = list, after: Entry | None = None) -> Iterator[int]:
        """Queue the jobs on the terms that `among` lets through, which are younger than `after`.

        Yields the microseconds that it has worked, now and then. The state may change there.
        """
        lines, entry = self._lines, self._priorities.entry
        self._since = since = after[2:4] if after else self._since
        if len(lines) <= _SHORT:
            self._heap = [
                entry(terms, *line[bisect_right(line, since)])
                for terms in among(lines)
                if (line := lines[terms])[-1] > since
            ]
            heapify(self._heap)
            return
        yield from self._heads.catch_up()
        kinds = self._heads.by_kind(since)
        yield len(lines) // _RANKED_PER_US
        for alike in kinds:
            self._admit_next(alike)
            yield _LINE_US
        hopeful = set(among(self._behind))
        self.keep_only(lambda each: each[4].terms in hopeful)

    def pop(self) -> Entry:
        """Follow it with `admit_alike` and `admit_successor`, if those jobs have a chance."""
        return heappop(self._heap)

    def drain(self) -> Iterator[Entry]:
        """Every job that `fill` stands for, in order."""
        while self._heap:
            entry = self.pop()
            self.admit_alike(entry)
            self.admit_successor(entry)
            yield entry

    def push(self, entry: Entry) -> None:
        heappush(self._heap, entry)

    def admit_alike(self, entry: Entry) -> None:
        if alike := self._behind.pop(entry[4].terms, None):
            self._admit_next(alike)

    def admit_successor(self, entry: Entry) -> None:
        terms = entry[4].terms
        line = self._lines.get(terms, ())
        place = bisect_right(line, entry[2:4])
        if place < len(line):
            heappush(self._heap, self._priorities.entry(terms, *line[place]))

    def could_use(self, cpus: int) -> bool:
        """False only if no job that is left could start with so many."""
        if len(self._heap) > _SHORT:
            return cpus > 0
        return any(entry[4].terms.cpus <= cpus for entry in self._heap)

    def keep_only(self, matters: Callable[[Entry], bool]) -> None:
        self._heap = [entry for entry in self._heap if matters(entry)]
        heapify(self._heap)

    def _admit_next(self, alike: Iterator[Terms]) -> None:
        for terms in alike:
            line = self._lines.get(terms, ())
            place = bisect_right(line, self._since)
            if place < len(line):
                heappush(self._heap, self._priorities.entry(terms, *line[place]))
                self._behind[terms] = alike
                return
