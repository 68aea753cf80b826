"""A time limit as proof that a job on a silent node is gone.

The node's keeper ends a job at its limit, so once that has passed the job can't be running. It
may well have completed, though, and giving it up would run it again. So the engine waits longer,
and only while it reaches another remote node, since otherwise it may itself be the one cut off.
"""

from __future__ import annotations

from quarterdeck.engine.control.contact import Contact
from quarterdeck.engine.core import outcomes
from quarterdeck.engine.core.facts import Fact
from quarterdeck.engine.core.state import State

PATIENCE_S = 3600


class Overdue:
    def __init__(self) -> None:
        self._begun_by_s: dict[int, float] = {}
        """For each attempt, a time on the steady clock by which its limit was surely running."""

    def check(
        self, state: State, contacts: dict[str, Contact], now: int, steady_s: float
    ) -> list[Fact]:
        self._begun_by_s = {
            attempt.id: self._begun_by_s.get(attempt.id, steady_s)
            for attempt in state.attempts.values()
            if attempt.paths and not attempt.adjustments  # The node may not have heard of those.
        }
        long_ago_s = steady_s - PATIENCE_S
        witnesses = (contact for name, contact in contacts.items() if state.nodes[name].config.host)
        if not any(each.in_reach and each.since_s <= long_ago_s for each in witnesses):
            return []
        facts: list[Fact] = []
        for number, begun_by_s in self._begun_by_s.items():
            attempt = state.attempts[number]
            contact, limit_s = contacts[attempt.node], state.allocations[attempt.allocation].limit_s
            if limit_s is None or contact.in_reach or contact.needs_login:
                continue
            if max(contact.since_s, begun_by_s + limit_s + state.cluster.kill_wait_s) <= long_ago_s:
                proof = f"{attempt.node} was out of reach until long after the time limit"
                facts.append(outcomes.given_up(state, attempt, proof, now))
        return facts
