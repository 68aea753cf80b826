"""Nodes and their GPUs."""

from __future__ import annotations

from enum import StrEnum

from quarterdeck.engine.api.keys import Key, KeyKind
from quarterdeck.engine.api.request import Command, Listing, Outcome, Reply, Window
from quarterdeck.engine.api.spec import When
from quarterdeck.wire.record import Record


class NodeState(StrEnum):
    IDLE = "idle"
    MIXED = "mixed"
    ALLOCATED = "allocated"
    DRAINING = "draining"
    DRAINED = "drained"
    CONNECTING = "connecting"
    UNREACHABLE = "unreachable"
    NEEDS_LOGIN = "needs_login"


SERVING = (NodeState.IDLE, NodeState.MIXED, NodeState.ALLOCATED)
"""Those of a node that is in reach and not drained."""


class Health(StrEnum):
    OK = "ok"
    FAILING = "failing"
    RECOVERING = "recovering"
    """Its checks pass again, but have not for long enough."""
    UNKNOWN = "unknown"


class Problem(Record):
    """A check that fails, or that has not yet passed for long enough."""

    check: str
    """Such as "gpu_ecc", "disk", "prolog" or the name of a site's script."""
    message: str
    since: int
    gpu: str | None = None
    """As in `GpuRow.id`, if it keeps only that GPU from jobs."""
    passing: bool = False
    resumes_at: int | None = None
    """When it will be over, if it goes on passing. None if it fails, or needs an admin."""
    overruled_by: str | None = None
    """The admin who resumed in spite of it. It then keeps nothing from jobs."""


class Drained(Record):
    """By an admin."""

    reason: str
    by: str
    since: int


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
    """Each MIG slice counts as one."""
    gpus_allocated: int
    """Those of which any part is."""
    gpu_models: tuple[str, ...]
    jobs: tuple[str, ...]
    load: float | None
    memory_used_mib: int | None
    temperature_c: float | None
    """Of its hottest GPU."""
    power_w: float | None
    warnings: tuple[str, ...] = ()
    power_estimated: bool = False
    drained: Drained | None = None
    health: Health = Health.UNKNOWN
    problems: tuple[Problem, ...] = ()
    """Those of its GPUs too."""
    checks_passing: int | None = None
    """None until it has reported on its checks."""
    gpus_closed: int = 0
    """Drained, or in use outside the scheduler."""
    gpus_idle: int = 0
    """Allocated, but idle."""
    isolation: str | None = None
    """Such as "CPUs by cgroup v2, memory by cgroup v2, GPUs by variables"."""
    disk_read_bytes_per_s: float | None = None
    disk_write_bytes_per_s: float | None = None
    network_in_bytes_per_s: float | None = None
    network_out_bytes_per_s: float | None = None


class NodeWindow(Window):
    rows: tuple[NodeRow, ...]


NODE_KEYS = (
    Key("name", KeyKind.TEXT, "the node", bare=True, hosts=True),
    Key("state", KeyKind.CHOICE, "whether it takes jobs", choices=tuple(NodeState)),
    Key("health", KeyKind.CHOICE, "how its checks stand", choices=tuple(Health)),
    Key("check", KeyKind.TEXT, "a check that it fails"),
    Key("reason", KeyKind.TEXT, "why it takes no jobs"),
    Key("partition", KeyKind.TEXT, "a partition that has it", field="partitions"),
    Key("job", KeyKind.TEXT, "a job on it", field="jobs"),
    Key("cpus", KeyKind.NUMBER, "CPUs"),
    Key("cpus_used", KeyKind.NUMBER, "CPUs that jobs hold", field="cpus_allocated"),
    Key("mem", KeyKind.MEMORY, "memory", field="memory_mib"),
    Key("mem_used", KeyKind.MEMORY, "memory in use", field="memory_used_mib"),
    Key("gpu", KeyKind.NUMBER, "GPUs, or their model", field="gpus", otherwise="model"),
    Key("gpus_used", KeyKind.NUMBER, "GPUs that jobs hold", field="gpus_allocated"),
    Key("model", KeyKind.TEXT, "its GPUs' model", field="gpu_models"),
    Key("load", KeyKind.NUMBER, "load average"),
    Key("temp", KeyKind.NUMBER, "its hottest GPU, in °C", field="temperature_c"),
    Key("watts", KeyKind.WATTS, "what it draws", field="power_w"),
    Key("disk", KeyKind.NUMBER, "bytes read and written a second"),
    Key("net", KeyKind.NUMBER, "bytes received and sent a second"),
)


