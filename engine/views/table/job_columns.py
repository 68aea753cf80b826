"""The columns of a table of jobs that take the engine to work out. A step's row has its own."""

from __future__ import annotations

import posixpath
from collections.abc import Container, Iterable
from functools import cache, cached_property, partial

from quarterdeck.engine.api.errors import InvalidError
from quarterdeck.engine.api.jobs import JobState
from quarterdeck.engine.api.spec import After, JobSpec
from quarterdeck.engine.api.steps import BATCH
from quarterdeck.engine.control.engine import Engine
from quarterdeck.engine.core.jobs import Dependency, Job, TaskState
from quarterdeck.engine.core.tallies import Tally
from quarterdeck.engine.core.terms import Terms
from quarterdeck.engine.slurm.filenames import expand_pattern
from quarterdeck.engine.slurm.hostlist import compress
from quarterdeck.engine.slurm.listings.notation import exit_pair
from quarterdeck.engine.store import accounting
from quarterdeck.engine.views.attempts import used_by
from quarterdeck.engine.views.jobs.rows import reason_of
from quarterdeck.engine.views.table import entry_columns
from quarterdeck.engine.views.table.entries import PENDING, Entry, steps_in
from quarterdeck.engine.views.table.entry_columns import READERS, Reader, Value
from quarterdeck.engine.views.why.waiting import Reason, Wait, Waits

_CANCELLED, _HELD = JobState.CANCELLED.value, TaskState.HELD
_NO_TALLY, _ON_HOLD = Tally(), Wait(Reason.HELD)

_OF_SPEC = ("comment", "command", "container", "submit_host", "wckey", "mail_user")
_OF_RESOURCES = (
    "max_nodes",
    "tasks_per_node",
    "cpus_per_task",
    "cpus_per_gpu",
    "memory_per_cpu_mib",
    "memory_per_gpu_mib",
    "gpus_per_node",
    "gpus_per_task",
)
_OF_TALLY = ("cpu_s", "peak_memory_mib", "read_bytes", "written_bytes")
_IN_MEMORY = ("reason", "priority", "elapsed_s", "planned_start", "planned_nodes", "end_time")
_TERMS = ("age", "fair_share", "size", "partition", "qos")


def are_in_memory(columns: Iterable[str]) -> bool:
    """For active jobs. The others take a read of the store for each."""
    return all(name in READERS or name in _IN_MEMORY for name in columns)


