"""One engine to a store: a lock among the processes of a host, and a named owner among hosts.

Login nodes that share a home can't be trusted to share its locks. Making a hard link is atomic
on NFS too, so the host that links the owner file into place has the store.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import socket
import time
from collections.abc import Iterator
from pathlib import Path

from quarterdeck.engine.api.errors import StoreError, UnavailableError
from quarterdeck.engine.api.home import Home

_LOCK_WAIT_S = 30


class AlreadyRunningError(Exception):
    """This host has an engine on the store, and it listens."""


class Ownership:
    def __init__(self, home: Home, lock: int) -> None:
        self._home, self._lock = home, lock
        self._owner = Path(home.owner_file)
        self.host = socket.gethostname()

    @classmethod
    def lock(cls, home: Home) -> Ownership:
        """Wait out an engine that is starting or stopping."""
        os.makedirs(home.state_dir, mode=0o700, exist_ok=True)
        ownership = cls(home, os.open(home.lock_file, os.O_RDWR | os.O_CREAT, 0o600))
        give_up = time.monotonic() + _LOCK_WAIT_S
        while not ownership._try_lock():
            if _listens(home.socket_file):
                raise AlreadyRunningError
            ownership._refuse_other_host("stop the engine there with `qdeck down`")
            if time.monotonic() > give_up:
                raise UnavailableError(
                    f"{home.lock_file} is held by a process that does not answer",
                    "wait for a restore to end, or kill that process; jobs keep running",
                )
            time.sleep(0.02)
        return ownership

    @contextlib.contextmanager
    def claim(self, *, take_over: bool = False) -> Iterator[None]:
        """Name this host as the owner. If the block fails, a new claim is withdrawn."""
        is_new = self._named() != self.host
        if is_new:
            self._name_this_host(take_over)
        try:
            yield
        except BaseException:
            if is_new:
                self.withdraw()
            raise

    def withdraw(self) -> None:
        with contextlib.suppress(OSError):
            self._owner.unlink()

    def unlock(self) -> None:
        os.close(self._lock)

    @property
    def stands(self) -> bool:
        return self._named() == self.host

    def _name_this_host(self, take_over: bool) -> None:
        draft = self._owner.with_name(f"owner.{self.host}")
        try:
            with draft.open("w") as file:
                print(self.host, file=file, flush=True)
                os.fsync(file.fileno())
            with contextlib.suppress(FileExistsError):
                (os.replace if take_over else os.link)(draft, self._owner)
        finally:
            draft.unlink(missing_ok=True)
        self._refuse_other_host("`qdeck up --take-over` here if it is down or was renamed")

    def _refuse_other_host(self, alternative: str) -> None:
        owner = self._named()
        if owner not in (None, self.host):
            raise StoreError(
                f"the engine of {self._home.state_dir} belongs to {owner}, and this is {self.host}",
                f"run qdeck on {owner}, or {alternative}",
            )

    def _named(self) -> str | None:
        try:
            return self._owner.read_text(errors="replace").strip()
        except FileNotFoundError:
            return None

    def _try_lock(self) -> bool:
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        except OSError:  # A file system with no locks.
            raise UnavailableError(
                f"{self._home.state_dir} does not support file locks",
                "set QDECK_HOME to a folder on a local disk",
            ) from None
        return True


def _listens(path: str) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(path) == 0
