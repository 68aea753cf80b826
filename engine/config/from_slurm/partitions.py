"""The PartitionName lines, with preemption between partitions."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import partial

from quarterdeck.engine.api.errors import InvalidError
from quarterdeck.engine.api.text import listed
from quarterdeck.engine.config.from_slurm.keys import NODE_SET, PARTITION
from quarterdeck.engine.config.from_slurm.lines import Line, Omissions, Table, with_defaults
from quarterdeck.engine.config.from_slurm.nodes import Node
from quarterdeck.engine.config.queues import SLICE_S, TURNS
from quarterdeck.engine.config.values import KILL_WAIT_S
from quarterdeck.engine.slurm import hostlist
from quarterdeck.engine.slurm.quoting import quoted
from quarterdeck.engine.slurm.spelling import spell_time
from quarterdeck.engine.slurm.units import parse_count, parse_time

parse_amount = partial(parse_count, least=0)

_AS_HERE = {
    "state": ("UP",),
    **dict.fromkeys(("allowgroups", "allowaccounts", "allowqos", "allocnodes"), ("ALL",)),
    **dict.fromkeys(("maxnodes", "maxcpuspernode"), ("UNLIMITED", "INFINITE")),
    **dict.fromkeys(("hidden", "rootonly", "shared", "oversubscribe", "disablerootjobs"), ("NO",)),
    **dict.fromkeys(("exclusiveuser", "lln", "reqresv"), ("NO",)),
    "minnodes": ("0", "1"),
}
"""Values that say what Quarterdeck does anyway."""
_MODES = ("requeue", "cancel", "suspend")
_SLICE_S, _JOBS_PER_CPU = 30, 4
"""Slurm's defaults."""
_PER_GIB = {"": 1024.0, "k": 1024.0**2, "m": 1024.0, "g": 1.0, "t": 1 / 1024}


@dataclass
class Partition:
    line: Line
    name: str
    nodes: list[str]
    keys: Table
    tier: int


def read_partitions(
    lines: list[Line], nodes: dict[str, Node], omissions: Omissions
) -> list[Partition]:
    sets = {"all": list(nodes)} | dict(_node_set(x, nodes) for x in lines if x.kind == "nodeset")
    omissions.add_misspelt((line for line in lines if line.kind == "nodeset"), NODE_SET)
    partitions: list[Partition] = []
    for line in with_defaults(lines, "partitionname"):
        name, members = line.take("partitionname") or "", _members(line, nodes, sets, omissions)
        if not members:
            omissions.add(line, f"partition {name} has no nodes, so it is left out")
            omissions.add_misspelt([line], PARTITION)
            continue
        whole = len(members) == len(nodes)
        keys: Table = {"name": name, "nodes": None if whole else hostlist.compress(members)}
        if (line.take("default") or "").upper() in ("YES", "1", "TRUE"):
            for earlier in partitions:  # As in Slurm, the last one holds.
                earlier.keys.pop("default", None)
            keys["default"] = True
        keys |= _times(line)
        keys["priority"] = line.read(parse_amount, "priorityjobfactor", "priority")
        keys["billing"] = line.read(partial(_billing, line, omissions), "tresbillingweights")
        tier = line.read(parse_amount, "prioritytier", "priority")
        line.take(
            *(key for key, same in _AS_HERE.items() if line.values.get(key, "").upper() in same)
        )
        partitions.append(Partition(line, name, members, keys, 1 if tier is None else tier))
    return partitions


def add_preemption(partitions: list[Partition], settings: Line, omissions: Omissions) -> None:
    kind, usual = (settings.take("preempttype") or "none").lower(), settings.take("preemptmode")
    if not kind.endswith(("none", "partition_prio")):
        omissions.add(settings, f"PreemptType={kind} needs [[qos]] tables, with `preempts`")
    victims, slice_s = [], settings.read(parse_amount, "schedulertimeslice") or _SLICE_S
    for each in partitions:
        words = (each.line.take("preemptmode") or usual or "off").lower().split(",")
        grace_s = each.line.read(parse_amount, "gracetime")
        if "gang" in (usual or "").lower().split(","):
            each.keys |= _slices(each.line, slice_s)
        mode = next((word for word in words if word in _MODES), None)
        if mode and kind.endswith("partition_prio"):
            victims.append((each, set(each.nodes), mode, grace_s))
    for each in partitions:
        below = [one for one in victims if one[0].tier < each.tier and one[1] & {*each.nodes}]
        each.keys["preempts"] = [victim.name for victim, *_ in below] or None
        for victim, _, mode, grace_s in below:
            grace = spell_time(min(grace_s, KILL_WAIT_S)) if grace_s else None
            victim.keys |= {"preempt_mode": mode, "grace": grace}
        if not below and any(
            other.tier < each.tier and {*other.nodes} & {*each.nodes} for other in partitions
        ):
            omissions.add(each.line, "a higher tier goes first only where it preempts")


def _slices(line: Line, slice_s: int) -> Table:
    """Only FORCE converts. With YES, Slurm shares CPUs just among the jobs that ask to."""
    key = "oversubscribe" if "oversubscribe" in line.values else "shared"
    match = re.fullmatch(r"force(?::([0-9]{1,9}))?", line.values.get(key, "").lower())
    if match is None:
        return {}
    line.take(key)
    if (turns := int(match[1] or _JOBS_PER_CPU)) < 2:
        return {}
    return {"time_slice": spell_time(min(slice_s, SLICE_S)), "jobs_per_cpu": min(turns, TURNS)}


def _node_set(line: Line, nodes: dict[str, Node]) -> tuple[str, list[str]]:
    feature = (line.take("feature") or "").lower()
    named = line.read(hostlist.expand, "nodes") or []
    named = list(nodes) if [each.upper() for each in named] == ["ALL"] else named
    having = [name for name, node in nodes.items() if feature in node.features]
    return line.values["nodeset"].lower(), [*named, *having]


def _members(
    line: Line, nodes: dict[str, Node], sets: dict[str, list[str]], omissions: Omissions
) -> list[str]:
    words = line.read(hostlist.expand, "nodes") or []
    names = dict.fromkeys(name for word in words for name in sets.get(word.lower(), [word]))
    if missing := [name for name in names if name not in nodes]:
        omissions.add(line, f"the partition is without {listed(missing)}, which no node is named")
    return [name for name in names if name in nodes]


def _times(line: Line) -> Table:
    most_s = line.read(parse_time, "maxtime")
    usual_s = line.read(
        lambda text: 0 if text.upper() == "NONE" else parse_time(text), "defaulttime"
    )
    if most_s and usual_s:
        usual_s = min(usual_s, most_s)
    return {
        "max_time": spell_time(most_s) if most_s else None,
        "default_time": spell_time(usual_s) if usual_s else None,
    }


def _billing(line: Line, omissions: Omissions, text: str) -> dict[str, float]:
    weights = {"cpu": 0.0, "memory_gib": 0.0, "gpu": 0.0}
    for entry in filter(None, text.lower().replace(" ", "").split(",")):
        if not (match := re.fullmatch(r"([^=]+)=([0-9]*\.?[0-9]+)\.?([kmgt]?)", entry)):
            raise InvalidError(f"{quoted(entry)} is not a weight", "write it as in Mem=0.25G")
        if match[1] == "mem":
            weights["memory_gib"] = float(match[2]) * _PER_GIB[match[3]]
        elif match[1] in ("cpu", "gres/gpu"):
            weights[match[1].removeprefix("gres/")] = float(match[2])
        else:
            omissions.add(line, f"the billing weight of {match[1]} has no counterpart")
    return weights
