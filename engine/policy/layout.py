"""The nodes as arrays. A row is a node; the columns are CPUs, memory, then each GPU model."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from quarterdeck.engine.core.allocations import Share
from quarterdeck.engine.core.state import State

Counts = NDArray[np.int64]
Mask = NDArray[np.bool_]

CPUS, MEMORY, FIRST_GPU = 0, 1, 2
GPUS = slice(FIRST_GPU, None)


class Layout:
    """Valid for as long as `State.layout` is the same. A node never reached has no resources."""

    def __init__(self, state: State) -> None:
        self.token = state.layout
        self.names = list(state.nodes)
        self.rows = {name: row for row, name in enumerate(self.names)}
        hardware = [node.hardware for node in state.nodes.values()]
        self.models = sorted({model for each in hardware if each for model in each.gpus})
        self.known: Mask = np.array([each is not None for each in hardware], dtype=bool)
        self.total: Counts = np.zeros((len(self.names), FIRST_GPU + len(self.models)), np.int64)
        self._gpu_columns: list[list[int]] = []
        for row, each in enumerate(hardware):
            self._gpu_columns.append([self.column(model) for model in each.gpus] if each else [])
            if each:
                self.total[row] = [each.cpus, each.memory_mib, *map(each.gpus.count, self.models)]
        self._partitions = {each.name: self.mask(each.nodes) for each in state.cluster.partitions}

    def column(self, model: str) -> int:
        return FIRST_GPU + self.models.index(model)

    def gpu_columns(self, model: str | None) -> slice:
        if model is None:
            return GPUS
        return (
            slice(self.column(model), self.column(model) + 1) if model in self.models else slice(0)
        )

    def mask(self, names: Iterable[str]) -> Mask:
        mask = np.zeros(len(self.names), dtype=bool)
        mask[[self.rows[name] for name in names if name in self.rows]] = True
        return mask

    def partition(self, name: str) -> Mask:
        """Empty for a partition that has left the cluster file."""
        return self._partitions[name] if name in self._partitions else self.mask(())

    def amounts(self, share: Share) -> list[int]:
        amounts = [share.cpus, share.memory_mib] + [0] * len(self.models)
        columns = self._gpu_columns[self.rows[share.node]]
        for gpu in share.gpus:
            if gpu < len(columns):  # The node may have lost a GPU since.
                amounts[columns[gpu]] += 1
        return amounts
