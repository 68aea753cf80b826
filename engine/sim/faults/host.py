"""The engine's host: engines on one store, which dial the nodes and may crash at any point."""

from __future__ import annotations

import sqlite3
from collections.abc import Callable
from functools import partial
from random import Random

from quarterdeck.agents.messages.base import ToAgent, ToEngine
from quarterdeck.engine.control.engine import Engine
from quarterdeck.engine.core.cluster import Cluster
from quarterdeck.engine.sim.clock import VirtualClock
from quarterdeck.engine.sim.faults.network import Connection
from quarterdeck.engine.sim.node import SimulatedNode
from quarterdeck.engine.store.database import Database, WriteError
from quarterdeck.engine.store.store import Store, SupersededError


class CrashError(BaseException):
    """`kill -9`: nothing in the engine may catch it."""


class Disk(Database):
    """A real SQLite database, whose user may be killed just before a commit or just after."""

    def __init__(self, random: Random) -> None:
        super().__init__(sqlite3.connect(":memory:", isolation_level=None), "the store")
        self._random = random
        self.crash_chance = 0.0
        self.on_commit: Callable[[], None] = lambda: None

    def commit(self) -> None:
        self._maybe_crash()
        super().commit()
        self.on_commit()
        self._maybe_crash()

    def set_writable(self, writable: bool) -> None:
        self.connection.execute(f"PRAGMA query_only = {not writable}")

    def _maybe_crash(self) -> None:
        if self._random.random() < self.crash_chance:
            raise CrashError


class Daemon:
    """One run of the engine, driven as the real daemon drives it."""

    def __init__(
        self,
        engine: Engine,
        nodes: dict[str, SimulatedNode],
        clock: VirtualClock,
        random: Random,
    ) -> None:
        self.engine = engine
        self.alive = True
        self.connections: dict[str, Connection] = {}
        self.flush: Callable[[], None] = engine.flush
        self._nodes, self._clock, self._random = nodes, clock, random
        self._flush_is_due = False
        self._replies: list[Callable[[bool], None]] = []

    def feed(self, change: Callable[[], object]) -> None:
        if not self.alive:
            return
        try:
            change()
        except (CrashError, SupersededError):
            self.kill()
        if not self._flush_is_due:
            self._flush_is_due = True
            self._clock.at(0, self._flush)

    def after_commit(self, reply: Callable[[bool], None]) -> None:
        """`reply` learns whether the commit went through, unless the engine dies first."""
        self._replies.append(reply)

    def tick(self) -> None:
        self.feed(self.engine.tick)
        for name, contact in self.engine.links.contacts.items():
            connection = self.connections.get(name)
            if contact.link is None:
                if name in self._nodes and not self.engine.pools.is_spent(name):
                    self.feed(partial(self._dial, self._nodes[name]))
            elif connection and connection.engines_end.broken:
                self.give_up(name)

    def give_up(self, node: str) -> None:
        """The heartbeat has stopped."""
        if connection := self.connections.get(node):
            self.feed(lambda: self.engine.links.failed(node, connection.engines_end, "silent"))

    def kill(self) -> None:
        self.alive = False
        self.engine.store.database.roll_back()
        for connection in self.connections.values():
            if self._random.random() < 0.5:
                connection.sever()
            connection.engines_end.close()

    def haunt(self) -> None:
        """Live on after another engine has taken the store, with a stale view and no links."""
        database = self.engine.store.database
        self.engine.abandon()
        stale = Disk(self._random)
        stale.connection.deserialize(database.connection.serialize())
        stale.connection.execute("UPDATE meta SET epoch = epoch + 1")
        self._replies.clear()
        self.engine.scheduler.paused = True
        self.flush = self.engine.flush
        self.engine.recorder.store = self.engine.store = Store(stale)
        self.engine.store.epoch -= 1

    def _flush(self) -> None:
        self._flush_is_due = False
        if not self.alive:
            return
        replies, self._replies = self._replies, []
        try:
            self.flush()
            committed = True
        except WriteError:
            committed = False
        except (CrashError, SupersededError):
            self.kill()
            return
        for reply in replies:
            reply(committed)
        if self.engine.busy:
            self.feed(lambda: None)

    def _dial(self, node: SimulatedNode) -> None:
        links = self.engine.links
        if not (node.powered and node.reachable):
            self.engine.pools.link_failed(node.name, None, "no answer")
            return
        agent = node.start_agent()

        def to_agent(message: ToAgent) -> None:
            if node.agent is agent:
                node.receive(connection.agents_end, message)
            else:
                connection.agents_end.close()

        def to_engine(message: ToEngine) -> None:
            self.feed(lambda: links.receive(node.name, connection.engines_end, message))

        connection = self.connections[node.name] = Connection(
            self._clock, self._random, to_agent, to_engine
        )
        connection.engines_end.on_close = lambda: agent.closed(connection.agents_end)
        connection.agents_end.on_close = lambda: self.feed(
            lambda: self.engine.pools.link_failed(node.name, connection.engines_end, "closed")
        )
        links.opened(node.name, connection.engines_end)


class Host:
    """It has one engine at a time. As with real commands, needing one starts one."""

    def __init__(
        self,
        disk: Disk,
        cluster: Cluster,
        nodes: dict[str, SimulatedNode],
        clock: VirtualClock,
        random: Random,
        on_start: Callable[[Daemon], None],
    ) -> None:
        self._disk, self._nodes, self._clock, self._random = disk, nodes, clock, random
        self._on_start = on_start
        self.cluster = cluster
        """What the next engine reads from its file."""
        self.daemon: Daemon | None = None
        """The latest, which may have died."""
        self.off_until = 0

    @property
    def running(self) -> Daemon | None:
        return self.daemon if self.daemon and self.daemon.alive else None

    def reach(self) -> Daemon | None:
        """The running engine, which is started if need be and if it can be."""
        if not self.running and self._clock.time >= self.off_until:
            self.daemon = self._start()
        return self.running

    def _start(self) -> Daemon | None:
        try:
            store = Store(self._disk, snapshot_after=self._random.choice((5, 40)))
            engine = Engine(store, self.cluster, self._clock)
        except (CrashError, WriteError):
            self._disk.roll_back()
            return None
        daemon = Daemon(engine, self._nodes, self._clock, self._random)
        self._on_start(daemon)
        return daemon
