"""Messages as a keeper that is not `adjustable` knows them. It may outlive an upgrade."""

from __future__ import annotations

from quarterdeck.wire.record import Record


class Stop(Record):
    attempt: int


class Ack(Record):
    """It says all that a newer keeper needs, too."""

    attempt: int
