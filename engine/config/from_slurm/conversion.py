"""The whole conversion, and the settings that hold for the cluster."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass

import toml

from quarterdeck.engine.api.errors import InvalidError
from quarterdeck.engine.api.text import listed, visible
from quarterdeck.engine.config.document import Document
from quarterdeck.engine.config.from_slurm.keys import GENERAL, PARTITION, meant
from quarterdeck.engine.config.from_slurm.lines import Line, Omissions, Reader, Table
from quarterdeck.engine.config.from_slurm.nodes import node_tables, read_nodes
from quarterdeck.engine.config.from_slurm.partitions import (
    add_preemption,
    parse_amount,
    read_partitions,
)
from quarterdeck.engine.config.from_slurm.switches import switch_tables
from quarterdeck.engine.config.reader import cluster_from
from quarterdeck.engine.config.values import KILL_WAIT_S
from quarterdeck.engine.core.cluster import Cluster
from quarterdeck.engine.slurm.counted import parse_licenses
from quarterdeck.engine.slurm.spelling import spell_time
from quarterdeck.engine.slurm.units import parse_time

_OWN_LINES = ("nodename", "partitionname", "nodeset")
_WEIGHTS = {
    "age": "age",
    "fair_share": "fairshare",
    "size": "jobsize",
    "partition": "partition",
    "qos": "qos",
}
_PLUMBING = re.compile(
    "slurm|auth|cred|crypto|control|backup|accountingstor|defaultstorage|jobacct|jobcomp|jobcred"
    "|acctgather|statesave|switchtype|proctrack|taskplugin|select|grestypes|returntoservice|debug"
    "|mpi|plugin|communication|treewidth|fastschedule|schedulerport|srunport|log|cachegroups"
    "|minjobage|prologflags|prioritycalcperiod|maxjobcount|maxarraysize|.*timeout$"
)
"""The starts of keys that are about Slurm's own daemons, plugins and bounds."""
_OFF = ("0", "NO", "NONE", "OFF")
_OF_A_THING = ("NodeName", "NodeSet", "PartitionName", "DownNodes")
"""The other keys on a line that starts with one of these are that thing's."""
_ADVICE = {
    "prolog": "if it needs no root, name it as prolog under [jobs]",
    "epilog": "if it needs no root, name it as epilog under [jobs]",
    "healthcheckprogram": "if it fails by its exit status, add it as [[health.scripts]]",
    "downnodes": "use `qdeck drain`",
    "accountingstorageenforce": "accounts, QoS and their limits are in slurmdbd; declare them here",
}


@dataclass(frozen=True)
class Conversion:
    text: str
    cluster: Cluster
    left_out: tuple[str, ...]
    not_needed: tuple[str, ...]
    """The keys that only Slurm's own daemons need."""


def convert(path: str, *, name: str | None = None, ssh_config: str | None = None) -> Conversion:
    folder = os.path.dirname(os.path.abspath(path))
    reader, omissions = Reader(folder), Omissions()
    lines = reader.read(path)
    if any(line.kind in ("nodename", "name") and "name" in line.values for line in lines):
        raise InvalidError(f"{visible(path)} is a gres.conf", "give the slurm.conf beside it")
    gres, topology = (
        reader.read(beside) if os.path.exists(beside := os.path.join(folder, each)) else []
        for each in ("gres.conf", "topology.conf")
    )
    nodes = read_nodes(lines, gres, omissions)
    partitions = read_partitions(lines, nodes, omissions)
    served = {name for each in partitions for name in each.nodes} or set(nodes)
    if strays := [name for name in nodes if name not in served]:
        omissions.add(nodes[strays[0]].line, f"no partition has {listed(strays)}: left out")
    if not (nodes := {name: node for name, node in nodes.items() if name in served}):
        raise _no_node(path, lines)
    general = [line for line in lines if line.kind not in _OWN_LINES]
    settings = _together(general, os.path.basename(path))
    add_preemption(partitions, settings, omissions)
    for each in partitions:
        omissions.add_untaken(each.line, PARTITION, " of a partition")
    settings.take("topologyplugin")
    tables = _general(settings, omissions) | {
        "ssh": {"config": ssh_config} if ssh_config else None,
        "nodes": node_tables(nodes),
        "partitions": [each.keys for each in partitions] or None,
        "switches": switch_tables(topology, nodes.keys(), omissions) or None,
    }
    tables["name"] = name or tables["name"]
    not_needed = _account_for(general, settings, omissions)
    left_out = omissions.sentences()
    text = _text(path, tables, left_out)
    return Conversion(text, _read_back(text), left_out, not_needed)


