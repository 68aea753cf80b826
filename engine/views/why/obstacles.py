"""What stands in a pending job's way, until when, and what change would get round it."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from quarterdeck.engine.api import text
from quarterdeck.engine.control.engine import Engine
from quarterdeck.engine.core.allocations import Allocation
from quarterdeck.engine.core.cluster import Backfill
from quarterdeck.engine.core.jobs import Job
from quarterdeck.engine.core.quotas import Breach, amount
from quarterdeck.engine.core.rules import BUDGET
from quarterdeck.engine.policy.feasibility import allowed_nodes
from quarterdeck.engine.policy.holdings import expected_end
from quarterdeck.engine.policy.want import FOREVER, Slot
from quarterdeck.engine.views.budgets import held_by
from quarterdeck.engine.views.jobs.rows import depended_on, dependency_words
from quarterdeck.engine.views.nodes import node_state
from quarterdeck.engine.views.pools import pools_at_work
from quarterdeck.engine.views.why import remedies
from quarterdeck.engine.views.why.power_waits import PowerWaits
from quarterdeck.engine.views.why.shortage import TOO_SOON, Shortage, in_words
from quarterdeck.engine.views.why.turns import Turn, first_rival
from quarterdeck.engine.views.why.waiting import Reason, Wait, Waits, when

_OWN_REASONS = {
    Reason.HELD: "It is {hold}. `qdeck release {label}` lets it start.",
    Reason.AWAITING: "It waits for other tasks of its graph; see `qdeck tasks {id}`.",
    Reason.DEALT: "It is queued on a node, behind other tasks of its job that have a slot there.",
    Reason.NO_TASKS: "It is open, and waits for more tasks or for `qdeck close {id}`.",
}


class Obstacles:
    """Serves one request."""

    def __init__(self, engine: Engine, waits: Waits) -> None:
        self._engine, self._state, self._waits = engine, engine.state, waits
        self._now = engine.clock.now()
        self._power = PowerWaits(waits, self._now)

    def tell(self, job: Job, label: str, wait: Wait) -> list[str]:
        lacks_nodes = wait.reason in (Reason.NODES_DOWN, Reason.RESOURCES, Reason.PRIORITY)
        pools = pools_at_work(self._engine, job) if lacks_nodes else []
        if pools and wait.slot is None:
            return [self._left_to(job, pools)]
        return [*self._tell(job, label, wait), *pools]

    def _tell(self, job: Job, label: str, wait: Wait) -> list[str]:
        if wait.breach:
            return self.limit(job, wait.breach)
        if words := _OWN_REASONS.get(wait.reason):
            return [words.format(id=job.id, label=label, hold=job.hold or "held")]
        match wait.reason:
            case Reason.DEPENDENCY | Reason.DOOMED:
                return self._dependencies(job, wait.reason is Reason.DOOMED)
            case Reason.BEGIN:
                return [f"It may not start before {self.when(job.not_before)}."]
            case Reason.NEVER:
                return [self._never(job)]
            case Reason.NODES_DOWN if wait.slot is None:
                return [self.nodes_down(job)]
            case Reason.GREEN if wait.slot:
                return self._power.postponed(job, wait.slot)
            case Reason.THROTTLED:
                most = text.plural(job.array.throttle or 0 if job.array else 0, "task")
                return [
                    f"The array may run {most} at once, so it waits for one to end.",
                    f"`qdeck edit {job.id} --throttle N` changes that.",
                ]
        if wait.slot is None and self._waits.fits_no_cap(job):
            return [self._power.never(job)]
        start = self._start(job, wait.slot, wait.firm) if wait.slot else self.unplanned(job)
        if victims := self._victims(job):
            last = self.when(max(expected_end(each, self._now) for each in victims))
            names = text.listed(self._labels(victims))
            return [f"It has preempted {names}, whose grace time ends by {last}.", *start]
        competes = wait.reason in (Reason.POWER, Reason.RESOURCES, Reason.PRIORITY)
        shortage = self._power.lacking(job) if competes else None
        shortage = shortage or Shortage(self._waits, self._now).tell(job, wait.reason)
        return [shortage, *start, *self._sooner(job)]

    def blockers(self, job: Job, wait: Wait) -> list[str]:
        if wait.reason in (Reason.DEPENDENCY, Reason.DOOMED) and job.after:
            unmet = (each for each in job.after.each if each.met_at is None)
            return list(dict.fromkeys(depended_on(self._state, each) for each in unmet))
        if wait.breach and wait.reason is not Reason.BUDGET:
            return self._labels(self._counted(wait.breach))
        by_choice = wait.reason is Reason.GREEN
        return self._labels(self._waits.blockers(wait.slot)) if wait.slot and not by_choice else []

    def limit(self, job: Job, breach: Breach) -> list[str]:
        if breach.scope.kind == BUDGET:
            return held_by(self._engine, breach.scope.name)
        most, counted = amount(breach.what, breach.most), self._counted(breach)
        used = text.memory(breach.used) if breach.what == "memory_mib" else f"{breach.used:,}"
        sentences = [f"The limit for {breach.scope} is {most}, with {used} in use or reserved."]
        if counted:
            first = counted[0]
            until = (
                f"by {self.when(expected_end(first, self._now))}"
                if first.limit_s
                else "with no limit"
            )
            sentences.append(
                f"That counts {text.listed(self._labels(counted))}; the first is to end {until}."
            )
        if breach.reserved:
            reserved = text.listed(map(str, breach.reserved))
            sentences.append(f"It counts the start that is reserved for {reserved}, too.")
        if breach.behind is not None:
            sentences.append(f"What is left is kept for job {breach.behind}, which is overdue.")
        elif breach.what != "running" and breach.used < breach.most:
            sentences.append(
                f"A job with {amount(breach.what, breach.most - breach.used)} would be within it."
            )
        return [
            *sentences,
            "To go sooner, cancel jobs that count against it, or raise it in the cluster file and "
            "run `qdeck reload`.",
        ]

    def _sooner(self, job: Job) -> list[str]:
        """The changes with which it would start now."""
        asked = self._engine.store.specs.get(job.spec).resources
        changes = remedies.to_start_now(self._waits.forecast, job, asked, self._now)
        if not changes:
            return []
        how = f"`qdeck edit {job.id} {changes[0]}`"
        return [f"It would start now with {' or '.join(changes[:3])} ({how})."]

    def unplanned(self, job: Job) -> list[str]:
        if self._waits.fits_no_gap(job):
            closed = text.listed(self._waits.reservations_in_the_way(job, self._now, FOREVER))
            return [f"No gap around reservation {closed} is long enough for it."]
        last = self._waits.forecast.blind_behind.get(job.shape.partitions[0])
        ahead = f", which ends in the midst of job {last.id}" if last else ""
        beyond = f"Its start lies beyond the plan{ahead}."
        if job.terms.deadline is None:
            return [beyond]
        last_start = job.terms.deadline - job.terms.shortest_s
        unhurried = replace(job, terms=replace(job.terms, deadline=None))
        slot = Turn(self._waits.forecast, unhurried).earliest()
        return [
            f"There is no room for it until {self.when(slot.start)}, unless jobs end early."
            if slot and slot.start > last_start
            else beyond,
            f"To meet its deadline it must start by {self.when(last_start)}, or it is given up.",
        ]

    def _left_to(self, job: Job, pools: list[str]) -> str:
        outlasts = Shortage(self._waits, self._now).outlasts_nodes(job)
        lack = f". {TOO_SOON}" if outlasts else ", for which no node has room."
        return " ".join([f"It needs {in_words(job.shape)}{lack}", *pools])

    def nodes_down(self, job: Job) -> str:
        if pools := pools_at_work(self._engine, job):
            return self._left_to(job, pools)
        forecast, contacts = self._waits.forecast, self._engine.links.contacts
        layout, usable = forecast.survey.layout, forecast.bookings.plan.usable
        allowed = allowed_nodes(forecast.survey, job.shape)
        states = [
            f"{name} ({node_state(self._state, name, contacts[name]).replace('_', ' ')})"
            for name in layout.named(allowed & ~usable)
        ]
        states += self._waits.closed_gpus(job, allowed & usable)
        return (
            f"It needs {in_words(job.shape)}, and can't have that without {text.listed(states)}. "
            "`qdeck nodes` says what is wrong."
        )

    def when(self, time: int) -> str:
        return when(time, self._now)

    def _never(self, job: Job) -> str:
        if not any(name in self._state.rules.partitions for name in job.shape.partitions):
            return f"Its partition is gone. Move it with `qdeck edit {job.id} -p NAME`."
        return f"No nodes can hold {job.shape} any more. Ask for less with `qdeck edit {job.id}`."

    def _dependencies(self, job: Job, doomed: bool) -> list[str]:
        assert job.after is not None
        which = "one of " if job.after.any else ""
        sentences = [f"It depends on {which}{text.listed(dependency_words(self._state, job))}."]
        if doomed:
            sentences.append(
                "It waits until that job is requeued, or until "
                f"`qdeck edit {job.id} --dependency=` drops its dependencies."
            )
        return sentences

    def _victims(self, job: Job) -> list[Allocation]:
        """Those that are being stopped to make room for it."""
        state, reason = self._state, f"preempted by job {job.id}"
        stopping = (each for each in state.attempts.values() if each.stop_reason == reason)
        return [state.allocations[each.allocation] for each in stopping]

    def _start(self, job: Job, slot: Slot, firm: bool) -> Iterator[str]:
        where, time = text.listed(self._waits.nodes(slot)), self.when(slot.start)
        yield from self._ahead(job, slot)
        if firm:
            yield f"It starts on {where} by {time}."
        else:
            how = "backfill" if slot.backfilled else "start"
            yield f"It is expected to {how} on {where} at {time}."
        yield from cut_short(job, slot)
        if for_watts := self._power.delay(job, slot):
            yield for_watts
        elif booting := [n for n in self._waits.nodes(slot) if self._state.nodes[n].awaited]:
            yield f"It waits for {text.listed(booting)} to come up."
        elif closing := self._waits.closing_at(slot):
            yield f"It waits for reservation {text.listed(closing)} to close."
        elif blockers := self._waits.blockers(slot):
            yield f"It waits for {text.listed(self._labels(blockers))} to end."
        if firm:
            yield "That is reserved: nothing of lower priority can delay it."
        elif slot.reserved:
            yield self._doubt(slot)

    def _ahead(self, job: Job, slot: Slot) -> Iterator[str]:
        """Name a waiting job only if this one would start sooner without it."""
        first = self._waits.ahead_of(slot)
        in_order = self._state.cluster.scheduling.backfill is Backfill.FCFS
        rival = first if in_order else first_rival(self._waits.forecast, slot)
        if rival and rival is not job:
            place = "is first in line" if rival is first else "waits for the same resources"
            yield f"Job {rival.id} {place}{self._outranked(job, rival)}."

    def _doubt(self, slot: Slot) -> str:
        """Why a reserved start is not firm."""
        if any(self._state.nodes[name].awaited for name in self._waits.nodes(slot)):
            return "That time goes by the pool's boot_time."
        holders = [each for each in self._waits.holders(slot) if each.ends_by is None]
        if paused := [each for each in holders if each.suspended_at is not None]:
            names = text.listed(self._labels(paused))
            return f"That time is only a guess for as long as {names} may stay suspended."
        if endless := [each for each in holders if not each.limit_s]:
            names = text.listed(self._labels(endless))
            return f"With no time limit on {names}, that time is only a guess."
        return "Jobs predicted to end by then may go ahead, and delay it if they don't."

    def _outranked(self, job: Job, first: Job) -> str:
        priorities = self._waits.forecast.survey.priorities
        ours, theirs = (priorities.factors(each.terms, each.eligible_time) for each in (job, first))
        leads = {name: theirs[name] - ours[name] for name in ours}
        name = max(leads, key=leads.__getitem__)
        words = name.replace("_", " ").replace("qos", "QoS")
        return f", ahead on {words}" if leads[name] > 0 else ""

    def _counted(self, breach: Breach) -> list[Allocation]:
        """The running jobs that use up a limit, the first to end first."""
        rules, running = self._state.rules, self._state.allocations.values()
        counted = (
            each for each in running if breach.scope in rules.scopes(each.owner, each.partition)
        )
        return sorted(counted, key=lambda each: expected_end(each, self._now))

    def _labels(self, allocations: list[Allocation]) -> list[str]:
        return [self._state.label_of(each.id) for each in allocations]


def cut_short(job: Job, slot: Slot) -> list[str]:
    """To fit a gap, a deadline or a reservation's window."""
    if slot.limit_s >= (job.limit_s or FOREVER):
        return []
    if job.limit_s is None:
        return [f"It would get a time limit of {text.duration(slot.limit_s)}."]
    asked, given = text.duration(job.limit_s), text.duration(slot.limit_s)
    return [f"Its time limit would be cut from {asked} to {given}."]
