"""Windows on the queue and on history."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np

from quarterdeck.engine.api import filters, limits
from quarterdeck.engine.api.errors import InvalidError, NotFoundError
from quarterdeck.engine.api.job_keys import JOB_KEYS, STATE_KEY
from quarterdeck.engine.api.jobs import (
    FindJobs,
    FoundJobs,
    JobRow,
    JobState,
    JobWindow,
    ListJobs,
    SuggestValues,
    Values,
)
from quarterdeck.engine.api.keys import KeyKind
from quarterdeck.engine.api.priorities import ListPriorities, PriorityWindow
from quarterdeck.engine.api.request import Request
from quarterdeck.engine.control.engine import Engine
from quarterdeck.engine.core.jobs import Job
from quarterdeck.engine.views.jobs import ordering
from quarterdeck.engine.views.jobs.folds import Folded, Task, TaskList
from quarterdeck.engine.views.jobs.index import ENDED, JobIndex
from quarterdeck.engine.views.jobs.indexes import Indexes
from quarterdeck.engine.views.jobs.rows import JobRows
from quarterdeck.engine.views.jobs.search import Mask, Search
from quarterdeck.engine.views.listing import window
from quarterdeck.engine.views.policy import priority_window

_NAMED_ROWS = 6
_VALUES = 50
_BEGUN = [state for state in JobState if not state.ended and state is not JobState.PENDING]
_WORDY = [key.name for key in JOB_KEYS if key.kind is KeyKind.TEXT]


class JobList:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._indexes = Indexes(engine)
        self.drop_unused = self._indexes.drop_unused

    def prepare(self, request: Request[Any], user: str) -> Iterator[None]:
        """Do in short steps the work that answering would otherwise do in one go."""
        listing = request.listing if isinstance(request, FindJobs | SuggestValues) else request
        if isinstance(request, SuggestValues) and request.key in _WORDY:
            listing = request.listing.replace(filter=_search_for(request))
        if isinstance(listing, ListPriorities) or (
            isinstance(listing, ListJobs) and listing.tasks_of is None
        ):
            yield from self._indexes.prepare(listing, user)

    def answer(self, request: ListJobs, user: str) -> JobWindow:
        if request.tasks_of is not None:
            return self._tasks(request, request.tasks_of, user)
        search = self._indexes.search(request, user)
        rows = JobRows(self._engine, hurried=request.hurried)
        listed = self._folded(search, self._scope(search.index, request), request.unfolded)
        shown = window(request, listed.total, listed.place_of(request.anchor))
        found = tuple(self._row(rows, each) for each in listed.between(shown.start, shown.stop))
        since = self._indexes.since(request)
        partial = since is not None and not search.index.reaches(since)
        return JobWindow(listed.total, shown.start, found, partial)

    def priorities(self, request: ListPriorities, user: str) -> PriorityWindow:
        search = self._indexes.search(request, user)
        rows = search.matching(search.index["waits"])
        listed = Folded(rows, search.by_priority(), search.index["id"], ())
        shown = window(request, listed.total, listed.place_of(request.anchor))
        numbers = listed.between(shown.start, shown.stop)
        jobs = [self._job(number) for number in numbers if isinstance(number, int)]
        self._engine.scheduler.survey.priorities.turn_to(self._engine.clock.now())
        return priority_window(self._engine, listed.total, shown.start, jobs)

    def find(self, request: FindJobs, user: str) -> FoundJobs:
        search = self._indexes.search(request.listing, user)
        index, among = search.index, self._scope(search.index, request.listing)
        if request.between:
            return self._range(self._folded(search, among, request.listing.unfolded), request)
        states = filters.parse(f"state:{','.join(request.states)}", [STATE_KEY], user, 0)
        begun = {"state": tuple(state.lower() for state in _BEGUN)}
        spares_begun = not filters.passes(filters.only_on("state", search.clauses), begun.get)
        search.clauses += states
        tasks: list[Task] = []
        if request.among is not None:
            numbers = [name for name in request.among if name.isdecimal()]
            among &= np.isin(index["id"], np.array(numbers, float))
            if len(numbers) < len(request.among):
                tasks = self._lone_tasks(request.among, states)
        rows = search.matching(among)
        _check_count(len(rows))
        first = ordering.between(rows, search.in_the_queue(), 0, _NAMED_ROWS)
        named = [*index["id"][first].astype(int).tolist(), *tasks][:_NAMED_ROWS]
        # Those that run come last, so that what they free can't start others of those found.
        rows = rows[np.argsort(-index["stage"][rows], kind="stable")]
        labels = [task.job.label(task.position) for task in tasks]
        job_rows = JobRows(self._engine, hurried=True)
        tally = _tally(index, "state", rows) + Counter(task.states[-1] for task in tasks)
        if spares_begun:
            tally[JobState.PENDING.lower()] += sum(tally.pop(each, 0) for each in begun["state"])
        return FoundJobs(
            ids=(*map(str, index["id"][rows].astype(int).tolist()), *labels),
            states=+tally,
            waiting_only=not tally.keys() & set(begun["state"]),
            users=_tally(index, "user", rows) + Counter(task.job.user for task in tasks),
            array_tasks=int(np.nansum(index["tasks"][rows], dtype=float)),
            first=tuple(self._row(job_rows, each) for each in named),
        )

    def suggest(self, request: SuggestValues, user: str) -> Values:
        if request.key not in _WORDY:
            return Values(())
        search = self._indexes.search(request.listing.replace(filter=_search_for(request)), user)
        index, typed = search.index, request.typed.casefold()
        words = index.words[request.key]
        counts = np.bincount(
            index[request.key][search.matching(self._scope(index, request.listing))]
        )
        used = np.flatnonzero(counts)
        common = ordering.between(used, [lambda rows: -counts[rows]], 0, _VALUES)
        items = (item for code in common for item in words.items(words.words[code]))
        fitting = dict.fromkeys(item for item in items if typed in item.casefold())
        return Values(tuple(islice(fitting, _VALUES)))

    def _scope(self, index: JobIndex, request: ListJobs) -> Mask:
        since, stages = self._indexes.since(request), index["stage"]
        active = np.zeros(len(stages), bool) if request.ended_only else stages < ENDED
        return active if since is None else active | ((stages == ENDED) & (index["ended"] >= since))

    def _folded(self, search: Search, among: Mask, unfolded: tuple[str, ...]) -> Folded:
        if len(unfolded) > limits.UNFOLDED_ARRAYS:
            raise InvalidError(f"only {limits.UNFOLDED_ARRAYS} arrays can be unfolded", "fold some")
        lists = []
        for name in dict.fromkeys(unfolded):
            with suppress(NotFoundError):
                if (job := self._engine.recorder.find(name).job).array and str(job.id) == name:
                    lists.append(TaskList(job, search.clauses))
        return Folded(search.matching(among), search.in_the_queue(), search.index["id"], lists)

    def _range(self, listed: Folded, request: FindJobs) -> FoundJobs:
        places = [place for end in request.between if (place := listed.place_of(end)) is not None]
        if len(places) < len(request.between):
            return FoundJobs(())
        _check_count(max(places) - min(places))
        found = listed.between(min(places), max(places) + 1)
        return FoundJobs(
            tuple(
                str(one) if isinstance(one, int) else one.job.label(one.position) for one in found
            )
        )

    def _lone_tasks(self, names: tuple[str, ...], states: filters.Filter) -> list[Task]:
        """Those of the tasks whose whole arrays are not named too."""
        whole, arrays, tasks = set(names), dict[str, TaskList](), []
        for name in names:
            number, is_task, _ = name.partition("_")
            if is_task and number not in whole:
                if number not in arrays:
                    arrays[number] = TaskList(self._engine.recorder.find(number).job, states)
                if (place := arrays[number].place_of(name)) is not None:
                    tasks += arrays[number].between(place, place + 1)
        return tasks

    def _tasks(self, request: ListJobs, array: str, user: str) -> JobWindow:
        job = self._engine.recorder.find(array).job
        if job.array is None:
            raise InvalidError(f"job {job.id} is not an array", f"see `qdeck show {job.id}`")
        tasks = TaskList(job, filters.parse(request.filter, [STATE_KEY], user, 0))
        shown = window(request, len(tasks), tasks.place_of(request.anchor or ""))
        rows = JobRows(self._engine)
        found = (rows.task(*task) for task in tasks.between(shown.start, shown.stop))
        return JobWindow(len(tasks), shown.start, tuple(found))

    def _row(self, rows: JobRows, entry: int | Task) -> JobRow:
        return rows.job(self._job(entry)) if isinstance(entry, int) else rows.task(*entry)

    def _job(self, number: int) -> Job:
        job = self._engine.state.jobs.get(number) or self._engine.store.history.job(number)
        assert job is not None
        return job


def _search_for(request: SuggestValues) -> str:
    return f"{request.key}:{filters.spelt(f'*{request.typed}*')}"


def _tally(index: JobIndex, key: str, rows: ordering.Rows) -> Counter[str]:
    words, tally = index.words[key], Counter[str]()
    for code, count in zip(*np.unique(index[key][rows], return_counts=True), strict=True):
        items = words.items(words.words[code])
        word = items[-1] if items[0] == JobState.PENDING else items[0]
        tally[word.lower() if key == "state" else word] += int(count)
    return tally


def _check_count(count: int) -> None:
    if count > limits.QUEUED_JOBS:
        raise InvalidError(
            f"{count:,} jobs are more than the {limits.QUEUED_JOBS:,} that can be taken at once",
            "narrow the filter",
        )
