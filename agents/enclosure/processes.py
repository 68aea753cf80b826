"""Finding and signalling a job's processes, with neither root nor cgroups."""

from __future__ import annotations

import contextlib
import ctypes
import os
import resource
import signal
import time
from typing import Callable, Collection, Iterable, Iterator, NamedTuple, Optional

from quarterdeck.agents.boot import boot_id
from quarterdeck.agents.folder import MARK_VARIABLE, AttemptFolder

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_KCMP = {"x86_64": 312, "aarch64": 272, "riscv64": 272, "ppc64le": 354}
"""The system call's number. The C library has no function for it."""
_KCMP_VM = 1


class Process(NamedTuple):
    pid: int
    parent: int
    group: int
    session: int
    start_ticks: int
    alive: bool
    cpu_ticks: int = 0
    """With the children that it has reaped."""

    @property
    def identity(self) -> str:
        """Unlike the pid, it is never reused."""
        return f"{boot_id()} {self.pid} {self.start_ticks}"


class Exit(NamedTuple):
    pid: int
    code: int
    """As a shell gives it."""
    signal: Optional[int]
    used: resource.struct_rusage


def reap(exited: Callable[[Exit], None]) -> bool:
    """Collect the dead children, and say whether any process is left."""
    while True:
        try:
            pid, status, used = os.wait4(-1, os.WNOHANG)
        except ChildProcessError:
            return False
        if pid == 0:
            return True
        number = os.WTERMSIG(status) if os.WIFSIGNALED(status) else None
        exited(Exit(pid, 128 + number if number else os.WEXITSTATUS(status), number, used))


def become_subreaper() -> None:
    """Orphans below this process become its children, so none can leave its tree."""
    if ctypes.CDLL(None, use_errno=True).prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1), 0, 0, 0):
        raise OSError(ctypes.get_errno(), "the kernel has no subreapers")


def die_with(parent: int) -> None:
    """Be killed when the process that forked this one dies, or now if it has died already."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL), 0, 0, 0)
    if os.getppid() != parent:
        os.kill(os.getpid(), signal.SIGKILL)


def borrows_memory(process: Process) -> bool:
    """Whether it is between its vfork and its exec. False where the kernel can't tell."""
    if (number := _KCMP.get(os.uname().machine)) is None:
        return False
    words = map(ctypes.c_long, (number, process.pid, process.parent, _KCMP_VM, 0, 0))
    return not ctypes.CDLL(None).syscall(*words)


def parse_stat(stat: bytes) -> Process:
    # The name, in brackets, may hold anything.
    state, *fields = stat[stat.rindex(b")") + 2 :].split()
    parent, group, session = map(int, fields[:3])
    # A process whose first thread has exited looks like a zombie while the others run.
    alive = state not in (b"Z", b"X") or int(fields[16]) > 1
    pid, cpu_ticks = int(stat.split()[0]), sum(map(int, fields[10:14]))
    return Process(pid, parent, group, session, int(fields[18]), alive, cpu_ticks)


def record_leader(folder: AttemptFolder) -> None:
    """Let `sweep` find this process even if it clears its environment."""
    with open(folder.leader, "w") as file:
        file.write(parse_stat(_read("/proc/self/stat")).identity)


def descendants(but_for: Collection[int] = (), of: int = 0) -> list[Process]:
    """Parents come before their children. `but_for` are left out, with all that is below them."""
    everyone, top = [each for each in _everyone() if each.pid not in but_for], of or os.getpid()
    return _with_offspring([each for each in everyone if each.parent == top], everyone)


class Census:
    """Lists the descendants again and again, without reading every process of the node each time.

    It would overlook one that got an outsider's pid between two listings, so it is for measuring.
    """

    def __init__(self) -> None:
        self._outsiders = {0}

    def take(self) -> list[Process]:
        me, pids = os.getpid(), {0, *_pids()}
        self._outsiders &= pids
        unsettled = _look_up(sorted(pids - self._outsiders - {me}))
        for each in unsettled:
            if each.parent in self._outsiders:
                self._outsiders.add(each.pid)
        return _with_offspring([each for each in unsettled if each.parent == me], unsettled)


def ancestry(pid: int) -> Iterator[int]:
    """The process, its parent, and so on."""
    while found := _look_up([pid]):
        yield pid
        pid = found[0].parent


def signal_all(processes: Iterable[Process], number: int) -> None:
    for target in _targets(processes):
        _signal(target, number)


def terminate_all(processes: Collection[Process]) -> None:
    signal_all(processes, signal.SIGTERM)
    wake_all(processes)


def wake_all(processes: Iterable[Process]) -> None:
    """Children first, lest a shell with job control wakes to find its command stopped."""
    for target in reversed(_targets(processes)):
        _signal(target, signal.SIGCONT)


def _targets(processes: Iterable[Process]) -> list[int]:
    """Whole groups, in the order given, since a fork cannot outrun a signal to its group.

    A job starts in a session of its own, so its groups hold nobody else, except for the instant
    before it has left ours. A process that is being reaped shows no group.
    """
    spared = (os.getpgrp(), 1, 0, -1)
    targets = (each.pid if each.group in spared else -each.group for each in processes)
    return list(dict.fromkeys(targets))


def _signal(target: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.kill(target, number)


def out_of_reach(process: Process) -> bool:
    """Whether it has become another user's, as through sudo."""
    try:
        os.kill(process.pid, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return False


def sweep(folder: AttemptFolder) -> None:
    """Kill what is left of an attempt that has no keeper, and return when it has gone."""
    leader = _read(folder.leader).decode(errors="replace")
    sessions: set[int] = set()
    quiet_rounds, pause_s = 0, 0.005
    while quiet_rounds < 2:  # One listing can miss a process that forks and exits.
        everyone = _everyone()
        sessions &= {each.session for each in everyone}  # An empty one's number may be reused.
        sessions |= {
            each.session
            for each in everyone
            if each.identity == leader or is_marked(each.pid, folder)
        }
        sessions -= {-1, 0, os.getsid(0)}
        found = _with_offspring([each for each in everyone if each.session in sessions], everyone)
        sessions |= {each.session for each in found}
        signal_all(found, signal.SIGKILL)
        if any(each.alive and not out_of_reach(each) for each in found):
            quiet_rounds, pause_s = 0, min(pause_s * 2, 1)
            time.sleep(pause_s)
        else:
            quiet_rounds += 1


def is_marked(pid: int, folder: AttemptFolder) -> bool:
    name, tail = os.fsencode(f"{MARK_VARIABLE}="), os.fsencode(folder.tail)
    variables = _read(f"/proc/{pid}/environ").split(b"\0")
    return any(each.startswith(name) and each.endswith(tail) for each in variables)


def _everyone() -> list[Process]:
    return _look_up(_pids())


def _pids() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


def _look_up(pids: Iterable[int]) -> list[Process]:
    stats = (_read(f"/proc/{pid}/stat") for pid in pids)
    return [parse_stat(stat) for stat in stats if stat]


def _with_offspring(roots: list[Process], everyone: list[Process]) -> list[Process]:
    children: dict[int, list[Process]] = {}
    for process in set(everyone) - set(roots):
        children.setdefault(process.parent, []).append(process)
    found = list(roots)
    for process in found:
        found += children.pop(process.pid, ())
    return found


def _read(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except OSError:
        return b""
