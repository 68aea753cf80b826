"""From what follows `qdeck submit` to a JobSpec."""

from __future__ import annotations

import os
import shlex
from collections.abc import Callable, Mapping, Sequence

from quarterdeck.engine.api import limits
from quarterdeck.engine.api.errors import InvalidError
from quarterdeck.engine.api.spec import JobSpec, Resources
from quarterdeck.engine.api.text import decode_saved, listed, visible
from quarterdeck.engine.slurm.arguments import Use, options_in, split_options
from quarterdeck.engine.slurm.exports import definitions, exported
from quarterdeck.engine.slurm.quoting import quoted
from quarterdeck.engine.slurm.script import Script, read_script
from quarterdeck.engine.slurm.settings import Settings, hosts
from quarterdeck.wire.record import Record


class Submission(Record):
    spec: JobSpec
    warnings: tuple[str, ...] = ()
    wait: bool = False
    parsable: bool = False
    json: bool = False
    quiet: bool = False
    test_only: bool = False


class _Work(Record):
    """What is to run."""

    script: Script
    name: str
    command: str
    arguments: tuple[str, ...] = ()


def read_submission(
    arguments: Sequence[str],
    *,
    cwd: str,
    environ: Mapping[str, str],
    stdin: Callable[[], bytes] | None = None,
) -> Submission:
    """`arguments` is sbatch's options, then SCRIPT [ARGS…], or `-- COMMAND…`, or nothing.

    With nothing, the work is --wrap's text or else the script that `stdin` returns.
    The command line wins over SBATCH_* variables, and they over the script.
    """
    typed, rest = split_options(arguments)
    wraps = [use.value for use in typed if use.option.name == "wrap"]
    work = _wrapped(wraps[-1], rest) if wraps else _find_work(rest, cwd, stdin)
    chosen, warnings = _choose([*work.script.uses, *options_in(environ), *typed])
    if not chosen.pop("ignore_pbs", False):
        warnings += work.script.pbs_warnings
    if chosen.pop("wrap", None) is not None and not wraps:
        warnings.append("--wrap is ignored inside a script")
    _settle_gpus(chosen)
    _settle_tasks_per_gpu(chosen)
    _settle_paths(chosen, cwd)
    environment = _environment(chosen, cwd, environ)
    spec = JobSpec(
        name=chosen.pop("name", work.name[: limits.TEXT_CHARS]),
        script=work.script.text,
        submit_dir=cwd,
        arguments=work.arguments,
        command=work.command,
        environment=environment,
        umask=_umask(),
        resources=Resources(**_take(chosen, Resources)),
        **_take(chosen, JobSpec),
    )
    return Submission(spec, (*warnings, *work.script.warnings), **chosen)


def _find_work(words: list[str], cwd: str, stdin: Callable[[], bytes] | None) -> _Work:
    file, *arguments = words or ["-"]
    if file == "--":
        return _plain_command(arguments)
    if file == ":":
        raise InvalidError(
            "heterogeneous jobs are not supported", "submit each part as its own job"
        )
    if file in ("-", "/dev/stdin"):
        if stdin is None:
            raise InvalidError(
                "there is nothing to run", "give a script, or -- and a command, or --wrap=TEXT"
            )
        script = read_script(stdin(), "standard input")
        name = "sbatch" if file == "-" else "stdin"
        return _Work(script, name, "(a script on standard input)", tuple(arguments))
    remedy = "check the path, or to run a program put -- before its name"
    script = read_script(_read_file(cwd, file, remedy), file)
    return _Work(script, os.path.basename(file), shlex.join(words), tuple(arguments))


def _plain_command(words: list[str]) -> _Work:
    if not words or not words[0] or words[0].startswith("-"):
        raise InvalidError("no program follows --", "give the options, then --, then the command")
    program, command = words[0], shlex.join(words)
    warnings = []
    if len(words) == 1 and " " in program:
        warnings.append(f"{quoted(program)} is taken as one program's name; for a shell use --wrap")
    script = Script(f"#!/bin/sh\nexec {command}\n", warnings=tuple(warnings))
    return _Work(script, os.path.basename(program) or program, command)


def _wrapped(text: str, rest: list[str]) -> _Work:
    if rest:
        raise InvalidError(
            f"{quoted(rest[0])} follows --wrap",
            "put the whole command in quotes, or leave --wrap out",
        )
    if not text.strip():
        raise InvalidError("--wrap is empty", "give it a command")
    return _Work(Script(f"#!/bin/sh\n{text}\n"), "wrap", text)


