"""Faults aimed at a checkpoint or a change of size, which random times would mostly miss."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from random import Random

from quarterdeck.engine.api.jobs import Suspend
from quarterdeck.engine.core.state import State
from quarterdeck.engine.sim.clock import VirtualClock
from quarterdeck.engine.sim.faults.users import Users

Blow = Callable[[str], object]
"""A fault, given a node to aim at."""


class Ambush:
    """Show it each commit. It has one chance at each round, and at each phase of a change."""

    def __init__(
        self, blows: Sequence[Blow], users: Users, clock: VirtualClock, random: Random
    ) -> None:
        self._blows, self._users, self._clock, self._random = blows, users, clock, random
        self._seen: set[Hashable] = set()

    def checkpoints(self, stored: State) -> None:
        for number, attempt in sorted(stored.saving.items()):
            saving = attempt.saving
            if saving and saving.round and self._is_chosen((number, saving.round.number), 0.15):
                self._strike(stored.label_of(number), stored.allocations[number].nodes, (0, 1, 3))

    def resizes(self, stored: State) -> None:
        for number in sorted(stored.malleable):
            attempt, nodes = stored.attempts[number], stored.allocations[number].nodes
            sizing, change = attempt.sizing, attempt.change
            if sizing and change and self._is_chosen((number, sizing.serial, change.phase), 0.2):
                self._strike(str(attempt.job), (*nodes, nodes[-1]), (0, 0, 1, 3))

    def _is_chosen(self, point: Hashable, chance: float) -> bool:
        is_new = point not in self._seen
        self._seen.add(point)
        return is_new and self._random.random() < chance

    def _strike(self, label: str, nodes: Sequence[str], delays_s: Sequence[int]) -> None:
        pick = self._random.choice
        strikes: list[Callable[[], object]] = [
            *(partial(blow, pick(nodes)) for blow in self._blows),
            partial(self._users.interrupt, label),
            partial(self._users.send, Suspend((label,))),
        ]
        strike = pick(strikes)
        self._clock.at(self._clock.time + pick(delays_s), strike)
