"""GPUs: who has each, its readings and its health."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from operator import attrgetter
from typing import Any

from quarterdeck.agents.messages.readings import GpuReading
from quarterdeck.engine.api import filters, text
from quarterdeck.engine.api.nodes import (
    GPU_KEYS,
    GpuHolder,
    GpuProcess,
    GpuRow,
    GpuState,
    GpuWindow,
    ListGpus,
    NodeState,
)
from quarterdeck.engine.api.request import Listing
from quarterdeck.engine.control.engine import Engine
from quarterdeck.engine.control.health.gpu_use import is_outsider, processes_on
from quarterdeck.engine.core.health import label
from quarterdeck.engine.core.nodes import Hardware, Node
from quarterdeck.engine.views.health import drained, idle_since, problems_of
from quarterdeck.engine.views.listing import window_of
from quarterdeck.engine.views.machine_rows import chosen_gpus
from quarterdeck.engine.views.nodes import is_hot, node_state

_OPEN = (NodeState.IDLE, NodeState.MIXED)


def list_gpus(engine: Engine, request: ListGpus, user: str) -> GpuWindow:
    rows = matching_gpus(engine, request, user)
    start, shown = window_of(request, rows, attrgetter("id"))
    return GpuWindow(len(rows), start, tuple(shown), _free(engine))


def matching_gpus(engine: Engine, request: Listing[Any], user: str) -> list[GpuRow]:
    now = engine.clock.now()
    # One node's GPUs are asked for often, and that must not cost a row for each in the cluster.
    of_nodes = filters.only_on("node", filters.parse(request.filter, GPU_KEYS, user, now))
    names = (name for name in engine.state.nodes if filters.passes(of_nodes, {"node": name}.get))
    return chosen_gpus(gpu_rows(engine, names), request, user, now)


def gpu_rows(engine: Engine, names: Iterable[str]) -> Iterator[GpuRow]:
    for node in map(engine.state.nodes.__getitem__, names):
        if (hardware := node.hardware) and hardware.gpus:
            yield from map(_Rows(engine, node, hardware).of, range(len(hardware.gpus)))


def _free(engine: Engine) -> dict[str, int]:
    state, free = engine.state, dict[str, int]()
    for name, node in state.nodes.items():
        if (hardware := node.hardware) and hardware.gpus:
            is_open = node_state(state, name, engine.links.contacts[name]) in _OPEN
            taken = {*state.usage[name].gpus, *state.closed_gpus.get(name, ())}
            for device, model in enumerate(hardware.gpus):
                free[model] = free.get(model, 0) + (is_open and device not in taken)
    return free


class _Rows:
    """Of one node."""

    def __init__(self, engine: Engine, node: Node, hardware: Hardware) -> None:
        self._state, self._node, self._hardware = engine.state, node, hardware
        contact, now = engine.links.contacts[node.name], engine.clock.now()
        self._infos = (
            {gpu.index: gpu for gpu in contact.inventory.gpus} if contact.inventory else {}
        )
        self._readings = {gpu.index: gpu for gpu in contact.sample.gpus} if contact.sample else {}
        self._node_state = node_state(engine.state, node.name, contact)
        self._closed, self._problems = node.closed_gpus(), tuple(problems_of(engine, node))
        self._idle_s = {at: now - since for at, since in idle_since(engine, node.name).items()}

    def of(self, device: int) -> GpuRow:
        node, hardware = self._node, self._hardware
        card, part = hardware.card(device), hardware.slice(device)
        name, info = label(node, card), self._infos.get(card)
        reading = self._readings.get(card) or GpuReading(card)
        holders, processes = self._holders(device), self._processes(device, reading)
        total_mib, used_mib = info.memory_total_mib if info else None, reading.memory_used_mib
        if part is not None:
            uuid, slices = hardware.gpu_ids[device], info.slices if info else ()
            total_mib = next((each.memory_total_mib for each in slices if each.uuid == uuid), None)
            used_mib = _used_of_slice(reading, uuid)
        return GpuRow(
            id=name if part is None else f"{name}/{part}",
            node=node.name,
            index=card,
            model=hardware.gpus[device],
            name=info.name if info else None,
            node_state=self._node_state,
            job=holders[0].job if holders else None,
            job_name=holders[0].name if holders else None,
            user=holders[0].user if holders else None,
            use_percent=reading.use_percent if part is None else None,
            memory_used_mib=used_mib,
            memory_total_mib=total_mib,
            temperature_c=reading.temperature_c,
            power_w=reading.power_w,
            power_limit_w=reading.power_limit_w,
            hot=is_hot(reading),
            state=self._condition(device, reading),
            reason=self._reason(device, processes),
            slice=part,
            vendor=info.vendor.value if info else None,
            holders=holders,
            idle_s=self._idle_s.get(device),
            drained=drained(node.gpu_drains.get(card)),
            problems=tuple(each for each in self._problems if each.gpu == name),
            throttled=tuple(each.value for each in reading.throttling or ()),
            ecc_corrected=reading.ecc_corrected,
            ecc_uncorrected=reading.ecc_uncorrected,
            remapped_rows=reading.remapped_rows,
            xids=tuple(each.code for each in reading.xids),
            processes=processes,
        )

    def _condition(self, device: int, reading: GpuReading) -> GpuState:
        node, usage = self._node, self._state.usage[self._node.name]
        held = device in usage.gpus
        if reading.lost:
            return GpuState.LOST
        if reading.index in node.gpu_drains or node.binding(reading.index):
            return GpuState.DRAINING if held else GpuState.DRAINED
        if device in node.outsiders:
            return GpuState.OUTSIDER
        if device in self._idle_s:
            return GpuState.IDLE
        if held:
            return GpuState.SHARED if usage.gpu_left(device) else GpuState.BUSY
        return GpuState.FREE if self._node_state in _OPEN else GpuState.UNAVAILABLE

    def _reason(self, device: int, processes: tuple[GpuProcess, ...]) -> str | None:
        if device in self._closed:
            return self._closed[device]
        held = device in self._state.usage[self._node.name].gpus
        if held and (pids := [str(each.pid) for each in processes if each.outsider]):
            return f"also in use outside the scheduler, by pid {text.listed(pids, 2)}"
        if device in self._idle_s:
            return f"allocated, but unused for {text.duration(self._idle_s[device])}"
        if self._node_state in _OPEN or held:
            return None
        if self._node_state is NodeState.ALLOCATED:
            return "its node has no CPU free"
        return f"its node is {'out of reach' if self._node.takes_jobs else 'drained'}"

    def _holders(self, device: int) -> tuple[GpuHolder, ...]:
        state, holders = self._state, []
        for number, percent in sorted(state.usage[self._node.name].gpus.get(device, {}).items()):
            job = state.jobs[state.allocations[number].job]
            holders.append(GpuHolder(state.label_of(number), job.name, job.user, percent))
        return tuple(holders)

    def _processes(self, device: int, reading: GpuReading) -> tuple[GpuProcess, ...]:
        state = self._state
        return tuple(
            GpuProcess(
                each.pid,
                each.name or None,
                each.memory_mib,
                job=state.label_of(each.attempt) if each.attempt in state.attempts else None,
                outsider=is_outsider(state.cluster.health, each),
            )
            for each in processes_on(self._hardware, device, reading)
        )


def _used_of_slice(reading: GpuReading, uuid: str) -> int | None:
    """Known only if each process on the card tells both its slice and its memory."""
    processes = reading.processes
    if processes is None or any(None in (each.slice_uuid, each.memory_mib) for each in processes):
        return None
    return sum(each.memory_mib or 0 for each in processes if each.slice_uuid == uuid)