def _choose(uses: list[Use]) -> tuple[Settings, list[str]]:
    """The settings that the uses come to, if later ones win, and the warnings."""
    standing: dict[object, tuple[Use, Settings]] = {}
    for position, use in enumerate(uses):
        key = position if use.option.repeats else use.option
        standing.pop(key, None)  # So that it moves to the end.
        standing[key] = use, _read(use)
    chosen: Settings = {}
    warnings = []
    for use, settings in standing.values():
        if warning := settings.pop("warning", None):
            warnings.append(use.about(f"--{use.option.name}: {warning}"))
        for field, value in settings.items():
            chosen[field] = (*chosen.get(field, ()), value) if use.option.repeats else value
    return {field: value for field, value in chosen.items() if value is not None}, warnings


def _read(use: Use) -> Settings:
    if use.option.read is None:
        return {"warning": "not supported, so it is ignored"}
    try:
        return use.option.read(use.value)
    except InvalidError as error:
        raise InvalidError(use.about(f"--{use.option.name}: {error.cause}"), error.remedy) from None


def _settle_gpus(chosen: Settings) -> None:
    """Each of the three counts may name a model, but a job has one."""
    models = set()
    for field in ("gpus", "gpus_per_node", "gpus_per_task"):
        model, count = chosen.pop(field, (None, 0))
        if count:
            chosen[field] = count
            models |= {model} - {None}
    if len(models) > 1:
        raise InvalidError(
            f"the job asks for both {listed(sorted(models))} GPUs", "ask for one model"
        )
    chosen["gpu_model"] = models.pop() if models else None


def _settle_tasks_per_gpu(chosen: Settings) -> None:
    """--ntasks-per-gpu gives the tasks if the GPUs are stated, or else the GPUs."""
    if (each := chosen.pop("tasks_per_gpu", None)) is None:
        return
    if "gpus_per_task" in chosen:
        raise InvalidError("--ntasks-per-gpu contradicts --gpus-per-task", "give only one of them")
    pairs = (("gpus", "tasks"), ("gpus_per_node", "tasks_per_node"))
    for gpus, tasks in pairs:
        if gpus in chosen:
            if chosen.setdefault(tasks, chosen[gpus] * each) > chosen[gpus] * each:
                raise InvalidError(
                    f"--ntasks-per-gpu={each} leaves no room for {chosen[tasks]} tasks",
                    "ask for more GPUs, or leave the number of tasks out",
                )
            return
    for gpus, tasks in pairs:
        if tasks in chosen:
            chosen[gpus] = -(-chosen[tasks] // each)
            return
    raise InvalidError("--ntasks-per-gpu has nothing to count from", "add --gpus or --ntasks")


def _settle_paths(chosen: Settings, cwd: str) -> None:
    if "chdir" in chosen:
        chosen["chdir"] = os.path.normpath(os.path.join(cwd, chosen["chdir"]))
    if file := chosen.pop("node_file", None):
        chosen["node_list"] = hosts(decode_saved(_read_whole(cwd, file, "--nodefile")))


def _environment(chosen: Settings, cwd: str, environ: Mapping[str, str]) -> dict[str, str]:
    file = chosen.pop("export_file", None)
    environment = exported(chosen.pop("export", "NONE" if file else "ALL"), environ)
    if file:
        environment |= definitions(_read_whole(cwd, file, "--export-file"))
    return environment


def _read_whole(cwd: str, file: str, option: str) -> bytes:
    data = _read_file(cwd, file, f"check the path after {option}")
    if len(data) > limits.ENVIRONMENT_BYTES:
        raise InvalidError(
            f"{visible(file)} is larger than {limits.ENVIRONMENT_BYTES >> 20} MiB",
            f"check the path after {option}",
        )
    return data


def _read_file(cwd: str, file: str, remedy: str) -> bytes:
    """At most a byte more than a script may have, since it could be /dev/zero."""
    try:
        with open(os.path.join(cwd, file), "rb") as opened:
            return opened.read(limits.SCRIPT_BYTES + 1)
    except OSError as error:
        raise InvalidError(f"can't read {visible(file)}: {error.strerror}", remedy) from None
    except ValueError:
        raise InvalidError(f"{quoted(file)} can't be a file's name", remedy) from None


def _take(chosen: Settings, kind: type[Record]) -> Settings:
    return {field: chosen.pop(field) for field in kind._fields if field in chosen}


def _umask() -> int:
    mask = os.umask(0o077)
    os.umask(mask)
    return mask
