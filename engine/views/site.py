"""The cluster's layout and rules, with the state of each node."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator

from msgspec.structs import asdict

from quarterdeck.engine.api.nodes import Drained
from quarterdeck.engine.api.site import (
    PLAIN_QOS,
    Association,
    DescribeSite,
    Limit,
    Site,
    SiteNode,
    SitePartition,
    SiteQos,
)
from quarterdeck.engine.control.engine import Engine
from quarterdeck.engine.core.cluster import ROOT, Limits, Partition, Qos
from quarterdeck.engine.core.nodes import UNKNOWN_GPU_MODEL, Node
from quarterdeck.engine.core.state import State
from quarterdeck.engine.core.terms import Owner
from quarterdeck.engine.views.health import drained
from quarterdeck.engine.views.nodes import node_state
from quarterdeck.engine.views.policy import reservation_list
from quarterdeck.engine.views.power import node_watts


def describe_site(engine: Engine, request: DescribeSite, user: str) -> Site:
    state, cluster = engine.state, engine.state.cluster
    return Site(
        name=cluster.name,
        now=engine.clock.now(),
        user=user,
        partitions=tuple(_partition(state, each) for each in cluster.partitions),
        nodes=tuple(_nodes(engine)) if request.nodes else (),
        qos=tuple(_qos(state, each) for each in cluster.qos) or (SiteQos(PLAIN_QOS),),
        associations=tuple(_associations(state, user)),
        licenses=dict(cluster.licenses),
        licenses_used=dict(state.licenses_used),
        next_job=state.next_job,
        kill_wait_s=cluster.kill_wait_s,
        backfill=cluster.scheduling.backfill.value,
        weights=asdict(cluster.priority.weights),
        half_life_s=cluster.priority.half_life_s,
        max_age_s=cluster.priority.max_age_s,
        favor_small=cluster.priority.favor_small,
        prolog=cluster.jobs.prolog,
        epilog=cluster.jobs.epilog,
    )


def gpu_resource(model: str | None) -> str:
    return "gpu" if model in (None, "", UNKNOWN_GPU_MODEL) else f"gpu:{model}"


def _partition(state: State, partition: Partition) -> SitePartition:
    return SitePartition(
        name=partition.name,
        nodes=partition.nodes,
        max_time_s=partition.max_time_s,
        default_time_s=partition.default_time_s,
        priority=partition.priority,
        tier=state.rules.tier(Owner(""), partition.name),
        preempt_mode=_preempt_mode(partition, state.cluster.partitions),
        grace_s=partition.preemption.grace_s,
        jobs_per_cpu=partition.slicing.turns if partition.slicing else 1,
    )


def _qos(state: State, qos: Qos) -> SiteQos:
    return SiteQos(
        name=qos.name,
        priority=qos.priority,
        max_time_s=qos.max_time_s,
        usage_factor=qos.usage_factor,
        limit=limit_of(qos.limits),
        user_limit=limit_of(qos.user_limits),
        preempts=qos.preemption.preempts,
        preempt_mode=_preempt_mode(qos, state.cluster.qos),
        grace_s=qos.preemption.grace_s,
    )


def _preempt_mode(victim: Partition | Qos, others: Iterable[Partition | Qos]) -> str | None:
    preempted = any(victim.name in each.preemption.preempts for each in others)
    return victim.preemption.mode.value if preempted else None


def limit_of(limits: Limits | None) -> Limit:
    return Limit(**asdict(limits)) if limits else Limit()


def _associations(state: State, caller: str) -> Iterator[Association]:
    """Beside those that are declared, the caller and whoever has run a job."""
    rules, cluster = state.rules, state.cluster
    members: dict[str, set[str]] = {name: set() for name in (ROOT, *rules.accounts)}
    for name in (caller, *rules.users):
        for account in rules.user(name).accounts or (ROOT,):
            members[account].add(name)
    for account, meters in state.billed.items():
        members.get(account, members[ROOT]).update(meters)
    below: dict[str, list[str]] = {name: [] for name in members}
    for each in cluster.accounts:
        below[each.parent].append(each.name)

    def walk(name: str, depth: int, qos: tuple[str, ...]) -> Iterator[Association]:
        own = rules.accounts.get(name)
        parent, shares = (own.parent, own.shares) if own else (None, 1)
        qos = (own.qos if own else ()) or qos
        yield Association(
            name, None, parent, depth, shares, qos, limit_of(own.limits if own else None)
        )
        for user in map(rules.user, sorted(members[name])):
            limit = limit_of(
                (own.user_limits if own else None) or user.limits or cluster.user_limits
            )
            is_default = name == (*user.accounts, ROOT)[0]
            yield Association(name, user.name, None, depth + 1, user.shares, qos, limit, is_default)
        for child in sorted(below[name]):
            yield from walk(child, depth + 1, qos)

    return walk(ROOT, 0, tuple(rules.qos) or (PLAIN_QOS,))


def _nodes(engine: Engine) -> Iterator[SiteNode]:
    state = engine.state
    active = [each for each in reservation_list(engine).rows if each.active]
    reserved = {node: each for each in active for node in each.nodes}
    for name, node in state.nodes.items():
        contact, usage, hardware = engine.links.contacts[name], state.usage[name], node.hardware
        sample, watts, reservation = contact.sample, node_watts(engine, name), reserved.get(name)
        gpus = [gpu_resource(model) for model in hardware.gpus] if hardware else []
        held = Counter(gpus[device] for device in usage.gpus if device < len(gpus))
        used_mib = sample.memory_used_mib if sample else None
        yield SiteNode(
            name=name,
            host=node.config.host or "localhost",
            state=node_state(state, name, contact),
            cpus=hardware.cpus if hardware else node.config.cpus,
            cpus_allocated=usage.cpus,
            memory_mib=hardware.memory_mib if hardware else node.config.memory_mib,
            memory_allocated_mib=usage.memory_mib,
            memory_free_mib=(
                node.found.memory_mib - used_mib if node.found and used_mib is not None else None
            ),
            load=sample.load if sample else None,
            features=node.config.features,
            gres={**Counter(gpus), **dict(node.config.gres)},
            gres_allocated={**held, **usage.gres},
            busy=bool(usage.allocations),
            closed=_closed(engine, node),
            reservation=reservation.name if reservation else None,
            maintenance=bool(reservation and reservation.maintenance),
            power_w=None if watts.estimated else watts.power_w,
        )


def _closed(engine: Engine, node: Node) -> Drained | None:
    if node.drain:
        return drained(node.drain)
    contact, now = engine.links.contacts[node.name], engine.clock.now()
    if contact.fault is not None:
        return Drained(contact.fault, "", now - int(engine.clock.steady_s() - contact.since_s))
    since = min((each.since for each in node.problems.values()), default=now)
    return Drained(node.why_closed, "", since) if node.why_closed else None
