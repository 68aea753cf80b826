"""For clients on the engine's host: putting a pool into the cluster file, and taking one out."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping

from quarterdeck.engine.api.backend import Backend
from quarterdeck.engine.api.daemon import Reload
from quarterdeck.engine.api.errors import DeniedError, InvalidError, NotFoundError, UnsupportedError
from quarterdeck.engine.api.finding_slurm import has_slurm
from quarterdeck.engine.api.home import Home
from quarterdeck.engine.api.pools import ListPools
from quarterdeck.engine.api.request import Outcome
from quarterdeck.engine.config.pool_file import PoolFile
from quarterdeck.engine.config.pools import ONLY_FOR
from quarterdeck.engine.config.reader import read_cluster

KEYS = {
    "cpus": ("N", "of each node; else Slurm gives whole ones"),
    "memory": ("SIZE", "of each node, such as 64G"),
    "gpus": ("[MODEL:]N", "of each node"),
    "time": ("TIME", "each batch job's limit; 1h if left out"),
    "max_nodes": ("N", "4 for Slurm and PBS if left out"),
    "max_queued": ("N", "requests that may wait at once"),
    "nodes_per_job": ("N", "the most that one Slurm job asks for"),
    "idle_timeout": ("TIME", "then a node is given back; 5m if left out"),
    "request_after": ("TIME", "a job has waited so long for a node"),
    "partitions": ("LIST", "of this cluster, which the nodes join"),
    "features": ("LIST", "for jobs' --constraint"),
    "price": ("AMOUNT", "of one node for an hour"),
    "budget": ("AMOUNT", "in all; nodes go in time to keep to it"),
    "address": ("HOST", "of this machine, where agents dial in"),
    "port": ("PORT", "where agents dial in; else any free one"),
    "setup": ("COMMANDS", "run in each batch job first, such as 'module load python'"),
    "python": ("PATH", "on the nodes"),
    "agent_dir": ("PATH", "on each node's own disk"),
    "names": ("HOSTS", "of an elastic pool's nodes"),
    "start": ("COMMAND", "starts the node $QDECK_NODE"),
    "stop": ("COMMAND", "stops it"),
    "list": ("COMMAND", "prints the names of those that run"),
    "boot_time": ("TIME", "for the plan; 1m if left out"),
    "boot_timeout": ("TIME", "after which another node is tried"),
}
"""Those of a [[pools]] table that a client offers, each with its kind of value and its help."""
_NUMBERS = ("N", "AMOUNT", "PORT")


def applies(key: str, provider: str) -> bool:
    return provider in ONLY_FOR.get(key, (provider,))


def check_own_file(home: Home, host: str | None) -> None:
    """For the console and Python. The command can become a shared engine's user, for good."""
    if host:
        raise UnsupportedError(f"the cluster file is on {host}", "run `qdeck pool` there")
    if home.shared:
        cause = "a shared cluster's file is changed as the engine's user"
        raise DeniedError(cause, "run `sudo qdeck pool` on its host")


def check_pool(home: Home, settings: Mapping[str, str]) -> None:
    """Raise what the cluster file's reader would. Nothing is written."""
    PoolFile(home.cluster_file).adding(_table(settings))


def add_pool(
    home: Home, settings: Mapping[str, str], connect: Callable[[], Backend]
) -> tuple[Outcome, list[str]]:
    """With warnings. `settings` has a name and a provider, and may have "options" and KEYS.

    It connects only once the file has the pool: with no file, this machine would become a node.
    """
    name, table = settings["name"], _table(settings)
    with PoolFile.held(home.cluster_file) as file, file.changed_to(file.adding(table)):
        if settings["provider"] == "slurm" and has_slurm():
            _try_on_slurm(home, name)
        backend = connect()
        outcome = backend.ask(Reload())
    done = [f"added pool {name} to {file.path}"]
    if not file.existed:
        done.append("that file has no nodes of its own, so no job runs on this machine")
    done += (each for each in outcome.done if "pool" not in each and "nothing" not in each)
    rows = backend.ask(ListPools()).rows
    warnings = [row.reason for row in rows if row.name == name and row.reason]
    return outcome.replace(done=tuple(done)), warnings


def remove_pool(home: Home, name: str, backend: Backend) -> Outcome:
    with PoolFile.held(home.cluster_file) as file:
        content = file.removing(name)
        backend.ask(ListPools())  # An engine that starts later would have no change to tell of.
        with file.changed_to(content):
            return backend.ask(Reload())


def remove_pools(home: Home, names: Iterable[str], backend: Backend) -> Outcome:
    """Each that there is. The others are its errors."""
    done, errors = list[str](), list[str]()
    for name in dict.fromkeys(names):
        try:
            outcome = remove_pool(home, name, backend)
        except NotFoundError as error:
            outcome = Outcome(errors=(str(error),))
        done += outcome.done
        errors += outcome.errors
    return Outcome(tuple(done), tuple(errors))


def _table(settings: Mapping[str, str]) -> dict[str, object]:
    table: dict[str, object] = dict(settings)
    for key, value in settings.items():
        if key in KEYS and KEYS[key][0] in _NUMBERS and re.fullmatch(r"\d{1,18}(\.\d+)?", value):
            table[key] = float(value) if "." in value else int(value)
    return table


def _try_on_slurm(home: Home, name: str) -> None:
    """A wrong partition is better told now than when work first waits for the pool."""
    from quarterdeck.engine.login.local import LocalLogin
    from quarterdeck.engine.runtime.pools.slurm import refusal

    pools = read_cluster(home.cluster_file).pools
    added = next(each for each in pools if each.name.lower() == name.lower())
    if said := refusal(added, LocalLogin()):
        remedy = "mend its options, or to keep them write the pool into the cluster file"
        raise InvalidError(f"Slurm would refuse the pool's jobs ({said})", remedy)
