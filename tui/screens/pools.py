"""The pools, each with its cost, and below it its allocations."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from rich.text import Text

from quarterdeck.engine.api.pools import (
    PROVIDERS,
    AllocationRow,
    ListPools,
    PausePools,
    PoolRow,
    PoolState,
    ResetPoolCosts,
    ResumePools,
)
from quarterdeck.engine.api.text import moment, money, plural
from quarterdeck.engine.slurm.hostlist import compress
from quarterdeck.tui.actions import ACTIONS, key_of
from quarterdeck.tui.cells import advice, dash, joined, meter, plain, sentence
from quarterdeck.tui.screens.dialogs import Confirm
from quarterdeck.tui.screens.listing import ListScreen
from quarterdeck.tui.screens.menu import Item, Menu
from quarterdeck.tui.widgets.columns import Column
from quarterdeck.tui.widgets.rows import FetchedRows

_STATES = {
    PoolState.ACTIVE: ("● active", "good"),
    PoolState.BACKING_OFF: ("▲ backing off", "warn"),
    PoolState.PAUSED: ("‖ paused", "bad"),
    PoolState.SPENT: ("▲ spent", "warn"),
    PoolState.REMOVED: ("○ removed", "muted"),
    "queued": ("○ queued", "warn"),
    "starting": ("◌ starting", "info"),
    "running": ("● running", "good"),
    "ending": ("◐ ending", "muted"),
}
_PROVIDER_NOTES = {
    "slurm": "nodes from Slurm's batch jobs",
    "pbs": "nodes from PBS's batch jobs",
    "elastic": "machines that your commands start and stop",
    "manual": "nodes that join with `qdeck agent`",
}


class Line(NamedTuple):
    pool: PoolRow
    allocation: AllocationRow | None = None


def _name(line: Line) -> Text:
    if line.allocation:
        return plain(f"  {compress(line.allocation.nodes)}")
    return plain(line.pool.name, "bold")


def _state(line: Line) -> Text:
    return Text(*_STATES[(line.allocation or line.pool).state])


def _source(line: Line) -> Text:
    if line.allocation is None:
        return plain(line.pool.provider, "muted")
    return plain(f"job {line.allocation.job}", "muted") if line.allocation.job else Text()


def _nodes(line: Line) -> Text:
    pool = line.pool
    coming = f" +{pool.nodes_coming}" if pool.nodes_coming else ""
    return Text() if line.allocation else Text(f"{pool.nodes_up}{coming} of {pool.max_nodes}")


def _cost(line: Line) -> Text:
    cost = (line.allocation or line.pool).cost
    style = "muted" if line.allocation else ""
    return dash() if cost is None else plain(money(cost, line.pool.currency), style)


def _budget(line: Line) -> Text:
    pool = line.pool
    if line.allocation or pool.budget is None:
        return Text()
    return Text.assemble(meter(pool.cost, pool.budget, 8, "special"), f" {pool.budget:,.0f}")


class Pools(FetchedRows[Line]):
    def __init__(self) -> None:
        super().__init__(
            [
                Column("POOL", _name, least=10, most=32),
                Column("STATE", _state),
                Column("FROM", _source, rank=5),
                Column("NODES", _nodes, rank=1),
                Column("COST", _cost, right=True),
                Column("BUDGET", _budget, rank=2),
                Column("UNTIL", self._until, rank=4),
                Column("NOTE", self._note, least=10, most=120, rank=3),
            ]
        )

    async def fetch(self) -> Sequence[Line]:
        pools = (await self.app.ask(ListPools())).rows
        return [Line(pool, each) for pool in pools for each in (None, *pool.allocations)]

    def key(self, row: Line) -> object:
        return row.pool.name, row.allocation and row.allocation.nodes

    def title(self) -> Text:
        return Text("Pools", "bold accent")

    def when_none(self) -> Text:
        how = f" Press `{key_of('add_pool')}` to add one." * self.app.allows(ACTIONS["add_pool"])
        return advice(f"No pool gets nodes from Slurm, PBS or a cloud.{how}")

    def _until(self, line: Line) -> Text:
        ends_at = line.allocation and line.allocation.ends_at
        return Text(moment(ends_at, self.app.now) if ends_at else "")

    def _note(self, line: Line) -> Text:
        reason = (line.allocation or line.pool).reason
        return plain(reason, "muted" if line.allocation else "warn") if reason else Text()

    def details(self, row: Line) -> list[Text]:
        pool, held, now = row.pool, row.allocation, self.app.now
        size = plural(pool.max_nodes, "node") + f" of {pool.node_size}" * bool(pool.node_size)
        facts = (_name(Line(pool)), plain(f"up to {size}"), plain(", ".join(pool.partitions)))
        lines = [joined(facts)]
        if pool.price and pool.cost is not None:
            budget = "" if pool.budget is None else f" of {money(pool.budget, pool.currency)}"
            costs = (
                f"{money(pool.cost, pool.currency)}{budget} so far",
                f"{money(pool.cost_per_hour or 0, pool.currency)} an hour now",
                f"{money(pool.price, pool.currency)} a node",
            )
            lines.append(joined(map(plain, costs)))
        if held:
            hosts = plain(f"on {compress(held.hosts)}") if held.hosts else None
            asked = f"requested at {moment(held.requested_at, now)}"
            lines.append(joined((plain(compress(held.nodes), "bold"), asked, hosts)))
        if reason := (held or pool).reason:
            again = f" It tries again at {moment(pool.retry_at, now)}." if pool.retry_at else ""
            lines.append(plain(f"{sentence(reason).rstrip('.')}.{again}", "warn"))
        return lines

    def can_pause_pool(self) -> bool:
        return self._is(PoolState.ACTIVE, PoolState.BACKING_OFF, PoolState.SPENT)

    def can_resume_pool(self) -> bool:
        return self._is(PoolState.PAUSED, PoolState.BACKING_OFF)

    def do_pause_pool(self) -> None:
        assert self.selected
        self.app.command(PausePools((self.selected.pool.name,)))

    def do_resume_pool(self) -> None:
        assert self.selected
        self.app.command(ResumePools((self.selected.pool.name,)))

    def can_reset_pool(self) -> bool:
        return self.selected is not None and bool(self.selected.pool.cost)

    async def do_reset_pool(self) -> None:
        assert self.selected
        name, lines = self.selected.pool.name, self.details(Line(self.selected.pool))
        question, request = f"Count the cost of {name} from zero?", ResetPoolCosts((name,))
        await self.app.push_screen(Confirm(question, lines, lambda _: self.app.command(request)))

    # The cluster file.

    async def do_add_pool(self) -> None:
        from quarterdeck.tui.screens.pool_file import PoolForm, need_the_file

        need_the_file(self.app)

        def item(provider: str) -> Item:
            note = _PROVIDER_NOTES[provider]
            return Item(provider, lambda: self.app.push_screen(PoolForm(provider)), note)

        await self.app.push_screen(Menu("Add a pool", lambda: list(map(item, PROVIDERS))))

    def can_remove_pool(self) -> bool:
        return self.selected is not None and not self._is(PoolState.REMOVED)

    async def do_remove_pool(self) -> None:
        from quarterdeck.tui.screens.pool_file import need_the_file, remove_pool

        need_the_file(self.app)
        assert self.selected
        app, pool = self.app, self.selected.pool
        effect = Text("It leaves the cluster file, and each node goes once its jobs have ended.")
        remove = partial(app.attempt_soon, partial(remove_pool, app, pool.name))
        lines = [*self.details(Line(pool)), effect]
        await app.push_screen(Confirm(f"Remove pool {pool.name}?", lines, lambda _: remove()))

    def _is(self, *states: PoolState) -> bool:
        return self.selected is not None and self.selected.pool.state in states


class PoolsScreen(ListScreen):
    def __init__(self) -> None:
        super().__init__(Pools())
