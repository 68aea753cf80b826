"""What the engine answers. Times are Unix seconds, and None means unknown, never zero."""

from __future__ import annotations

from enum import StrEnum

from quarterdeck.wire.record import Record


class JobState(StrEnum):
    PENDING = "PENDING"
    RUNNING = "RUNNING"
    SUSPENDED = "SUSPENDED"
    COMPLETING = "COMPLETING"
    """Told to stop, with processes that may still be alive."""
    COMPLETED = "COMPLETED"
    FAILED = "FAILED"
    CANCELLED = "CANCELLED"
    TIMEOUT = "TIMEOUT"
    NODE_FAIL = "NODE_FAIL"
    PREEMPTED = "PREEMPTED"
    DEADLINE = "DEADLINE"

    @property
    def ended(self) -> bool:
        return self not in ("PENDING", "RUNNING", "SUSPENDED", "COMPLETING")


class NodeState(StrEnum):
    IDLE = "idle"
    MIXED = "mixed"
    ALLOCATED = "allocated"
    DRAINING = "draining"
    DRAINED = "drained"
    CONNECTING = "connecting"
    UNREACHABLE = "unreachable"
    NEEDS_LOGIN = "needs_login"


class Pace(Record):
    """How a simulated cluster's clock runs."""

    speed: int
    paused: bool = False


class Summary(Record):
    cluster: str
    user: str
    """The caller."""
    now: int
    version: int
    """Changes whenever jobs or nodes do, but not with readings."""
    partitions: tuple[str, ...]
    """The default comes first."""
    gpu_models: tuple[str, ...]
    nodes_up: int
    nodes: int
    cpus_allocated: int
    cpus: int
    gpus_allocated: int
    gpus: int
    jobs_running: int
    jobs_pending: int
    power_w: float | None
    alerts: tuple[str, ...]
    pace: Pace | None = None
    """Set if, and only if, the cluster is simulated."""
    store_trouble: bool = False
    """The store can't be written, so ends go unrecorded. The first alert says why."""
    jobs_suspended: int = 0
    """Not counted as running. An array is suspended if all its started tasks are."""


class Window(Record):
    """Part of a listing."""

    total: int
    start: int
    """The position in the whole listing of the first row."""


class ArrayProgress(Record):
    indices: str
    """Such as "0-99:2", cut short if it is long."""
    throttle: int | None
    tasks: int
    pending: int
    running: int
    completed: int
    failed: int
    """Ended in any other way than COMPLETED or CANCELLED."""
    cancelled: int


class JobRow(Record):
    id: str
    """"12" for a job or a whole array, "12_3" for one task."""
    name: str
    user: str
    state: JobState
    reason: str | None
    """Slurm's word for why it waits or how it ended, such as "Resources" or "JobHeldUser"."""
    exit_code: int | None
    """128 + N after signal N. For an array, the highest."""
    nodes: tuple[str, ...]
    partition: str
    asks: str
    """Such as "2n 16c 64G 8×a100", in all."""
    time_limit_s: int | None
    submit_time: int
    start_time: int | None
    end_time: int | None
    elapsed_s: int | None
    planned_start: int | None = None
    plan_is_firm: bool = False
    """The start is reserved, and rests on time limits alone. Otherwise it is an estimate."""
    array: ArrayProgress | None = None
    account: str | None = None
    qos: str | None = None


class JobWindow(Window):
    rows: tuple[JobRow, ...]


class NodeShare(Record):
    node: str
    cpus: int
    memory_mib: int
    gpus: tuple[int, ...]


class JobDetail(Record):
    row: JobRow
    command: str
    script: str
    account: str | None
    comment: str
    submit_dir: str
    workdir: str | None
    """Where it ran, on its first node. Like the two paths below, known once it has begun."""
    stdout: str | None
    stderr: str | None
    shares: tuple[NodeShare, ...]
    restarts: int
    backfilled: bool
    message: str
    """What the node or the engine had to say about how it ended."""
    dependencies: tuple[str, ...] = ()
    """Such as "afterok:12 (met)"."""
    reservation: str | None = None
    begin: int | None = None
    deadline: int | None = None


class Explanation(Record):
    id: str
    state: JobState
    reason: str | None
    text: str
    """A few plain sentences."""
    planned_start: int | None = None
    blockers: tuple[str, ...] = ()
    """The running jobs that it waits for."""


class PriorityRow(Record):
    """A pending job's priority is the sum of its weighted terms, less its nice value."""

    id: str
    name: str
    user: str
    account: str | None
    partition: str
    qos: str | None
    tier: int
    """Jobs that may preempt others have a higher one, and go first whatever their priority."""
    priority: float
    age: float
    """Under predictive backfill, this also favours jobs that are expected to be short."""
    fair_share: float
    size: float
    partition_term: float
    qos_term: float
    nice: int
    predicted_s: int | None


class PriorityWindow(Window):
    rows: tuple[PriorityRow, ...]
    backfill: str
    weights: dict[str, float]


class ShareRow(Record):
    """An account, or a user within one."""

    account: str
    user: str | None
    depth: int
    shares: int
    share_of_level: float
    """Its part of the shares of itself and its siblings."""
    usage_s: float
    """Billed seconds, decayed."""
    usage_of_level: float
    level_fair_share: float | None
    """`share_of_level` over `usage_of_level`. None stands for infinity: it has used nothing."""
    fair_share: float | None
    """For a user: the rank among all users, from just above 0 to 1."""


