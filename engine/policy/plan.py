"""The plan: what is free, by time, in the pool and on each node.

It is kept at a bounded number of edges, each a real event time. Between two edges resources are
only ever released, so the plan never promises more than there is. The pool is asked first: it is
plain lists, and turns most questions away before any array is touched.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from copy import copy
from itertools import accumulate, chain
from operator import itemgetter

import numpy as np
from msgspec.structs import replace

from quarterdeck.engine.policy.calendar import Calendar
from quarterdeck.engine.policy.holdings import Holding, Holdings, expected_end
from quarterdeck.engine.policy.layout import CPUS, Counts, Layout, Mask
from quarterdeck.engine.policy.placement import Need, Placement
from quarterdeck.engine.policy.want import Slot, Want

MAX_EDGES = 128
_MIN_EDGES = 12
_MAX_CELLS = 600_000
_CELLS_PER_US = 400
_CALL_US = 50


class Plan:
    def __init__(
        self, layout: Layout, holdings: Holdings, calendar: Calendar, usable: Mask, now: int
    ) -> None:
        self.layout, self.calendar, self.usable, self.now = layout, calendar, usable, now
        self.work_us = 0
        """Roughly what its answers have cost. Callers pace themselves by it, never by a clock."""
        self.times = [now]
        self.pool = [[amount] for amount in holdings.free_pool]
        """By column, then edge."""
        self._grid = None if layout.single else holdings.free_grid[np.newaxis].copy()
        self._running = list(holdings.each.values())
        self._started: list[tuple[int, Holding | Placement]] = []
        self._future: _Releases | None = None

    @property
    def grid(self) -> Counts:
        """By edge, column and node."""
        if self._grid is None:
            return np.array(self.pool[: self.layout.width], np.int64).T[:, :, np.newaxis]
        return self._grid

    def copy(self) -> Plan:
        twin = copy(self)
        twin.times, twin._started = self.times[:], self._started[:]
        twin.pool = [column[:] for column in self.pool]
        twin._grid = None if self._grid is None else self._grid.copy()
        return twin

    def has_room(self, need: Need) -> bool:
        """Whether it would fit at this instant, if nothing were reserved."""
        for column, amount in need.demand:
            if self.pool[column][0] < amount:
                return False
        if self._grid is None:
            return True
        self._worked(self._grid[0].size)
        return bool(need.fits(self._grid[0], self.usable))

    def fit(self, want: Want, need: Need, edge: int = 0, among: Mask | None = None) -> Slot | None:
        """A slot that starts at an edge."""
        start, calendar = self.times[edge], self.calendar
        limit_s = want.limit_at(start, calendar)
        if not limit_s:
            return None
        length_s = want.length_s(limit_s)
        last = bisect_left(self.times, start + length_s, edge)
        for column, amount in need.demand:
            if min(self.pool[column][edge:last]) < amount:
                return None
        among = self.usable if among is None else among
        if calendar:
            among = calendar.open_nodes(among, want.job.terms.reservation, start, start + limit_s)
        if self._grid is None:
            placement = (
                need.place_alone([min(each[edge:last]) for each in self.pool]) if among[0] else None
            )
        else:
            window = self._grid[edge:last]
            self._worked(window.size + 4 * window[0].size)
            placement = need.place(
                window.min(axis=0), among, self._grid[0], start < want.picky_until
            )
        return None if placement is None else Slot(want.job, start, limit_s, length_s, placement)

    def longest_now(self, want: Want, need: Need, among: Mask | None = None) -> Slot | None:
        """The slot that starts now with the longest limit, up to the one that is wanted."""
        self.unfold()
        spans = sorted({time - self.now for time in (*self.times[1:], *self.calendar.moments)})
        spans = [*spans[: bisect_left(spans, want.limit_s)], want.limit_s]
        best = None
        while spans:
            middle = len(spans) // 2
            slot = self.fit(replace(want, limit_s=spans[middle]), need, 0, among)
            best, spans = (slot, spans[middle + 1 :]) if slot else (best, spans[:middle])
        return best

    def earliest(self, want: Want, not_before: int = 0) -> Slot | None:
        """The first slot in which any one of the needs can be met."""
        self.unfold()
        if want.job.shape.switch_wait_s is not None and want.picky_until > self.now:
            self._edge(want.picky_until)
        start, best = max(not_before, self.now), None
        for need in want.needs:
            slot = self._earliest(want, need, self._edge(start))
            if slot and (best is None or slot.start < best.start):
                best = slot
        return best

    def holds(self, slot: Slot) -> bool:
        """Whether a slot from an earlier plan is still free."""
        self.unfold()
        placement, first = slot.placement, self._edge(slot.start)
        last = bisect_left(self.times, slot.start + slot.length_s)
        pools = zip(self.pool, placement.pool, strict=True)
        if any(amount and min(column[first:last]) < amount for column, amount in pools):
            return False
        end, own = slot.start + slot.limit_s, slot.job.terms.reservation
        if not self.calendar.open_nodes(self.usable, own, slot.start, end)[placement.rows].all():
            return False
        if self._grid is None:
            return True
        self._worked((last - first) * len(placement.rows))
        return bool(
            (self._grid[first:last, :, placement.rows] >= np.array(placement.vectors).T).all()
        )

    def take(self, slot: Slot, sign: int = 1) -> None:
        """With a sign of -1, give back a slot that was taken after `unfold`."""
        placement = slot.placement
        if self._future is None:  # No future has been needed yet, so this is one more running job.
            first, last = 0, 1
            self._started.append((slot.end, placement))
        else:
            first = self._edge(slot.start)
            crowded = not slot.reserved and len(self.times) > 2 * self._most_edges
            last = bisect_left(self.times, slot.end)
            if not crowded or last == len(self.times):
                last = self._edge(slot.end)
        for column, amount in zip(self.pool, placement.pool, strict=True):
            if amount:
                change = sign * amount
                column[first:last] = [free - change for free in column[first:last]]
        if self._grid is not None:
            self._grid[first:last, :, placement.rows] -= sign * np.array(placement.vectors).T

    def unfold(self) -> None:
        """Lay out the future: the nearest ends one by one, and far-off ones in groups."""
        if self._future is not None:
            return
        now = self.now
        ends: list[tuple[int, Holding | Placement]] = [
            (each.sure_end if each.sure_end > now else expected_end(each.allocation, now), each)
            for each in self._running
        ]
        self._future = future = _Releases([*ends, *self._started], self.layout)
        times, most = list(future.through), self._most_edges
        if len(times) > most:
            far = np.linspace(most // 2, len(times) - 1, most - most // 2).round().astype(int)
            times = times[: most // 2] + [times[place] for place in far.tolist()]
        counts = [0, *map(future.through.__getitem__, times)]
        self.times += times
        for column, sums in zip(self.pool, future.sums, strict=True):
            free = column[0]
            column[:] = [free + sums[count] for count in counts] if sums else column * len(counts)
        if self._grid is not None:
            gains = np.zeros((len(counts), *self._grid.shape[1:]), np.int64)
            gains[0] = self._grid[0]
            edges = np.searchsorted(self.times, future.share_ends)
            np.add.at(gains.transpose(0, 2, 1), (edges, future.share_rows), future.share_vectors)
            self._grid = np.cumsum(gains, axis=0, out=gains)
            self._worked(4 * gains.size)
        self.work_us += 3 * len(ends)
        for moment in self.calendar.moments[:MAX_EDGES]:
            self._edge(moment)

    @property
    def _most_edges(self) -> int:
        return max(_MIN_EDGES, min(MAX_EDGES, _MAX_CELLS // max(1, self.layout.total.size)))

    def _worked(self, cells: int) -> None:
        self.work_us += _CALL_US + cells // _CELLS_PER_US

    def _earliest(self, want: Want, need: Need, first: int) -> Slot | None:
        for edge in self._hopeful(want, need, first):
            if slot := self.fit(want, need, edge):
                return self._sharpen(want, need, edge, slot) if edge > first else slot
        return None

    def _hopeful(self, want: Want, need: Need, first: int) -> Iterator[int]:
        """The edges from which it has room at each moment of the least time that it needs."""
        if self._grid is None:
            cpus = need.demand[0][1]
            room = [free >= cpus for free in self.pool[CPUS]]
        else:
            self._worked(4 * self._grid[first:].size)
            room = [False] * first + need.fits(self._grid[first:], self.usable).tolist()
        times, length_s = self.times, want.length_s(min(want.job.terms.shortest_s, want.limit_s))
        room.append(False)
        edge = first
        while True in room[edge:]:
            edge = room.index(True, edge)
            blocked = room.index(False, edge)
            if blocked == len(times) or times[edge] + length_s <= times[blocked]:
                yield edge
                edge += 1
            else:
                edge = blocked

    def _edge(self, time: int) -> int:
        """The index of the edge at `time`, which is made if need be."""
        before = bisect_right(self.times, time) - 1
        if self.times[before] == time:
            return before
        future, since = self._future, self.times[before]
        assert future is not None
        first, last = bisect_right(future.ends, since), bisect_right(future.ends, time)
        self.times.insert(before + 1, time)
        for column, sums in zip(self.pool, future.sums, strict=True):
            column.insert(before + 1, column[before] + (sums[last] - sums[first] if sums else 0))
        if self._grid is not None:
            self._grid = np.concatenate((self._grid[: before + 1], self._grid[before:]))
            if first < last:
                shares = slice(*future.share_ends.searchsorted((since, time), side="right"))
                np.add.at(
                    self._grid[before + 1].T,
                    future.share_rows[shares],
                    future.share_vectors[shares],
                )
            self._worked(self._grid.size)
        return before + 1

    def _sharpen(self, want: Want, need: Need, edge: int, found: Slot) -> Slot:
        """Bisect the ends that were grouped into `edge`, so that grouping delays no start."""
        assert self._future is not None
        ends = self._future.ends
        ends = ends[bisect_right(ends, self.times[edge - 1]) : bisect_left(ends, found.start)]
        if not ends:
            return found
        # The trials are made on a copy of the one span, so that they leave no edges behind.
        last = bisect_left(self.times, found.start + found.length_s)
        while ends:
            middle = ends[len(ends) // 2]
            trial = self._part(edge - 1, last)
            slot = trial.fit(want, need, trial._edge(middle))
            self.work_us += trial.work_us
            if slot:
                found, ends = slot, ends[: bisect_left(ends, middle)]
            else:
                ends = ends[bisect_right(ends, middle) :]
        return found

    def _part(self, first: int, last: int) -> Plan:
        """A plan of the present and some edges, on which edges may be added but nothing taken."""
        part, kept = copy(self), [0, *range(max(first, 1), last)]
        part.times, part.work_us = [self.times[edge] for edge in kept], 0
        part.pool = [[column[edge] for edge in kept] for column in self.pool]
        part._grid = None if self._grid is None else self._grid[kept]
        return part


class _Releases:
    """What running jobs give back, in order of time."""

    def __init__(self, releases: list[tuple[int, Holding | Placement]], layout: Layout) -> None:
        releases.sort(key=itemgetter(0))
        self.ends = [end for end, _ in releases]
        self.through = {end: count for count, end in enumerate(self.ends, 1)}
        """How many have ended by each time."""
        columns = zip(*[held.pool for _, held in releases], strict=True)
        self.sums = [[0, *accumulate(each)] if any(each) else [] for each in columns]
        """For each pool column, what the first so many give back; empty if that is nothing."""
        self.sums = self.sums or [[] for _ in layout.pool]
        if not layout.single:
            rows = [held.rows for _, held in releases]
            vectors = chain.from_iterable(chain.from_iterable(held.vectors for _, held in releases))
            self.share_ends = np.repeat(np.array(self.ends, np.int64), list(map(len, rows)))
            self.share_rows = np.fromiter(chain.from_iterable(rows), np.int64)
            self.share_vectors = np.fromiter(vectors, np.int64).reshape(-1, layout.width)
