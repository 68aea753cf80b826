"""From keyword arguments to a JobSpec, by way of sbatch's options, whose checks they so share."""

from __future__ import annotations

import math
import os
import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import timedelta
from typing import TypedDict

from quarterdeck.client.connection import Connection, warn
from quarterdeck.client.job import Job
from quarterdeck.engine.api.errors import InvalidError
from quarterdeck.engine.api.spec import JobSpec, Work
from quarterdeck.engine.api.text import nearest
from quarterdeck.engine.slurm.arguments import split_options
from quarterdeck.engine.slurm.submission import read_submission

Path = str | os.PathLike[str]


class Needs(TypedDict, total=False):
    """Of one task."""

    cpus: int
    mem: str
    gpus: int | float | str
    time: str | timedelta


class Options(Needs, total=False):
    """Of a job. docs/python.md describes each."""

    name: str
    partition: str
    nodes: int | str
    malleable: bool
    scaling: str
    after: Job | str | Iterable[Job | str]
    retries: int
    max_fails: int
    output: Path
    stream: Path
    env: Mapping[str, str]
    python: Path
    checkpoint: str | timedelta
    checkpoint_dir: Path
    sbatch: Sequence[str]


_SBATCHS = {
    "cpus": "cpus-per-task",
    "mem": "mem",
    "gpus": "gpus",
    "time": "time",
    "name": "job-name",
    "partition": "partition",
    "nodes": "nodes",
    "scaling": "scaling",
    "output": "output",
    "checkpoint": "checkpoint",
    "checkpoint_dir": "checkpoint-dir",
}


def refuse_unknown(given: Iterable[str], known: Collection[str]) -> None:
    for key in given:
        if key not in known:
            close = nearest(key, known) or {"memory": "mem"}.get(key)
            offer = f"; did you mean {close!r}?" if close else ""
            if key in ("send", "fetch", "qos", "account") and "sbatch" in known:
                offer = f'; write sbatch=["--{key}=…"]'
            raise TypeError(f"unexpected keyword argument {key!r}{offer}")


def stated(given: Mapping[str, object], known: Collection[str]) -> dict[str, object]:
    """Less those that are None, and with a time as sbatch reads it."""
    refuse_unknown(given, known)
    found = {key: value for key, value in given.items() if value is not None}
    for key, what in (("time", "the time limit"), ("checkpoint", "the checkpoints' interval")):
        if isinstance(time := found.get(key), timedelta):
            if time <= timedelta(0):  # To sbatch, zero is no limit.
                raise InvalidError(f"{what} leaves no time", "give a longer one, or none")
            found[key] = f"0:{math.ceil(time.total_seconds())}"
        elif time is True and key == "checkpoint":
            found[key] = "auto"
        elif not isinstance(time, str | None):
            raise TypeError(f"{key} needs a unit: give a timedelta, or text such as '{time}m'")
    return found


def spec_of(
    connection: Connection, options: Options, work: Sequence[str], name: str = ""
) -> JobSpec:
    """`work` is a script and its arguments, or "--" and a command. `name` is the default."""
    given = stated(options, Options.__optional_keys__)
    words = [f"--job-name={name}"] if name else []
    words += [f"--{option}={given[key]}" for key, option in _SBATCHS.items() if key in given]
    words += ["--malleable"] * bool(given.get("malleable"))
    if after := each(options.get("after")):
        words.append(f"--dependency=afterok:{':'.join(after)}")
    words += each(options.get("sbatch"))
    if stray := split_options(words)[1]:
        raise InvalidError(f"{stray[0]!r} is no option of sbatch", "write each as in --qos=high")
    submission = read_submission(
        [*words, *work],
        cwd=os.getcwd(),
        submit_dir=connection.folder,
        environ=connection.environ,
        on_slurm=connection.slurm,
    )
    warn(submission.warnings)
    spec, stream = submission.spec, options.get("stream")
    variables = {key: str(value) for key, value in (options.get("env") or {}).items()}
    asked = Work(
        retries=options.get("retries") or 0,
        max_fails=options.get("max_fails"),
        stream=None if stream is None else os.fspath(stream),
    )
    return spec.replace(
        environment={**(spec.environment or {}), **variables},
        work=spec.work if asked == Work() else asked,
    )


def for_functions(spec: JobSpec, connection: Connection, python: Path | None) -> JobSpec:
    """Workers can import what this process can, and refuse a Python that can't read its pickles."""
    version = "{}.{}".format(*sys.version_info)
    environment, work = dict(spec.environment or {}), spec.work or Work()
    folders = [connection.folder] if connection.host else _own_path()
    paths = [*folders, *environment.get("PYTHONPATH", "").split(os.pathsep)]
    environment["PYTHONPATH"] = os.pathsep.join(dict.fromkeys(filter(None, paths)))
    environment["QDECK_PYTHON_VERSION"] = version
    # One that was named has its packages, so no other may stand in for it.
    usual = [f"python{version}", "python3"]
    usual[:0] = [] if connection.host else [sys.executable]
    named = os.fspath(python or "")
    named = named if connection.host else os.path.expanduser(named)
    return spec.replace(
        environment=environment,
        stdout=spec.stdout or (None if work.stream else os.devnull),
        work=work.replace(python=named or os.pathsep.join(usual)),
    )


def each(given: Iterable[Job | str] | Job | str | None) -> list[str]:
    """Words, or jobs as their ids. One alone stands for a list of one."""
    several = [given] if isinstance(given, Job | str | int) else given or ()
    return [one.id if isinstance(one, Job) else str(one) for one in several]


def _own_path() -> list[str]:
    """Such as the script's folder. The interpreter finds its own libraries."""
    installed = tuple(os.path.join(prefix, "") for prefix in (sys.prefix, sys.base_prefix))
    folders = (os.path.abspath(entry) for entry in sys.path)
    return [
        folder for folder in folders if os.path.exists(folder) and not folder.startswith(installed)
    ]
