"""A step's tasks on one node, with their streams and their PMI."""

from __future__ import annotations

import contextlib
import errno
import os
import resource
from typing import TYPE_CHECKING, Iterator, NamedTuple, Optional, Tuple, Union

from quarterdeck.agents.channel.line import Line
from quarterdeck.agents.enclosure import processes, upkeep
from quarterdeck.agents.folder import open_output
from quarterdeck.agents.forking import fork
from quarterdeck.agents.keeper.launch import can_enter, reset_process
from quarterdeck.agents.keeper.post import Call
from quarterdeck.agents.pmi import openmpi
from quarterdeck.agents.pmi.server import Server
from quarterdeck.agents.shepherd import rendezvous
from quarterdeck.agents.shepherd.inputs import Inputs
from quarterdeck.agents.shepherd.outputs import Outputs
from quarterdeck.agents.shepherd.tasks import Task, plan_tasks
from quarterdeck.agents.srun import filenames, talk
from quarterdeck.agents.srun.options import StepError

if TYPE_CHECKING:
    from quarterdeck.agents.terminal.remote import Pty

_PMI_FD = 20
"""Above those that shell scripts use, and below any limit on open files."""


class _Fifo(NamedTuple):
    """The task opens it, since to wait for its other end would leave the shepherd deaf."""

    path: str
    flags: int


class _Wiring(NamedTuple):
    """A task's ends of its streams. It has none if it is on the terminal."""

    streams: Tuple[Union[int, _Fifo], ...]
    pmi: Optional[int]


