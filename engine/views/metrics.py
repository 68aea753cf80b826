"""The figures that Prometheus scrapes. No label names a job, a user or anything they wrote."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate

from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)

from quarterdeck.engine.api.books import BudgetState
from quarterdeck.engine.api.nodes import SERVING, NodeState
from quarterdeck.engine.control.engine import Engine
from quarterdeck.engine.control.recorder import Milestone
from quarterdeck.engine.core.facts import AttemptStarted
from quarterdeck.engine.core.jobs import Job
from quarterdeck.engine.core.nodes import Hardware
from quarterdeck.engine.views.nodes import node_state
from quarterdeck.engine.views.power import cluster_watts

PREFIX = "quarterdeck_"
MOST_NAMED_NODES = 100
_WAITS_S = (1, 10, 60, 300, 900, 3600, 4 * 3600, 12 * 3600, 86400, 3 * 86400, 7 * 86400)
_ENDS = ("completed", "failed", "cancelled", "timeout", "out_of_memory", "node_fail")
"""Each is there from the start, since Prometheus sees no rise in a series' first sample."""
_STEP = 500
"""Nodes, or lines of the queue, between pauses."""
_MIB = 1 << 20

Figures = Mapping[str, float] | Mapping[tuple[str, ...], float] | float | None
"""By the values of the labels. None is unknown, and gives no sample."""


def gauge(name: str, words: str, figures: Figures, *labels: str) -> Metric:
    return _filled(GaugeMetricFamily(PREFIX + name, words, labels=labels), figures)


def counter(name: str, words: str, figures: Figures, *labels: str) -> Metric:
    return _filled(CounterMetricFamily(PREFIX + name, words, labels=labels), figures)


def _filled(family: GaugeMetricFamily | CounterMetricFamily, figures: Figures) -> Metric:
    if isinstance(figures, Mapping):
        for key, value in figures.items():
            family.add_metric([key] if isinstance(key, str) else key, value)
    elif figures is not None:
        family.add_metric([], figures)
    return family


class Metrics:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._ended = Counter(dict.fromkeys(_ENDS, 0))
        self._waits = [0] * (len(_WAITS_S) + 1)
        self._waited_s = 0

    def count(self, milestones: Sequence[Milestone]) -> None:
        for each in milestones:
            if isinstance(each, Job):
                self._ended[each.state.value.lower()] += 1
            elif isinstance(each, AttemptStarted) and (
                job := self._engine.state.jobs.get(each.allocation.job)
            ):
                wait_s = max(0, each.time - job.eligible_time)
                self._waits[bisect_left(_WAITS_S, wait_s)] += 1
                self._waited_s += wait_s

    def steps(self) -> Iterator[Metric | None]:
        """None is a pause, in which the state may change."""
        yield from self._nodes()
        yield from self._queue()
        yield from self._flow()
        yield self._budgets()
        watts, trouble = cluster_watts(self._engine), self._engine.recorder.trouble
        basis = "estimated" if watts.estimated else "measured"
        drawn = None if watts.power_w is None else {basis: watts.power_w}
        yield gauge("power_watts", "What the nodes draw.", drawn, "basis")
        yield gauge("power_cap_watts", "The cap on the whole cluster, now.", watts.cap_w)
        yield gauge("store_writable", "0 while the store can't be written.", int(not trouble))

    def _nodes(self) -> Iterator[Metric | None]:
        state, contacts = self._engine.state, self._engine.links.contacts
        states = Counter(dict.fromkeys((each.value for each in NodeState), 0))
        totals: Counter[str] = Counter()
        gpus: Counter[tuple[str, ...]] = Counter()
        named: dict[tuple[str, ...], float] = {}
        for at, (name, node) in enumerate(list(state.nodes.items()), 1):
            if at % _STEP == 0:
                yield None
            if name not in contacts or name not in state.nodes:
                continue
            condition, usage = node_state(state, name, contacts[name]), state.usage[name]
            states[condition.value] += 1
            is_open = condition in SERVING
            if not (is_open or node.tenure) and len(named) < MOST_NAMED_NODES:
                named[name, condition.value] = 1
            has, closed = node.hardware or Hardware(0, 0), state.closed_gpus.get(name, ())
            totals.update(cpus=has.cpus, memory=has.memory_mib * _MIB)
            totals.update(cpus_held=usage.cpus, memory_held=usage.memory_mib * _MIB)
            for device, model in enumerate(has.gpus):
                held, usable = device in usage.gpus, is_open and device not in closed
                gpus[model, "allocated"] += held
                gpus[model, "free"] += usable and not held
                gpus[model, "unavailable"] += not (usable or held)
        yield gauge("nodes", "Nodes in each state.", states, "state")
        words = f"1 for each of the first {MOST_NAMED_NODES} nodes that take no jobs."
        yield gauge("node_closed", words, named, "node", "state")
        yield gauge("cpus", "CPUs of the nodes that have been reached.", totals["cpus"])
        yield gauge("cpus_allocated", "CPUs that jobs hold.", totals["cpus_held"])
        yield gauge("memory_bytes", "Memory of the nodes that have been reached.", totals["memory"])
        yield gauge("memory_allocated_bytes", "Memory that jobs hold.", totals["memory_held"])
        yield gauge("gpus", "GPUs and MIG slices.", gpus, "model", "state")

    def _queue(self) -> Iterator[Metric | None]:
        state, now = self._engine.state, self._engine.clock.now()
        running = len(state.running)
        jobs = {"running": running, "pending": len(state.jobs) - running}
        yield gauge("jobs", "Active jobs. An array counts once.", jobs, "state")
        ready = dict.fromkeys((each.name for each in state.cluster.partitions), 0)
        longest_s = dict(ready)
        for at, (terms, line) in enumerate(list(state.lines.items()), 1):
            if at % _STEP == 0:
                yield None
            if due := bisect_left(line, (now + 1, 0)):
                for name in ready.keys() & terms.shape.partitions:
                    ready[name] += due
                    longest_s[name] = max(longest_s[name], now - line[0][0])
        words = "Jobs that wait their turn, and not for a hold, a time or another job."
        yield gauge("jobs_ready", words, ready, "partition")
        words = "For how long the oldest ready job has waited."
        yield gauge("longest_wait_seconds", words, longest_s, "partition")

    def _budgets(self) -> Metric:
        state = self._engine.state
        counts = Counter(dict.fromkeys((each.value for each in BudgetState), 0))
        for budget in state.cluster.budgets:
            counts[state.budget_states.get(budget.name, BudgetState.OK).value] += 1
        return gauge("budgets", "Budgets in each state.", counts, "state")

    def _flow(self) -> Iterator[Metric]:
        yield counter("jobs_ended", "Jobs that have ended.", self._ended, "state")
        bounds = (*(f"{each:.1f}" for each in _WAITS_S), "+Inf")
        yield HistogramMetricFamily(
            f"{PREFIX}start_wait_seconds",
            "From when a job became eligible to each start of it, its tasks or its leases.",
            buckets=list(zip(bounds, accumulate(self._waits), strict=True)),
            sum_value=self._waited_s,
        )
