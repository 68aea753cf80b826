"""Which of the submitter's variables a job gets: --export and --export-file."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping

from quarterdeck.engine.api.errors import InvalidError
from quarterdeck.engine.slurm.quoting import quoted


def exported(export: str, environ: Mapping[str, str]) -> dict[str, str]:
    """`export` is a list of ALL, NONE, NIL, NAME and NAME=VALUE. Quotes protect a comma."""
    items = [_unquoted(item) for item in re.findall(r"""(?:"[^"]*"|'[^']*'|[^,])+""", export)]
    keywords = {item.upper() for item in items} & {"ALL", "NONE", "NIL"}
    chosen = {
        name: value
        for name, value in environ.items()
        if "ALL" in keywords or name.startswith("SLURM_")
    }
    for item in items:
        name, equals, value = item.partition("=")
        if not name:
            raise InvalidError(f"--export: {quoted(item)} names no variable", "write NAME=VALUE")
        if equals:
            chosen[name] = _unquoted(value)
        elif name in environ:
            chosen[name] = environ[name]
    return chosen


def definitions(data: bytes) -> dict[str, str]:
    """NAME=VALUE entries with a NUL after each, as `env -0` prints them."""
    entries = (entry.partition("=") for entry in os.fsdecode(data).split("\0"))
    return {name: value for name, equals, value in entries if name and equals}


def _unquoted(text: str) -> str:
    return text[1:-1] if re.fullmatch(r""""[^"]*"|'[^']*'""", text) else text
