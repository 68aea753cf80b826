"""The promises, checked against what really runs on the nodes and what is really on the disk."""

from __future__ import annotations

from collections import Counter

from quarterdeck.agents.messages.attempts import Cause, Launch
from quarterdeck.engine.api.jobs import JobState
from quarterdeck.engine.api.spec import WHOLE_GPU, After, DependencySpec
from quarterdeck.engine.control.engine import Engine
from quarterdeck.engine.core.allocations import Allocation, Intent
from quarterdeck.engine.core.jobs import ENDED, UNSUCCESSFUL, Job, TaskState
from quarterdeck.engine.core.state import State
from quarterdeck.engine.policy.bookings import Bookings
from quarterdeck.engine.policy.want import FOREVER
from quarterdeck.engine.sim.faults.backfill import check_reservation
from quarterdeck.engine.sim.faults.closures import Closures, meets_maintenance
from quarterdeck.engine.sim.faults.power import check_caps
from quarterdeck.engine.sim.faults.processes import Processes
from quarterdeck.engine.sim.faults.promises import require
from quarterdeck.engine.sim.faults.saves import Saves
from quarterdeck.engine.sim.faults.tasks import TaskRuns, check_hands, is_sweep
from quarterdeck.engine.sim.faults.widths import Widths, check_billing
from quarterdeck.engine.sim.node import SimulatedNode
from quarterdeck.engine.store.database import Database
from quarterdeck.engine.store.history import History
from quarterdeck.engine.store.journal import Journal
from quarterdeck.engine.store.runs import RunHistory

_CAUSES = {TaskState.TIMEOUT: Cause.TIMED_OUT, TaskState.OUT_OF_MEMORY: Cause.OUT_OF_MEMORY}