def _no_node(path: str, lines: list[Line]) -> InvalidError:
    for line in lines:
        if meant(line.kind, GENERAL) == "NodeName":
            cause = f"{line.spellings[line.kind]} is not a known key, and no node is declared"
            return line.fault(cause, "did you mean NodeName?")
    return InvalidError(f"{visible(path)} declares no node", "give the file with NodeName lines")


def _together(lines: list[Line], place: str) -> Line:
    settings = Line(place, {}, {})
    for line in lines:
        settings.values |= line.values
        settings.spellings |= line.spellings
    return settings


def _general(settings: Line, omissions: Omissions) -> Table:
    kill_wait_s = settings.read(parse_amount, "killwait")
    licenses = settings.read(parse_licenses, "licenses") or {}
    in_order = (settings.take("schedulertype") or "").lower().endswith("builtin")
    mail = settings.take("mailprog")
    return {
        "name": settings.take("clustername") or "cluster",
        "kill_wait": spell_time(
            min(max(30 if kill_wait_s is None else kill_wait_s, 1), KILL_WAIT_S)
        ),
        "licenses": [f"{name}:{count}" for name, count in licenses.items()] or None,
        "scheduling": {"backfill": "fcfs" if in_order else "conservative"},
        "priority": _priority(settings, omissions),
        "jobs": {"mail_command": [mail]} if mail else None,
    }


def _priority(settings: Line, omissions: Omissions) -> Table:
    """A weight that is not stated is 0 in Slurm, and with none, jobs go by age."""
    basic = (settings.take("prioritytype") or "").lower().endswith("basic")
    weights = {
        ours: settings.read(_weight, f"priorityweight{theirs}") or 0
        for ours, theirs in _WEIGHTS.items()
    }
    # Only their proportions matter, and Slurm's go higher than ours may.
    scale = 0 if basic else 1 if max(weights.values()) <= 10**9 else 0.1
    table: Table = {name: round(weight * scale) for name, weight in weights.items()}
    for ours, theirs in (("max_age", "prioritymaxage"), ("half_life", "prioritydecayhalflife")):
        if (seconds := settings.read(parse_time, theirs)) == 0:
            omissions.add(settings, f"{settings.spellings[theirs]}=0 has no counterpart")
        table[ours] = spell_time(seconds) if seconds else None
    table["favor_small"] = (settings.take("priorityfavorsmall") or "").upper() == "YES" or None
    return table


def _weight(text: str) -> int:
    return int(text) if re.fullmatch("[0-9]{1,10}", text) else parse_amount(text)


def _account_for(lines: list[Line], settings: Line, omissions: Omissions) -> tuple[str, ...]:
    """Note what was not converted, and return what needed no converting."""
    not_needed = {}
    for line in lines:
        as_one = line.kind == "downnodes" or meant(line.kind, GENERAL) in _OF_A_THING
        for key, value in list(line.values.items())[: 1 if as_one else None]:
            if key in settings.taken or not value or omissions.add_if_misspelt(line, key, GENERAL):
                continue
            spelt = line.spellings[key]
            if value.upper() in _OFF or (key not in _ADVICE and _PLUMBING.match(key)):
                not_needed[key] = spelt
            elif key in _ADVICE:
                omissions.add(line, f"{spelt} is not converted: {_ADVICE[key]}")
            else:
                omissions.add(line, f"{spelt} has no counterpart")
    return tuple(not_needed.values())


def _text(path: str, tables: Table, left_out: tuple[str, ...]) -> str:
    heading = [f"Converted from {visible(os.path.abspath(path))}. This file is yours to edit."]
    if left_out:
        heading += ["", "Not converted:", *(f"  {sentence}" for sentence in left_out)]
    # The library pads its lists as [ "a",], and not all of its tables.
    body = re.sub(r"(?m)= \[ (.*),\]$", r"= [\1]", toml.dumps(tables))
    body = re.sub(r"\n+\[", "\n\n[", body)
    return "".join(f"# {line}".rstrip() + "\n" for line in heading) + f"\n{body.rstrip()}\n"


def _read_back(text: str) -> Cluster:
    try:
        return cluster_from(Document("", text.encode(errors="replace")))
    except InvalidError as error:
        cause = re.sub(r"\A:\d+: ", "", error.cause)
        raise InvalidError(f"a cluster file can't hold this: {cause}", error.remedy) from None
