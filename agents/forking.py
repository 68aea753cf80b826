"""Running a function in a forked process, which is some 50 times quicker than a new Python."""

from __future__ import annotations

import contextlib
import gc
import os
import select
import signal
import socket
import traceback
from typing import Callable, Collection

from quarterdeck.agents.log import log

_ALL_SIGNALS = signal.valid_signals()


def fork(work: Callable[[], None], keep: Collection[int] = (), *, session: bool = True) -> int:
    """Run `work` in a `session` of its own, with only the descriptors 0, 1, 2 and `keep`."""
    # A signal that came before the child had let go of its parent's handlers would be lost.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, _ALL_SIGNALS)
    try:
        pid = os.fork()
        if pid == 0:
            _be_child(work, keep, session)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    return pid


def fork_on_socket(
    work: Callable[[socket.socket], None], keep: Collection[int] = ()
) -> tuple[int, socket.socket]:
    """The child's pid, and our end of a socket whose other end is given to `work`.

    A ConnectionError that escapes `work` is not logged if our end has closed.
    """
    ours, theirs = socket.socketpair()
    with theirs:
        try:
            return fork(lambda: _serve(work, theirs), [theirs.fileno(), *keep]), ours
        except OSError:
            ours.close()
            raise


def _serve(work: Callable[[socket.socket], None], parent: socket.socket) -> None:
    try:
        work(parent)
    except ConnectionError:
        if not _has_hung_up(parent):
            raise
        os._exit(1)


def _has_hung_up(peer: socket.socket) -> bool:
    if peer.fileno() < 0:  # Closed on this side, so there is no telling.
        return False
    poll = select.poll()
    poll.register(peer, select.POLLHUP)
    return bool(poll.poll(0))


def _be_child(work: Callable[[], None], keep: Collection[int], session: bool) -> None:
    try:
        gc.freeze()  # Collecting one of the parent's sockets would close a reused descriptor.
        if session:
            os.setsid()
        signal.set_wakeup_fd(-1)
        for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGALRM):
            signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        for descriptor in map(int, os.listdir("/proc/self/fd")):
            if descriptor > 2 and descriptor not in keep:
                with contextlib.suppress(OSError):  # One was the listing's own.
                    os.close(descriptor)
        work()
        os._exit(0)
    except BaseException:
        log(traceback.format_exc())
    finally:
        os._exit(1)
