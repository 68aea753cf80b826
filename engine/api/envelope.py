"""The frames between a client and the daemon: a Call, then the request; the reply or a Failure."""

from __future__ import annotations

from quarterdeck.wire.record import Record

PROTOCOL = 1


class Call(Record):
    protocol: int
    key: str
    """The same in each resend of a command, so that it acts once."""
    ssh_auth_sock: str | None = None
    """The caller's ssh-agent, since the one that the engine started with dies at logout."""


class Failure(Record):
    kind: str
    cause: str
    remedy: str
