"""The NodeName lines, with gres.conf."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import groupby

from quarterdeck.engine.api import limits
from quarterdeck.engine.api.errors import InvalidError
from quarterdeck.engine.api.spec import is_mig
from quarterdeck.engine.config.from_slurm.keys import GRES, NODE
from quarterdeck.engine.config.from_slurm.lines import Line, Omissions, Table, with_defaults
from quarterdeck.engine.slurm import hostlist
from quarterdeck.engine.slurm.features import parse_feature
from quarterdeck.engine.slurm.units import parse_count, parse_gres

_GEOMETRY = (("boards",), ("socketsperboard", "sockets"), ("corespersocket",), ("threadspercore",))
_SHARING = ("mps", "shard")


@dataclass
class Node:
    line: Line
    keys: Table
    features: list[str]


def read_nodes(lines: list[Line], gres: list[Line], omissions: Omissions) -> dict[str, Node]:
    nodes: dict[str, Node] = {}
    models = _GpuModels(gres)
    omissions.add_misspelt(gres, GRES)
    for line in with_defaults(lines, "nodename"):
        names = line.read(hostlist.expand, "nodename")
        if not names:
            raise line.fault("NodeName is empty", "name the nodes")
        hosts = line.read(hostlist.expand, "nodeaddr", "nodehostname") or names
        if len(hosts) not in (1, len(names)):
            raise line.fault(f"{len(names)} nodes have {len(hosts)} addresses", "give each one")
        if not _exists(line, omissions):
            continue
        features = _features(line, omissions)
        gpus, counted = _gres(line, omissions)
        keys: Table = {"cpus": _cpus(line), "memory": _memory(line), "weight": _weight(line)}
        for at, name in enumerate(names):
            if name in nodes:
                raise line.fault(f"{name} is also on {nodes[name].line.place}", "declare it once")
            host = hosts[at % len(hosts)]
            own = {
                "host": None if host == name else host,
                **keys,
                "gpus": models.of(name, gpus),
                "features": features or None,
                "gres": counted or None,
            }
            nodes[name] = Node(line, own, features)
        line.take("port", "bcastaddr")
        omissions.add_untaken(line, NODE, " of a node")
    return nodes


def node_tables(nodes: dict[str, Node]) -> list[Table]:
    """Nodes that differ only in name share a table."""
    alike: defaultdict[str, list[str]] = defaultdict(list)
    for name, node in nodes.items():
        alike[repr(node.keys)].append(name)
    return [{"names": hostlist.compress(names), **nodes[names[0]].keys} for names in alike.values()]


def _exists(line: Line, omissions: Omissions) -> bool:
    state = (line.take("state") or "UNKNOWN").upper()
    if state in ("FUTURE", "CLOUD"):
        omissions.add(line, f"nodes with State={state} are left out")
        return False
    if state not in ("UNKNOWN", "IDLE", "UP"):
        line.take("reason")
        omissions.add(line, f"nodes with State={state} will take jobs; use `qdeck drain`")
    return True


def _cpus(line: Line) -> int | None:
    geometry = [line.read(parse_count, *keys) for keys in _GEOMETRY]
    stated = line.read(parse_count, "cpus", "procs")
    if "socketsperboard" not in line.values:  # Sockets counts those of all boards.
        geometry[0] = None
    return stated or (math.prod(each or 1 for each in geometry) if any(geometry) else None)


def _memory(line: Line) -> str | None:
    mib = line.read(parse_count, "realmemory")
    if mib is None or mib == 1:  # Slurm's default, which stands for "not stated".
        return None
    mib = max(1, mib - (line.read(lambda text: parse_count(text, least=0), "memspeclimit") or 0))
    return f"{mib}M" if mib % 1024 else f"{mib >> 10}G"


def _weight(line: Line) -> int | None:
    if (line.values.get("weight") or "").upper() in ("INFINITE", "UNLIMITED"):
        line.take("weight")
        return limits.RESOURCE_COUNT
    return line.read(lambda text: parse_count(text, least=0), "weight")


def _features(line: Line, omissions: Omissions) -> list[str]:
    features = []
    for word in filter(None, (line.take("features", "feature") or "").split(",")):
        try:
            features.append(parse_feature(word.strip()))
        except InvalidError as error:
            omissions.add(line, error.cause)
    return features


def _gres(line: Line, omissions: Omissions) -> tuple[Counter[str], list[str]]:
    """The GPUs by model, which may be empty, and the other resources."""
    gpus: Counter[str] = Counter()
    counted = []
    for word in filter(None, (line.take("gres") or "").lower().split(",")):
        try:
            entries = [] if ":no_consume" in word else parse_gres(word)
        except InvalidError:
            entries = []
        if not entries:
            omissions.add(line, f"the GRES {word[:60]} has no counterpart")
        elif entries[0].name in _SHARING:
            omissions.add(line, f"{entries[0].name} is not needed: jobs may ask for --gpus=0.25")
        elif entries[0].name == "gpu":
            gpus[entries[0].model or ""] += int(entries[0].count)
        else:
            counted.append(word)
    if any(is_mig(model.rpartition("_")[2]) for model in gpus):
        omissions.add(line, "GPUs in MIG mode are not declared, as agents find their slices")
        gpus.clear()
    return gpus, counted


class _GpuModels:
    """gres.conf names the models, in the order of the devices."""

    def __init__(self, lines: list[Line]) -> None:
        self._cards: defaultdict[str | None, list[tuple[int, str, str]]] = defaultdict(list)
        for line in lines:
            if line.values.get("name", "").lower() != "gpu" or not line.values.get("type"):
                continue
            files = line.read(hostlist.expand, "file") or [""] * (
                line.read(parse_count, "count") or 1
            )
            cards = [(len(file), file, line.values["type"].lower()) for file in files[:1024]]
            nodes: list[str] | list[None] = line.read(hostlist.expand, "nodename") or [None]
            for node in nodes:
                self._cards[node] += cards

    def of(self, node: str, declared: Counter[str]) -> list[str] | int | None:
        cards = self._cards.get(node) or self._cards.get(None) or []
        models = [model for _, _, model in sorted(cards, key=lambda card: card[:2])]
        untyped = set(declared) == {""}
        if models and (Counter(models) == declared or (untyped and len(models) == declared[""])):
            return [f"{model}:{len(list(same))}" for model, same in groupby(models)]
        if "" in declared:
            return declared.total()
        return [f"{model}:{count}" for model, count in declared.items()] or None
