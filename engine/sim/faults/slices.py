"""Partitions that time-slice, and the promises about them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from random import Random

from msgspec.structs import replace

from quarterdeck.engine.api.spec import JobSpec, Resources
from quarterdeck.engine.api.submission import Submit
from quarterdeck.engine.control.engine import Engine
from quarterdeck.engine.core.allocations import Allocation
from quarterdeck.engine.core.cluster import Cluster, Slicing
from quarterdeck.engine.core.state import State
from quarterdeck.engine.sim.faults.closures import meets_maintenance
from quarterdeck.engine.sim.faults.promises import require
from quarterdeck.engine.sim.faults.users import Users
from quarterdeck.engine.sim.node import SimulatedNode
from quarterdeck.engine.sim.process import Process

_SLICE_S = 7


def slicing(cluster: Cluster, random: Random, scale: int) -> Cluster:
    """The last partition may not, and has some of the same nodes."""
    settings = Slicing(_SLICE_S * scale, random.choice((2, 2, 3)))
    main, side = cluster.partitions
    side = replace(side, slicing=random.choice((None, settings)))
    partitions = replace(main, slicing=settings), side
    return replace(cluster, partitions=partitions, power=replace(cluster.power, caps=()))


class Slices:
    def __init__(
        self, users: Users, nodes: Mapping[str, SimulatedNode], random: Random, scale: int
    ) -> None:
        self._users, self._nodes, self._random, self._scale = users, nodes, random, scale
        self._turns: dict[int, int] = {}
        """By allocation, as last committed."""
        self.shared = 0
        """How often a job has been given more turns to wait for."""

    def crowd(self) -> None:
        """Several jobs at once that need many CPUs and little else."""
        pick = self._random.choice
        for _ in range(3):
            asks = Resources(nodes=pick((1, 2, 2)), cpus_per_task=pick((1, 2, 2)), memory_mib=512)
            limit_s = pick((None, 20 * self._scale, 60 * self._scale, 60 * self._scale))
            name = self._users.new_name()
            spec = JobSpec(name, "#!/bin/sh", "/work", resources=asks, time_limit_s=limit_s)
            self._users.send(Submit(spec))

    def committed(self, state: State) -> None:
        before = self._turns
        self._turns = {n: each.rota.turns for n, each in state.allocations.items() if each.rota}
        for number, turns in self._turns.items():
            if turns > before.get(number, 1):
                self.shared += 1
                _check_slowed(state, state.allocations[number])

    def flushed(self, engine: Engine) -> None:
        state = engine.state
        if engine.scheduler.due or engine.recorder.trouble:
            return
        for held in state.allocations.values() if state.sliced else ():
            if held.rota and not state.attempts[held.id].stop:
                near = {n for node in held.nodes for n in state.usage[node].allocations}
                require(
                    any(state.allocations[n].rota for n in near - {held.id}),
                    f"attempt {held.id} is not stopped for nobody",
                )

    def watch(self, stored: State, now: int) -> None:
        """What really runs, on the nodes that have heard all that was decided."""
        if now % (_SLICE_S * self._scale) == 0:
            return  # Simulated nodes switch one after another within this second.
        stopped: defaultdict[int, set[bool]] = defaultdict(set)
        for name, node in self._nodes.items():
            cpus = 0
            for number, process in node.processes.items():
                if _is_up_to_date(stored, name, process):
                    stopped[number].add(process.suspended_at is not None)
                    cpus += (process.launch.cpus or 0) * (process.suspended_at is None)
            require(cpus <= node.found.cpus, f"no two jobs run on one CPU of {name}")
        for number, each in stopped.items():
            require(len(each) == 1, f"attempt {number} stops and runs on all its nodes together")


def _is_up_to_date(stored: State, node: str, process: Process) -> bool:
    attempt = stored.attempt_on(node, process.launch.attempt)
    return attempt is not None and not attempt.stop and attempt.adjustments == process.serial


def _check_slowed(state: State, held: Allocation) -> None:
    job, rota = state.jobs[held.job], held.rota
    assert rota is not None
    require(not (job.terms.deadline or job.interactive), f"job {job.id} is exempt from slices")
    if held.limit_s is None or (left_s := held.limit_s - held.run_s(rota.since)) <= 0:
        return
    end = rota.time_after(rota.since, left_s)
    require(not meets_maintenance(state, held, rota.since, end), "slices keep maintenance clear")
