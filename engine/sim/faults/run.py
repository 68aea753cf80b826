"""One seeded run: a small cluster, a storm of faults, then calm until all work has ended."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from functools import partial
from random import Random

from msgspec.structs import replace

from quarterdeck.agents.messages.attempts import Launch
from quarterdeck.engine.api.jobs import Cancel, Continue, Release
from quarterdeck.engine.api.nodes import DeclareLost
from quarterdeck.engine.control.engine import Engine
from quarterdeck.engine.control.overdue import PATIENCE_S
from quarterdeck.engine.core.cluster import Backfill
from quarterdeck.engine.core.jobs import Job, TaskState
from quarterdeck.engine.policy.feasibility import fits_when_empty
from quarterdeck.engine.policy.power_checks import fits_under_caps, least_length_s
from quarterdeck.engine.policy.survey import Survey
from quarterdeck.engine.sim.clock import VirtualClock
from quarterdeck.engine.sim.faults.ailments import Ailments
from quarterdeck.engine.sim.faults.ambush import Ambush
from quarterdeck.engine.sim.faults.bursar import Bursar
from quarterdeck.engine.sim.faults.checks import Checker
from quarterdeck.engine.sim.faults.holders import Holders
from quarterdeck.engine.sim.faults.host import Daemon, Disk, Host
from quarterdeck.engine.sim.faults.malleable import Malleable
from quarterdeck.engine.sim.faults.savers import Savers, preempting
from quarterdeck.engine.sim.faults.site import random_cluster, random_inventory
from quarterdeck.engine.sim.faults.slices import Slices, slicing
from quarterdeck.engine.sim.faults.sweeps import Sweeps
from quarterdeck.engine.sim.faults.tasks import is_sweep
from quarterdeck.engine.sim.faults.users import Users
from quarterdeck.engine.sim.node import SimulatedNode
from quarterdeck.engine.sim.process import Fate
from quarterdeck.engine.store.store import Store

_START = 1_800_000_000
_STORM_S, _CALM_S, _TICK_S = 300, 20_000, 6
"""Like every span of time here, these are multiplied by the run's scale."""
SWEEPS_EVERY = 7
"""The seeds that it divides have arrays of short tasks too, which makes them slower."""
MALLEABLE_EVERY = 5
"""In the seeds that leave 1 when divided by it, some of the jobs change their size."""
SAVERS_EVERY = 5
"""In those that leave 3, some take checkpoints."""
BUDGETS_EVERY = 10
"""In those that leave 7, budgets and accounts are changed."""
SLICES_EVERY = 10
"""In those that leave 4, jobs share CPUs in time slices."""


