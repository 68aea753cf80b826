"""Keeping a job's nodes close: under the lowest switch that can hold it, on its fewest leaves."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable

import numpy as np

from quarterdeck.engine.core.cluster import Switch
from quarterdeck.engine.policy.layout import Counts, Layout, Mask


class Topology:
    """Nodes under no switch count as one more leaf, and all trees as joined at the top."""

    def __init__(self, layout: Layout, switches: tuple[Switch, ...]) -> None:
        leaves = [each for each in switches if each.nodes]
        self._leaf_of: Counts = np.full(len(layout.names), len(leaves), np.int64)
        by_name = {each.name: each for each in switches}
        under: dict[str, tuple[int, list[int]]] = {}
        for number, leaf in enumerate(leaves):
            self._leaf_of[layout.mask(leaf.nodes)] = number
            under[leaf.name] = 0, [number]

        def survey(name: str) -> tuple[int, list[int]]:
            """A switch's height, and the leaves below it."""
            if name not in under:
                below = [survey(each) for each in by_name[name].switches]
                height = 1 + max((height for height, _ in below), default=0)
                under[name] = height, [leaf for _, some in below for leaf in some]
            return under[name]

        self._count = len(leaves) + 1
        trees = [
            *map(survey, by_name),
            (0, [len(leaves)]),
            (len(switches) + 1, [*range(self._count)]),
        ]
        self._heights = np.array([height for height, _ in trees])
        self._members = np.zeros((len(trees), self._count), np.int64)
        for row, (_, some) in enumerate(trees):
            self._members[row, some] = 1

    def narrow(
        self, room: Counts, units: int, enough: Callable[[Counts], object], most_leaves: int | None
    ) -> Mask | None:
        """The nodes to choose among. `room` is by node, and `enough` says if some room will do."""
        leaf_room = np.bincount(self._leaf_of, room, self._count).astype(np.int64)
        tree_room = self._members @ leaf_room
        for tree in np.lexsort((tree_room, self._heights)).tolist():
            if tree_room[tree] < units:
                continue
            own = np.flatnonzero(self._members[tree] * leaf_room)
            roomiest = own[np.argsort(-leaf_room[own], kind="stable")][:most_leaves]
            rank = np.full(self._count, self._count)
            rank[roomiest] = np.arange(len(roomiest))
            rank = rank[self._leaf_of]
            if fewest := _fewest_leaves(room, rank, len(roomiest), enough):
                return rank < fewest
        return None


def _fewest_leaves(
    room: Counts, rank: Counts, most: int, enough: Callable[[Counts], object]
) -> int | None:
    """How many it takes, in the order of `rank`, which is by node."""

    def suffice(leaves: int) -> bool:
        return bool(enough(room * (rank < leaves)))

    return 1 + bisect_left(range(1, most), True, key=suffice) if suffice(most) else None
