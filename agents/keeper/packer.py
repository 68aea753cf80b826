"""Packing a result in a child of the keeper, since it can hang on a user's paths."""

from __future__ import annotations

import signal
import socket
from typing import Sequence

from quarterdeck.agents.folder import AttemptFolder
from quarterdeck.agents.forking import fork
from quarterdeck.agents.keeper import carry, processes
from quarterdeck.agents.keeper.carry import Result
from quarterdeck.agents.loop import Channel, Loop
from quarterdeck.wire.frames import frame


class Packer:
    def __init__(
        self,
        loop: Loop,
        workdir: str,
        logs: Sequence[str],
        fetch: Sequence[str],
        folder: AttemptFolder,
    ) -> None:
        self._workdir = workdir
        self._results: list[Result] = []
        ours, theirs = socket.socketpair()

        def work() -> None:
            processes.die_with_parent()
            theirs.sendall(b"")  # Fails if the keeper was dead already.
            theirs.sendall(frame(carry.pack(workdir, logs, fetch, folder)))

        with theirs:
            fork(work, [theirs.fileno()])
        self._child = Channel(loop, ours, [Result], self._results.append)

    @property
    def busy(self) -> bool:
        return self._child.is_open and not self._results

    def finish(self) -> Result:
        """What has been packed. A child that is still busy is killed."""
        if self._results:
            return self._results[0]
        reason = "packing them took too long" if self.busy else "packing them failed"
        processes.signal_all(processes.descendants(), signal.SIGKILL)
        return Result(0, (carry.left_behind(self._workdir, reason),))