class Flock:
    def __init__(self, call: Call, prepare: talk.Prepare, line: Line) -> None:
        """Does all that can fail, short of starting a task. Raises StepError."""
        self._call, self._prepare, self._line = call, prepare, line
        self.step = prepare.step
        self.pids: dict[int, Task] = {}
        self.terminal: Pty | None = None
        self.inputs = Inputs(call.loop, line)
        self.outputs = Outputs(call.loop, line, prepare.streams, prepare.size)
        self.pmi: Server | None = None
        self._killed_containers: list[str] = []
        with _refusing():
            workdir = self._enter()
            self.relays_files = workdir != prepare.workdir
            self._tasks = plan_tasks(call, prepare, workdir)
            if prepare.pmi_mapping is not None:
                name = self._tasks[0].environment["PMI_JOBID"]
                self.pmi = Server(call.loop, line.send, name, prepare.size, prepare.pmi_mapping)
            self._wirings = [self._wire(task) for task in self._tasks]

    def start(self, go: talk.Go) -> None:
        for task, wiring in zip(self._tasks, self._wirings):
            rendezvous.amend(task.environment, go)
            try:
                self.pids[self._fork(task, wiring)] = task
            except OSError as error:
                self._line.send(talk.Abort(f"task {task.rank} cannot start: {error.strerror}", 1))
                break
        for wiring in self._wirings:
            for descriptor in _descriptors(wiring):
                os.close(descriptor)
        if self.terminal is not None:
            self.terminal.given()
        self.inputs.start()

    def exited(self, child: processes.Exit) -> None:
        if task := self.pids.pop(child.pid, None):
            self.outputs.drain(task.rank)
            self.inputs.forget(task.rank)
            if self.pmi is not None:
                self.pmi.hear_last_words(task.rank)
            self._line.send(talk.Exited(task.rank, child.code, child.signal))
            if self.pmi is not None:
                self.pmi.exited(task.rank, child.code)
            if child.code and openmpi.shows_in(self.outputs.last_errors.pop(task.rank, b"")):
                self._line.send(
                    talk.Abort(f"task {task.rank} failed: {openmpi.ADVICE}", child.code)
                )
            if task.container and child.signal:
                self._killed_containers.append(task.container)

    def close(self) -> None:
        """Once no process is left."""
        self.outputs.close()
        for name in self._killed_containers:
            upkeep.remove_container(name)

    def _enter(self) -> str:
        prepare = self._prepare
        is_there = prepare.workdir_required or can_enter(prepare.workdir)
        workdir = prepare.workdir if is_there else self._call.workdir
        try:
            os.chdir(workdir)
        except OSError as error:
            raise StepError(
                f"cannot enter {workdir}: {error.strerror}; make the folder, or change --chdir"
            ) from None
        os.umask(prepare.umask & 0o777)
        return workdir

    def _wire(self, task: Task) -> _Wiring:
        streams = self._prepare.streams
        pmi = self.pmi.connect(task.rank, task.appnum) if self.pmi else None
        if streams.terminal is None:
            ends = (self._input(task), self._output(task, 1), self._output(task, 2))
            return _Wiring(ends, pmi)
        if task.rank:
            return _Wiring(tuple(os.open(os.devnull, os.O_RDWR) for _ in range(3)), pmi)
        from quarterdeck.agents.terminal.remote import Pty

        self.terminal = Pty(streams.terminal)
        self.inputs.add(task.rank, os.dup(self.terminal.master))
        self.outputs.add(task.rank, 1, os.dup(self.terminal.master), None)
        return _Wiring((), pmi)

    def _input(self, task: Task) -> int | _Fifo:
        pattern = self._prepare.streams.stdin
        if not filenames.includes(pattern, task.rank):
            return os.open(os.devnull, os.O_RDONLY)
        if filenames.is_on_nodes(pattern):
            path, flags = filenames.fill(pattern, task.environment), os.O_RDONLY | os.O_NOCTTY
            return _Fifo(path, flags) if filenames.is_fifo(path) else os.open(path, flags)
        theirs, ours = os.pipe()
        self.inputs.add(task.rank, ours)
        return theirs

    def _output(self, task: Task, stream: int) -> int | _Fifo:
        streams, file = self._prepare.streams, None
        pattern = streams.stdout if stream == 1 else streams.stderr
        if not filenames.includes(pattern, task.rank):
            return os.open(os.devnull, os.O_WRONLY)
        if not filenames.goes_to_srun(pattern, self.relays_files):
            path = filenames.fill(pattern, task.environment)
            if filenames.is_fifo(path):
                return _Fifo(path, os.O_WRONLY)
            file = open_output(path, streams.append)
        return self.outputs.connect(task.rank, stream, file)

    def _fork(self, task: Task, wiring: _Wiring) -> int:
        shepherd = os.getpid()

        def become() -> None:
            processes.die_with(shepherd)
            if self.terminal is not None and not wiring.streams:
                self.terminal.take()
            for stream, end in enumerate(wiring.streams):
                if isinstance(end, int):
                    os.dup2(end, stream)
            if wiring.pmi is not None:
                os.set_inheritable(os.dup2(wiring.pmi, _PMI_FD), True)
                task.environment["PMI_FD"] = str(_PMI_FD)
            self._execute(task, wiring)

        on_terminal = self.terminal.descriptors if self.terminal and not wiring.streams else ()
        return fork(become, [*_descriptors(wiring), *on_terminal], session=not on_terminal)

    def _execute(self, task: Task, wiring: _Wiring) -> None:
        try:
            self._call.enclosure.enter()
            if task.cpus:
                os.sched_setaffinity(0, task.cpus)
            reset_process(self._call.order.site)
            for stream, end in enumerate(wiring.streams):
                if isinstance(end, _Fifo):
                    os.dup2(os.open(*end), stream)
            os.write(2, task.announcement.encode())
            task.environment["SLURM_TASK_PID"] = str(os.getpid())
            os.execve(task.executable, task.command, task.environment)
        except OSError as error:
            hint = "; give it a #! line" if error.errno == errno.ENOEXEC else ""
            what = f"execve(): {task.command[0]}"
            what = what if error.filename in (None, task.executable) else error.filename
            failure = f"srun: error: {what}: {error.strerror}{hint}\n"
            os.write(2, os.fsencode(failure))
            os._exit(error.errno or 1)


def _descriptors(wiring: _Wiring) -> tuple[int, ...]:
    return tuple(end for end in (*wiring.streams, wiring.pmi) if isinstance(end, int))


@contextlib.contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno == errno.EMFILE:
            most = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
            raise StepError(f"its tasks need over {most} open files; start fewer") from None
        raise StepError(f"{error.filename}: {error.strerror}; check it on that node") from None
    except ValueError as error:
        raise StepError(str(error)) from None
