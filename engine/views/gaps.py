"""What could start right now: each node's free room and how long it lasts, equal ones together."""

from __future__ import annotations

from collections import Counter

import numpy as np

from quarterdeck.engine.api.requests import Fits
from quarterdeck.engine.api.views import Gap, GapList
from quarterdeck.engine.control.engine import Engine
from quarterdeck.engine.core.cluster import Backfill
from quarterdeck.engine.core.names import declared
from quarterdeck.engine.policy.forecast import Forecast
from quarterdeck.engine.policy.layout import CPUS, MEMORY, Counts
from quarterdeck.engine.policy.want import FOREVER

_ROWS = 200


def fits(engine: Engine, request: Fits) -> GapList:
    known = engine.state.rules.partitions
    names = [declared("partition", request.partition, known)] if request.partition else list(known)
    forecast = engine.scheduler.forecast(fresh=True)
    return GapList(tuple(gaps(forecast, names)[:_ROWS]))


def gaps(forecast: Forecast, partitions: list[str] | None = None) -> list[Gap]:
    """The largest first. With no partitions named, a node counts in the first that has it."""
    state, layout, plan = forecast.survey.state, forecast.survey.layout, forecast.bookings.plan
    grid, left = plan.grid, plan.usable.copy()
    lowest = grid.min(axis=0)
    reserved_in_s = _reserved_in_s(forecast)
    shrinks = (grid < grid[0]).any(axis=1)
    shrinks_in_s = np.where(
        shrinks.any(axis=0), np.array(plan.times)[shrinks.argmax(axis=0)] - plan.now, FOREVER
    )
    # All that is free now, until some is promised; and then the part that is promised to nobody.
    rooms = [
        (grid[0], np.minimum(shrinks_in_s, reserved_in_s)),
        (lowest, np.where(shrinks_in_s < reserved_in_s, reserved_in_s, 0)),
    ]
    closed = (
        {name for name, _ in forecast.bookings.depths}
        if state.cluster.scheduling.backfill is Backfill.FCFS
        else set()
    )
    counted: Counter[tuple[int, int, str | None, int | None, int, str]] = Counter()
    for name in partitions or state.rules.partitions:
        here, longest_s = left & layout.partition(name), state.rules.partition(name).max_time_s
        left = left if partitions else left & ~here
        for free, lasts_s in rooms if name not in closed else ():
            rows = np.flatnonzero(here & (free[CPUS] > 0) & (lasts_s > 0))
            for vector, for_s in zip(free[:, rows].T.tolist(), lasts_s[rows].tolist(), strict=True):
                gpus, model = max(
                    zip(vector[layout.gpus], layout.models, strict=True), default=(0, "")
                )
                for_s = min(for_s, longest_s or FOREVER)
                counted[
                    vector[CPUS],
                    gpus,
                    model if gpus else None,
                    None if for_s == FOREVER else for_s,
                    vector[MEMORY],
                    name,
                ] += 1
    found = [Gap(nodes, *room) for room, nodes in counted.items()]
    return sorted(found, key=lambda gap: (gap.nodes * gap.gpus, gap.nodes * gap.cpus), reverse=True)


def _reserved_in_s(forecast: Forecast) -> Counts:
    """For each node, how soon an advance reservation takes it."""
    calendar, now = forecast.survey.calendar, forecast.now
    soonest = np.full(len(forecast.survey.layout.names), FOREVER)
    for name in calendar.in_the_way(None, now, FOREVER):
        if window := calendar.window_at(name, now):
            nodes = calendar.nodes(name)
            soonest[nodes] = np.minimum(soonest[nodes], max(0, window[0] - now))
    return soonest
