"""Refusing a job that could never start, and finding the largest request that could."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable

from quarterdeck.engine.api import text
from quarterdeck.engine.api.errors import InvalidError
from quarterdeck.engine.api.spec import Resources
from quarterdeck.engine.core.admission import unknown
from quarterdeck.engine.core.shape import Shape, shape_of
from quarterdeck.engine.core.state import State
from quarterdeck.engine.policy.layout import CPUS, GPUS, MEMORY, Layout, Mask
from quarterdeck.engine.policy.placement import Need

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


def fits_when_empty(layout: Layout, shape: Shape, among: Mask) -> bool:
    return any(Need(layout, shape, each, among).fits(layout.total) for each in shape.partitions)


def allowed_nodes(layout: Layout, shape: Shape) -> Mask:
    allowed = layout.mask(())
    for partition in shape.partitions:
        allowed |= Need(layout, shape, partition, layout.known).allowed
    return allowed


def check_fit(state: State, layout: Layout, shape: Shape, asked: Resources) -> list[str]:
    """Raise if the job can never fit. Return a warning if that can't be known yet."""
    if fits_when_empty(layout, shape, layout.known):
        return []
    allowed = allowed_nodes(layout, shape)
    unseen = [layout.names[row] for row in (allowed & ~layout.known).nonzero()[0]]
    if unseen and allowed.sum() >= shape.min_nodes:
        return [
            f"no node that has been reached can hold this job, so it waits for "
            f"{text.listed(unseen)}; see `qdeck nodes`"
        ]
    if shape.total.gpus and not layout.models:
        raise InvalidError("this cluster has no GPUs", "ask for none, or see `qdeck probe`")
    if shape.total.gpus and shape.gpu_model and shape.gpu_model not in layout.models:
        raise InvalidError(*unknown("GPU model", shape.gpu_model, layout.models))

    def fits(resources: Resources, partitions: tuple[str, ...] = shape.partitions) -> bool:
        try:
            return fits_when_empty(layout, shape_of(resources, partitions), layout.known)
        except InvalidError:
            return False

    changes = _largest(asked, fits)
    remedy = f"the most that fits is {' or '.join(changes)}" if changes else _stock(layout, allowed)
    if others := [each.name for each in state.cluster.partitions if fits(asked, (each.name,))]:
        remedy += f"; as it is, it fits --partition={others[0]}"
    where = text.listed(shape.partitions)
    raise InvalidError(f"the job ({shape}) can never fit partition {where}", remedy)


def _largest(asked: Resources, fits: Callable[[Resources], bool]) -> list[str]:
    """Each option that makes the job fit when it alone is lowered, with its highest value."""
    changes = []
    for name, option in _OPTIONS.items():

        def too_large(value: int, name: str = name) -> bool:
            return not fits(asked.replace(**{name: value}))

        most = bisect_left(range(1, getattr(asked, name) or 0), True, key=too_large)
        if most and not too_large(most):
            changes.append(f"{option}={_exact_memory(most) if 'mib' in name else most}")
    return changes


def _exact_memory(mib: int) -> str:
    return f"{mib}M" if mib % 1024 else f"{mib // 1024}G"


def _stock(layout: Layout, allowed: Mask) -> str:
    total = layout.total[allowed]
    if not len(total):
        return "--nodelist and --exclude leave none of its nodes"
    cpus, memory_mib = int(total[:, CPUS].max()), int(total[:, MEMORY].max())
    gpus = [
        f"{count} {model}"
        for model, count in zip(layout.models, total[:, GPUS].max(axis=0), strict=True)
        if count
    ]
    return (
        f"the most that fits is {text.plural(len(total), 'node')} with up to {cpus} CPUs, "
        f"{_exact_memory(memory_mib)} and {' or '.join(gpus) or 'no'} GPUs each"
    )
