"""The promises about drains, maintenance, failing checks and shared GPUs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from quarterdeck.engine.api.spec import WHOLE_GPU, is_mig
from quarterdeck.engine.core.allocations import Allocation
from quarterdeck.engine.core.nodes import Node
from quarterdeck.engine.core.state import State
from quarterdeck.engine.sim.faults.promises import require
from quarterdeck.engine.sim.node import SimulatedNode

Place = tuple[str, int | None]
"""A node, and one of its cards or None."""


class Closures:
    def __init__(self) -> None:
        self.resumed: set[Place] = set()
        """What an admin has tried to resume since the last commit."""
        self._drained: set[Place] = set()
        self._reasons: dict[Place, set[object]] = {}

    def committed(self, stored: State, started: Iterable[Allocation]) -> None:
        """The commit doesn't show its facts' order, so only what held all through it counts."""
        nodes = stored.nodes.values()
        reasons = {place: why for node in nodes for place, why in _reasons(node).items()}
        drained = {(node.name, card) for node in nodes for card in _drains(node)}
        require(self._drained - self.resumed <= drained, "only an admin ends an admin's drain")
        closed = {place for place, why in reasons.items() if why & self._reasons.get(place, set())}
        for allocation in started:
            for share in allocation.shares:
                hardware = stored.nodes[share.node].hardware
                assert hardware is not None
                places = {(share.node, card) for card in (None, *map(hardware.card, share.gpus))}
                shut = (places & closed) - self.resumed
                require(not shut, f"attempt {allocation.id} starts on no closed node or GPU")
                shape = stored.jobs[allocation.job].shape
                sliced = any(is_mig(hardware.gpus[device]) for device in share.gpus)
                require(
                    not sliced or shape.gpu_model or shape.exclusive, "a slice is asked by name"
                )
        self._drained, self._reasons, self.resumed = drained, reasons, set()


def _drains(node: Node) -> list[int | None]:
    return [*node.gpu_drains, *([None] if node.drain else [])]


def _reasons(node: Node) -> dict[Place, set[object]]:
    """Read from the stored fields, and not through the code that the scheduler trusts."""
    hardware, found = node.hardware, list[tuple[int | None, object]]()
    found += [(card, "admin") for card in _drains(node)]
    found += [
        (each.card, (each.check, each.since))
        for each in node.problems.values()
        if not each.overruled_by
    ]
    if hardware:
        whole = [device for device in node.outsiders if hardware.slice(device) is None]
        found += [(hardware.card(device), node.outsiders[device]) for device in whole]
    reasons: dict[Place, set[object]] = {}
    for card, why in found:
        reasons.setdefault((node.name, card), set()).add(why)
    return reasons


def meets_maintenance(state: State, held: Allocation, start: int, end: int) -> bool:
    return any(
        start < each.start + each.duration_s
        and each.start < end
        and not {*each.nodes}.isdisjoint(held.nodes)
        for each in state.cluster.reservations
    )


def check_gpus_in_use(node: SimulatedNode) -> None:
    percents: Counter[int | str] = Counter()
    for process in node.processes.values():
        launch = process.launch
        percents.update(dict.fromkeys((*launch.gpus, *launch.gpu_slices), launch.gpu_percent))
    if percents:
        require(max(percents.values()) <= WHOLE_GPU, "no GPU is given out beyond its whole")
        split = (gpu.index for gpu in node.found.gpus if gpu.mig_enabled)
        require(percents.keys().isdisjoint(split), "a card in MIG mode is never given out whole")
