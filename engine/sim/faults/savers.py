"""Jobs that take checkpoints, and users who ask for one or crowd them out."""

from __future__ import annotations

from random import Random

from msgspec.structs import replace

from quarterdeck.engine.api.checkpoints import REQUEUE_CODE
from quarterdeck.engine.api.jobs import Checkpoint
from quarterdeck.engine.api.spec import ArraySpec, CheckpointSpec, IndexRange, JobSpec, Resources
from quarterdeck.engine.api.submission import Submit
from quarterdeck.engine.core.cluster import Cluster
from quarterdeck.engine.sim.faults.checks import Checker
from quarterdeck.engine.sim.faults.users import Users
from quarterdeck.engine.sim.process import Fate

_ENDLESS_S = 10**9


def preempting(cluster: Cluster) -> Cluster:
    """With an urgent QoS that preempts, which few random sites have."""
    normal, urgent = cluster.qos
    urgent = replace(urgent, preemption=replace(urgent.preemption, preempts=(normal.name,)))
    return replace(cluster, qos=(normal, urgent))


class Savers:
    def __init__(self, users: Users, checker: Checker, random: Random, scale: int) -> None:
        self._users, self._checker = users, checker
        self._random, self._scale = random, scale

    def submit_saver(self) -> None:
        pick, scale = self._random.choice, self._scale
        every_s = pick((None, None, 15 * scale, 30 * scale))
        checkpoint = CheckpointSpec(
            every_s,
            auto=not every_s and pick((False, True)),
            folder=pick((None, "saved")),
            takes_s=pick((None, 1, 1)),
            total_s=pick((70, 70, 160)) * scale,
        )
        spec = JobSpec(
            name=self._users.new_name(),
            script="#!/bin/sh",
            submit_dir="/work",
            resources=Resources(nodes=pick((1, 2, 2, 2)), cpus_per_task=pick((1, 2))),
            time_limit_s=pick((None, 50 * scale, 150 * scale, 150 * scale)),
            array=pick((None,) * 5 + (ArraySpec((IndexRange(1, 2),)),)),
            checkpoint=checkpoint,
        )
        spec = self._users.with_rules(spec)
        if scale == 1 and pick((False, True)):  # The engine would find most gaps too short.
            spec = spec.replace(time_min_s=10)
        self._users.send(Submit(spec))

    def fate(self) -> Fate:
        pick = self._random.choice
        return Fate(
            pick((60 * self._scale, _ENDLESS_S)),
            pick((0, 0, 7, REQUEUE_CODE)),
            pick((0, 0, 8)),
            save_s=pick((0, 1, 1, 4, 4, 20, None)),
            restore_s=pick((0, 3)),
        )

    def checkpoint(self) -> None:
        stored, pick = self._checker.stored, self._random.choice
        if labels := [stored.label_of(number) for number in sorted(stored.saving)]:
            self._users.send(Checkpoint((pick(labels),), requeue=pick((False, True))))

    def crowd_out(self) -> None:
        """An urgent job wants a whole node of theirs."""
        stored, name = self._checker.stored, self._users.new_name()
        if nodes := [stored.attempts[number].node for number in sorted(stored.saving)]:
            whole = Resources(exclusive=True, node_list=(self._random.choice(nodes),))
            spec = JobSpec(name, "#!/bin/sh", "/work", resources=whole, qos="urgent")
            self._users.send(Submit(spec.replace(time_limit_s=20 * self._scale)))
