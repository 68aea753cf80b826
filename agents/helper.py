"""Asking a forked process for something that a broken driver, disk or script may never give."""

from __future__ import annotations

import contextlib
import os
import signal
import socket
from typing import Callable, Generic, TypeVar

from quarterdeck.agents.forking import fork_on_socket
from quarterdeck.agents.loop import Channel, Loop
from quarterdeck.wire.frames import frame
from quarterdeck.wire.record import Record

R = TypeVar("R", bound=Record)

_ORPHAN_S = 5
"""How long after its deadline a helper ends itself, should its agent have died."""

_lifeline: tuple[int, ...] = ()
_agent_pid: int | None = None


def lifeline() -> tuple[int, ...]:
    """The descriptors to pass to a helper's own children. While one is stuck, so is the helper."""
    return _lifeline


def die_if_orphaned() -> None:
    """In a helper whose agent has died, end it and its children."""
    if _agent_pid not in (None, os.getppid()):
        os.killpg(0, signal.SIGKILL)


class _Again(Record):
    pass


class Helper(Generic[R]):
    """One question at a time. A process that cannot be killed is not replaced until it has died.

    Each `ask` leads to one call: `heard` with the answer, or `failed` with how there was none.
    """

    def __init__(self, loop: Loop, kind: type[R]) -> None:
        self._loop, self._kind = loop, kind
        self._pid = 0
        self._channel: Channel[R] | None = None
        self._waiting: tuple[Callable[[R], None], Callable[[str], None]] | None = None
        self._killed = self._stays = False
        self._timeout_s = 0.0

    @property
    def asking(self) -> bool:
        return self._waiting is not None

    @property
    def alive(self) -> bool:
        return self._channel is not None

    def ask(
        self,
        work: Callable[[], R],
        timeout_s: float,
        heard: Callable[[R], None],
        failed: Callable[[str], None],
        stay: bool = False,
    ) -> None:
        """With `stay`, the process lives on, and does the same work at each later `ask`."""
        if self._killed:
            failed(f"has not answered for over {self._timeout_s:g} s")
            return
        if self._channel is not None:
            self._channel.send(_Again())
        else:
            try:
                self._start(work, timeout_s)
            except OSError as error:
                failed(f"cannot be asked ({error.strerror})")
                return
        self._waiting, self._stays, self._timeout_s = (heard, failed), stay, timeout_s
        self._loop.after(timeout_s, self._overdue)

    def stop(self) -> None:
        """End the process and its children, and forget the question."""
        self._waiting = None
        self._loop.cancel(self._overdue)
        if self._channel is not None and not self._killed:
            self._killed = True
            for kill in (os.kill, os.killpg):  # It may not lead a group yet.
                with contextlib.suppress(OSError):
                    kill(self._pid, signal.SIGKILL)

    def dismiss(self) -> None:
        """Stop one that is not known to be stuck, so that there is no need to see it go."""
        self.stop()
        if self._channel is not None:
            self._channel.drop()

    def _start(self, work: Callable[[], R], timeout_s: float) -> None:
        agent = os.getpid()
        self._pid, ours = fork_on_socket(lambda parent: _serve(parent, agent, work, timeout_s))
        self._channel = Channel(self._loop, ours, [self._kind], self._hear, self._gone)

    def _hear(self, answer: R) -> None:
        waiting, self._waiting = self._waiting, None
        self._loop.cancel(self._overdue)
        if waiting is not None:
            if not self._stays:
                self.dismiss()
            waiting[0](answer)

    def _overdue(self) -> None:
        waiting = self._waiting
        self.stop()
        if waiting is not None:
            waiting[1](f"does not answer in {self._timeout_s:g} s")

    def _gone(self) -> None:
        waiting, self._waiting = self._waiting, None
        self._channel, self._killed = None, False
        self._loop.cancel(self._overdue)
        if waiting is not None:
            waiting[1]("crashed")


def _serve(parent: socket.socket, agent: int, work: Callable[[], Record], timeout_s: float) -> None:
    global _lifeline, _agent_pid
    _lifeline, _agent_pid = (parent.fileno(),), agent
    nothing = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):  # A library may print, and a stuck helper would hold a pipe open.
        os.dup2(nothing, stream)
    while True:
        signal.setitimer(signal.ITIMER_REAL, timeout_s + _ORPHAN_S)
        answer = work()
        signal.setitimer(signal.ITIMER_REAL, 0)
        parent.sendall(frame(answer))
        if not parent.recv(1024):
            return
