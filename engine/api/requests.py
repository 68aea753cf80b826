"""What a client can ask. Each request names the type of its reply."""

from __future__ import annotations

from typing import Generic, TypeVar, get_args

from quarterdeck.engine.api import limits
from quarterdeck.engine.api.spec import JobSpec, ReservationSpec
from quarterdeck.engine.api.views import (
    EngineStatus,
    EventList,
    Explanation,
    GapList,
    GpuWindow,
    JobDetail,
    JobWindow,
    LogChunk,
    NodeWindow,
    Outcome,
    Pace,
    PowerReport,
    PriorityWindow,
    Prospect,
    Receipt,
    ReservationList,
    ShareTree,
    Summary,
    TimelineWindow,
    Uploaded,
)
from quarterdeck.wire.record import Record

Reply = TypeVar("Reply", bound=Record)


class Request(Record, Generic[Reply]):
    @classmethod
    def reply_type(cls) -> type[Reply]:
        kind: type[Reply] = get_args(cls.__orig_bases__[0])[0]  # type: ignore[attr-defined]
        return kind


class Query(Request[Reply]):
    """Changes nothing."""


class Command(Request[Reply]):
    """Changes jobs or nodes. It is committed before the reply, and a resend acts only once."""


class Listing(Query[Reply]):
    """A window on a sorted, filtered list."""

    filter: str = ""
    """Words that must all match: `key:value`, `key:one,other`, or part of a name. `*` is wild."""
    sort: str = ""
    """A field of the rows; with "-" before it, descending."""
    start: int = 0
    limit: int = 100
    anchor: str | None = None
    """A row's id or name. If listed, the window opens `above` rows before it, not at `start`."""
    above: int = 0


# Queries.


class Watch(Query[Summary]):
    """Answered at once, or as soon as the version is not `version`, or after `timeout_s`."""

    version: int | None = None
    timeout_s: float = 0.0


class ListJobs(Listing[JobWindow]):
    """Running jobs, then pending ones in the order of the queue, then ended ones, latest first.

    Filter keys: id, name, user (and `user:me`), state, partition, node. Sorts: id, name, user,
    state, partition, submit_time, time_limit_s; ended jobs still come last.
    """

    ended_within_s: int | None = 0
    """None lists every job that ever ended."""
    tasks_of: str | None = None
    """List this array's tasks instead, by index. Only `state:` filters them."""


class ListNodes(Listing[NodeWindow]):
    """Filter keys: name, state, partition, gpu."""


class ListGpus(Listing[GpuWindow]):
    """Filter keys: node, model, user, job, state (free or busy)."""


class Timeline(Listing[TimelineWindow]):
    """A lane for each node, filtered as nodes are."""

    before_s: int = 3600
    after_s: int = 4 * 3600


class ListPriorities(Listing[PriorityWindow]):
    """Pending jobs in the order in which they are considered, filtered as jobs are."""


class Shares(Query[ShareTree]):
    pass


class ListReservations(Query[ReservationList]):
    pass


class Fits(Query[GapList]):
    """What could start right now without delaying anyone."""

    partition: str | None = None


class Power(Query[PowerReport]):
    within_s: int = 3600
    points: int = 240


class Events(Query[EventList]):
    """The latest events: all, or those of one job or node."""

    subject: str | None = None
    limit: int = 200


class Describe(Query[JobDetail]):
    id: str


class Explain(Query[Explanation]):
    id: str


class Preview(Query[Prospect]):
    """Raises what Submit would."""

    spec: JobSpec


class Tail(Query[LogChunk]):
    """For a whole array, the log of the task that started first."""

    id: str
    offset: int = 0
    """Negative counts from the end."""
    limit: int = limits.LOG_CHUNK_BYTES
    stderr: bool = False


# Commands. A job is named as "12", "12_3" or "12_[3-9]", and a node by its name.


class Submit(Command[Receipt]):
    spec: JobSpec


class JobCommand(Command[Reply]):
    ids: tuple[str, ...]


class Cancel(JobCommand[Outcome]):
    pass


class Hold(JobCommand[Outcome]):
    pass


class Release(JobCommand[Outcome]):
    pass


class Requeue(JobCommand[Outcome]):
    """Run a running or ended job again from the start. For an active array, its running tasks."""


class Edit(JobCommand[Outcome]):
    """Change what pending jobs ask for, or a running job's time limit, name or comment."""

    changes: JobSpec
    fields: tuple[str, ...]
    """The fields of `changes`, or of its resources, to take over. The rest of it is ignored."""
    extend_s: int = 0
    """Added to the time limit. It may be negative."""
    throttle: int | None = None
    """For an array. 0 lifts it."""


class Reserve(Command[Outcome]):
    reservation: ReservationSpec


class Unreserve(Command[Outcome]):
    names: tuple[str, ...]


class NodeCommand(Command[Reply]):
    names: tuple[str, ...]


class Drain(NodeCommand[Outcome]):
    reason: str = ""


class Resume(NodeCommand[Outcome]):
    pass


class DeclareLost(NodeCommand[Outcome]):
    """The caller's word that nothing runs on these unreachable nodes any more."""


# Only a simulated cluster takes this.


class SetPace(Request[Summary]):
    pace: Pace


# Only the daemon takes these.


class Status(Request[EngineStatus]):
    pass


class Login(Request[EngineStatus]):
    """Hand over what SSH needs, and try each node that is out of reach again now."""

    passphrases: dict[str, str] | None = None
    """By key file. The engine keeps them in memory only."""


class Reload(Request[Outcome]):
    """Apply the cluster file as it is now, whole or not at all. The reply says what changed."""


class Shutdown(Request[Outcome]):
    agents: bool = False
    force: bool = False
    """With `agents`: cancel the running jobs, where otherwise they would make it refuse."""


class Backup(Request[Outcome]):
    path: str


class Upload(Request[Uploaded]):
    """One chunk of the tar file of what a job sends."""

    name: str
    """Hex digits, the same for each chunk."""
    offset: int
    data: bytes
    last: bool


def _leaves(kind: type) -> list[type]:
    children: list[type] = kind.__subclasses__()
    return [leaf for child in children for leaf in _leaves(child)] or [kind]


REQUESTS = tuple(_leaves(Request))
