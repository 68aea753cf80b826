"""Reading the files that a submission names, none of which can be trusted to end."""

from __future__ import annotations

import os

from quarterdeck.engine.api import limits
from quarterdeck.engine.api.errors import InvalidError
from quarterdeck.engine.api.text import visible
from quarterdeck.engine.slurm.quoting import quoted


def read_whole(cwd: str, file: str, option: str) -> bytes:
    data = read_file(cwd, file, f"check the path after {option}")
    if len(data) > limits.ENVIRONMENT_BYTES:
        raise InvalidError(
            f"{visible(file)} is larger than {limits.ENVIRONMENT_BYTES >> 20} MiB",
            f"check the path after {option}",
        )
    return data


def read_file(cwd: str, file: str, remedy: str) -> bytes:
    """At most a byte more than a script may have, since it could be /dev/zero."""
    try:
        with open(os.path.join(cwd, file), "rb") as opened:
            return opened.read(limits.SCRIPT_BYTES + 1)
    except OSError as error:
        raise InvalidError(f"can't read {visible(file)}: {error.strerror}", remedy) from None
    except ValueError:
        raise InvalidError(f"{quoted(file)} can't be a file's name", remedy) from None
