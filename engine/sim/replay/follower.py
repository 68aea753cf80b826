"""A replay in a process of its own, which is given its jobs as they come.

It is neither forked nor spawned by `multiprocessing`: callers have threads, and a user's script
would be run again.
"""

from __future__ import annotations

import contextlib
import pickle
import subprocess
import sys
from typing import IO, cast

from quarterdeck.engine.api.errors import UnavailableError
from quarterdeck.engine.sim.replay.machine import Machine
from quarterdeck.engine.sim.replay.measures import Schedule
from quarterdeck.engine.sim.replay.run import Replay
from quarterdeck.engine.sim.replay.trace import TraceJob


class Follower:
    def __init__(self, machine: Machine, now: int) -> None:
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                process_group=0,  # Ctrl-C is for the caller, who closes this.
            )
        except OSError as error:
            raise _failure(error.strerror or str(error)) from None
        self._input = cast(IO[bytes], self._process.stdin)
        self._pickler = pickle.Pickler(self._input)  # One, so that jobs still share requests.
        self._send((machine, now))

    def arrive(self, job: TraceJob) -> None:
        self._send(job)

    def end_arrivals(self) -> None:
        self._send(None)

    def schedule(self) -> Schedule:
        """Wait for it, once arrivals have ended."""
        output, errors = self._process.communicate()
        if code := self._process.returncode:
            last_line = errors.decode(errors="replace").strip().rpartition("\n")[2]
            raise _failure(last_line or (f"signal {-code}" if code < 0 else f"exit code {code}"))
        return cast(Schedule, pickle.loads(output))

    def close(self) -> None:
        with contextlib.suppress(BrokenPipeError), self._process:
            self._process.kill()

    def _send(self, message: object) -> None:
        with contextlib.suppress(BrokenPipeError):  # `schedule` says why.
            self._pickler.dump(message)
            self._input.flush()


def _failure(why: str) -> UnavailableError:
    return UnavailableError(
        f"a process of the simulation failed ({why})",
        "try again on a host with memory and processes to spare",
    )


def _follow(messages: pickle.Unpickler) -> Schedule:
    running = Replay(*messages.load())
    while job := messages.load():
        running.arrive(job)
    return running.finish()


if __name__ == "__main__":
    pickle.dump(_follow(pickle.Unpickler(sys.stdin.buffer)), sys.stdout.buffer)
