"""The lanes of the timeline, laid out from stays, whichever scheduler they come from."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import NamedTuple

from quarterdeck.engine.api import limits
from quarterdeck.engine.api.nodes import SERVING, NodeState
from quarterdeck.engine.api.spec import WHOLE_GPU
from quarterdeck.engine.api.timeline import (
    Bar,
    Closure,
    Grouping,
    Lane,
    Timeline,
    names_task,
)
from quarterdeck.engine.core.allocations import Share
from quarterdeck.engine.core.nodes import Hardware
from quarterdeck.engine.views.bands import partition_lane, steps_between
from quarterdeck.engine.views.listing import window_of
from quarterdeck.engine.views.stays import Stay


class Floor(NamedTuple):
    """What the lanes stand for."""

    partitions: Mapping[str, Sequence[str]]
    hardware: Callable[[str], Hardware | None]
    state: Callable[[str], NodeState]
    gpu_id: Callable[[str, int], str]
    closures: Mapping[Closure, Sequence[str]]


class _Holder(NamedTuple):
    """What has a lane: a whole node, or one of its GPUs."""

    name: str
    node: str
    gpu: int | None = None


def span_of(request: Timeline, now: int) -> tuple[int, int]:
    return max(0, now - _within_reason(request.before_s)), now + _within_reason(request.after_s)


def _within_reason(span_s: int) -> int:
    return max(-limits.TIME_LIMIT_S, min(span_s, limits.TIME_LIMIT_S))


class Lanes:
    """Serves one request."""

    def __init__(self, floor: Floor, request: Timeline, every: Sequence[Stay], now: int) -> None:
        self._floor, self._request, self._now = floor, request, now
        self._since, self._until = since, until = span_of(request, now)
        self._stays = [stay for stay in every if stay.start <= until and stay.end >= since]
        job = request.job
        self._first = [
            s for stay in every if job and names_task(job, stay.job) for s in stay.shares
        ]

    def of(self, nodes: list[str]) -> tuple[int, int, list[Lane]]:
        """The total, the window's start, and its lanes."""
        if self._request.grouping is Grouping.PARTITION:
            return self._of_partitions(set(nodes))
        return self._of_holders(nodes)

    def _of_partitions(self, nodes: set[str]) -> tuple[int, int, list[Lane]]:
        members = {
            name: {node: self._floor.hardware(node) for node in some if node in nodes}
            for name, some in self._floor.partitions.items()
        }
        names = [name for name, some in members.items() if some]
        start, shown = window_of(self._request, names, str)
        edges = steps_between(
            self._since, self._now, self._until, _within_reason(self._request.step_s)
        )
        lanes = []
        for name in shown:
            out = sum(self._floor.state(node) not in SERVING for node in members[name])
            lanes.append(
                partition_lane(name, members[name], out, self._stays, self._floor.closures, edges)
            )
        return len(names), start, lanes

    def _of_holders(self, nodes: list[str]) -> tuple[int, int, list[Lane]]:
        holders = list(self._holders(nodes))
        if first := {(s.node, gpu) for s in self._first for gpu in (None, *s.gpus)}:
            holders.sort(key=lambda holder: (holder.node, holder.gpu) not in first)
        start, shown = window_of(self._request, holders, attrgetter("name"))
        wanted = {holder.node for holder in shown}
        on_node: defaultdict[str, list[tuple[Stay, Share]]] = defaultdict(list)
        for stay in sorted(self._stays, key=attrgetter("start")):
            for share in stay.shares:
                if share.node in wanted:
                    on_node[share.node].append((stay, share))
        closures: defaultdict[str, list[Closure]] = defaultdict(list)
        for closure, names in self._floor.closures.items():
            for node in wanted.intersection(names):
                closures[node].append(closure)
        lanes = [
            Lane(
                holder.name,
                tuple(self._bars(holder, on_node[holder.node])),
                tuple(closures[holder.node]),
                holder.node,
                self._floor.state(holder.node),
            )
            for holder in shown
        ]
        return len(holders), start, lanes

    def _holders(self, nodes: list[str]) -> Iterator[_Holder]:
        for node in nodes:
            if self._request.grouping is Grouping.NODE:
                yield _Holder(node, node)
            elif hardware := self._floor.hardware(node):
                for place in range(len(hardware.gpus)):
                    yield _Holder(self._floor.gpu_id(node, place), node, place)

    def _bars(self, holder: _Holder, held: list[tuple[Stay, Share]]) -> Iterator[Bar]:
        hardware = self._floor.hardware(holder.node)
        for stay, share in held:
            if holder.gpu is None:
                yield stay.bar(_part_of(hardware, share))
            elif holder.gpu in share.gpus:
                yield stay.bar(share.gpu_percent / WHOLE_GPU)


def _part_of(hardware: Hardware | None, share: Share) -> float:
    if hardware is None:
        return 1
    held = share.cpus, share.memory_mib, share.gpu_count
    totals = hardware.cpus, hardware.memory_mib, len(hardware.gpus)
    return max(amount / (total or 1) for amount, total in zip(held, totals, strict=True))
