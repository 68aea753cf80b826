"""From cluster.toml to a Cluster. docs/cluster-file.md describes the format."""

from __future__ import annotations

import os
import re
import socket
from collections.abc import Iterator
from typing import Annotated

from msgspec import Meta, Struct

from quarterdeck.engine.api import limits
from quarterdeck.engine.api.text import duration, listed, nearest
from quarterdeck.engine.config import values
from quarterdeck.engine.config.document import Document, quoted
from quarterdeck.engine.config.lines import Place
from quarterdeck.engine.config.values import (
    Count,
    GpuModels,
    HostNames,
    Line,
    Mebibytes,
    Name,
    Seconds,
)
from quarterdeck.engine.core.cluster import Cluster, NodeConfig, Partition, SshSettings

PARTITIONS = 256
KILL_WAIT_S = 3600
_ONLY_PARTITION = "main"
_THIS_MACHINE = "localhost"

_Host = Annotated[
    str,
    Meta(
        pattern=r"\A[\w:][\w.:@%+-]{0,254}\Z",
        description='one host name, address or alias as ssh knows it, such as "gpu01.example.org"',
    ),
]


class _SshTable(Struct, frozen=True):
    config: Line | None = None


class _NodesTable(Struct, frozen=True):
    names: tuple[HostNames, ...]
    host: _Host | None = None
    cpus: Count | None = None
    memory: Mebibytes | None = None
    gpus: tuple[GpuModels, ...] | None = None
    python: Line | None = None
    agent_dir: Line | None = None


class _PartitionTable(Struct, frozen=True):
    name: Name
    nodes: tuple[HostNames, ...] | None = None
    max_time: Seconds | None = None
    default_time: Seconds | None = None
    default: bool = False


class _ClusterFile(Struct, frozen=True):
    name: Line = "cluster"
    kill_wait: Seconds = 10
    ssh: _SshTable = _SshTable()
    nodes: tuple[_NodesTable, ...] = ()
    partitions: tuple[_PartitionTable, ...] = ()


def read_cluster(path: str) -> Cluster:
    """The cluster that the file declares. With no file, it is this machine alone."""
    try:
        os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return _this_machine()
    except OSError:
        pass  # There may be a file: opening it tells what is wrong.
    return cluster_from(Document.open(path))


def cluster_from(document: Document) -> Cluster:
    file = document.read(_ClusterFile)
    if not 1 <= file.kill_wait <= KILL_WAIT_S:
        raise document.fault(("kill_wait",), "kill_wait is out of range", 'give "1s" to "1h"')
    declared = _declare_nodes(document, file.nodes)
    partitions = _partitions(document, file.partitions, tuple(declared))
    served = {name for partition in partitions for name in partition.nodes}
    if strays := [name for name in declared if name not in served]:
        raise document.fault(
            declared[strays[0]],
            f"no partition has {listed(strays)}",
            "add each node to the nodes of a partition, or remove it",
        )
    return Cluster(
        name=file.name,
        nodes=tuple(
            node
            for index, table in enumerate(file.nodes)
            for node in _nodes(document, table, ("nodes", index))
        ),
        partitions=partitions,
        ssh=SshSettings(file.ssh.config and _beside(document.path, file.ssh.config)),
        kill_wait_s=file.kill_wait,
    )


def _this_machine() -> Cluster:
    name = socket.gethostname().partition(".")[0]
    if not re.match(values.NAME_PATTERN, name):
        name = _THIS_MACHINE
    return Cluster(name, (NodeConfig(name),), (Partition(_ONLY_PARTITION, (name,)),))


def _beside(file: str, path: str) -> str:
    return os.path.abspath(os.path.join(os.path.dirname(file), os.path.expanduser(path)))


def _each_name(lists: tuple[HostNames, ...], place: Place) -> Iterator[tuple[str, Place]]:
    for index, names in enumerate(lists):
        for name in names:
            yield name, (*place, index)


