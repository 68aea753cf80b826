"""Malleable jobs, and users who resize them."""

from __future__ import annotations

from random import Random

from quarterdeck.engine.api.jobs import ResizeJobs
from quarterdeck.engine.api.spec import JobSpec, Resources, Scaling
from quarterdeck.engine.api.submission import Submit
from quarterdeck.engine.sim.faults.checks import Checker
from quarterdeck.engine.sim.faults.users import Users
from quarterdeck.engine.sim.process import Elastic, Fate


class Malleable:
    def __init__(self, users: Users, checker: Checker, random: Random, scale: int) -> None:
        self._users, self._checker = users, checker
        self._random, self._scale = random, scale

    def submit_malleable(self) -> None:
        pick = self._random.choice
        resources = Resources(
            nodes=pick((1, 1, 1, 2)),
            max_nodes=4,
            memory_mib=pick((None, 1024)),
            gpus_per_node=pick((None,) * 7 + (1,)),
        )
        spec = JobSpec(
            name=self._users.new_name(),
            script="#!/bin/sh",
            submit_dir="/work",
            resources=resources,
            malleable=self._random.random() < 0.9,
            scaling=pick((None, Scaling(0.5), Scaling())),
            time_limit_s=pick((None, 60 * self._scale, 200 * self._scale)),
            requeue=self._random.random() < 0.85,
        )
        self._users.send(Submit(self._users.with_rules(spec)))

    def fate(self) -> Fate:
        pick = self._random.choice
        elastic = Elastic(
            lambda nodes: nodes**0.3,
            pick((0, 2)),
            pick((0, 0, 1, 4, 20, None)),
            pick((None, 7 * self._scale)),
        )
        return Fate(pick((60, 150)) * self._scale, pick((0, 0, 7)), pick((0, 0, 8)), elastic)

    def resize(self) -> None:
        stored, pick = self._checker.stored, self._random.choice
        if running := [stored.allocations[number] for number in sorted(stored.malleable)]:
            held = pick(running)
            others = {*range(1, len(stored.nodes) + 1)} - {len(held.shares)}
            self._users.send(ResizeJobs((str(held.job),), pick((*sorted(others) * 3, None))))
