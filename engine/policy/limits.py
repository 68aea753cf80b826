"""Limits on what a user, an account, a QoS or a partition may have running."""

from __future__ import annotations

from msgspec import Struct

from quarterdeck.engine.core.entitlement import LIMITED, Use
from quarterdeck.engine.core.rules import Scope
from quarterdeck.engine.policy.holdings import Tallies


class Breach(Struct, frozen=True):
    scope: Scope
    what: str
    """One of `LIMITED`."""
    most: int
    used: int


def breach(tallies: Tallies, scopes: tuple[Scope, ...], use: Use) -> Breach | None:
    """The first limit that one more job would go over."""
    for scope in scopes:
        for what, used, more in zip(LIMITED, tallies[scope], use, strict=True):
            most = getattr(scope.limits, what)
            if more and most is not None and used + more > most:
                return Breach(scope, what, most, used)
    return None
