"""The form of every `limits` and `user_limits` table."""

from __future__ import annotations

from msgspec import Struct

from quarterdeck.engine.config.values import Amount, Mebibytes
from quarterdeck.engine.core.cluster import Limits


class LimitsTable(Struct, frozen=True):
    running: Amount | None = None
    submitted: Amount | None = None
    cpus: Amount | None = None
    memory: Mebibytes | None = None
    gpus: Amount | None = None
    nodes: Amount | None = None


def read_limits(table: LimitsTable | None) -> Limits | None:
    if table is None:
        return None
    return Limits(table.running, table.submitted, table.cpus, table.memory, table.gpus, table.nodes)
