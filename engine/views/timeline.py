"""The timeline: for each node, what ran, what runs and what the plan holds."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from operator import attrgetter

import numpy as np

from quarterdeck.engine.api.requests import Timeline
from quarterdeck.engine.api.views import Bar, BarKind, Gap, Lane, TimelineWindow
from quarterdeck.engine.control.engine import Engine
from quarterdeck.engine.core.allocations import Allocation
from quarterdeck.engine.core.jobs import TaskState
from quarterdeck.engine.policy.backfill import Pass
from quarterdeck.engine.policy.forecast import Forecast
from quarterdeck.engine.policy.layout import CPUS, GPUS, Layout
from quarterdeck.engine.policy.plan import expected_end
from quarterdeck.engine.views.listing import window_of
from quarterdeck.engine.views.nodes import node_rows

_PAST_ATTEMPTS = 3000
_GAPS = 3


def timeline(engine: Engine, request: Timeline, user: str) -> TimelineWindow:
    now, forecast = engine.clock.now(), engine.scheduler.forecast()
    since, until = max(now - request.before_s, 0), now + request.after_s
    nodes = node_rows(engine, request, user)
    start, shown = window_of(request, nodes, attrgetter("name"))
    bars: dict[str, list[Bar]] = {row.name: [] for row in shown}
    horizon = now
    for node, bar in (*_past(engine, since), *_running(engine), *_planned(engine, forecast)):
        horizon = max(horizon, bar.end)
        if node in bars and bar.start <= until and bar.end >= since:
            bars[node].append(bar)
    lanes = tuple(
        Lane(row.name, row.state, tuple(sorted(bars[row.name], key=attrgetter("start"))))
        for row in shown
    )
    return TimelineWindow(len(nodes), start, lanes, now, _gaps(forecast.scheduled), horizon)


def _past(engine: Engine, since: int) -> Iterator[tuple[str, Bar]]:
    for past in engine.store.history.attempts_since(since, _PAST_ATTEMPTS):
        allocation = past.allocation
        bar = Bar(past.label, past.name, BarKind.ENDED, allocation.start_time, past.end_time, 0)
        yield from _on_its_nodes(engine.scheduler.layout, allocation, bar)


def _running(engine: Engine) -> Iterator[tuple[str, Bar]]:
    state, now = engine.state, engine.clock.now()
    for attempt in state.attempts.values():
        job, allocation = state.jobs[attempt.job], state.allocations[attempt.allocation]
        label, end = job.label(attempt.position), expected_end(allocation, now)
        bar = Bar(label, job.name, BarKind.RUNNING, allocation.start_time, end, 0)
        yield from _on_its_nodes(
            engine.scheduler.layout, allocation, bar.replace(end_is_estimate=not job.limit_s)
        )


def _planned(engine: Engine, forecast: Forecast) -> Iterator[tuple[str, Bar]]:
    layout = forecast.scheduled.layout
    for (number, position), slot in forecast.tasks.items():
        job, placement = engine.state.jobs.get(number), slot.placement
        if job is None or job.tasks[position] is not TaskState.PENDING:
            continue
        kind = BarKind.RESERVED if slot.reserved else BarKind.PLANNED
        for row, amounts in zip(placement.rows.tolist(), placement.amounts.tolist(), strict=True):
            share = _share(layout, row, amounts)
            times = slot.start, slot.end
            bar = Bar(
                job.label(position), job.name, kind, *times, share, slot.backfilled, not job.limit_s
            )
            yield layout.names[row], bar


def _on_its_nodes(layout: Layout, allocation: Allocation, bar: Bar) -> Iterator[tuple[str, Bar]]:
    for share in allocation.shares:
        if share.node in layout.rows:
            part = _share(layout, layout.rows[share.node], layout.amounts(share))
            yield share.node, bar.replace(share=part, backfilled=allocation.backfilled)


def _share(layout: Layout, row: int, amounts: list[int]) -> float:
    totals: list[int] = layout.total[row].tolist()
    return min(1.0, max(held / (total or 1) for held, total in zip(amounts, totals, strict=True)))


def _gaps(scheduled: Pass) -> tuple[Gap, ...]:
    """Each node's free room and how long it lasts, with equal ones counted together."""
    plan, layout = scheduled.plan, scheduled.layout
    free = plan.free[0]
    shrinks = (plan.free < free).any(axis=-1)
    lasts = np.where(shrinks.any(axis=0), shrinks.argmax(axis=0), 0).tolist()
    counted: Counter[tuple[int, int, str | None, int | None]] = Counter()
    for row in np.flatnonzero(scheduled.usable & (free[:, CPUS] > 0)).tolist():
        gpus = free[row, GPUS]
        most = int(gpus.max(initial=0))
        model = layout.models[int(gpus.argmax())] if most else None
        for_s = plan.times[lasts[row]] - plan.now if lasts[row] else None
        counted[int(free[row, CPUS]), most, model, for_s] += 1
    gaps = [Gap(nodes, *room) for room, nodes in counted.items()]
    gaps.sort(key=lambda gap: (gap.nodes * gap.gpus, gap.nodes * gap.cpus), reverse=True)
    return tuple(gaps[:_GAPS])
