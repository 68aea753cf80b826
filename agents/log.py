"""The rotating log that an agent shares with its keepers.

The file is opened for each line, so forked processes can write and rotate it too.
"""

from __future__ import annotations

import contextlib
import os
import time

MAX_BYTES = 1 << 20
_path: str | None = None


def log_to(path: str) -> None:
    global _path
    _path = path


def log(text: str) -> None:
    if _path is None:
        return
    line = f"{time.strftime('%Y-%m-%d %H:%M:%S')} [{os.getpid()}] {text}\n"
    with contextlib.suppress(OSError), open(_path, "ab") as file:
        if file.tell() > MAX_BYTES:
            os.replace(_path, f"{_path}.1")
        file.write(line.encode(errors="backslashreplace"))
