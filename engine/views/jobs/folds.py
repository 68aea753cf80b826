"""A list of jobs in which some arrays are followed by their tasks."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from quarterdeck.engine.api import filters
from quarterdeck.engine.api.errors import QuarterdeckError
from quarterdeck.engine.api.job_keys import HELD
from quarterdeck.engine.core.jobs import NOT_BEGUN, Job, TaskState
from quarterdeck.engine.core.selection import select
from quarterdeck.engine.views.jobs import ordering
from quarterdeck.engine.views.jobs.ordering import Order, Rows


class Task(NamedTuple):
    job: Job
    position: int

    @property
    def states(self) -> tuple[str, ...]:
        return state_words(self.job, self.job.tasks[self.position])


def state_words(job: Job, state: TaskState) -> tuple[str, ...]:
    held = state is TaskState.HELD or (job.hold and state in NOT_BEGUN)
    return (state.shown.lower(), HELD) if held else (state.shown.lower(),)


class TaskList:
    """The tasks of an array that pass what a filter says of states."""

    def __init__(self, job: Job, clauses: filters.Filter) -> None:
        wanted, clauses = np.zeros(256, bool), filters.only_on("state", clauses)
        for state in TaskState:
            wanted[state] = filters.passes(clauses, {"state": state_words(job, state)}.get)
        self.job = job
        self._positions: range | Rows = range(len(job.tasks))
        if any(count and not wanted[state] for state, count in enumerate(job.tasks.counts)):
            passed = job.tasks.states.translate(wanted.tobytes())
            self._positions = np.flatnonzero(np.frombuffer(passed, bool))

    def __len__(self) -> int:
        return len(self._positions)

    def between(self, start: int, stop: int) -> list[Task]:
        return [Task(self.job, int(at)) for at in self._positions[max(0, start) : max(0, stop)]]

    def place_of(self, label: str) -> int | None:
        try:
            position = select(self.job, label).position if self._owns(label) else None
        except QuarterdeckError:
            position = None
        if position is None or isinstance(self._positions, range):
            return position
        place = int(self._positions.searchsorted(position))
        return place if position in self._positions[place : place + 1] else None

    def _owns(self, label: str) -> bool:
        return label.startswith(f"{self.job.id}_")


class Folded:
    """Places count jobs and tasks alike."""

    def __init__(
        self, rows: Rows, order: Order, ids: np.ndarray, lists: Iterable[TaskList]
    ) -> None:
        self._rows, self._order, self._ids = rows, order, ids
        self._folds: list[tuple[int, TaskList]] = []
        """The place of each unfolded array's first task, in order."""
        self.total = len(rows)
        ranked = [(rank, each) for each in lists if (rank := self._rank(each.job.id)) is not None]
        for rank, tasks in sorted(ranked, key=lambda each: each[0]):
            self._folds.append((rank + 1 + self.total - len(rows), tasks))
            self.total += len(tasks)

    def place_of(self, label: str | None) -> int | None:
        """A task that is not listed has the place of its array."""
        for first, tasks in self._folds:
            if (place := tasks.place_of(label or "")) is not None:
                return first + place
        number = (label or "").partition("_")[0]
        if not (number.isdecimal() and len(number) < 16):
            return None
        place = self._rank(int(number))
        for first, tasks in self._folds:
            if place is not None and place >= first:
                place += len(tasks)
        return place

    def between(self, start: int, stop: int) -> Sequence[int | Task]:
        """Jobs are given by their ids."""
        ranks = (self._jobs_before(start), self._jobs_before(stop))
        rows = ordering.between(self._rows, self._order, *ranks)
        found: list[int | Task] = self._ids[rows].astype(int).tolist()
        for first, tasks in self._folds:
            at = max(0, first - start)
            found[at:at] = tasks.between(start - first, stop - first)
        return found

    def _jobs_before(self, place: int) -> int:
        return place - sum(min(max(place - first, 0), len(tasks)) for first, tasks in self._folds)

    def _rank(self, number: int) -> int | None:
        found = self._rows[self._ids[self._rows] == number]
        return ordering.place_of(found[0], self._rows, self._order) if len(found) else None
