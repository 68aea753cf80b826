"""Writing a user's file so that a failure leaves it as it was."""

from __future__ import annotations

import contextlib
import os
import shutil


def write_whole(path: str, content: bytes) -> None:
    """A file that exists keeps its mode, and a link to it stays a link. Raises OSError."""
    folder, name = os.path.split(real := os.path.realpath(path))
    draft = os.path.join(folder, f".{name[:40]}.{os.urandom(4).hex()}")
    try:
        with open(draft, "xb") as file:
            with contextlib.suppress(FileNotFoundError):
                shutil.copymode(real, draft)
            file.write(content)
        os.replace(draft, real)
    finally:
        with contextlib.suppress(OSError):
            os.unlink(draft)
