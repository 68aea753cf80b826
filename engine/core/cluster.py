"""The cluster as its file declares it, with host lists expanded and defaults filled in."""

from __future__ import annotations

from msgspec import Struct


class SshSettings(Struct, frozen=True, omit_defaults=True):
    config: str | None = None
    """The ssh_config file, as an absolute path; None for the user's own."""


class NodeConfig(Struct, frozen=True, omit_defaults=True):
    """A resource that is None is whatever the agent finds."""

    name: str
    host: str | None = None
    """As ssh knows it. None is this machine, reached without SSH."""
    cpus: int | None = None
    memory_mib: int | None = None
    gpus: tuple[str, ...] | None = None
    """The model of each GPU, by index and in lower case. "" takes the model that is found."""
    python: str | None = None
    agent_dir: str | None = None
    """Where the agent keeps its state; it must be on the node's own disk."""


class Partition(Struct, frozen=True, omit_defaults=True):
    name: str
    nodes: tuple[str, ...]
    max_time_s: int | None = None
    default_time_s: int | None = None


class Cluster(Struct, frozen=True, omit_defaults=True):
    name: str
    nodes: tuple[NodeConfig, ...]
    partitions: tuple[Partition, ...]
    """At least one. The first is the default."""
    ssh: SshSettings = SshSettings()
    kill_wait_s: int = 10
    """Between TERM and KILL."""
