"""A command on a real pseudo-terminal, answered as a person would."""

import os
import pty
import select
import subprocess
import time

from support import needs


def converse(command, answers, *, timeout_s=90, **options):
    """Type whatever `answers(screen)` gives, as the screen grows. Return the status and screen."""
    ours, theirs = pty.openpty()
    with open(ours, "r+b", buffering=0) as terminal:
        process = subprocess.Popen(
            [needs.program("setsid", "util-linux"), "--ctty", *command],
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
            **options,
        )
        os.close(theirs)
        screen, deadline = b"", time.monotonic() + timeout_s
        try:
            while data := _read(terminal, deadline, screen):
                screen += data
                if (answer := answers(screen.decode(errors="replace"))) is not None:
                    terminal.write(f"{answer}\n".encode())
            return process.wait(timeout_s), screen.decode().replace("\r\n", "\n")
        finally:
            process.kill()
            process.wait()


def _read(terminal, deadline, screen):
    ready = select.select([terminal], [], [], max(0, deadline - time.monotonic()))[0]
    assert ready, f"the command is stuck at: {screen}"
    try:
        return terminal.read(4096)
    except OSError:  # Linux says EIO once the other side is closed.
        return b""
