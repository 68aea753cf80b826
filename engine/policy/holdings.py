"""The running allocations as vectors, kept from pass to pass so that only changes cost anything."""

from __future__ import annotations

from operator import add, sub

from quarterdeck.engine.core.allocations import Allocation
from quarterdeck.engine.core.quotas import NOTHING, Use
from quarterdeck.engine.core.rules import Scope
from quarterdeck.engine.core.state import State
from quarterdeck.engine.policy.layout import CPUS, MEMORY, Layout

ESTIMATE_S = 3600
"""How long a job with no time limit is expected to run. It doubles whenever it is outlived."""


def expected_end(allocation: Allocation, now: int) -> int:
    """By its limit, if it has one. A suspended one is taken to continue now."""
    elapsed_s, run_s = allocation.run_s(now), allocation.limit_s
    if run_s is None:
        run_s = ESTIMATE_S << (elapsed_s // ESTIMATE_S).bit_length()
    end = now + run_s - elapsed_s
    if allocation.ends_by is not None:
        end = min(end, allocation.ends_by)
    return max(end, now + 1)


def use_of(layout: Layout, pool: list[int], nodes: int) -> Use:
    return 1, pool[CPUS], pool[MEMORY], pool[layout.all_gpus], nodes


class Holding:
    __slots__ = ("allocation", "pool", "rows", "sure_end", "vectors")

    def __init__(self, layout: Layout, allocation: Allocation) -> None:
        self.allocation = allocation
        self.rows = [layout.rows[share.node] for share in allocation.shares]
        self.vectors = [layout.vector(share) for share in allocation.shares]
        plain = allocation.suspended_at is None
        if not plain:
            self.vectors = [[0, *vector[1:]] for vector in self.vectors]
        self.pool = layout.pooled(self.vectors, allocation.licenses)
        self.sure_end = 0
        """Its `expected_end` for as long as that is in the future, or 0 if it moves with time."""
        if plain and allocation.limit_s is not None and allocation.ends_by is None:
            self.sure_end = allocation.start_time + allocation.suspended_s + allocation.limit_s


class Holdings:
    def __init__(self, state: State, layout: Layout) -> None:
        self._state, self._layout = state, layout
        self.each: dict[int, Holding] = {}
        self.suspended: dict[int, Holding] = {}
        self.free_pool = self._pool = layout.pool
        self.free_grid = layout.total.copy()
        self.used: dict[Scope, Use] = {}
        """Of each limit. A suspended job counts in full, since it continues without asking."""

    def catch_up(self) -> None:
        live, each = self._state.allocations, self.each
        for holding in [
            old for number, old in each.items() if live.get(number) is not old.allocation
        ]:
            del each[holding.allocation.id]
            self.suspended.pop(holding.allocation.id, None)
            self._count(holding, -1)
        if len(each) < len(live):
            for number in sorted(live.keys() - each.keys()):
                holding = each[number] = Holding(self._layout, live[number])
                if holding.allocation.suspended_at is not None:
                    self.suspended[number] = holding
                self._count(holding, 1)
        self.free_pool = self._pool
        if not self._layout.single and self.free_grid.min(initial=0) < 0:
            # A node that has shrunk under its jobs must not take from what the others have free.
            lacking = (-self.free_grid).clip(0).sum(axis=1).tolist()
            self.free_pool = list(map(add, self._pool, self._layout.pooled([lacking], ())))

    def _count(self, holding: Holding, sign: int) -> None:
        layout, allocation = self._layout, holding.allocation
        self._pool = list(map(sub if sign > 0 else add, self._pool, holding.pool))
        if not layout.single:
            for row, vector in zip(holding.rows, holding.vectors, strict=True):
                self.free_grid[:, row] -= [sign * amount for amount in vector]
        for scope in self._state.rules.scopes(allocation.owner, allocation.partition):
            _, _, *rest = use_of(layout, holding.pool, len(holding.rows))
            use = 1, sum(share.cpus for share in allocation.shares), *rest
            self.used[scope] = tuple(
                map(add if sign > 0 else sub, self.used.get(scope, NOTHING), use)
            )
