"""What is typed into the forms, read as `qdeck submit` and `qdeck edit` would read it."""

from __future__ import annotations

import os
import re
import shlex
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from quarterdeck.engine.api.errors import InvalidError
from quarterdeck.engine.api.text import listed
from quarterdeck.engine.slurm.arguments import split_options
from quarterdeck.engine.slurm.arrays import parse_array
from quarterdeck.engine.slurm.choices import choose
from quarterdeck.engine.slurm.editing import Editing, read_edit
from quarterdeck.engine.slurm.quoting import quoted
from quarterdeck.engine.slurm.submission import Submission, read_submission
from quarterdeck.engine.slurm.units import parse_count, parse_gpus, parse_memory, parse_time


@dataclass(frozen=True)
class Entry:
    name: str
    label: str
    hint: str
    option: str = ""
    check: Callable[[str], object] = str


COMMAND = Entry("command", "Command", "a shell command, such as python train.py")
SCRIPT = Entry("script", "or script", "a job script's path, and its arguments")
OPTIONS = (
    Entry("name", "Name", "the program's or the script's", "--job-name"),
    Entry("time", "Time limit", "30m, 2h or 1-12:00:00", "--time", parse_time),
    Entry("cpus", "CPUs", "for each task; 1 unless stated", "--cpus-per-task", parse_count),
    Entry("memory", "Memory", "on each node: 500M or 16G", "--mem", parse_memory),
    Entry("gpus", "GPUs", "on each node: 2 or a100:2", "--gpus-per-node", parse_gpus),
    Entry("nodes", "Nodes", "1 unless stated", "--nodes", parse_count),
    Entry("partition", "Partition", "", "--partition"),
    Entry("array", "Array", "0-99, or 0-99%4 for four at a time", "--array", parse_array),
)
MORE = Entry("more", "Options", "any of sbatch's: --qos=NAME --dependency=afterok:12")
ENTRIES = (COMMAND, SCRIPT, *OPTIONS, MORE)
_FOR_THE_SHELL = ("wrap", "wait", "test-only", "help", "usage")

_ONE_AT_A_TIME = threading.Lock()  # To read the umask is to set it, for every thread.


@dataclass(frozen=True)
class Reading:
    submission: Submission | None
    """None if a field is wrong, or if there is nothing to run yet."""
    problems: dict[str, str]
    """By the name of the entry."""


def read_draft(typed: Mapping[str, str], partitions: Sequence[str]) -> Reading:
    values = {name: value.strip() for name, value in typed.items() if value.strip()}
    problems = {}
    options = []
    try:
        options += _further_options(values.get(MORE.name, ""))
    except InvalidError as error:
        problems[MORE.name] = str(error)
    for entry in OPTIONS:
        if value := values.get(entry.name):
            options.append(f"{entry.option}={value}")
            try:
                entry.check(value)
                if entry.name == "partition":
                    _check_partitions(value, partitions)
            except InvalidError as error:
                problems[entry.name] = str(error)
    command, script = values.get(COMMAND.name), values.get(SCRIPT.name)
    if command and script:
        problems[SCRIPT.name] = "there is a command too; clear one of the two"
    if problems or not (command or script):
        return Reading(None, problems)
    try:
        cwd = _current_folder()
        if command:
            arguments = [f"--job-name={_name_for(command)}", *options, f"--wrap={command}"]
        else:
            arguments = [*options, *_script_words(script or "", cwd)]
        with _ONE_AT_A_TIME:
            return Reading(read_submission(arguments, cwd=cwd, environ=os.environ), {})
    except InvalidError as error:
        at_fault = (entry for entry in OPTIONS if error.cause.startswith(f"{entry.option}:"))
        return Reading(None, {next(at_fault, COMMAND if command else SCRIPT).name: str(error)})


def read_changes(job: str, typed: str) -> Editing:
    editing = read_edit(_option_words(typed), cwd=_current_folder())
    return editing.replace(request=editing.request.replace(ids=(job,)))


def _further_options(typed: str) -> list[str]:
    words = _option_words(typed)
    uses = split_options(words)[0]
    for use in uses:
        if use.option.name in _FOR_THE_SHELL:
            raise InvalidError(f"--{use.option.name} is for `qdeck submit`", "leave it out here")
    choose(uses)  # So that a wrong value is shown beside this field.
    return words


def _option_words(typed: str) -> list[str]:
    """Any other word would be taken for a script, or for another job."""
    words = _words(typed)
    if rest := split_options(words)[1]:
        raise InvalidError(f"{quoted(rest[0])} is not an option", "write each as in --time=2h")
    return words


def _words(typed: str) -> list[str]:
    try:
        return shlex.split(typed)
    except ValueError:
        raise InvalidError("a quote or a backslash is left open", "close it") from None


def _check_partitions(typed: str, partitions: Sequence[str]) -> None:
    names = {partition.lower() for partition in partitions}
    for name in typed.split(","):
        if names and name.strip().lower() not in names:
            raise InvalidError(
                f"there is no partition {name}", f"there are {listed(partitions, 6)}"
            )


def _current_folder() -> str:
    try:
        return os.getcwd()
    except OSError:
        raise InvalidError("the console's folder is gone", "open it from another") from None


def _name_for(command: str) -> str:
    """The program's name, which says more than sbatch's "wrap"."""
    program = next((word for word in command.split() if "=" not in word), "")
    found = re.search(r"\w[\w.+-]{0,63}", os.path.basename(program))
    return found[0] if found else "wrap"


def _script_words(typed: str, cwd: str) -> list[str]:
    if os.path.isfile(os.path.join(cwd, os.path.expanduser(typed.replace("\0", "")))):
        words = [typed]  # A path with spaces needs no quotes.
    else:
        words = _words(typed)
    path = os.path.expanduser(words[0]) if "\0" not in words[0] else words[0]
    if not os.path.isfile(os.path.join(cwd, path)):  # Reading a pipe or a terminal would never end.
        raise InvalidError(f"there is no file {path}", "check the path")
    return [f"./{path}" if path.startswith(("-", ":")) else path, *words[1:]]
