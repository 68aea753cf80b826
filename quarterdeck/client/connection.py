"""The way to a cluster, here or on another host, and what jobs inherit from this end of it."""

from __future__ import annotations

import inspect
import os
import warnings
import weakref
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Protocol, cast

from quarterdeck.engine.api.backend import Backend
from quarterdeck.engine.api.client import EngineClient
from quarterdeck.engine.api.errors import InvalidError, QuarterdeckError
from quarterdeck.engine.api.finding_slurm import is_on_slurm
from quarterdeck.engine.api.home import Home
from quarterdeck.engine.api.remote.client import RemoteClient
from quarterdeck.engine.api.remote.route import Route
from quarterdeck.engine.api.request import Outcome, Reply, Request
from quarterdeck.engine.api.submission import Submit
from quarterdeck.engine.tasks import sending


class _Login(Protocol):
    """What a login to the cluster's host has, which is made when it is first needed."""

    @property
    def environ(self) -> Mapping[str, str]: ...

    @property
    def folder(self) -> str: ...


class Connection:
    def __init__(
        self, host: str | None, home: str | os.PathLike[str] | None, slurm: bool | None
    ) -> None:
        if home and (host or slurm):
            other = "host" if host else "slurm"
            raise InvalidError("a `home` is an engine's, here", f"give it or `{other}`, not both")
        self.host = None if home else host or os.environ.get("QDECK_HOST")
        self.home = Home.at(os.fspath(home)) if home else Home.find()
        self.slurm = (is_on_slurm() and not home) if slurm is None else slurm
        self.backend: Backend
        self._login: Callable[[], _Login] | None = None
        if self.slurm:
            from quarterdeck.client.on_slurm import WithProgress, login_to, slurm_backend

            login = login_to(self.host, os.getcwd())
            weakref.finalize(self, login.close)
            self.backend = WithProgress(slurm_backend(login))
            self._login = (lambda: cast(_Login, login)) if self.host else None
        elif self.host:
            self.backend = remote = RemoteClient(Route(self.host), os.getcwd())
            self._login = lambda: remote.greeting
        else:
            self.backend = EngineClient(self.home)
        self.closed = False
        self._holders: set[object] = set()

    @property
    def environ(self) -> dict[str, str]:
        """From another host, a job gets the variables of a login to the cluster's."""
        return dict(self._login().environ if self._login else os.environ)

    @property
    def folder(self) -> str:
        """The working folder, as the cluster names it."""
        return self._login().folder if self._login else os.getcwd()

    def ask(self, request: Request[Reply]) -> Reply:
        return self.backend.ask(request)

    def do(self, request: Request[Outcome]) -> None:
        """It acts on each job or node that it can, and raises if there is one that it can't."""
        raise_errors(self.ask(request))

    def submit(self, request: Submit) -> str:
        receipt = sending.submit(self.backend, request)
        warn(receipt.warnings)
        return receipt.id

    def for_holding(self) -> tuple[Backend, Callable[[], None]]:
        """A backend to hold a job through, and what to call afterwards.

        An interrupted request closes its socket, which the engine would take for the holder's
        death. So a holder has sockets of its own. Over ssh they are the bridge's, and safe.
        """
        if not isinstance(self.backend, RemoteClient):
            own = EngineClient(self.home)
            return own, own.close
        self._holders.add(holder := object())
        return self.backend, partial(self._let_go, holder)

    def close(self) -> None:
        """The link to a host stays until its holders are done."""
        self.closed = True
        self._let_go(None)

    def _let_go(self, holder: object) -> None:
        self._holders.discard(holder)
        if self.closed and not self._holders:
            self.backend.close()


def raise_errors(outcome: Outcome) -> None:
    if outcome.errors:
        raise QuarterdeckError("; ".join(outcome.errors))


def warn(sentences: Iterable[str]) -> None:
    """As from the user's line that called the API."""
    level, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    for sentence in sentences:
        warnings.warn(sentence, stacklevel=level)
