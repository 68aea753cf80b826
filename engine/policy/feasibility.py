"""Refusing a job that could never start, and finding the largest request that could."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable

import numpy as np
from msgspec.structs import replace

from quarterdeck.engine.api import text
from quarterdeck.engine.api.errors import InvalidError
from quarterdeck.engine.api.spec import Resources
from quarterdeck.engine.core.entitlement import check_within_limits
from quarterdeck.engine.core.names import unknown
from quarterdeck.engine.core.shape import Shape, shape_of
from quarterdeck.engine.core.terms import Terms
from quarterdeck.engine.policy.holdings import use_of
from quarterdeck.engine.policy.layout import CPUS, MEMORY, Layout, Mask
from quarterdeck.engine.policy.survey import Survey

_OPTIONS = {
    "nodes": "--nodes",
    "tasks": "--ntasks",
    "tasks_per_node": "--ntasks-per-node",
    "cpus_per_task": "--cpus-per-task",
    "cpus_per_gpu": "--cpus-per-gpu",
    "gpus": "--gpus",
    "gpus_per_node": "--gpus-per-node",
    "gpus_per_task": "--gpus-per-task",
    "memory_mib": "--mem",
    "memory_per_cpu_mib": "--mem-per-cpu",
    "memory_per_gpu_mib": "--mem-per-gpu",
}


def fits_when_empty(survey: Survey, shape: Shape, among: Mask, *, only_open: bool = False) -> bool:
    layout = survey.layout
    empty = layout.open if only_open else layout.total
    picky = shape.switches is not None and shape.switch_wait_s is None
    return any(
        all(layout.pool[column] >= amount for column, amount in need.demand)
        and (need.place(empty, among, empty, True) if picky else need.fits(empty, among))
        for need in survey.needs(shape)
    )


def allowed_nodes(survey: Survey, shape: Shape) -> Mask:
    return np.asarray(np.any([need.allowed for need in survey.needs(shape)], axis=0))


def nodes_for(survey: Survey, terms: Terms) -> Mask:
    """Those that have been reached, and are in the job's reservation if it names one."""
    known, reservation = survey.layout.known, survey.state.reservations.get(terms.reservation or "")
    return known & survey.calendar.nodes(reservation.name) if reservation else known


def check_fit(survey: Survey, terms: Terms, asked: Resources) -> list[str]:
    """Raise if the job can never fit. Return a warning if that can't be known yet."""
    layout, shape, among = survey.layout, terms.shape, nodes_for(survey, terms)
    pooled = bool(survey.state.cluster.pools)
    if pooled and _is_for_pools(survey, terms):
        return []
    if (shape, terms.reservation) in survey.feasible or fits_when_empty(survey, shape, among):
        survey.feasible.add((shape, terms.reservation))
        _check_whole_nodes(survey, terms, among)
        return []
    for part in shape.parts:
        _check_names(survey.prospects.layout if pooled else layout, part)
    allowed = allowed_nodes(survey, shape)
    unseen = layout.named(allowed & ~layout.known)
    if unseen and allowed.sum() >= shape.min_nodes:
        return [
            f"no node that has been reached can hold this job, so it waits for "
            f"{text.listed(unseen)}; see `qdeck nodes`"
        ]
    raise (pooled and _pool_misfit(survey, terms)) or _misfit(survey, terms, asked)


def _misfit(survey: Survey, terms: Terms, asked: Resources) -> InvalidError:
    state, layout, shape, among = survey.state, survey.layout, terms.shape, nodes_for(survey, terms)
    allowed = allowed_nodes(survey, shape)
    if shape.others:
        return _components_misfit(survey, shape, among)
    if shape.total.gpus and not layout.models:
        return InvalidError("this cluster has no GPUs", "ask for none, or see `qdeck probe`")
    if shape.total.gpus and shape.gpu_model and shape.gpu_model not in layout.models:
        return InvalidError(*unknown("GPU model", shape.gpu_model, layout.models))

    def fits(other: Shape) -> bool:
        return fits_when_empty(survey, other, among)

    changes = option_values(asked, shape.partitions, fits)
    remedy = (
        f"the most that fits is {' or '.join(changes)}"
        if changes
        else _stock(layout, allowed & among)
    )
    if others := [
        name for name in state.rules.partitions if fits(replace(shape, partitions=(name,)))
    ]:
        remedy += f"; as it is, it fits --partition={others[0]}"
    elif shape.total.gpus and not layout.total[layout.gpus, allowed].any():
        with_gpus = (
            name
            for name in state.rules.partitions
            if layout.total[layout.gpus, layout.partition(name)].any()
        )
        remedy += f"; the GPUs are in partition {text.listed(with_gpus)}"
    if shape.switches and fits(replace(shape, switches=None)):
        remedy += "; it fits under more --switches"
    where = f"partition {text.listed(shape.partitions)}"
    if terms.reservation:
        where += f" within reservation {terms.reservation}"
    return InvalidError(f"the job ({shape}) can never fit {where}", remedy)


