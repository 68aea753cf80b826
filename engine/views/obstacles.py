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
from quarterdeck.engine.core.shape import Shape
from quarterdeck.engine.policy.feasibility import allowed_nodes, option_values
from quarterdeck.engine.policy.holdings import expected_end
from quarterdeck.engine.policy.want import FOREVER, Slot
from quarterdeck.engine.views.job_rows import dependency_words
from quarterdeck.engine.views.nodes import node_state
from quarterdeck.engine.views.waiting import Reason, Wait, Waits


class Obstacles:
    """Serves one request."""

    def __init__(self, engine: Engine, waits: Waits) -> None:
        self._engine, self._state, self._waits = engine, engine.state, waits
        self._now = engine.clock.now()

    def tell(self, job: Job, label: str, wait: Wait) -> list[str]:
        if wait.breach:
            return self.limit(job, wait.breach)
        match wait.reason:
            case Reason.HELD:
                return [f"It is {job.hold or 'held'}. `qdeck release {label}` lets it start."]
            case Reason.DEPENDENCY | Reason.DOOMED:
                return self._dependencies(job, wait.reason is Reason.DOOMED)
            case Reason.BEGIN:
                return [f"It may not start before {self.when(job.not_before)}."]
            case Reason.NEVER:
                return [self._never(job)]
            case Reason.NODES_DOWN:
                return [self.nodes_down(job)]
            case Reason.THROTTLED:
                most = text.plural(job.array.throttle or 0 if job.array else 0, "task")
                return [
                    f"The array may run {most} at once, so it waits for one to end.",
                    f"`qdeck edit {job.id} --throttle N` changes that.",
                ]
        start = self._start(job, wait.slot, wait.firm) if wait.slot else [self.unplanned(job)]
        return [
            self._room(job, wait.reason),
            *start,
            *self._deadline(job, wait.slot),
            *self.sooner(job, label),
        ]

    def blockers(self, job: Job, wait: Wait) -> list[str]:
        if wait.reason in (Reason.DEPENDENCY, Reason.DOOMED) and job.after:
            return [str(each.job) for each in job.after.each if each.met_at is None]
        if wait.breach:
            return self._labels(self._counted(wait.breach))
        return self._labels(self._waits.blockers(wait.slot)) if wait.slot else []

    def limit(self, job: Job, breach: Breach) -> list[str]:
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
        if breach.what != "running" and breach.used < breach.most:
            sentences.append(
                f"A job with {amount(breach.what, breach.most - breach.used)} would be within it."
            )
        return sentences

    def sooner(self, job: Job, label: str | None = None) -> list[str]:
        """The changes with which it would start now."""
        bookings, forecast = self._waits.forecast.bookings, self._waits.forecast
        if self._state.cluster.scheduling.backfill is Backfill.FCFS or job.not_before > self._now:
            return []
        want = bookings.want(job)
        slots = filter(None, (bookings.longest_now(want, need) for need in want.needs))
        gap_s = max((slot.limit_s for slot in slots), default=0)
        gap_s = 0 if gap_s >= want.limit_s else gap_s - (self._now - forecast.now)
        # `duration` rounds down, so the limit that it prints does fit.
        changes = [f"--time={text.duration(gap_s // 60 * 60)}"] if gap_s >= 60 else []
        changes += self._smaller(job)
        if not changes:
            return []
        how = f" (`qdeck edit {job.id} {changes[0]}`)" if label else ""
        return [f"It would start now with {' or '.join(changes[:3])}{how}."]

    def unplanned(self, job: Job) -> str:
        forecast = self._waits.forecast
        closed = self._reservations_in_the_way(job)
        if closed and not forecast.blind_behind:
            return f"No gap around reservation {text.listed(closed)} is long enough for it."
        last = forecast.blind_behind.get(job.shape.partitions[0])
        ahead = f", which ends in the midst of job {last.id}" if last else ""
        return f"Its start lies beyond the plan{ahead}."

    def nodes_down(self, job: Job) -> str:
        forecast, contacts = self._waits.forecast, self._engine.links.contacts
        down = allowed_nodes(forecast.survey, job.shape) & ~forecast.bookings.plan.usable
        states = (
            f"{name} ({node_state(self._state, name, contacts[name]).replace('_', ' ')})"
            for name in forecast.survey.layout.named(down)
        )
        return (
            f"It needs {_in_words(job.shape)}, and can't have that without {text.listed(states)}. "
            "`qdeck nodes` says what is wrong."
        )

    def when(self, time: int) -> str:
        return f"{text.moment(time, self._now)} (in {text.duration(time - self._now)})"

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

    def _room(self, job: Job, reason: Reason) -> str:
        forecast, needs = self._waits.forecast, f"It needs {_in_words(job.shape)}"
        plan, own = forecast.bookings.plan, job.terms.reservation
        if reason is Reason.RESERVATION and own:
            return self._own_reservation(job, own)
        if name := self._waits.scarce_license(job):
            total, used = (
                dict(self._state.cluster.licenses).get(name, 0),
                self._state.licenses_used[name],
            )
            count = dict(job.shape.licenses)[name]
            return f"It needs {count} of the {total} {name} licences, and {used} are in use."
        need, free = forecast.survey.needs(job.shape)[0], plan.grid[0]
        if not need.fits(free, plan.usable):
            causes = [
                f"{text.plural(count, 'node')} {_lacks(cause, count)}"
                for cause, count in need.rejections(free, plan.usable).most_common()
            ]
            if down := int((need.allowed & ~plan.usable).sum()):
                causes.append(f"{text.plural(down, 'node')} can't take jobs")
            return f"{needs}; in {need.partition}, {text.listed(causes) or 'too little is free'}."
        end = self._now + (job.limit_s or FOREVER)
        if not need.fits(free, plan.calendar.open_nodes(plan.usable, own, self._now, end)):
            closed = text.listed(self._reservations_in_the_way(job)) or own
            before = (
                "before its time limit is over" if job.limit_s else "and the job has no time limit"
            )
            return (
                f"{needs}. That is free now, but reservation {closed} takes those nodes {before}."
            )
        if job.shape.switches and not need.place(free, plan.usable, free, picky=True):
            return f"{needs}. That is free now, but not under {job.shape.switches} of the switches."
        return f"{needs}. That is free now, but promised to a job ahead of it."

    def _own_reservation(self, job: Job, name: str) -> str:
        window = self._waits.forecast.survey.calendar.window_at(name, self._now)
        if window is None:
            return (
                f"Its reservation, {name}, is over. `qdeck edit {job.id} --reservation=` frees it."
            )
        if window[0] > self._now:
            return f"Its reservation, {name}, opens at {self.when(window[0])}."
        return f"Its reservation, {name}, closes at {self.when(window[1])}, before its limit."

    def _reservations_in_the_way(self, job: Job) -> list[str]:
        survey = self._waits.forecast.survey
        calendar, allowed = survey.calendar, allowed_nodes(survey, job.shape)
        names = calendar.in_the_way(
            job.terms.reservation, self._now, self._now + (job.limit_s or FOREVER)
        )
        return [name for name in names if (calendar.nodes(name) & allowed).any()]

    def _start(self, job: Job, slot: Slot, firm: bool) -> Iterator[str]:
        where, when = text.listed(self._waits.nodes(slot)), self.when(slot.start)
        first, blockers = self._waits.ahead_of(slot), self._waits.blockers(slot)
        if first and first is not job:
            yield f"Job {first.id} is first in line{self._outranked(job, first)}."
        if firm:
            yield f"It starts on {where} by {when}."
        else:
            how = "backfill" if slot.backfilled else "start"
            yield f"It is expected to {how} on {where} at {when}."
        if slot.reserved and blockers:
            yield f"It waits for {text.listed(self._labels(blockers))} to end."
        if firm:
            yield "That is reserved: nothing of lower priority can delay it."
        elif slot.reserved and all(each.limit_s for each in blockers):
            yield "Jobs predicted to end by then may go ahead, and delay it if they don't."
        elif slot.reserved:
            yield "Not all of those have a time limit, so that time is only a guess."

    def _outranked(self, job: Job, first: Job) -> str:
        priorities = self._waits.forecast.survey.priorities
        ours, theirs = (priorities.factors(each.terms, each.eligible_time) for each in (job, first))
        leads = {name: theirs[name] - ours[name] for name in ours}
        name = max(leads, key=leads.__getitem__)
        words = name.replace("_", " ").replace("qos", "QoS")
        return f", ahead on {words}" if leads[name] > 0 else ""

    def _deadline(self, job: Job, slot: Slot | None) -> list[str]:
        if job.terms.deadline is None or slot is not None:
            return []
        last = self.when(job.terms.deadline - job.terms.shortest_s)
        return [f"To meet its deadline it must start by {last}, or it is given up."]

    def _smaller(self, job: Job) -> list[str]:
        bookings = self._waits.forecast.bookings
        if not job.spec:  # A preview; `qdeck fits` serves those.
            return []
        asked = self._engine.store.specs.get(job.spec).resources

        def starts_now(shape: Shape) -> bool:
            smaller = replace(job, terms=replace(job.terms, shape=shape))
            return bookings.fit_now(bookings.want(smaller)) is not None

        return option_values(asked, job.shape.partitions, starts_now)

    def _counted(self, breach: Breach) -> list[Allocation]:
        """The running jobs that use up a limit, the first to end first."""
        rules, running = self._state.rules, self._state.allocations.values()
        counted = (
            each for each in running if breach.scope in rules.scopes(each.owner, each.partition)
        )
        return sorted(counted, key=lambda each: expected_end(each, self._now))

    def _labels(self, allocations: list[Allocation]) -> list[str]:
        return [self._state.label_of(each.id) for each in allocations]


def _in_words(shape: Shape) -> str:
    if shape.exclusive:
        return text.plural(shape.min_nodes, "whole node")
    total = shape.total
    parts = [text.plural(total.cpus, "CPU")]
    if total.memory_mib:
        parts.append(f"{text.memory(total.memory_mib)} of memory")
    if total.gpus:
        parts.append(text.plural(total.gpus, f"{shape.gpu_model or ''} GPU".strip()))
    parts += [f"{count:,} {name}" for name, count in shape.gres]
    return text.listed(parts) + (f" on {shape.min_nodes} nodes" if shape.min_nodes > 1 else "")


def _lacks(resource: str, nodes: int) -> str:
    if not resource:
        return "is in use" if nodes == 1 else "are in use"
    return f"{'lacks' if nodes == 1 else 'lack'} free {resource}"
