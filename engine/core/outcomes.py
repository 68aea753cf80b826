"""Deciding how attempts end: from a node's report, or from proof that they are gone."""

from __future__ import annotations

from collections.abc import Collection

from quarterdeck.engine.api import limits
from quarterdeck.engine.core.allocations import Attempt, Intent
from quarterdeck.engine.core.facts import AttemptEnded, Fact, NodeFound, StopOrdered
from quarterdeck.engine.core.jobs import TaskState
from quarterdeck.engine.core.state import State


def finished(
    attempt: Attempt, outcome: TaskState, exit_code: int | None, message: str, time: int
) -> AttemptEnded:
    """The job came to an end of its own. That stands even if a cancel was on its way."""
    requeue = attempt.stop is Intent.REQUEUE
    return AttemptEnded(time, attempt.id, outcome, exit_code, message, requeue)


def interrupted(
    state: State, attempt: Attempt, exit_code: int | None, message: str, time: int
) -> AttemptEnded:
    """The job was stopped or lost. What that means depends on what the engine had ordered."""
    message = "; ".join(filter(None, (attempt.stop_reason, message)))
    if attempt.stop in (Intent.CANCEL, Intent.REQUEUE):
        requeue = attempt.stop is Intent.REQUEUE
        return AttemptEnded(time, attempt.id, TaskState.CANCELLED, exit_code, message, requeue)
    requeue = state.jobs[attempt.job].requeue and attempt.restarts < limits.AUTOMATIC_RESTARTS
    return AttemptEnded(time, attempt.id, TaskState.NODE_FAIL, None, message, requeue)


def node_lost(state: State, node: str, proof: str, now: int) -> list[Fact]:
    """Nothing runs on a node that is out of reach. Scripts on other nodes must be stopped."""
    return [
        interrupted(state, attempt, None, proof, now)
        if attempt.node == node
        else StopOrdered(now, attempt.id, Intent.NODE_FAIL, proof)
        for attempt in state.attempts_using(node)
        if attempt.node == node or attempt.stop is None
    ]


def node_returned(state: State, found: NodeFound, held: Collection[int]) -> list[Fact]:
    """Square the state with what an agent says on a new link.

    An attempt that the agent doesn't hold is launched again only if it certainly never ran.
    Otherwise it is stopped, which makes the agent kill any remains and report it lost.
    """
    node = state.nodes[found.node]
    rebooted = node.boot_id != found.boot_id
    forgetful = rebooted or node.ledger_id != found.ledger_id
    reason = f"{node.name} rebooted" if rebooted else f"{node.name} has no record of the job"
    facts: list[Fact] = [found] if forgetful or node.found != found.hardware else []
    for attempt in state.attempts_using(node.name):
        if attempt.node != node.name:
            gone = rebooted
        else:
            gone = attempt.id not in held and (forgetful or attempt.paths is not None)
        if gone and attempt.stop is None:
            facts.append(StopOrdered(found.time, attempt.id, Intent.NODE_FAIL, reason))
    return facts
