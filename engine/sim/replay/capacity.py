"""The capacity report: what was full, and what more of it would buy."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from quarterdeck.engine.api.backend import Backend
from quarterdeck.engine.api.errors import InvalidError, UnsupportedError
from quarterdeck.engine.api.jobs import ListJobs
from quarterdeck.engine.api.nodes import ListNodes
from quarterdeck.engine.api.paging import all_nodes
from quarterdeck.engine.api.reports import Question
from quarterdeck.engine.api.site import DescribeSite
from quarterdeck.engine.api.text import duration, memory, plural
from quarterdeck.engine.core.cluster import Backfill
from quarterdeck.engine.reports.capacity import COLUMNS, Pressure, pressures
from quarterdeck.engine.reports.scope import Scope
from quarterdeck.engine.sim.replay.growth import Trial, trace_of, try_growing

MOST_RUNS = 10_000
FIRST_REPLAY_CPU_S = 5
PRESSURE_HEADER = ("RESOURCE", "HELD", "FULL WHILE JOBS WAITED")
TRIAL_HEADER = ("CLUSTER", "RUNS", "MEAN WAIT", "CHANGE", "99% WAIT")

_WORTH_BUYING = 0.9
"""A resource is the bottleneck only if more of it leaves at most this much of the mean wait."""
_UNLIKE = 2
"""A replay whose mean wait is off by this factor has left out something that matters."""
_NOTICED_S = 1
"""Times are whole seconds, so less than this is chance."""
_WORDS = {"cpus": "CPUs", "memory": "memory", "gpus": "GPUs", "nodes": "nodes"}


class CapacityReport(NamedTuple):
    scope: Scope
    pressures: Sequence[Pressure]
    trials: Sequence[Trial]
    """The first is of the cluster as it is."""
    runs: int
    """How many were replayed."""
    mean_wait_s: float | None
    """Of those, as it really was."""
    still_waiting: int

    @property
    def notes(self) -> list[str]:
        notes = [*self.scope.misses]
        if self.still_waiting:
            notes.append(f"it leaves out {plural(self.still_waiting, 'job')} still waiting")
        less_s, more_s = sorted((self.mean_wait_s or 0, self.trials[0].mean_wait_s or 0))
        if self.mean_wait_s is not None and more_s > max(_UNLIKE * less_s, _NOTICED_S):
            notes.append("the replay's waits are far from the real ones, so it is a rough guide")
        return notes

    @property
    def bottleneck(self) -> str | None:
        """More nodes add some of everything, so they are named only if no one resource helps."""
        present, *grown = self.trials
        present_s = present.mean_wait_s or 0
        enough_s = min(_WORTH_BUYING * present_s, present_s - _NOTICED_S)
        helpful = [each for each in grown if (each.mean_wait_s or 0) < enough_s]
        ranked = sorted(helpful, key=lambda each: (each.more_of == "nodes", each.mean_wait_s))
        return ranked[0].more_of if ranked else None

    @property
    def verdict(self) -> str:
        if bottleneck := self.bottleneck:
            return f"The bottleneck is {_WORDS[bottleneck]}."
        return "There is no bottleneck: no addition cuts the mean wait by a tenth and by a second."

    @property
    def trial_heading(self) -> str:
        real = _time(self.mean_wait_s)
        return f"Simulated, with {plural(self.runs, 'recent run')} (real mean wait: {real})"

    def pressure_lines(self) -> list[tuple[str, ...]]:
        return [
            (_amount(resource, amount), f"{held:.0f}%", "-" if full is None else f"{full:.0f}%")
            for resource, amount, held, full in self.pressures
        ]

    def trial_lines(self) -> list[tuple[str, ...]]:
        present_s = self.trials[0].mean_wait_s
        return [
            (
                f"+{_amount(each.more_of, each.added)}" if each.more_of else "as it is",
                f"{each.jobs:,}",
                _time(each.mean_wait_s),
                f"{each.mean_wait_s / present_s - 1:+.0%}"
                if each.more_of and present_s and each.mean_wait_s is not None
                else "",
                _time(each.p99_wait_s),
            )
            for each in self.trials
        ]

    def for_json(self) -> dict[str, object]:
        return {
            "report": "capacity",
            **self.scope.for_json(),
            "notes": self.notes,
            "bottleneck": self.bottleneck,
            "mean_wait_s": self.mean_wait_s,
            "resources": [each._asdict() for each in self.pressures],
            "simulated": [each._asdict() for each in self.trials],
        }


def capacity_report(backend: Backend, question: Question, more: str = "25%") -> CapacityReport:
    """`more` is how much of each resource to add. It can take several times FIRST_REPLAY_CPU_S."""
    part = _part(str(more))
    scope = Scope.read(backend, question, COLUMNS).from_first_start()
    asked = {name.lower() for name in question.partitions}
    nodes = [
        node
        for node in all_nodes(backend, ListNodes())
        if not asked or asked & {name.lower() for name in node.partitions}
    ]
    if scope.entries.empty or not any(node.cpus for node in nodes):
        remedy = "; ".join(scope.misses) or "take another period"
        raise InvalidError("no job ran on today's nodes in that period", remedy)
    runs = scope.entries.nlargest(MOST_RUNS, "start_time")
    runs = runs.assign(arrival=runs.start_time - runs.wait_s.fillna(0).astype(int))
    runs = runs.sort_values("arrival", kind="stable")
    sized, policy = [node for node in nodes if node.cpus], _policy(backend)
    trace = trace_of(runs.itertuples())
    tried, taken = try_growing(trace, sized, policy, part, FIRST_REPLAY_CPU_S)
    runs = runs.head(taken)
    waited_s = None if math.isnan(mean_s := float(runs.wait_s.mean())) else mean_s
    waiting = _still_waiting(backend, scope)
    return CapacityReport(scope, pressures(scope, nodes), tried, taken, waited_s, waiting)


def _still_waiting(backend: Backend, scope: Scope) -> int:
    """The ledger has a job only once it has started."""
    if scope.until <= scope.head.now:
        return 0
    return backend.ask(ListJobs("state:pending -state:held", limit=1)).total


def _part(text: str) -> float:
    match = re.fullmatch("([0-9]{1,3}) ?%?", text.strip())
    if match is None or not 1 <= int(match[1]) <= 400:
        raise InvalidError(f'"{text[:20]}" is not an addition from 1% to 400%', "write it as 25%")
    return int(match[1]) / 100


def _policy(backend: Backend) -> Backfill:
    try:
        return Backfill(backend.ask(DescribeSite()).backfill)
    except UnsupportedError:
        return Backfill.EASY


def _amount(resource: str, amount: int) -> str:
    if resource == "memory":
        return f"{memory(amount)} memory"
    return plural(amount, _WORDS[resource].removesuffix("s"))


def _time(seconds: float | None) -> str:
    return "-" if seconds is None else duration(round(seconds))
