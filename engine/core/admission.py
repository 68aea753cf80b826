"""Deciding whether a submission is well formed and within the limits, and what job it makes."""

from __future__ import annotations

import re

from quarterdeck.engine.api import limits, text
from quarterdeck.engine.api.errors import InvalidError, UnavailableError
from quarterdeck.engine.api.spec import UNLIMITED, ArraySpec, JobSpec, Resources
from quarterdeck.engine.core.cluster import Partition
from quarterdeck.engine.core.jobs import Array, Job
from quarterdeck.engine.core.shape import shape_of
from quarterdeck.engine.core.state import State

PARCEL_NAME = re.compile(r"([0-9a-f]{64})-([0-9]{1,12})")
"""The SHA-256 and the size of what a job sends."""
_MAY_BE_ZERO = ("memory_mib", "memory_per_cpu_mib", "memory_per_gpu_mib", "gpus", "gpus_per_node")


def admit(state: State, spec: JobSpec, user: str, now: int) -> Job:
    """The job that `spec` would become, still without the digest of its spec."""
    _check_sizes(spec)
    _check_paths(spec)
    _check_resources(state, spec.resources)
    array = _array(spec.array) if spec.array else None
    _check_room(state, len(array) if array else 1)
    partitions, limit_s = _partitions_and_limit(state, spec)
    return Job(
        id=state.next_job,
        user=user,
        name=storable(spec.name),
        spec="",
        submit_time=now,
        shape=shape_of(spec.resources, partitions),
        limit_s=limit_s,
        array=array,
        requeue=spec.requeue,
        parcel=spec.parcel,
        hold=f"held at submission by {user}" if spec.hold else None,
    )


def storable(words: str) -> str:
    """Replace the undecodable bytes that a command line or a node's message may hold."""
    return words.encode(errors="replace").decode()


def unknown(kind: str, name: str, known: list[str]) -> tuple[str, str]:
    """The cause and the remedy for a name that the cluster doesn't have."""
    guess = text.nearest(name, known)
    remedy = f"did you mean {guess}?" if guess else f"there is {text.listed(known, 8) or 'none'}"
    return f"there is no {kind} {name!r}", remedy


def _check_sizes(spec: JobSpec) -> None:
    environment = spec.environment or {}
    words = [*spec.arguments, *environment, *environment.values()]
    for what, size, most, remedy in (
        ("script", len(spec.script), limits.SCRIPT_BYTES, "move its data to a file"),
        ("environment", sum(map(len, words)), limits.ENVIRONMENT_BYTES, "use --export=NONE"),
        ("name", len(spec.name), limits.TEXT_CHARS, "shorten it"),
        ("comment", len(spec.comment), limits.TEXT_CHARS, "shorten it"),
    ):
        if size > most:
            raise InvalidError(f"the job's {what} has {size:,} bytes, over {most:,}", remedy)
    if not spec.script.startswith("#!"):
        raise InvalidError("the script names no interpreter", "start it with #!/bin/bash")
    if any("\0" in word for word in (spec.name, *words)) or any("=" in key for key in environment):
        raise InvalidError(
            "the job's name, arguments or variables hold a NUL, or a variable's name a '='",
            "no program can be given those, so remove them",
        )


def _check_paths(spec: JobSpec) -> None:
    for path in (spec.submit_dir, spec.chdir, spec.stdout, spec.stderr, spec.stdin, *spec.fetch):
        if path and (len(path) > limits.PATH_CHARS or "\0" in path or storable(path) != path):
            raise InvalidError(f"the path {path[:80]!r} is too long or not UTF-8", "rename it")
    if not spec.submit_dir.startswith("/"):
        raise InvalidError(f"the folder {spec.submit_dir!r} is relative", "give an absolute path")
    if spec.parcel is not None and not PARCEL_NAME.fullmatch(spec.parcel):
        raise InvalidError("the job names files that were not uploaded", "leave `parcel` unset")


def _check_resources(state: State, asked: Resources) -> None:
    for name, count in vars(asked).items():
        if type(count) is int and not (name not in _MAY_BE_ZERO) <= count <= limits.RESOURCE_COUNT:
            raise InvalidError(
                f"{count:,} is out of range for {name.replace('_', ' ')}", "ask for a real amount"
            )
    for name in (*asked.node_list, *asked.exclude):
        if name not in state.nodes:
            raise InvalidError(*unknown("node", name, list(state.nodes)))
    if asked.node_list and (asked.nodes or 0) > len(asked.node_list):
        raise InvalidError(
            f"--nodes={asked.nodes} is more than --nodelist names",
            "name them all, or use --exclude",
        )


def _array(spec: ArraySpec) -> Array:
    if not 0 < len(spec.ranges) <= limits.ARRAY_RANGES:
        raise InvalidError(f"an array has 1 to {limits.ARRAY_RANGES:,} ranges", "split it")
    previous = -1
    for part in spec.ranges:
        if not (previous < part.first <= part.last <= limits.ARRAY_INDEX and part.step > 0):
            raise InvalidError(
                f"the array's range {part.first}-{part.last}:{part.step} is out of order",
                f"give rising indices from 0 to {limits.ARRAY_INDEX:,}",
            )
        previous = part.last - (part.last - part.first) % part.step
    throttle = min(max(spec.throttle or 0, 0), limits.ARRAY_TASKS) or None
    ranges = ((part.first, part.last, min(part.step, limits.ARRAY_INDEX)) for part in spec.ranges)
    array = Array(tuple(ranges), throttle)
    if len(array) > limits.ARRAY_TASKS:
        raise InvalidError(
            f"the array has {len(array):,} tasks, over {limits.ARRAY_TASKS:,}", "split it"
        )
    return array


def _check_room(state: State, tasks: int) -> None:
    if len(state.jobs) >= limits.QUEUED_JOBS or state.task_total + tasks > limits.QUEUED_TASKS:
        raise UnavailableError(
            f"the queue is full: {limits.QUEUED_JOBS:,} jobs or {limits.QUEUED_TASKS:,} tasks",
            "wait for some to end, or cancel some",
        )


def _partitions_and_limit(state: State, spec: JobSpec) -> tuple[tuple[str, ...], int | None]:
    """The partitions asked for that allow the job's time limit, and that limit."""
    asked = _partitions(state, spec.partition)
    limit_s = spec.time_limit_s
    if limit_s is None:
        limit_s = asked[0].default_time_s or asked[0].max_time_s or UNLIMITED
    if not 0 <= limit_s <= limits.TIME_LIMIT_S:
        raise InvalidError("the time limit is over ten years", "use --time=UNLIMITED")
    allowing = [
        partition.name
        for partition in asked
        if partition.max_time_s is None or UNLIMITED != limit_s <= partition.max_time_s
    ]
    if not allowing:
        longest = max(asked, key=lambda partition: partition.max_time_s or 0)
        most = text.duration(longest.max_time_s or 0)
        raise InvalidError(
            f"partition {longest.name} allows a time limit of at most {most}",
            f"ask for --time={most} or less, or for another partition",
        )
    return tuple(allowing), limit_s or None


def _partitions(state: State, names: str | None) -> list[Partition]:
    if not names:
        return [state.cluster.partitions[0]]
    known = {partition.name.lower(): partition for partition in state.cluster.partitions}
    for name in names.split(","):
        if name.lower() not in known:
            raise InvalidError(*unknown("partition", name, [each.name for each in known.values()]))
    return [known[name] for name in dict.fromkeys(names.lower().split(","))]
