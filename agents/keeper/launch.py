"""The job's first process, from its fork until it becomes the script.

Whatever can hang on a user's paths happens here, where the keeper can still end it.
"""

from __future__ import annotations

import contextlib
import os
import resource
import signal
import socket
from typing import BinaryIO, Callable, Sequence

from quarterdeck.agents.enclosure import processes
from quarterdeck.agents.enclosure.enclosure import Enclosure
from quarterdeck.agents.keeper import carry, containers, modules, owner
from quarterdeck.agents.keeper.environment import after_profile, job_environment
from quarterdeck.agents.keeper.order import Order, Site
from quarterdeck.agents.keeper.starting import StartError, running, step
from quarterdeck.agents.keeper.streams import redirect
from quarterdeck.agents.messages.attempts import Began, Cause, Ended
from quarterdeck.agents.privileged.accounts import hand_over
from quarterdeck.agents.privileged.pam import SERVICE_FILE
from quarterdeck.agents.protocol.criu import support as criu
from quarterdeck.wire.frames import frame
from quarterdeck.wire.record import Record

_RESETTABLE_SIGNALS = signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}


class Findable(Record):
    """A sweep would find this process from now on, so it is safe to leave it stopped."""


class OwnFolder(Record):
    path: str


REPORTS = (Findable, OwnFolder, Began, Ended)


Body = Callable[[Order, Enclosure, socket.socket, str], None]
"""What the process goes on to do, in the folder that it is given. It tells the keeper Began."""


def become_job(order: Order, enclosure: Enclosure, keeper: socket.socket, body: Body) -> None:
    """Tell the keeper how it goes. If the keeper has died, that fails, and nothing runs."""
    try:
        with _prepare(order, keeper) as parcel:
            order = become_owner(order, enclosure)
            workdir = _move_in(order, keeper, parcel)
        body(order, enclosure, keeper, workdir)
    except StartError as error:
        with contextlib.suppress(OSError):
            os.write(2, f"qdeck: {error}\n".encode(errors="replace"))
        keeper.sendall(frame(Ended(order.launch.attempt, error.cause, message=str(error))))


def become_owner(order: Order, enclosure: Enclosure) -> Order:
    """Call it first in each process that a keeper forks for its job, and use what it returns."""
    if order.account is None:
        return order
    enter(enclosure)
    with step(f"cannot become {order.account.name}", f"have an admin see to {SERVICE_FILE}"):
        open_files = owner.log_in(order.account, order.site.open_files)
    return order._replace(site=order.site._replace(open_files=open_files))


def _prepare(
    order: Order, keeper: socket.socket
) -> contextlib.AbstractContextManager[BinaryIO | None]:
    """All that needs the agent's own rights. It returns the parcel, open."""
    launch, folder = order.launch, order.folder
    with step(f"cannot write to {folder.path}", "make room on the node", Cause.BAD_NODE):
        processes.record_leader(folder)
        with open(os.open(folder.script, os.O_WRONLY | os.O_CREAT, 0o700), "wb") as script:
            script.write(launch.script.encode(errors="surrogateescape"))
        hand_over(folder.script, order.account)
        owner.lend_files(order.account, folder.sent)
        owner.lend_folder(order.account, order.site.job_folders[-1])
    keeper.sendall(frame(Findable()))
    with step("cannot read the sent files", "submit the job again"):
        return contextlib.nullcontext() if order.parcel is None else open(order.parcel, "rb")


def _move_in(order: Order, keeper: socket.socket, parcel: BinaryIO | None) -> str:
    launch, folder, site = order.launch, order.folder, order.site
    workdir = launch.workdir
    own = not launch.workdir_required and (order.parcel is not None or not can_enter(workdir))
    if own:
        workdir = _make_own_folder(launch.label, site)
        keeper.sendall(frame(OwnFolder(workdir)))
    with step(f"cannot enter {workdir}", "make the folder on the node, or change --chdir"):
        os.chdir(workdir)
    os.umask(launch.umask & 0o777)
    if parcel is not None:
        with step(f"cannot unpack the sent files in {workdir}", "check the room and --send"):
            carry.unpack(parcel, workdir, launch.label, folder)
    return workdir


