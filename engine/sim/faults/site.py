"""A random small cluster, with a random choice of the rules that a site can set."""

from __future__ import annotations

from random import Random

from quarterdeck.engine.core.cluster import (
    Backfill,
    Cluster,
    Limits,
    NodeConfig,
    Partition,
    Preemption,
    PreemptMode,
    Qos,
    Reservation,
    Scheduling,
)


def random_cluster(random: Random, start: int, scale: int) -> Cluster:
    pick = random.choice
    names = tuple(f"n{number}" for number in range(random.randint(2, 4)))
    yielding = Preemption(mode=pick(list(PreemptMode)), grace_s=pick((None, 0, 5)))
    urgent = Preemption(preempts=pick(((), ("normal",))))
    works = Reservation("works", names[:1], start + 150 * scale, 40 * scale, maintenance=True)
    return Cluster(
        "faults",
        tuple(NodeConfig(name, host=name) for name in names),
        (Partition("main", names), Partition("side", names[-2:])),
        scheduling=Scheduling(pick(list(Backfill)), depth=3, overdue_s=60 * scale),
        qos=(Qos("normal", preemption=yielding), Qos("urgent", priority=1, preemption=urgent)),
        user_limits=pick((None, None, Limits(running=3))),
        licenses=(("solver", 2),),
        reservations=pick(((), (), (works,))),
    )
