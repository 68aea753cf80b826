"""A job as its submitter describes it. None means "not stated"."""

from __future__ import annotations

from quarterdeck.wire.record import Record

UNLIMITED = 0
"""As `time_limit_s`: no limit, and not the partition's default either."""
WHOLE_NODE = 0
"""As `memory_mib`: all of each node's memory."""


class IndexRange(Record):
    first: int
    last: int
    step: int = 1


class ArraySpec(Record):
    ranges: tuple[IndexRange, ...]
    """Rising and not overlapping."""
    throttle: int | None = None


class Resources(Record):
    """Named after sbatch's options, and meaning the same."""

    nodes: int | None = None
    max_nodes: int | None = None
    tasks: int | None = None
    tasks_per_node: int | None = None
    cpus_per_task: int | None = None
    cpus_per_gpu: int | None = None
    memory_mib: int | None = None
    """For each node."""
    memory_per_cpu_mib: int | None = None
    memory_per_gpu_mib: int | None = None
    gpus: int | None = None
    gpus_per_node: int | None = None
    gpus_per_task: int | None = None
    gpu_model: str | None = None
    exclusive: bool = False
    node_list: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()


class JobSpec(Record):
    name: str
    script: str
    """The text, starting with "#!". A plain command is wrapped in a script."""
    submit_dir: str
    arguments: tuple[str, ...] = ()
    command: str = ""
    """What was submitted, as typed, for display."""
    environment: dict[str, str] | None = None
    umask: int = 0o022
    resources: Resources = Resources()
    time_limit_s: int | None = None
    partition: str | None = None
    """One name, or several with commas."""
    account: str | None = None
    comment: str = ""
    array: ArraySpec | None = None
    hold: bool = False
    requeue: bool = True
    """Whether it may run again after its node fails."""
    chdir: str | None = None
    stdout: str | None = None
    """A pattern such as "%x-%j.out"."""
    stderr: str | None = None
    stdin: str | None = None
    append: bool | None = None
    """Not stated: the first attempt truncates its output, and later ones append."""
    send: tuple[str, ...] = ()
    """Paths under `submit_dir`. The client packs them, and names the result in `parcel`."""
    parcel: str | None = None
    fetch: tuple[str, ...] = ()
