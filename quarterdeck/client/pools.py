"""Pools of nodes, from Python."""

from __future__ import annotations

import math
import os
import shlex
from collections.abc import Iterator, Sequence
from datetime import timedelta

from quarterdeck.client.connection import Connection, warn
from quarterdeck.client.published import Fields, plain_rows
from quarterdeck.engine.api.errors import (
    DeniedError,
    InvalidError,
    QuarterdeckError,
    UnsupportedError,
)
from quarterdeck.engine.api.home import Home
from quarterdeck.engine.api.pools import ListPools, PausePools, ResetPoolCosts, ResumePools
from quarterdeck.engine.api.request import Outcome
from quarterdeck.engine.api.text import nearest


class Pools:
    """As `qdeck pool` lists, declares and steers them."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def __iter__(self) -> Iterator[Fields]:
        return iter(plain_rows(self._connection.ask(ListPools()).rows))

    def add(
        self,
        provider: str,
        name: str | None = None,
        *,
        options: str | Sequence[str] = (),
        **settings: object,
    ) -> None:
        """Put a pool into the cluster file, and start to use it.

        `settings` are the options of `qdeck pool add`, as in `max_nodes=8`. Each takes text, a
        number, a timedelta, a path or a list of names. `options` go to sbatch or qsub.
        """
        from quarterdeck.engine.runtime.pools.declaring import KEYS, add_pool

        provider = provider.lower()
        spelt = {"name": name or provider, "provider": provider}
        for key, value in settings.items():
            if key not in KEYS:
                close = nearest(key, (*KEYS, "options"))
                offer = f"; did you mean {close!r}?" if close else ""
                raise TypeError(f"unexpected keyword argument {key!r}{offer}")
            if value is not None:
                spelt[key] = _spelt(key, KEYS[key][0], value)
        if options:
            spelt["options"] = options if isinstance(options, str) else shlex.join(options)
        outcome, warnings = add_pool(self._home("add"), spelt, lambda: self._connection.backend)
        warn(warnings)
        _raise_errors(outcome)

    def remove(self, *names: str) -> None:
        """Take them out of the cluster file. Each node goes once its jobs have ended."""
        from quarterdeck.engine.runtime.pools.declaring import remove_pools

        if not names:
            raise InvalidError("no pool is named", "name at least one")
        _raise_errors(remove_pools(self._home("remove"), names, self._connection.backend))

    def pause(self, *names: str) -> None:
        """Request no more nodes from them."""
        self._connection.do(PausePools(names))

    def resume(self, *names: str) -> None:
        self._connection.do(ResumePools(names))

    def reset(self, *names: str) -> None:
        """Count their cost from zero, for a new budget."""
        self._connection.do(ResetPoolCosts(names))

    def _home(self, verb: str) -> Home:
        """That of the cluster file, if this process is the one to write it."""
        connection, command = self._connection, f"qdeck pool {verb}"
        if connection.slurm:
            raise UnsupportedError("pools need Quarterdeck's own engine", "give slurm=False")
        if host := connection.host:
            raise UnsupportedError(f"the cluster file is on {host}", f"run `{command}` there")
        if connection.home.shared:  # The command becomes the engine's user for good.
            cause = "a shared cluster's file is changed as the engine's user"
            raise DeniedError(cause, f"run `sudo {command}`")
        return connection.home


def _spelt(key: str, kind: str, value: object) -> str:
    """As on the command line, where `kind` stands for the value."""
    if kind == "TIME" and isinstance(value, timedelta):
        return f"{math.ceil(value.total_seconds())}s"
    if kind in ("TIME", "SIZE") and isinstance(value, int | float):
        example = f"{value}{'m' if kind == 'TIME' else 'G'}"
        raise TypeError(f"{key} needs a unit: give text such as {example!r}")
    if kind in ("LIST", "HOSTS") and isinstance(value, list | tuple):
        return ",".join(value)
    if isinstance(value, os.PathLike):
        path = os.fsdecode(value)
        return shlex.quote(os.path.abspath(path)) if kind.startswith("COMMAND") else path
    if isinstance(value, str | int | float):
        return f"{value:.9f}".rstrip("0").rstrip(".") if isinstance(value, float) else str(value)
    raise TypeError(f"{key} can't be a {type(value).__name__}: give text, as to `qdeck pool add`")


def _raise_errors(outcome: Outcome) -> None:
    if outcome.errors:
        raise QuarterdeckError("; ".join(outcome.errors))
