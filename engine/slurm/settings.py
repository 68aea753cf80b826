"""What an option's value means: the fields of a JobSpec, its Resources or a Submission to set."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

from quarterdeck.engine.api import limits
from quarterdeck.engine.api.errors import InvalidError
from quarterdeck.engine.api.spec import WHOLE_NODE
from quarterdeck.engine.api.text import listed
from quarterdeck.engine.slurm import hostlist
from quarterdeck.engine.slurm.quoting import quoted
from quarterdeck.engine.slurm.units import Gres, parse_count, parse_gres, parse_memory

Settings = dict[str, Any]
"""By field name. None takes a setting back, and "warning" is a sentence for the submitter."""
Reader = Callable[[str], Settings]


def sets(field: str, parse: Callable[[str], object], instead_of: str | None = None) -> Reader:
    return lambda value: {**({instead_of: None} if instead_of else {}), field: parse(value)}


def turns(field: str, on: bool = True) -> Reader:
    return lambda _: {field: on}


def memory(field: str) -> Reader:
    """There are three ways to ask for memory, and a job has only one."""

    def read(value: str) -> Settings:
        mib = parse_memory(value)
        others = dict.fromkeys(("memory_mib", "memory_per_cpu_mib", "memory_per_gpu_mib"))
        return {**others, "memory_mib" if mib == WHOLE_NODE else field: mib}

    return read


def text(value: str) -> str | None:
    return _within(value, limits.TEXT_CHARS) or None


def path(value: str) -> str | None:
    return _within(value, limits.PATH_CHARS) or None


def stream(value: str) -> str | None:
    return os.devnull if value.lower() == "none" else path(value)


def sent(value: str) -> str:
    if not value:
        raise InvalidError("the path is empty", "name a file or a folder")
    return _within(value, limits.PATH_CHARS)


def fetched(value: str) -> str:
    if os.path.isabs(value) or os.pardir in value.split(os.sep):
        raise InvalidError(
            f"{quoted(value)} is outside the job's folder", "give a path relative to where it runs"
        )
    return sent(value)


def hosts(value: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(hostlist.expand(value)))


def appends(value: str) -> bool:
    if value.lower()[:1] not in ("a", "t"):
        raise InvalidError(f"{quoted(value)} is not a mode", "write append or truncate")
    return value.lower().startswith("a")


def node_count(value: str) -> Settings:
    low, dash, high = value.partition("-")
    if not low or not dash:
        return {"nodes": parse_count(value), "max_nodes": None}
    least, most = parse_count(low), parse_count(high)
    if most < least:
        raise InvalidError(f"the range {quoted(value)} runs backwards", "put the lower end first")
    return {"nodes": least, "max_nodes": most if most > least else None}


def exclusive(value: str) -> Settings:
    kind = value.lower()
    if kind in ("user", "mcs"):
        return {"warning": f"{quoted(kind)} is not supported, so the job may share its nodes"}
    if kind == "topo":
        return {
            "exclusive": True,
            "warning": '"topo" is not supported, so it takes whole nodes only',
        }
    if kind not in ("", "exclusive"):
        raise InvalidError(f"{quoted(value)} is not a kind of exclusion", "write --exclusive alone")
    return {"exclusive": True}


def gres(value: str) -> Settings:
    return _gpus_among(parse_gres(value), "gpus_per_node")


def tres_per_task(value: str) -> Settings:
    wanted = parse_gres(value)
    settings = _gpus_among([one for one in wanted if one.name != "cpu"], "gpus_per_task")
    for cpus in (one for one in wanted if one.name == "cpu"):
        settings |= {"cpus_per_gpu": None, "cpus_per_task": parse_count(str(cpus.count))}
    return settings


def _gpus_among(wanted: list[Gres], field: str) -> Settings:
    settings: Settings = {}
    gpus = [one for one in wanted if one.name == "gpu"]
    if len(gpus) > 1:
        raise InvalidError("GPUs are asked for twice", "ask for one model in a job")
    if gpus:
        settings[field] = (gpus[0].model, parse_count(str(gpus[0].count), least=0))
    if others := [quoted(one.name) for one in wanted if one.name != "gpu"]:
        settings["warning"] = f"only GPUs are counted, so the job may lack {listed(others)}"
    return settings


def _within(value: str, most_chars: int) -> str:
    if len(value) > most_chars:
        raise InvalidError(f"{quoted(value)} is over {most_chars:,} characters long", "shorten it")
    return value