class Checker:
    def __init__(self, disk: Database, nodes: dict[str, SimulatedNode]) -> None:
        self._nodes, self._history = nodes, History(disk)
        self._journal = Journal(disk)
        self._checked_version = 0
        self.stored = self._journal.load()
        """The state as the last commit left it, replayed from the disk."""
        self.closures = Closures()
        self.acknowledged: dict[str, int] = {}
        """Job ids by name. Each submission has a name of its own."""
        self.meddled: set[int] = set()
        """Jobs that a user has tried to cancel or requeue."""
        self.dependencies: dict[str, DependencySpec] = {}
        """By the name of the job that has it."""
        self.relinquished: dict[int, int] = {}
        """The exit codes that holders have given their interactive jobs."""
        self.widths = Widths(nodes, self._is_excused)
        self.processes = Processes(nodes, self.widths)
        self.saves = Saves(nodes, self._history.job)
        self.tasks = TaskRuns(RunHistory(disk), self._is_excused)
        self._doubted: set[int] = set()
        """Attempts with an excuse for ending badly: they were preempted, or a node failed."""
        self._committed: set[int] = set()
        self._wide: set[int] = set()

    def committed(self) -> None:
        self.stored = self._journal.catch_up(self.stored)
        self.processes.changed = True
        grown, held = list(self.widths.growths(self.stored)), self.stored.allocations
        self.closures.committed(
            self.stored, [*(held[n] for n in held.keys() - self._committed), *grown]
        )
        for growth in grown:
            self._check_room(growth)
        for attempt in self.stored.attempts.values():
            if attempt.id not in self._committed:
                self._committed.add(attempt.id)
                if len(self.stored.allocations[attempt.allocation].shares) > 1:
                    self._wide.add(attempt.id)
                self._check_start(self.stored.allocations[attempt.allocation])
            if attempt.stop in (Intent.PREEMPT, Intent.PREEMPT_AND_REQUEUE):
                victim = self.stored.jobs[attempt.job].terms.owner
                require(victim.qos == "normal", "only a job that may be preempted is")
                self._doubted.add(attempt.id)
            suspended = self.stored.allocations[attempt.allocation].suspended_at is not None
            if attempt.stop and suspended and attempt.task < 0:
                self._doubted.add(attempt.id)  # A lease with no task has nothing to lose.
        for name, known in self.stored.nodes.items():
            node = self._nodes[name]
            if not node.powered or (known.boot_id, known.ledger_id) != (
                node.boot_id,
                node.ledger_id,
            ):
                self._doubt_the_unaware(name)
        for name, number in self.acknowledged.items():
            job = self.stored.jobs.get(number) or self._history.job(number)
            require(job and job.name == name, f"acknowledged job {number} is never lost")
        _check_books(self.stored)
        self.saves.committed(self.stored)
        if self.stored.malleable:
            check_billing(self.stored)

    def launched(self, launch: Launch, *, set_up: bool) -> None:
        number, processes = launch.attempt, self.processes
        require(number in self._committed, f"attempt {number} is committed before its launch")
        if launch.joins:
            self.widths.joining(launch, set_up=set_up)
            processes.changed = True
            return
        processes.launched(launch, set_up=set_up)
        if launch.checkpointing:
            self.saves.launched(launch)
        if not set_up:
            self._doubted.add(number)
        if launch.place == 0 and not launch.is_batch:
            restarts = launch.variables.get("SLURM_RESTART_COUNT")
            require(restarts is None, f"interactive job {launch.label} is never requeued")
        if len(launch.nodes) == 1 and not launch.lease:
            self._check_rerun(launch)
            if set_up:
                self.task_started(launch)

    def task_started(self, launch: Launch) -> None:
        self.processes.changed = True
        disowned = self.processes.is_disowned(launch.attempt)
        meddled = _job_of(launch) in self.meddled
        self.tasks.started(launch, self.stored, meddled=meddled, disowned=disowned)

    def proceeded(self, launch: Launch) -> None:
        self.processes.proceeded(launch)
        self._check_rerun(launch)

    def ended(self, launch: Launch, cause: Cause, exit_code: int | None) -> None:
        number = launch.attempt
        if cause in (Cause.STOPPED, Cause.LOST):
            if not self.widths.needs(launch):
                return
            follows = cause is Cause.STOPPED and number in self.processes.endings
            require(
                follows or self._is_excused(number) or _job_of(launch) in self.meddled,
                f"attempt {number} is ended only for a reason, and not by silence",
            )
        self.processes.ended(launch, cause, exit_code)
        if launch.checkpointing and not launch.malleable:
            self.saves.ended(launch, cause, exit_code)
        self.tasks.ended(launch, cause, exit_code)

    def failed(self, node: str) -> None:
        """The node is about to lose its power or its agent's folder."""
        self._doubted |= self._nodes[node].processes.keys()
        self._doubt_the_unaware(node)

    def declared_lost(self, node: str, live: State) -> None:
        attempts = live.attempts_using(node)
        self._doubted.update(attempt.id for attempt in attempts)
        self.processes.disowned.update((attempt.id, node) for attempt in attempts)
        self.processes.disowned.update((number, node) for number in live.nodes[node].given_up)

    def doubt_ended(self, node: str) -> None:
        self._doubted.update(
            each.id
            for each in self.stored.attempts_using(node)
            if each.id in self.processes.endings
        )

    def _doubt_the_unaware(self, node: str) -> None:
        """Until the engine hears that a node has failed, what it places there is at risk too."""
        self._doubted.update(attempt.id for attempt in self.stored.attempts_using(node))

    def _is_excused(self, number: int) -> bool:
        """One whose nodes were never all ready at once has lost nothing."""
        unreleased = number in self._wide and number not in self.processes.released
        return unreleased or number in self._doubted or number in self.saves.may_rerun

    def _check_rerun(self, launch: Launch) -> None:
        disowned = self.processes.is_disowned(launch.attempt)
        if disowned or _job_of(launch) in self.meddled or is_sweep(launch):
            return
        for number, places in self.processes.launches.items():
            if number != launch.attempt and 0 in places and places[0].label == launch.label:
                require(
                    self._is_excused(number),
                    f"task {launch.label} runs again only if its node failed",
                )

    def after_step(self) -> None:
        if self.processes.changed:
            self.processes.check(self.stored)

    def flush(self, engine: Engine) -> None:
        """Flush the engine, and check what it decided and stored."""
        first_new, whole_pass = engine.state.next_attempt, not engine.scheduler.under_way
        promised, passes = engine.scheduler.survey.promised, list[Bookings]()
        engine.scheduler.planner.on_pass = passes.append
        engine.flush()
        live = engine.state
        for name, contact in engine.links.contacts.items():
            replaced = any(not live.attempt_on(name, each) for each in self._nodes[name].processes)
            require(not (contact.ready and replaced), f"{name} keeps no replaced attempt alive")
        if self._checked_version == engine.recorder.version:
            return
        self._checked_version = engine.recorder.version
        require(live.snapshot() == self.stored.snapshot(), "the journal replays to the live state")
        require(_derived(live) == _derived(State(live.snapshot())), "the indexes match the state")
        passers = [n for n, each in live.allocations.items() if n >= first_new and each.backfilled]
        if passers and whole_pass and not engine.scheduler.under_way:
            check_reservation(engine, passers, promised, passes)

    def at_rest(self) -> None:
        """Once the faults have stopped, everything must have come to one end."""
        require(not self.stored.jobs, f"jobs {list(self.stored.jobs)} end once the faults stop")
        for node in self._nodes.values():
            require(not (node.processes or node.adopt()), f"{node.name} is left with nothing")
            known = self.stored.nodes[node.name]
            require(known.takes_jobs and not known.closed_gpus(), f"{node.name} recovers")
        jobs = self._history.jobs()
        require(len({job.name for job in jobs}) == len(jobs), "a resent request makes one job")
        for job in jobs:
            require(
                job.name in self.acknowledged, f"job {job.id} was refused, and so does not exist"
            )
            leased = self.tasks.check_history(job, meddled=job.id in self.meddled)
            for position in range(len(job.tasks)):
                if position not in leased or job.tasks[position] is TaskState.CANCELLED:
                    self._check_outcome(job, position)

    def _check_start(self, allocation: Allocation) -> None:
        state = self.stored
        job, start = state.jobs[allocation.job], allocation.start_time
        end = start + (allocation.limit_s or FOREVER)
        if not state.attempts[allocation.id].adjustments:
            require(job.not_before <= start, f"job {job.id} waits for its time to begin")
            require(end <= (job.terms.deadline or end), f"job {job.id} ends by its deadline")
            self._check_room(allocation)
        asked = self.dependencies.get(job.name)
        if (
            asked
            and asked.kind in (After.OK, After.ANY)
            and not {job.id, int(asked.job or 0)} & self.meddled
        ):
            parent = self._history.job(int(asked.job or 0))
            require(
                parent and (asked.kind is After.ANY or parent.state is JobState.COMPLETED),
                f"job {job.id} waits for its dependency",
            )

    def _check_room(self, allocation: Allocation) -> None:
        start = allocation.start_time
        end = start + (allocation.limit_s or FOREVER)
        check_caps(self.stored, allocation)
        require(
            not meets_maintenance(self.stored, allocation, start, end), "maintenance is kept clear"
        )

    def _check_outcome(self, job: Job, position: int) -> None:
        state, past = job.tasks[position], self._history.last_attempt(job.id, position)
        require(state in ENDED, f"job {job.id} has an outcome for each task")
        if state is TaskState.CANCELLED:
            asked = job.id in self.meddled or job.name in self.dependencies
            require(asked, f"job {job.id} is cancelled only if someone asked")
            return
        if state is TaskState.SKIPPED:
            spoilt = job.tasks.count(*UNSUCCESSFUL, TaskState.CANCELLED) or job.id in self.meddled
            require(job.agenda and spoilt, f"job {job.id} skips tasks only after a failure")
            return
        if state is TaskState.DEADLINE:
            require(job.terms.deadline, f"job {job.id} is given up only at a deadline")
            return
        assert past is not None
        number = past.attempt.id
        if state in (TaskState.NODE_FAIL, TaskState.PREEMPTED):
            require(self._is_excused(number), f"attempt {number} is {state.name} only with cause")
            return
        if job.regimen:
            self.saves.check_outcome(job, past)
        endings = self.processes.endings.get(number, {})
        if state in _CAUSES:
            true = (_CAUSES[state], past.exit_code) in endings.values()
        elif job.interactive:
            true = self.relinquished.get(job.id) == past.exit_code
        else:
            true = endings.get(0) == (Cause.EXITED, past.exit_code)
        require(true, f"attempt {number} has its true outcome")


