"""Allocations (resources for a time) and attempts (one launch of a task in an allocation)."""

from __future__ import annotations

from enum import StrEnum

from msgspec import Struct

from quarterdeck.engine.core.jobs import TaskState


class Share(Struct, frozen=True, omit_defaults=True, gc=False):
    """An allocation's part of one node."""

    node: str
    units: int
    cpus: int
    memory_mib: int = 0
    gpus: tuple[int, ...] = ()


class Allocation(Struct, frozen=True, omit_defaults=True, gc=False):
    id: int
    job: int
    partition: str
    shares: tuple[Share, ...]
    start_time: int
    limit_s: int | None = None
    backfilled: bool = False

    @property
    def nodes(self) -> tuple[str, ...]:
        return tuple(share.node for share in self.shares)


class Intent(StrEnum):
    """Why the engine is stopping an attempt."""

    CANCEL = "cancel"
    REQUEUE = "requeue"
    NODE_FAIL = "node_fail"


class Paths(Struct, frozen=True, gc=False):
    workdir: str
    stdout: str
    stderr: str


class Attempt(Struct, omit_defaults=True, gc=False):
    id: int
    job: int
    position: int
    allocation: int
    node: str
    """Where the script runs: the allocation's first node."""
    restarts: int = 0
    paths: Paths | None = None
    """Known once the node has said that it began."""
    stop: Intent | None = None
    stop_reason: str = ""


class PastAttempt(Struct, frozen=True, omit_defaults=True, gc=False):
    attempt: Attempt
    allocation: Allocation
    label: str
    name: str
    state: TaskState
    end_time: int
    exit_code: int | None = None
    message: str = ""
