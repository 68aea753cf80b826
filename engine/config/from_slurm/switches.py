"""topology.conf. A fat tree becomes a tree: each node or switch stays below its first parent."""

from __future__ import annotations

from collections.abc import Collection

from quarterdeck.engine.config.from_slurm.keys import TOPOLOGY
from quarterdeck.engine.config.from_slurm.lines import Line, Omissions, Table
from quarterdeck.engine.slurm import hostlist


def switch_tables(lines: list[Line], nodes: Collection[str], omissions: Omissions) -> list[Table]:
    below: dict[str, tuple[str, list[str]]] = {}
    placed: set[tuple[str, str]] = set()
    for line in lines:
        if name := line.take("switchname"):
            key = "nodes" if "nodes" in line.values else "switches"
            children = dict.fromkeys(line.read(hostlist.expand, key) or [])
            new = [child for child in children if (key, child) not in placed]
            if len(new) < len(children):
                omissions.add(line, "a second way to a node or a switch is left out")
            placed.update((key, child) for child in new)
            below[name] = key, new
            line.take("linkspeed")
        omissions.add_untaken(line, TOPOLOGY)
    while True:
        known = {"nodes": nodes, "switches": below.keys()}
        left = {
            name: (key, kept)
            for name, (key, children) in below.items()
            if (kept := [child for child in children if child in known[key]])
        }
        if left == below:
            return [
                {"name": name, key: hostlist.compress(each)} for name, (key, each) in left.items()
            ]
        below = left
