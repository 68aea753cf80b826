"""Running a step's tasks. They stay in the job's process tree, so its keeper ends them."""

from __future__ import annotations

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import threading
from typing import IO, Callable, Mapping

from quarterdeck import __version__
from quarterdeck.agents.folder import MARK_VARIABLE, AttemptFolder
from quarterdeck.agents.srun import plan
from quarterdeck.agents.srun.options import StepError, parse

_USAGE = "usage: srun [OPTIONS] COMMAND [ARGUMENT...]\nRuns COMMAND on this node, once per task."
_FORWARDED = (signal.SIGHUP, signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2)
_LINE_BYTES = 1 << 16


def main() -> None:
    try:
        options, command = parse(sys.argv[1:])
        if "version" in options:
            print(f"quarterdeck {__version__}")
        elif "help" in options or "usage" in options:
            print(_USAGE)
        else:
            sys.exit(_Step(options, command, _environment()).run())
    except StepError as error:
        sys.exit(f"srun: error: {error}")


class _Step:
    def __init__(self, options: Mapping[str, str], command: list[str], job: dict[str, str]) -> None:
        if not command:
            raise StepError("there is no command; give one after the options")
        self._options, self._command, self._path = options, command, job.get("PATH", os.defpath)
        self._count = plan.task_count(options, job)
        self._folder = AttemptFolder(job.get(MARK_VARIABLE, os.devnull))
        self._variables = plan.step_variables(options, job, _next_step(self._folder), self._count)
        self._tasks: dict[int, subprocess.Popen[bytes]] = {}
        self._outputs: dict[str, int] = {}
        self._labellers: list[threading.Thread] = []
        self._writing = threading.Lock()

    def run(self) -> int:
        """Return the highest exit code."""
        ignored = plan.ignored(self._options)
        if ignored and "quiet" not in self._options:
            print(f"srun: warning: ignoring --{', --'.join(ignored)}", file=sys.stderr)
        early: list[int] = []
        _on_signals(early.append)
        try:
            os.chdir(self._options.get("chdir", os.curdir))
            for rank in range(self._count):
                self._start(rank)
        except OSError as error:
            self._signal(signal.SIGKILL)
            place = error.filename or self._command[0]
            raise StepError(f"{place}: {error.strerror}; check it on this node") from None
        _on_signals(self._forward)
        for number in early:
            self._signal(number)
        return self._wait()

    def _start(self, rank: int) -> None:
        variables = {**self._variables, "SLURM_PROCID": str(rank), "SLURM_LOCALID": str(rank)}
        stdout = self._output("output", variables, 1)
        stderr = self._output("error", variables, stdout if "output" in self._options else 2)
        labelled = "label" in self._options
        task = subprocess.Popen(
            self._command,
            # Slurm looks in the working folder too.
            executable=shutil.which(self._command[0], path=f"{self._path}:{os.curdir}"),
            env=variables,
            stdin=self._input(rank, variables),
            stdout=subprocess.PIPE if labelled else stdout,
            stderr=subprocess.PIPE if labelled else stderr,
        )
        self._tasks[task.pid] = task
        if labelled:
            label = b"%*d: " % (len(str(self._count - 1)), rank)
            for pipe, target in ((task.stdout, stdout), (task.stderr, stderr)):
                thread = threading.Thread(
                    target=self._label, args=(pipe, label, target), daemon=True
                )
                thread.start()
                self._labellers.append(thread)

    def _input(self, rank: int, variables: Mapping[str, str]) -> int:
        pattern = self._options.get("input", "all")
        if pattern.lower() in ("all", "none") or pattern.isdigit():
            reader = "0" if pattern.lower() == "all" else pattern
            return 0 if reader == str(rank) else subprocess.DEVNULL
        return os.open(plan.file_name(pattern, variables), os.O_RDONLY)

    def _output(self, option: str, variables: Mapping[str, str], default: int) -> int:
        pattern = self._options.get(option, "all")
        if pattern.lower() == "all":
            return default
        path = os.devnull if pattern.lower() == "none" else plan.file_name(pattern, variables)
        if path not in self._outputs:
            os.makedirs(os.path.dirname(path) or os.curdir, exist_ok=True)
            fresh = 0 if self._options.get("open-mode") == "append" else os.O_TRUNC
            self._outputs[path] = os.open(
                path, os.O_WRONLY | os.O_CREAT | os.O_APPEND | fresh, 0o666
            )
        return self._outputs[path]

    def _label(self, pipe: IO[bytes], label: bytes, target: int) -> None:
        with contextlib.suppress(OSError), pipe, open(target, "wb", closefd=False) as output:
            while line := pipe.readline(_LINE_BYTES):
                with self._writing:
                    output.write(label + line + (b"" if line.endswith(b"\n") else b"\n"))
                    output.flush()

    def _wait(self) -> int:
        highest, aborted = 0, False
        while self._tasks:
            # Look without reaping: while a task is listed, its pid must stay its own.
            exited = os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOWAIT)
            assert exited is not None
            task = self._tasks.pop(exited.si_pid, None)
            if task is None:  # A child of the shell that became this process.
                os.waitpid(exited.si_pid, 0)
                continue
            code = task.wait()
            if not aborted:
                highest = max(highest, 128 - code if code < 0 else code)
            if code and self._options.get("kill-on-bad-exit", "0") != "0":
                aborted = True
                self._signal(signal.SIGKILL)
        for thread in self._labellers:
            thread.join(1 if aborted else None)  # A killed task's children may hold its pipe.
        return highest

    def _forward(self, number: int) -> None:
        # The keeper's TERM reaches the tasks by itself, and a second could cut a checkpoint short.
        if number != signal.SIGTERM or not os.path.exists(self._folder.ending):
            self._signal(number)

    def _signal(self, number: int) -> None:
        for pid in list(self._tasks):
            os.kill(pid, number)


def _on_signals(handle: Callable[[int], None]) -> None:
    for number in _FORWARDED:
        signal.signal(number, lambda number, _: handle(number))


def _environment() -> dict[str, str]:
    """As it was given: Python adds LC_CTYPE to `os.environ` in the C locale."""
    with open("/proc/self/environ", "rb") as file:
        pairs = (os.fsdecode(entry).partition("=") for entry in file.read().split(b"\0"))
        return {name: value for name, _, value in pairs if name}


def _next_step(folder: AttemptFolder) -> int:
    """Steps that start together get different numbers, as each appends one byte to a file."""
    try:
        with open(folder.steps, "ab", buffering=0) as steps:
            steps.write(b".")
            return steps.tell() - 1
    except OSError:
        return 0