def _is_for_pools(survey: Survey, terms: Terms) -> bool:
    """Raise if only its time limit keeps it from them, since their nodes of today would fit it."""
    prospects = survey.prospects
    if prospects.pools_for(terms):
        return True
    books, fixed = prospects.pools_for(terms, in_time=False), prospects.fixed[: prospects.real]
    unseen = allowed_nodes(survey, terms.shape) & fixed & ~survey.layout.known
    if books and not (unseen.any() or fits_when_empty(survey, terms.shape, fixed)):
        book = max(books, key=lambda each: prospects.life_s(each) or 0)
        raise InvalidError(
            f"the job's {text.duration(terms.shortest_s)} would outlive any allocation of pool "
            f"{book.name}",
            f"the most that fits is --time={(prospects.life_s(book) or 0) // 60}, in minutes; or "
            "raise the pool's time",
        )
    return False


def _pool_misfit(survey: Survey, terms: Terms) -> InvalidError | None:
    """Where the job has only pools to go to."""
    prospects, shape = survey.prospects, terms.shape
    if (
        terms.reservation
        or (allowed_nodes(survey, shape) & prospects.fixed[: prospects.real]).any()
    ):
        return None
    allowed = np.asarray(np.any([need.allowed for need in prospects.needs(shape)], axis=0))
    allowed[: prospects.real] = False
    offers = [
        f"pool {book.name} gives {text.plural(book.config.max_nodes, 'node')} "
        f"({book.size or 'no GPUs'})"
        for book in prospects.books
        if allowed[prospects.rows[book.name]].any()
    ]
    cause = f"the job ({shape}) can never fit partition {text.listed(shape.partitions)}"
    return InvalidError(cause, f"ask for less: {'; '.join(offers)}") if offers else None


def _components_misfit(survey: Survey, shape: Shape, among: Mask) -> InvalidError:
    for group, part in enumerate(shape.parts):
        if not fits_when_empty(survey, part, among):
            return InvalidError(
                f"component {group} ({part}) can never fit partition {part.partitions[0]}",
                _stock(survey.layout, allowed_nodes(survey, part) & among),
            )
    return InvalidError(
        f"the job's components ({shape}) can never fit at once, each on nodes of its own",
        "ask for fewer nodes",
    )


def _check_whole_nodes(survey: Survey, terms: Terms, among: Mask) -> None:
    """What such a job counts for against limits depends on the nodes: try the smallest."""
    rules, layout, shape = survey.state.rules, survey.layout, terms.shape
    if rules.has_limits and (shape.exclusive or shape.whole_memory) and layout.known.all():
        found = (
            need.place(layout.total, among, layout.total, False) for need in survey.needs(shape)
        )
        ways = [
            (each.partition, use_of(layout, each.pool, len(each.rows))) for each in found if each
        ]
        check_within_limits(rules, terms.owner, shape, ways)


def _check_names(layout: Layout, shape: Shape) -> None:
    """What the cluster file declares is known before any node is reached."""
    features = [feature for each in shape.features for feature in each]
    if features and not any(layout.features.keys() >= {*each} for each in shape.features):
        missing = next(feature for feature in features if feature not in layout.features)
        raise InvalidError(*unknown("node feature", missing, layout.features))
    for kind, asked, columns in (
        ("GRES", shape.gres, layout.gres),
        ("licence", shape.licenses, layout.licenses),
    ):
        for name, _ in asked:
            if name not in columns:
                raise InvalidError(*unknown(kind, name, columns))
    for name, count in shape.licenses:
        if count > (most := layout.pool[layout.licenses[name]]):
            raise InvalidError(
                f"there are only {most} {name} licences",
                f"the most that fits is --licenses={name}:{most}",
            )


def option_values(
    asked: Resources, partitions: tuple[str, ...], fits: Callable[[Shape], bool]
) -> list[str]:
    """Each option that makes the job fit when it alone is lowered, with its highest value."""
    changes = []
    for name, option in _OPTIONS.items():

        def too_large(value: int, name: str = name) -> bool:
            try:
                return not fits(shape_of(asked.replace(**{name: value}), partitions))
            except InvalidError:
                return True

        most = bisect_left(range(1, getattr(asked, name) or 0), True, key=too_large)
        if most and not too_large(most):
            changes.append(f"{option}={_exact_memory(most) if 'mib' in name else most}")
    return changes


def _exact_memory(mib: int) -> str:
    return f"{mib}M" if mib % 1024 else f"{mib // 1024}G"


def _stock(layout: Layout, allowed: Mask) -> str:
    if not layout.names:
        return "the cluster has no nodes or pools; add some with `qdeck init` or `qdeck pool add`"
    if not allowed.any():
        return "its --nodelist, --exclude, --constraint or --reservation leaves it no node there"
    most: list[int] = layout.total[:, allowed].max(axis=1).tolist()
    gpus = [f"{n} {model}" for model, n in zip(layout.models, most[layout.gpus], strict=True) if n]
    parts = [f"{most[CPUS]} CPUs", _exact_memory(most[MEMORY])]
    parts += [f"{most[column]} {name}" for name, column in layout.gres.items() if most[column]]
    parts.append(f"{' or '.join(gpus) or 'no'} GPUs")
    nodes = text.plural(int(allowed.sum()), "node")
    return f"the most that fits is {nodes} with up to {text.listed(parts, 8)} each"
