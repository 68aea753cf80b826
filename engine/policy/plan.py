"""The plan: what is free, by time, node and resource.

It is kept at a bounded number of edges, each a real event time. Between two edges, resources are
only ever released, so the plan never promises more than there is.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from copy import copy

import numpy as np

from quarterdeck.engine.core.allocations import Allocation
from quarterdeck.engine.core.state import State
from quarterdeck.engine.policy.layout import Counts, Layout
from quarterdeck.engine.policy.placement import Need, Placement

ESTIMATE_S = 3600
"""How long a job with no time limit is expected to run. It doubles whenever it is outlived."""
MAX_EDGES = 128


def expected_end(allocation: Allocation, now: int) -> int:
    if allocation.limit_s is not None:
        return max(allocation.start_time + allocation.limit_s, now + 1)
    outlived = max(0, now - allocation.start_time) // ESTIMATE_S
    return max(allocation.start_time + (ESTIMATE_S << outlived.bit_length()), now + 1)


class Plan:
    def __init__(self, state: State, layout: Layout, now: int) -> None:
        self.now = now
        self.work = 0
        """Array cells read so far. Callers bound their effort by it, never by the clock."""
        # Rows of: time, node, then the amounts that come free.
        self._releases = [
            [expected_end(allocation, now), layout.rows[share.node], *layout.amounts(share)]
            for allocation in state.allocations.values()
            for share in allocation.shares
        ]
        self._sorted: Counts | None = None
        self.times = [now]
        self.free: Counts = layout.total[np.newaxis].copy()
        if self._releases:
            held = np.array(self._releases)
            np.subtract.at(self.free[0], held[:, 1], held[:, 2:])

    def copy(self) -> Plan:
        twin = copy(self)
        twin.times, twin.free, twin._releases = self.times[:], self.free.copy(), self._releases[:]
        return twin

    def fit_now(self, need: Need, limit_s: int | None) -> Placement | None:
        return self._fit_at(0, need, limit_s)

    def longest_now(self, need: Need) -> int | None:
        """For how many seconds the need could be met from now; None if for ever."""
        fits = need.fits(np.minimum.accumulate(self.free))
        return None if fits.all() else self.times[int(fits.argmin())] - self.now

    def earliest(
        self, needs: list[Need], limit_s: int | None, not_before: int = 0
    ) -> tuple[int, Placement] | None:
        """The first time at which any one of the needs can be met for the whole limit."""
        options = (self._earliest(need, limit_s, not_before) for need in needs)
        return min(filter(None, options), key=lambda option: option[0], default=None)

    def _earliest(
        self, need: Need, limit_s: int | None, not_before: int
    ) -> tuple[int, Placement] | None:
        self._unfold()
        first = self._edge(max(not_before, self.now))
        self.work += self.free[first:].size
        fits = need.fits(self.free[first:]).tolist()
        for edge in range(first, len(self.times)):
            if all(fits[edge - first : self._end_edge(edge, limit_s) - first]):
                placement = self._fit_at(edge, need, limit_s)
                if placement is not None:
                    found = self.times[edge], placement
                    return self._sharpen(edge, need, limit_s, found) if edge > first else found
        return None

    def take(self, placement: Placement, start: int, end: int) -> None:
        if self._sorted is None:
            # No future has been needed yet, so this is one more running job.
            self.free[0, placement.rows] -= placement.amounts
            rows = zip(placement.rows.tolist(), placement.amounts.tolist(), strict=True)
            self._releases += [[end, row, *amounts] for row, amounts in rows]
            return
        first = self._edge(start)
        crowded = len(self.times) > 2 * MAX_EDGES and end < self.times[-1]
        last = bisect_left(self.times, end) if crowded else self._edge(end)
        self.free[first:last, placement.rows] -= placement.amounts

    def _fit_at(self, edge: int, need: Need, limit_s: int | None) -> Placement | None:
        window = self.free[edge : self._end_edge(edge, limit_s)]
        self.work += window.size
        return need.place(window.min(axis=0), self.free[0])

    def _end_edge(self, edge: int, limit_s: int | None) -> int:
        """A job with no limit may run for ever, so it must stay clear of every reservation."""
        if limit_s is None:
            return len(self.times)
        return bisect_left(self.times, self.times[edge] + limit_s)

    def _unfold(self) -> None:
        """Lay out the future: the nearest ends one by one, and far-off ones in groups."""
        if self._sorted is not None:
            return
        _, nodes, resources = self.free.shape
        releases = np.array(self._releases, np.int64).reshape(-1, 2 + resources)
        self._sorted = releases = releases[np.argsort(releases[:, 0], kind="stable")]
        ends = np.unique(releases[:, 0])
        if len(ends) > MAX_EDGES:
            near = MAX_EDGES // 2
            far = np.linspace(near, len(ends) - 1, MAX_EDGES - near).round().astype(int)
            ends = np.concatenate((ends[:near], ends[far]))
        gains = np.zeros((1 + len(ends), nodes, resources), np.int64)
        gains[0] = self.free[0]
        np.add.at(gains, (1 + ends.searchsorted(releases[:, 0]), releases[:, 1]), releases[:, 2:])
        self.times, self.free = [self.now, *ends.tolist()], gains.cumsum(axis=0)

    def _released(self, after: int, until: int) -> Counts:
        assert self._sorted is not None
        first, last = self._sorted[:, 0].searchsorted((after, until), side="right")
        return self._sorted[first:last]

    def _edge(self, time: int) -> int:
        """The index of the edge at `time`, which is made if need be."""
        before = bisect_right(self.times, time) - 1
        if self.times[before] == time:
            return before
        free = self.free[before].copy()
        released = self._released(self.times[before], time)
        np.add.at(free, released[:, 1], released[:, 2:])
        self.times.insert(before + 1, time)
        self.free = np.insert(self.free, before + 1, free, axis=0)
        self.work += self.free.size
        return before + 1

    def _sharpen(
        self, edge: int, need: Need, limit_s: int | None, found: tuple[int, Placement]
    ) -> tuple[int, Placement]:
        """Bisect the ends that were grouped into `edge`, so that grouping delays no start."""
        ends = np.unique(self._released(self.times[edge - 1], self.times[edge] - 1)[:, 0]).tolist()
        while ends:
            middle = len(ends) // 2
            placement = self._fit_at(self._edge(ends[middle]), need, limit_s)
            if placement is None:
                ends = ends[middle + 1 :]
            else:
                found, ends = (ends[middle], placement), ends[:middle]
        return found