class Run:
    def __init__(self, seed: int) -> None:
        self.random = random = Random(seed)
        self._sweeps = 3 * (seed % SWEEPS_EVERY == 0)
        self._malleable = 4 * (seed % MALLEABLE_EVERY == 1)
        self._savers = 3 * (seed % SAVERS_EVERY == 3)
        self._budgeted = seed % BUDGETS_EVERY == 7
        self._crowds = 2 * (seed % SLICES_EVERY == 4)
        self.scale = random.choice((1, 1, 1, 100))
        """The long scale lets a cut outlast the engine's patience with a silent node."""
        self.clock = VirtualClock(_START)
        self.faults: Counter[str] = Counter()
        self.disk = Disk(random)
        Store.format(self.disk, "faults")
        cluster = random_cluster(random, _START, self.scale)
        if self._savers:
            cluster = preempting(cluster)
        if self._crowds:
            cluster = slicing(cluster, random, self.scale)
        self.nodes = {node.name: self._node(node.name) for node in cluster.nodes}
        self.host = Host(self.disk, cluster, self.nodes, self.clock, random, self._started)
        self.checker = Checker(self.disk, self.nodes)
        self.disk.on_commit = self._committed
        self.users = Users(self.host.reach, self.checker, self.clock, random, self.scale)
        self.ailments = Ailments(self.nodes, self.users, self.checker, random, self._soon)
        self.sweeps = Sweeps(self.users, self.checker, self.clock, random, self.scale)
        self.malleable = Malleable(self.users, self.checker, random, self.scale)
        self.savers = Savers(self.users, self.checker, random, self.scale)
        self.bursar = Bursar(self.users, self.disk, random, self.scale)
        self.slices = Slices(self.users, self.nodes, random, self.scale)
        self.holders = Holders(self.users, self.checker, random, self._soon)
        blows = self._cut, self._reboot, self._declare_lost, self._kill_agent, self._stall
        ambush = Ambush((*blows, lambda _: self._kill_engine()), self.users, self.clock, random)
        self._ambush = ambush.checkpoints if self._savers else ambush.resizes
        for node in self.nodes.values():
            node.prolog, node.on_proceed = self.ailments.prolog, self.checker.proceeded
            node.on_end, node.on_task_end = self.checker.ended, self.checker.tasks.ended
            node.on_task_start = self.checker.task_started
            node.on_resize = self.checker.widths.agreed
        self._calm_from = _START + _STORM_S * self.scale

    def run(self) -> Run:
        """Raises BrokenPromiseError."""
        self._plan_storm()
        self.clock.at(self._calm_from, self._calm)
        self._tick()
        while self.clock.time < self._calm_from + _CALM_S * self.scale and not self._at_rest():
            self.clock.step()
            self.checker.after_step()
        self.checker.at_rest()
        self.bursar.at_rest()
        return self

    def _committed(self) -> None:
        self.checker.committed()
        if self._crowds:
            self.slices.committed(self.checker.stored)
        if self._budgeted:
            self.bursar.committed(self.checker.stored)
        if self.checker.stored.saving and self.clock.time < self._calm_from:
            self._ambush(self.checker.stored)

    def _flush(self, engine: Engine) -> None:
        self.checker.flush(engine)
        self.slices.flushed(engine)

    def _node(self, name: str) -> SimulatedNode:
        return SimulatedNode(name, random_inventory(self.random, name), self._fate, self.clock)

    def _fate(self, launch: Launch) -> Fate:
        pick = self.random.choice
        if launch.malleable:
            return self.malleable.fate()
        if launch.checkpointing:
            return self.savers.fate()
        if is_sweep(launch):
            run_s = pick((0,) * 24 + (1, 1, 1, 3, 25 * self.scale))
            return Fate(run_s, pick((0,) * 9 + (7,)), pick((0, 0, 8)))
        return Fate(pick((0, 3, 15, 30, 70)) * self.scale, pick((0, 0, 0, 7)), pick((0, 0, 8)))

    def _plan_storm(self) -> None:
        random = self.random
        faults: list[Callable[[], object]] = [
            *(self._kill_engine, self._take_over, self._fill_disk, self._step_clock),
            *(self._kill_agent, self._cut, self._stall, self._reboot, self._wipe),
            *(self._declare_lost, self._strand, self.users.meddle, self.users.meddle),
            *(self.users.edit, self._reload, self.holders.interact, *self.ailments.kinds),
        ]
        # Each run has only some kinds, so that no kind always hides the effects of another.
        chosen = random.sample(faults, random.randint(2, len(faults)))
        self.disk.crash_chance = random.choice((0, 0.01, 0.04))
        sweeps = [self.sweeps.sweep] * self._sweeps
        sizes = [self.malleable.submit_malleable, *[self.malleable.resize] * 6] * self._malleable
        saves = [
            self.savers.submit_saver,
            self.savers.checkpoint,
            self.savers.crowd_out,
        ] * self._savers
        plain: list[Callable[[], object]] = [self.users.submit] * (
            12 - self._sweeps - 2 * (self._malleable + self._savers + self._crowds)
        )
        plain += [self.bursar.add_account, *[self.bursar.set_budget] * 3] * 2 * self._budgeted
        plain += [self.slices.crowd] * self._crowds
        for action in plain + sweeps + sizes + saves + random.choices(chosen, k=25):
            self.faults[action.__name__.strip("_")] += 1
            self.clock.at(random.randrange(_START, self._calm_from), action)

    def _calm(self) -> None:
        self.disk.crash_chance = self.clock.skew_s = 0
        stored = self.checker.stored
        if held := [
            job for job in stored.jobs.values() if job.hold or job.tasks.count(TaskState.HELD)
        ]:
            self.users.send(Release(tuple(str(job.id) for job in held)))
        if frozen := [str(each.job) for each in stored.allocations.values() if each.by_hand]:
            self.users.send(Continue(tuple(frozen)))
        self.ailments.lift_drains()
        self.bursar.lift_budgets(stored)
        self.sweeps.close_all()
        # A job that was accepted before its nodes were ever seen may turn out not to fit,
        # and one that was deferred while the clock was wrong may have days to wait.
        if (daemon := self.host.reach()) and all(node.found for node in stored.nodes.values()):
            survey = daemon.engine.scheduler.survey
            for job in list(stored.jobs.values()):
                latest = job.terms.deadline if job.terms.green else None
                far_off = (latest or job.not_before) > self.clock.time + 3600 * self.scale
                if far_off or self._never_fits(survey, job):
                    self.checker.meddled.add(job.id)
                    self.users.send(Cancel((str(job.id),)))
        self._later(50, self._calm)

    def _never_fits(self, survey: Survey, job: Job) -> bool:
        known, now = survey.layout.known, self.clock.now()
        if not known.all():
            return False
        return not fits_when_empty(survey, job.shape, known) or (
            survey.supply is not None
            and not fits_under_caps(survey, job.shape, least_length_s(job), known, now)
        )

    def _at_rest(self) -> bool:
        stored = self.checker.stored
        closed = stored.closed_gpus or not all(node.takes_jobs for node in stored.nodes.values())
        busy = stored.jobs or self.users.unanswered or closed
        calm = self.clock.time >= self._calm_from
        return (
            calm
            and not busy
            and not any(each.processes or each.adopt() for each in self.nodes.values())
        )

    def _started(self, daemon: Daemon) -> None:
        daemon.flush = partial(self._flush, daemon.engine)

    def _tick(self) -> None:
        if daemon := self.host.reach():
            self._excuse_overdue(daemon)
            self.holders.attend(daemon.engine)
            daemon.tick()
        self.ailments.report()
        if self._crowds:
            self.slices.watch(self.checker.stored, self.clock.time)
        self._later(_TICK_S, self._tick)

    def _excuse_overdue(self, daemon: Daemon) -> None:
        """A node that has been silent for very long may have its ended jobs given up."""
        for name, contact in daemon.engine.links.contacts.items():
            if not contact.in_reach and contact.since_s <= self.clock.time - PATIENCE_S:
                self.checker.doubt_ended(name)

    def _later(self, seconds: int, action: Callable[[], object]) -> None:
        self.clock.at(self.clock.time + seconds * self.scale, action)

    def _soon(self, action: Callable[[], object]) -> None:
        self._later(self.random.choice((0, 5, 20, 60, 120)), action)

    def _some_node(self, aimed_at: str = "") -> SimulatedNode:
        return self.nodes.get(aimed_at) or self.random.choice(list(self.nodes.values()))

    def _sever(self, node: SimulatedNode) -> None:
        if (daemon := self.host.daemon) and node.name in daemon.connections:
            daemon.connections[node.name].sever()

    def _kill_engine(self) -> None:
        if daemon := self.host.running:
            daemon.kill()
        self.host.off_until = self.clock.time + self.random.choice((0, 0, 10, 80)) * self.scale

    def _take_over(self) -> None:
        """A new engine starts while the old one, frozen on another host, is yet to wake."""
        if old := self.host.reach():
            old.haunt()
            self.host.daemon = None
            self._soon(old.tick)

    def _fill_disk(self) -> None:
        self.disk.set_writable(False)
        self._soon(partial(self.disk.set_writable, True))

    def _step_clock(self) -> None:
        self.clock.skew_s += self.random.choice((-86400, -600, 600, 86400))

    def _kill_agent(self, aimed_at: str = "") -> None:
        self._some_node(aimed_at).kill_agent()

    def _cut(self, aimed_at: str = "") -> None:
        node = self._some_node(aimed_at)
        self._sever(node)
        node.cut()
        self._soon(node.mend)

    def _strand(self) -> None:
        """A job is stopped just as one of its further nodes is cut off, with steps on it."""
        found = [
            (node, process.launch)
            for node in self.nodes.values()
            for process in node.processes.values()
            if process.launch.place
        ]
        if found:
            node, launch = self.random.choice(found)
            self._sever(node)
            node.cut()
            self._later(self.random.choice((20, 90)), node.mend)
            self.users.interrupt(launch.label)
        elif self.clock.time < self._calm_from:
            self._later(10, self._strand)

    def _stall(self, aimed_at: str = "") -> None:
        """The engine gives a link up, and what it had sent on it arrives much later."""
        name, daemon = self._some_node(aimed_at).name, self.host.daemon
        if daemon and name in daemon.connections:
            daemon.connections[name].engines_end.stall(40 * self.scale)
            self._later(self.random.randint(1, 30), partial(daemon.give_up, name))

    def _reboot(self, aimed_at: str = "") -> None:
        node = self._some_node(aimed_at)
        self._sever(node)
        self._fail(node, node.power_off)
        self._soon(node.power_on)

    def _wipe(self) -> None:
        node = self._some_node()
        self._fail(node, node.wipe)

    def _fail(self, node: SimulatedNode, how: Callable[[], None]) -> None:
        self.checker.failed(node.name)
        how()

    def _declare_lost(self, aimed_at: str = "") -> None:
        """An impatient admin gives up a node that is only cut off."""
        name = self._some_node(aimed_at).name
        self._cut(name)

        def before(daemon: Daemon) -> None:
            self.checker.declared_lost(name, daemon.engine.state)

        self._later(2 * _TICK_S, partial(self.users.send, DeclareLost((name,)), before))

    def _reload(self) -> None:
        cluster = self.host.cluster
        scheduling = replace(cluster.scheduling, backfill=self.random.choice(list(Backfill)))
        self.host.cluster = cluster = replace(cluster, scheduling=scheduling)
        if (daemon := self.host.reach()) and not daemon.engine.recorder.trouble:
            daemon.feed(partial(daemon.engine.reconfigure, cluster))
