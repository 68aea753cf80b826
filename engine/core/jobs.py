"""Jobs and their tasks. An array is one template and a byte for each task."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from enum import IntEnum
from functools import lru_cache
from itertools import accumulate

from msgspec import Struct, field

from quarterdeck.engine.api.views import JobState
from quarterdeck.engine.core.shape import Shape

Span = tuple[int, int]
"""Positions in a job's column of tasks, the end excluded."""


class TaskState(IntEnum):
    """The numbers are stored."""

    PENDING = 0
    HELD = 1
    RUNNING = 2
    COMPLETED = 3
    FAILED = 4
    CANCELLED = 5
    TIMEOUT = 6
    NODE_FAIL = 7

    @property
    def shown(self) -> JobState:
        return JobState.PENDING if self is TaskState.HELD else JobState[self.name]


WAITING = (TaskState.PENDING, TaskState.HELD)
UNSUCCESSFUL = (TaskState.FAILED, TaskState.TIMEOUT, TaskState.NODE_FAIL)
ENDED = (*UNSUCCESSFUL, TaskState.CANCELLED, TaskState.COMPLETED)
"""In the order in which they speak for a whole array."""


class Array(Struct, frozen=True, omit_defaults=True, cache_hash=True):
    """Maps the indices that the user chose to positions 0, 1, 2…"""

    ranges: tuple[tuple[int, int, int], ...]
    """First, last and step."""
    throttle: int | None = None

    def __len__(self) -> int:
        return _offsets(self)[-1]

    def __getitem__(self, position: int) -> int:
        offsets = _offsets(self)
        which = bisect_right(offsets, position) - 1
        first, _, step = self.ranges[which]
        return first + (position - offsets[which]) * step

    def span(self, first: int, last: int) -> Span:
        """Where the indices from `first` to `last` are."""
        return bisect_left(self, first), bisect_right(self, last)


@lru_cache(maxsize=1024)
def _offsets(array: Array) -> list[int]:
    return [0, *accumulate((last - first) // step + 1 for first, last, step in array.ranges)]


class Tasks(Struct, omit_defaults=True, gc=False):
    states: bytearray = field(default_factory=bytearray)
    counts: list[int] = field(default_factory=list)
    """How many are in each state."""
    attempts: dict[int, int] = field(default_factory=dict)
    """How often each was started before its current or next attempt, where that is not zero."""

    @classmethod
    def pending(cls, count: int) -> Tasks:
        return cls(bytearray(count), [count] + [0] * (len(TaskState) - 1))

    def __len__(self) -> int:
        return len(self.states)

    def __getitem__(self, position: int) -> TaskState:
        return TaskState(self.states[position])

    def __setitem__(self, position: int, state: TaskState) -> None:
        self.counts[self.states[position]] -= 1
        self.counts[state] += 1
        self.states[position] = state

    def count(self, *states: TaskState, within: tuple[Span, ...] | None = None) -> int:
        if within is None:
            return sum(self.counts[state] for state in states)
        return sum(self.states.count(state, *span) for state in states for span in within)

    def positions(self, state: TaskState, within: Span | None = None) -> Iterator[int]:
        position, end = within or (0, len(self))
        while (position := self.states.find(state, position, end)) >= 0:
            yield position
            position += 1

    def move(self, span: Span, sources: tuple[TaskState, ...], target: TaskState) -> None:
        part = self.states[span[0] : span[1]]
        for source in sources:
            moved = part.count(source)
            self.counts[source] -= moved
            self.counts[target] += moved
        table = bytes.maketrans(bytes(sources), bytes([target]) * len(sources))
        self.states[span[0] : span[1]] = part.translate(table)


class Job(Struct, omit_defaults=True, gc=False):
    """What scheduling needs to know of a job. The rest stays on disk, in its spec."""

    id: int
    user: str
    name: str
    spec: str
    """The digest under which the store keeps the JobSpec."""
    submit_time: int
    shape: Shape
    limit_s: int | None = None
    array: Array | None = None
    requeue: bool = True
    parcel: str | None = None
    hold: str | None = None
    """Why none of its tasks may start."""
    tasks: Tasks = field(default_factory=Tasks)
    start_time: int | None = None
    end_time: int | None = None
    """Of the task that ended last. It is the job's own once the job is no longer active."""
    exit_code: int | None = None
    """The highest of its tasks'."""

    @property
    def last_id(self) -> int:
        """An array's tasks take the ids after its own, so each has a SLURM_JOB_ID to itself."""
        return self.id + (len(self.array) if self.array else 0)

    @property
    def whole(self) -> tuple[Span, ...]:
        return ((0, len(self.tasks)),)

    @property
    def active(self) -> bool:
        counts = self.tasks.counts
        return any((counts[TaskState.PENDING], counts[TaskState.HELD], counts[TaskState.RUNNING]))

    @property
    def room(self) -> int:
        """How many more tasks may start now, as far as the job itself goes."""
        counts = self.tasks.counts
        pending = 0 if self.hold else counts[TaskState.PENDING]
        if self.array is None or self.array.throttle is None:
            return pending
        return max(0, min(pending, self.array.throttle - counts[TaskState.RUNNING]))

    @property
    def state(self) -> JobState:
        counts = self.tasks.counts
        return next(state.shown for state in (TaskState.RUNNING, *WAITING, *ENDED) if counts[state])

    def label(self, position: int) -> str:
        return f"{self.id}_{self.array[position]}" if self.array else str(self.id)

    def task_id(self, position: int) -> int:
        return self.id + 1 + position if self.array else self.id
