"""Whether a shape fits in what is free, and on which nodes it should go."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from quarterdeck.engine.core.shape import Shape
from quarterdeck.engine.core.starts import Grant
from quarterdeck.engine.policy.layout import CPUS, MEMORY, Counts, Layout, Mask
from quarterdeck.engine.policy.topology import Topology

_HUGE = 1 << 62


class Placement(Struct, frozen=True, gc=False):
    partition: str
    rows: list[int]
    units: list[int]
    vectors: list[list[int]]
    pool: list[int]

    def grants(self, layout: Layout) -> list[Grant]:
        return [
            Grant(
                layout.names[row],
                units,
                vector[CPUS],
                vector[MEMORY],
                {
                    model: n
                    for model, n in zip(layout.models, vector[layout.gpus], strict=True)
                    if n
                },
            )
            for row, units, vector in zip(self.rows, self.units, self.vectors, strict=True)
        ]


def needs_of(layout: Layout, shape: Shape, topology: Topology | None = None) -> list[Need]:
    """The ways in which a shape could be met. Any one of them will do."""
    ways: list[tuple[tuple[str, ...], ...]] = [(each,) for each in shape.features]
    return [
        Need(layout, shape, partition, layout.allowed(shape, partition, features), topology)
        for partition in shape.partitions
        for features in (ways if ways and shape.same_features else [shape.features])
    ]


class Need:
    """A shape in one partition. `free` is a grid, or for `fits` a stack of grids."""

    def __init__(
        self, layout: Layout, shape: Shape, partition: str, allowed: Mask, topology: Topology | None
    ) -> None:
        self.shape, self.partition, self.allowed = shape, partition, allowed
        self._layout, self._topology = layout, topology
        self._gpus = layout.gpu_columns(shape.gpu_model)
        few = 0 < len(shape.named) <= shape.min_nodes
        self._required = [layout.rows.get(name, -1) for name in shape.named] if few else []
        self._takeable = (
            -1 not in self._required
            and all(name in layout.gres for name, _ in shape.gres)
            and all(name in layout.licenses for name, _ in shape.licenses)
        )
        self.demand = self._demand() if self._takeable else [(CPUS, _HUGE)]
        """The least that it takes from the pool, as columns and amounts."""
        self._alone: Placement | None = None
        if layout.single and self.fits(layout.total, layout.known):
            self._alone = self._placement([0], [shape.units], layout.vectors)
            held = self._alone.pool
            self.demand = [(at, max(least, held[at])) for at, least in self.demand]
            if shape.exclusive or shape.whole_memory:
                self.demand = [(at, amount) for at, amount in enumerate(held) if amount]

    def fits(self, free: Counts, among: Mask) -> Mask:
        return self._enough(self._room(free, among))

    def place(self, free: Counts, among: Mask, free_now: Counts, picky: bool) -> Placement | None:
        """Use the fewest nodes, and of those the fullest, so that whole nodes stay free.

        A picky job insists on its `switches`.
        """
        shape, room = self.shape, self._room(free, among)
        if not self._enough(room):
            return None
        if self._topology and shape.max_nodes > 1 and not self._required:
            most_leaves = shape.switches if picky else None
            near = self._topology.narrow(room, shape.units, self._enough, most_leaves)
            if near is None:
                return None
            room = room * near
        rows = np.flatnonzero(room)
        gpus = (free_now if shape.total.gpus else self._layout.total)[self._layout.gpus, rows]
        fullness = (gpus.sum(axis=0) << 32) + free_now[CPUS, rows]
        if shape.max_nodes == 1:
            fullness[room[rows] < shape.units] = _HUGE
            chosen = [int(rows[fullness.argmin()])]
        else:
            chosen = self._choose(rows[fullness.argsort(kind="stable")], room)
        units = _spread(shape.units, room[chosen].tolist())
        return self._placement(chosen, units, free[:, chosen].T.tolist())

    def place_alone(self, free: Sequence[int]) -> Placement | None:
        """`place` for a cluster of one node, with `free` a pool that covers `demand`."""
        if self._alone is None or len(self._gpus) < 2 or not self.shape.total.gpus:
            return self._alone
        placement = self._placement([0], [self.shape.units], [free])
        return placement if placement.pool[self._layout.all_gpus] >= self.shape.total.gpus else None

    def rejections(self, free: Counts, among: Mask) -> Counter[str]:
        """For the nodes that can't take their part of the job, the first thing lacking."""
        part = self.shape.units // self.shape.max_nodes
        left = self.allowed & among
        causes: Counter[str] = Counter()
        for cause, units in self._limits(free):
            causes[cause] += int((left & (units < part)).sum())
            left = left & (units >= part)
        return +causes

    def _demand(self) -> list[tuple[int, int]]:
        layout, shape, total = self._layout, self.shape, self.shape.total
        gpus = self._gpus[0] if shape.gpu_model and self._gpus else layout.all_gpus
        demand = [(CPUS, total.cpus), (MEMORY, total.memory_mib), (gpus, total.gpus)]
        demand += [(layout.gres[name], count * shape.min_nodes) for name, count in shape.gres]
        demand += [(layout.licenses[name], count) for name, count in shape.licenses]
        return [(column, amount) for column, amount in demand if amount]

    def _room(self, free: Counts, among: Mask) -> Counts:
        """How many units each node could take."""
        shape = self.shape
        room: Counts = (self.allowed & among) * (
            (shape.max_units_per_node or shape.units) * self._takeable
        )
        for _, units in self._limits(free):
            room = np.minimum(room, units)
        return np.maximum(room, 0)

    def _limits(self, free: Counts) -> list[tuple[str, Counts]]:
        """The most units that each resource allows on each node."""
        layout, shape = self._layout, self.shape
        unit, extra = shape.unit, shape.per_node
        limits = []
        if unit.gpus or extra.gpus:
            gpus = free[..., self._gpus.start : self._gpus.stop, :].sum(axis=-2)
            limits.append(("GPUs", _units(gpus, unit.gpus, extra.gpus)))
        for name, count in shape.gres:
            if name in layout.gres:
                limits.append((name, _units(free[..., layout.gres[name], :], 0, count)))
        limits.append(("CPUs", _units(free[..., CPUS, :], unit.cpus, extra.cpus)))
        memory = free[..., MEMORY, :]
        if unit.memory_mib or extra.memory_mib:
            limits.append(("memory", _units(memory, unit.memory_mib, extra.memory_mib)))
        if shape.whole_memory:
            limits.append(("memory", (memory == layout.total[MEMORY]) * _HUGE))
        if shape.exclusive:
            limits.append(("", (free == layout.total).all(axis=-2) * _HUGE))
        return limits

    def _enough(self, room: Counts) -> Mask:
        shape, required = self.shape, self._required
        if shape.max_nodes == 1:
            return np.asarray(room.max(axis=-1, initial=0) >= shape.units)
        enough = np.count_nonzero(room, axis=-1) >= shape.min_nodes
        units, others = shape.units, shape.max_nodes - len(required)
        if required:
            enough = enough & room[..., required].all(axis=-1)
            units, room = units - room[..., required].sum(axis=-1), room.copy()
            room[..., required] = 0
        if others < room.shape[-1] and enough.any():
            room = np.sort(room, axis=-1)[..., room.shape[-1] - others :]
        return np.asarray(enough & (room.sum(axis=-1) >= units))

    def _choose(self, fullest_first: Counts, room: Counts) -> list[int]:
        shape, rows = self.shape, fullest_first
        roomiest = rows[np.lexsort((-room[rows], ~np.isin(rows, self._required)))]
        count = max(shape.min_nodes, int(room[roomiest].cumsum().searchsorted(shape.units)) + 1)
        even = rows[room[rows] * count >= shape.units]
        chosen = even if len(even) >= count and not self._required else roomiest
        return sorted(chosen[:count].tolist())

    def _placement(
        self, rows: list[int], units: list[int], free: Sequence[Sequence[int]]
    ) -> Placement:
        vectors = list(map(self._vector, rows, units, free))
        pool = self._layout.pooled(vectors, self.shape.licenses)
        return Placement(self.partition, rows, units, vectors, pool)

    def _vector(self, row: int, units: int, free: Sequence[int]) -> list[int]:
        layout, shape = self._layout, self.shape
        total, wanted = layout.vectors[row], shape.on_node(units)
        if shape.exclusive:
            return total
        vector = [wanted.cpus, total[MEMORY] if shape.whole_memory else wanted.memory_mib]
        vector += [0] * (layout.width - 2)
        for name, count in shape.gres:
            vector[layout.gres[name]] = count
        gpus = wanted.gpus
        # The most plentiful model first, so that a job gets one kind where it can.
        for column in sorted(self._gpus, key=lambda column: -free[column]) if gpus else ():
            vector[column] = min(gpus, max(0, free[column]))
            gpus -= vector[column]
        return vector


def _units(free: Counts, each: int, extra: int) -> Counts:
    each, extra = min(each, _HUGE), min(extra, _HUGE)
    if not each:
        return (free >= extra) * _HUGE
    return (free - extra if extra else free) // each


def _spread(units: int, room: list[int]) -> list[int]:
    """Share units out as evenly as the nodes' room allows, with any odd ones first."""
    shares = [0] * len(room)
    for done, node in enumerate(sorted(range(len(room)), key=lambda node: (room[node], -node))):
        shares[node] = min(room[node], units // (len(room) - done))
        units -= shares[node]
    return shares
