"""Whether a shape fits in what is free, and on which nodes it should go."""

from __future__ import annotations

from collections import Counter

import numpy as np
from msgspec import Struct

from quarterdeck.engine.core.shape import Shape
from quarterdeck.engine.core.starts import Grant
from quarterdeck.engine.policy.layout import CPUS, FIRST_GPU, GPUS, MEMORY, Counts, Layout, Mask

_HUGE = 1 << 62


class Placement(Struct, frozen=True):
    partition: str
    rows: Counts
    units: list[int]
    amounts: Counts
    """A row of resources for each of `rows`."""

    def grants(self, layout: Layout) -> list[Grant]:
        return [
            Grant(
                layout.names[row],
                units,
                amounts[CPUS],
                amounts[MEMORY],
                {model: n for model, n in zip(layout.models, amounts[GPUS], strict=True) if n},
            )
            for row, units, amounts in zip(
                self.rows.tolist(), self.units, self.amounts.tolist(), strict=True
            )
        ]


class Need:
    """A shape in one partition, among some nodes. `free` is [node, resource], or a stack of it."""

    def __init__(self, layout: Layout, shape: Shape, partition: str, among: Mask) -> None:
        self.shape, self.partition = shape, partition
        self._layout = layout
        self._gpus = layout.gpu_columns(shape.gpu_model)
        self.allowed = layout.partition(partition)
        """Where the job may go, be those nodes up or not."""
        if shape.only:
            self.allowed = self.allowed & layout.mask(shape.only)
        if shape.exclude:
            self.allowed = self.allowed & ~layout.mask(shape.exclude)
        self._most = (self.allowed & among) * (shape.max_units_per_node or shape.units)

    def room(self, free: Counts) -> Counts:
        """How many units each node could take."""
        room: Counts = self._most
        for _, units in self._limits(free):
            room = np.minimum(room, units)
        return np.maximum(room, 0)

    def fits(self, free: Counts) -> Mask:
        return self._enough(self.room(free))

    def place(self, free: Counts, free_now: Counts) -> Placement | None:
        """Use the fewest nodes, and of those the fullest, so that whole nodes stay free."""
        shape, room = self.shape, self.room(free)
        if not self._enough(room):
            return None
        rows = np.flatnonzero(room)
        spare = free_now[rows]
        gpus = spare[:, GPUS] if shape.total.gpus else self._layout.total[rows, GPUS]
        rows = rows[np.lexsort((spare[:, CPUS], gpus.sum(axis=1)))]
        roomiest = rows[np.argsort(-room[rows], kind="stable")]
        count = max(shape.min_nodes, int(np.searchsorted(room[roomiest].cumsum(), shape.units)) + 1)
        even = rows[room[rows] * count >= shape.units]
        rows = np.sort((even if len(even) >= count else roomiest)[:count])
        units = _spread(shape.units, room[rows].tolist())
        amounts = [
            self._amounts(int(row), n, free[row]) for row, n in zip(rows, units, strict=True)
        ]
        return Placement(self.partition, rows, units, np.array(amounts, np.int64))

    def rejections(self, free: Counts) -> Counter[str]:
        """For the usable nodes that can't take their part of the job, the first thing lacking."""
        part = self.shape.units // self.shape.max_nodes
        left = self._most > 0
        causes: Counter[str] = Counter()
        for cause, units in self._limits(free):
            causes[cause] += int((left & (units < part)).sum())
            left = left & (units >= part)
        return +causes

    def _limits(self, free: Counts) -> list[tuple[str, Counts]]:
        """The most units that each resource allows on each node."""
        shape, total = self.shape, self._layout.total
        unit, extra = shape.unit, shape.per_node
        limits = []
        if unit.gpus or extra.gpus:
            gpus = free[..., self._gpus].sum(axis=-1)
            limits.append(("GPUs", _units(gpus, unit.gpus, extra.gpus)))
        limits.append(("CPUs", _units(free[..., CPUS], unit.cpus, extra.cpus)))
        if unit.memory_mib or extra.memory_mib:
            limits.append(("memory", _units(free[..., MEMORY], unit.memory_mib, extra.memory_mib)))
        if shape.whole_memory:
            limits.append(("memory", (free[..., MEMORY] == total[:, MEMORY]) * _HUGE))
        if shape.exclusive:
            limits.append(("idleness", (free == total).all(axis=-1) * _HUGE))
        return limits

    def _enough(self, room: Counts) -> Mask:
        shape = self.shape
        if shape.max_nodes == 1:
            return np.asarray(room.max(axis=-1, initial=0) >= shape.units)
        nodes = (room > 0).sum(axis=-1)
        if shape.max_nodes < room.shape[-1]:
            room = np.partition(room, -shape.max_nodes, axis=-1)[..., -shape.max_nodes :]
        return np.asarray((nodes >= shape.min_nodes) & (room.sum(axis=-1) >= shape.units))

    def _amounts(self, row: int, units: int, free: Counts) -> list[int]:
        total: list[int] = self._layout.total[row].tolist()
        if self.shape.exclusive:
            return total
        wanted = self.shape.on_node(units)
        amounts = [wanted.cpus, total[MEMORY] if self.shape.whole_memory else wanted.memory_mib]
        amounts += [0] * (len(total) - FIRST_GPU)
        gpus = wanted.gpus
        # The most plentiful model first, so that a job gets one kind where it can.
        for column in sorted(range(len(total))[self._gpus], key=lambda column: -free[column]):
            amounts[column] = min(gpus, max(0, int(free[column])))
            gpus -= amounts[column]
        return amounts


def _units(free: Counts, each: int, extra: int) -> Counts:
    each, extra = min(each, _HUGE), min(extra, _HUGE)
    return (free - extra) // each if each else (free >= extra) * _HUGE


def _spread(units: int, room: list[int]) -> list[int]:
    """Share units out as evenly as the nodes' room allows, with any odd ones first."""
    shares = [0] * len(room)
    for done, node in enumerate(sorted(range(len(room)), key=lambda node: (room[node], -node))):
        shares[node] = min(room[node], units // (len(room) - done))
        units -= shares[node]
    return shares
