"""A trace of a sample cluster's simulated users."""

from __future__ import annotations

import random
from collections.abc import Iterator

from quarterdeck.engine.core.cluster import Backfill
from quarterdeck.engine.core.nodes import Hardware
from quarterdeck.engine.sim.replay.machine import Machine
from quarterdeck.engine.sim.replay.run import Replay
from quarterdeck.engine.sim.replay.trace import Request, Trace, TraceJob
from quarterdeck.engine.sim.samples import SampleCluster
from quarterdeck.engine.sim.workload import ASSUMED_LIMIT_S, draw_fate
from quarterdeck.engine.sim.workload_file import Stream

_START = 1_735_516_800
"""A Monday at midnight, UTC. It is fixed, so that a seed always gives the same trace."""


def sample_machine(name: str, sample: SampleCluster) -> Machine:
    found = {
        node: Hardware(has.cpus, has.memory_mib, tuple(gpu.model for gpu in has.gpus))
        for node, has in sample.inventories.items()
    }
    return Machine(name, sample.cluster, found)


def record_sample(name: str, sample: SampleCluster, span_s: int, seed: int) -> Trace:
    """Its users hold back while their jobs pile up, so what they submit depends on the scheduler.

    The trace is therefore recorded on the sample's own cluster under EASY, as a real site's would
    be, and every policy is then given the same jobs.
    """
    rng, machine = random.Random(seed), sample_machine(name, sample)
    running = Replay(machine.under(Backfill.EASY), _START)
    requests = {
        stream: [Request(user, spec.replace(work=None)) for user in stream.users]
        for stream, spec in sample.specs.items()
        if stream not in sample.batches  # A trace has no way to say what a task waits for.
    }
    active: dict[Stream, list[int]] = {stream: [] for stream in requests}
    arrivals = [(time, stream) for stream in requests for time in _times(rng, stream, span_s)]
    jobs: list[TraceJob] = []
    for time, stream in sorted(arrivals, key=lambda arrival: arrival[0]):
        running.advance(time)
        active[stream] = [job for job in active[stream] if job in running.state.jobs]
        if len(active[stream]) < stream.at_most:
            jobs.append(_job(rng, stream, rng.choice(requests[stream]), len(jobs) + 1, time))
            active[stream] += filter(None, [running.submit(jobs[-1])])
    return Trace(name, jobs, machine)


def _times(rng: random.Random, stream: Stream, span_s: int) -> Iterator[int]:
    elapsed_s = 0.0
    while (elapsed_s := elapsed_s + rng.expovariate(1 / stream.every)) < span_s:
        yield _START + round(elapsed_s)


def _job(rng: random.Random, stream: Stream, request: Request, number: int, time: int) -> TraceJob:
    spec, ids = request.spec, [str(number)]
    if spec.array:
        ranges = (range(part.first, part.last + 1, part.step) for part in spec.array.ranges)
        ids = [f"{number}_{index}" for indices in ranges for index in indices]
    limit_s = spec.time_limit_s or ASSUMED_LIMIT_S
    runs_s = [max(1, min(draw_fate(rng, stream, limit_s).run_s, limit_s)) for _ in ids]
    return TraceJob(request, time, ids, runs_s)
