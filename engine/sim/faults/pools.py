"""One seeded run with pools: the engine crashes, and providers refuse, stall and take nodes away.

python -m quarterdeck.engine.sim.faults --pools FIRST [LAST]
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from functools import partial
from random import Random
from typing import Any, TypeVar

from msgspec.structs import replace

from quarterdeck.agents.messages.attempts import Launch
from quarterdeck.engine.api.errors import QuarterdeckError, UnavailableError
from quarterdeck.engine.api.nodes import Drain
from quarterdeck.engine.api.pools import ResumePools
from quarterdeck.engine.api.request import Command
from quarterdeck.engine.api.spec import ArraySpec, IndexRange, JobSpec, Resources, When
from quarterdeck.engine.api.submission import Submit
from quarterdeck.engine.control.pools.provider import Provider
from quarterdeck.engine.core.cluster import Cluster, NodeConfig, Partition
from quarterdeck.engine.core.jobs import TaskState
from quarterdeck.engine.core.pools import PoolConfig, ProviderKind
from quarterdeck.engine.core.state import State
from quarterdeck.engine.sim.clock import VirtualClock
from quarterdeck.engine.sim.faults.host import Daemon, Disk, Host
from quarterdeck.engine.sim.faults.promises import require
from quarterdeck.engine.sim.node import SimulatedNode
from quarterdeck.engine.sim.process import Fate
from quarterdeck.engine.sim.providers import Market, inventory_of
from quarterdeck.engine.store.history import History
from quarterdeck.engine.store.journal import Journal
from quarterdeck.engine.store.store import Store

T = TypeVar("T")

_START = 1_800_000_000
_STORM_S, _CALM_S, _TICK_S = 1500, 30_000, 6
_LONGEST_OUTAGE_S = 80


class PoolRun:
    def __init__(self, seed: int) -> None:
        self.random = random = Random(seed)
        self.clock, self.disk = VirtualClock(_START), Disk(random)
        self.faults: Counter[str] = Counter()
        Store.format(self.disk, "faults")
        self.cluster = _random_cluster(random)
        self.nodes: dict[str, SimulatedNode] = {}
        for node in self.cluster.nodes:
            self._machine(self.cluster.pools[0], node.name)
        self.market = Market(self.clock, self._machine)
        self.host = Host(self.disk, self.cluster, self.nodes, self.clock, random, self._started)
        self._journal = Journal(self.disk)
        self.stored: State = self._journal.load()
        self.disk.on_commit = self._committed
        self._calm_from = _START + _STORM_S

    def run(self) -> PoolRun:
        """Raises BrokenPromiseError."""
        random, faults = self.random, self._faults()
        self.disk.crash_chance = random.choice((0, 0.02, 0.08))
        chosen = random.sample(faults, random.randint(2, len(faults)))
        for action in [self._submit] * 8 + random.choices(chosen, k=15):
            self.faults[action.__name__.strip("_")] += 1
            self.clock.at(random.randrange(_START, self._calm_from), action)
        self._tick()
        while self.clock.time < self._calm_from + _CALM_S and not self._at_rest():
            self.clock.step()
        self._check_rest()
        return self

    def _faults(self) -> list[Callable[[], None]]:
        return [
            self._kill_engine,
            self._refuse,
            self._go_down,
            self._take_away,
            self._warn,
            self._dud,
        ]

    # The engine, and its providers.

    def _started(self, daemon: Daemon) -> None:
        daemon.engine.pools.calls.errands = _Slow(self, daemon)

    def _machine(self, pool: PoolConfig, name: str) -> SimulatedNode:
        if name not in self.nodes:
            node = SimulatedNode(name, inventory_of(pool, name), self._fate, self.clock)
            self.nodes[name], node.prolog = node, partial(self._check_launch, name)
        return self.nodes[name]

    def _fate(self, launch: Launch) -> Fate:
        return Fate(int(launch.environment["RUN_S"]))

    def _tick(self) -> None:
        if self.clock.time >= self._calm_from:
            self.disk.crash_chance, self.market.refusal, self.market.down = 0, None, False
            self.market.duds.clear()
            if paused := [name for name, book in self.stored.pools.items() if book.paused]:
                self._send(ResumePools(tuple(paused)))
        if daemon := self.host.reach():
            daemon.feed(partial(self.market.dial_in, daemon.engine))
            daemon.tick()
        self._check_money()
        self.clock.at(self.clock.time + _TICK_S, self._tick)

    def _send(self, command: Command[Any]) -> None:
        if daemon := self.host.reach():
            key = str(self.random.random())
            daemon.feed(partial(_trying, daemon.engine.commands.execute, command, "u01", key))

    def _soon(self, action: Callable[[], object]) -> None:
        self.clock.at(self.clock.time + self.random.choice((5, 40, 200)), action)

    # What users and the world do.

    def _submit(self) -> None:
        pick = self.random.choice
        spec = JobSpec("job", "#!/bin/sh", "/").replace(
            environment={"RUN_S": str(pick((0, 1, 20, 60, 110)))},
            resources=Resources(nodes=pick((1, 1, 1, 2)), cpus_per_task=pick((1, 2))),
            time_limit_s=pick((None, 180, 300)),
            array=pick((None, ArraySpec((IndexRange(0, pick((2, 7, 24))),)))),
        )
        self._send(Submit(spec))

    def _kill_engine(self) -> None:
        if daemon := self.host.running:
            daemon.kill()
            self.host.off_until = self.clock.time + self.random.choice((0, 10, _LONGEST_OUTAGE_S))

    def _refuse(self) -> None:
        self.market.refusal = "no capacity"
        self._soon(partial(setattr, self.market, "refusal", None))

    def _go_down(self) -> None:
        self.market.down = True
        self._soon(partial(setattr, self.market, "down", False))

    def _take_away(self) -> None:
        if live := [each for each in self.market.live if each.pool.dials_in or each.pool.list]:
            self.market.end(self.random.choice(live), "PREEMPTED")

    def _warn(self) -> None:
        """A spot notice. It is sent again if the engine loses it."""
        if live := [each for each in self.market.live if each.nodes and not each.pool.dials_in]:
            rental, deadline = self.random.choice(live), self.clock.time + 60

            def tell() -> None:
                node = self.stored.nodes.get(rental.order.tag)
                if rental.ended_at is None and node and not node.drain:
                    self._send(Drain((node.name,), "spot", When(deadline)))
                    self.clock.at(self.clock.time + 10, tell)
                elif node and node.drain:
                    self.clock.at(deadline, partial(self.market.end, rental, "PREEMPTED"))

            tell()

    def _dud(self) -> None:
        self.market.duds.add(f"e{self.random.randrange(3)}")

    # The promises.

    def _committed(self) -> None:
        self.stored = self._journal.catch_up(self.stored)
        for book in self.stored.pools.values():
            require(book.node_count <= book.config.max_nodes, "a pool keeps to its max_nodes")

    def check_request(self, tag: str) -> None:
        tags = {block.tag for book in self.stored.pools.values() for block in book.blocks.values()}
        require(tag in tags, f"{tag} is committed before its provider is called")

    def _check_launch(self, name: str, launch: Launch) -> bool:
        for other in self.nodes.values():
            for number, process in other.processes.items():
                same = process.launch.label == launch.label and not launch.lease
                require(number == launch.attempt or not same, f"{launch.label} runs once at a time")
        held = self.stored.allocations.get(launch.attempt)
        rental = next((r for r in self.market.live if self.nodes[name] in r.nodes.values()), None)
        if held and held.limit_s and rental and rental.order.limit_s:
            ends_at = (rental.started_at or 0) + rental.order.limit_s
            require(held.start_time + held.limit_s <= ends_at, "no task outlives its allocation")
        return True

    def _check_money(self) -> None:
        """Only batch jobs keep to a budget while the engine or the provider is down."""
        troubled = self.faults["kill_engine"] or self.faults["go_down"] or self._crashes
        for pool in self.cluster.pools:
            if pool.budget is not None and (pool.dials_in or not troubled):
                require(self.market.cost(pool.name) <= pool.budget, f"{pool.name} is within budget")

    @property
    def _crashes(self) -> bool:
        daemon = self.host.running
        return daemon is None or daemon.engine.store.epoch > 1

    def _at_rest(self) -> bool:
        books = self.stored.pools.values()
        busy = self.stored.jobs or self.market.live or any(book.blocks for book in books)
        return self.clock.time > self._calm_from and not busy

    def _check_rest(self) -> None:
        require(not self.stored.jobs, f"jobs {list(self.stored.jobs)} end once the faults stop")
        require(not self.market.live, "no allocation or machine is left")
        require(list(self.stored.nodes) == [n.name for n in self.cluster.nodes], "nor is its node")
        for job in History(self.disk).jobs():
            ends = job.tasks.count(TaskState.COMPLETED, TaskState.NODE_FAIL)
            require(ends == len(job.tasks), f"job {job.id} completes, unless it loses many nodes")
        if daemon := self.host.reach():
            require(
                daemon.engine.state.pools == self.stored.pools, "the journal replays to the books"
            )


class _Slow:
    """Errands that take time, outlive their engine, and may seem to fail though they were done."""

    def __init__(self, run: PoolRun, daemon: Daemon) -> None:
        self._run, self._daemon = run, daemon

    def run(
        self,
        pool: PoolConfig,
        call: Callable[[Provider], T],
        then: Callable[[T | QuarterdeckError], None],
    ) -> None:
        run, clock, pick = self._run, self._run.clock, self._run.random.choice

        def do() -> None:
            before, answer = len(run.market.rentals), run.market.answer(pool, call)
            for rental in run.market.rentals[before:] if self._daemon.alive else ():
                run.check_request(rental.order.tag)
                if run.disk.crash_chance and pick((True, False, False, False)):
                    answer = UnavailableError("it gave no answer")
            clock.at(
                clock.time + pick((0, 0, 2, 9)), lambda: self._daemon.feed(lambda: then(answer))
            )

        clock.at(clock.time + pick((0, 0, 1, 9)), do)


def _trying(execute: Callable[..., object], *arguments: object) -> None:
    try:
        execute(*arguments)
    except QuarterdeckError:
        return


def _random_cluster(random: Random) -> Cluster:
    """Its last pool has no budget, so that all work can end."""
    pick = random.choice
    base = PoolConfig("", ProviderKind.MANUAL, ("main",), 3, cpus=2, memory_mib=4096, idle_s=60)
    base = replace(base, boot_s=30, boot_timeout_s=200)

    def pool(name: str, kind: ProviderKind, price: float, budget: float | None) -> PoolConfig:
        own: dict[str, Any] = {"time_s": 900, "nodes_per_job": pick((1, 2)), "stop_s": 30}
        if kind is ProviderKind.ELASTIC:
            names = tuple(f"{name}{number}" for number in range(3))
            own = {"names": names, "list": pick(("", "list")), "stop_s": 60}
        return replace(base, name=name, provider=kind, price=price, budget=budget, **own)

    kinds = random.sample((ProviderKind.SLURM, ProviderKind.ELASTIC), 2)
    names = ["e" if kind is ProviderKind.ELASTIC else "s" for kind in kinds]
    pools = pool(names[0], kinds[0], 36, pick((5, 12, 30))), pool(names[1], kinds[1], 72, None)
    fixed = tuple(NodeConfig(f"n{number}", f"n{number}") for number in range(pick((0, 0, 1))))
    return Cluster("faults", fixed, (Partition("main", tuple(n.name for n in fixed)),), pools=pools)
