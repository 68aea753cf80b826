"""Simulated users: when they submit, and how their jobs really fare."""

from __future__ import annotations

import random
from collections.abc import Mapping
from functools import partial

from msgspec.structs import replace

from quarterdeck.agents.messages.attempts import Launch
from quarterdeck.engine.api.spec import After, DependencySpec, JobSpec, TaskBatch
from quarterdeck.engine.api.submission import Submit
from quarterdeck.engine.core.scaling import Curve
from quarterdeck.engine.sim.process import Elastic, Fate
from quarterdeck.engine.sim.workload_file import Stream
from quarterdeck.engine.sim.world import World

VIEWER = "you"
"""The user who watches the demo."""
_SAVE_S = 45
_ELASTIC = Elastic(Curve(0.04).speed, resize_s=40, answer_s=10, report_every_s=120)
ASSUMED_LIMIT_S = 600
"""Stands in for the limit of a job that has none."""


def draw_fate(rng: random.Random, stream: Stream, limit_s: int) -> Fate:
    run_s = limit_s * rng.uniform(stream.run_percent.least, stream.run_percent.most) / 100
    if rng.uniform(0, 100) < stream.fail_percent:
        return Fate(round(run_s * rng.uniform(0.05, 0.6)), exit_code=1)
    return Fate(round(run_s), stop_s=1, save_s=_SAVE_S)


class Workload:
    def __init__(
        self,
        specs: Mapping[Stream, JobSpec],
        seed: int,
        batches: Mapping[Stream, TaskBatch] | None = None,
    ) -> None:
        self._specs, self._seed, self._batches = specs, seed, batches or {}
        self._by_script = {spec.script or spec.name: stream for stream, spec in specs.items()}
        self._rng = random.Random(f"{seed} arrivals")
        self._gaps = {each: random.Random(f"{seed} {each.script}") for each in specs}
        """Apart, so that users come at the same times whatever the scheduler does."""
        self._active: dict[Stream, list[int]] = {stream: [] for stream in specs}

    def stream_of(self, script: str, name: str) -> Stream | None:
        """A graph has no script, and is known by its name. None for a job of the viewer's own."""
        return self._by_script.get(script or name)

    def stream_launched(self, launch: Launch) -> Stream | None:
        return self.stream_of(launch.script, launch.variables.get("SLURM_JOB_NAME", ""))

    def fate(self, launch: Launch) -> Fate:
        fate = self._rigid_fate(launch)
        if not launch.malleable:
            return fate
        # A limit that follows the size is for this one. The work of a restart must not move.
        stream = self.stream_launched(launch)
        spec = self._specs[stream] if stream else None
        nodes = spec.resources.nodes if spec and (spec.checkpoint or not spec.scaling) else None
        work_s = round(fate.run_s * _ELASTIC.speed(nodes or len(launch.nodes)))
        return replace(fate, run_s=work_s, elastic=_ELASTIC)

    def _rigid_fate(self, launch: Launch) -> Fate:
        rng = random.Random(f"{self._seed} attempt {launch.attempt}")
        stream, limit_s = self.stream_launched(launch), launch.limit_s or ASSUMED_LIMIT_S
        if stream is None:
            return Fate(round(limit_s * rng.uniform(0.5, 0.9)))
        if self._specs[stream].checkpoint:  # Its work is the same in each run, whatever the gap.
            rng = random.Random(f"{self._seed} job {launch.label}")
            limit_s = self._specs[stream].time_limit_s or limit_s
        return draw_fate(rng, stream, limit_s)

    def begin(self, world: World) -> None:
        """Fill the cluster at once, since arrivals alone would take a day to."""
        counts = {each: each.backlog or -(-each.at_most * 2 // 3) for each in self._specs}
        backlog = [stream for stream, count in counts.items() for _ in range(count)]
        self._rng.shuffle(backlog)
        for stream in backlog:
            world.at(world.now, partial(self._submit, world, stream))
        for stream in self._specs:
            self._await_next(world, stream)

    def _await_next(self, world: World, stream: Stream) -> None:
        def arrive() -> None:
            self._submit(world, stream)
            self._await_next(world, stream)

        world.at(world.now + round(self._gaps[stream].expovariate(1 / stream.every)), arrive)

    def _submit(self, world: World, stream: Stream) -> None:
        # Users hold back when their jobs pile up. So the offered load can exceed what the cluster
        # has, which keeps it busy, while the queue stays bounded.
        active = self._active[stream]
        active[:] = [job for job in active if job in world.engine.state.jobs]
        if len(active) < stream.at_most:
            spec, user = self._specs[stream], self._rng.choice(stream.users)
            name = self._rng.choice(stream.names or (spec.name,))
            waits_for = self._dependencies(world, stream, user)
            spec = spec.replace(
                name=name, submit_dir=f"/home/{user}/{name}", dependencies=waits_for
            )
            active.append(int(world.ask(Submit(spec, self._batches.get(stream)), user).id))

    def _dependencies(self, world: World, stream: Stream, user: str) -> tuple[DependencySpec, ...]:
        jobs = world.engine.state.jobs
        earlier = [
            job
            for other, active in self._active.items()
            if other.script == stream.after
            for job in active
            if job in jobs and jobs[job].user == user
        ]
        return (DependencySpec(After.OK, str(max(earlier))),) if earlier else ()