def run_script(order: Order, enclosure: Enclosure, keeper: socket.socket, workdir: str) -> None:
    launch = order.launch
    if not launch.is_batch:
        keeper.sendall(frame(Began(launch.attempt, workdir, "", "")))
        return
    stdout, stderr = os.path.join(workdir, launch.stdout), os.path.join(workdir, launch.stderr)
    redirect(launch, stdout, stderr)
    environment = whole_environment(order, enclosure, workdir)
    environment["SLURM_TASK_PID"] = str(os.getpid())
    script = (*script_command(order, environment), *launch.arguments)
    command = contained(order, workdir, environment, launch.command or script)
    if launch.checkpointing is not None and launch.checkpointing.criu:
        with step("cannot run it under CRIU", "change --checkpoint-with"):
            command = criu.wrap(command, order.folder.script)
    enter(enclosure)
    keeper.sendall(frame(Began(launch.attempt, workdir, stdout, stderr)))
    with step("cannot set its limit on open files", "check the node's limits"):
        reset_process(order.site)
    if launch.gated and not keeper.recv(1):  # All that it ever says is Proceed.
        return
    with running(command[0], is_script=not launch.command):
        # Naming the interpreter ourselves works where the state folder is mounted noexec.
        os.execvpe(command[0], list(command), environment)


def enter(enclosure: Enclosure) -> None:
    with step("cannot enter its cgroups or cores", "check the node", Cause.BAD_NODE):
        enclosure.enter()


def reset_process(site: Site) -> None:
    """Undo what a user's program would otherwise inherit from the agent."""
    resource.setrlimit(resource.RLIMIT_NOFILE, site.open_files)
    for number in _RESETTABLE_SIGNALS:
        signal.signal(number, signal.SIG_DFL)


def node_variables(order: Order, enclosure: Enclosure, workdir: str) -> dict[str, str]:
    """What the job has from this node, and not from its submitter."""
    return _environment(order, enclosure, {}, workdir)


def whole_environment(order: Order, enclosure: Enclosure, workdir: str) -> dict[str, str]:
    return _environment(order, enclosure, order.launch.environment, workdir)


def _environment(
    order: Order, enclosure: Enclosure, submitters: dict[str, str], workdir: str
) -> dict[str, str]:
    launch, site = order.launch.replace(environment=submitters), order.site
    return {
        **order.plan.defaults,
        **job_environment(launch, site.environment, workdir, site.commands),
        **enclosure.variables(),
        "SLURM_JOB_UID": str(os.getuid()),
        "SLURM_JOB_GID": str(os.getgid()),
        "SLURM_PRIO_PROCESS": str(os.nice(0)),
        **launch.variables,
    }


def script_command(order: Order, environment: dict[str, str]) -> list[str]:
    """Amend `environment`, and return the command that runs the script, less its arguments."""
    launch, path = order.launch, order.folder.script
    program = interpreter(launch.script)
    if launch.container is not None:
        return [*program, path]
    command = modules.provide(environment, program, launch.script, path)
    return after_profile(command, launch.script, order.site.commands)


def contained(
    order: Order, workdir: str, environment: dict[str, str], command: Sequence[str]
) -> Sequence[str]:
    """If the job has a container, amend `environment`, and return what runs `command` in it."""
    launch, path, footprint = order.launch, order.folder.script, order.plan.footprint
    if launch.container is None or footprint.container is None:
        return command
    shared = [path, *seen_in_containers(order, environment["HOME"])]
    vendors = {card.vendor for card in order.plan.gpus.own}
    run = containers.Run(launch.container, footprint.container, workdir, shared, vendors)
    with step("cannot start the container", "mend that, or change --container"):
        return containers.wrap(run, command, environment)


def seen_in_containers(order: Order, home: str) -> list[str]:
    checkpointing = order.launch.checkpointing
    checkpoints = [checkpointing.folder] if checkpointing and checkpointing.folder else []
    for folder in checkpoints:
        with contextlib.suppress(OSError):  # Then the first checkpoint says why.
            os.makedirs(folder, exist_ok=True)
    return [order.plan.footprint.scratch, *filter(os.path.isdir, [home, *checkpoints])]


def interpreter(script: str) -> list[str]:
    """As the kernel reads "#!": a program, and all the rest as one argument."""
    line = script.partition("\n")[0]
    return (line[2:].strip().split(None, 1) if line.startswith("#!") else []) or ["/bin/sh"]


def can_enter(path: str) -> bool:
    return os.path.isdir(path) and os.access(path, os.X_OK)


def _make_own_folder(label: str, site: Site) -> str:
    def make_in(parent: str) -> str:
        os.makedirs(parent, exist_ok=True)
        path = os.path.abspath(f"{parent}/{label}-{os.urandom(4).hex()}")
        os.mkdir(path, 0o700)
        return path

    *preferred, last = site.job_folders
    for parent in preferred:
        with contextlib.suppress(OSError):
            return make_in(parent)
    with step(f"cannot make a folder in {last}", "make room on the node", Cause.BAD_NODE):
        return make_in(last)
