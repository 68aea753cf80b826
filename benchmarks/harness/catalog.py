"""Every benchmark, in the order in which they run."""

from __future__ import annotations

import ast
from typing import Literal, NamedTuple, get_args

from benchmarks.harness.setting import ROOT

Group = Literal["timed", "simulated", "long"]
GROUPS = get_args(Group)


class Benchmark(NamedTuple):
    name: str
    group: Group
    minutes: float
    """About, on two cores."""
    has_python_peers: bool = False

    def description(self) -> tuple[str, str]:
        """Its title and method, read without importing it, which may fail."""
        module = ast.parse((ROOT / "benchmarks" / f"{self.name}.py").read_text())
        title, method, *_ = (ast.get_docstring(module) or "").split("\n\n")
        return title.rstrip("."), method


CATALOG = (
    Benchmark("tasks", "timed", 2, has_python_peers=True),
    Benchmark("executor", "timed", 1.5, has_python_peers=True),
    Benchmark("engine_rate", "timed", 0.5),
    Benchmark("big_array", "timed", 1),
    Benchmark("makespan", "timed", 1),
    Benchmark("slurm", "timed", 2),
    Benchmark("pools", "timed", 2),
    Benchmark("scheduling", "timed", 2.5),
    Benchmark("metering", "timed", 0.5),
    Benchmark("simulation", "timed", 2),
    Benchmark("console", "timed", 3.5),
    Benchmark("agent", "timed", 1.5),
    Benchmark("fleet", "timed", 2),
    Benchmark("reports", "timed", 2.5),
    Benchmark("gang", "timed", 1),
    Benchmark("standby", "timed", 1),
    Benchmark("restart", "timed", 15),
    Benchmark("chaos", "timed", 5.5),
    Benchmark("policies", "simulated", 2.5),
    Benchmark("variants", "simulated", 1),
    Benchmark("checkpoints", "simulated", 2),
    Benchmark("malleable", "simulated", 3),
    Benchmark("power", "simulated", 9),
    Benchmark("faults", "long", 30),
    Benchmark("soak", "long", 61),
)
