"""The agent's hold on its folder: the lock, the ledger's id and the highest epoch.

Small files are written over in place, so an agent can start again on a disk that has filled up.
"""

from __future__ import annotations

import contextlib
import fcntl
import os

from quarterdeck.agents.folder import Folder, replace_file, sync_folder
from quarterdeck.agents.log import log


class Identity:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        # Unlike flock, this kind of lock is not shared with forked keepers.
        self._pid_file = os.open(folder.pid_file, os.O_RDWR | os.O_CREAT)
        fcntl.lockf(self._pid_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        os.ftruncate(self._pid_file, os.write(self._pid_file, b"%d\n" % os.getpid()))
        if not os.path.exists(folder.epoch):
            replace_file(folder.epoch, _epoch_line(0))
        if not os.path.exists(folder.ledger_id):
            os.makedirs(folder.attempts, exist_ok=True)
            sync_folder(folder.path)
            replace_file(folder.ledger_id, os.urandom(16).hex().encode())
        with open(folder.ledger_id, errors="replace") as file:
            self.ledger_id = file.read()
        self.epoch = 0
        with open(folder.epoch, "rb") as saved, contextlib.suppress(ValueError):
            self.epoch = int(saved.read())

    def save_epoch(self, epoch: int) -> None:
        self.epoch = epoch
        try:
            with open(self._folder.epoch, "r+b", buffering=0) as file:
                file.write(_epoch_line(epoch))
                os.fsync(file.fileno())
        except OSError as error:  # Refusing the engine would hold back the outcomes.
            log(f"epoch {epoch} cannot be saved: {error}")

    def intact(self) -> bool:
        """Whether the folder is still the one that this agent locked."""
        try:
            same = os.path.samestat(os.stat(self._folder.pid_file), os.fstat(self._pid_file))
        except OSError:
            return False
        return same and os.path.exists(self._folder.ledger_id)


def _epoch_line(epoch: int) -> bytes:
    return b"%20d\n" % epoch
