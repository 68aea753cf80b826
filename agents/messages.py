"""What the engine and an agent say to each other.

A link is an ordered byte stream, so a message is lost only together with its link. Each new link
starts with Hello and Welcome, after which both sides say again whatever is still unsettled.
Any message may therefore arrive twice.
"""

from __future__ import annotations

from enum import Enum
from typing import Dict, Optional, Tuple

from quarterdeck.wire.record import Record

PROTOCOL = 1
CHUNK_BYTES = 512 << 10
"""The most file data in one message. The receiver asks for each chunk: that is flow control."""


class ToAgent(Record):
    """A message from the engine."""


class ToEngine(Record):
    """A message from an agent."""


# What a node has, and how it is doing. None means unknown.


class GpuInfo(Record):
    index: int
    name: str
    """As the driver gives it: "NVIDIA A100-SXM4-80GB"."""
    model: str
    """As jobs ask for it: "a100"."""
    uuid: Optional[str] = None
    memory_total_mib: Optional[int] = None


class Inventory(Record):
    hostname: str
    cpus: int
    memory_mib: int
    gpus: Tuple[GpuInfo, ...] = ()
    python: str = ""
    warnings: Tuple[str, ...] = ()
    """What may harm jobs here, each with its remedy."""


class GpuReading(Record):
    index: int
    use_percent: Optional[float] = None
    memory_used_mib: Optional[int] = None
    temperature_c: Optional[float] = None
    power_w: Optional[float] = None
    power_limit_w: Optional[float] = None


class Sample(ToEngine):
    """Sent at once after Welcome and then every few seconds, so it is also the heartbeat."""

    load: Optional[float] = None
    memory_used_mib: Optional[int] = None
    power_w: Optional[float] = None
    """The whole node's draw, GPUs included."""
    gpus: Tuple[GpuReading, ...] = ()


# Opening and closing a link.


class Hello(ToAgent):
    protocol: int
    epoch: int


class Welcome(ToEngine):
    boot_id: str
    ledger_id: str
    """Made with the agent's folder. While it stays the same, the agent has forgotten no claim."""
    inventory: Inventory
    held: Tuple[int, ...]
    """Every attempt that is claimed here and not yet acknowledged."""


class Refused(ToEngine):
    reason: str


class Retire(ToAgent):
    """Exit once no attempt is running. Outcomes stay on disk for the next agent."""


# The life of an attempt.


class Parcel(Record):
    """A tar file that the engine keeps, named by its SHA-256."""

    digest: str
    size: int


class Launch(ToAgent):
    attempt: int
    """Unique in the cluster's life. On one link, launches come in rising order."""
    label: str
    """The job as users name it: "12" or "12_3"."""
    script: str
    """Starts with "#!"."""
    arguments: Tuple[str, ...]
    environment: Dict[str, str]
    """The submitter's. The agent replaces what describes the submitter's machine."""
    variables: Dict[str, str]
    """SLURM_* and the like, set last."""
    workdir: str
    workdir_required: bool
    """If not, and `workdir` is missing, the job runs in a folder of its own."""
    stdout: str
    """Absolute, or relative to where the job runs. Its folder is made if need be."""
    stderr: str
    stdin: Optional[str] = None
    append: bool = False
    umask: int = 0o022
    limit_s: Optional[int] = None
    kill_wait_s: int = 10
    gpus: Tuple[int, ...] = ()
    parcel: Optional[Parcel] = None
    """Unpacked before the start, in a folder of the job's own unless `workdir_required`."""
    fetch: Tuple[str, ...] = ()
    """Paths or globs, relative to where the job runs, to pack as the result."""


class Stop(ToAgent):
    """End the attempt's processes. Always answered by Ended, also for an unknown attempt."""

    attempt: int
    grace_s: Optional[int] = None
    """Between TERM and KILL, in place of the launch's `kill_wait_s`. A later one may cut it."""


class Adjust(ToAgent):
    """How a running attempt is to be from now on. One with a higher serial replaces it."""

    attempt: int
    serial: int
    limit_s: Optional[int]
    """Counted from its start, without the time for which it was suspended."""
    suspended: bool


class Ack(ToAgent):
    """The engine has committed this attempt's outcome, so the agent may forget it."""

    attempt: int
    delivered: bool = False
    """Its result is safely in the submitter's folder, so the node's copy may go too."""


class Began(ToEngine):
    """The attempt's time limit is running. The paths are absolute, on the node."""

    attempt: int
    workdir: str
    stdout: str
    stderr: str


class Cause(str, Enum):
    EXITED = "exited"
    """The script ended by itself, or by a signal that was not ours."""
    STOPPED = "stopped"
    TIMED_OUT = "timed_out"
    BAD_JOB = "bad_job"
    """It could not start, and would not elsewhere: no interpreter, no such --chdir."""
    BAD_NODE = "bad_node"
    """It could not start through the node's fault, such as a full disk."""
    LOST = "lost"
    """No outcome was recorded: the node rebooted, the keeper was killed, or it is unknown here."""


class Ended(ToEngine):
    """No process of the attempt is left. Kept, and said on each new link, until acknowledged."""

    attempt: int
    cause: Cause
    exit_code: Optional[int] = None
    """As a shell gives it: 128 + N after signal N."""
    ago_s: int = 0
    """How long before this message it ended. The two clocks need not agree."""
    message: str = ""
    result_bytes: int = 0
    """The size of the tar file of what was fetched, with the logs if it ran in its own folder."""


# Files. A call from the engine is answered by one Answer with the same `call`.


class ReadFile(ToAgent):
    call: int
    path: str
    offset: int
    """Negative counts from the end."""
    limit: int


class ReadResult(ToAgent):
    call: int
    attempt: int
    offset: int


class CheckFolder(ToAgent):
    """Answered with no error if the folder is there."""

    call: int
    path: str


class Answer(ToEngine):
    call: int
    offset: int = 0
    data: bytes = b""
    size: int = 0
    """Of the whole file."""
    error: str = ""


class WantParcel(ToEngine):
    digest: str
    offset: int


class ParcelData(ToAgent):
    digest: str
    offset: int
    data: bytes
    error: str = ""


TO_AGENT = tuple(ToAgent.__subclasses__())
TO_ENGINE = tuple(ToEngine.__subclasses__())
