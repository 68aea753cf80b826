"""Where a report may be saved, and saving it. Checking a place doesn't wait for pandas."""

from __future__ import annotations

import os

from quarterdeck.engine.api.errors import InvalidError
from quarterdeck.engine.api.replacing import write_whole

FORMATS = ("csv", "json", "parquet")


def format_of(path: str, otherwise: str | None = None) -> str:
    """That which its name ends in. `otherwise` serves a name that has no ending."""
    ending = os.path.splitext(path)[1][1:].lower() or otherwise
    if ending is None or ending not in FORMATS:
        cause = f"{os.path.basename(path) or path} names no format"
        raise InvalidError(cause, "end it in .csv, .json or .parquet")
    return ending


def check_place(path: str) -> None:
    if os.path.isdir(path):
        raise InvalidError(f"{path} is a folder", "name a file, such as report.csv")
    if not os.path.isdir(folder := os.path.dirname(path) or os.curdir):
        raise InvalidError(f"there is no folder {folder}", "make it, or write elsewhere")
    if os.path.exists(path) and not os.access(path, os.W_OK):
        raise InvalidError(f"{path} is read-only", "write elsewhere")


def save(path: str, content: bytes) -> None:
    try:
        if is_stream(path):
            with open(path, "wb") as stream:
                stream.write(content)
        else:
            write_whole(path, content)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InvalidError(f"can't write {path}: {error.strerror}", "write elsewhere") from None


def is_stream(path: str) -> bool:
    """Such as a pipe, or /dev/stdout, whatever that leads to."""
    return path.startswith(("/dev/std", "/dev/fd/")) or (
        os.path.exists(path) and not os.path.isfile(path)
    )