class ListNodes(Listing[NodeWindow]):
    """By `NODE_KEYS`."""


class GpuState(StrEnum):
    FREE = "free"
    BUSY = "busy"
    SHARED = "shared"
    """Jobs have fractions of it, and some is left."""
    IDLE = "idle"
    """Allocated, but unused for some time."""
    OUTSIDER = "outsider"
    """A process outside the scheduler uses it."""
    DRAINING = "draining"
    DRAINED = "drained"
    LOST = "lost"
    UNAVAILABLE = "unavailable"
    """Its node takes no jobs."""


class GpuHolder(Record):
    job: str
    name: str
    user: str
    percent: int


class GpuProcess(Record):
    pid: int
    name: str | None
    memory_mib: int | None
    job: str | None = None
    outsider: bool = False
    """It is no job's, and is not one that is tolerated, such as a display server."""


class GpuRow(Record):
    """A card or, where a card is split, one MIG slice, with its card's heat, watts and errors."""

    id: str
    """Such as "gpu03:1", or "gpu03:1/2" for a slice."""
    node: str
    index: int
    """Of the card."""
    model: str
    """For a slice, its profile."""
    name: str | None
    node_state: NodeState
    job: str | None
    """The first of `holders`, as are `job_name` and `user`."""
    job_name: str | None
    user: str | None
    use_percent: float | None
    memory_used_mib: int | None
    memory_total_mib: int | None
    temperature_c: float | None
    power_w: float | None
    power_limit_w: float | None
    hot: bool
    state: GpuState = GpuState.FREE
    reason: str | None = None
    """Why it is drained, closed or flagged."""
    slice: int | None = None
    vendor: str | None = None
    holders: tuple[GpuHolder, ...] = ()
    idle_s: int | None = None
    """For how long it has been unused, once that is flagged."""
    drained: Drained | None = None
    problems: tuple[Problem, ...] = ()
    throttled: tuple[str, ...] = ()
    """What holds its clocks down."""
    ecc_corrected: int | None = None
    ecc_uncorrected: int | None = None
    remapped_rows: int | None = None
    xids: tuple[int, ...] = ()
    """The latest, oldest first."""
    processes: tuple[GpuProcess, ...] = ()


class GpuWindow(Window):
    rows: tuple[GpuRow, ...]
    free: dict[str, int]
    """By model, on nodes that take jobs, whatever the filter."""


GPU_KEYS = (
    Key("id", KeyKind.TEXT, "such as gpu03:1", bare=True),
    Key("node", KeyKind.TEXT, "its node", hosts=True),
    Key("model", KeyKind.TEXT, "its model or MIG profile", bare=True),
    Key("vendor", KeyKind.TEXT, "nvidia, amd or intel"),
    Key("state", KeyKind.CHOICE, "busy is any with a job", choices=tuple(GpuState)),
    Key("check", KeyKind.TEXT, "a check that it fails"),
    Key("job", KeyKind.TEXT, "a job that has it"),
    Key("name", KeyKind.TEXT, "that job's name", field="job_name", bare=True),
    Key("user", KeyKind.TEXT, "that job's user", bare=True),
    Key("use", KeyKind.PERCENT, "how busy it is", field="use_percent"),
    Key("mem", KeyKind.MEMORY, "its memory", field="memory_total_mib"),
    Key("mem_used", KeyKind.MEMORY, "memory in use", field="memory_used_mib"),
    Key("temp", KeyKind.NUMBER, "in °C", field="temperature_c"),
    Key("watts", KeyKind.WATTS, "what it draws", field="power_w"),
    Key("idle", KeyKind.DURATION, "allocated but unused for", field="idle_s"),
    Key("ecc", KeyKind.NUMBER, "uncorrected errors", field="ecc_uncorrected"),
)


class ListGpus(Listing[GpuWindow]):
    """By `GPU_KEYS`."""


class NodeCommand(Command[Reply]):
    names: tuple[str, ...]


class Drain(NodeCommand[Outcome]):
    """A name may be a `GpuRow.id`, here and in Resume. A slice stands for its whole card."""

    reason: str = ""
    deadline: When | None = None
    """When the nodes are to be taken away. Their jobs are signalled now, and requeued."""


class Resume(NodeCommand[Outcome]):
    """Ends an admin's drain, and any problem but a check that still fails."""

    force: bool = False
    """Overrule such checks too, until each has passed again."""


class DeclareLost(NodeCommand[Outcome]):
    """The caller's word that nothing runs on these unreachable nodes any more."""
