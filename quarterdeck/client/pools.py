"""Pools of nodes, from Python."""

from __future__ import annotations

import math
import os
import shlex
from collections.abc import Iterator, Sequence
from datetime import timedelta
from numbers import Integral, Real
from typing import TypedDict, Unpack

from quarterdeck.client.connection import Connection, raise_errors, warn
from quarterdeck.client.options import Path, refuse_unknown
from quarterdeck.client.published import Fields, plain_rows
from quarterdeck.engine.api.errors import InvalidError, NotFoundError, UnsupportedError
from quarterdeck.engine.api.home import Home
from quarterdeck.engine.api.pools import ListPools, PausePools, ResetPoolCosts, ResumePools
from quarterdeck.engine.api.text import instead

_Time = str | timedelta


class PoolSettings(TypedDict, total=False):
    """The options of `qdeck pool add`, and as `options` what follows `--` there."""

    cpus: int
    memory: str
    gpus: int | str
    time: _Time
    max_nodes: int
    max_queued: int
    nodes_per_job: int
    idle_timeout: _Time
    request_after: _Time
    partitions: Sequence[str]
    features: Sequence[str]
    price: float
    budget: float
    address: str
    port: int
    setup: str
    python: Path
    agent_dir: Path
    names: Sequence[str]
    start: Path
    stop: Path
    list: Path
    boot_time: _Time
    boot_timeout: _Time
    options: Sequence[str]


class Pools:
    """As `qdeck pool` lists, declares and steers them."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def __iter__(self) -> Iterator[Fields]:
        return iter(plain_rows(self._connection.ask(ListPools()).rows))

    def __getitem__(self, name: str) -> Fields:
        pools = {row["name"]: row for row in self}
        if name not in pools:
            raise NotFoundError(f"there is no pool {name!r}", instead(name, pools))
        return pools[name]

    def __contains__(self, name: str) -> bool:
        return any(row["name"] == name for row in self)

    def add(self, provider: str, name: str | None = None, **settings: Unpack[PoolSettings]) -> None:
        """Put a pool into the cluster file, and start to use it."""
        from quarterdeck.engine.runtime.pools.declaring import KEYS, add_pool

        refuse_unknown(settings, PoolSettings.__optional_keys__)
        provider = provider.lower()
        spelt = {"name": name or provider, "provider": provider}
        for key, value in settings.items():
            if text := _spelt(key, KEYS[key][0] if key in KEYS else "WORDS", value):
                spelt[key] = text
        outcome, warnings = add_pool(self._home(), spelt, lambda: self._connection.backend)
        warn(warnings)
        raise_errors(outcome)

    def remove(self, *names: str) -> None:
        """Take them out of the cluster file. Each node goes once its jobs have ended."""
        from quarterdeck.engine.runtime.pools.declaring import remove_pools

        if not names:
            raise InvalidError("no pool is named", "name at least one")
        raise_errors(remove_pools(self._home(), names, self._connection.backend))

    def pause(self, *names: str) -> None:
        """Request no more nodes from them."""
        self._connection.do(PausePools(names))

    def resume(self, *names: str) -> None:
        self._connection.do(ResumePools(names))

    def reset(self, *names: str) -> None:
        """Count their cost from zero, for a new budget."""
        self._connection.do(ResetPoolCosts(names))

    def _home(self) -> Home:
        """That of the cluster file, if this process is the one to write it."""
        from quarterdeck.engine.runtime.pools.declaring import check_own_file

        connection = self._connection
        if connection.slurm:
            raise UnsupportedError("pools need Quarterdeck's own engine", "give slurm=False")
        check_own_file(connection.home, connection.host)
        return connection.home


def _spelt(key: str, kind: str, value: object) -> str:
    """As on the command line, where `kind` stands for the value. Empty if it is left out."""
    match value:
        case None | str():
            return value or ""
        case bool():
            pass
        case timedelta() if kind == "TIME":
            return f"{math.ceil(value.total_seconds())}s"
        case Real() if kind in ("TIME", "SIZE"):
            example = f"{value}{'m' if kind == 'TIME' else 'G'}"
            raise TypeError(f"{key} needs a unit: give text such as {example!r}")
        case Integral():
            return str(value)
        case Real():
            return f"{float(value):.9f}".rstrip("0").rstrip(".")
        case os.PathLike():
            path = os.fsdecode(value)
            return shlex.quote(os.path.abspath(path)) if kind.startswith("COMMAND") else path
        case list() | tuple() if kind in ("LIST", "HOSTS", "WORDS"):
            return (shlex.join if kind == "WORDS" else ",".join)(map(str, value))
    raise TypeError(f"{key} can't be a {type(value).__name__}: give text, as to `qdeck pool add`")
