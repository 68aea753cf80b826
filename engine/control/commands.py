"""Carrying out clients' commands. A reply may be sent only after the next commit."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from msgspec.structs import replace

from quarterdeck.engine.api import requests
from quarterdeck.engine.api.errors import InvalidError, NotFoundError, UnavailableError
from quarterdeck.engine.api.requests import Reply
from quarterdeck.engine.api.spec import JobSpec
from quarterdeck.engine.api.views import Outcome, Receipt
from quarterdeck.engine.control.clock import Clock
from quarterdeck.engine.control.links import Links
from quarterdeck.engine.control.recorder import Recorder
from quarterdeck.engine.control.scheduler import Scheduler
from quarterdeck.engine.core import admission, commands, outcomes
from quarterdeck.engine.core.facts import JobSubmitted
from quarterdeck.engine.core.jobs import Job
from quarterdeck.engine.core.nodes import Node
from quarterdeck.engine.policy.feasibility import check_fit
from quarterdeck.wire import codec
from quarterdeck.wire.record import Record

_JOB_COMMANDS = {
    requests.Cancel: (commands.cancel, "cancelled"),
    requests.Hold: (commands.hold, "held"),
    requests.Release: (commands.release, "released"),
    requests.Requeue: (commands.requeue, "requeued"),
}


class Commands:
    def __init__(
        self, recorder: Recorder, links: Links, scheduler: Scheduler, clock: Clock
    ) -> None:
        self._recorder, self._links = recorder, links
        self._scheduler, self._clock = scheduler, clock

    def execute(self, command: requests.Command[Reply], user: str, key: str) -> Reply:
        """A command that comes again with the same key gets its first reply."""
        store = self._recorder.store
        stored = store.reply_to(key)
        if stored is not None:
            return codec.loads(command.reply_type(), stored)
        if self._recorder.trouble is None:
            reply = self._carry_out(command, user)
            store.keep_reply(key, codec.dumps(reply))
        elif isinstance(command, requests.Cancel):
            reply = _for_each(command.ids, self._stop_unrecorded)
        else:
            raise UnavailableError(*self._recorder.trouble.args)
        assert isinstance(reply, command.reply_type())
        return reply

    def admit(self, spec: JobSpec, user: str) -> tuple[Job, list[str]]:
        """The job that `spec` would make, with warnings, or the reason why it is refused."""
        state = self._recorder.state
        job = admission.admit(state, spec, user, self._clock.now())
        return job, check_fit(state, self._scheduler.layout, job.shape, spec.resources)

    def _carry_out(self, command: requests.Command[Any], user: str) -> Record:
        if isinstance(command, requests.Submit):
            return self._submit(command.spec, user)
        if isinstance(command, requests.JobCommand):
            return _for_each(command.ids, lambda name: self._on_job(type(command), name, user))
        assert isinstance(command, requests.NodeCommand)
        return _for_each(command.names, lambda name: self._on_node(command, self._node(name), user))

    def _submit(self, spec: JobSpec, user: str) -> Receipt:
        job, warnings = self.admit(spec, user)
        job = replace(job, spec=self._recorder.store.specs.put(spec))
        self._recorder.record([JobSubmitted(job.submit_time, job)])
        return Receipt(str(job.id), tuple(warnings))

    def _on_job(self, kind: type[Any], name: str, user: str) -> str:
        decide, done = _JOB_COMMANDS[kind]
        chosen = self._recorder.find(name)
        self._recorder.record(decide(self._recorder.state, chosen, user, self._clock.now()))
        return f"{done} {chosen.label}"

    def _on_node(self, command: requests.NodeCommand[Any], node: Node, user: str) -> str:
        record, now = self._recorder.record, self._clock.now()
        if isinstance(command, requests.Drain):
            record(commands.drain(node, command.reason, user, now))
            return f"drained {node.name}"
        if isinstance(command, requests.Resume):
            record(commands.resume(node, user, now))
            return f"resumed {node.name}"
        if self._links.contacts[node.name].fault is None:
            raise InvalidError(f"{node.name} is not out of reach", "cancel or requeue its jobs")
        proof = f"{node.name} was declared lost by {user}"
        record(outcomes.node_lost(self._recorder.state, node.name, proof, now))
        return f"gave up the jobs on {node.name}"

    def _node(self, name: str) -> Node:
        nodes = self._recorder.state.nodes
        if name not in nodes:
            raise NotFoundError(*admission.unknown("node", name, list(nodes)))
        return nodes[name]

    def _stop_unrecorded(self, name: str) -> str:
        """The job that filled the disk may be the one to cancel."""
        chosen, trouble = self._recorder.find(name), self._recorder.trouble
        assert trouble is not None
        running = commands.running_in(self._recorder.state, chosen)
        if not sum(map(self._links.stop_unrecorded, running)):
            raise UnavailableError(*trouble.args)
        return f"stopped what was running of {chosen.label}; it shows once the store has room"


def _for_each(names: Iterable[str], act: Callable[[str], str]) -> Outcome:
    done, errors = [], []
    for name in names:
        try:
            done.append(act(name))
        except (InvalidError, NotFoundError, UnavailableError) as error:
            errors.append(str(error))
    return Outcome(tuple(done), tuple(errors))
