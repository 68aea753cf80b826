"""Listings of jobs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from quarterdeck.engine.api import filters, limits
from quarterdeck.engine.api.errors import InvalidError
from quarterdeck.engine.api.job_keys import JOB_KEYS, STATE_KEY
from quarterdeck.engine.api.jobs import (
    FindJobs,
    FoundJobs,
    JobState,
    JobWindow,
    ListJobs,
    SuggestValues,
    Values,
)
from quarterdeck.engine.api.keys import KeyKind
from quarterdeck.engine.api.request import Listing
from quarterdeck.engine.on_slurm.jobs import Job, task_of
from quarterdeck.engine.on_slurm.mirror import Mirror, Picture
from quarterdeck.engine.on_slurm.records import Entry
from quarterdeck.engine.views.listing import chosen, window_of

_NAMED_ROWS, _VALUES = 6, 50
_BEGUN = ("running", "suspended", "completing")


class _Task(NamedTuple):
    """An array may have millions, so each becomes a Job only when it is shown."""

    position: int
    entry: Entry

    @property
    def id(self) -> str:
        return f"{self.entry.array}_{self.position}"


def _job(line: Job | _Task) -> Job:
    return line if isinstance(line, Job) else task_of(line.entry, line.position)


def _readers(now: int) -> dict[str, Callable[[Job], Any]]:
    def time_use(job: Job) -> float | None:
        ran_s, limit_s = job.lead.elapsed_s(now), job.lead.limit_s
        return 100 * ran_s / limit_s if ran_s is not None and limit_s else None

    def waited(job: Job) -> int | None:
        until = job.start_time or (None if job.state.ended else now)
        return until and until - job.lead.submit_time

    return {key.name: lambda _: None for key in JOB_KEYS} | {
        "id": lambda job: job.lead.job,
        "name": lambda job: job.lead.name,
        "user": lambda job: job.lead.user,
        "state": lambda job: job.states,
        "partition": lambda job: tuple(job.lead.partition.split(",")),
        "node": lambda job: job.nodes,
        "account": lambda job: job.lead.account,
        "qos": lambda job: job.lead.qos,
        "cpu": lambda job: job.lead.amounts.cpus,
        "mem": lambda job: job.lead.amounts.memory_mib,
        "gpu": lambda job: job.lead.amounts.gpus,
        "model": lambda job: job.lead.amounts.gpu_model,
        "node_count": lambda job: job.lead.amounts.nodes,
        "tasks": lambda job: job.task_count if job.is_array else None,
        "time": lambda job: job.lead.limit_s,
        "elapsed": lambda job: job.elapsed_s(now),
        "waited": waited,
        "submitted": lambda job: job.lead.submit_time,
        "started": lambda job: job.start_time,
        "ended": lambda job: job.end_time,
        "exit": lambda job: job.exit_code,
        "cpu_use": lambda job: job.used and job.used.cpu_percent,
        "mem_use": lambda job: job.used and job.used.memory_percent,
        "time_use": time_use,
        "energy": lambda job: job.used and job.used.energy_kwh,
    }


def matching(picture: Picture, jobs: list[Job], request: Listing[Any], now: int) -> list[Job]:
    return chosen(jobs, request, JOB_KEYS, picture.setup.user, now, _readers(now))


class JobList:
    def __init__(self, mirror: Mirror) -> None:
        self._mirror = mirror
        # A console asks the same each second, and a command once for each window.
        self._lines = lru_cache(maxsize=4)(self._list)

    def answer(self, request: ListJobs, now: int) -> JobWindow:
        lines, partial = self._listed(request, now)
        start, shown = window_of(request, lines, lambda line: line.id)
        return JobWindow(len(lines), start, tuple(_job(each).row(now) for each in shown), partial)

    def find(self, request: FindJobs, now: int) -> FoundJobs:
        lines, user = self._listed(request.listing, now)[0], self._mirror.setup.user
        if request.between:
            ids = [line.id for line in lines]
            if not set(request.between) <= set(ids):
                return FoundJobs(())
            places = [ids.index(end) for end in request.between]
            return FoundJobs(tuple(ids[min(places) : max(places) + 1]))
        jobs = [line for line in lines if isinstance(line, Job)]
        if request.among is not None:
            among = set(request.among)
            lone = (id for id in request.among if "_" in id and id.partition("_")[0] not in among)
            jobs = [*(job for job in jobs if job.id in among), *map(self._mirror.find, lone)]
        wanted = filters.parse(f"state:{','.join(request.states)}", [STATE_KEY], user, now)
        jobs = [job for job in jobs if filters.passes(wanted, {"state": job.states}.get)]
        clauses = filters.parse(request.listing.filter, JOB_KEYS, user, now)
        spares_begun = not filters.passes(filters.only_on("state", clauses), {"state": _BEGUN}.get)
        states = Counter(
            job.states[-1] if job.state is JobState.PENDING else job.states[0] for job in jobs
        )
        if spares_begun:
            states["pending"] += sum(states.pop(each, 0) for each in _BEGUN)
        return FoundJobs(
            # Those that run come last, so that what they free can't start others of those found.
            ids=tuple(job.id for job in sorted(jobs, key=lambda job: job.lead.is_active)),
            states=+states,
            users=Counter(job.lead.user for job in jobs),
            array_tasks=sum(job.task_count for job in jobs if job.is_array),
            first=tuple(job.row(now) for job in jobs[:_NAMED_ROWS]),
            waiting_only=not states.keys() & set(_BEGUN),
        )

    def suggest(self, request: SuggestValues, now: int) -> Values:
        if not any(key.name == request.key and key.kind is KeyKind.TEXT for key in JOB_KEYS):
            return Values(())
        lines = self._listed(request.listing.replace(filter="", unfolded=()), now)[0]
        found = map(_readers(now)[request.key], map(_job, lines))
        counts = Counter(word for one in found for word in (one if type(one) is tuple else [one]))
        typed = request.typed.casefold()
        fitting = [word for word, _ in counts.most_common() if word and typed in word.casefold()]
        return Values(tuple(fitting[:_VALUES]))

    def _listed(self, request: ListJobs, now: int) -> tuple[list[Job | _Task], bool]:
        if request.tasks_of is not None:
            if not (array := self._mirror.find(request.tasks_of)).is_array:
                raise InvalidError(
                    f"job {array.id} is not an array", f"see `qdeck show {array.id}`"
                )
            return list(_tasks(array, filters.parse(request.filter, [STATE_KEY], "", now))), False
        if len(request.unfolded) > limits.UNFOLDED_ARRAYS:
            raise InvalidError(f"only {limits.UNFOLDED_ARRAYS} arrays can be unfolded", "fold some")
        if request.ended_within_s == 0:
            picture, partial = self._mirror.picture(), False
        else:
            picture, partial = self._mirror.with_history()
        question = request.replace(start=0, limit=0, anchor=None, above=0)
        return self._lines(picture, question, now - now % 10 + 10), partial

    def _list(self, picture: Picture, request: ListJobs, now: int) -> list[Job | _Task]:
        within_s = request.ended_within_s

        def is_listed(job: Job) -> bool:
            if not job.state.ended:
                return not request.ended_only
            return within_s is None or (within_s > 0 and (job.end_time or 0) >= now - within_s)

        clauses = filters.parse(request.filter, JOB_KEYS, picture.setup.user, now)
        lines: list[Job | _Task] = []
        for job in matching(picture, list(filter(is_listed, picture.jobs.values())), request, now):
            lines.append(job)
            if job.is_array and job.id in request.unfolded:
                lines += _tasks(job, filters.only_on("state", clauses))
        return lines


def _tasks(array: Job, states: filters.Filter) -> Iterator[_Task]:
    passing = [e for e in array.entries if filters.passes(states, {"state": Job([e]).states}.get)]
    for index, entry in Job(passing).indexed() if passing else ():
        yield _Task(index, entry)