class Cells:
    """Serves one request."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._state, self._now = engine, engine.state, engine.clock.now()
        self._waits = Waits(engine, hurried=True)
        self._unplanned: dict[Terms, Wait] = {}
        self._spec = cache(engine.store.specs.bare)
        self._cancellations = cache(partial(accounting.cancellations, engine.store.database))
        self._tallies: dict[int, Tally] = {}
        self._priorities = engine.scheduler.survey.priorities
        self._priorities.turn_to(self._now)
        self._priority = cache(self._priority_of)

    def column(self, name: str, entries: list[Entry]) -> list[Value]:
        return list(map(self._reader(name), entries))

    def ended_at(self, entry: Entry) -> int | None:
        if entry.past:
            return entry.past.end_time
        if entry.allocation or entry.state == PENDING:
            return None
        job = entry.job
        cancelled = job.array and self._cancellation(entry)
        return cancelled[0] if cancelled else job.end_time

    def _reader(self, name: str) -> Reader:
        if name in READERS:
            return READERS[name]
        if name in _OF_SPEC:
            return lambda entry: getattr(self._spec(entry.job.spec), name) or None
        if name in _OF_RESOURCES:
            return lambda entry: getattr(self._spec(entry.job.spec).resources, name)
        if name in _OF_TALLY:
            return lambda entry: getattr(entry.step or self._tally(entry), name)
        if (term := name.removesuffix("_term")) != name and term in _TERMS:
            return lambda entry: self._factors(entry.job)[term]
        reader: Reader | None = getattr(self, f"_read_{name}", None)
        if reader is None:
            raise InvalidError(f"a table of jobs has no column {name[:80]!r}")
        return reader

    def _read_reason(self, entry: Entry) -> str | None:
        if entry.state == PENDING:
            return self._wait(entry).reason
        return reason_of(self._engine, entry.state, entry.attempt, entry.past)

    def _read_worst_step(self, entry: Entry) -> str:
        """The highest exit code of its steps, as "code:signal"."""
        steps = [] if entry.step else steps_in(self._engine, entry)
        ends = ((each.exit_code or 0, each.signal or 0) for each in steps if each.step != BATCH)
        return exit_pair(*max(ends, default=(0, 0)))

    def _read_cancelled_by(self, entry: Entry) -> str | None:
        if entry.state != _CANCELLED or entry.step:
            return None
        if entry.attempt:
            return entry.attempt.stop_reason.partition("cancelled by ")[2] or None
        return cancelled[1] if (cancelled := self._cancellation(entry)) else None

    def _read_dependency(self, entry: Entry) -> str | None:
        after = entry.job.after
        if after is None or entry.job.tasks[entry.position] is not TaskState.BLOCKED:
            return None
        unmet = (self._dependency(each) for each in after.each if each.met_at is None)
        return ("?" if after.any else ",").join(unmet)

    def _read_priority(self, entry: Entry) -> int | None:
        """As in Slurm: 0 if it is held, and otherwise at least 1. Its age stops when it starts."""
        job, held = entry.job, entry.allocation
        if entry.state == PENDING:
            if job.hold or job.tasks.states[entry.position] == _HELD:
                return 0
        elif held is None or entry.past:
            return None
        since = job.eligible_time + (self._now - held.start_time if held else 0)
        return self._priority(job.terms, since)

    def _read_planned_start(self, entry: Entry) -> int | None:
        if entry.state != PENDING:
            return None
        wait = self._wait(entry)
        if wait.slot:
            return max(wait.slot.start, self._now)
        return entry.job.not_before if wait.reason is Reason.BEGIN else None

    def _read_end_time(self, entry: Entry) -> int | None:
        return entry.step.end_time if entry.step else self.ended_at(entry)

    def _read_elapsed_s(self, entry: Entry) -> int:
        if entry.step:
            return max(0, (entry.step.end_time or self._now) - entry.step.start_time)
        held = entry.allocation
        return held.run_s(entry.past.end_time if entry.past else self._now) if held else 0

    def _read_suspended_s(self, entry: Entry) -> int:
        if (held := entry.allocation) is None:
            return 0
        until = entry.past.end_time if entry.past else self._now
        return max(0, until - held.start_time - held.run_s(until))

    def _read_planned_nodes(self, entry: Entry) -> str | None:
        slot = self._wait(entry).slot if entry.state == PENDING else None
        return compress(self._waits.nodes(slot)) if slot else None

    def _read_billing(self, entry: Entry) -> int | None:
        cpus, gpus = entry_columns.cpus(entry), entry_columns.gpus(entry)
        return (
            None if entry.step else self._bill(entry, cpus, gpus, entry_columns.memory_mib(entry))
        )

    def _read_asked_billing(self, entry: Entry) -> int:
        terms = entry.job.terms
        return self._bill(entry, terms.cpus, terms.shape.gpu_count, terms.shape.total.memory_mib)

    def _read_mail_types(self, entry: Entry) -> str:
        return ",".join(self._spec(entry.job.spec).mail_types)

    def _read_memory_per_node_mib(self, entry: Entry) -> int | None:
        return self._spec(entry.job.spec).resources.memory_mib

    def _read_gpus_per_job(self, entry: Entry) -> float | None:
        return self._spec(entry.job.spec).resources.gpus and entry.job.shape.gpu_count

    def _read_script_call(self, entry: Entry) -> str | None:
        """The script's whole path, which jobs read back to find their own folder, and arguments."""
        spec = self._spec(entry.job.spec)
        if spec.script_file is None:
            return None
        return " ".join((posixpath.join(spec.submit_dir, spec.script_file), *spec.arguments))

    def _read_workdir(self, entry: Entry) -> str:
        if entry.attempt and entry.attempt.paths:
            return entry.attempt.paths.workdir
        spec = self._spec(entry.job.spec)
        return posixpath.normpath(posixpath.join(spec.submit_dir, spec.chdir or ""))

    def _read_stdin(self, entry: Entry) -> str:
        return self._path(entry, self._spec(entry.job.spec).stdin or "/dev/null")

    def _read_stdout(self, entry: Entry) -> str:
        if entry.attempt and entry.attempt.paths:
            return entry.attempt.paths.stdout
        return self._path(entry, _stdout(entry.job, self._spec(entry.job.spec)))

    def _read_stderr(self, entry: Entry) -> str:
        if entry.attempt and entry.attempt.paths:
            return entry.attempt.paths.stderr
        spec = self._spec(entry.job.spec)
        return self._path(entry, spec.stderr or _stdout(entry.job, spec))

    def _read_script(self, entry: Entry) -> str:
        return self._engine.store.specs.get(entry.job.spec).script

    def _read_energy_j(self, entry: Entry) -> int | None:
        """Only if it was measured, since a cell can't be marked as an estimate."""
        tally = self._tally(entry)
        return round(tally.charge.kwh * 3.6e6) if tally.charge and not tally.estimated else None

    def _bill(self, entry: Entry, cpus: int, gpus: float, memory_mib: int | None) -> int:
        """Before any usage factor of its QoS. Until it starts, in its first partition."""
        each = self._state.rules.partition(entry_columns.partition(entry).partition(",")[0]).billing
        return int(cpus * each.cpu + gpus * each.gpu + (memory_mib or 0) / 1024 * each.memory_gib)

    def _tally(self, entry: Entry) -> Tally:
        """It is measured for the whole job, and Slurm's users look for it in the batch step."""
        attempt, held = entry.attempt, entry.allocation
        if attempt is None or held is None or (entry.step and entry.step.step != BATCH):
            return _NO_TALLY
        if attempt.lease or attempt.id not in self._tallies:
            self._tallies[attempt.id] = used_by(self._engine, attempt, held, entry.past)
        return self._tallies[attempt.id]

    def _wait(self, entry: Entry) -> Wait:
        """Jobs on equal terms that the plan has not reached wait for the same reason."""
        job = entry.job
        if job.hold:
            return _ON_HOLD
        own_reason = job.array is not None or job.terms.deferred or job.tasks.states[0]
        if own_reason or (job.id, 0) in self._slots:
            return self._waits.of(job, entry.position)
        if (wait := self._unplanned.get(job.terms)) is None:
            wait = self._unplanned[job.terms] = self._waits.of(job, 0)
        return wait

    @cached_property
    def _slots(self) -> Container[tuple[int, int]]:
        return self._waits.forecast.slots

    def _priority_of(self, terms: Terms, eligible_time: int) -> int:
        return max(1, int(-self._priorities.entry(terms, eligible_time, 0)[1]))

    def _factors(self, job: Job) -> dict[str, float]:
        return self._priorities.factors(job.terms, job.eligible_time)

    def _cancellation(self, entry: Entry) -> tuple[int, str | None] | None:
        if entry.state != _CANCELLED:
            return None
        known = self._cancellations(entry.job.id)
        return known.get(entry.position) or known.get(None)

    def _dependency(self, dependency: Dependency) -> str:
        standing = "(failed)" if dependency.doomed else "(unfulfilled)"
        if dependency.kind is After.SINGLETON:
            return f"singleton{standing}"
        other = self._state.jobs.get(dependency.job) or self._engine.store.history.job(
            dependency.job
        )
        label = str(dependency.job)
        if other and other.array:
            label = (
                f"{label}_*" if dependency.position is None else other.label(dependency.position)
            )
        delay = f"+{dependency.delay_s // 60}" if dependency.delay_s else ""
        return f"{dependency.kind}:{label}{delay}{standing}"

    def _path(self, entry: Entry, pattern: str) -> str:
        job = entry.job
        path = expand_pattern(
            pattern,
            job_id=entry_columns.number(entry),
            array_id=job.id if job.array else None,
            index=None if entry.indices else entry_columns.index(entry),
            name=job.name,
            user=job.user,
            node=entry.attempt.node if entry.attempt else "%N",
        )
        return posixpath.join(self._read_workdir(entry), path)


def _stdout(job: Job, spec: JobSpec) -> str:
    return spec.stdout or ("slurm-%A_%a.out" if job.array else "slurm-%j.out")
