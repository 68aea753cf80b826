"""The books, the audit log and archived scripts."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from quarterdeck.engine.api import books as api
from quarterdeck.engine.api.audit import MOST_ENTRIES, AuditEntries, ReadAudit
from quarterdeck.engine.api.books import Book, BudgetState, Origin
from quarterdeck.engine.api.errors import NotFoundError
from quarterdeck.engine.config.settings import settings_of
from quarterdeck.engine.control.engine import Engine
from quarterdeck.engine.core.books import by_key, filed_books, key_of
from quarterdeck.engine.core.budgets import FOR_EVER
from quarterdeck.engine.core.cluster import ROOT, Account, Cluster
from quarterdeck.engine.core.names import storable, unknown
from quarterdeck.engine.views.site import limit_of

_SEARCHED_ENTRIES = 100_000
"""By one request, so that a search of a long log holds nobody up."""

_Head = tuple[str, Origin, dict[str, str]]


def book_answers(engine: Engine) -> dict[type, Callable[[Any, str], Any]]:
    return {
        api.ListAccounts: lambda query, _: _accounts(engine.state.cluster, query.names),
        api.ListUsers: lambda query, _: _users(engine.state.cluster, query.names),
        api.ListQos: lambda query, _: _qos(engine.state.cluster, query.names),
        api.ListBudgets: lambda query, _: _budgets(engine, query.names),
        api.ReadScript: lambda query, _: _script(engine, query.id),
        ReadAudit: lambda query, _: _audit(engine, query),
    }


def _chosen(cluster: Cluster, book: Book, names: Sequence[str]) -> dict[Any, _Head]:
    items, filed = by_key(cluster, book), by_key(filed_books(cluster), book)
    chosen = {}
    for key, name in ({key_of(book, name): name for name in names} or items).items():
        if key not in items:
            raise NotFoundError(*unknown(book.noun, name, [each.name for each in items.values()]))
        item, default = items[key], cluster.qos[:1] == (items[key],)
        same = filed.get(key) == item and default == (filed_books(cluster).qos[:1] == (item,))
        origin = Origin.FILE if same else Origin.AMENDED if key in filed else Origin.COMMAND
        chosen[item] = item.name, origin, settings_of(item, default=default)
    return chosen


def _accounts(cluster: Cluster, names: Sequence[str]) -> api.AccountList:
    chosen = _chosen(cluster, Book.ACCOUNTS, names)
    below, members = defaultdict[str, list[Account]](list), defaultdict[str, list[str]](list)
    for account in sorted(cluster.accounts, key=lambda each: each.name.lower()):
        below[account.parent].append(account)
    for user in cluster.users:
        for name in user.accounts:
            members[name].append(user.name)

    def walk(parent: str, depth: int) -> Iterator[api.AccountRow]:
        for each in below[parent]:
            if each in chosen:
                yield api.AccountRow(
                    *chosen[each],
                    parent=parent,
                    depth=depth,
                    shares=each.shares,
                    qos=each.qos,
                    coordinators=each.coordinators,
                    users=tuple(sorted(members[each.name])),
                    limits=limit_of(each.limits),
                    user_limits=limit_of(each.user_limits),
                )
            yield from walk(each.name, depth + 1)

    return api.AccountList(tuple(walk(ROOT, 0)))


def _users(cluster: Cluster, names: Sequence[str]) -> api.UserList:
    rows = (
        api.UserRow(*head, accounts=each.accounts, shares=each.shares, limits=limit_of(each.limits))
        for each, head in _chosen(cluster, Book.USERS, names).items()
    )
    return api.UserList(tuple(sorted(rows, key=lambda row: row.name)))


def _qos(cluster: Cluster, names: Sequence[str]) -> api.QosList:
    rows = (
        api.QosRow(
            *head,
            default=each == cluster.qos[0],
            priority=each.priority,
            max_time_s=each.max_time_s,
            usage_factor=each.usage_factor,
            preempts=each.preemption.preempts,
            limits=limit_of(each.limits),
            user_limits=limit_of(each.user_limits),
        )
        for each, head in _chosen(cluster, Book.QOS, names).items()
    )
    return api.QosList(tuple(rows))


def _budgets(engine: Engine, names: Sequence[str]) -> api.BudgetList:
    chosen = _chosen(engine.state.cluster, Book.BUDGETS, names)
    rows = (
        api.BudgetRow(
            *chosen[tally.budget],
            account=tally.budget.account,
            user=tally.budget.user,
            period=tally.budget.period,
            state=engine.state.budget_states.get(tally.budget.name, BudgetState.OK),
            allowances=tuple(each.allowance for each in measured),
            since=tally.since or None,
            renews=None if tally.until == FOR_EVER else tally.until,
        )
        for tally, measured in engine.budgets.measure(*chosen)
    )
    return api.BudgetList(tuple(sorted(rows, key=lambda row: row.name.lower())))


def _script(engine: Engine, name: str) -> api.Script:
    chosen, specs = engine.recorder.find(name), engine.store.specs
    if script := specs.get(chosen.job.spec).script:
        return api.Script(script)
    specs.refuse_erased(chosen.job)
    raise NotFoundError(f"job {chosen.label} has no script", f"see `qdeck show {chosen.label}`")


def _audit(engine: Engine, query: ReadAudit) -> AuditEntries:
    log, limit = engine.store.audit, max(1, min(query.limit, MOST_ENTRIES))
    words = {key: getattr(query, key) for key in ("user", "action", "containing")}
    times = {key: getattr(query, key) for key in ("since", "until")}
    query = query.replace(
        **{key: word and storable(word) for key, word in words.items()},
        **{key: time and max(0, min(time, FOR_EVER)) for key, time in times.items()},
    )
    ids = log.ids()
    stop = ids.stop if query.before_id is None else max(0, min(ids.stop, query.before_id))
    among = range(ids.start, stop)[-_SEARCHED_ENTRIES:]
    rows = log.latest(query, among, limit + 1)
    if len(rows) > limit:
        return AuditEntries(tuple(rows[:limit][::-1]), rows[limit - 1].id)
    return AuditEntries(tuple(rows[::-1]), among.start if among.start > ids.start else None)
