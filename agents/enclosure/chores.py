"""Work that may hang or crash, done in a child while the keeper goes on listening."""

from __future__ import annotations

import os
import signal
import socket
from typing import Callable, TypeVar

from quarterdeck.agents.enclosure import processes
from quarterdeck.agents.forking import fork_on_socket
from quarterdeck.agents.loop import Channel, Loop
from quarterdeck.wire.frames import frame
from quarterdeck.wire.record import Record

R = TypeVar("R", bound=Record)
_LONGEST_SLEEP_S = 5.0


def run(
    loop: Loop,
    work: Callable[[], R],
    kind: type[R],
    left_s: Callable[[], float],
    *,
    may_outlast: bool = False,
) -> R:
    """Raise TimeoutError once `left_s` has run out, and ChildProcessError if the child dies.

    Every process below this one is then killed, unless the work `may_outlast` the keeper.
    """
    results: list[R] = []
    parent = os.getpid()

    def in_child(keeper: socket.socket) -> None:
        if not may_outlast:
            processes.die_with(parent)
        keeper.sendall(frame(work()))

    _, ours = fork_on_socket(in_child)
    child = Channel(loop, ours, [kind], results.append)
    while child.is_open and not results and (wait_s := left_s()) > 0:
        loop.turn(min(wait_s, _LONGEST_SLEEP_S))
    timed_out = child.is_open
    child.drop()
    if not may_outlast:
        processes.signal_all(processes.descendants(), signal.SIGKILL)
    if not results:
        raise TimeoutError("took too long") if timed_out else ChildProcessError("failed")
    return results[0]
