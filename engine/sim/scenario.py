"""A sample cluster at work: the real engine, with simulated users, readings and incidents."""

from __future__ import annotations

from collections.abc import Callable

from quarterdeck.engine.sim.incidents import Incidents
from quarterdeck.engine.sim.samples import SampleCluster
from quarterdeck.engine.sim.telemetry import Telemetry
from quarterdeck.engine.sim.workload import Workload
from quarterdeck.engine.sim.world import World

PAST_S = 6 * 3600
_SAMPLE_EVERY_S = 240
"""At least. There is also a sample whenever the clock stops."""


class Scenario:
    """What is scheduled follows from the seed, and not from the steps in which time is run."""

    def __init__(self, sample: SampleCluster, seed: int, opening_time: int) -> None:
        self.workload = workload = Workload(sample.specs, seed)
        self.world = World(sample.cluster, sample.inventories, workload.fate, opening_time - PAST_S)
        self._telemetry = Telemetry(self.world, workload, sample.hardware, seed)
        workload.begin(self.world)
        self.world.run_until(self.world.now)
        self._telemetry.send()
        self.run_until(opening_time)
        incidents = Incidents(self.world, self._telemetry, seed)
        for incident in sample.incidents:
            incidents.expect(incident, incident.first)

    def run_until(self, time: int, give_up: Callable[[], bool] = lambda: False) -> None:
        """`give_up` is asked after each instant in which something happened."""
        world, telemetry = self.world, self._telemetry
        while world.now < time:
            world.run_until(min(time, world.clock.next_time or time))
            if give_up():
                time = world.now
            if world.now == time or world.now - telemetry.sent_time >= _SAMPLE_EVERY_S:
                telemetry.send()
