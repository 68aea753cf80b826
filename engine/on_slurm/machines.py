"""Nodes and their GPUs, as rows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from operator import attrgetter
from typing import Any

from quarterdeck.engine.api.nodes import (
    SERVING,
    GpuHolder,
    GpuRow,
    GpuState,
    GpuWindow,
    ListGpus,
    ListNodes,
    NodeRow,
    NodeWindow,
)
from quarterdeck.engine.api.request import Listing
from quarterdeck.engine.api.spec import WHOLE_GPU
from quarterdeck.engine.on_slurm.gpu_use import GpuUse, Reading
from quarterdeck.engine.on_slurm.mirror import Mirror, Picture
from quarterdeck.engine.on_slurm.records import Entry, Machine
from quarterdeck.engine.views.listing import window_of
from quarterdeck.engine.views.machine_rows import HOT_C, chosen_gpus, chosen_nodes

_NO_READING = Reading()


class Machines:
    def __init__(self, mirror: Mirror, gpu_use: GpuUse) -> None:
        self._mirror, self._gpu_use = mirror, gpu_use

    def nodes(self, request: Listing[Any], now: int) -> list[NodeRow]:
        picture = self._mirror.picture()
        return chosen_nodes(_node_rows(picture), request, picture.setup.user, now)

    def gpus(self, request: Listing[Any], now: int) -> list[GpuRow]:
        picture = self._mirror.picture()
        readings, troubles = self._gpu_use.read(self._gpu_use.watchable())

        def live(row: GpuRow) -> GpuRow:
            if reading := readings.get((row.node, str(row.index))):
                return row.replace(**reading._asdict(), hot=(reading.temperature_c or 0) >= HOT_C)
            why = troubles.get(row.job or "")
            return row.replace(reason=f"no readings: {why}") if why else row

        return chosen_gpus(map(live, _gpu_rows(picture)), request, picture.setup.user, now)

    def list_nodes(self, request: ListNodes, now: int) -> NodeWindow:
        rows = self.nodes(request, now)
        start, shown = window_of(request, rows, attrgetter("name"))
        return NodeWindow(len(rows), start, tuple(shown))

    def list_gpus(self, request: ListGpus, now: int) -> GpuWindow:
        rows = self.gpus(request, now)
        start, shown = window_of(request, rows, attrgetter("id"))
        every = _gpu_rows(self._mirror.latest)
        free = dict.fromkeys((row.model for row in every), 0)
        free |= Counter(row.model for row in every if row.state is GpuState.FREE)
        return GpuWindow(len(rows), start, tuple(shown), free)


def gpus_in_use(picture: Picture, machine: Machine) -> int:
    if machine.gpus_allocated is not None:
        return machine.gpus_allocated
    return len(_holders(picture, machine))


@lru_cache(maxsize=1)
def _node_rows(picture: Picture) -> list[NodeRow]:
    return [_node_row(picture, each) for each in picture.machines.values()]


def _node_row(picture: Picture, node: Machine) -> NodeRow:
    free_mib = node.memory_free_mib
    # A site may declare less memory than a node has, and what is in use is then unknown.
    is_known = free_mib is not None and free_mib <= node.memory_mib
    return NodeRow(
        name=node.name,
        state=node.state,
        reason=node.reason,
        partitions=node.partitions,
        cpus=node.cpus,
        cpus_allocated=node.cpus_allocated,
        memory_mib=node.memory_mib,
        memory_allocated_mib=node.memory_allocated_mib,
        gpus=len(node.gpus),
        gpus_allocated=gpus_in_use(picture, node),
        gpu_models=tuple(dict.fromkeys(node.gpus)),
        jobs=tuple(each.label for each in picture.running_on.get(node.name, ())),
        load=node.load,
        memory_used_mib=node.memory_mib - (free_mib or 0) if is_known else None,
        temperature_c=None,
        power_w=node.power_w,
        warnings=node.notes,
        drained=node.drained,
    )


@lru_cache(maxsize=1)
def _gpu_rows(picture: Picture) -> list[GpuRow]:
    return [row for each in picture.machines.values() for row in _gpus_of(picture, each)]


def _holders(picture: Picture, node: Machine) -> dict[str, Entry]:
    return {
        index: entry
        for entry in (picture.running_on.get(node.name, ()) if node.gpus else ())
        for share in entry.shares
        if share.node == node.name
        for index in share.gpus
    }


def _gpus_of(picture: Picture, node: Machine) -> Iterator[GpuRow]:
    holders = _holders(picture, node)
    unnamed = gpus_in_use(picture, node) - len(holders)
    for index, model in enumerate(node.gpus):
        entry = holders.get(str(index))
        state, reason = GpuState.FREE, None
        if entry:
            state = GpuState.BUSY
        elif unnamed > 0:
            state, unnamed = GpuState.BUSY, unnamed - 1
            reason = "inferred: Slurm says how many are in use here, but not which or by whom"
        elif node.state not in SERVING:
            state, reason = GpuState.UNAVAILABLE, node.reason
        yield GpuRow(
            id=f"{node.name}:{index}",
            node=node.name,
            index=index,
            model=model,
            node_state=node.state,
            job=entry.label if entry else None,
            job_name=entry.name if entry else None,
            user=entry.user if entry else None,
            hot=False,
            state=state,
            reason=reason,
            holders=(GpuHolder(entry.label, entry.name, entry.user, WHOLE_GPU),) if entry else (),
            **_NO_READING._asdict(),
        )