def _declare_nodes(document: Document, tables: tuple[_NodesTable, ...]) -> dict[str, Place]:
    """Each node's name, with where it is declared."""
    declared: dict[str, Place] = {}
    by_lower: dict[str, Place] = {}  # Host names are alike in any letter case.
    for index, table in enumerate(tables):
        if not any(table.names):
            raise document.fault(("nodes", index, "names"), "names is empty", "name a node")
        for name, place in _each_name(table.names, ("nodes", index, "names")):
            if not re.match(values.NAME_PATTERN, name):
                remedy = f"use {values.NAME_RULE}; a login or an address goes in host"
                raise document.fault(place, f"{quoted(name)} can't name a node", remedy)
            if earlier := by_lower.get(name.lower()):
                cause = f"node {name} is already declared on line {document.line(earlier)}"
                raise document.fault(place, cause, "name each node once")
            if len(declared) == limits.HOST_LIST_NAMES:
                cause = f"there are over {limits.HOST_LIST_NAMES:,} nodes"
                raise document.fault(place, cause, "check the ranges")
            declared[name] = by_lower[name.lower()] = place
    if not declared:
        remedy = f'add [[nodes]] with names = "{_THIS_MACHINE}", or run `qdeck init HOST…`'
        raise document.fault((), "no node is declared", remedy)
    return declared


def _nodes(document: Document, table: _NodesTable, place: Place) -> Iterator[NodeConfig]:
    gpus = None if table.gpus is None else tuple(model for some in table.gpus for model in some)
    if gpus and len(gpus) > values.GPUS_PER_NODE:
        remedy = f"a node may have {values.GPUS_PER_NODE}"
        raise document.fault((*place, "gpus"), f"{len(gpus):,} GPUs are too many", remedy)
    for name, _ in _each_name(table.names, place):
        host = table.host or name
        yield NodeConfig(
            name=name,
            host=None if host.lower() == _THIS_MACHINE else host,
            cpus=table.cpus,
            memory_mib=table.memory,
            gpus=gpus,
            python=table.python,
            agent_dir=table.agent_dir,
        )


def _partitions(
    document: Document, tables: tuple[_PartitionTable, ...], nodes: tuple[str, ...]
) -> tuple[Partition, ...]:
    if len(tables) > PARTITIONS:
        cause = f"there are over {PARTITIONS} partitions"
        raise document.fault(("partitions", PARTITIONS), cause, "merge some")
    partitions: list[Partition] = []
    default = None
    for index, table in enumerate(tables):
        place = ("partitions", index)
        if any(other.name.lower() == table.name.lower() for other in partitions):
            cause = f"partition {table.name} is declared twice"
            raise document.fault((*place, "name"), cause, "name each partition once")
        if table.default and default:
            cause = f"{default} and {table.name} are both the default"
            raise document.fault((*place, "default"), cause, "keep default = true in one")
        if table.default:
            default = table.name
        partitions.append(_partition(document, table, place, nodes))
    partitions.sort(key=lambda partition: partition.name != default)
    return tuple(partitions) or (Partition(_ONLY_PARTITION, nodes),)


def _partition(
    document: Document, table: _PartitionTable, place: Place, nodes: tuple[str, ...]
) -> Partition:
    if table.max_time and table.default_time is not None:
        stated = duration(table.default_time) if table.default_time else "unlimited"
        if not 0 < table.default_time <= table.max_time:
            cause = f"default_time ({stated}) is over max_time ({duration(table.max_time)})"
            raise document.fault((*place, "default_time"), cause, "lower it, or raise max_time")
    if table.nodes is not None:
        nodes = _members(document, table.nodes, (*place, "nodes"), nodes)
    return Partition(table.name, nodes, table.max_time or None, table.default_time or None)


def _members(
    document: Document, lists: tuple[HostNames, ...], place: Place, nodes: tuple[str, ...]
) -> tuple[str, ...]:
    by_lower = {name.lower(): name for name in nodes}
    members: dict[str, None] = {}
    for name, where in _each_name(lists, place):
        if name.lower() not in by_lower:
            guess = nearest(name, nodes)
            remedy = "declare it in [[nodes]]" + (f", or did you mean {guess}?" if guess else "")
            raise document.fault(where, f"there is no node {quoted(name)}", remedy)
        members[by_lower[name.lower()]] = None
    if not members:
        raise document.fault(place, "nodes is empty", "name some, or leave it out for all")
    return tuple(members)
