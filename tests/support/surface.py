"""What users rely on, as lines of text. `python -m support.surface` records it in tests/surface.

Each line is one promise, so that an addition changes no line that is there.
"""

import enum
import inspect
import re
import runpy
import tempfile
from pathlib import Path

import qdeck_job
import quarterdeck
from quarterdeck.agents.protocol import command as job_command
from quarterdeck.cli import exits
from quarterdeck.cli.grammar import GLOBAL_OPTIONS, arguments_of, every_grammar
from quarterdeck.cli.slurm.commands import NAMES
from quarterdeck.client.books import Entries
from quarterdeck.client.pools import Pools
from quarterdeck.engine.api import events, nodes
from quarterdeck.engine.api.errors import QuarterdeckError
from quarterdeck.engine.api.job_keys import JOB_KEYS
from quarterdeck.engine.slurm.options import SLURMS
from support.printed import json_fields

ROOT = Path(__file__).parents[2]
RECORDED = ROOT / "tests" / "surface"

_MADE_BY_US = (quarterdeck.Job, Entries, Pools, quarterdeck.Progress, quarterdeck.TaskRow)


def commands():
    yield from _arguments("qdeck", GLOBAL_OPTIONS)
    for grammar in every_grammar():
        yield from _arguments(f"qdeck {grammar.command}", grammar.arguments)
    for listing, keys in {
        "jobs": JOB_KEYS,
        "nodes": nodes.NODE_KEYS,
        "gpus": nodes.GPU_KEYS,
    }.items():
        for key in keys:
            yield f"qdeck {listing} {key.name}: takes {key.kind.name.lower()}"
            yield from (f"qdeck {listing} {key.name}:{choice}" for choice in key.choices)
    (verbs,) = (each.choices for each in job_command._parser()._actions if each.dest == "verb")
    for verb, parser in verbs.items():
        yield from _arguments(f"qdeck-job {verb}", arguments_of(parser))
    yield from NAMES


def _arguments(command, arguments):
    yield command
    places = [each for each in arguments if not each.flags]
    for each in arguments:
        for name in each.flags or [f"#{places.index(each) + 1}"]:
            traits = {"takes a value": each.flags and each.value, "repeats": each.many}
            traits["is required"] = each.required
            said = " and ".join(trait for trait, has in traits.items() if has)
            yield f"{command} {name} {said}".rstrip()
        name = each.flags[-1] if each.flags else name
        yield from (f"{command} {name} may be {choice}" for choice in each.choices)


def json():
    # An agent that was told to stop may still be writing there.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        yield from json_fields(Path(folder))
    yield from (f"events: kind may be {kind}" for kind in events.EventKind)


def exit_codes():
    for name, value in vars(exits).items():
        if name.isupper() and isinstance(value, int):
            yield f"{value} {name.lower()}"
    for name in quarterdeck.__all__:
        if name.endswith("Error"):
            yield f"{exits.code_for(getattr(quarterdeck, name)(''))} after {name}"


def environment():
    """Of ours, those that both the manual and the source name. The rest are between our parts."""

    def named_in(paths):
        found = (re.findall(r"QDECK_[A-Z_]+", path.read_text("utf-8")) for path in paths)
        return {re.sub(r"_(VALUE|NOTICE)_.*", r"_\1_*", name) for each in found for name in each}

    folders = ("agents", "engine", "tui", "quarterdeck/cli", "quarterdeck/client")
    source = (path for folder in folders for path in (ROOT / folder).rglob("*.py"))
    yield from named_in(source) & named_in((ROOT / "docs").rglob("*.md"))
    yield from (each.variable for each in SLURMS if each.variable and each.read)


def cluster_file():
    return runpy.run_path(str(ROOT / "scripts" / "cluster_keys.py"))["keys"]()


def python():
    for module in (quarterdeck, qdeck_job):
        for name in module.__all__:
            yield from _names(f"{module.__name__}.{name}", getattr(module, name))
    yield from (f"quarterdeck.QuarterdeckError.{each}" for each in vars(QuarterdeckError("")))
    yield from _names("quarterdeck.Cluster.accounts", Entries)
    yield from _names("quarterdeck.Cluster.pools", Pools)


def _names(path, thing):
    yield path
    if inspect.isfunction(thing):
        yield from _parameters(path, thing)
    elif isinstance(thing, enum.EnumType):
        yield from (f"{path}.{member.name} is {member.value!r}" for member in thing)
    if not inspect.isclass(thing):
        return
    for base in thing.__mro__:
        is_ours = base.__module__.startswith(("quarterdeck.", "qdeck_job"))
        if base is not thing and (base.__name__ in quarterdeck.__all__ or base is Exception):
            yield f"{path} extends {base.__name__}"
        if is_ours and base.__name__ != "Record":
            yield from _members(path, thing, vars(base))


def _members(path, kind, members):
    for name in (*members.get("__annotations__", ()), *members):
        if name == "__init__" and kind not in _MADE_BY_US:
            yield from _parameters(path, members[name])
        elif not name.startswith("_") or name in ("__enter__", "__iter__", "__getitem__"):
            yield f"{path}.{name}"
            if inspect.isfunction(members.get(name)):
                yield from _parameters(f"{path}.{name}", members[name])


def _parameters(path, function):
    parameters = inspect.signature(function).parameters.values()
    for place, each in enumerate((each for each in parameters if each.name != "self"), 1):
        default = "" if each.default is each.empty else f"={each.default!r}"
        if keywords := re.fullmatch(r"Unpack\[(\w+)\]", str(each.annotation)):
            keys = inspect.unwrap(function).__globals__[keywords[1]].__optional_keys__
            yield from (f"{path}({key}=)" for key in keys)
        elif each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            yield f"{path}({'*' if each.kind is each.VAR_POSITIONAL else '**'})"
        elif each.kind is each.KEYWORD_ONLY:
            yield f"{path}({each.name}{default})"
        else:
            yield f"{path}(#{place} {each.name}{default})"


PARTS = {
    "commands": commands,
    "json": json,
    "exit-codes": exit_codes,
    "environment": environment,
    "cluster-file": cluster_file,
    "python": python,
}


def recorded(part):
    return set((RECORDED / f"{part}.txt").read_text("utf-8").splitlines())


def verdict(before, now):
    """Empty if they are the same."""
    if gone := sorted(before - now):
        return "\n".join(["This breaks users, who rely on these. Bring them back:", *gone])
    if new := sorted(now - before):
        advice = "These are new, and once released are permanent. If they deserve that, record them"
        return "\n".join([f"{advice} with `scripts/references --record`:", *new])
    return ""


def record():
    for part, lines in PARTS.items():
        (RECORDED / f"{part}.txt").write_text("\n".join(sorted({*lines()})) + "\n", "utf-8")


if __name__ == "__main__":
    record()
