"""The frames between a client and the daemon: a Call, then the request; the reply or a Failure."""

from __future__ import annotations

from quarterdeck.engine.api.errors import ERRORS, QuarterdeckError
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

    @classmethod
    def of(cls, error: QuarterdeckError) -> Failure:
        kind = next(each.__name__ for each in type(error).__mro__ if each.__name__ in ERRORS)
        return cls(kind, error.cause, error.remedy)

    def error(self) -> QuarterdeckError:
        return ERRORS.get(self.kind, QuarterdeckError)(self.cause, self.remedy)
