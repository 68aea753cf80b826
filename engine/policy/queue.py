"""The waiting jobs in order of priority, without ever sorting them all.

Only the first job of each line is queued, and its successor when it has had its turn. In a long
queue, lines that ask for the same thing also wait behind the best of them, so that one failure
can dismiss them all.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterator
from heapq import heapify, heappop, heappush

from quarterdeck.engine.policy.priority import Entry, Standing
from quarterdeck.engine.policy.survey import Survey

_SHORT = 256
_LINES_AT_ONCE = 1000
_LINE_US = 5


class Queue:
    def __init__(self, survey: Survey) -> None:
        self._lines, self._priorities = survey.state.lines, survey.priorities
        self._heap: list[Entry] = []
        self._behind: dict[object, list[Entry]] = {}

    def __bool__(self) -> bool:
        return bool(self._heap)

    def fill(self) -> Iterator[int]:
        """Yields the microseconds that it has worked, now and then. The state may change there."""
        lines, entry = self._lines, self._priorities.entry
        if len(lines) <= _SHORT:
            self._heap = [entry(terms, *line[0]) for terms, line in lines.items()]
        else:
            every, behind = list(lines), self._behind
            for first in range(0, len(every), _LINES_AT_ONCE):
                for terms in every[first : first + _LINES_AT_ONCE]:
                    if line := lines.get(terms):
                        head = entry(terms, *line[0])
                        heappush(behind.setdefault(head[4].kind, []), head)
                yield _LINE_US * _LINES_AT_ONCE
            self._heap = [heappop(alike) for alike in behind.values()]
        heapify(self._heap)

    def pop(self) -> Entry:
        """Follow it with `admit_alike` and `admit_successor`, if those jobs have a chance."""
        return heappop(self._heap)

    def push(self, entry: Entry) -> None:
        heappush(self._heap, entry)

    def admit_alike(self, entry: Entry) -> None:
        if alike := self._behind.get(entry[4].kind):
            heappush(self._heap, heappop(alike))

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

    def keep_only(self, matters: Callable[[Standing], bool]) -> None:
        self._heap = [entry for entry in self._heap if matters(entry[4])]
        heapify(self._heap)
