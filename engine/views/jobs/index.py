"""The read model of jobs: a numpy column for each key, kept up from the jobs that have changed.

It is made when jobs are first listed, and reads only as far back in history as someone asks.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from quarterdeck.engine.api.job_keys import HELD
from quarterdeck.engine.api.jobs import JobState
from quarterdeck.engine.control.engine import Engine
from quarterdeck.engine.core.jobs import NOT_BEGUN, Job, TaskState
from quarterdeck.engine.core.terms import Terms
from quarterdeck.engine.policy.ranking import Ranking
from quarterdeck.engine.store.history import Outline, outline_terms
from quarterdeck.engine.views.jobs.ordering import Rows
from quarterdeck.engine.views.jobs.rows import job_state
from quarterdeck.engine.views.jobs.words import Words

RUNNING, QUEUED, ENDED, GONE = range(4)
"""The stages, in the order of the queue. A row is gone when its job has got another, or
has been forgotten."""

_OUTLINE = (
    *("id", "name", "state", "node", "submitted", "started", "ended", "tasks", "exit"),
    *("user", "partition", "account", "qos", "time", "cpu", "mem", "gpu", "model", "node_count"),
)
_OF_ENDED = (*_OUTLINE, "run_s", "cpu_use", "mem_use", "gpu_use", "energy")
_OF_ACTIVE = (*_OUTLINE, "terms", "stage", "waits", "eligible")
_LISTS, _NAMES = ("state", "node", "partition"), ("name", "user", "account", "qos", "model")
_TYPES: dict[str, type[Any]] = {
    **dict.fromkeys((*_OF_ENDED, *_OF_ACTIVE), np.float32),
    **dict.fromkeys(("id", "submitted", "started", "ended", "eligible"), np.float64),
    **dict.fromkeys((*_LISTS, *_NAMES, "terms"), np.int32),
    "stage": np.int8,
    "waits": np.bool_,
}
_AT_ONCE = 2000
_PENDING, _HELD = JobState.PENDING.value, f"{JobState.PENDING},{HELD}"


class JobIndex:
    """A number that is unknown is NaN. Text is held as codes of the column's `words`."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._state = engine, engine.state
        self.touched: set[int] = set()
        """The jobs that have changed since it last looked. Its owner adds to it."""
        self._due = list(reversed(self._state.jobs))
        self._columns = {name: np.zeros(2 * len(self._due), kind) for name, kind in _TYPES.items()}
        self._size = 0
        self._rows: dict[int, int] = {}
        """By id, for all but the jobs that had ended before the index was made."""
        self._read_to: tuple[int, int] | None = None
        """The end time and id of the oldest job that has been read from history."""
        self._read_all = False
        self._of_terms: dict[Terms, tuple[object, ...]] = {}
        self._terms: list[Terms] = []
        self._ranking: Ranking | None = None
        self.words = {name: Words(several=name in _LISTS) for name in (*_LISTS, *_NAMES)}

    @property
    def ranking(self) -> Ranking:
        survey = self._engine.scheduler.survey
        if self._ranking is None or self._ranking.survey is not survey:
            self._ranking = Ranking(survey, self._terms)
        return self._ranking

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self._columns[name][: self._size]

    def follow_some(self) -> bool:
        """Take in some of the changes. True if there are more."""
        if not self._due:
            self._due = sorted(self.touched, reverse=True)
            self.touched.clear()
        numbers, jobs = self._due[: -_AT_ONCE - 1 : -1], self._state.jobs
        del self._due[-_AT_ONCE:]
        if active := [self._outline(jobs[number]) for number in numbers if number in jobs]:
            self._write(self._place(active), _OF_ACTIVE, active)
        if ended := [number for number in numbers if number not in jobs]:
            outlines = self._engine.store.history.outlines_of(ended)
            self._write_ended(self._place(outlines), outlines)
            if len(outlines) < len(ended):
                forgotten = list(set(ended).difference(outline[0] for outline in outlines))
                self["stage"][np.isin(self["id"], forgotten)] = GONE
        return bool(self._due or self.touched)

    @property
    def is_mostly_gone(self) -> bool:
        return bool(np.count_nonzero(self["stage"] == GONE) > max(_AT_ONCE, self._size // 2))

    def reaches(self, since: int) -> bool:
        return self._read_all or (self._read_to is not None and self._read_to[0] < since)

    def read_older(self) -> None:
        outlines = self._engine.store.history.outlines_before(self._read_to, _AT_ONCE)
        self._read_all = len(outlines) < _AT_ONCE
        if outlines:
            self._read_to = outlines[-1][_OUTLINE.index("ended")], outlines[-1][0]
        if new := [outline for outline in outlines if outline[0] not in self._rows]:
            self._write_ended(self._append(len(new)), new)

    def _outline(self, job: Job) -> Outline:
        counts, terms = job.tasks.counts, job.terms
        if (shared := self._of_terms.get(terms)) is None:
            shared = self._of_terms[terms] = (*outline_terms(terms), len(self._terms))
            self._terms.append(terms)
        if attempts := self._state.running.get(job.id):
            held = (self._state.allocations[each.allocation] for each in attempts.values())
            nodes = ",".join(sorted({share.node for each in held for share in each.shares}))
            state, stage = job_state(self._state, job).value, RUNNING
        else:
            nodes, state, stage = None, "", QUEUED
        tasks = len(job.tasks) if job.array else None
        waits = stage == QUEUED or bool(tasks and job.tasks.count(*NOT_BEGUN))
        if waits:  # An array that runs is pending too, for as long as a task of it is.
            pending = _HELD if job.hold or (job.array and _all_held(counts)) else _PENDING
            state = f"{state},{pending}" if state else pending
        own = job.id, job.name, state, nodes, job.submit_time, job.start_time, None, tasks, None
        return (*own, *shared, stage, waits, job.eligible_time)

    def _place(self, outlines: Sequence[Outline]) -> Rows:
        new = [outline[0] for outline in outlines if outline[0] not in self._rows]
        if new and self._read_to is not None and min(new) <= self["id"].max(initial=0):
            self["stage"][np.isin(self["id"], new)] = GONE  # It was requeued after it had ended.
        self._rows.update(zip(new, self._append(len(new)).tolist(), strict=True))
        return np.array([self._rows[outline[0]] for outline in outlines], np.intp)

    def _append(self, count: int) -> Rows:
        start, self._size = self._size, self._size + count
        # One column grows a little early, since copying them all at once would hold the engine.
        early = True
        for name, old in self._columns.items():
            if self._size > len(old) or (early and self._size > 0.8 * len(old)):
                self._columns[name], early = np.zeros(2 * self._size, old.dtype), False
                self._columns[name][:start] = old[:start]
        return np.arange(start, self._size)

    def _write_ended(self, rows: Rows, outlines: Sequence[Outline]) -> None:
        self._write(rows, _OF_ENDED, outlines)
        self["stage"][rows] = ENDED

    def _write(self, rows: Rows, names: Sequence[str], outlines: Sequence[Outline]) -> None:
        given = dict(zip(names, zip(*outlines, strict=True), strict=False))
        for name, column in self._columns.items():
            if name not in given:
                column[rows] = np.nan if column.dtype.kind == "f" else 0
            elif name in self.words:
                column[rows] = self.words[name].encode(given[name])
            else:
                column[rows] = np.array(given[name], column.dtype)


def _all_held(counts: list[int]) -> bool:
    free = counts[TaskState.PENDING] or counts[TaskState.BLOCKED]
    return counts[TaskState.HELD] > 0 and not free
