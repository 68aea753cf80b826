"""Becoming a job's owner. Wherever an account is None, the agent stays who it is."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
import pwd
import time
from typing import Iterator, Tuple

from quarterdeck.agents.messages.owner import Owner
from quarterdeck.agents.privileged.installed import INSTALLATION
from quarterdeck.wire.record import Record

_MEMORY_S = 30
"""A directory server is spared a question for each of a user's many jobs."""
_PR_SET_PDEATHSIG, _PR_GET_PDEATHSIG, _PR_SET_DUMPABLE = 1, 2, 4
_KEYCTL = {"x86_64": 250, "aarch64": 219, "riscv64": 219, "ppc64le": 271, "s390x": 280}
"""The system call's number, since the C library has no function for it."""
_JOIN_SESSION_KEYRING = 1


class Account(Record):
    """A user, as this node knows them."""

    name: str
    uid: int
    gid: int
    groups: Tuple[int, ...]
    home: str
    shell: str

    def variables(self) -> dict[str, str]:
        return {"USER": self.name, "LOGNAME": self.name, "HOME": self.home, "SHELL": self.shell}


class RefusedError(Exception):
    """Nothing may be done for this owner here. Its text is the cause and the remedy."""


def account_for(owner: Owner | None) -> Account | None:
    """Whom to become for them. With no owner, that is the engine's user, and so never root."""
    if INSTALLATION is None:
        if owner is not None and (owner.uid != os.geteuid() or owner.uid == 0):
            raise RefusedError(
                f"this node's agent cannot act as {owner.name}, since it is not the privileged one "
                "that `qdeck install-agent` installs; use another node or partition"
            )
        return None
    account = _look_up(owner.name if owner else INSTALLATION.service)
    if account.uid == 0:
        raise RefusedError("nothing runs as root on a shared cluster; submit as yourself")
    if owner is not None and account.uid != owner.uid:
        theirs = "none" if owner.uid is None else owner.uid
        raise RefusedError(
            f"{owner.name} has user id {account.uid} on this node, but {theirs} on the engine's "
            "host; have an admin make them the same"
        )
    is_system = account.uid < INSTALLATION.lowest_uid or account.name == INSTALLATION.service
    if owner is not None and is_system:
        raise RefusedError(
            f"{owner.name} is a system account on this node; submit as yourself, or have an admin "
            "see to `qdeck install-agent --lowest-uid`"
        )
    return account


def account_for_job(owner: Owner | None) -> Account | None:
    if INSTALLATION is not None and owner is None:
        raise RefusedError(
            "it names no owner, and this node is a shared cluster's; submit it again"
        )
    return account_for(owner)


def become(account: Account | None) -> None:
    """For good. Call it in a forked process, before it touches anything that they have named."""
    if account is not None:
        _leave_keyring()
        with _changing_user():
            os.setgroups(account.groups)
            os.setresgid(account.gid, account.gid, account.gid)
            os.setresuid(account.uid, account.uid, account.uid)
        os.environ.update(account.variables())


@contextlib.contextmanager
def acting_as(account: Account | None) -> Iterator[None]:
    """Use files with their rights alone, in a process that they cannot stop or kill.

    Start no program meanwhile, and don't ask `os.access`: the real user is still root.
    """
    if account is None:
        yield
        return
    gid, groups = os.getegid(), os.getgroups()
    try:
        with _changing_user():
            os.setgroups(account.groups)
            os.setegid(account.gid)
            os.seteuid(account.uid)
        yield
    finally:
        with _changing_user():
            os.seteuid(0)
            os.setegid(gid)
            os.setgroups(groups)


def hand_over(path: str, account: Account | None) -> None:
    """Give them a file, socket or folder of the agent's. Its parent must not be theirs."""
    if account is not None:
        os.chown(path, account.uid, account.gid, follow_symlinks=False)


def is_a_users_process() -> bool:
    """Then its user's limits and files may be to blame for what looks like the node's fault."""
    return INSTALLATION is not None and os.getuid() != 0


def _leave_keyring() -> None:
    """All who inherit the agent's session keyring could read what any of them keeps in it.

    Root makes the new one, so that it is outside the user's small quota of keys.
    """
    if number := _KEYCTL.get(os.uname().machine):
        ctypes.CDLL(None).syscall(*map(ctypes.c_long, (number, _JOIN_SESSION_KEYRING, 0)))


@contextlib.contextmanager
def _changing_user() -> Iterator[None]:
    """The kernel then resets two of a process's settings."""
    prctl, death_signal = ctypes.CDLL(None).prctl, ctypes.c_int()
    parent = os.getppid()
    prctl(_PR_GET_PDEATHSIG, ctypes.byref(death_signal), 0, 0, 0)
    yield
    prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(death_signal.value), 0, 0, 0)
    if death_signal.value and os.getppid() != parent:  # It died while there was none.
        os.kill(os.getpid(), death_signal.value)
    # Until its exec, a fork of the agent has other users' launches in its memory.
    prctl(_PR_SET_DUMPABLE, ctypes.c_ulong(0), 0, 0, 0)


def _look_up(name: str) -> Account:
    try:
        return _remembered(name, time.monotonic() // _MEMORY_S)
    except (KeyError, ValueError, OSError):
        raise RefusedError(
            f"there is no user {name} on this node; have an admin add them, with the same id"
        ) from None


@functools.lru_cache(maxsize=256)
def _remembered(name: str, _period: float) -> Account:
    user = pwd.getpwnam(name)
    groups = tuple(os.getgrouplist(user.pw_name, user.pw_gid))
    shell = user.pw_shell or "/bin/sh"
    return Account(user.pw_name, user.pw_uid, user.pw_gid, groups, user.pw_dir or "/", shell)
