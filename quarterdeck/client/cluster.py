"""A cluster: submitting to it, looking at it, and running it."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterable, Mapping
from itertools import islice
from types import TracebackType
from typing import TYPE_CHECKING, Self, Unpack

from quarterdeck.client import queries, requests, words
from quarterdeck.client.books import Entries
from quarterdeck.client.calls import Function
from quarterdeck.client.connection import Connection
from quarterdeck.client.graph import Command, Graph, Variant, words_of
from quarterdeck.client.job import Job
from quarterdeck.client.options import Options, Path, each
from quarterdeck.client.pools import Pools
from quarterdeck.client.published import Fields, plain_record, plain_rows
from quarterdeck.client.sweeps import Grid, Sweep
from quarterdeck.engine.api import paging
from quarterdeck.engine.api.audit import ReadAudit, latest_entries
from quarterdeck.engine.api.books import Book
from quarterdeck.engine.api.daemon import Reload
from quarterdeck.engine.api.errors import InvalidError
from quarterdeck.engine.api.exec import LONGEST_S, Exec
from quarterdeck.engine.api.jobs import ListJobs
from quarterdeck.engine.api.nodes import DeclareLost, Drain, ListGpus, ListNodes, Resume
from quarterdeck.engine.api.priorities import ListPriorities, Shares
from quarterdeck.engine.api.reports import Question, Subject, chosen, names_in
from quarterdeck.engine.api.reservations import ListReservations, Reserve, Unreserve
from quarterdeck.engine.api.spec import Repeat, ReservationSpec
from quarterdeck.engine.api.submission import Fits, Preview
from quarterdeck.engine.api.task_views import GetProgress
from quarterdeck.engine.slurm.moments import parse_deadline, parse_moment
from quarterdeck.wire.record import Record

if TYPE_CHECKING:
    from pandas import DataFrame


class Cluster:
    """The cluster that `qdeck` would use, or another. Threads may share it.

    A method does what the command of its name does, and returns what that prints with --json.
    """

    accounts: Entries
    users: Entries
    qos: Entries
    budgets: Entries
    pools: Pools

    def __init__(
        self, host: str | None = None, *, home: Path | None = None, slurm: bool | None = None
    ) -> None:
        """`host` is as for `qdeck --host`, `home` as QDECK_HOME, and `slurm` as `qdeck --slurm`."""
        self._connection = connection = Connection(host, home, slurm)
        self.accounts = Entries(connection, Book.ACCOUNTS)
        self.users = Entries(connection, Book.USERS)
        self.qos = Entries(connection, Book.QOS)
        self.budgets = Entries(connection, Book.BUDGETS)
        self.pools = Pools(connection)

    def submit(
        self,
        work: Command | Path | Callable[..., object] | Graph,
        *,
        array: int | None = None,
        rows: Iterable[Mapping[str, object]] | DataFrame | None = None,
        grid: Grid | None = None,
        variants: Iterable[Variant] = (),
        throttle: int | None = None,
        keep_open: bool = False,
        **options: Unpack[Options],
    ) -> Job:
        """Submit a command, a job script, a function or a graph. The job outlives this process.

        With `array`, `rows` or `grid` it is an array: `{name}` in a command becomes each task's
        value, and a function is called with the values as keywords.
        """
        connection, sent, sweep = self._connection, _as_sent(work), Sweep(array, rows, grid)
        order = requests.Order(sweep, list(variants), throttle, keep_open, options)
        id = connection.submit(requests.for_work(connection, sent, order))
        return Job(connection, id, sent if isinstance(sent, Function) else None)

    def preview(
        self,
        work: Command | Path | Callable[..., object] | Graph,
        *,
        array: int | None = None,
        rows: Iterable[Mapping[str, object]] | DataFrame | None = None,
        grid: Grid | None = None,
        variants: Iterable[Variant] = (),
        throttle: int | None = None,
        keep_open: bool = False,
        **options: Unpack[Options],
    ) -> Fields:
        """When it would start if it were submitted, as `submit --test-only` says."""
        sweep = Sweep(array, rows, grid)
        order = requests.Order(sweep, list(variants), throttle, keep_open, options)
        request = requests.for_work(self._connection, _as_sent(work), order)
        return plain_record(self._connection.ask(Preview(request.spec)))

    def job(self, id: int | str) -> Job:
        """One that was submitted earlier, from anywhere, whether or not it has ended."""
        return Job(self._connection, self._connection.ask(GetProgress(str(id))).id)

    # Listings.

    def jobs(
        self, filter: str = "", *, all: bool = False, sort: str = "", limit: int | None = None
    ) -> list[Fields]:
        """Those that run or wait, and with `all` those that have ended too."""
        listing = ListJobs(filter, sort, ended_within_s=None if all else 0)
        return _first(limit, paging.all_jobs(self._connection.backend, listing))

    def nodes(self, filter: str = "", *, sort: str = "", limit: int | None = None) -> list[Fields]:
        listing = ListNodes(words.node_filter(filter.split(), "name"), sort)
        return _first(limit, paging.all_nodes(self._connection.backend, listing))

    def gpus(self, filter: str = "", *, sort: str = "", limit: int | None = None) -> list[Fields]:
        listing = ListGpus(words.node_filter(filter.split(), "node"), sort)
        return _first(limit, paging.all_gpus(self._connection.backend, listing))

    def priority(self, filter: str = "", *, limit: int | None = None) -> list[Fields]:
        """Waiting jobs in order, with the terms of their priority."""
        listing = ListPriorities(words.priority_filter(filter.split()))
        return _first(limit, paging.all_priorities(self._connection.backend, listing))

    def shares(self) -> list[Fields]:
        return plain_rows(self._connection.ask(Shares()).rows)

    def fits(self, partition: str | None = None) -> list[Fields]:
        """The room that a job could have at once."""
        return plain_rows(map(queries.gap_fields, self._connection.ask(Fits(partition)).rows))

    def reservations(self) -> list[Fields]:
        return plain_rows(self._connection.ask(ListReservations()).rows)

    # Records and reports.

    def events(self, subject: Job | str | None = None, *, limit: int | None = 100) -> list[Fields]:
        """The latest, of a job, a node or the whole cluster."""
        query = queries.events_query(next(iter(each(subject)), None), limit)
        return plain_rows(self._connection.ask(query).rows)

    def audit(
        self,
        text: str = "",
        *,
        user: str | None = None,
        action: str | None = None,
        refused: bool | None = None,
        since: str | None = None,
        until: str | None = None,
        limit: int | None = 100,
    ) -> list[Fields]:
        query = ReadAudit(user, action, refused, text, *queries.audit_span(since, until))
        return plain_rows(latest_entries(self._connection.ask, query, limit or None))

    def power(
        self, *, last: str = "1d", ahead: str | None = None, limit: int | None = 10
    ) -> Fields:
        return plain_record(self._connection.ask(queries.power_query(last, ahead, limit)))

    def report(
        self,
        subject: str = "use",
        *,
        by: str | Iterable[str] = (),
        period: str | None = None,
        since: str | None = None,
        until: str | None = None,
        users: str | Iterable[str] = (),
        accounts: str | Iterable[str] = (),
        partitions: str | Iterable[str] = (),
        time_zone: str | None = None,
        prices: Path | None = None,
    ) -> DataFrame:
        """The rows that `qdeck report` would export."""
        from quarterdeck.engine.config.price_list import read_price_list
        from quarterdeck.engine.reports.report import make_report

        if subject.lower() == "capacity":
            raise InvalidError("the capacity report is no one table", "call `capacity()`")
        kind = Subject(chosen(subject, (*Subject,), "report"))
        if prices and kind is not Subject.CHARGEBACK:
            raise InvalidError("`prices` is for the chargeback report", "leave it out")
        price_list = read_price_list(os.fspath(prices)) if prices else None
        only = names_in(users), names_in(accounts), names_in(partitions)
        zone = time_zone or (price_list.time_zone if price_list else None)
        question = Question(kind, names_in(by), period, since, until, *only, zone)
        return make_report(self._connection.backend, question, price_list).table

    def capacity(
        self,
        *,
        more: str = "25%",
        period: str | None = None,
        since: str | None = None,
        until: str | None = None,
        partitions: str | Iterable[str] = (),
        time_zone: str | None = None,
    ) -> Fields:
        """As `qdeck report capacity`: what was full, and what more of it would buy."""
        from quarterdeck.engine.sim.replay.capacity import capacity_report

        only = names_in(partitions)
        question = Question(Subject.USE, (), period, since, until, (), (), only, time_zone)
        return plain_record(capacity_report(self._connection.backend, question, more).for_json())

    # Nodes. Each is a name, a host list or NODE:GPU.

    def drain(self, *nodes: str, reason: str = "", deadline: str | None = None) -> None:
        when = None if deadline is None else parse_deadline(deadline)
        self._connection.do(Drain(words.node_names(nodes), reason, when))

    def resume(self, *nodes: str, force: bool = False) -> None:
        self._connection.do(Resume(words.node_names(nodes), force))

    def lost(self, *nodes: str) -> None:
        """Be sure that they are off: if they are only out of reach, a job may run twice at once."""
        self._connection.do(DeclareLost(words.node_names(nodes)))

    def exec(
        self, nodes: str, command: Command, *, timeout: float = 60, max_output_kib: int = 64
    ) -> list[Fields]:
        """Run it on a host list, or on "all". Nodes with equal output are grouped."""
        limits = math.ceil(min(timeout, LONGEST_S + 1)), max_output_kib << 10
        request = Exec(words.nodes_or_all(nodes), words_of(command), *limits)
        return plain_rows(self._connection.ask(request).groups)

    def reserve(
        self,
        name: str,
        *,
        nodes: str,
        duration: str,
        start: str = "now",
        repeat: str | None = None,
        users: str | Iterable[str] = (),
        accounts: str | Iterable[str] = (),
        maintenance: bool = False,
    ) -> None:
        reservation = ReservationSpec(
            name=name,
            nodes=words.nodes_or_all(nodes) or (),
            start=parse_moment(start),
            duration_s=words.reserved_s(duration),
            repeat=Repeat(chosen(repeat, (*Repeat,), "repeat")) if repeat else None,
            users=tuple(name for one in each(users) for name in words.some_names(one)),
            accounts=tuple(name for one in each(accounts) for name in words.some_names(one)),
            maintenance=maintenance,
        )
        self._connection.do(Reserve(reservation))

    def unreserve(self, *names: str) -> None:
        self._connection.do(Unreserve(tuple(dict.fromkeys(names))))

    def reload(self) -> None:
        """Apply a changed cluster file, whole or not at all."""
        self._connection.do(Reload())

    def close(self) -> None:
        """Jobs go on."""
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.close()

    def __repr__(self) -> str:
        host, home = self._connection.host, self._connection.home
        if self._connection.slurm:
            return f"Cluster({host!r}, slurm=True)" if host else "Cluster(slurm=True)"
        return f"Cluster({host!r})" if host else f"Cluster(home={home.config_dir!r})"


def _as_sent(
    work: Command | Path | Callable[..., object] | Graph,
) -> Command | Path | Function | Graph:
    return Function(work) if callable(work) else work


def _first(limit: int | None, rows: Iterable[Record]) -> list[Fields]:
    return plain_rows(islice(rows, limit or None))