class ShareTree(Record):
    rows: tuple[ShareRow, ...]
    """Depth first, siblings in the order in which they are served."""
    half_life_s: int


class ReservationRow(Record):
    name: str
    nodes: tuple[str, ...]
    start: int
    """Of the window that is open or comes next or, if none does, the last."""
    end: int
    repeat: str | None
    users: tuple[str, ...]
    accounts: tuple[str, ...]
    maintenance: bool
    active: bool
    from_file: bool


class ReservationList(Record):
    rows: tuple[ReservationRow, ...]


class NodeRow(Record):
    name: str
    state: NodeState
    reason: str | None
    """Why it is drained or out of reach, with the remedy."""
    partitions: tuple[str, ...]
    cpus: int | None
    cpus_allocated: int
    memory_mib: int | None
    memory_allocated_mib: int
    gpus: int | None
    gpus_allocated: int
    gpu_models: tuple[str, ...]
    jobs: tuple[str, ...]
    load: float | None
    memory_used_mib: int | None
    temperature_c: float | None
    """Of its hottest GPU."""
    power_w: float | None
    warnings: tuple[str, ...] = ()


class NodeWindow(Window):
    rows: tuple[NodeRow, ...]


class GpuRow(Record):
    id: str
    """Such as "gpu03:1"."""
    node: str
    index: int
    model: str
    name: str | None
    node_state: NodeState
    job: str | None
    job_name: str | None
    user: str | None
    use_percent: float | None
    memory_used_mib: int | None
    memory_total_mib: int | None
    temperature_c: float | None
    power_w: float | None
    power_limit_w: float | None
    hot: bool


class GpuWindow(Window):
    rows: tuple[GpuRow, ...]
    free: dict[str, int]
    """By model, on nodes that take jobs, whatever the filter."""


class BarKind(StrEnum):
    ENDED = "ended"
    RUNNING = "running"
    RESERVED = "reserved"
    """First in line: nothing of lower priority can delay it."""
    PLANNED = "planned"


class Bar(Record):
    job: str
    name: str
    kind: BarKind
    start: int
    end: int
    share: float
    """The part of the node that it holds, by the resource of which it holds most."""
    backfilled: bool = False
    """It started, or is planned to start, ahead of a job of higher priority."""
    end_is_estimate: bool = False


class Closure(Record):
    """One window of a reservation."""

    name: str
    start: int
    end: int
    maintenance: bool


class Lane(Record):
    node: str
    state: NodeState
    bars: tuple[Bar, ...]
    closures: tuple[Closure, ...] = ()


class Gap(Record):
    """Room that a job could have right now: so much on each of so many nodes."""

    nodes: int
    cpus: int
    gpus: int
    gpu_model: str | None
    for_s: int | None
    """None if no reservation ends it."""
    memory_mib: int = 0
    partition: str = ""


class GapList(Record):
    rows: tuple[Gap, ...]
    """The largest first. They overlap, so one job can have any one of them."""


class TimelineWindow(Window):
    rows: tuple[Lane, ...]
    now: int
    gaps: tuple[Gap, ...]
    """The largest few."""
    horizon: int
    """When all that is running or planned will have ended."""


class PowerPoint(Record):
    time: int
    power_w: float | None


class Draw(Record):
    name: str
    power_w: float


class PowerReport(Record):
    power_w: float | None
    basis: str
    """What the figure covers, such as "measured: the GPUs of 3 of 4 nodes"."""
    history: tuple[PowerPoint, ...]
    energy_kwh: float | None
    """Over `history`."""
    nodes: tuple[Draw, ...]
    """The highest few, as for `jobs`."""
    partitions: tuple[Draw, ...]
    jobs: tuple[Draw, ...]
    """The draw of each job's GPUs."""


class Event(Record):
    time: int
    job: str | None
    node: str | None
    text: str


class EventList(Record):
    rows: tuple[Event, ...]
    """Oldest first."""


class LogChunk(Record):
    """Raw bytes, which may end inside a character. Read on from `offset + len(data)`."""

    data: bytes
    offset: int
    size: int
    """Of the whole file."""
    path: str | None
    """None until the job has begun."""
    restarts: int
    """When this changes, a new attempt is writing: start again from 0."""
    ended: bool
    """The job had ended before this was read, so `size` is final."""


class Receipt(Record):
    id: str
    warnings: tuple[str, ...] = ()


class Prospect(Record):
    """What would become of a job that was submitted now."""

    asks: str
    start: int | None
    text: str


class Outcome(Record):
    """The result of a command on several jobs or nodes, which may succeed for only some."""

    done: tuple[str, ...] = ()
    """A sentence for each, such as "cancelled 12"."""
    errors: tuple[str, ...] = ()


class Uploaded(Record):
    digest: str | None
    """Set after the last chunk."""


class EngineStatus(Record):
    pid: int
    host: str
    release: str
    started: int
    cluster_file: str | None
    cluster_file_changed: bool
    """The file is no longer what the engine read when it started."""
    state_dir: str
    connecting: int
    """How many nodes have not yet had an answer, good or bad, to their latest login."""
    locked_keys: tuple[str, ...]
    """Key files whose passphrase might let a node in."""
    summary: Summary