def _job_of(launch: Launch) -> int:
    return int(launch.label.partition("_")[0])


def _derived(state: State) -> object:
    usage = {name: each for name, each in state.usage.items() if each.allocations}
    return (
        (state.lines, state.by_age, state.niced, state.suspended, state.sliced),
        usage,
        state.running,
        state.leases,
        state.malleable,
        state.saving,
        state.task_total,
        state.dependents,
        state.perishable,
        state.interactive,
        state.closed_gpus,
    )


def _check_books(state: State) -> None:
    held = state.allocations.values()
    for name, node in state.nodes.items():
        shares = [(each, share) for each in held for share in each.shares if share.node == name]
        if shares:
            hardware, percents = node.hardware, Counter[int]()
            cpus = Counter[int | None]()
            for each, share in shares:
                turn = each.rota.turn if each.rota else None
                cpus[turn] += share.cpus * (each.suspended_at is None)
                percents.update(dict.fromkeys(share.gpus, share.gpu_percent))
            require(
                hardware
                and cpus.pop(None, 0) + max(cpus.values(), default=0) <= hardware.cpus
                and sum(share.memory_mib for _, share in shares) <= hardware.memory_mib
                and all(at < len(hardware.gpus) and n <= WHOLE_GPU for at, n in percents.items()),
                f"nothing on {name} is given out twice",
            )
    for name, count in state.cluster.licenses:
        require(sum(dict(each.licenses).get(name, 0) for each in held) <= count, "nor is a licence")
    if state.cluster.user_limits and (most := state.cluster.user_limits.running):
        by_user = Counter(each.owner.user for each in held)
        require(max(by_user.values(), default=0) <= most, "users keep to their limits")
    for job in state.jobs.values():
        counts = [job.tasks.states.count(each) for each in TaskState]
        require(counts == job.tasks.counts, f"job {job.id} counts its tasks rightly")
        check_hands(state, job)
