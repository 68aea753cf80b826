"""A replay in a process of its own, which is given its jobs as they come.

It is neither forked nor spawned by `multiprocessing`: callers have threads, and a user's script
would be run again.
"""

from __future__ import annotations

import contextlib
import pickle
import subprocess
import sys
from collections.abc import Iterator
from tempfile import TemporaryFile
from typing import IO, cast

from quarterdeck.engine.api.errors import UnavailableError
from quarterdeck.engine.sim.replay.machine import Machine
from quarterdeck.engine.sim.replay.measures import Schedule
from quarterdeck.engine.sim.replay.run import Replay
from quarterdeck.engine.sim.replay.trace import TraceJob


class ReplayProcess:
    def __init__(self, process: subprocess.Popen[bytes], result: IO[bytes], log: IO[bytes]) -> None:
        self._process, self._result, self._log = process, result, log
        self._input = cast(IO[bytes], process.stdin)
        self._pickler = pickle.Pickler(self._input)  # One, so that jobs still share requests.

    @classmethod
    @contextlib.contextmanager
    def started(cls, machine: Machine, now: int) -> Iterator[ReplayProcess]:
        with contextlib.ExitStack() as stack:
            try:
                result, log = (stack.enter_context(TemporaryFile()) for _ in range(2))
                process = subprocess.Popen(
                    [sys.executable, "-P", "-m", __name__, str(result.fileno())],
                    stdin=subprocess.PIPE,
                    stdout=log,
                    stderr=log,
                    pass_fds=[result.fileno()],
                    process_group=0,  # Ctrl-C is for the caller, who ends it.
                )
            except OSError as error:
                raise _failure(error.strerror or str(error)) from None
            stack.callback(_end, process)
            replay = cls(process, result, log)
            replay._send((machine, now))
            yield replay

    def arrive(self, job: TraceJob) -> None:
        self._send(job)

    def end_arrivals(self) -> None:
        self._send(None)

    def schedule(self) -> Schedule:
        """Wait for it, once arrivals have ended."""
        if (code := self._process.wait()) < 0:
            raise _failure(f"signal {-code}")
        if code:
            self._log.seek(0)
            last_line = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
            raise _failure(last_line or f"exit code {code}")
        self._result.seek(0)
        return cast(Schedule, pickle.load(self._result))

    def _send(self, message: object) -> None:
        with contextlib.suppress(BrokenPipeError):  # `schedule` says why.
            self._pickler.dump(message)
            self._input.flush()


def _end(process: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(BrokenPipeError), process:
        process.kill()


def _failure(why: str) -> UnavailableError:
    return UnavailableError(
        f"a process of the simulation failed ({why})",
        "try again on a host with memory and processes to spare, and room in TMPDIR",
    )


def _main(result: int) -> None:
    messages = pickle.Unpickler(sys.stdin.buffer)
    running = Replay(*messages.load())
    while job := messages.load():
        running.arrive(job)
    with open(result, "wb") as file:
        pickle.dump(running.finish(), file)


if __name__ == "__main__":
    _main(int(sys.argv[1]))
